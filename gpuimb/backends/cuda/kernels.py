"""Compiling and launching kernels.cu."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from gpuimb.backends.metric import Metric
from gpuimb.backends.protocol import Array, Backend

THREADS, TILE, QUERIES = 128, 128, 64
"""As in kernels.cu."""


def source() -> str:
    return files(__package__).joinpath("kernels.cu").read_text("ascii")


def options(metric: str, optional: bool = False, farthest: bool = False) -> tuple[str, ...]:
    """The compiler's options for one variant of the source."""
    return ("-std=c++17", f"-DMETRIC={metric.upper()}", f"-DOPTIONAL={optional:d}", f"-DFARTHEST={farthest:d}")


@cache
def _module(cupy: Any, variant: tuple[str, ...]) -> Any:
    return cupy.RawModule(code=source(), options=variant)


def launch(gpu: Backend, variant: tuple[str, ...], name: str, blocks: int, *arguments: Any) -> None:
    """Queue a kernel. CuPy checks nothing, so scalars must be NumPy's, and arrays contiguous, of the exact type."""
    _module(gpu.xp, variant).get_function(name)((blocks,), (THREADS,), arguments)


def exact_arguments(gpu: Backend, queries: Array, values: Array, metric: Metric) -> tuple[Any, ...]:
    """The leading arguments of each kernel that computes exact distances."""
    arguments: list[Any] = []
    for matrix in (queries, values):
        if matrix.dtype not in (np.float32, np.float64) or matrix.shape[1:] != metric.kinds.shape:
            raise ValueError(f"Expected {len(metric.kinds)} columns of floats, not {matrix.shape} of {matrix.dtype}.")
        arguments += [gpu.xp.ascontiguousarray(matrix), np.int32(matrix.dtype == np.float64)]
    rules = gpu.asarray(np.column_stack([metric.kinds, metric.weights, metric.span]), np.float64)
    return (*arguments, rules, np.int32(len(metric.kinds)), np.int32(metric.skip_missing))


def distance_matrix(gpu: Backend, queries: Array, values: Array, metric: Metric) -> Array:
    out = gpu.xp.empty((len(queries), len(values)), dtype=np.float64)
    if out.size:
        blocks = -(-len(queries) // 32) * -(-len(values) // 64)
        exact = exact_arguments(gpu, queries, values, metric)
        launch(gpu, options(metric.name), "distance_matrix", blocks, *exact, *map(np.int64, out.shape), out)
    return out
