"""The exact search among sparse rows. It finds what the dense search would, to the last bit and the last tie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from gpuimb.backends import ASYMMETRIC, NOMINAL, NUMERIC, Metric, Neighbours, backend_of
from gpuimb.backends.cpu import sparse as kernels
from gpuimb.backends.cpu.sparse import Compressed, Layout, SparseRule, Terms, Work
from gpuimb.backends.memory import require_memory
from gpuimb.backends.metric import FUSED_METRICS
from gpuimb.backends.threads import run_tasks, slices, thread_count
from gpuimb.backends.ties import row_of
from gpuimb.neighbors.search import find_rows
from gpuimb.tables.sparse import to_dense

_TASK_PAIRS = 1 << 22
_PAIRS_PER_QUERY = 1 << 13
"""A query costs as much as this many pairs, however few rows there are."""
_FIRST_PART = 256
_PART_PAIRS = 1 << 19
"""Fewer pairs than this do not pay for the layout of a part."""
_EXACT_RANGE = 2**12
"""Whole numbers and weights up to this give sums that float64 holds exactly."""


@dataclass(frozen=True, eq=False)
class SparseMetric:
    """A metric, for the rows of one CSR matrix."""

    metric: Metric
    fill: np.ndarray
    counted: float
    counts_vary: bool
    slack: float
    """These three are as in `SparseRule`."""

    @classmethod
    def of(cls, metric: Metric, matrix: Any, fill: np.ndarray) -> "SparseMetric":
        fill = _usable_fill(metric, fill)
        asymmetric = metric.kinds == ASYMMETRIC
        skips = metric.skip_missing and metric.has_missing.any()
        counts_vary = metric.name == "gower" and bool(skips or asymmetric.any())
        weights = metric.weights
        if counts_vary:
            weights = np.where((asymmetric & (fill == 0)) | (np.isnan(fill) & metric.skip_missing), 0, weights)
        slack = 0.0 if _sums_are_exact(metric) else (2 * int(np.diff(matrix.indptr).max()) + 16) * 2.0**-50
        return cls(metric, fill, float(np.cumsum(weights)[-1]), counts_vary, slack)

    def rule(self, used: np.ndarray) -> SparseRule:
        """For rows that have only these columns."""
        metric = self.metric
        span = metric.high[used] - metric.low[used]
        kinds = metric.kinds[used]
        kinds[(kinds == NOMINAL) & metric.whole[used] & (span == 1)] = NUMERIC  # It is the same, and quicker.
        columns = np.empty((len(used), 4))
        columns[:, kernels.WEIGHT] = metric.weights[used]
        columns[:, kernels.SPAN] = np.where(span > 0, span, np.inf)
        columns[:, kernels.FILL] = self.fill[used]
        columns[:, kernels.KIND] = kinds + kernels.MAY_BE_MISSING * metric.has_missing[used]
        code = FUSED_METRICS.index(metric.name)
        return SparseRule(code, columns, metric.skip_missing, self.counted, self.counts_vary, self.slack)

    def totals_past(self, distances: np.ndarray) -> np.ndarray:
        """Totals that give greater distances than these, however they are rounded."""
        if self.counts_vary:
            return np.full(len(distances), np.inf)
        totals = {"gower": distances * self.counted, "manhattan": distances, "euclidean": distances**2}
        return totals[self.metric.name] * (1 + 1e-12) + 1e-300


def _usable_fill(metric: Metric, fill: np.ndarray) -> np.ndarray:
    """A column that stores every cell may have a fill that is unlike its values. Its lowest value then serves."""
    is_unlike = (fill < metric.low) | (fill > metric.high)
    if fill.any():
        is_unlike |= (np.isnan(fill) & ~metric.has_missing) | (metric.whole & (fill > np.floor(fill)))
    return np.where(is_unlike, metric.low, fill) if is_unlike.any() else fill


def _sums_are_exact(metric: Metric) -> bool:
    """As they are for one-hot rows, whose many ties then need no measuring."""
    weights = metric.weights
    if not metric.whole.all() or weights.max() > _EXACT_RANGE or (weights != np.rint(weights)).any():
        return False
    widest = (metric.high - metric.low)[metric.kinds == NUMERIC].max(initial=0)
    return widest <= (1 if metric.name == "gower" else _EXACT_RANGE)


def _in_used_columns(*matrices: Any) -> tuple[np.ndarray, list[Any]]:
    """The columns that any of these CSR matrices stores, and each with only those."""
    is_used = np.zeros(matrices[0].shape[1], dtype=bool)
    for matrix in matrices:
        is_used[matrix.indices] = True
    used = np.flatnonzero(is_used)
    if len(used) > len(is_used) // 2:
        return np.arange(len(is_used)), list(matrices)
    places = np.empty(len(is_used), dtype=np.int32)
    places[used] = np.arange(len(used))
    return used, [
        csr_array((matrix.data, places.take(matrix.indices), matrix.indptr), shape=(matrix.shape[0], len(used)))
        for matrix in matrices
    ]


def _terms_of(rows: Any, rule: SparseRule) -> Terms:
    by_row = Compressed.of(rows if rows.has_sorted_indices else rows.sorted_indices())
    terms = Terms(by_row, np.zeros(rows.nnz + 1), np.empty(rows.shape[0]))
    kernels.fill_terms(rule, *terms)
    return terms


def _layout_of(rows: Any, rule: SparseRule) -> Layout:
    by_column = rows.tocsc()
    common = np.flatnonzero(np.diff(by_column.indptr) >= rows.shape[0] / kernels.COMMON_ONE_IN)
    common_cells = to_dense(by_column[:, common], rule.columns[common, kernels.FILL]).T
    return Layout(_terms_of(rows, rule), Compressed.of(by_column), common, np.ascontiguousarray(common_cells))


class SparseIndex:
    """An Index over the rows of a CSR matrix that have these keys. Queries are CSR rows within the metric's bounds."""

    def __init__(self, matrix: Any, keys: np.ndarray, metric: SparseMetric) -> None:
        self._matrix = matrix
        self._keys = np.sort(keys)
        self._metric = metric

    def search(
        self, queries: Any, k: int, exclude: np.ndarray, farthest: bool, advance: Callable[[int], None]
    ) -> Neighbours:
        return self._search(queries, k, exclude, np.full(len(exclude), np.inf), farthest, advance)

    def _search(
        self,
        queries: Any,
        k: int,
        exclude: np.ndarray,
        limits: np.ndarray,
        farthest: bool,
        advance: Callable[[int], None],
    ) -> Neighbours:
        """Rows whose totals reach a query's limit may be left out."""
        n_queries, n_rows = queries.shape[0], len(self._keys)
        what = f"{k:,} neighbours of {n_queries:,} rows"
        require_memory(backend_of(None), 24 * n_queries * k, what, "Ask for fewer at a time.")
        distances = np.full((n_queries, k), np.nan)
        places = np.full((n_queries, k), -1, dtype=np.int64)
        if not n_rows:
            return Neighbours(distances, places)
        used, (queries, rows) = _in_used_columns(queries, self._matrix[row_of(self._keys)])
        rule = self._metric.rule(used)
        asked = _terms_of(queries, rule)
        by_number = np.argsort(row_of(self._keys))
        own = find_rows(exclude, row_of(self._keys)[by_number])
        own = np.where(own < 0, -1, by_number[own])
        layout = _layout_of(rows, rule)
        sign = -1.0 if farthest else 1.0

        def search(batch: slice) -> None:
            work = Work(np.empty(n_rows), np.empty(n_rows, dtype=np.int64), np.empty(k))
            results = distances[batch], places[batch]
            kernels.search(rule, asked, batch.start, own[batch], limits[batch], layout, sign, work, *results)

        batches = slices(n_queries, max(1, _TASK_PAIRS // max(n_rows, _PAIRS_PER_QUERY)))
        run_tasks(search, batches, thread_count(None), lambda batch: advance(batch.stop - batch.start))
        return Neighbours(distances, np.where(places < 0, -1, self._keys[places]))

    def count_closer(
        self, queries: Any, k: int, exclude: np.ndarray, rival: Neighbours, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Parts of growing size are searched in turn, each by the queries that have not yet met k closer rows."""
        counts = np.zeros(queries.shape[0], dtype=np.int64)
        pending = np.arange(len(counts))
        rival_distances = np.where(np.isnan(rival.distances), np.inf, rival.distances)[:, None]
        limits = self._metric.totals_past(rival_distances[:, 0])
        start = 0
        while start < len(self._keys) and len(pending):
            stop = max(_FIRST_PART, _PART_PAIRS // len(pending) + 4 * start)
            part = SparseIndex(self._matrix, self._keys[start:stop], self._metric)
            asked = queries if len(pending) == len(counts) else queries[pending]
            distances, keys = part._search(asked, k, exclude[pending], limits[pending], False, lambda count: None)
            distances[np.isnan(distances)] = np.inf
            tied = (distances == rival_distances[pending]) & (keys >= 0) & (keys < rival.rows[pending, None])
            counts[pending] += ((distances < rival_distances[pending]) | tied).sum(axis=1)
            advance(int((counts[pending] >= k).sum()))
            pending = pending[counts[pending] < k]
            start = stop
        advance(len(pending))
        return np.minimum(counts, k)
