"""Sparse tables: SciPy's matrices and arrays, and pandas frames that have sparse columns."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from scipy import sparse

from gpuimb.backends import backend_of
from gpuimb.errors import InputTypeError
from gpuimb.tables.opening import is_instance, open_table
from gpuimb.tables.table import Numbers, Storage, Table

if TYPE_CHECKING:
    import pandas as pd

_EXACT_IN_FLOAT64 = 2**53


class SparseTable(Table):
    """Its sparse columns of numbers are read together, as one matrix. A frame's other columns are the table `dense`."""

    stored: Any
    """A CSR matrix of the sparse columns. Its indices may be unsorted or repeated. Never write to it."""
    fill: np.ndarray
    """For each sparse column, the value of a cell that is not stored."""
    is_boolean: np.ndarray
    is_float32: np.ndarray
    sparse_positions: np.ndarray
    dense: Table | None = None
    dense_positions = np.arange(0)

    @abstractmethod
    def rebuilt(self, stored: Any, dense: Any, kept: np.ndarray) -> Any:
        """A table of this type from its two parts. Its first rows are this one's `kept` rows."""

    @abstractmethod
    def densified(self) -> Table:
        """The dense form, whatever its size."""

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        return self.rebuilt(self.stored[rows], self.dense and self.dense.take(rows), kept)

    @abstractmethod
    def _dense_column(self, j: int) -> Table: ...

    def storage(self, j: int) -> Storage:
        return self._dense_column(j).storage(0)

    def numbers(self, j: int) -> Numbers:
        return self._dense_column(j).numbers(0)

    def column(self, name: Hashable) -> Any:
        table = self._dense_column(self.position(name))
        return table.column(table.names[0])

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        raise InputTypeError("A sparse matrix cannot hold named columns. Give X as a pandas frame of sparse columns.")

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputTypeError("X is sparse, and this needs a dense table.")

    select = _gather = _from_numbers = _join = _from_columns = _refuse


class ScipyTable(SparseTable):
    named = False

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {matrix.shape}.")
        if matrix.dtype.kind == "c":
            raise InputTypeError(f"Complex data not supported: X has dtype {matrix.dtype}.")
        super().__init__(matrix, [], matrix.shape[0], backend_of(None))
        width = matrix.shape[1]
        self.names: Any = range(width)  # A list of millions of names would take longer than most samplers.
        self.stored = matrix.tocsr()
        self.fill = np.zeros(width)
        self.is_boolean = np.full(width, matrix.dtype == np.bool_)
        self.is_float32 = np.full(width, matrix.dtype == np.float32)

    @cached_property
    def sparse_positions(self) -> np.ndarray:  # type: ignore[override]
        return np.arange(len(self.names))

    def densified(self) -> Table:
        return open_table(self.stored.toarray())

    def _dense_column(self, j: int) -> Table:
        return open_table(self.stored[:, [j]].toarray(), allow_no_rows=True)

    def rebuilt(self, stored: Any, dense: Any, kept: np.ndarray) -> Any:
        rows = type(self.stored)(stored.astype(self.native.dtype, copy=False))
        # Moved rows leave their diagonals, and a matrix with many diagonals is as large as a dense one.
        return rows if self.native.format == "dia" else rows.asformat(self.native.format)


class SparseFrameTable(SparseTable):
    def __init__(self, frame: "pd.DataFrame") -> None:
        super().__init__(frame, frame.columns.tolist(), len(frame), backend_of(None))
        arrays = [series.array for _, series in frame.items()]
        is_stored = np.array([_holds_sparse_numbers(array) for array in arrays])
        self.sparse_positions = np.flatnonzero(is_stored)
        self.dense_positions = np.flatnonzero(~is_stored)
        self._arrays = [arrays[j] for j in self.sparse_positions]
        self.fill = np.array([array.fill_value for array in self._arrays], dtype=np.float64)
        self.is_boolean = np.array([array.dtype.subtype == np.bool_ for array in self._arrays], dtype=bool)
        self.is_float32 = np.array([array.dtype.subtype == np.float32 for array in self._arrays], dtype=bool)
        rows = [array.sp_index.to_int_index().indices for array in self._arrays]
        cells = np.concatenate([np.zeros(0), *(array.sp_values for array in self._arrays)])
        compressed = cells, np.concatenate([np.zeros(0, np.int32), *rows]), np.cumsum([0, *map(len, rows)])
        self.stored = sparse.csc_array(compressed, shape=(len(frame), len(rows))).tocsr()
        others = frame.iloc[:, self.dense_positions]
        self._other_sparse = {name: dtype for name, dtype in others.dtypes.items() if _is_sparse_dtype(dtype)}
        if len(self.dense_positions):
            self.dense = open_table(others, allow_no_rows=True)

    def densified(self) -> Table:
        return open_table(self.native)

    def _dense_column(self, j: int) -> Table:
        return open_table(self.native.iloc[:, [j]], allow_no_rows=True)

    def with_columns(self, columns: Mapping[str, Any]) -> "pd.DataFrame":
        import pandas as pd

        self._refuse_clash(columns)
        added = open_table(pd.DataFrame({0: 0}, index=self.native.index)).with_columns(columns)
        return pd.concat([self.native, added.iloc[:, 1:]], axis=1)

    def rebuilt(self, stored: Any, dense: Any, kept: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        from gpuimb.tables.pandas import extend_index

        by_column = stored.tocsc()
        n_rows = stored.shape[0]
        columns: dict[int, Any] = {}
        for j, (position, like) in enumerate(zip(self.sparse_positions.tolist(), self._arrays, strict=True)):
            run = slice(by_column.indptr[j], by_column.indptr[j + 1])
            columns[position] = _column_like(like, by_column.data[run], by_column.indices[run], n_rows)
        if dense is not None:
            others = dense.astype(self._other_sparse).reset_index(drop=True)
            columns |= dict(zip(self.dense_positions.tolist(), (series for _, series in others.items()), strict=True))
        frame = pd.DataFrame(dict(sorted(columns.items())), copy=False)
        frame.columns = self.native.columns
        frame.index = extend_index(self.native.index, kept, n_rows)
        return frame


def _column_like(like: Any, cells: np.ndarray, rows: np.ndarray, n_rows: int) -> Any:
    """A pandas sparse array with the dtype of another."""
    cells = cells.astype(like.dtype.subtype)
    if hasattr(like, "from_indices"):  # From pandas 3.1.
        return like.from_indices(cells, rows, n_rows, fill_value=like.fill_value)
    index = type(like.sp_index.to_int_index())(n_rows, rows.astype(np.int32))
    return type(like)(cells, sparse_index=index, dtype=like.dtype)


def _is_sparse_dtype(dtype: Any) -> bool:
    return is_instance(dtype, "pandas", "SparseDtype")


def _holds_sparse_numbers(array: Any) -> bool:
    """Whether a frame's column is sparse, and a matrix of float64 can hold it exactly."""
    if not _is_sparse_dtype(array.dtype) or array.dtype.subtype.kind not in "biuf":
        return False
    if not isinstance(array.fill_value, int | float | np.number | np.bool_):
        return False
    if array.dtype.subtype.kind == "f":
        return array.dtype.subtype in (np.float32, np.float64)
    return np.abs(array.sp_values.astype(np.float64)).max(initial=abs(float(array.fill_value))) < _EXACT_IN_FLOAT64


def open_sparse(data: Any, allow_no_rows: bool = False) -> SparseTable:
    """Open anything that `is_sparse`."""
    table = SparseFrameTable(data) if is_instance(data, "pandas", "DataFrame") else ScipyTable(data)
    open_table(table, allow_no_rows=allow_no_rows)  # Refuses an empty one.
    return table


def to_dense(stored: Any, fill: np.ndarray) -> np.ndarray:
    """A small sparse matrix, with each column's `fill` in the cells that are not stored."""
    if not fill.any():
        return stored.toarray().astype(np.float64, copy=False)
    cells = stored.tocoo()
    rows = np.tile(fill, (stored.shape[0], 1))
    rows[cells.row, cells.col] = cells.data
    return rows


def from_dense(rows: np.ndarray, fill: np.ndarray) -> Any:
    """The reverse of `to_dense`."""
    differs = (rows != fill) & ~(np.isnan(rows) & np.isnan(fill))
    return sparse.csr_array((rows[differs], np.nonzero(differs)), shape=rows.shape)
