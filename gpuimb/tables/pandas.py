"""pandas frames. They are read directly, as only pandas knows all its dtypes, its index and its non-text names."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.memory import require_memory
from gpuimb.errors import InputTypeError, Parameter
from gpuimb.tables import arrow
from gpuimb.tables.levels import Factors, Levels
from gpuimb.tables.table import Decimals, Numbers, Storage, Table

_TYPED_OBJECTS = {
    *("integer", "floating", "mixed-integer-float", "integer-na", "decimal", "boolean", "empty"),
    *("date", "datetime", "datetime64", "time", "timedelta", "timedelta64"),
}


def extend_index(index: pd.Index, kept: np.ndarray, n_rows: int) -> pd.Index:
    """The labels of the kept rows, then labels that `index` does not hold, up to `n_rows` in all."""
    n_new = n_rows - len(kept)
    if not n_new:
        return index.take(kept)
    if isinstance(index, pd.RangeIndex) and index.step == 1 and len(kept) == len(index):
        return pd.RangeIndex(index.start, index.stop + n_new, name=index.name)
    if not isinstance(index, pd.MultiIndex):
        return index.take(kept).append(fresh_labels(index, 0, n_new))
    levels = [fresh_labels(index.get_level_values(level), 0, n_new) for level in range(index.nlevels)]
    return index.take(kept).append(pd.MultiIndex.from_arrays(levels))


def fresh_labels(index: pd.Index, start: int, stop: int) -> pd.Index:
    """A run of the labels that follow the greatest number or time, or else of the form "synthetic_0"."""
    index = deciding_labels(index)
    kind = index.dtype.kind
    if kind in "iuf" and len(index) and abs(index[0]) < (2**52 if kind == "f" else 2**63 - 2**40):
        labels = pd.RangeIndex(int(index[0]) + 1 + start, int(index[0]) + 1 + stop, name=index.name)
        return labels.astype(np.uint64) if index.dtype == np.uint64 else labels
    if (kind in "mM" or isinstance(index, pd.PeriodIndex)) and len(index):
        ticks = np.arange(start + 1, stop + 1)
        return index.repeat(len(ticks)) + (ticks.astype(f"m8[{index.unit}]") if kind in "mM" else ticks)
    prefix = "synthetic_"
    taken = index.astype(str)
    while taken.str.startswith(prefix).any():
        prefix += "_"
    return (prefix + pd.RangeIndex(start, stop).astype(str)).rename(index.name)


def deciding_labels(index: pd.Index) -> pd.Index:
    """The few labels on which `fresh_labels` depends."""
    index = (index.categories.rename(index.name) if isinstance(index, pd.CategoricalIndex) else index).infer_objects()
    if isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind in "mM":
        index = (pd.DatetimeIndex if index.dtype.kind == "M" else pd.TimedeltaIndex)(index)
    if index.dtype.kind in "iufmM" or isinstance(index, pd.PeriodIndex):
        index = index.dropna()
        return index[[index.argmax()]] if len(index) else index
    return index[index.astype(str).str.startswith("synthetic_")]


def _as_list(index: pd.Index) -> list[Any]:
    """`tolist` takes ten times as long over a few names that are held by Arrow."""
    if isinstance(index.dtype, pd.StringDtype) and index.dtype.storage == "pyarrow" and not index.hasnans:
        return index.array.__arrow_array__().to_pylist()
    return index.tolist()


def _without_sparse_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which the sparse columns are ordinary ones."""
    dtypes = frame.dtypes.tolist()
    positions = [j for j, dtype in enumerate(dtypes) if isinstance(dtype, pd.SparseDtype)]
    what = f"The dense form of {len(positions):,} sparse columns"
    require_memory(backend_of(None), 16 * len(frame) * len(positions), what, "Use fewer of them.")
    columns = {j: series.array for j, (_, series) in enumerate(frame.items())}
    columns |= {j: columns[j].to_dense() for j in positions}
    typed = {
        j: pd.Series(cells, frame.index, object if dtypes[j] == np.object_ else None) for j, cells in columns.items()
    }
    return pd.DataFrame(typed, index=frame.index).set_axis(frame.columns, axis=1)


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        self._dtypes = frame.dtypes.tolist()
        if any(isinstance(dtype, pd.SparseDtype) for dtype in self._dtypes):
            frame = _without_sparse_columns(frame)
            self._dtypes = frame.dtypes.tolist()
        super().__init__(frame, _as_list(frame.columns), len(frame), backend_of(None))
        self._arrows: dict[int, Any] = {}
        self._inferred: dict[int, str] = {}

    @cached_property
    def _series(self) -> list[pd.Series]:
        return [series for _, series in self.native.items()]

    def _is_plain(self, j: int) -> bool:
        return isinstance(self._dtypes[j], np.dtype) and self._dtypes[j].kind in "biuf"

    def _is_plain_time(self, j: int) -> bool:
        return isinstance(self._dtypes[j], np.dtype) and self._dtypes[j].kind in "mM"

    def _holds_objects(self, j: int) -> bool:
        return isinstance(self._dtypes[j], np.dtype) and self._dtypes[j].kind == "O"

    def _is_typed(self, j: int) -> bool:
        """Whether the column holds one type of value that Arrow knows."""
        dtype = self._dtypes[j]
        if not self._holds_objects(j):
            return dtype.kind in "biufmM" or isinstance(dtype, pd.ArrowDtype | pd.PeriodDtype)
        if j not in self._inferred:
            self._inferred[j] = pd.api.types.infer_dtype(self._series[j], skipna=True)
        return self._inferred[j] in _TYPED_OBJECTS

    def _arrow(self, j: int) -> Any:
        """The column in Arrow's form, or None for one that only pandas can tell the levels of."""
        if j not in self._arrows:
            # Under cudf.pandas, Arrow reads a series of zoned times or of periods, but not its array.
            cells = self._cells_of(j) if isinstance(self._dtypes[j], np.dtype) else self._series[j]
            try:
                self._arrows[j] = pa.array(cells, from_pandas=True) if self._is_typed(j) else None
            except (pa.ArrowException, OverflowError) as error:
                raise TypeError(f"Column {self.names[j]!r} holds values that no one type can: {error}") from None
        return self._arrows[j]

    def _cells_of(self, j: int) -> Any:
        series = self._series[j]
        return series.to_numpy() if isinstance(self._dtypes[j], np.dtype) else series.array

    def storage(self, j: int) -> Storage:
        dtype = self._dtypes[j]
        if self._is_plain(j):
            return "boolean" if dtype.kind == "b" else "number"
        if self._is_plain_time(j):
            return "time"
        if isinstance(dtype, pd.CategoricalDtype):
            return "ordered" if dtype.ordered else "text"
        if isinstance(dtype, pd.StringDtype):
            return "text"
        if dtype.kind == "c":
            return "other"
        return "text" if self._arrow(j) is None else arrow.storage(self._arrow(j).type)

    def time_zone(self, j: int) -> str | None:
        return getattr(self._arrow(j).type, "tz", None)

    def object_factors(self, j: int) -> Factors | None:
        if not self._holds_objects(j):
            return None
        return self._factorize_objects(j) if self._is_typed(j) else self.factors(j)

    def _holds_decimals(self, j: int) -> bool:
        return not self._is_plain(j) and pa.types.is_decimal(self._arrow(j).type)

    def numbers(self, j: int) -> Numbers:
        if self._is_plain(j):
            return Numbers(self._series[j].values)
        if self._is_plain_time(j) and not np.isnat(times := self._series[j].values).any():
            return Numbers(times.view(np.int64), tick=arrow.TICKS[np.datetime_data(times.dtype)[0]])
        return arrow.numbers(self._arrow(j))

    @cached_property
    def matrix(self) -> np.ndarray | None:
        first = self._dtypes[0]
        same = self._is_plain(0) and first in (np.float32, np.float64) and len(set(self._dtypes)) == 1
        return self.native.to_numpy() if same else None

    def from_matrix(self, matrix: np.ndarray, kept: np.ndarray) -> pd.DataFrame:
        index = extend_index(self.native.index, kept, len(matrix))
        return pd.DataFrame(matrix, index=index, columns=self.native.columns, copy=False)

    def select(self, names: Sequence[Hashable]) -> Any:
        return self.native.iloc[:, [self.position(name) for name in names]]

    def column(self, name: Hashable) -> Any:
        return self._series[self.position(name)]

    def with_columns(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        self._refuse_clash(columns)
        return self.native.assign(**{name: _unlabelled(vector) for name, vector in columns.items()})

    def _factorize(self, j: int) -> Factors:
        array = self._series[j].array
        if isinstance(array, pd.Categorical):
            return Factors(array.codes, Levels(len(array.categories), partial(_as_list, array.categories)))
        if isinstance(array, pd.arrays.ArrowStringArray):
            return arrow.factors(array.__arrow_array__())
        return self._factorize_objects(j) if self._arrow(j) is None else arrow.factors(self._arrow(j))

    def _factorize_objects(self, j: int) -> Factors:
        try:
            codes, levels = self._series[j].factorize()
        except TypeError as error:
            raise InputTypeError(
                f"Column {self.names[j]!r} holds values that cannot be compared ({error}). Drop it, or pass ",
                Parameter("column_kinds", {self.names[j]: "ignore"}),
                ".",
                column=self.names[j],
            ) from None
        return Factors(codes, Levels(len(levels), levels.tolist))

    def _take(self, rows: np.ndarray, kept: np.ndarray) -> Any:
        taken = self.native.take(rows)
        return taken if len(kept) == len(rows) else taken.set_axis(extend_index(self.native.index, kept, len(rows)))

    def _gather(self, j: int, rows: np.ndarray) -> Any:
        return self._cells_of(j).take(rows)

    def _from_numbers(self, j: int, numbers: Numbers) -> Any:
        if self._is_plain(j):
            return numbers.values
        return self._cells(j, arrow.from_numbers(numbers, self._arrow(j).type))

    def _from_decimals(self, j: int, decimals: Decimals) -> Any:
        return self._cells(j, arrow.from_decimals(decimals, self._arrow(j)))

    def _cells(self, j: int, array: pa.Array) -> Any:
        dtype = self._dtypes[j]
        if isinstance(dtype, pd.PeriodDtype):
            return array.to_pandas().astype(dtype).array
        if dtype == np.object_:
            return np.array(array.to_pylist(), dtype=object)
        return array.to_numpy(zero_copy_only=False) if isinstance(dtype, np.dtype) else dtype.__from_arrow__(array)

    def _from_levels(self, j: int, factors: Factors) -> Any:
        dtype = self._dtypes[j]
        if isinstance(dtype, pd.ArrowDtype):
            return dtype.__from_arrow__(arrow.from_levels(factors, dtype.pyarrow_dtype))
        cells = pd.array(factors.levels.values, dtype=dtype).take(factors.codes, allow_fill=True)
        return cells.to_numpy() if isinstance(dtype, np.dtype) else cells

    def _join(self, first: Any, second: Any) -> Any:
        if isinstance(first, np.ndarray):
            return np.concatenate([first, second])
        return pd.concat([pd.Series(first, copy=False), pd.Series(second, copy=False)], ignore_index=True).array

    def _from_columns(self, columns: list[Any], kept: np.ndarray) -> Any:
        index = extend_index(self.native.index, kept, len(columns[0]))
        # Left to itself, pandas would give text and dates held as objects a dtype of their own.
        typed = (pd.Series(c, index, object, copy=False) if c.dtype == np.object_ else c for c in columns)
        frame = pd.DataFrame(dict(enumerate(typed)), index=index, copy=False)
        frame.columns = self.native.columns
        return frame


def _unlabelled(vector: Any) -> Any:
    """A vector that pandas will match by position, not by index."""
    if isinstance(vector, pd.Series):
        return vector.array
    if hasattr(vector, "to_pandas"):
        return vector.to_pandas().array
    return vector if isinstance(vector, pd.api.extensions.ExtensionArray) else to_host(vector)


class ObjectArrayTable(PandasTable):
    """A NumPy matrix of text, dates or mixed objects."""

    named = False

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        super().__init__(pd.DataFrame(array, dtype=None if array.dtype.kind in "mM" else object))

    def select(self, names: Sequence[Hashable]) -> np.ndarray:
        return self._array[:, [self.position(name) for name in names]]

    def column(self, name: Hashable) -> np.ndarray:
        return self._array[:, self.position(name)]

    def _take(self, rows: np.ndarray, kept: Array) -> np.ndarray:
        return self._array[rows]

    def _from_columns(self, columns: list[Any], kept: np.ndarray) -> np.ndarray:
        stacked = np.column_stack(columns)
        dtype = self._array.dtype
        if dtype.kind in "US":  # A level that no row held may be longer than the array's strings.
            dtype = np.promote_types(dtype, stacked.astype(dtype.kind).dtype)
        return stacked.astype(dtype, copy=False)
