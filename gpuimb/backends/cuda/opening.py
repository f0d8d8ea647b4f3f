"""Whether there is a GPU that works, and if not, why."""

import os
from typing import NamedTuple

from gpuimb.backends.cuda.backend import CudaBackend
from gpuimb.backends.libraries import is_absence, summarise
from gpuimb.backends.protocol import Backend
from gpuimb.errors import InputError, Parameter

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


def describe_gpu() -> tuple[str, dict[str, str]]:
    """The current GPU's name, and the versions of CUDA."""
    cuda = open_gpu().xp.cuda
    numbers = {"CUDA driver": cuda.runtime.driverGetVersion(), "CUDA runtime": cuda.runtime.runtimeGetVersion()}
    name = cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()
    return name, {part: f"{number // 1000}.{number % 1000 // 10}" for part, number in numbers.items()}
