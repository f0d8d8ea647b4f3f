"""The GPU backend: CuPy for array code, and one CUDA source for the scan."""

from gpuimb.backends.cuda.opening import find_obstacle, is_absent, open_gpu, release_gpu_memory, was_tried

__all__ = ["find_obstacle", "is_absent", "open_gpu", "release_gpu_memory", "was_tried"]
