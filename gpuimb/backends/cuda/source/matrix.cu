// The matrix of exact distances.

#include "basics.cu"
#include "distance.cu"

// Divides by a span in four multiplications, to the same bits. The reciprocal in two words gives a quotient within one
// unit in the last place. Its remainder is then exact, and one correction rounds it correctly (Markstein's theorem).
struct Divider {
  double span, reciprocal, rest;

  // A constant column has an infinite span and a reciprocal of 0, and must give 0.
  INLINE Divider(Rule rule) : span(rule.reciprocal == 0 ? 0 : rule.span), reciprocal(rule.reciprocal) {
    rest = __dmul_rn(fma(-span, reciprocal, 1.0), reciprocal);
  }

  INLINE double operator()(double difference) const {
    const double quotient = fma(difference, reciprocal, __dmul_rn(difference, rest));
    return fma(fma(-span, quotient, difference), reciprocal, quotient);
  }

  // No step overflows or underflows if both values and the reciprocal are NaN, 0, or within 2^-300 and 2^300.
  INLINE static bool takes(double value) {
    const u64 magnitude = (u64)__double_as_longlong(value) << 1 >> 1;
    const int exponent = (int)(magnitude >> 52) - 1023;
    return magnitude == 0 || magnitude > 0x7ffull << 52 || (exponent >= -300 && exponent < 300);
  }
};

// A block fills 32 x 64 cells of the matrix, and a thread 4 x 4 of them.
KERNEL __launch_bounds__(THREADS) distance_matrix(
    const void* query_data, int queries_double, const void* value_data, int values_double, const double* rules,
    int width, int skip_missing, i64 n_queries, i64 n_rows, double* out) {
  constexpr int DOWN = 32, ACROSS = 64, COLUMNS = 16;
  __shared__ double a[COLUMNS][DOWN + 1], b[COLUMNS][ACROSS + 1];  // The spare cell spreads stores over the banks.
  const Matrix queries{query_data, queries_double, width}, values{value_data, values_double, width};
  const i64 blocks_across = (n_rows + ACROSS - 1) / ACROSS;
  const i64 query = blockIdx.x / blocks_across * DOWN, row = blockIdx.x % blocks_across * ACROSS;
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;
  Total totals[4][4];
  for (int first = 0; first < width; first += COLUMNS) {
    const int n = min(COLUMNS, width - first);
    bool extreme = false;
    __syncthreads();
    if (x < n) {
      extreme = !Divider::takes(Rule::of(rules, first + x).reciprocal);
      for (int i = y; i < DOWN; i += 8)
        extreme |= !Divider::takes(a[x][i] = queries.at(min(query + i, n_queries - 1), first + x));
      for (int i = y; i < ACROSS; i += 8)
        extreme |= !Divider::takes(b[x][i] = values.at(min(row + i, n_rows - 1), first + x));
    }
    const bool must_divide = __syncthreads_or(extreme);
    for (int c = 0; c < n; ++c) {
      const Rule rule = Rule::of(rules, first + c);
      const auto add_column = [&](auto... scaled) {
        UNROLL for (int i = 0; i < 4; ++i)
          UNROLL for (int j = 0; j < 4; ++j)
            totals[i][j].add(a[c][y + 8 * i], b[c][x + 16 * j], rule, skip_missing, scaled...);
      };
      if (must_divide) add_column();
      else add_column(Divider(rule));
    }
  }
  UNROLL for (int i = 0; i < 4; ++i)
    UNROLL for (int j = 0; j < 4; ++j) {
      const i64 q = query + y + 8 * i, r = row + x + 16 * j;
      if (q < n_queries && r < n_rows) out[q * n_rows + r] = totals[i][j].distance();
    }
}
