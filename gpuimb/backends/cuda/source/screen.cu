// The float32 screen of screen.py, for one block. A score is a pair's sum, signed so that lower is better.

enum { PLAIN_FORM, CAPPED_FORM, OPTIONAL_FORM };

constexpr int QUERIES = 64;     // Queries in a block.
constexpr int SIDE = 8;         // A thread holds SIDE x SIDE sums in registers.
constexpr int STAGE = 32;       // Columns of a tile that are in shared memory at once.
constexpr int LEAST_LEAD = 4;   // Columns that are read of every tile that is visited.
constexpr int HALF = TILE / 2;
constexpr bool SUMS_GROW = !FARTHEST && !OPTIONAL;  // A further column can only make a score worse.

#define EACH_PAIR UNROLL for (int i = 0; i < SIDE; ++i) UNROLL for (int j = 0; j < ROWS; ++j)
#define NOTHING __int_as_float(0x7fc00000)  // NaN: as a limit it admits no score, and as a score it passes no limit.

struct Forms {
  const int* columns;     // The table's columns in order of form.
  const float* settings;  // For each of those: cap, weight and floor.
  int n_plain, n_fixed, n_used;
  float fixed_weight, whole_weight;
};

struct Staged {
  float rows[STAGE * TILE], queries[STAGE * QUERIES];
};

struct alignas(16) Shared {
  union {
    Staged staged;
    float scores[HALF][QUERIES];  // Half a tile's at a time, so that two blocks fit in 64 KB.
  };
  float limits[QUERIES], margins[QUERIES];
  i64 row_keys[TILE];
  i64 query_numbers[QUERIES], heap_starts[QUERIES];  // Kept here so that they hold no registers during the sums.
  int probes[PROBES][QUERIES], chosen[SIDE];
  unsigned wanting[2][TILE][2];  // For each tile of the open group, then each open group: a bit for each query.
  unsigned queue[2][TILE / 32];  // Which of those any query wants, in the order of visiting.
};

typedef float Sums[SIDE][SIDE];

// The pairs that a thread scores: SIDE queries by ROWS rows. With SIDE rows, the block covers all of its queries, and
// a thread's queries and rows are two runs of four, so that a warp's 16-byte accesses meet no bank twice. With one row,
// it covers only the few `chosen` queries that want the tile, at an eighth of the arithmetic.
template <int ROWS>
INLINE int my_query(const Shared& shared, int i) {
  return ROWS == 1 ? shared.chosen[i] : threadIdx.x % 8 * 4 + i / 4 * 32 + i % 4;
}

template <int ROWS>
INLINE int my_row(int j) {
  return ROWS == 1 ? threadIdx.x : threadIdx.x / 8 * 4 + j / 4 * HALF + j % 4;
}

INLINE void read_runs(float (&to)[SIDE], const float* from, int apart) {
  const float4 u = *reinterpret_cast<const float4*>(from), v = *reinterpret_cast<const float4*>(from + apart);
  to[0] = u.x, to[1] = u.y, to[2] = u.z, to[3] = u.w, to[4] = v.x, to[5] = v.y, to[6] = v.z, to[7] = v.w;
}

// From Ampere on, the copies go straight to shared memory, all in flight at once. CONSTANT: no thread writes `from`.
template <bool CONSTANT>
INLINE void start_copy(float* to, const float* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from)
               : "memory");
#else
  const float4* source = reinterpret_cast<const float4*>(from);
  *reinterpret_cast<float4*>(to) = CONSTANT ? __ldg(source) : *source;
#endif
}

INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// The inner loop. A column of BOXES holds lows and then highs, and a box scores as its best corner or face would.
template <int FORM, bool BOXES, int ROWS>
INLINE void add_columns(Sums& sums, Sums& counted, const Shared& shared, const float* settings, int first, int last) {
  _Pragma("unroll (ROWS == 1 ? 4 : BOXES || FORM != PLAIN_FORM ? 1 : 2)") for (int c = first; c < last; ++c) {
    float q[SIDE], low[SIDE], high[SIDE];
    const float* line = shared.staged.rows + c * (BOXES ? 2 * TILE : TILE) + my_row<ROWS>(0);
    if (ROWS == 1) {
      read_runs(q, shared.staged.queries + c * SIDE, 4);
      low[0] = line[0], high[0] = line[BOXES ? TILE : 0];
    } else {
      read_runs(q, shared.staged.queries + c * QUERIES + my_query<ROWS>(shared, 0), 32);
      read_runs(low, line, HALF), read_runs(high, line + (BOXES ? TILE : 0), HALF);
    }
    const float cap = settings[3 * c], weight = settings[3 * c + 1], floor = settings[3 * c + 2];
    EACH_PAIR {
      float d = q[i] - low[j];
      if (BOXES) d = FARTHEST ? fmaxf(d, high[j] - q[i]) : q[i] - fminf(fmaxf(q[i], low[j]), high[j]);
      const float term = METRIC == EUCLIDEAN ? d * d : FORM == PLAIN_FORM ? fabsf(d) : fminf(fabsf(d), cap);
      if (FORM != OPTIONAL_FORM || high[j] > floor - q[i]) {
        sums[i][j] += term;
        if (FORM == OPTIONAL_FORM && !BOXES) counted[i][j] += weight;
      }
    }
  }
}

// Whether any score of the block meets its query's limit. This is a barrier.
template <int ROWS>
INLINE bool any_passes(const Sums& scores, const Shared& shared) {
  bool passes = false;
  EACH_PAIR passes |= scores[i][j] <= shared.limits[my_query<ROWS>(shared, i)];
  return __syncthreads_or(passes);
}

// Score the block's queries, or at least those in `wanting`, against a tile of rows or of boxes. The first stage takes
// `lead` columns and the second a few more, where sums only grow: a stage after which none passes is then the last.
// Returns the columns read.
template <bool BOXES, int ROWS>
INLINE int score(Sums& scores, Shared& shared, const Forms& forms, const float* tile, const float* queries, u64 wanting,
                 int lead) {
  constexpr int LINE = BOXES ? 2 * TILE : TILE, COLUMNS = STAGE * TILE / LINE;
  const unsigned me = threadIdx.x;
  if (ROWS == 1)  // Spare places repeat the last query.
    _Pragma("unroll 1") for (int i = 0; i < me % SIDE && wanting & (wanting - 1); ++i) wanting &= wanting - 1;
  const int chosen = __ffsll(wanting) - 1;
  Sums counted;
  EACH_PAIR scores[i][j] = 0, counted[i][j] = forms.fixed_weight;
  for (int first = 0, n; first < forms.n_used; first += n) {
    n = !SUMS_GROW || BOXES ? COLUMNS : !first ? lead : first == lead && lead < STAGE ? LEAST_LEAD : COLUMNS;
    n = min(n, forms.n_used - first);
    if (!SUMS_GROW || BOXES || !first) __syncthreads();
    else if (!any_passes<ROWS>(scores, shared)) return first;
    _Pragma("unroll 4") for (unsigned at = 4 * me; at < n * LINE; at += 4 * THREADS)
      start_copy<true>(shared.staged.rows + at, tile + forms.columns[first + at / LINE] * LINE + at % LINE);
    if (ROWS == 1) {
      if (me < SIDE) shared.chosen[me] = chosen;
      UNROLL for (unsigned at = 0; at < COLUMNS * SIDE; at += THREADS)
        if (at + me < n * SIDE) shared.staged.queries[at + me] = queries[(first + (at + me) / SIDE) * QUERIES + chosen];
    } else {
      _Pragma("unroll 1") for (unsigned at = 4 * me; at < n * QUERIES; at += 4 * THREADS)
        start_copy<false>(shared.staged.queries + at, queries + first * QUERIES + at);
    }
    await_copies();
    const float* settings = forms.settings + 3 * first;
    const int plain = max(0, min(n, forms.n_plain - first)), fixed = max(0, min(n, forms.n_fixed - first));
    add_columns<PLAIN_FORM, BOXES, ROWS>(scores, counted, shared, settings, 0, plain);
    if (METRIC == GOWER) add_columns<CAPPED_FORM, BOXES, ROWS>(scores, counted, shared, settings, plain, fixed);
    if (OPTIONAL) add_columns<OPTIONAL_FORM, BOXES, ROWS>(scores, counted, shared, settings, fixed, n);
  }
  EACH_PAIR {
    float& s = scores[i][j];
    if (FARTHEST) s = -s;
    if (!OPTIONAL) continue;
    // Each pair has a divisor of its own, so the margin comes off here. A box bounds the divisor only from above.
    const float margin = shared.margins[my_query<ROWS>(shared, i)];
    const float divisor = BOXES ? forms.whole_weight : counted[i][j];
    if ((BOXES && FARTHEST) || margin == INF) s = -INF;
    else s = divisor > 0 ? fminf(__fdividef(s - margin, divisor), 3e38f) : INF;
  }
  return forms.n_used;
}

// Whether any row of a tile meets a query's limit. The block learns how many columns it takes to say no: `lead`, in
// quarters of a column, settles where one tile in four needs more.
template <int ROWS>
INLINE bool screen_rows(Sums& scores, Shared& shared, const Forms& forms, const float* tile, const float* queries,
                        u64 wanting, int& lead) {
  const int read = score<false, ROWS>(scores, shared, forms, tile, queries, wanting, lead / 4);
  lead = read > lead / 4 ? min(lead + 3, 4 * STAGE) : max(lead - 1, 4 * LEAST_LEAD);
  return read == forms.n_used && any_passes<ROWS>(scores, shared);
}

template <int ROWS>
INLINE void share_half(const Sums& scores, Shared& shared, int half) {
  EACH_PAIR {
    const int row = my_row<ROWS>(j);
    if ((ROWS == 1 ? row / HALF : j / 4) == half) shared.scores[row % HALF][my_query<ROWS>(shared, i)] = scores[i][j];
  }
}

// Mark, for each box of a tile of boxes, the queries whose limits it meets.
template <int ROWS>
INLINE void screen_boxes(Shared& shared, const Forms& forms, const float* boxes, const float* queries, u64 wanting,
                         unsigned (&marks)[TILE][2]) {
  Sums scores;
  float limits[SIDE];
  score<true, ROWS>(scores, shared, forms, boxes, queries, wanting, 0);
  EACH_PAIR {
    const unsigned query = my_query<ROWS>(shared, i);
    if (j == 0) limits[i] = shared.limits[query];
    if (scores[i][j] <= limits[i]) atomicOr(&marks[my_row<ROWS>(j)][query / 32], 1u << query % 32);
  }
}
