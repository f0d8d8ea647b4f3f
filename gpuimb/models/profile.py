"""What each column was like in training, and warnings for new rows that are plainly unlike it."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gpuimb.backends import backend_of, to_host
from gpuimb.errors import InputWarning
from gpuimb.models.categories import FEW_LEVELS, count_levels
from gpuimb.models.features import is_nominal
from gpuimb.tables import Column, Encoded, Table
from gpuimb.tables.bounds import find_bounds

_SAMPLE_ROWS = 2_000
_MIN_ROWS = 5
_BLANK = 0.9


@dataclass(frozen=True)
class ColumnProfile:
    missing: float | None = None
    """The share of missing values."""
    low: float | None = None
    high: float | None = None
    """The range of the encoded values, rounded outward so that it is no row's own value."""
    all_levels_known: bool = False


def _sample(encoded: Encoded) -> Encoded:
    return Encoded(encoded.values[:: max(1, len(encoded.values) // _SAMPLE_ROWS)], encoded.schema)


def profile_columns(encoded: Encoded) -> dict[Hashable, ColumnProfile]:
    values, found = encoded.values, {}
    # Its own bounds would refuse infinite values, which a user's pipeline may take.
    bounds = vars(encoded).get("bounds") or find_bounds(values)
    missing = to_host(backend_of(values).xp.isnan(_sample(encoded).values).mean(axis=0)).tolist()
    for j, column in enumerate(encoded.schema.measured):
        low, high = float(bounds.low[j]), float(bounds.high[j])
        if column.levels is not None:
            seen = np.count_nonzero(count_levels(values[:, j], len(column.levels))[:-1])
            found[column.name] = ColumnProfile(
                missing[j], all_levels_known=is_nominal(column) and bool(seen <= FEW_LEVELS)
            )
        elif not np.isfinite(high - low):
            found[column.name] = ColumnProfile(missing[j])
        else:
            step = 10 ** (np.floor(np.log10(high - low or abs(high) or 1)) - 2)
            found[column.name] = ColumnProfile(missing[j], (low // step - 1) * step, (high // step + 2) * step)
    return found


def warn_of_changes(table: Table, encoded: Encoded, profiles: dict[Hashable, ColumnProfile]) -> None:
    """Warn, by name, of each column that has unknown levels, has gone blank, or has left its training range."""
    schema = encoded.schema
    sample = to_host(_sample(encoded).values) if table.n_rows >= _MIN_ROWS else None
    for j, (column, position) in enumerate(zip(schema.measured, schema.positions(table), strict=True)):
        profile = profiles.get(column.name, ColumnProfile())
        found = None if sample is None else _change_in(sample[:, j], profile)
        if found is None and is_nominal(column):
            found = _unknown_levels(table, position, column, profile.all_levels_known)
        if found is not None:
            warnings.warn(InputWarning(f"Column {column.name!r} {found}", column=column.name), stacklevel=5)


def _change_in(cells: np.ndarray, profile: ColumnProfile) -> str | None:
    missing = np.isnan(cells).mean()
    usual = 1.0 if profile.missing is None else profile.missing
    if missing >= _BLANK and missing > (1 + usual) / 2 and usual ** (missing * len(cells)) < 1e-3:
        return f"is missing in {missing:.0%} of these rows, against {usual:.0%} in training."
    outside = 0 if profile.low is None else ((cells < profile.low) | (cells > profile.high)).mean()
    if outside > 0.5:
        return f"lies outside its training range in {outside:.0%} of these rows. The model has learned nothing there."
    return None


def _unknown_levels(table: Table, j: int, column: Column, all_known: bool) -> str | None:
    known = column.levels
    if known is None or table.storage(j) == "other":
        return None
    codes, levels = table.factors(j)
    unknown = np.flatnonzero(known.codes_of(levels) == len(known))
    if not all_known:
        # New values are normal among many levels, but not respellings of known ones.
        folded = {str(key).strip().casefold() for key in known.keys}
        unknown = np.array([code for code in unknown if str(levels.keys[code]).strip().casefold() in folded], int)
    if not len(unknown):
        return None
    rows = to_host(table.backend.xp.bincount(codes.astype(np.int64) + 1, minlength=len(levels) + 1))[1:][unknown]
    if not rows.any():
        return None
    examples = ", ".join(repr(levels.keys[code]) for code in unknown[rows > 0][:3])
    listed = ", ".join([*map(repr, known.keys[:3]), *(["..."] if len(known) > 3 else [])])
    return (
        f"has values that the model was not trained on in {rows.sum():,} of {table.n_rows:,} rows, such as {examples}. "
        f"They count as unknown. It knows {listed or 'none'}."
    )
