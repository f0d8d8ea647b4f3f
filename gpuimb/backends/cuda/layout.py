"""Reference rows as the scan reads them: the leaves of a k-d tree, in tiles with two levels of bounding boxes.

The order of the rows affects only the speed of a search, never its result. The kernels are in kernels.cu.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends.cuda.kernels import PROBES, THREADS, TILE, launch, layout_program, matrix_arguments
from gpuimb.backends.protocol import Array, Backend
from gpuimb.backends.screen import MARGIN_RATE, Forms, Screen

MOST_ROWS = 2**32 - TILE
MOST_QUERIES = 2**30
"""A row's place, and a query's number, must each fit its share of a 64-bit word to sort."""


class PlacedQueries(NamedTuple):
    """Queries as the scan takes them. The first three fields are those of a `Projection`."""

    margin: Array
    on_lattice: Array
    forms: Forms
    order: Array
    """A word for each query, which holds its home tile and its number."""
    probes: Array
    """For each query: its home tile, and then the tiles across the nearest cuts."""
    gaps: Array
    """For each probe but the first: how far the query is from that cut."""


class Layout:
    """The arrays that the scan reads, built with a kernel and a sort for each level of the tree."""

    def __init__(self, gpu: Backend, values: Array, keys: Array, screen: Screen) -> None:
        if len(keys) > MOST_ROWS:
            raise MemoryError(f"The GPU indexes up to {MOST_ROWS:,} rows at a time.")
        xp = gpu.xp
        self._gpu = gpu
        self._screen = screen
        self._width = np.int32(values.shape[1])
        self.n_rows = len(keys)
        self.n_tiles = -(-len(keys) // TILE)
        self.axes = gpu.asarray(np.column_stack([screen.centre, screen.factor]), np.float64)
        self._cuts = xp.empty(self.n_tiles, dtype=np.int32), xp.empty(self.n_tiles, dtype=np.float32)
        table = (*matrix_arguments(gpu, values, screen.metric), self._width, self.axes, np.int64(len(keys)))
        in_leaves = self._sort(table, xp.ascontiguousarray(keys, np.int64))
        self.keys = xp.empty(self.n_tiles * TILE, dtype=np.int64)
        self.tiles = xp.empty((self.n_tiles, values.shape[1], TILE), dtype=np.float32)
        missing = np.float32(screen.missing_coordinate)
        self._launch("fill_tiles", self.n_tiles, *table, *self._cuts, *in_leaves, missing, self.keys, self.tiles)
        self.tile_boxes = self._boxes(self.tiles)
        self.group_boxes = self._boxes(self.tile_boxes)

    def place(self, queries: Array, farthest: bool) -> PlacedQueries:
        """Project the queries, and find their homes."""
        if len(queries) > MOST_QUERIES:
            raise MemoryError(f"The GPU searches for up to {MOST_QUERIES:,} rows at a time.")
        known = self._screen.metric.has_missing
        placed, seen = self._place(queries, farthest, known)
        if (seen & ~known).any():  # A missing value changes its column's form for every query.
            placed, _ = self._place(queries, farthest, known | seen)
        return placed

    def _launch(self, name: str, blocks: int, *arguments: Any) -> None:
        launch(self._gpu, layout_program(), name, blocks, *arguments)

    def _sort(self, table: tuple[Any, ...], keys: Array) -> tuple[Array, Array, np.int32]:
        """The keys in the order of the leaves, as the source's SortedKeys."""
        xp = self._gpu.xp
        metric = self._screen.metric
        caps = np.where(metric.weights > 0, self._screen.weight if metric.name == "gower" else np.inf, 0)
        caps = self._gpu.asarray(caps, np.float32)
        last = keys, xp.empty(1, dtype=np.uint64), np.int32(0)
        for level in range((self.n_tiles - 1).bit_length(), 0, -1):
            bits = np.int32(level + TILE.bit_length() - 1)
            keys = xp.empty(self.n_rows, dtype=np.int64)
            order = xp.empty(self.n_rows, dtype=np.uint64)
            self._launch("split_nodes", self.n_tiles, *table, *self._cuts, *last, caps, bits, keys, order)
            last = keys, order, bits
            order.sort()
        return last

    def _boxes(self, tiles: Array) -> Array:
        n_tiles, width, line = tiles.shape
        boxes = self._gpu.xp.empty((-(-n_tiles // TILE), width, 2 * TILE), dtype=np.float32)
        self._launch("bound_tiles", len(boxes) * width, tiles, np.int64(n_tiles), self._width, np.int32(line), boxes)
        return boxes

    def _place(self, queries: Array, farthest: bool, has_missing: np.ndarray) -> tuple[PlacedQueries, np.ndarray]:
        """Place the queries as if only these columns had missing values, and give the columns in which they do."""
        gpu = self._gpu
        xp = gpu.xp
        screen = self._screen
        metric = screen.metric
        n = len(queries)
        forms = screen.forms(has_missing, farthest)
        placed = PlacedQueries(
            margin=xp.empty(n, dtype=np.float64),
            on_lattice=xp.empty(n, dtype=bool),
            forms=forms,
            order=xp.empty(n, dtype=np.uint64),
            probes=xp.empty((n, PROBES), dtype=np.int32),
            gaps=xp.empty((n, PROBES), dtype=np.float32),
        )
        seen = xp.zeros(len(has_missing), dtype=bool)
        self._launch(
            "place_queries",
            -(-n // THREADS),
            *matrix_arguments(gpu, queries, metric),
            *(self._width, self.axes, np.int64(n), np.int32(self.n_tiles), *self._cuts),
            gpu.asarray(np.column_stack([metric.low, metric.high]), np.float64),
            gpu.asarray(screen.numeric, bool),
            gpu.asarray(forms.range_checked, bool),
            *map(np.int32, (metric.name == "euclidean", farthest, forms.lattice)),
            *map(np.float64, (forms.largest_size, MARGIN_RATE, screen.least_margin)),
            *(placed.margin, placed.on_lattice, seen, placed.order, placed.probes, placed.gaps),
        )
        return placed, gpu.to_host(seen)
