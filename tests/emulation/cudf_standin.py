"""A strict stand-in for cuDF: only the calls that gpuimb makes, which test_rapids.py holds against the real ones.

A column is an Arrow array, which has cuDF's nulls, or for a categorical its codes. pandas does the converting.
"""

from copy import copy
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tests.emulation.card import CARD
from tests.emulation.device_array import ndarray, on_device

TEXT = pd.api.types.pandas_dtype("str")


@dataclass(frozen=True)
class ArrowBacked:
    """Stands for Decimal128Dtype, ListDtype and StructDtype."""

    type: pa.DataType
    kind = "O"

    def to_arrow(self):
        return self.type


class CategoricalDtype:
    kind = "O"

    def __init__(self, categories, ordered):
        self.categories, self.ordered = categories, ordered

    def __eq__(self, other):
        return isinstance(other, CategoricalDtype) and self.categories._cells.equals(other.categories._cells)


def _arrow_type(dtype):
    if isinstance(dtype, ArrowBacked):
        return dtype.type
    return pa.string() if dtype in (TEXT, object) else pa.array(pd.Series([], dtype=dtype)).type


def _column(data, nan_as_null=True):
    """The cells and dtype of any vector."""
    if isinstance(data, Column):
        return data._cells, data.dtype
    if isinstance(data, ndarray):
        if data.ndim != 1 or data.dtype == np.float16:
            raise TypeError(f"Unsupported array: {data.shape} of {data.dtype}")
        return pa.array(data.inside.copy(), from_pandas=nan_as_null), data.dtype
    cells = data if isinstance(data, pa.Array) else pa.array(data, from_pandas=nan_as_null)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    CARD.transfers.to_device += cells.nbytes
    if pa.types.is_dictionary(cells.type):
        return cells.indices, CategoricalDtype(Index(cells.dictionary), cells.type.ordered)
    if pa.types.is_decimal(cells.type) or pa.types.is_nested(cells.type):
        return cells, ArrowBacked(cells.type)
    if cells.type in (pa.null(), pa.string(), pa.large_string()):
        return cells.cast(pa.string()), TEXT
    nullable = isinstance(getattr(data, "array", None), pd.arrays.IntegerArray | pd.arrays.FloatingArray)
    return cells, data.dtype if nullable else cells[:0].to_pandas().dtype


def _positions(indices, length):
    indices = indices.inside if isinstance(indices, ndarray) else np.asarray(indices)
    if len(indices) and (indices.dtype.kind not in "iu" or not -length <= indices.min() <= indices.max() < length):
        raise IndexError("Gather map must be integers within bounds")
    return indices.astype(np.int64) % max(1, length)


class OnDevice:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a host NumPy array via __array__ is not allowed.")

    def __iter__(self):
        raise TypeError(f"{type(self).__name__} object is not iterable.")

    def __bool__(self):
        raise ValueError(f"The truth value of a {type(self).__name__} is ambiguous.")


class Column(OnDevice):
    ndim = 1

    def __len__(self):
        return len(self._cells)

    def _like(self, cells, dtype=None, **changes):
        made = object.__new__(type(self))
        vars(made).update(vars(self), _cells=cells, dtype=self.dtype if dtype is None else dtype, **changes)
        return made

    def _decoded(self):
        is_coded = isinstance(self.dtype, CategoricalDtype)
        return self.dtype.categories._cells.take(self._cells) if is_coded else self._cells

    def to_arrow(self):
        CARD.transfers.to_host += self._cells.nbytes
        if not isinstance(self.dtype, CategoricalDtype):
            return self._cells
        return pa.DictionaryArray.from_arrays(self._cells, self.dtype.categories.to_arrow(), ordered=self.dtype.ordered)

    def _pandas(self):
        values = self.to_arrow().to_pandas()
        return values.astype(self.dtype) if hasattr(self.dtype, "numpy_dtype") else values


class Index(Column):
    nlevels = 1

    def __init__(self, data, *, name=None):
        self._cells, self.dtype = _column(data)
        self.name = getattr(data, "name", None) if name is None else name

    def take(self, indices):
        return self._like(self._cells.take(_positions(indices, len(self))))

    def rename(self, name):
        return self._like(self._cells, name=name)

    def get_level_values(self, level):
        return [self][level]

    def to_pandas(self):
        return pd.Index(self._pandas(), name=self.name)


def _counting(length):
    return Index(on_device(np.arange(length)))


class MultiIndex(OnDevice):
    @classmethod
    def from_arrays(cls, arrays, *, names=None):
        made = cls()
        made._levels, made.names, made.nlevels = list(map(Index, arrays)), list(names), len(arrays)
        return made

    def __len__(self):
        return len(self._levels[0])

    def take(self, indices):
        return self.from_arrays([level.take(indices) for level in self._levels], names=self.names)

    def get_level_values(self, level):
        return self._levels[level]

    def to_pandas(self):
        return pd.MultiIndex.from_arrays([level.to_pandas() for level in self._levels], names=self.names)


class Labelled:
    """What a series and a frame share."""

    def __setattr__(self, name, value):
        if name == "index":
            value = from_pandas(value) if isinstance(value, pd.Index) else value
            if len(value) != len(self):
                raise ValueError(f"Length mismatch: {len(self)} rows, and {len(value)} labels")
        super().__setattr__(name, value)

    def copy(self, deep=True):
        return copy(self)

    def _unused(self):
        raise NotImplementedError("Dask knows a frame by these methods, and gpuimb calls none of them.")

    groupby = head = mean = _unused


class Series(Labelled, Column):
    def __init__(self, data, *, index=None, dtype=None, name=None, nan_as_null=True):
        self._cells, self.dtype = _column(data, nan_as_null)
        self.name = getattr(data, "name", None) if name is None else name
        self.index = data.index if isinstance(data, Series) else _counting(len(self))
        if index is not None:
            self.index = index
        if dtype is not None:
            vars(self).update(vars(self.astype(dtype)))

    @property
    def shape(self):
        return (len(self),)

    @property
    def null_count(self):
        return self._cells.null_count

    @property
    def values(self):
        if self.dtype.kind not in "iufb":
            raise NotImplementedError(f"CuPy does not support {self.dtype}")
        if self.null_count and (self.dtype.kind == "b" or not isinstance(self.dtype, np.dtype)):
            raise ValueError(f"Column must have no nulls for dtype={self.dtype}")
        view = self._cells.to_numpy(zero_copy_only=False)
        view.flags.writeable = False  # The real one may be the user's own memory.
        return on_device(view)

    @property
    def __cuda_array_interface__(self):
        return self.values.__cuda_array_interface__

    @property
    def cat(self):
        codes = self._like(self._cells.cast(pa.int32()), np.dtype(np.int32))
        return SimpleNamespace(codes=codes, categories=self.dtype.categories)

    @property
    def str(self):
        return SimpleNamespace(startswith=lambda pat: self._like(pc.starts_with(self._cells, pat), np.dtype(bool)))

    def astype(self, dtype):
        if isinstance(dtype, CategoricalDtype):
            levels = dtype.categories._cells
            return self._like(pc.index_in(self._decoded().cast(levels.type), levels), dtype)
        dtype = dtype if isinstance(dtype, ArrowBacked) else pd.api.types.pandas_dtype(dtype)
        return self._like(self._decoded().cast(_arrow_type(dtype), safe=False), dtype)

    def isna(self):
        return self._like(self._cells.is_null(nan_is_null=True), np.dtype(bool))

    def dropna(self):
        return self.take(on_device(np.flatnonzero(~self.isna().values.inside)))

    def fillna(self, value):
        return self._like(self._cells.fill_null(pa.scalar(value, self._cells.type)))

    def mask(self, cond):
        if self.dtype.kind not in "iuf":  # As under the option mode.pandas_compatible.
            raise TypeError("Cannot use None or np.nan with non-Pandas nullable dtypes.")
        return self._like(pc.if_else(_column(cond)[0], None, self._cells))

    def any(self):
        return bool(pc.any(self._cells).as_py())

    def max(self):
        return pc.max(self._cells).as_py()

    def __radd__(self, other):
        return self._like(pc.binary_join_element_wise(other, self._cells, ""))

    def factorize(self):
        coded = self._cells.dictionary_encode()
        levels = Index(self)._like(coded.dictionary)
        return on_device(coded.indices.fill_null(-1).to_numpy().astype(np.int64)), levels

    def take(self, indices):
        return self._like(self._cells.take(_positions(indices, len(self))), index=self.index.take(indices))

    def reset_index(self, *, drop=False):
        assert drop
        return self._like(self._cells, index=_counting(len(self)))

    def rename(self, index=None):
        return self._like(self._cells, name=index)

    def to_frame(self, name):
        return DataFrame({name: self})

    def to_pandas(self):
        return self._pandas().set_axis(self.index.to_pandas()).rename(self.name)


class DataFrame(Labelled, OnDevice):
    ndim = 2
    merge = Labelled._unused

    def __init__(self, data):
        self._series, self.columns = list(map(Series, data.values())), pd.Index(list(data))
        self.index = self._series[0].index
        for other in self._series[1:]:
            if other.index is not self.index and not other.index._cells.equals(self.index._cells):
                raise ValueError("cuDF would join these columns on their labels, and not set them side by side")

    def _like(self, series, columns, index):
        made = object.__new__(DataFrame)
        made._series, made.columns, made.index = series, columns, index
        return made

    def __len__(self):
        return len(self._series[0])

    @property
    def shape(self):
        return len(self), len(self.columns)

    @property
    def dtypes(self):
        return pd.Series([series.dtype for series in self._series], self.columns)

    def __setitem__(self, arg, value):
        if arg in self.columns or not value.index.to_pandas().equals(self.index.to_pandas()):
            raise ValueError("Only a new column with the frame's own labels can be set side by side")
        self._series = [*self._series, value]
        self.columns = self.columns.append(pd.Index([arg]))

    def __getitem__(self, arg):
        if isinstance(arg, list):
            return self.iloc[:, [self.columns.get_loc(name) for name in arg]]
        series = self._series[self.columns.get_loc(arg)]
        return series._like(series._cells, index=self.index, name=arg)

    @property
    def iloc(self):
        class ByPosition:
            def __getitem__(_, key):
                assert key[0] == slice(None)
                return self._like([self._series[j] for j in key[1]], self.columns[key[1]], self.index)

        return ByPosition()

    def take(self, indices):
        return self._like([series.take(indices) for series in self._series], self.columns, self.index.take(indices))

    def reset_index(self, *, drop=False):
        assert drop
        return self._like(self._series, self.columns, _counting(len(self)))

    def assign(self, **kwargs):
        return DataFrame({name: self[name] for name in self.columns} | kwargs)

    def to_pandas(self):
        return pd.concat([series._pandas() for series in self._series], axis=1, keys=self.columns).set_axis(
            self.index.to_pandas()
        )


def concat(objs, *, ignore_index=False):
    if isinstance(objs[0], DataFrame):
        columns = [concat([frame[name] for frame in objs], ignore_index=True) for name in objs[0].columns]
        return objs[0]._like(columns, objs[0].columns, _joined_index(objs, ignore_index))
    if any(other.dtype != objs[0].dtype for other in objs):
        raise ValueError(f"All columns must be the same type, not {[other.dtype for other in objs]}")
    cells = pa.concat_arrays([other._cells.cast(objs[0]._cells.type) for other in objs])
    return objs[0]._like(cells, index=_joined_index(objs, ignore_index))


def _joined_index(objs, ignore_index):
    if ignore_index:
        return _counting(sum(map(len, objs)))
    return objs[0].index._like(pa.concat_arrays([other.index._cells for other in objs]))


def from_pandas(obj, nan_as_null=True):
    if isinstance(obj, pd.MultiIndex):
        return MultiIndex.from_arrays([obj.get_level_values(i) for i in range(obj.nlevels)], names=obj.names)
    if isinstance(obj, pd.Index):
        return Index(obj)
    if isinstance(obj, pd.Series):
        made = Series(obj, nan_as_null=nan_as_null)
    else:
        made = DataFrame({name: Series(series, nan_as_null=nan_as_null) for name, series in obj.items()})
    made.index = from_pandas(obj.index)
    return made


cudf = ModuleType("cudf")
cudf.__spec__, cudf.__version__ = ModuleSpec("cudf", None), "26.10.0"
for _member in (CategoricalDtype, DataFrame, Index, MultiIndex, Series, concat, from_pandas):
    setattr(cudf, _member.__name__, _member)
