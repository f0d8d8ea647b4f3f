"""The CPU backend: NumPy for array code, Numba for the scan."""

from gpuimb.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
