"""The fused search on a GPU: sorts the queries into blocks that want the same tiles, and launches the scan."""

from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np

from gpuimb.backends.cuda.kernels import QUERIES, THREADS, TILE, exact_arguments, launch, options
from gpuimb.backends.cuda.layout import Layout, in_tiles, padded
from gpuimb.backends.metric import Metric
from gpuimb.backends.protocol import Array, Backend, Neighbours
from gpuimb.backends.screen import Screen

LAUNCH_SECONDS = 0.5
"""A launch cannot be interrupted, so none should take longer."""
FIRST_LAUNCH_TERMS = 10**10
"""For each multiprocessor: about 0.1 s by arithmetic, if no tile is skipped."""
BLOCKS_TO_FILL = 6
"""For each multiprocessor: twice as many as it holds at once."""
LEAST_TILES = 8
"""The rows are not split into parts smaller than this."""


class CudaIndex:
    """Keeps `values` itself, for the exact distances, and a float32 copy of its chosen rows in tiles."""

    def __init__(self, gpu: Backend, values: Array, keys: Array, metric: Metric) -> None:
        self.gpu = gpu
        self.values = values
        self.metric = metric
        self.screen = Screen.fit(metric, gpu.to_host(values[Screen.sample_of(keys)]))
        self.layout = Layout(gpu, values, keys.astype(np.int64, copy=False), self.screen)

    def search(
        self, queries: Array, k: int, exclude: Array, farthest: bool, advance: Callable[[int], None]
    ) -> Neighbours:
        xp = self.gpu.xp
        shape = (len(queries), k)
        found = Neighbours(xp.empty(shape, dtype=np.float64), xp.empty(shape, dtype=np.int64))
        if not found.rows.size:
            return found
        scan = _Scan(self, queries, k, exclude, farthest)
        for batch, parts in scan.launches(scan.order, heap_bytes=16 * k):
            shape = (len(batch), parts * k)
            heaps = Neighbours(xp.full(shape, np.nan, dtype=np.float64), xp.full(shape, -1, dtype=np.int64))
            scan.run(batch, parts, heaps)
            merge = (*heaps, np.int32(parts), np.int32(k), batch, np.int64(len(batch)), *found)
            launch(self.gpu, scan.variant, "merge_heaps", -(-len(batch) // THREADS), *merge)
            advance(len(batch))
        return found

    def count_closer(
        self, queries: Array, k: int, exclude: Array, rival: Neighbours, advance: Callable[[int], None]
    ) -> Array:
        xp = self.gpu.xp
        if not len(queries):
            return xp.zeros(0, dtype=np.int64)
        scan = _Scan(self, queries, k, exclude, farthest=False)
        rival = Neighbours(xp.ascontiguousarray(rival[0], np.float64), xp.ascontiguousarray(rival[1], np.int64))
        # A block runs until its last query is done, and most are done at home: the rest get blocks of their own.
        for batch, _ in scan.launches(scan.order, tiles=QUERIES):
            scan.run(batch, 1, rival, counting=True, homes_only=True)
        unsettled = scan.order[scan.counts[scan.order] < k]
        scan.counts[unsettled] = 0
        advance(len(queries) - len(unsettled))
        for batch, parts in scan.launches(unsettled):
            scan.run(batch, parts, rival, counting=True)
            advance(len(batch))
        return xp.minimum(scan.counts, k).astype(np.int64)


class _Scan:
    """One set of queries, with the kernel's arguments that hold for all of its launches."""

    def __init__(self, index: CudaIndex, queries: Array, k: int, exclude: Array, farthest: bool) -> None:
        gpu = index.gpu
        layout = index.layout
        screen = index.screen
        metric = index.metric
        xp = index.gpu.xp
        exact = exact_arguments(gpu, queries, index.values, metric)
        seen = screen.project(gpu, queries, farthest)
        homes = layout.homes(seen.coordinates, farthest)
        self.order = xp.argsort(homes, kind="stable")
        self.counts = xp.zeros(len(queries), dtype=np.int32)
        self.variant = options(metric.name, seen.n_fixed < len(seen.columns), farthest)
        self._gpu = gpu
        self._k = k
        self._n_tiles = layout.n_tiles
        self._coordinates = seen.coordinates
        self._columns = gpu.asarray(seen.columns, np.int32)
        weights = screen.weight[seen.columns]
        self._arguments = (
            *exact,
            *(layout.tiles, layout.tile_boxes, layout.group_boxes, layout.keys, np.int64(layout.n_rows)),
            self._columns,
            gpu.asarray(np.column_stack([seen.cap, screen.weight, screen.floor])[seen.columns], np.float32),
            *map(np.int32, (seen.n_plain, seen.n_fixed, len(seen.columns))),
            *map(np.float32, (weights[: seen.n_fixed].sum(), weights.sum())),
            np.float64(screen.unit * (metric.weights.sum() if metric.name == "gower" else 1)),
            np.float64(2 * screen.slack),  # The second half covers the kernel's own float32 limits and quotients.
            *(seen.margin, seen.on_lattice, xp.ascontiguousarray(exclude, np.int64), homes),
            xp.full(len(queries), np.inf, dtype=np.float32),
            np.int32(k),
        )

    def launches(self, order: Array, heap_bytes: int = 0, tiles: int | None = None) -> Iterator[tuple[Array, int]]:
        """Cut queries into launches, and say for each into how many parts to split the rows, so as to fill the card.

        How many tiles will be skipped is not known, so the first launch assumes none, and the rest follow the clock.
        """
        cuda = self._gpu.xp.cuda
        width = len(self._columns)
        processors = cuda.Device().attributes["MultiProcessorCount"]
        room = max(1, self._gpu.free_memory() // 4 // (QUERIES * (heap_bytes + 8 * width + 32)))
        most_parts = max(1, self._n_tiles // max(LEAST_TILES, 4 * self._k // TILE))
        blocks = FIRST_LAUNCH_TERMS * processors // (QUERIES * (tiles or self._n_tiles) * TILE * width)
        while len(order):
            blocks = max(1, min(blocks, room, -(-len(order) // QUERIES)))
            parts = min(-(-BLOCKS_TO_FILL * processors // blocks), most_parts, room // blocks)
            batch = order[: blocks * QUERIES]
            order = order[blocks * QUERIES :]
            start = perf_counter()
            yield batch, parts
            cuda.get_current_stream().synchronize()
            blocks = int(blocks * min(4, LAUNCH_SECONDS / 2 / (perf_counter() - start + 1e-6)))

    def run(self, batch: Array, parts: int, best: Neighbours, counting: bool = False, homes_only: bool = False) -> None:
        xp = self._gpu.xp
        chosen = self._coordinates[padded(xp, batch, QUERIES)].take(self._columns, axis=1)
        blocks = xp.ascontiguousarray(in_tiles(chosen, QUERIES))
        own = (blocks, batch, np.int64(len(batch)), *map(np.int32, (parts, homes_only, counting)), *best, self.counts)
        launch(self._gpu, self.variant, "scan", len(blocks) * parts, *self._arguments, *own)
