"""Searches by scikit-learn, cuML or a user's own object, with that library's precision and ties."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuimb.backends import NUMERIC, Array, Backend, Metric, Neighbours, optional
from gpuimb.backends.threads import thread_count
from gpuimb.backends.ties import row_of
from gpuimb.errors import InputError, Parameter

_BATCH_CELLS = 1 << 22


def cuml_has(metric: str) -> bool:
    """Whether cuML is installed, and searches dense rows by this metric."""
    library = optional("cuml.neighbors")
    return library is not None and metric in library.VALID_METRICS["brute"]


def as_numbers(values: np.ndarray, metric: Metric) -> Any:
    """Encoded rows for a search that knows only numbers: a sparse matrix whose Manhattan distance follows Gower's.

    Numbers are scaled by their range, with a missing one at the lowest and marked. Levels become indicators.
    """
    from scipy import sparse

    rows = np.arange(len(values))
    parts = []
    for j, column in enumerate(values.T):
        weight = metric.weights[j]
        if metric.kinds[j] == NUMERIC:
            parts.append(weight * np.nan_to_num((column - metric.low[j]) / metric.span[j])[:, None])
            if metric.has_missing[j]:
                parts.append(weight * np.isnan(column)[:, None])
        else:
            codes = np.nan_to_num(column + 1).astype(np.int64)
            parts.append(sparse.csr_matrix((np.full(len(rows), weight / 2), (rows, codes))))
    return sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr")


class ForeignIndex:
    """An Index over another library's search: for a metric by name, or by a copy of a search object."""

    def __init__(self, backend: Backend, values: Array, keys: Array, metric: Any) -> None:
        # The library breaks ties by the order in which it has the rows.
        self._keys = backend.xp.sort(keys)
        self._backend = backend
        if not isinstance(metric, str):
            from sklearn.base import clone

            self._search = clone(metric, safe=False)
            labels = [np.zeros(len(keys), dtype=np.int64)] if hasattr(metric, "predict") else []
            self._search.fit(values[row_of(self._keys)], *labels)
            return
        if backend.name == "gpu":
            library = optional("cuml.neighbors")
            if library is None:
                advice = " needs cuML to run on a GPU. Install it, or use "
                raise InputError(Parameter("metric", metric), advice, Parameter("device", "cpu"), ".")
            if not cuml_has(metric):
                advice = " is not one that cuML searches by on a GPU. Use "
                raise InputError(Parameter("metric", metric), advice, Parameter("device", "cpu"), ".")
            self._search = library.NearestNeighbors(metric=metric, output_type="cupy")
        else:
            from sklearn.neighbors import NearestNeighbors

            self._search = NearestNeighbors(metric=metric, n_jobs=thread_count(None))
        try:
            self._search.fit(values[row_of(self._keys)])
        except ValueError as error:
            raise InputError(
                Parameter("metric", metric), f" is not 'gower', nor one that the search library takes: {error}"
            ) from None

    def search(
        self, queries: Array, k: int, exclude: Array, farthest: bool, advance: Callable[[int], None]
    ) -> Neighbours:
        xp = self._backend.xp
        n_queries = queries.shape[0]
        found = Neighbours(xp.full((n_queries, k), np.nan), xp.full((n_queries, k), -1, dtype=np.int64))
        asked = len(self._keys) if farthest else min(k + 1, len(self._keys))
        size = max(1, _BATCH_CELLS // asked)
        for start in range(0, n_queries, size):
            batch = slice(start, start + size)
            distances, rows = self._search.kneighbors(queries[batch], n_neighbors=asked)
            distances, rows = (distances[:, ::-1], rows[:, ::-1]) if farthest else (distances, rows)
            distances, rows = distances[:, : k + 1], self._keys[rows[:, : k + 1]]
            own = row_of(rows) == exclude[batch, None]
            order = xp.argsort(own, axis=1, kind="stable")[:, :k]
            found.distances[batch, : order.shape[1]] = xp.take_along_axis(xp.where(own, np.nan, distances), order, 1)
            found.rows[batch, : order.shape[1]] = xp.take_along_axis(xp.where(own, -1, rows), order, 1)
            advance(len(rows))
        return found

    def count_closer(
        self, queries: Array, k: int, exclude: Array, rival: Neighbours, advance: Callable[[int], None]
    ) -> Array:
        distances, rows = self.search(queries, k, exclude, False, advance)
        # The library may round a pair's distance otherwise than it did for the rival, so a place in its list decides.
        listed = rows == rival.rows[:, None]
        closer = (distances < rival.distances[:, None]).sum(axis=1)
        return self._backend.xp.where(listed.any(axis=1), listed.argmax(axis=1), closer)
