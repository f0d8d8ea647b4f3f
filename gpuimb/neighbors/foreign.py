"""Metrics that our scan does not cover, searched by scikit-learn or cuML, with that library's precision and ties."""

from collections.abc import Callable

import numpy as np

from gpuimb.backends import Array, Backend, Neighbours, optional
from gpuimb.backends.threads import thread_count
from gpuimb.backends.ties import row_of
from gpuimb.errors import InputError, Parameter

_BATCH_CELLS = 1 << 22


class ForeignIndex:
    """An Index over another library's search."""

    def __init__(self, backend: Backend, values: Array, keys: Array, metric: str) -> None:
        if backend.name == "gpu":
            library = optional("cuml.neighbors")
            if library is None:
                advice = " needs cuML to run on a GPU. Install it, or use "
                raise InputError(Parameter("metric", metric), advice, Parameter("device", "cpu"), ".")
            self._search = library.NearestNeighbors(metric=metric, output_type="cupy")
        else:
            from sklearn.neighbors import NearestNeighbors

            self._search = NearestNeighbors(metric=metric, n_jobs=thread_count(None))
        # The library breaks ties by the order in which it has the rows.
        self._keys = backend.xp.sort(keys)
        self._backend = backend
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
        found = Neighbours(xp.full((len(queries), k), np.nan), xp.full((len(queries), k), -1, dtype=np.int64))
        asked = len(self._keys) if farthest else min(k + 1, len(self._keys))
        size = max(1, _BATCH_CELLS // asked)
        for start in range(0, len(queries), size):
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
