// What the layout and the scan agree on: tiles, coordinates, and the order of the queries.

constexpr int TILE_BITS = 7, TILE = 1 << TILE_BITS;  // Rows in a tile, tiles in a group, and boxes tested at once.
constexpr i64 ROW_MASK = (1ll << 36) - 1;            // A row is known by its key: see ties.py.

// A query's best rows are likeliest in its home, the tile that it falls in, and then across the nearest cuts.
constexpr int PROBES = 4;

// The float32 screen's coordinates: see screen.py. `data` has each column's centre and factor.
struct Axes {
  const double* data;

  INLINE double scaled(double value, int column) const { return (value - data[2 * column]) * data[2 * column + 1]; }
  INLINE float coordinate(double value, int column, float missing) const {
    return value != value ? missing : (float)scaled(value, column);
  }
};

// A query in one word, so that a sort orders queries by rank, and within a rank by the tile that they fall in.
struct Query {
  u64 word;

  static constexpr int NUMBER_BITS = 30, HOME_BITS = 25, LAST_RANK = 256;
  INLINE static Query of(int rank, int home, i64 number) {
    return {((u64)rank << HOME_BITS | home) << NUMBER_BITS | number};
  }
  INLINE i64 number() const { return word & (1 << NUMBER_BITS) - 1; }
};
