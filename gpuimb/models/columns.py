"""The user's own columns, for an estimator of their own: converted where it cannot take them, or untouched."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError, Parameter, Part
from gpuimb.models import column_settings as settings
from gpuimb.models.categories import FEW_LEVELS, MAX_LEVELS, CategoryEncoding, count_levels
from gpuimb.models.estimators import (
    HISTOGRAM_BOOSTING,
    LIGHTGBM,
    XGBOOST,
    backend_for,
    input_tags,
    is_a,
    is_cuml,
    receivers,
)
from gpuimb.models.features import Features, as_number, is_nominal, with_measured
from gpuimb.models.rows import LabelledRows, Rows, encodes_alike, evenly_spaced, look_up, recoder, values_under
from gpuimb.tables import Column, Schema
from gpuimb.tables.levels import Levels
from gpuimb.tables.opening import is_instance

_MEDIAN_ROWS = 10_000
_OTHER_LEVEL = "(any other)"


@dataclass(frozen=True)
class Conversion:
    """What the estimator gets for one column."""

    name: Any
    form: Literal["number", "category", "lookup"]
    """The encoded number; pandas' category dtype; or a number for each level."""
    dtype: str = "float64"
    """For a number, the type that it had, which it keeps while it has no missing or fractional values."""
    fill: float | None = None
    """What stands in for a missing number, or the code for a missing or unknown category, if anything must."""
    lookup: list[float] | None = None
    """For each level, then for any other, then for a missing value."""

    def apply(self, cells: Array, column: Column) -> Any:
        backend = backend_of(cells)
        xp = backend.xp
        if self.form == "lookup":
            return look_up(backend.asarray(self.lookup, np.float64), cells)
        if self.form == "category":
            import pandas as pd

            levels = column.levels.keys if column.levels else []
            if {type(level) for level in levels} not in ({str}, {int}):  # XGBoost takes no others.
                levels = list(map(str, range(len(levels))))
            codes = np.where(cells < len(levels), cells, -1 if self.fill is None else self.fill).astype(np.int64)
            if self.fill is not None:
                levels = [*map(str, levels), _OTHER_LEVEL]
            return pd.Categorical.from_codes(codes, levels, ordered=column.storage == "ordered")
        if column.storage == "number" and column.origin is not None:
            cells = cells + float(column.origin)
        if self.fill is not None:
            cells = xp.where(xp.isnan(cells), self.fill, cells)
        if np.dtype(self.dtype).kind == "f" or bool((cells == xp.floor(cells)).all()):
            return cells.astype(self.dtype, copy=False)
        return cells


class _Accepted(NamedTuple):
    """What an estimator, and another library's sampler before it, can both take. Columns go by position."""

    most_categories: float
    missing: bool
    missing_category: bool
    counts_only: bool
    declared_categorical: set[int]
    monotone: set[int]
    sampler: Any

    @classmethod
    def by(cls, estimator: Any, sampler: Any, names: list[Any]) -> "_Accepted":
        readers = receivers(estimator) + ([] if sampler is None else [sampler])
        most = 0 if is_cuml(estimator) else min(map(settings.most_categories, readers))
        return cls(
            most_categories=most,
            missing=all(map(settings.takes_missing, readers)),
            missing_category=most > 0 or all(is_a(one, HISTOGRAM_BOOSTING | LIGHTGBM | XGBOOST) for one in readers),
            counts_only=any(input_tags(reader).positive_only for reader in readers),
            declared_categorical=settings.declared_categorical(estimator, names),
            monotone=settings.monotone_columns(estimator, names),
            sampler=sampler,
        )

    def as_category(self, j: int, column: Column, n_levels: int) -> bool:
        """Whether a categorical column goes as it is. If its settings could keep no meaning, that is an error."""
        advice: tuple[Part, ...] = ("or encode it yourself and use ", Parameter("preprocessing", "none"), ".")
        if j in self.monotone and is_nominal(column):
            found = f"Column {column.name!r} has a monotone constraint, but its categories have no order."
            raise InputError(
                f"{found} Give their order in ", Parameter("column_kinds"), ", ", *advice, column=column.name
            )
        if j in self.declared_categorical and self.sampler is not None and not self.most_categories:
            found = (
                f"Column {column.name!r} is declared categorical, but {type(self.sampler).__name__} takes only numbers."
            )
            raise InputError(f"{found} Use one of gpuimb's samplers, ", *advice, column=column.name)
        fits = 0 < n_levels <= min(self.most_categories, MAX_LEVELS)
        return j not in self.monotone and (j in self.declared_categorical or fits)


@dataclass(frozen=True)
class ConvertedColumns:
    """The columns one for one, in their order, names and units. Only what the estimator cannot take is converted."""

    schema: Schema
    conversions: list[Conversion]
    as_frame: bool

    @classmethod
    def fit(cls, estimator: Any, sampler: Any, train: LabelledRows, features: Features) -> "ConvertedColumns":
        """`sampler` is another library's, or None. It gets the same columns, so it too must be able to take them."""
        encoded = train.rows.encoded
        names = [column.name for column in encoded.schema.measured]
        accepted = _Accepted.by(estimator, sampler, names)
        sample = train.rows.take(evenly_spaced(len(train), _MEDIAN_ROWS)).encoded
        encodings = iter(features.encodings)
        columns, conversions = [], []
        for j, name in enumerate(settings.acceptable_names(estimator, names)):
            source, column = encoded.schema.measured[j], features.schema.measured[j]
            encoding = next(encodings) if is_nominal(column) else None
            seen = _levels_seen(source, encoded.values[:, j]) if _is_categorical(source) else None
            if seen is not None and accepted.as_category(j, source, len(seen)):
                column = replace(source, levels=Levels.of(seen.values)) if encoding else source
                other = None if accepted.missing_category else len(column.levels or ())
                conversion = Conversion(name, "category", fill=other)
            elif seen is not None and encoding is not None:
                conversion = Conversion(name, "lookup", lookup=_target_encoding(encoding, accepted.counts_only))
            else:
                column = column if encoding is None else as_number(source)
                cells = sample.values[:, j]
                cells = cells if encodes_alike(source, column) else recoder(source, column)(cells)
                fill = None if accepted.missing else _median(cells) + _offset(column)
                conversion = Conversion(name, "number", _dtype(source), fill)
            columns.append(column)
            conversions.append(conversion)

        # An estimator on a GPU that has no use for names takes a matrix that stays there.
        on_gpu = backend_for(estimator).name == "gpu"
        has_categories = any(conversion.form == "category" for conversion in conversions)
        uses_names = not on_gpu or bool(settings.columns_named_by(estimator))
        as_frame = has_categories or (encoded.schema.named and uses_names)
        return cls(with_measured(encoded.schema, columns), conversions, as_frame)

    @property
    def width(self) -> int:
        return len(self.conversions)

    def transform(self, rows: Rows) -> Any:
        """A pandas frame, or a matrix on the rows' device."""
        values = values_under(self.schema, rows.encoded)
        if self.as_frame:
            values = to_host(values)
        elif self.schema.is_plain and not bool(backend_of(values).xp.isnan(values).any()):
            return values
        pairs = enumerate(zip(self.conversions, self.schema.measured, strict=True))
        columns = [conversion.apply(values[:, j], column) for j, (conversion, column) in pairs]
        if not self.as_frame:
            return backend_of(values).xp.stack(columns, axis=1)
        import pandas as pd

        return pd.DataFrame(dict(enumerate(columns))).set_axis([c.name for c in self.conversions], axis=1)


def _is_categorical(column: Column) -> bool:
    """Booleans, and numbers that are ordinal or mark a presence, stay numbers."""
    if column.storage == "ordered":
        return not column.given_order
    return column.kind == "nominal" and column.storage != "boolean"


def _levels_seen(column: Column, codes: Array) -> Levels:
    levels = column.levels or Levels.of([])
    seen = np.flatnonzero(count_levels(codes, len(levels))[: len(levels)])
    return Levels(len(seen), lambda: [levels.values[code] for code in seen])


def _target_encoding(encoding: CategoryEncoding, as_counts: bool) -> list[float]:
    """For an estimator that takes no negative or fractional values, the levels are numbered in the same order."""
    if not as_counts:
        return encoding.log_lift
    known = np.unique(encoding.log_lift[:-2] or [0])
    return np.searchsorted(known, encoding.log_lift).clip(max=len(known) - 1).astype(float).tolist()


def _offset(column: Column) -> float:
    return float(column.origin or 0) if column.storage == "number" else 0.0


def _median(cells: Array) -> float:
    present = np.sort(to_host(cells[cells == cells]))
    return float(present[len(present) // 2]) if len(present) else 0.0


def _dtype(column: Column) -> str:
    if column.storage == "boolean":
        return "bool"
    if column.storage != "number" or column.origin is not None:
        return "float64"
    if column.bits == 32 and column.levels is None:
        return "float32"
    return "int64" if column.least is not None else "float64"


@dataclass(frozen=True)
class UntouchedRows:
    """The rows as the user gave them, for a pipeline or a frozen model."""

    schema: Schema | None
    """The columns that it was fitted on. None for rows that are not a table."""
    library: str | None = None
    """Whose frame it was fitted on: "pandas", "polars" or "pyarrow". New rows are given to it in the same."""
    types: list[str | None] | None = None
    """Each column's Arrow type by name, or "category". A file's columns are given to it in the same."""

    @classmethod
    def fit(cls, rows: Rows, names: list[Any] | None) -> "UntouchedRows":
        """`names` are the columns that it is to get, or None for all."""
        if not rows.is_encoded:
            return cls(None)
        schema = rows.encoded.schema
        parsed = getattr(rows.table, "formats", ())
        by_name = {column.name: _as_given(column, str(column.name) in parsed) for column in schema.columns}
        # LightGBM writes "_" for a space in the names that it keeps, and makes up names for columns that have none.
        spelled = {str(name).replace(" ", "_"): name for name in by_name} | {name: name for name in by_name}
        chosen = [spelled[name] for name in names if name in spelled] if names else []
        if not chosen:
            chosen = list(by_name)
        elif absent := [name for name in names or () if name not in spelled]:
            raise InputError(
                f"The model was fitted on the columns {absent}, which it is not given here.", column=absent[0]
            )
        types = [_type_name(rows.table.column(name)) for name in chosen]
        return cls(replace(schema, columns=tuple(by_name[name] for name in chosen)), _library(rows.table.native), types)

    def transform(self, rows: Rows) -> Any:
        table = rows.table
        if self.schema is None or not (self.schema.named and table.named):
            return table.native
        names = [column.name for column in self.schema.columns]
        return _converted(table.native if names == table.names else table.select(names), self.library)


def _as_given(column: Column, was_parsed: bool) -> Column:
    """Text stays text, and the model keeps no names or account numbers that the user's pipeline does not."""
    if was_parsed:
        return Column(column.name, "nominal", "text", Levels.of([]))
    many = column.kind == "nominal" and column.levels is not None and len(column.levels) > FEW_LEVELS
    return replace(column, levels=Levels.of([])) if many else column


def _type_name(vector: Any) -> str | None:
    import pyarrow as pa

    from gpuimb.tables.arrow import array_of

    try:
        dtype = array_of(vector).type
    except (TypeError, ValueError, OverflowError, pa.ArrowException):  # Objects of several types.
        return None
    return "category" if pa.types.is_dictionary(dtype) else str(dtype)


def _library(native: Any) -> str | None:
    frames = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}
    return next((module for module, name in frames.items() if is_instance(native, module, name)), None)


def _converted(native: Any, library: str | None) -> Any:
    if library is None or library == _library(native):
        return native
    import narwhals.stable.v2 as nw

    frame = nw.from_native(native, eager_only=True)
    return {"pandas": frame.to_pandas, "polars": frame.to_polars, "pyarrow": frame.to_arrow}[library]()
