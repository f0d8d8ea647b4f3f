"""The Backend for CuPy arrays, on CuPy's current device and stream."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gpuimb.backends.cuda.index import CudaIndex
from gpuimb.backends.cuda.kernels import distance_matrix
from gpuimb.backends.cuda.pool import free_memory, pooled
from gpuimb.backends.metric import Metric
from gpuimb.backends.protocol import Array, Index
from gpuimb.backends.threads import slices

BATCH_BYTES = 1 << 30
"""Enough to hide the cost of launching; more would only swell CuPy's pool."""


class CudaBackend:
    """One NVIDIA GPU."""

    name = "gpu"

    @property
    def xp(self) -> Any:
        import cupy

        return cupy

    def asarray(self, array: Array, dtype: Any = None) -> Array:
        return self.xp.asarray(array, dtype=dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def free_memory(self) -> int:
        return free_memory(self.xp)

    def pooled(self) -> AbstractContextManager[None]:
        return pooled(self.xp)

    def for_batches(self, work: Callable[[slice], None], n_rows: int, row_bytes: int) -> None:
        size = max(1, min(BATCH_BYTES, self.free_memory() // 8) // max(1, row_bytes))
        with self.pooled():
            for batch in slices(n_rows, size):
                work(batch)

    def distances(self, queries: Array, values: Array, metric: Metric) -> Array:
        return distance_matrix(self, queries, values, metric)

    def index(self, values: Array, keys: Array, metric: Metric) -> Index:
        return CudaIndex(self, values, keys, metric)
