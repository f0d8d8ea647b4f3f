"""Reference rows as the scan reads them: the leaves of a k-d tree, in tiles with two levels of bounding boxes.

The order of the rows affects only the speed of a search, never its result.
"""

from typing import Any

import numpy as np

from gpuimb.backends.cuda.kernels import TILE
from gpuimb.backends.protocol import Array, Backend
from gpuimb.backends.screen import DISTINCT_MISSING, Screen
from gpuimb.backends.ties import ROW_MASK

_SAMPLE = 32
"""Rows looked at to choose a node's column."""


def padded(xp: Any, array: Array, multiple: int) -> Array:
    """Repeat the last entry until the length is a multiple: this widens no box."""
    return array[xp.minimum(xp.arange(-(-len(array) // multiple) * multiple), len(array) - 1)]


def in_tiles(matrix: Array, size: int) -> Array:
    """View a matrix as tiles of `size` rows, each with its columns first."""
    return matrix.reshape(-1, size, matrix.shape[1]).transpose(0, 2, 1)


class Layout:
    """The arrays that the scan reads, built with a sort for each level of the tree."""

    def __init__(self, gpu: Backend, values: Array, keys: Array, screen: Screen) -> None:
        self._gpu = gpu
        self._values = values
        self._missing_coordinate = screen.missing_coordinate
        self._centre, self._factor = gpu.asarray(screen.centre), gpu.asarray(screen.factor)
        caps = np.where(screen.metric.weights > 0, screen.weight if screen.metric.name == "gower" else np.inf, 0)
        self._caps = gpu.asarray(caps, np.float32)
        self._cuts: list[tuple[Array, Array]] = []
        self.n_rows = len(keys)
        self.n_tiles = -(-len(keys) // TILE)
        for level in range((self.n_tiles - 1).bit_length(), 0, -1):
            keys = self._split(keys, TILE << level)
        self.keys = padded(gpu.xp, keys, TILE)
        self.tiles, low, high = self._fill_tiles()
        self.tile_boxes, low, high = self._boxes(low, high)
        self.group_boxes, _, _ = self._boxes(low, high)

    def homes(self, coordinates: Array, farthest: bool) -> Array:
        """The tile in which each query is likeliest to find its best rows."""
        xp = self._gpu.xp
        node = xp.zeros(len(coordinates), dtype=np.int64)
        each = xp.arange(len(coordinates))
        for columns, thresholds in self._cuts:
            node = xp.minimum(node, len(columns) - 1)
            left = coordinates[each, columns[node]] < thresholds[node]
            node = 2 * node + (left if farthest else ~left)
        return xp.minimum(node, self.n_tiles - 1).astype(np.int32)

    def _coordinates(self, values: Array, missing: float, columns: Array = slice(None)) -> Array:
        scaled = ((values - self._centre[columns]) * self._factor[columns]).astype(np.float32)
        return self._gpu.xp.where(self._gpu.xp.isnan(scaled), np.float32(missing), scaled)

    def _split(self, keys: Array, size: int) -> Array:
        """Sort each run of `size` rows by the column that spreads it most; its halves are the next level's runs."""
        xp = self._gpu.xp
        n_rows = len(keys)
        rows = keys & ROW_MASK
        starts = xp.arange(0, n_rows, size)
        columns = xp.empty(len(starts), dtype=np.int64)

        def choose(batch: slice) -> None:
            start = starts[batch, None]
            sample = rows[start + xp.minimum(n_rows - start, size) * xp.arange(_SAMPLE) // _SAMPLE]
            points = self._coordinates(self._values[sample], DISTINCT_MISSING)
            apart = xp.abs(points[:, : _SAMPLE // 2] - points[:, _SAMPLE // 2 :])
            columns[batch] = xp.minimum(apart, self._caps).sum(axis=1).argmax(axis=1)

        self._gpu.for_batches(choose, len(starts), 24 * _SAMPLE * self._values.shape[1])
        node = xp.arange(n_rows) // size
        column = columns[node]
        along = self._coordinates(self._values[rows, column], DISTINCT_MISSING, column)
        # One radix sort of integers does every run: the node, then the float's bits in an order that ascends with it.
        bits = along.view(np.int32)
        order = xp.argsort((node << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF)), kind="stable")
        self._cuts.append((columns, along[order[xp.minimum(starts + size // 2, n_rows - 1)]]))
        return keys[order]

    def _fill_tiles(self) -> tuple[Array, Array, Array]:
        xp = self._gpu.xp
        width = self._values.shape[1]
        tiles = xp.empty((self.n_tiles, width, TILE), dtype=np.float32)
        low, high = (xp.empty((self.n_tiles, width), dtype=np.float32) for _ in range(2))

        def fill(batch: slice) -> None:
            rows = self.keys[batch.start * TILE : batch.stop * TILE] & ROW_MASK
            tiles[batch] = in_tiles(self._coordinates(self._values[rows], self._missing_coordinate), TILE)
            skipped = xp.isnan(tiles[batch])  # A skipped value is as near as can be to every query.
            low[batch] = xp.where(skipped, np.float32(-np.inf), tiles[batch]).min(axis=2)
            high[batch] = xp.where(skipped, np.float32(np.inf), tiles[batch]).max(axis=2)

        self._gpu.for_batches(fill, self.n_tiles, 24 * TILE * width)
        return tiles, low, high

    def _boxes(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """Pack boxes in tiles, a column's lows before its highs, and give the bounds of those tiles."""
        xp = self._gpu.xp
        low, high = in_tiles(padded(xp, low, TILE), TILE), in_tiles(padded(xp, high, TILE), TILE)
        return xp.ascontiguousarray(xp.concatenate([low, high], axis=2)), low.min(axis=2), high.max(axis=2)
