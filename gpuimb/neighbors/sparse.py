"""The exact search among sparse rows. It finds what the dense search would, to the last bit and the last tie."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gpuimb.backends import ASYMMETRIC, NOMINAL, NUMERIC, Metric, Neighbours, backend_of
from gpuimb.backends.cpu import sparse as kernels
from gpuimb.backends.cpu.compiling import frozen
from gpuimb.backends.cpu.sparse import Compressed, SparseRule
from gpuimb.backends.memory import require_memory
from gpuimb.backends.metric import FUSED_METRICS
from gpuimb.backends.threads import run_tasks, slices, thread_count
from gpuimb.backends.ties import row_of
from gpuimb.neighbors.search import find_rows

_TASK_PAIRS = 1 << 22
_FIRST_PART = 256
_EXACT_RANGE = 2**12
"""Whole numbers and weights up to this give sums that float64 holds exactly."""


def sparse_rule(metric: Metric, matrix: Any, fill: np.ndarray) -> SparseRule:
    """The metric, for the rows of this CSR matrix."""
    is_gower = metric.name == "gower"
    kinds = metric.kinds
    if kinds.any():  # Two levels that are 1 apart differ as numbers do, which is quicker.
        kinds = np.where((kinds == NOMINAL) & metric.whole & (metric.span == 1), NUMERIC, kinds)
    columns = np.stack([metric.weights, metric.span, fill, kinds + kernels.MAY_BE_MISSING * metric.has_missing], axis=1)
    asymmetric = kinds == ASYMMETRIC
    counts_vary = is_gower and bool(asymmetric.any() or (metric.skip_missing and metric.has_missing.any()))
    counted = metric.weights
    if counts_vary:
        counted = np.where((asymmetric & (fill == 0)) | (np.isnan(fill) & metric.skip_missing), 0, counted)
    slack = 0.0 if _sums_are_exact(metric, kinds) else (2 * int(np.diff(matrix.indptr).max()) + 16) * 2.0**-50
    return SparseRule(
        FUSED_METRICS.index(metric.name), columns, metric.skip_missing, np.cumsum(counted)[-1], counts_vary, slack
    )


def _sums_are_exact(metric: Metric, kinds: np.ndarray) -> bool:
    """As they are for one-hot rows, whose many ties then need no measuring."""
    if (
        not metric.whole.all()
        or metric.weights.max() > _EXACT_RANGE
        or (metric.weights != np.rint(metric.weights)).any()
    ):
        return False
    widest = (metric.high - metric.low)[kinds == NUMERIC].max(initial=0)
    return widest <= (1 if metric.name == "gower" else _EXACT_RANGE)


class SparseIndex:
    """An Index over the rows of a CSR matrix that have these keys. Queries are CSR rows within the metric's bounds."""

    def __init__(self, matrix: Any, keys: np.ndarray, rule: SparseRule) -> None:
        self._matrix = matrix
        self._keys = np.sort(keys)
        self._rule = rule

    @cached_property
    def _layout(self) -> tuple[Compressed, Compressed, np.ndarray]:
        """The rows in the order of their keys: by row, by column, and their norms."""
        rows = self._matrix[row_of(self._keys)]
        rows.sort_indices()
        by_row = Compressed.of(rows)
        norms = np.empty(len(self._keys))
        kernels.fill_norms(self._rule, by_row, norms)
        return by_row, Compressed.of(rows.tocsc()), norms

    def search(
        self, queries: Any, k: int, exclude: np.ndarray, farthest: bool, advance: Callable[[int], None]
    ) -> Neighbours:
        shape = (queries.shape[0], k)
        what = f"{k:,} neighbours of {shape[0]:,} rows"
        require_memory(backend_of(None), 24 * shape[0] * k, what, "Ask for fewer at a time.")
        distances = np.full(shape, np.nan)
        places = np.full(shape, -1, dtype=np.int64)
        if not len(self._keys):
            return Neighbours(distances, places)
        asked = Compressed.of(queries if queries.has_sorted_indices else queries.sorted_indices())
        by_number = np.argsort(row_of(self._keys))
        own = find_rows(exclude, row_of(self._keys)[by_number])
        own = frozen(np.where(own < 0, -1, by_number[own]))
        layout = self._layout
        sign = -1.0 if farthest else 1.0

        def work(batch: slice) -> None:
            buffers = np.empty(len(self._keys)), np.empty((k, 2))
            kernels.search(
                self._rule, asked, batch.start, own[batch], *layout, sign, *buffers, distances[batch], places[batch]
            )

        batches = slices(shape[0], max(1, _TASK_PAIRS // max(len(self._keys), 1024)))
        run_tasks(work, batches, thread_count(None), lambda batch: advance(batch.stop - batch.start))
        return Neighbours(distances, np.where(places < 0, -1, self._keys[places]))

    def count_closer(
        self, queries: Any, k: int, exclude: np.ndarray, rival: Neighbours, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Parts of growing size are searched in turn, each by the queries that have not yet met k closer rows."""
        counts = np.zeros(queries.shape[0], dtype=np.int64)
        pending = np.arange(len(counts))
        rival_distances = np.nan_to_num(rival.distances, nan=np.inf)[:, None]
        start = 0
        while start < len(self._keys) and len(pending):
            stop = max(_FIRST_PART, 4 * start)
            part = SparseIndex(self._matrix, self._keys[start:stop], self._rule)
            distances, keys = part.search(queries[pending], k, exclude[pending], False, lambda count: None)
            distances = np.nan_to_num(distances, nan=np.inf)
            tied = (distances == rival_distances[pending]) & (keys >= 0) & (keys < rival.rows[pending, None])
            counts[pending] += ((distances < rival_distances[pending]) | tied).sum(axis=1)
            advance(int((counts[pending] >= k).sum()))
            pending = pending[counts[pending] < k]
            start = stop
        advance(len(pending))
        return np.minimum(counts, k)
