"""cuDF frames, read and built on the device."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from gpuimb.backends import Array, select_backend
from gpuimb.tables.levels import Factors, Levels
from gpuimb.tables.table import Numbers, Storage, Table


class CudfTable(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, list(frame.columns), len(frame), select_backend("gpu", None, 0))
        self._cudf = nw.dependencies.get_cudf()

    @cached_property
    def _series(self) -> list[Any]:
        return [self.native[name].reset_index(drop=True) for name in self.names]

    def storage(self, j: int) -> Storage:
        dtype = self._series[j].dtype
        if isinstance(dtype, self._cudf.CategoricalDtype):
            return "ordered" if dtype.ordered else "text"
        if isinstance(dtype, self._cudf.ListDtype | self._cudf.StructDtype):
            return "other"
        if hasattr(dtype, "scale") or dtype.kind in "iuf":
            return "number"
        return "boolean" if dtype.kind == "b" else "time" if dtype.kind in "mM" else "text"

    def numbers(self, j: int) -> Numbers:
        series, tick = self._series[j], 1
        dtype = series.dtype
        if hasattr(dtype, "scale"):
            return Numbers(series.astype("float64").to_cupy(na_value=np.nan), digits=dtype.scale)
        if dtype.kind == "f":
            return Numbers(series.to_cupy(na_value=np.nan))
        missing = series.isna().to_cupy() if series.null_count else None
        if dtype.kind in "mM":
            unit = getattr(dtype, "unit", None) or np.datetime_data(dtype)[0]
            series, tick = series.astype("int64"), int(np.timedelta64(1, unit) // np.timedelta64(1, "ns"))
        return Numbers(series.fillna(False if dtype.kind == "b" else 0).to_cupy(), missing, tick)

    def select(self, names: Sequence[Hashable]) -> Any:
        return self.native[[self.names[self.position(name)] for name in names]]

    def column(self, name: Hashable) -> Any:
        return self.native[self.names[self.position(name)]]

    def with_columns(self, columns: Mapping[str, Any]) -> Any:
        self._refuse_clash(columns)
        added = {name: self._cudf.Series(vector).reset_index(drop=True) for name, vector in columns.items()}
        frame = self.native.reset_index(drop=True).assign(**added)
        frame.index = self.native.index
        return frame

    def _factorize(self, j: int) -> Factors:
        series = self._series[j]
        if isinstance(series.dtype, self._cudf.CategoricalDtype):
            codes, levels = series.cat.codes.astype("int64").fillna(-1).to_cupy(), series.cat.categories
        else:
            codes, levels = series.factorize()
        return Factors(codes, Levels(len(levels), lambda: levels.to_arrow().to_pylist()))

    def _index(self, kept: Array, n_rows: int) -> Any:
        index, n_new = self.native.index, n_rows - len(kept)
        if not n_new:
            return index.take(kept)
        if index.nlevels > 1 or index.dtype.kind not in "iu":
            raise TypeError("New rows in a cuDF frame need an integer index. Use .reset_index() first.")
        start = int(index.max()) + 1
        return index.take(kept).append(self._cudf.RangeIndex(start, start + n_new, name=index.name))

    def _take(self, rows: Array, kept: Array) -> Any:
        taken = self.native.take(rows)
        taken.index = self._index(kept, len(rows))
        return taken

    def _gather(self, j: int, rows: Array) -> Any:
        return self._series[j].take(rows).reset_index(drop=True)

    def _from_numbers(self, j: int, numbers: Numbers) -> Any:
        like = self._series[j]
        cells = self._cudf.Series(numbers.values, nan_as_null=like.null_count > 0)
        return (cells if numbers.missing is None else cells.mask(numbers.missing)).astype(like.dtype)

    def _from_levels(self, j: int, factors: Factors) -> Any:
        # The last entry is the gap, which a code of -1 should reach.
        levels = self._cudf.Series([*factors.levels.values, None]).astype(self._series[j].dtype)
        return levels.take(factors.codes % len(levels))

    def _join(self, first: Any, second: Any) -> Any:
        return self._cudf.concat([first, second], ignore_index=True)

    def _from_columns(self, columns: list[Any], kept: Array) -> Any:
        frame = self._cudf.DataFrame(dict(zip(self.names, columns, strict=True)))
        frame.index = self._index(kept, len(frame))
        return frame
