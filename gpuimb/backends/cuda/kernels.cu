// Distances and exact neighbours on the GPU. metric.py defines the distances, and screen.py the float32 screen.
// Compiled once for each METRIC, with OPTIONAL (some column has the screen's optional form) and FARTHEST as 0 or 1.

typedef long long i64;
typedef unsigned long long u64;
enum { GOWER, MANHATTAN, EUCLIDEAN };
enum { NUMERIC, NOMINAL, ASYMMETRIC };
enum { PLAIN_FORM, CAPPED_FORM, OPTIONAL_FORM };

constexpr int THREADS = 128;
constexpr int TILE_BITS = 7, TILE = 1 << TILE_BITS;  // Rows in a tile, tiles in a group, and boxes tested at once.
constexpr int QUERIES = 64;  // Queries in a block.
constexpr int SIDE = 8;      // A thread holds SIDE x SIDE sums in registers.
constexpr int STAGE = 32;    // Columns of a tile that are in shared memory at once.
constexpr i64 ROW_MASK = (1ll << 36) - 1;  // The scan knows a row by its key: see ties.py.

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define EACH_PAIR UNROLL for (int i = 0; i < SIDE; ++i) UNROLL for (int j = 0; j < ROWS; ++j)
#define INF __int_as_float(0x7f800000)
#define NOTHING __int_as_float(0x7fc00000)  // NaN: as a limit it admits no score, and as a score it passes no limit.

// ---- The exact distance

struct Matrix {
  const void* data;
  int is_double, width;

  INLINE double at(i64 row, int column) const {
    const i64 offset = row * width + column;
    if (is_double) return static_cast<const double*>(data)[offset];
    const float narrow = static_cast<const float*>(data)[offset];
    double wide = narrow;
#ifdef __CUDA_ARCH__
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(narrow));  // Under CuPy's -ftz=true, a cast zeroes subnormals.
#endif
    return wide;
  }
};

// The _rn intrinsics are never fused. `rule` is a column's kind, weight and span.
struct Total {
  double sum = 0, counted = 0;

  INLINE void add(double a, double b, const double* rule, int skip_missing) {
    double difference = fabs(a - b);
    if (METRIC == EUCLIDEAN) difference = __dmul_rn(difference, difference);
    if (METRIC == GOWER) {
      if (a != a || b != b) {
        if (skip_missing) return;
        difference = (a != a) != (b != b);
      } else if (rule[0] != NUMERIC) {
        if (rule[0] == ASYMMETRIC && a == 0 && b == 0) return;
        difference = a != b;
      } else if (difference != 0) {
        difference /= rule[2];
      }
      counted += rule[1];
    }
    sum = __dadd_rn(sum, __dmul_rn(rule[1], difference));
  }

  INLINE double distance() const { return METRIC == GOWER ? sum / counted : METRIC == EUCLIDEAN ? sqrt(sum) : sum; }
};

// A block fills 32 x 64 cells of the matrix, and a thread 4 x 4 of them.
extern "C" __global__ void __launch_bounds__(THREADS) distance_matrix(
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
    __syncthreads();
    if (x < n) {
      for (int i = y; i < DOWN; i += 8) a[x][i] = queries.at(min(query + i, n_queries - 1), first + x);
      for (int i = y; i < ACROSS; i += 8) b[x][i] = values.at(min(row + i, n_rows - 1), first + x);
    }
    __syncthreads();
    for (int c = 0; c < n; ++c) {
      const double* given = rules + 3 * (first + c);
      const double rule[3] = {given[0], given[1], given[2]};
      UNROLL for (int i = 0; i < 4; ++i)
        UNROLL for (int j = 0; j < 4; ++j) totals[i][j].add(a[c][y + 8 * i], b[c][x + 16 * j], rule, skip_missing);
    }
  }
  UNROLL for (int i = 0; i < 4; ++i)
    UNROLL for (int j = 0; j < 4; ++j) {
      const i64 q = query + y + 8 * i, r = row + x + 16 * j;
      if (q < n_queries && r < n_rows) out[q * n_rows + r] = totals[i][j].distance();
    }
}

// ---- A query's k best rows

struct Entry {
  double distance;
  i64 row;

  // NaN ranks last, and an empty place (NaN, -1) last of all.
  INLINE bool before(Entry other) const {
    const bool is_nan = distance != distance, other_is_nan = other.distance != other.distance;
    if (is_nan != other_is_nan) return other_is_nan;
    if (is_nan || distance == other.distance) return (u64)row < (u64)other.row;
    return FARTHEST ? distance > other.distance : distance < other.distance;
  }
};

// The worst entry is at the root. The heap is in global memory, so k costs no registers; few rows ever get this far.
struct Heap {
  double* distances;
  i64* rows;

  INLINE Entry at(i64 place) const { return {distances[place], rows[place]}; }
  INLINE void put(i64 place, Entry entry) const { distances[place] = entry.distance, rows[place] = entry.row; }
  INLINE Heap from(i64 place) const { return {distances + place, rows + place}; }

  INLINE void replace_worst(Entry entry, i64 size) const {
    i64 place = 0;
    for (i64 child = 1; child < size; place = child, child = 2 * child + 1) {
      if (child + 1 < size && at(child).before(at(child + 1))) ++child;
      if (!entry.before(at(child))) break;
      put(place, at(child));
    }
    put(place, entry);
  }
};

// A thread merges one query's heaps, of which there is one for each part of the rows, and writes them out best first.
extern "C" __global__ void __launch_bounds__(THREADS) merge_heaps(
    double* heap_distances, i64* heap_rows, int parts, int k, const i64* query_of, i64 n_queries, double* distances,
    i64* rows) {
  const i64 slot = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (slot >= n_queries) return;
  const Heap heap = Heap{heap_distances, heap_rows}.from(slot * parts * k);
  for (i64 place = k; place < (i64)parts * k; ++place)
    if (heap.at(place).before(heap.at(0))) heap.replace_worst(heap.at(place), k);
  for (int size = k - 1; size >= 0; --size) {
    Heap{distances, rows}.put(query_of[slot] * k + size, heap.at(0));
    heap.replace_worst(heap.at(size), size);
  }
}

// ---- The screen. A score is a pair's float32 sum, signed so that lower is better.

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
    float scores[TILE][QUERIES];
  };
  float limits[QUERIES], margins[QUERIES];
  i64 row_keys[TILE];
  i64 query_numbers[QUERIES], heap_starts[QUERIES];  // Kept here so that they hold no registers during the sums.
  int homes[QUERIES], chosen[SIDE];
  unsigned wanting[2][TILE][2];  // For each tile of the open group, then each open group: a bit for each query.
  unsigned queue[2][TILE / 32];  // Which of those any query wants, in the order of visiting.
};

// The pairs that a thread scores: SIDE queries by ROWS rows. With SIDE rows, the block covers all of its queries, and
// a thread's are two runs of four so that a warp's 16-byte accesses meet no bank twice. With one row, it covers only
// the few `chosen` queries that want the tile, at an eighth of the arithmetic.
template <int ROWS>
INLINE int my_query(const Shared& shared, int i) {
  return ROWS == 1 ? shared.chosen[i] : threadIdx.x % 8 * 4 + i / 4 * 32 + i % 4;
}

template <int ROWS>
INLINE int my_row(int j) {
  return ROWS == 1 ? threadIdx.x : threadIdx.x / 8 * SIDE + j;
}

INLINE void read_runs(float (&to)[SIDE], const float* from, int apart) {
  const float4 u = *reinterpret_cast<const float4*>(from), v = *reinterpret_cast<const float4*>(from + apart);
  to[0] = u.x, to[1] = u.y, to[2] = u.z, to[3] = u.w, to[4] = v.x, to[5] = v.y, to[6] = v.z, to[7] = v.w;
}

// From Ampere on, the copies go straight to shared memory, all in flight at once.
INLINE void start_copy(float* to, const float* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from)
               : "memory");
#else
  *reinterpret_cast<float4*>(to) = *reinterpret_cast<const float4*>(from);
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
INLINE void add_columns(float (&sums)[SIDE][ROWS], float (&counted)[SIDE][ROWS], const Shared& shared,
                        const float* settings, int first, int last) {
  _Pragma("unroll (ROWS == 1 ? 4 : BOXES || FORM != PLAIN_FORM ? 1 : 2)") for (int c = first; c < last; ++c) {
    float q[SIDE], low[SIDE], high[SIDE];
    const float* line = shared.staged.rows + c * (BOXES ? 2 * TILE : TILE) + my_row<ROWS>(0);
    if (ROWS == 1) {
      read_runs(q, shared.staged.queries + c * SIDE, 4);
      low[0] = line[0], high[0] = line[BOXES ? TILE : 0];
    } else {
      read_runs(q, shared.staged.queries + c * QUERIES + my_query<ROWS>(shared, 0), 32);
      read_runs(low, line, 4), read_runs(high, line + (BOXES ? TILE : 0), 4);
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

// Score the block's queries, or at least those in `wanting`, against a tile of rows or of boxes.
template <bool BOXES, int ROWS>
INLINE void score(float (&scores)[SIDE][ROWS], Shared& shared, const Forms& forms, const float* tile,
                  const float* queries, u64 wanting) {
  constexpr int LINE = BOXES ? 2 * TILE : TILE, COLUMNS = STAGE * TILE / LINE;
  const unsigned me = threadIdx.x;
  if (ROWS == 1)  // Spare places repeat the last query.
    _Pragma("unroll 1") for (int i = 0; i < me % SIDE && wanting & (wanting - 1); ++i) wanting &= wanting - 1;
  const int chosen = __ffsll(wanting) - 1;
  float counted[SIDE][ROWS];
  EACH_PAIR scores[i][j] = 0, counted[i][j] = forms.fixed_weight;
  for (int first = 0; first < forms.n_used; first += COLUMNS) {
    const int n = min(COLUMNS, forms.n_used - first);
    __syncthreads();
    _Pragma("unroll 4") for (unsigned at = 4 * me; at < n * LINE; at += 4 * THREADS)
      start_copy(shared.staged.rows + at, tile + forms.columns[first + at / LINE] * LINE + at % LINE);
    if (ROWS == 1) {
      if (me < SIDE) shared.chosen[me] = chosen;
      UNROLL for (unsigned at = 0; at < COLUMNS * SIDE; at += THREADS)
        if (at + me < n * SIDE) shared.staged.queries[at + me] = queries[(first + (at + me) / SIDE) * QUERIES + chosen];
    } else {
      _Pragma("unroll 1") for (unsigned at = 4 * me; at < n * QUERIES; at += 4 * THREADS)
        start_copy(shared.staged.queries + at, queries + first * QUERIES + at);
    }
    await_copies();
    const float* settings = forms.settings + 3 * first;
    const int plain = max(0, min(n, forms.n_plain - first)), fixed = max(0, min(n, forms.n_fixed - first));
    add_columns<PLAIN_FORM, BOXES>(scores, counted, shared, settings, 0, plain);
    if (METRIC == GOWER) add_columns<CAPPED_FORM, BOXES>(scores, counted, shared, settings, plain, fixed);
    if (OPTIONAL) add_columns<OPTIONAL_FORM, BOXES>(scores, counted, shared, settings, fixed, n);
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
}

// Whether any row of a tile meets a query's limit. If so, the scores are left in shared memory.
template <int ROWS>
INLINE bool screen_rows(Shared& shared, const Forms& forms, const float* tile, const float* queries, u64 wanting) {
  float scores[SIDE][ROWS];
  score<false>(scores, shared, forms, tile, queries, wanting);
  bool passes = false;
  EACH_PAIR passes |= scores[i][j] <= shared.limits[my_query<ROWS>(shared, i)];
  if (!__syncthreads_or(passes)) return false;
  EACH_PAIR shared.scores[my_row<ROWS>(j)][my_query<ROWS>(shared, i)] = scores[i][j];
  return true;
}

// Mark, for each box of a tile of boxes, the queries whose limits it meets.
template <int ROWS>
INLINE void screen_boxes(Shared& shared, const Forms& forms, const float* boxes, const float* queries, u64 wanting,
                         unsigned (&marks)[TILE][2]) {
  float scores[SIDE][ROWS], limits[SIDE];
  score<true>(scores, shared, forms, boxes, queries, wanting);
  EACH_PAIR {
    const unsigned query = my_query<ROWS>(shared, i);
    if (j == 0) limits[i] = shared.limits[query];
    if (scores[i][j] <= limits[i]) atomicOr(&marks[my_row<ROWS>(j)][query / 32], 1u << query % 32);
  }
}

// What a score must meet for its row to have a chance against `worst`. `scale` turns a distance into a sum.
struct Bar {
  double scale, slack, margin;
  bool on_lattice;

  INLINE float limit(Entry worst) const {
    if (!(worst.distance < INF)) return INF;
    const double sign = FARTHEST ? -1 : 1, widened = worst.distance * (1 + sign * slack);
    if (OPTIONAL) return sign * widened;
    const double reach = fmax(widened * scale + sign * margin, 0.0);
    return sign * (METRIC == EUCLIDEAN ? reach * reach : reach);
  }

  // From this score on, a row can at best tie, so it needs a lower key. This keeps ties out of float64.
  INLINE float tie(Entry worst) const {
    if (worst.distance != worst.distance) return OPTIONAL ? INF : NOTHING;
    if (!FARTHEST && worst.distance == 0) return -INF;
    if (!on_lattice) return NOTHING;
    const Total whole{rint(worst.distance * (METRIC == EUCLIDEAN ? worst.distance : scale)), scale};
    return whole.distance() != worst.distance ? NOTHING : FARTHEST ? -whole.sum : whole.sum;
  }
};

INLINE float tighter(float a, float b) { return a < b || a != a ? a : b; }

// The first set bit from `at` on, or TILE.
INLINE int next_in(const unsigned* queue, int at) {
  for (; at < TILE; at = (at | 31) + 1)
    if (const unsigned bits = queue[at / 32] >> at % 32) return at + __ffsll(bits) - 1;
  return TILE;
}

// A block takes 64 queries through one of `parts` runs of tiles: first their home tiles, then every tile whose box,
// and whose group's box, a query could gain from. The first 64 threads each own a query, and decide in float64.
//
// With `counting`, `distances` and `rows` hold each query's rival, and `counts` gains the rows that rank before it.
// Otherwise they are the heaps, filled with empty places. The parts of a query share their limits through `bounds`:
// any value written there is valid, so a lost update costs only time.
extern "C" __global__ void __launch_bounds__(THREADS, OPTIONAL ? 2 : 3) scan(
    const void* query_data, int queries_double, const void* value_data, int values_double, const double* rules,
    int width, int skip_missing, const float* tiles, const float* tile_boxes, const float* group_boxes,
    const i64* keys, i64 n_rows, const int* columns, const float* settings, int n_plain, int n_fixed, int n_used,
    float fixed_weight, float whole_weight, double scale, double slack, const double* margins, const bool* on_lattice,
    const i64* exclude, const int* homes, volatile float* bounds, int k, const float* coordinates, const i64* query_of,
    i64 n_queries, int parts, int homes_only, int counting, double* distances, i64* rows, int* counts) {
  __shared__ Shared shared;
  const Matrix queries{query_data, queries_double, width}, values{value_data, values_double, width};
  const Forms forms{columns, settings, n_plain, n_fixed, n_used, fixed_weight, whole_weight};
  const int me = threadIdx.x, part = blockIdx.x % parts;
  const i64 block = blockIdx.x / parts, n_tiles = (n_rows + TILE - 1) / TILE;
  const int first = n_tiles * part / parts, last = n_tiles * (part + 1) / parts - 1;
  const float* block_queries = coordinates + block * n_used * QUERIES;
  const int n_mine = min((i64)QUERIES, n_queries - block * QUERIES);
  const bool owner = me < n_mine;
  const Heap heaps{distances, rows};

  // Take the tile's rows in order of score, so that each tightens the limit for the next.
  const auto decide = [&](int n) {
    const i64 query = shared.query_numbers[me];
    const Heap heap = heaps.from(shared.heap_starts[me]);
    const Bar bar{scale, slack, margins[query], on_lattice[query]};
    float limit = shared.limits[me];
    while (limit == limit) {
      const Entry worst = heap.at(0);
      const float tie = bar.tie(worst);
      float best = limit;
      int pick = -1;
      _Pragma("unroll 4") for (int r = n - 1; r >= 0; --r) {
        const float s = shared.scores[r][me];
        if (s <= best && (!(s >= tie) || (u64)shared.row_keys[r] < (u64)worst.row)) best = s, pick = r;
      }
      if (pick < 0) break;
      shared.scores[pick][me] = NOTHING;
      const i64 row = shared.row_keys[pick];
      if ((row & ROW_MASK) == exclude[query]) continue;
      Total total;
      _Pragma("unroll 4") for (int c = 0; c < width; ++c)
        total.add(queries.at(query, c), values.at(row & ROW_MASK, c), rules + 3 * c, skip_missing);
      const Entry entry{total.distance(), row};
      if (!entry.before(worst)) continue;
      if (!counting) heap.replace_worst(entry, k), limit = tighter(limit, bar.limit(heap.at(0)));
      else if (atomicAdd(counts + query, 1) + 1 >= k) limit = NOTHING;
    }
    shared.limits[me] = limit;
    if (parts > 1) bounds[query] = tighter(limit, bounds[query]);
  };

  // Returns whether any query is still looking.
  const auto visit = [&](int tile, u64 wanting) -> bool {
    const float* data = tiles + (i64)tile * width * TILE;
    if (!(__popcll(wanting) <= SIDE ? screen_rows<1>(shared, forms, data, block_queries, wanting)
                                    : screen_rows<SIDE>(shared, forms, data, block_queries, wanting)))
      return true;
    shared.row_keys[me] = keys[(i64)tile * TILE + me];
    __syncthreads();
    if (owner && wanting >> me & 1) decide(min((i64)TILE, n_rows - (i64)tile * TILE));
    return __syncthreads_or(owner && shared.limits[me] == shared.limits[me]);
  };

  // Tiles are the leaves of a binary tree, so flipping the bits of a home by those of 0, 1, 2... goes from near to far.
  const auto flip = [&](int level) { return shared.homes[QUERIES / 2] >> TILE_BITS * level; };

  // Queue a node's children: a group's tiles at level 0, or up to TILE groups at level 1.
  const auto open = [&](int node, int level, u64 wanting) {
    const float* boxes = (level ? group_boxes : tile_boxes) + (i64)node * width * 2 * TILE;
    auto& marks = shared.wanting[level];
    __syncthreads();
    marks[me][0] = marks[me][1] = 0;
    if (me < TILE / 32) shared.queue[level][me] = 0;
    if (owner && parts > 1) shared.limits[me] = tighter(shared.limits[me], bounds[shared.query_numbers[me]]);
    if (__popcll(wanting) <= SIDE) screen_boxes<1>(shared, forms, boxes, block_queries, wanting, marks);
    else screen_boxes<SIDE>(shared, forms, boxes, block_queries, wanting, marks);
    __syncthreads();
    if (level == 0 && owner && shared.homes[me] / TILE == node)
      atomicAnd(&marks[shared.homes[me] % TILE][me / 32], ~(1u << me % 32));
    __syncthreads();
    const int child = node * TILE + me, place = (me ^ flip(level)) % TILE;
    if ((marks[me][0] | marks[me][1]) && child >= first >> TILE_BITS * level && child <= last >> TILE_BITS * level)
      atomicOr(&shared.queue[level][place / 32], 1u << place % 32);
    __syncthreads();
  };

  if (me < QUERIES) {
    const i64 slot = min(block * QUERIES + me, n_queries - 1), query = query_of[slot];
    shared.query_numbers[me] = query;
    shared.heap_starts[me] = counting ? query : (slot * parts + part) * k;
    const Bar bar{scale, slack, margins[query], on_lattice[query]};
    shared.limits[me] = owner ? bar.limit(heaps.at(shared.heap_starts[me])) : NOTHING;
    shared.margins[me] = margins[query];
    shared.homes[me] = max(first, min(last, homes[query]));
  }
  __syncthreads();

  // It is all one loop so that the sums are compiled once. `node` is a tile at level 0, a group at 1, and a top at 2.
  int at_home = 0, at_tile = TILE, at_group = TILE, at_top = 0, group = 0;
  const int last_top = last / TILE / TILE;
  for (;;) {
    int node, level = 0;
    u64 wanting = 0;
    const auto take = [&](int parent, int& at) {
      node = parent * TILE + (at++ ^ flip(level)) % TILE;
      wanting = (u64)shared.wanting[level][node % TILE][1] << 32 | shared.wanting[level][node % TILE][0];
    };
    if (at_home < n_mine) {
      node = shared.homes[at_home];
      while (at_home < n_mine && shared.homes[at_home] == node) wanting |= 1ull << at_home++;
    } else if (homes_only) {
      return;
    } else if ((at_tile = next_in(shared.queue[0], at_tile)) < TILE) {
      take(group, at_tile);
    } else if ((at_group = next_in(shared.queue[1], at_group)) < TILE) {
      level = 1, take((at_top - 1) ^ flip(2), at_group), group = node, at_tile = 0;
    } else {
      if (at_top > 2 * last_top) return;
      level = 2, node = at_top++ ^ flip(2), wanting = ~0ull >> (QUERIES - n_mine);
      if (node < first / TILE / TILE || node > last_top) continue;
      at_group = 0;
    }
    if (level) open(node, level - 1, wanting);
    else if (!visit(node, wanting)) return;
  }
}
