"""What each column was like in training, and warnings for new rows that are plainly unlike it."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import reduce
from operator import eq
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.counting import bincount
from gpuimb.backends.threads import slices
from gpuimb.errors import InputWarning
from gpuimb.models.categories import FEW_LEVELS, count_levels
from gpuimb.models.features import is_nominal
from gpuimb.models.outliers import BATCH_CELLS, DistinctValues
from gpuimb.models.rows import evenly_spaced
from gpuimb.tables import Column, Encoded, Schema, Table
from gpuimb.tables.bounds import find_bounds

_SAMPLE_ROWS = 2_000
_MIN_ROWS = 5
_BLANK = 0.9
_EXAMPLES = 3
_MOST = 0.75
_FEW_VALUES = 10


@dataclass(frozen=True)
class ColumnProfile:
    missing: float | None = None
    """The share of missing values."""
    low: float | None = None
    high: float | None = None
    """The range of the encoded values, rounded outward so that it is no row's own value."""
    all_levels_known: bool = False


_NO_PROFILE = ColumnProfile()


def _without_outliers(sample: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Each column's two bounds, less a few values far from the rest: one mistyped value would hide a change of unit."""
    distinct = DistinctValues.of_sorted(np.sort(np.hstack([sample.T, bounds]), axis=1))
    core = distinct.core()
    low, high = distinct.at(core.first), distinct.at(core.last)
    is_most = ((sample >= low) & (sample <= high)).sum(axis=0) >= _MOST * (~np.isnan(sample)).sum(axis=0)
    is_trimmed = is_most & (core.last - core.first >= _FEW_VALUES)
    return np.where(is_trimmed[:, None], np.column_stack([low, high]), bounds)


def profile_columns(encoded: Encoded) -> dict[Hashable, ColumnProfile]:
    values = encoded.values
    found = {}
    # Its own bounds would refuse infinite values, which a user's pipeline may take.
    bounds = vars(encoded).get("bounds") or find_bounds(values)
    sample = to_host(values[backend_of(values).asarray(evenly_spaced(len(values), _SAMPLE_ROWS))])
    missing = np.isnan(sample).mean(axis=0).tolist()
    sample = np.where(np.isfinite(sample), sample, np.nan)
    ranges = np.column_stack([bounds.low, bounds.high]).astype(np.float64)
    is_bounded = np.isfinite(bounds.low) & np.isfinite(bounds.high)
    ranges[~is_bounded] = np.nan
    for batch in slices(len(ranges), max(1, BATCH_CELLS // len(sample))):
        ranges[batch] = _without_outliers(sample[:, batch], ranges[batch])
    for j, (column, (low, high)) in enumerate(zip(encoded.schema.measured, ranges.tolist(), strict=True)):
        if column.levels is not None:
            seen = np.count_nonzero(count_levels(values[:, j], len(column.levels))[:-1])
            found[column.name] = ColumnProfile(
                missing[j], all_levels_known=is_nominal(column) and bool(seen <= FEW_LEVELS)
            )
        elif not is_bounded[j] or not np.isfinite(high - low):
            found[column.name] = ColumnProfile(missing[j])
        else:
            step = 10 ** (np.floor(np.log10(high - low or abs(high) or 1)) - 2)
            found[column.name] = ColumnProfile(missing[j], (low // step - 1) * step, (high // step + 2) * step)
    return found


@dataclass
class _UnknownLevels:
    n_rows: int = 0
    examples: list[Any] = field(default_factory=list)


def may_warn(encoded: Encoded) -> bool:
    """Of a few rows by themselves, only an unknown level can be told."""
    if len(encoded.values) >= _MIN_ROWS:
        return True
    unknown_codes = [None if column.levels is None else len(column.levels) for column in encoded.schema.measured]
    return any(any(map(eq, row, unknown_codes)) for row in to_host(encoded.values).tolist())


class Drift:
    """How new rows differ from the training rows. It counts over any number of tables, and then warns of them all."""

    def __init__(self, schema: Schema, profiles: dict[Hashable, ColumnProfile]) -> None:
        self._schema = schema
        self._profiles = [profiles.get(column.name, _NO_PROFILE) for column in schema.measured]
        self._n_rows = 0
        self._missing = np.zeros(len(self._profiles), np.int64)
        self._outside = np.zeros(len(self._profiles), np.int64)
        self._unknown: dict[int, _UnknownLevels] = {}

    def count(self, table: Table, encoded: Encoded) -> None:
        ranges = np.array(list(map(_usual_range, self._schema.measured, self._profiles)))
        missing, outside = _count_missing_and_outside(encoded.values, ranges)
        self._n_rows += table.n_rows
        self._missing += missing
        self._outside += outside
        with_unknown = [j for j in outside.nonzero()[0].tolist() if is_nominal(self._schema.measured[j])]
        positions = self._schema.positions(table) if with_unknown else []
        for j in with_unknown:
            self._count_unknown(j, table, positions[j])

    def _count_unknown(self, j: int, table: Table, position: int) -> None:
        known = self._schema.measured[j].levels
        assert known is not None
        codes, levels = table.factors(position)
        unknown = np.flatnonzero(known.codes_of(levels) == len(known))
        if not self._profiles[j].all_levels_known:
            # New values are normal among many levels, but not respellings of known ones.
            folded = {str(key).strip().casefold() for key in known.keys}
            unknown = np.array([code for code in unknown if str(levels.keys[code]).strip().casefold() in folded], int)
        if not len(unknown):
            return
        rows = to_host(bincount(codes.astype(np.int64) + 1, minlength=len(levels) + 1))[1:][unknown]
        if rows.any():
            found = self._unknown.setdefault(j, _UnknownLevels())
            found.n_rows += int(rows.sum())
            examples = [levels.keys[code] for code in unknown[rows > 0][:_EXAMPLES]]
            found.examples = list(dict.fromkeys(found.examples + examples))[:_EXAMPLES]

    def warn(self) -> None:
        """Warn, by name, of each column that has unknown levels, has gone blank, or has left its training range."""
        for j, column in enumerate(self._schema.measured):
            if found := self._change_in(j) or self._unknown_in(j):
                warnings.warn(InputWarning(f"Column {column.name!r} {found}", column=column.name), stacklevel=5)

    def _change_in(self, j: int) -> str | None:
        if self._n_rows < _MIN_ROWS:
            return None
        profile = self._profiles[j]
        missing = int(self._missing[j]) / self._n_rows
        usual = 1.0 if profile.missing is None else profile.missing
        # The usual share is known only from a sample, so more rows than that are no stronger evidence.
        chance = usual ** (missing * min(self._n_rows, _SAMPLE_ROWS))
        if missing >= _BLANK > usual and missing > (1 + usual) / 2 and chance < 1e-3:
            return f"is missing in {missing:.0%} of these rows, against {usual:.0%} in training."
        present = self._n_rows - int(self._missing[j])
        outside = int(self._outside[j]) / max(present, 1)
        if profile.low is not None and outside > 0.5 and present >= _MIN_ROWS:
            found = f"lies outside its training range in {outside:.0%} of its values."
            is_date = self._schema.measured[j].storage == "time"
            advice = "Later dates always will, so consider fitting without it." if is_date else "Check its unit."
            return f"{found} The model has learned nothing there. {advice}"
        return None

    def _unknown_in(self, j: int) -> str | None:
        found, known = self._unknown.get(j), self._schema.measured[j].levels
        if found is None or known is None:
            return None
        listed = [repr(key) for key in known.keys[:_EXAMPLES]]
        if len(known) > _EXAMPLES:
            listed.append("...")
        return (
            f"has values that the model was not trained on in {found.n_rows:,} of {self._n_rows:,} rows, such as "
            f"{', '.join(map(repr, found.examples))}. They count as unknown. It knows {', '.join(listed) or 'none'}."
        )


def _usual_range(column: Column, profile: ColumnProfile) -> tuple[float, float]:
    """Of the encoded values. An unknown level has the code after the last."""
    if profile.low is not None and profile.high is not None:
        return profile.low, profile.high
    return -np.inf, len(column.levels) - 1 if is_nominal(column) and column.levels is not None else np.inf


def _count_missing_and_outside(values: Array, ranges: np.ndarray) -> np.ndarray:
    backend = backend_of(values)
    limits = backend.asarray(ranges)
    counts = []

    def count(batch: slice) -> None:
        columns = values[batch].T.astype(np.float64, order="C")
        marks = backend.xp.empty((2, *columns.shape), bool)
        marks[0] = backend.xp.isnan(columns)
        marks[1] = (columns < limits[:, :1]) | (columns > limits[:, 1:])
        counts.append(backend.to_host(marks.sum(axis=2, dtype=np.int32)))

    backend.for_batches(count, len(values), values.shape[1] * (2 if backend.name == "cpu" else 16))
    return reduce(np.add, counts)
