"""Recognise the type of a table or a vector."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputTypeError
from gpuimb.tables.arrays import ArrayTable
from gpuimb.tables.table import Table


def is_instance(value: Any, module: str, *names: str) -> bool:
    """`isinstance` with no import: a library that is not loaded has made no objects."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def on_host(data: Any) -> Any:
    """A cuDF frame or series as pandas', and a CuPy array as NumPy's. Anything else is left as it is."""
    if is_instance(data, "cudf", "DataFrame", "Series"):
        return data.to_pandas()
    return to_host(data) if backend_of(data).name == "gpu" else data


def is_sparse(data: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices or arrays, or a pandas frame with a sparse column."""
    if is_instance(data, "pandas", "DataFrame"):
        return any(isinstance(dtype, sys.modules["pandas"].SparseDtype) for dtype in data.dtypes)
    return is_instance(data, "scipy.sparse", "spmatrix", "sparray")


def _as_array(data: Any, name: str) -> Array:
    if backend_of(data).name == "gpu":
        return data
    if is_sparse(data):
        raise TypeError(f"{name} is sparse, and dense data is needed. Use {name}.toarray() if it fits in memory.")
    if is_instance(data, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{name} is a masked array. Use {name}.filled(numpy.nan) to mark its missing values.")
    if hasattr(data, "collect") or hasattr(data, "compute"):
        step = "collect" if hasattr(data, "collect") else "compute"
        raise TypeError(f"{name} is lazy, and this needs its rows in memory. Use {name}.{step}() if they fit.")
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"The rows of {name} differ in length.") from None
    if array.ndim == 0:
        raise TypeError(f"{name} must be NumPy, CuPy, pandas, Polars, Arrow or cuDF data, not {type(data).__name__}.")
    if array.dtype.kind in "cV":
        raise InputTypeError(f"Complex data not supported, nor records: {name} has dtype {array.dtype}.")
    # NumPy turns the numbers in a mixed list into text.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" and isinstance(data, list | tuple) else array


def _open(data: Any, name: str) -> Table:
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "biuf":
        return ArrayTable(data)
    if is_instance(data, "pandas", "DataFrame"):
        from gpuimb.tables.pandas import PandasTable

        return PandasTable(data)
    if is_instance(data, "polars", "DataFrame") or is_instance(data, "pyarrow", "Table"):
        from gpuimb.tables.frames import FrameTable

        return FrameTable(data)
    if is_instance(data, "pyarrow", "RecordBatch"):
        raise TypeError(f"{name} is an Arrow record batch. Use pyarrow.table({name}).")
    if is_instance(data, "cudf", "DataFrame"):
        from gpuimb.tables.cudf import CudfTable

        return CudfTable(data)
    array = _as_array(data, name)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have rows and columns, but its shape is {array.shape}. "
            "Reshape your data: (-1, 1) for one column, or (1, -1) for one row."
        )
    if array.dtype.kind in "biuf":
        return ArrayTable(array)
    from gpuimb.tables.pandas import ObjectArrayTable

    return ObjectArrayTable(array)


def open_table(data: Any, name: str = "X", allow_no_rows: bool = False) -> Table:
    """Open a table of any supported type; `name` is what errors call it."""
    table = data if isinstance(data, Table) else _open(data, name)
    if not table.names:
        shape = (table.n_rows, 0)
        raise ValueError(f"{name} is empty: it has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if not (table.n_rows or allow_no_rows):
        raise ValueError(f"{name} is empty: it has {table.n_rows} rows and {len(table.names)} columns.")
    return table


class Vector(NamedTuple):
    """A vector as a table of one column, with the way back to its own type."""

    table: Table
    restore: Callable[[Any], Any]

    def take(self, rows: Array, n_kept: int | None = None) -> Any:
        return self.restore(self.table.take(rows, n_kept))


def open_vector(data: Any, name: str) -> Vector:
    """Open a vector of any supported type, or a table of one column."""
    if isinstance(data, Vector):
        return data
    if data is None:
        raise TypeError(f"{name} is required, and None was given.")
    if is_instance(data, "pandas", "Series") or is_instance(data, "cudf", "Series"):
        return Vector(_open(data.to_frame(name), name), lambda frame: frame[name].rename(data.name))
    if is_instance(data, "pandas", "Index") or is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        return Vector(_open(sys.modules["pandas"].DataFrame({name: data}), name), lambda frame: frame[name].array)
    if is_instance(data, "polars", "Series"):
        return Vector(_open(data.to_frame(name), name), lambda frame: frame[name].alias(data.name))
    if is_instance(data, "pyarrow", "ChunkedArray"):
        return Vector(_open(sys.modules["pyarrow"].table({name: data}), name), lambda table: table[0])
    if is_instance(data, "pyarrow", "Array"):
        return Vector(_open(sys.modules["pyarrow"].table({name: data}), name), lambda table: table[0].combine_chunks())
    if not hasattr(data, "columns") or hasattr(data, "compute") or hasattr(data, "collect"):
        array = _as_array(data, name)
        if array.ndim == 1:
            as_list = isinstance(data, list)
            return Vector(
                _open(array[:, None], name), lambda matrix: matrix[:, 0].tolist() if as_list else matrix[:, 0]
            )
    table = _open(data, name)
    if len(table.names) != 1:
        raise ValueError(f"{name} must be one column, but it has {len(table.names)}.")
    return Vector(table, lambda native: native)


def is_dask(data: Any) -> bool:
    return is_instance(data, "dask.dataframe", "DataFrame", "Series")
