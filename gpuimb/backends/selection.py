"""Which backend holds an array, and which should run a job."""

import platform
import re
import sys
from importlib import metadata
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpuimb.backends import cuda
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.libraries import warn_once
from gpuimb.backends.protocol import Array, Backend
from gpuimb.errors import InputError, Parameter, message

Device: TypeAlias = Literal["auto", "cpu", "gpu"]

# Estimates that lean toward the CPU. benchmarks/gpu.py checks the choices that they lead to.
CORE_TERMS_PER_SECOND = 4e10
GPU_TERMS_PER_SECOND = 5e12
BUS_BYTES_PER_SECOND = 5e9
GPU_JOB_SECONDS = 0.03
GPU_START_SECONDS = 2.0
"""Importing CuPy and making a CUDA context, once in a process."""

_CPU = CpuBackend()
_LIBRARIES = re.compile(
    r"(gpuimb|numpy|numba|scipy|scikit-learn|pandas|pyarrow|polars|dask|cupy|cudf|cuml|xgboost)(-c(pu|u\w+))?"
)


def backend_of(array: Array) -> Backend:
    """The backend whose device holds `array`. Anything but a CuPy array counts as on the host."""
    if type(array) is np.ndarray or not isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _CPU
    return cuda.open_gpu()


def to_host(array: Array) -> np.ndarray:
    """Give an array from either device as a NumPy array."""
    return backend_of(array).to_host(array)


def select_backend(device: str, data: Array = None, work: float = 0) -> Backend:
    """Choose where to run a job on `data` that costs one CPU core about `work` distance terms.

    Under "auto", device data stays where it is, and host data moves only if the job would gain by it. The CPU is taken
    to spread the job over every thread that it may use.
    """
    if device not in get_args(Device):
        raise InputError(Parameter("device"), f" must be 'auto', 'cpu' or 'gpu', not {device!r}.")
    cpu = CpuBackend()
    if device == "cpu":
        return cpu
    if device == "gpu" or backend_of(data).name == "gpu":
        return cuda.open_gpu()
    on_gpu = GPU_JOB_SECONDS + getattr(data, "nbytes", 0) / BUS_BYTES_PER_SECOND + work / GPU_TERMS_PER_SECOND
    on_gpu += 0 if cuda.was_tried() else GPU_START_SECONDS
    if work / CORE_TERMS_PER_SECOND / cpu.threads <= on_gpu:
        return cpu
    obstacle = cuda.find_obstacle()
    if obstacle and obstacle.is_fault:
        advice = message("Pass ", Parameter("device", "cpu"), " to silence this.")
        warn_once(f"Running on the CPU, because {obstacle.reason}. {advice}")
    return cpu if obstacle else cuda.open_gpu()


def describe_devices() -> dict[str, Any]:
    """The best backend, its device and that device's free bytes, why it is not a GPU, and the libraries' versions."""
    obstacle = cuda.find_obstacle()
    cpu = CpuBackend()
    versions = {"python": platform.python_version()}
    installed = {str(found.metadata["Name"]).lower().replace("_", "-"): found for found in metadata.distributions()}
    versions |= {name: installed[name].version for name in sorted(installed) if _LIBRARIES.fullmatch(name)}
    if obstacle:
        device = f"{platform.machine()}, {cpu.threads} threads"
    else:
        device, cuda_versions = cuda.describe_gpu()
        versions |= cuda_versions
    backend = cpu if obstacle else cuda.open_gpu()
    return {
        "backend": backend.name,
        "device": device,
        "memory": backend.free_memory(),
        "reason": obstacle and obstacle.reason,
        "versions": versions,
    }
