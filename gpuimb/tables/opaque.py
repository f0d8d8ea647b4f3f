"""Rows that only a user's own pipeline can read: texts, records and the like."""

from typing import Any, NoReturn

import numpy as np

from gpuimb.backends import backend_of
from gpuimb.tables.opening import is_instance, is_sparse, open_table
from gpuimb.tables.table import Table


class OpaqueTable(Table):
    """Its rows can be counted and picked, and nothing more."""

    named = False

    def __init__(self, rows: Any) -> None:
        super().__init__(rows, [0], rows.shape[0] if hasattr(rows, "shape") else len(rows), backend_of(None))

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        if isinstance(self.native, list | tuple):
            return [self.native[row] for row in rows]
        return self.native.iloc[rows] if hasattr(self.native, "iloc") else self.native[rows]

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"X is a {type(self.native).__name__}, not a table, so no distance between its rows is defined. "
            "Use 'oversample', 'undersample' or 'weighting', or put a sampler inside the pipeline."
        )

    storage = numbers = select = column = with_columns = _gather = _from_numbers = _join = _from_columns = _refuse


def _is_opaque(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not all(isinstance(row, list | tuple | np.ndarray) for row in data) or len(set(map(len, data))) != 1
    if isinstance(data, np.ndarray):
        return data.ndim not in (0, 2)
    return is_instance(data, "pandas", "Series") or is_instance(data, "polars", "Series")


def open_rows(data: Any, allow_no_rows: bool = False) -> Table:
    """Open a table, dense or sparse, or any other collection of rows."""
    if is_sparse(data):
        from gpuimb.tables.sparse import open_sparse

        return open_sparse(data, allow_no_rows)
    return open_table(OpaqueTable(data) if _is_opaque(data) else data, allow_no_rows=allow_no_rows)
