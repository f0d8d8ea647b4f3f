"""Arrow tables and Polars frames, through narwhals."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from gpuimb.backends import backend_of
from gpuimb.tables import arrow
from gpuimb.tables.levels import Factors
from gpuimb.tables.table import Decimals, Numbers, Storage, Table


def _without_views(native: Any) -> Any:
    """Arrow cannot gather from its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if not isinstance(native, pa.Table) or not plain.keys() & set(native.schema.types):
        return native
    return native.cast(pa.schema(field.with_type(plain.get(field.type, field.type)) for field in native.schema))


class FrameTable(Table):
    def __init__(self, native: Any) -> None:
        # Repeated names get our message rather than narwhals'.
        super().__init__(native, getattr(native, "column_names", None) or native.columns, len(native), backend_of(None))
        self._frame = nw.from_native(_without_views(native), eager_only=True)
        self._columns: dict[int, Any] = {}

    def _series(self, j: int) -> nw.Series[Any]:
        return self._frame.get_column(str(self.names[j]))

    def _arrow(self, j: int) -> Any:
        if j not in self._columns:
            self._columns[j] = arrow.array_of(self._series(j).to_native())
        return self._columns[j]

    def _cells(self, j: int, array: pa.Array) -> nw.Series[Any]:
        made = nw.from_arrow(pa.table({str(self.names[j]): array}), backend=self._frame.implementation)[:, 0]
        dtype = self._series(j).dtype
        return made if made.dtype == dtype else made.cast(dtype)

    def storage(self, j: int) -> Storage:
        dtype = self._series(j).dtype
        if dtype in (nw.Object, nw.Int128, nw.UInt128):
            return "other"
        return "ordered" if dtype == nw.Enum else arrow.storage(self._arrow(j).type)

    def _holds_decimals(self, j: int) -> bool:
        return pa.types.is_decimal(self._arrow(j).type)

    def numbers(self, j: int) -> Numbers:
        return arrow.numbers(self._arrow(j))

    def select(self, names: Sequence[Hashable]) -> Any:
        return self._frame[:, [self.position(name) for name in names]].to_native()

    def column(self, name: Hashable) -> Any:
        return self._series(self.position(name)).to_native()

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        self._refuse_clash(columns)
        added = pa.table({name: arrow.array_of(vector) for name, vector in columns.items()})
        return self._frame.with_columns(
            *nw.from_arrow(added, backend=self._frame.implementation).iter_columns()
        ).to_native()

    def _factorize(self, j: int) -> Factors:
        return arrow.factors(self._arrow(j))

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        taken = self._frame[rows].to_native()
        return taken.cast(self.native.schema) if isinstance(taken, pa.Table) else taken

    def _gather(self, j: int, rows: np.ndarray) -> nw.Series[Any]:
        return self._series(j)[rows]

    def _from_numbers(self, j: int, numbers: Numbers) -> nw.Series[Any]:
        like = self._arrow(j)
        return self._cells(j, arrow.from_numbers(numbers, like.type, nan_is_null=like.null_count > 0))

    def _from_decimals(self, j: int, decimals: Decimals) -> nw.Series[Any]:
        return self._cells(j, arrow.from_decimals(decimals, self._arrow(j)))

    def _from_levels(self, j: int, factors: Factors) -> nw.Series[Any]:
        return self._cells(j, arrow.from_levels(factors, self._arrow(j).type))

    def _join(self, first: nw.Series[Any], second: nw.Series[Any]) -> nw.Series[Any]:
        return nw.concat([first.to_frame(), second.to_frame()])[:, 0]

    def _from_columns(self, columns: list[nw.Series[Any]], kept: np.ndarray) -> Any:
        natives = [column.to_native() for column in columns]
        if isinstance(self.native, pa.Table):
            # The schema also holds metadata and whether each field may be null; and views are cast back to it.
            return pa.table(natives, schema=self.native.schema)
        return type(self.native)(natives)
