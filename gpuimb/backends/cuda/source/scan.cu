// Exact neighbours. Compiled for a METRIC, with OPTIONAL (some column has the screen's optional form) and FARTHEST as
// 0 or 1.

#include "basics.cu"
#include "distance.cu"
#include "tiles.cu"
#include "heap.cu"
#include "screen.cu"

constexpr float PROBE_RATIO = 16;

// What a score must meet for its row to have a chance against `worst`. `scale` turns a distance into a sum.
struct Bar {
  double scale, slack, margin;
  bool on_lattice;

  INLINE float limit(Entry worst) const {
    if (!(worst.distance < INF)) return INF;
    const double sign = FARTHEST ? -1 : 1, loosened = worst.distance * (1 + sign * slack);
    if (OPTIONAL) return sign * loosened;
    const double reach = fmax(loosened * scale + sign * margin, 0.0);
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

// A query's need for tiles rises steeply with its limit, so those with like limits share the most. A rank spans a
// doubling of the distance. The widest limit comes first, so that the longest blocks start first.
INLINE int rank_of(float limit) {
  if (limit != limit) return Query::LAST_RANK;
  return (__float_as_int(INF) - max(0, __float_as_int(limit))) >> (METRIC == EUCLIDEAN ? 24 : 23);
}

// A block takes 64 queries of `order`. Its first 64 threads each own one, and decide in float64.
//
// When `probing`, it visits only their probes. It leaves each query's limit in `bounds`, and its rank in `order`, and
// counts those that are still `looking`. Otherwise it goes on from there, through one of `parts` runs of tiles, to
// every other tile whose box, and whose group's box, a query could gain from. The parts of a query share their limits
// through `bounds`: any value written there is valid, so a lost update costs only time.
//
// With `counting`, `distances` and `rows` hold each query's rival, and `counts` gains the rows that rank before it.
// Otherwise they are the first part's heaps. Each block has room in `coordinates` for its own queries'.
KERNEL __launch_bounds__(THREADS, OPTIONAL ? 2 : 3) scan(
    const void* query_data, int queries_double, const void* value_data, int values_double, const double* rules,
    int width, int skip_missing, const double* axis_data, float missing, const float* tiles, const float* tile_boxes,
    const float* group_boxes, const i64* keys, i64 n_rows, const int* columns, const float* settings, int n_plain,
    int n_fixed, int n_used, float fixed_weight, float whole_weight, double scale, double slack, const double* margins,
    const bool* on_lattice, int* probes, const float* gaps, const i64* exclude, volatile float* bounds, int counting,
    u64* counts, u64* looking, int probing, float* coordinates, u64* order, i64 n_queries, int parts, int k,
    double* distances, i64* rows, double* part_distances, i64* part_rows) {
  __shared__ Shared shared;
  const Matrix queries{query_data, queries_double, width}, values{value_data, values_double, width};
  const Forms forms{columns, settings, n_plain, n_fixed, n_used, fixed_weight, whole_weight};
  const int me = threadIdx.x, part = blockIdx.x % parts;
  const i64 block = blockIdx.x / parts, n_tiles = (n_rows + TILE - 1) / TILE;
  const int first = n_tiles * part / parts, last = n_tiles * (part + 1) / parts - 1;
  float* const block_queries = coordinates + (i64)blockIdx.x * n_used * QUERIES;
  const int n_mine = min((i64)QUERIES, n_queries - block * QUERIES);
  const bool owner = me < n_mine;
  const Heap heaps = counting || !part ? Heap{distances, rows} : Heap{part_distances, part_rows};
  int lead = 4 * 2 * LEAST_LEAD;

  // Take half a tile's rows in order of score, so that each tightens the limit for the next.
  const auto decide = [&](const i64* row_keys, int n) {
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
        if (s <= best && (!(s >= tie) || (u64)row_keys[r] < (u64)worst.row)) best = s, pick = r;
      }
      if (pick < 0) break;
      shared.scores[pick][me] = NOTHING;
      const i64 row = row_keys[pick];
      if ((row & ROW_MASK) == exclude[query]) continue;
      Total total;
      _Pragma("unroll 4") for (int c = 0; c < width; ++c)
        total.add(queries.at(query, c), values.at(row & ROW_MASK, c), Rule::of(rules, c), skip_missing);
      const Entry entry{total.distance(), row};
      if (!entry.before(worst)) continue;
      if (counting) {
        const i64 before = atomicAdd(counts + query, 1ull);
        if (before >= k) atomicAdd(counts + query, ~0ull);  // Another part reached k first, so take this one back.
        if (before + 1 >= k) limit = NOTHING;
      } else {
        heap.replace_worst(entry, k);
        limit = tighter(limit, bar.limit(heap.at(0)));
      }
    }
    shared.limits[me] = limit;
    if (parts > 1) bounds[query] = tighter(limit, bounds[query]);
  };

  // Returns whether any query is still looking.
  const auto visit = [&](int tile, u64 wanting) -> bool {
    const float* data = tiles + (i64)tile * width * TILE;
    const bool few = __popcll(wanting) <= SIDE;
    Sums scores;
    if (!(few ? screen_rows<1>(scores, shared, forms, data, block_queries, wanting, lead)
              : screen_rows<SIDE>(scores, shared, forms, data, block_queries, wanting, lead)))
      return true;
    shared.row_keys[me] = keys[(i64)tile * TILE + me];
    _Pragma("unroll 1") for (int half = 0; half < 2; ++half) {
      if (few) share_half<1>(scores, shared, half);
      else share_half<SIDE>(scores, shared, half);
      __syncthreads();
      const int n = min((i64)HALF, n_rows - (i64)tile * TILE - half * HALF);
      if (owner && wanting >> me & 1) decide(shared.row_keys + half * HALF, n);
      if (!__syncthreads_or(owner && shared.limits[me] == shared.limits[me])) return false;
    }
    return true;
  };

  // Tiles are the leaves of a binary tree, so flipping the bits of a home by those of 0, 1, 2... goes from near to far.
  const auto flip = [&](int level) {
    return max(first, min(last, shared.probes[0][QUERIES / 2])) >> TILE_BITS * level;
  };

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
    _Pragma("unroll 1") for (int probe = 0; level == 0 && owner && probe < PROBES; ++probe) {
      const int seen = shared.probes[probe][me];
      if (seen >> TILE_BITS == node) atomicAnd(&marks[seen % TILE][me / 32], ~(1u << me % 32));
    }
    __syncthreads();
    const int child = node * TILE + me, place = (me ^ flip(level)) % TILE;
    if ((marks[me][0] | marks[me][1]) && child >= first >> TILE_BITS * level && child <= last >> TILE_BITS * level)
      atomicOr(&shared.queue[level][place / 32], 1u << place % 32);
    __syncthreads();
  };

  // A probe is worth a visit of its own only while the cut before it is far nearer than the query's limit.
  const auto choose_probes = [&](int probe) {
    if (owner) {
      const i64 at = shared.query_numbers[me] * PROBES + probe;
      const float reach = PROBE_RATIO * gaps[at];
      const float score = METRIC == EUCLIDEAN ? reach * reach : OPTIONAL ? reach / whole_weight : reach;
      if (!(score < shared.limits[me])) shared.probes[probe][me] = probes[at] = -1;
    }
    __syncthreads();
  };

  {  // Spare places repeat the last query. Two threads share the columns of each.
    const i64 slot = min(block * QUERIES + me % QUERIES, n_queries - 1);
    const i64 query = Query{order[slot]}.number();
    const Bar bar{scale, slack, margins[query], on_lattice[query]};
    _Pragma("unroll 1") for (int c = me / QUERIES; c < n_used; c += THREADS / QUERIES) {
      const double value = queries.at(query, columns[c]);
      const bool screened = bar.margin < INF || value != value;
      block_queries[c * QUERIES + me % QUERIES] = screened ? Axes{axis_data}.coordinate(value, columns[c], missing) : 0;
    }
    const i64 heap_start = counting ? query : (part ? slot * (parts - 1) + part - 1 : query) * k;
    if (owner && counting && probing) counts[query] = 0;
    if (owner && !counting && (probing || part)) heaps.from(heap_start).clear(k);
    if (me < QUERIES) {
      shared.query_numbers[me] = query;
      shared.heap_starts[me] = heap_start;
      shared.limits[me] = !owner ? NOTHING : probing ? bar.limit(heaps.at(heap_start)) : bounds[query];
      shared.margins[me] = bar.margin;
      UNROLL for (int probe = 0; probe < PROBES; ++probe) shared.probes[probe][me] = probes[query * PROBES + probe];
    }
  }
  __syncthreads();

  // It is all one loop so that the sums are compiled once. `node` is a tile at level 0, a group at 1, and a top at 2.
  u64 probed = 0;
  int probe = 0, next = 0, at_tile = TILE, at_group = TILE, at_top = 0, group = 0;
  const int last_top = last / TILE / TILE;
  for (;;) {
    int node, level = 0;
    u64 wanting = 0;
    const auto take = [&](int parent, int& at) {
      node = parent * TILE + (at++ ^ flip(level)) % TILE;
      wanting = (u64)shared.wanting[level][node % TILE][1] << 32 | shared.wanting[level][node % TILE][0];
    };
    if (probing) {
      while (next < n_mine && (probed >> next & 1 || shared.probes[probe][next] < 0)) ++next;
      if (next == n_mine) {
        if (++probe == PROBES) break;
        probed = next = 0;
        choose_probes(probe);
        continue;
      }
      node = shared.probes[probe][next];
      for (int i = next; i < n_mine; ++i) wanting |= (u64)(shared.probes[probe][i] == node) << i;
      probed |= wanting;
    } else if ((at_tile = next_in(shared.queue[0], at_tile)) < TILE) {
      take(group, at_tile);
    } else if ((at_group = next_in(shared.queue[1], at_group)) < TILE) {
      level = 1, take((at_top - 1) ^ flip(2), at_group), group = node, at_tile = 0;
    } else {
      if (at_top > 2 * last_top) break;
      level = 2, node = at_top++ ^ flip(2), wanting = ~0ull >> (QUERIES - n_mine);
      if (node < first / TILE / TILE || node > last_top) continue;
      at_group = 0;
    }
    if (level) open(node, level - 1, wanting);
    else if (!visit(node, wanting)) break;
  }

  if (probing && owner) {
    const i64 query = shared.query_numbers[me];
    const float limit = shared.limits[me];
    bounds[query] = limit;
    order[block * QUERIES + me] = Query::of(rank_of(limit), shared.probes[0][me], query).word;
    if (counting && limit == limit) atomicAdd(looking, 1ull);
  }
}
