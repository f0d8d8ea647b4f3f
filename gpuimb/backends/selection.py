"""Which backend holds an array, and which should run a job."""

import platform
import re
import sys
from importlib import metadata
from math import inf
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpuimb.backends import cuda
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.cuda import verification
from gpuimb.backends.cuda.card import Card, terms_per_second
from gpuimb.backends.estimates import COMPILE_SECONDS, JOB_SECONDS, START_SECONDS, Job, break_even
from gpuimb.backends.libraries import warn_once
from gpuimb.backends.protocol import Array, Backend
from gpuimb.errors import InputError, Parameter, message

Device: TypeAlias = Literal["auto", "cpu", "gpu"]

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


def select_backend(device: str, data: Array = None, job: Job | None = None) -> Backend:
    """Choose where to work on `data`.

    Under "auto" that is where it is, unless there is a `job` to weigh. Host data then moves if the job would gain by
    it, and data on either device is given to the GPU only once that has passed its test.
    """
    if device not in get_args(Device):
        raise InputError(Parameter("device"), f" must be 'auto', 'cpu' or 'gpu', not {device!r}.")
    if device != "auto":
        return cuda.open_gpu() if device == "gpu" else _CPU
    home = backend_of(data)
    if job is None or (home.name == "cpu" and not _gains(job)):
        return home
    if fault := verification.find_fault(cuda.open_gpu()):
        _warn_of_fault(f"{fault} (`gpuimb info --self-test` tries again)")
        return _CPU
    return cuda.open_gpu()


def _gains(job: Job) -> bool:
    """Whether a job on host data would be quicker on the GPU. CUDA is started only for one that could repay that."""
    # Looking for CuPy, and for a record of the card's test, would add a third to the time of a small job.
    if job.most_seconds <= JOB_SECONDS or cuda.is_absent():
        return False
    known_to_take = 0.0
    if not cuda.was_tried():
        known_to_take = break_even(job, START_SECONDS + _compile_seconds(verification.any_was_tested()))
        if not job.takes_longer(known_to_take):
            return False
    if obstacle := cuda.find_obstacle():
        if obstacle.is_fault and (known_to_take or job.takes_longer(break_even(job, START_SECONDS))):
            _warn_of_fault(obstacle.reason)
        return False
    gpu = cuda.open_gpu()
    needed = break_even(job, _compile_seconds(verification.was_tested(gpu)), terms_per_second(gpu.xp))
    return needed <= known_to_take or (needed < inf and job.takes_longer(needed))


def _compile_seconds(is_compiled: bool) -> float:
    return 0.0 if is_compiled else COMPILE_SECONDS


def _warn_of_fault(reason: str) -> None:
    advice = message("Pass ", Parameter("device", "cpu"), " to silence this.")
    warn_once(f"Running on the CPU, because {reason}. {advice}")


def describe_devices() -> dict[str, Any]:
    """The best backend, its device and its free bytes, why "auto" uses no GPU, and the libraries' versions."""
    obstacle = cuda.find_obstacle()
    versions = {"python": platform.python_version()}
    installed = {str(found.metadata["Name"]).lower().replace("_", "-"): found for found in metadata.distributions()}
    versions |= {name: installed[name].version for name in sorted(installed) if _LIBRARIES.fullmatch(name)}
    backend = _CPU if obstacle else cuda.open_gpu()
    device = f"{platform.machine()}, {_CPU.threads} threads"
    reason = obstacle.reason if obstacle else None
    if not obstacle:
        card = Card.current(backend.xp)
        device = card.name
        versions |= card.versions
        reason = verification.find_fault(backend) if verification.was_tested(backend) else None
    return {
        "backend": backend.name,
        "device": device,
        "memory": backend.free_memory(),
        "reason": reason,
        "versions": versions,
    }
