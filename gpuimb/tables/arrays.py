"""NumPy and CuPy matrices of numbers or booleans."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuimb.backends import Array, Backend, backend_of
from gpuimb.backends.fusion import fused
from gpuimb.backends.subnormals import without_subnormals
from gpuimb.tables.table import Numbers, Storage, Table


def gather_rows(backend: Backend, matrix: Array, rows: Array, out: Array) -> Array:
    """Fill `out` with `matrix[rows]`, on every core and with no temporary of its size."""

    is_contiguous = matrix.flags.c_contiguous

    def take(matrix: Array, rows: Array) -> Array:
        # take() is the quicker, but copies a matrix that is not contiguous whole.
        return matrix.take(rows, axis=0) if is_contiguous else matrix[rows]

    def gather(batch: slice) -> None:
        fused(take, matrix, rows[batch], out=out[batch])

    backend.for_batches(gather, len(rows), matrix.shape[1] * matrix.itemsize)
    return out


def stack_columns(backend: Backend, columns: Sequence[Array], dtype: Any) -> Array:
    """Set columns side by side in a C-contiguous matrix, a cache's worth of rows at a time."""
    out = backend.xp.empty((len(columns[0]), len(columns)), dtype=dtype)
    if out.dtype == np.float64:
        columns = list(map(without_subnormals, columns))

    def fill(batch: slice) -> None:
        for j, column in enumerate(columns):
            out[batch, j] = column[batch]

    backend.for_batches(fill, len(out), min(128, out.itemsize * len(columns)))
    return out


class ArrayTable(Table):
    named = False

    def __init__(self, array: Array) -> None:
        super().__init__(array, range(array.shape[1]), len(array), backend_of(array))

    def storage(self, j: int) -> Storage:
        return "boolean" if self.native.dtype.kind == "b" else "number"

    def numbers(self, j: int) -> Numbers:
        return Numbers(self.native[:, j])

    @cached_property
    def matrix(self) -> Array | None:
        return self.native if self.native.dtype in (np.float32, np.float64) else None

    def select(self, names: Sequence[Hashable]) -> Array:
        return self.native[:, self.backend.asarray([self.position(name) for name in names], np.int64)]

    def column(self, name: Hashable) -> Array:
        return self.native[:, self.position(name)]

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        """An array cannot hold names or mixed types, so the result is a pandas frame."""
        import pandas as pd

        from gpuimb.tables.pandas import PandasTable

        return PandasTable(pd.DataFrame(self.backend.to_host(self.native))).with_columns(columns)

    def _take(self, rows: Array, kept: Array) -> Array:
        out = self.backend.xp.empty((len(rows), len(self.names)), dtype=self.native.dtype)
        return gather_rows(self.backend, self.native, rows, out)

    def _gather(self, j: int, rows: Array) -> Array:
        return self.native[:, j][rows]

    def _from_numbers(self, j: int, numbers: Numbers) -> Array:
        return numbers.values

    def _join(self, first: Array, second: Array) -> Array:
        return self.backend.xp.concatenate([first, second])

    def _from_columns(self, columns: list[Array], kept: Array) -> Array:
        return stack_columns(self.backend, columns, self.native.dtype)
