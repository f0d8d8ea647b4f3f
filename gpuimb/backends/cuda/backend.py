"""The Backend for CuPy arrays, on CuPy's current device and stream."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuimb.backends.cuda.index import CudaIndex
from gpuimb.backends.cuda.kernels import distance_matrix
from gpuimb.backends.metric import Metric
from gpuimb.backends.protocol import Array, Index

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
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.Device().mem_info[0] + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    def for_batches(self, work: Callable[[slice], None], n_rows: int, row_bytes: int) -> None:
        size = max(1, min(BATCH_BYTES, self.free_memory() // 8) // max(1, row_bytes))
        for start in range(0, n_rows, size):
            work(slice(start, min(start + size, n_rows)))

    def distances(self, queries: Array, values: Array, metric: Metric) -> Array:
        return distance_matrix(self, queries, values, metric)

    def index(self, values: Array, keys: Array, metric: Metric) -> Index:
        return CudaIndex(self, values, keys, metric)
