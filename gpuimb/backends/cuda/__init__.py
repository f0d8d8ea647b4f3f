"""The GPU backend: CuPy for array code, and one CUDA source for the scan."""

from gpuimb.backends.cuda.opening import describe_gpu, find_obstacle, open_gpu, was_tried

__all__ = ["describe_gpu", "find_obstacle", "open_gpu", "was_tried"]
