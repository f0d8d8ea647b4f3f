"""Arrow tables and Polars frames."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gpuimb.backends import backend_of
from gpuimb.tables import arrow
from gpuimb.tables.levels import Factors
from gpuimb.tables.table import Decimals, Numbers, Storage, Table

_POLARS_STORAGE: dict[str, Storage] = {"Object": "other", "Int128": "other", "UInt128": "other", "Enum": "ordered"}
"""The types whose Arrow form does not show what they hold, and then those for which it is costly to make."""
_POLARS_STORAGE |= {"String": "text", "Categorical": "text"}
_NUMPY_NAMES = ("Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64", "Float32", "Float64")
_POLARS_STORAGE |= dict.fromkeys(_NUMPY_NAMES, "number")
_NUMPY_TYPES = {pa.type_for_alias(name.lower()) for name in _NUMPY_NAMES}
_MOST_ARRAY_ROWS = 1 << 14
"""Longer columns are gathered sooner by their own library."""
_MOST_MATRIX_CELLS = 1 << 18
"""In a larger frame the calls for each column hardly count, and a matrix would be one more copy."""


def _without_views(native: Any) -> Any:
    """Arrow cannot gather from its view types."""
    if not isinstance(native, pa.Table):
        return native
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if not plain.keys() & set(native.schema.types):
        return native
    return native.cast(pa.schema(field.with_type(plain.get(field.type, field.type)) for field in native.schema))


class FrameTable(Table):
    """narwhals adds columns. All else is done natively, as its cost for each call adds up."""

    def __init__(self, native: Any) -> None:
        self._is_arrow = isinstance(native, pa.Table)
        # Repeated names get our message rather than narwhals'.
        names = native.schema.names if self._is_arrow else native.columns
        super().__init__(native, names, len(native), backend_of(None))
        self._plain = _without_views(native)
        self._arrows: dict[int, Any] = {}
        self._storages: dict[int, Storage] = {}
        self._arrays: dict[int, np.ndarray | None] = {}

    @cached_property
    def _series(self) -> list[Any]:
        return self._plain.columns if self._is_arrow else self._plain.get_columns()

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self._plain.schema.types if self._is_arrow else self._plain.dtypes

    def _array(self, j: int) -> np.ndarray | None:
        """A short column of plain numbers with no null as NumPy's, whose calls cost the least. None for any other."""
        if self.n_rows > _MOST_ARRAY_ROWS:
            return None
        if j not in self._arrays:
            series = self._series[j]
            dtype = self._dtypes[j]
            if self._is_arrow:
                is_plain = dtype in _NUMPY_TYPES and not series.null_count and series.num_chunks == 1
            else:
                is_plain = type(dtype).__name__ in _NUMPY_NAMES and not series.has_nulls() and series.n_chunks() == 1
            self._arrays[j] = series.to_numpy() if is_plain else None
        return self._arrays[j]

    @cached_property
    def matrix(self) -> np.ndarray | None:
        first = self._dtypes[0]
        is_float = str(first) in ("float", "double", "Float32", "Float64")
        if not is_float or self.n_rows * len(self.names) > _MOST_MATRIX_CELLS or len(set(self._dtypes)) > 1:
            return None
        if not self._is_arrow:
            return None if any(self.native.null_count().row(0)) else self.native.to_numpy(order="c")
        with suppress(pa.ArrowTypeError, IndexError):  # A null, or no rows.
            return self.native.combine_chunks().to_batches()[0].to_tensor().to_numpy()
        return None

    def from_matrix(self, matrix: np.ndarray, kept: np.ndarray) -> Any:
        """To slice one long column costs less than to make each."""
        make_column = pa.array if self._is_arrow else type(self.native.to_series())
        cells = make_column(matrix.ravel(order="F"))
        return self._from_columns([cells.slice(j * len(matrix), len(matrix)) for j in range(len(self.names))], kept)

    def _arrow(self, j: int) -> Any:
        if j not in self._arrows:
            self._arrows[j] = self._series[j] if self._is_arrow else self._series[j].to_arrow()
        return self._arrows[j]

    def _cells(self, j: int, array: pa.Array) -> Any:
        like = self._series[j]
        if self._is_arrow:
            return array
        made = type(like)(like.name, array)
        return made if made.dtype == like.dtype else made.cast(like.dtype)

    def storage(self, j: int) -> Storage:
        if j not in self._storages:
            special = None if self._is_arrow else _POLARS_STORAGE.get(type(self._dtypes[j]).__name__)
            self._storages[j] = special or arrow.storage(self._arrow(j).type)
        return self._storages[j]

    def time_zone(self, j: int) -> str | None:
        return getattr(self._arrow(j).type, "tz", None)

    def _holds_decimals(self, j: int) -> bool:
        return self._array(j) is None and pa.types.is_decimal(self._arrow(j).type)

    def numbers(self, j: int) -> Numbers:
        array = self._array(j)
        return arrow.numbers(self._arrow(j)) if array is None else Numbers(array)

    def select(self, names: Sequence[Hashable]) -> Any:
        positions = [self.position(name) for name in names]
        return self._plain.select(positions) if self._is_arrow else self._plain[:, positions]

    def column(self, name: Hashable) -> Any:
        return self._series[self.position(name)]

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        import narwhals.stable.v2 as nw

        self._refuse_clash(columns)
        added = pa.table({name: arrow.array_of(vector) for name, vector in columns.items()})
        frame = nw.from_native(self._plain, eager_only=True)
        return frame.with_columns(*nw.from_arrow(added, backend=frame.implementation).iter_columns()).to_native()

    def _factorize(self, j: int) -> Factors:
        series = self._series[j]
        is_polars_text = not self._is_arrow and type(series.dtype).__name__ == "String"
        # Polars holds text as Arrow's views, which `to_arrow` would copy.
        return arrow.factors(pa.chunked_array(series) if is_polars_text else self._arrow(j))

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        if not self._is_arrow:
            return self.native[rows]
        taken = self._plain.take(rows)
        return taken if self._plain is self.native else taken.cast(self.native.schema)

    def _gather(self, j: int, rows: np.ndarray) -> Any:
        if (array := self._array(j)) is not None:
            return array.take(rows)
        return self._series[j].take(rows) if self._is_arrow else self._series[j][rows]

    def _from_numbers(self, j: int, numbers: Numbers) -> Any:
        if self._array(j) is not None:
            return numbers.values
        like = self._arrow(j)
        return self._cells(j, arrow.from_numbers(numbers, like.type, nan_is_null=like.null_count > 0))

    def _from_decimals(self, j: int, decimals: Decimals) -> Any:
        return self._cells(j, arrow.from_decimals(decimals, self._arrow(j)))

    def _from_levels(self, j: int, factors: Factors) -> Any:
        return self._cells(j, arrow.from_levels(factors, self._arrow(j).type))

    def _join(self, first: Any, second: Any) -> Any:
        if isinstance(first, np.ndarray):
            return np.concatenate([first, second])
        return pa.chunked_array([*first.chunks, second]) if self._is_arrow else first.append(second)

    def _from_columns(self, columns: list[Any], kept: np.ndarray) -> Any:
        if not self._is_arrow:
            return type(self.native)(dict(zip(self.names, columns, strict=True)))
        # An Arrow schema also holds metadata and whether each field may be null; and views are cast back to it.
        return pa.Table.from_arrays(columns, schema=self.native.schema)
