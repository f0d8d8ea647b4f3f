// Sort rows into the leaves of a k-d tree, which are tiles, and find the tile that each query falls in.
// A node's cut is stored under the number of the first tile on its right.

#include "basics.cu"
#include "tiles.cu"

constexpr int SAMPLE = 32;                   // Rows looked at to choose a node's column.
constexpr float DISTINCT_MISSING = 0x1p60f;  // As in screen.py.

// The rows' keys, after a sort of each run of 2^bits. With no bits, there has been no sort.
struct SortedKeys {
  const i64* keys;
  const u64* order;
  int bits;

  INLINE i64 at(i64 place) const {
    const i64 within = (1ll << bits) - 1;
    return keys[bits ? (place & ~within) | (order[place] & within) : place];
  }
};

INLINE bool starts_right_half(i64 place, int bits) { return bits && (place & (1ll << bits) - 1) == 1ll << bits - 1; }

// Returns the key of this thread's row, and notes the cut if the last sort put one just before that row.
INLINE i64 take_row(Matrix values, Axes axes, SortedKeys sorted, i64 n_rows, const int* cut_columns, float* cuts) {
  const i64 place = (i64)blockIdx.x * TILE + threadIdx.x, key = sorted.at(min(place, n_rows - 1));
  if (starts_right_half(place, sorted.bits)) {
    const int column = cut_columns[blockIdx.x];
    cuts[blockIdx.x] = axes.coordinate(values.at(key & ROW_MASK, column), column, DISTINCT_MISSING);
  }
  return key;
}

// One level of the tree, whose nodes are runs of 2^bits rows. A block takes a tile, and finds the column that spreads
// its node most, as do all of the node's blocks. A sort of `order` then sorts each node by its column.
KERNEL __launch_bounds__(THREADS) split_nodes(
    const void* value_data, int values_double, int width, const double* axis_data, i64 n_rows, int* cut_columns,
    float* cuts, const i64* last_keys, const u64* last_order, int last_bits, const float* caps, int bits, i64* keys,
    u64* order) {
  __shared__ i64 sample[SAMPLE];
  __shared__ u64 widest;  // A spread's bits, which rise with it, above its column.
  const Matrix values{value_data, values_double, width};
  const Axes axes{axis_data};
  const SortedKeys sorted{last_keys, last_order, last_bits};
  const auto coordinate = [&](i64 key, int c) {
    return axes.coordinate(values.at(key & ROW_MASK, c), c, DISTINCT_MISSING);
  };
  const int me = threadIdx.x;
  const i64 place = (i64)blockIdx.x * TILE + me, node = place >> bits, start = node << bits;
  const i64 key = take_row(values, axes, sorted, n_rows, cut_columns, cuts);
  if (me < SAMPLE) sample[me] = sorted.at(start + min(n_rows - start, 1ll << bits) * me / SAMPLE);
  if (me == 0) widest = 0;
  __syncthreads();

  for (int c = me; c < width; c += THREADS) {
    float spread = 0;
    _Pragma("unroll 2") for (int i = 0; i < SAMPLE / 2; ++i)
      spread += fminf(fabsf(coordinate(sample[i], c) - coordinate(sample[i + SAMPLE / 2], c)), caps[c]);
    atomicMax(&widest, (u64)__float_as_int(spread) << 32 | c);
  }
  __syncthreads();

  const int column = (unsigned)widest;
  if (starts_right_half(place, bits)) cut_columns[blockIdx.x] = column;
  if (place >= n_rows) return;
  const int pattern = __float_as_int(coordinate(key, column));
  const unsigned ascending = pattern ^ (pattern >> 31 | 0x80000000u);
  keys[place] = key;
  order[place] = ((u64)node << 32 | ascending) << bits | (place - start);
}

// A block writes a tile, a column at a time. The last row is repeated to fill the last tile: this widens no box.
KERNEL __launch_bounds__(THREADS) fill_tiles(
    const void* value_data, int values_double, int width, const double* axis_data, i64 n_rows, const int* cut_columns,
    float* cuts, const i64* last_keys, const u64* last_order, int last_bits, float missing, i64* keys, float* tiles) {
  const Matrix values{value_data, values_double, width};
  const Axes axes{axis_data};
  const i64 tile = blockIdx.x;
  const i64 key = take_row(values, axes, {last_keys, last_order, last_bits}, n_rows, cut_columns, cuts);
  keys[tile * TILE + threadIdx.x] = key;
  for (int c = 0; c < width; ++c)
    tiles[(tile * width + c) * TILE + threadIdx.x] = axes.coordinate(values.at(key & ROW_MASK, c), c, missing);
}

// Bound each tile, of rows or of boxes, whose columns have `line` floats. The boxes come in tiles too, a column's lows
// before its highs. A block writes one column of one such tile.
KERNEL __launch_bounds__(THREADS) bound_tiles(const float* tiles, i64 n_tiles, int width, int line, float* boxes) {
  const i64 tile = min((i64)(blockIdx.x / width) * TILE + threadIdx.x, n_tiles - 1);
  const float* column = tiles + (tile * width + blockIdx.x % width) * line;
  float low = INF, high = -INF;
  _Pragma("unroll 8") for (int i = 0; i < line; ++i) {
    const float value = column[i];  // A NaN is skipped, so it is as near as can be to every query.
    low = value != value ? -INF : fminf(low, value);
    high = value != value ? INF : fmaxf(high, value);
  }
  float* box = boxes + (i64)blockIdx.x * 2 * TILE + threadIdx.x;
  box[0] = low, box[TILE] = high;
}

// A cut on a query's way home, with the first of the `half` tiles on its far side.
struct Cut {
  float gap = INF;
  int far_side = -1, half = 0;
};

// A thread finds a query's margin and whether it is on the lattice, as Screen.project does. It also finds its probes,
// or -1 where there are too few cuts, and its gap to the cut before each. `ranges` has each column's low and high.
KERNEL __launch_bounds__(THREADS) place_queries(
    const void* query_data, int queries_double, int width, const double* axis_data, i64 n_queries, int n_tiles,
    const int* cut_columns, const float* cuts, const double* ranges, const bool* numeric, const bool* range_checked,
    int euclidean, int farthest, int lattice, double largest_size, double margin_rate, double least_margin,
    double* margins, bool* on_lattice, bool* has_missing, u64* order, int* probes, float* gaps) {
  const Matrix queries{query_data, queries_double, width};
  const Axes axes{axis_data};
  const i64 query = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (query >= n_queries) return;
  double size = 0;
  bool screened = true, whole = lattice;
  for (int c = 0; c < width; ++c) {
    const double value = queries.at(query, c);
    if (value != value) has_missing[c] = true;
    if (value != value || !numeric[c]) continue;
    const double scaled = axes.scaled(value, c);
    const bool inside = value >= ranges[2 * c] && value <= ranges[2 * c + 1];
    size += euclidean ? scaled * scaled : fabs(scaled);
    screened &= inside || !range_checked[c];
    whole &= inside && value == floor(value);
  }
  if (euclidean) size = sqrt(size);
  screened &= size < largest_size;
  margins[query] = screened ? margin_rate * size + least_margin : INF;
  on_lattice[query] = screened && whole;

  // Go down from a node whose halves have `half` tiles, and show `note` each cut on the way.
  const auto descend = [&](int tile, int half, auto note) {
    _Pragma("unroll 1") for (; half; half /= 2) {
      const int middle = tile + half;
      if (middle >= n_tiles) continue;
      const int c = cut_columns[middle];
      const float beyond = axes.coordinate(queries.at(query, c), c, DISTINCT_MISSING) - cuts[middle];
      const bool right = (beyond < 0) == (bool)farthest;
      note(Cut{fabsf(beyond), right ? tile : middle, half});
      if (right) tile = middle;
    }
    return tile;
  };
  Cut nearest[PROBES - 1];
  const int home = descend(0, 1 << Query::HOME_BITS - 1, [&](Cut cut) {
    UNROLL for (int i = 0; i < PROBES - 1; ++i) {
      const Cut other = nearest[i];
      if (cut.gap < other.gap) nearest[i] = cut, cut = other;
    }
  });
  order[query] = Query::of(0, home, query).word;
  probes[query * PROBES] = home;
  UNROLL for (int i = 1; i < PROBES; ++i) {
    probes[query * PROBES + i] = descend(nearest[i - 1].far_side, nearest[i - 1].half / 2, [](Cut) {});
    gaps[query * PROBES + i] = nearest[i - 1].gap;
  }
}
