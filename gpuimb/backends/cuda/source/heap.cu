// A query's k best rows.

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

  INLINE void clear(int size) const {
    _Pragma("unroll 1") for (int place = 0; place < size; ++place)
      put(place, {__longlong_as_double(0x7ff8ll << 48), -1});
  }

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

// A thread adds to a query's heap the heaps of the other parts of the rows, and sorts it, best first.
KERNEL __launch_bounds__(THREADS) merge_heaps(
    const u64* order, i64 n_queries, int parts, int k, double* distances, i64* rows, double* part_distances,
    i64* part_rows) {
  const i64 slot = (i64)blockIdx.x * THREADS + threadIdx.x, n_others = (i64)(parts - 1) * k;
  if (slot >= n_queries) return;
  const Heap heap = Heap{distances, rows}.from(Query{order[slot]}.number() * k);
  const Heap others = Heap{part_distances, part_rows}.from(slot * n_others);
  for (i64 place = 0; place < n_others; ++place)
    if (others.at(place).before(heap.at(0))) heap.replace_worst(others.at(place), k);
  for (int size = k - 1; size > 0; --size) {
    const Entry worst = heap.at(0);
    heap.replace_worst(heap.at(size), size);
    heap.put(size, worst);
  }
}
