"""The GPU backend: CuPy for array code, and one CUDA source for the scan."""

from gpuimb.backends.cuda.backend import open_gpu

__all__ = ["open_gpu"]
