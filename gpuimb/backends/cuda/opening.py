"""Whether there is a GPU that works, and if not, why."""

import os
from importlib.util import find_spec
from typing import NamedTuple

from gpuimb.backends.cuda.backend import CudaBackend
from gpuimb.backends.libraries import is_absence, summarise
from gpuimb.backends.protocol import Backend
from gpuimb.errors import InputError, Parameter

OLDEST_CUPY = 14, 2
"""Before this, `bincount` overflows with many bins, and a sort that runs out of memory gives a wrong result."""
_NO_DEVICE = 100
"""CUDA's cudaErrorNoDevice."""


class Obstacle(NamedTuple):
    """Why there is no GPU to use. It is a fault unless the machine simply has none, or no CuPy."""

    reason: str
    is_fault: bool = False


_tried: dict[int, Obstacle | None] = {}
"""By process, since CUDA does not survive a fork."""


def _try_gpu() -> Obstacle | None:
    try:
        cupy = CudaBackend().xp
        if not cupy.cuda.runtime.driverGetVersion():
            return Obstacle("this machine has no NVIDIA driver")
        cupy.cuda.runtime.getDeviceCount()
        if tuple(map(int, cupy.__version__.split(".")[:2])) < OLDEST_CUPY:
            needed = "{}.{}".format(*OLDEST_CUPY)
            return Obstacle(f"CuPy is {cupy.__version__}, and {needed} or later is needed", is_fault=True)
        bool(cupy.arange(2).any())  # This needs a context, the compiler and its headers.
    except MemoryError:
        pass  # The card works, and may have room later.
    except Exception as error:
        if is_absence(error, "cupy"):
            return Obstacle("CuPy is not installed (it comes with gpuimb[cuda13] or gpuimb[cuda12])")
        if getattr(error, "status", None) == _NO_DEVICE:
            return Obstacle("CUDA sees no device")
        return Obstacle(f"CUDA does not work here ({summarise(error)})", is_fault=True)
    return None


def was_tried() -> bool:
    """Whether this process has already paid for starting CUDA."""
    return os.getpid() in _tried


def is_absent() -> bool:
    """Whether it is known, without starting CUDA, that this machine has no GPU or no CuPy."""
    if not was_tried():
        return find_spec("cupy") is None
    obstacle = find_obstacle()
    return obstacle is not None and not obstacle.is_fault


def find_obstacle() -> Obstacle | None:
    """Start CUDA, the first time, and say what went wrong."""
    if not was_tried():
        _tried[os.getpid()] = _try_gpu()
    return _tried[os.getpid()]


def open_gpu() -> Backend:
    """The backend for CuPy's current GPU."""
    if obstacle := find_obstacle():
        raise InputError(
            f"There is no usable GPU, because {obstacle.reason}. Use ",
            Parameter("device", "cpu"),
            " or ",
            Parameter("device", "auto"),
            ".",
        )
    return CudaBackend()


def release_gpu_memory() -> None:
    """Give back what CuPy's pool holds unused: cuML and XGBoost cannot allocate from it. This never starts CUDA."""
    if was_tried() and find_obstacle() is None:
        CudaBackend().xp.get_default_memory_pool().free_all_blocks()
