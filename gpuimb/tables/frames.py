"""Arrow tables and Polars frames, through narwhals."""

from collections.abc import Hashable, Mapping, Sequence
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


def _without_views(native: Any) -> Any:
    """Arrow cannot gather from its view types."""
    if not isinstance(native, pa.Table):
        return native
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if not plain.keys() & set(native.schema.types):
        return native
    return native.cast(pa.schema(field.with_type(plain.get(field.type, field.type)) for field in native.schema))


class FrameTable(Table):
    """narwhals handles the frame as a whole. Columns are handled natively, as its cost for each call adds up."""

    def __init__(self, native: Any) -> None:
        # Repeated names get our message rather than narwhals'.
        super().__init__(native, getattr(native, "column_names", None) or native.columns, len(native), backend_of(None))
        self._is_arrow = isinstance(native, pa.Table)
        self._plain = _without_views(native)
        self._series = self._plain.columns if self._is_arrow else self._plain.get_columns()
        self._arrows: dict[int, Any] = {}
        self._storages: dict[int, Storage] = {}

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

    @cached_property
    def _frame(self) -> Any:
        import narwhals.stable.v2 as nw

        return nw.from_native(self._plain, eager_only=True)

    def storage(self, j: int) -> Storage:
        if j not in self._storages:
            special = None if self._is_arrow else _POLARS_STORAGE.get(type(self._series[j].dtype).__name__)
            self._storages[j] = special or arrow.storage(self._arrow(j).type)
        return self._storages[j]

    def time_zone(self, j: int) -> str | None:
        return getattr(self._arrow(j).type, "tz", None)

    def _holds_decimals(self, j: int) -> bool:
        return pa.types.is_decimal(self._arrow(j).type)

    def numbers(self, j: int) -> Numbers:
        return arrow.numbers(self._arrow(j))

    def select(self, names: Sequence[Hashable]) -> Any:
        return self._frame[:, [self.position(name) for name in names]].to_native()

    def column(self, name: Hashable) -> Any:
        return self._series[self.position(name)]

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        import narwhals.stable.v2 as nw

        self._refuse_clash(columns)
        added = pa.table({name: arrow.array_of(vector) for name, vector in columns.items()})
        return self._frame.with_columns(
            *nw.from_arrow(added, backend=self._frame.implementation).iter_columns()
        ).to_native()

    def _factorize(self, j: int) -> Factors:
        series = self._series[j]
        is_polars_text = not self._is_arrow and type(series.dtype).__name__ == "String"
        # Polars holds text as Arrow's views, which `to_arrow` would copy.
        return arrow.factors(pa.chunked_array(series) if is_polars_text else self._arrow(j))

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        taken = self._frame[rows].to_native()
        return taken.cast(self.native.schema) if isinstance(taken, pa.Table) else taken

    def _gather(self, j: int, rows: np.ndarray) -> Any:
        return self._series[j].take(rows) if self._is_arrow else self._series[j][rows]

    def _from_numbers(self, j: int, numbers: Numbers) -> Any:
        like = self._arrow(j)
        return self._cells(j, arrow.from_numbers(numbers, like.type, nan_is_null=like.null_count > 0))

    def _from_decimals(self, j: int, decimals: Decimals) -> Any:
        return self._cells(j, arrow.from_decimals(decimals, self._arrow(j)))

    def _from_levels(self, j: int, factors: Factors) -> Any:
        return self._cells(j, arrow.from_levels(factors, self._arrow(j).type))

    def _join(self, first: Any, second: Any) -> Any:
        return pa.chunked_array([*first.chunks, second]) if self._is_arrow else first.append(second)

    def _from_columns(self, columns: list[Any], kept: np.ndarray) -> Any:
        # An Arrow schema also holds metadata and whether each field may be null; and views are cast back to it.
        return pa.table(columns, schema=self.native.schema) if self._is_arrow else type(self.native)(columns)
