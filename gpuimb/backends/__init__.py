"""Where arrays live and searches run."""

from gpuimb.backends.cuda import release_gpu_memory
from gpuimb.backends.libraries import optional
from gpuimb.backends.metric import ASYMMETRIC, NOMINAL, NUMERIC, Metric
from gpuimb.backends.protocol import Array, Backend, Index, Neighbours
from gpuimb.backends.selection import Device, backend_of, describe_devices, select_backend, to_host

__all__ = [
    "ASYMMETRIC",
    "NOMINAL",
    "NUMERIC",
    "Array",
    "Backend",
    "Device",
    "Index",
    "Metric",
    "Neighbours",
    "backend_of",
    "describe_devices",
    "optional",
    "release_gpu_memory",
    "select_backend",
    "to_host",
]
