"""Which backend holds an array, and which should run a job."""

import sys
from typing import Literal, TypeAlias, get_args

import numpy as np

from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.protocol import Array, Backend

Device: TypeAlias = Literal["auto", "cpu", "gpu"]


def _gpu() -> Backend:
    from gpuimb.backends.cuda import open_gpu

    return open_gpu()


def backend_of(array: Array, n_jobs: int | None = None) -> Backend:
    """The backend whose device holds `array`. Anything but a CuPy array counts as on the host."""
    cupy = sys.modules.get("cupy")
    return _gpu() if cupy is not None and isinstance(array, cupy.ndarray) else CpuBackend(n_jobs)


def to_host(array: Array) -> np.ndarray:
    """Give an array from either device as a NumPy array."""
    return backend_of(array).to_host(array)


def select_backend(device: str, data: Array, work: float, n_jobs: int | None = None) -> Backend:
    """Choose where to run a job on `data` that costs one CPU core about `work` distance terms."""
    if device not in get_args(Device):
        raise ValueError(f"device must be 'auto', 'cpu' or 'gpu', not {device!r}.")
    if device == "cpu":
        return CpuBackend(n_jobs)
    return _gpu() if device == "gpu" else backend_of(data, n_jobs)
