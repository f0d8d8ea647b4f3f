"""How one column's cells become floats, and how floats become cells again."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.backends.subnormals import convert
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.tables.levels import Factors, Levels
from gpuimb.tables.local_times import DAY, local_unit, round_locally
from gpuimb.tables.table import Decimals, NewCells, Numbers, Storage, Table

KINDS = ("numeric", "nominal", "ordinal", "rank", "asymmetric", "ignore")
_INFERRED = {"number": "numeric", "time": "numeric", "ordered": "ordinal"}
_SECOND = 10**9
_GRAINS = (86_400 * _SECOND, 3_600 * _SECOND, 60 * _SECOND, _SECOND, 10**6, 10**3, 1)
_EXACT_IN_FLOAT64 = 2**53


@dataclass(frozen=True)
class Column:
    """A column's kind, and what was learned in order to encode it.

    A level becomes its code. A number stays as it is, but for integers too large for float64 and for times: these
    count `grain`s from `origin`, both exact, so that nothing is lost before a difference is taken.
    """

    name: Hashable
    kind: str
    storage: Storage
    levels: Levels | None = None
    origin: int | None = None
    grain: int = 1
    """For times, the coarsest round number of nanoseconds that divides them all, so that dates stay dates."""
    digits: int | None = None
    """For decimals, the places after the point."""
    bits: int = 64
    """The width of the narrowest float that holds every value."""
    least: int | None = None
    """For 64-bit integers, the lowest: the origin, should another part of the table turn out to need one."""
    given_order: bool = False
    """Whether the user listed the levels."""
    zone: str | None = None
    local_unit: int = 0
    """For times in a zone, the seconds in a day or an hour if all start one there. Only new rows depend on these."""

    @classmethod
    def fit(cls, table: Table, j: int, kind: Any = None) -> "Column":
        """Learn column `j`. `kind` is one of KINDS, an ordinal's levels from low to high, or None to infer."""
        name = table.names[j]
        storage = table.storage(j)
        if kind is not None and not isinstance(kind, str) and isinstance(kind, Iterable):
            kind = list(kind)
            if len(set(kind)) < len(kind):
                raise InputError(f"The order of levels given for column {name!r} repeats a level.", column=name)
            return cls(name, "ordinal", storage, Levels.of(kind), bits=32, given_order=True)
        kind = _INFERRED.get(storage, "nominal") if kind is None else kind
        if kind not in KINDS:
            raise InputError(
                f"Column {name!r} was given the kind {kind!r}. The kinds are {', '.join(KINDS)}.", column=name
            )
        if kind == "ignore":
            return cls(name, kind, storage)
        if storage == "other":
            raise InputTypeError(
                f"Column {name!r} holds lists, records or values of another type that gpuimb cannot measure. "
                "Drop it, or pass ",
                Parameter("column_kinds", {name: "ignore"}),
                ".",
                column=name,
            )
        if storage == "text" and kind in ("numeric", "ordinal", "rank"):
            raise InputTypeError(
                f"Column {name!r} holds text or unordered categories, so it cannot be {kind}. Convert it to numbers, "
                "or give its levels in order: ",
                Parameter("column_kinds", {name: ["low", "high"]}),
                ".",
                column=name,
            )
        if kind in ("numeric", "rank") and storage != "ordered":
            column = cls(name, kind, storage)
            return column if storage == "empty" else column._fit_numbers(table, j)
        levels = Levels.of([False, True]) if storage == "boolean" else table.factors(j).levels
        if kind == "asymmetric":
            if storage == "time" or not all(isinstance(key, int | float) for key in levels.keys):
                raise InputTypeError(
                    f"Column {name!r} cannot be asymmetric: that needs 0 or False to mark an absence.", column=name
                )
            levels = Levels.of([0]).union(levels)
        return cls(
            name, "ordinal" if kind == "numeric" else kind, storage, levels, bits=32 if len(levels) < 2**24 else 64
        )

    def _fit_numbers(self, table: Table, j: int) -> "Column":
        values, missing, tick, digits = table.numbers(j)
        if values.dtype == np.float64 and digits is None:
            return self
        if values.dtype.kind == "f":
            return replace(self, digits=digits, bits=min(64, 8 * values.itemsize))
        if self.storage != "time" and values.itemsize < 8:
            return replace(self, bits=32 if values.itemsize <= 2 else 64)
        present = values if missing is None else values[~missing]
        if not len(present):
            return (
                replace(self, grain=_GRAINS[0])._fit_zone(table, j, present, tick) if self.storage == "time" else self
            )
        low = int(present.min())
        if self.storage != "time":
            return replace(self, least=low, origin=low if max(-low, int(present.max())) > _EXACT_IN_FLOAT64 else None)
        present = present.astype(np.int64, copy=False)
        grain = next(
            grain
            for grain in _GRAINS
            if grain <= tick or not any(bool((part % (grain // tick)).any()) for part in (present[:64], present))
        )
        return replace(self, origin=low * tick, grain=grain)._fit_zone(table, j, present, tick)

    def _fit_zone(self, table: Table, j: int, ticks: Array, tick: int) -> "Column":
        zone = table.time_zone(j)
        if zone is None or zone == "UTC" or self.grain < _SECOND:
            return self
        seconds = table.backend.to_host(ticks).astype(np.int64, copy=False) // (_SECOND // tick)
        return replace(self, zone=zone, local_unit=local_unit(seconds, zone))

    def merge(self, other: "Column") -> "Column":
        """The column that covers this one's cells and another table's."""
        if self.storage == "empty" or other.storage == "empty":
            return other if self.storage == "empty" else self
        if (self.levels is None) != (other.levels is None):
            raise InputTypeError(
                f"Column {self.name!r} holds {self.storage} values in some rows, and {other.storage} values in others. "
                "Give it one type.",
                column=self.name,
            )
        levels = self.levels
        if levels is not None and other.levels is not None and not self.given_order:
            if self.storage == "ordered" and self.kind == "ordinal" and not set(other.levels.keys) <= set(levels.keys):
                raise ValueError(f"The ordered categories of column {self.name!r} must be the same throughout.")
            if self.kind not in ("ordinal", "rank"):
                levels = levels.union(other.levels)
            elif self.storage not in ("text", "ordered") and levels.keys != other.levels.keys:
                levels = Levels.of(sorted(levels.union(other.levels).values))
        origins = [column.origin for column in (self, other) if column.origin is not None]
        lows = [column.least for column in (self, other) if column.least is not None]
        return replace(
            self,
            levels=levels,
            origin=min(origins + lows) if origins else None,
            least=min(lows, default=None),
            grain=min(self.grain, other.grain),
            local_unit=min(self.local_unit, other.local_unit),
            digits=max((column.digits for column in (self, other) if column.digits is not None), default=None),
            bits=max(self.bits, other.bits),
        )

    def encode(self, table: Table, j: int) -> Array:
        """The cells as numbers that float64 holds exactly, with NaN where missing. It may be a view of the table."""
        xp = table.backend.xp
        if self.levels is not None and self.storage == "text" and (factors := table.object_factors(j)) is not None:
            return self._encode_levels(table, j, self.levels, factors)
        storage = table.storage(j)
        if self.levels is not None and storage != "other":
            return self._encode_levels(table, j, self.levels, table.factors(j))
        if self.storage == "number" and storage in ("text", "ordered"):
            return self._encode_categories_of_numbers(table, j)
        comparable = {self.storage, storage} <= {"number", "boolean"} or storage == self.storage
        if not comparable:
            if storage != "other" and not bool((table.factors(j).codes >= 0).any()):
                return xp.full(table.n_rows, np.nan, dtype=np.float32)
            raise self._changed(storage)
        if storage == "empty":
            return xp.full(table.n_rows, np.nan, dtype=np.float32)
        values, missing, tick, _ = table.numbers(j)
        if values.dtype.kind == "f":
            return values if self.origin is None else values.astype(np.float64) - float(self.origin)
        if self.origin is not None:
            values = self._count_from_origin(values, self.origin, tick)
        return values if missing is None else xp.where(missing, np.nan, values.astype(np.float64))

    def _changed(self, storage: Storage) -> InputTypeError:
        return InputTypeError(
            f"Column {self.name!r} held {self.storage} values before, and now holds {storage} values.", column=self.name
        )

    def _encode_categories_of_numbers(self, table: Table, j: int) -> Array:
        """Categories that are numbers come back from a file as plain numbers, so a model may have learned them so."""
        codes, found = table.factors(j)
        origin = self.origin or 0
        # A missing value's code, -1, takes the last entry.
        lookup = [np.nan if isinstance(key, str) else key - origin for key in (*found.keys, np.nan)]
        values = table.backend.asarray(np.array(lookup, np.float64)).take(codes)
        if bool((table.backend.xp.isnan(values) & (codes >= 0)).any()):
            raise self._changed(table.storage(j))
        return values

    def _encode_levels(self, table: Table, j: int, levels: Levels, factors: Factors) -> Array:
        codes, found = factors
        if found is levels:
            if not len(codes) or int(codes.min()) >= 0:
                return codes
            recode = np.arange(len(levels))
        else:
            recode = levels.codes_of(found)
            if len(found) and 0 < len(levels) == recode[0] == recode.min() and self._is_other_type(levels, found):
                raise self._changed(table.storage(j))
        # A missing value's code, -1, takes the last entry.
        lookup = np.empty(len(recode) + 1, np.float32 if self.bits == 32 else np.float64)
        lookup[:-1] = recode
        lookup[-1] = np.nan
        encoded = table.backend.asarray(lookup).take(codes)
        if self.kind in ("ordinal", "rank") and bool((unknown := encoded == len(levels)).any()):
            value = found.values[int(codes[unknown.argmax()])]
            raise InputError(
                f"Column {self.name!r} holds {value!r}, which has no place in the order of its levels.",
                column=self.name,
            )
        return encoded

    def _is_other_type(self, levels: Levels, unknown: Levels) -> bool:
        """Whether levels, none of which is known, are numbers where there were only words, or the reverse."""
        if self.storage in ("text", "ordered"):
            return not any(isinstance(key, str) for key in unknown.keys) and levels.all_words
        return unknown.all_text and not levels.all_text

    @property
    def rounds_locally(self) -> bool:
        """Whether a whole number of grains may still be off the local midnight, or hour, that all the times keep."""
        return self.origin is not None and (self.local_unit == DAY or self.local_unit * _SECOND > self.grain)

    def round_locally(self, counts: np.ndarray) -> np.ndarray:
        """Move encoded times to the nearest local midnight or hour. That may leave a fraction of a grain."""
        assert self.zone is not None
        assert self.origin is not None
        origin = self.origin // _SECOND
        grain = self.grain // _SECOND
        seconds = origin + np.rint(np.nan_to_num(counts) * grain).astype(np.int64)
        seconds = round_locally(seconds, self.zone, self.local_unit)
        return np.where(np.isnan(counts), np.nan, seconds // grain - origin // grain + seconds % grain / grain)

    def _count_from_origin(self, values: Array, origin: int, tick: int) -> Array:
        values = values if values.itemsize == 8 else values.astype(np.int64)
        if tick >= self.grain:
            return _minus(values, origin // tick) * (tick // self.grain) - origin % tick // self.grain
        ticks = self.grain // tick
        grains = values // ticks
        return _minus(grains, origin // self.grain) + (values - grains * ticks) / ticks

    def decode(self, table: Table, j: int, values: Array, parents: tuple[Array, Array]) -> NewCells:
        """Turn new values, each between those of two rows of the table, into cells like column `j`'s."""
        if self.storage == "number" and self.levels is None and self.origin is None:
            like = table.numbers(j)
            if like.values.dtype.kind == "f" and like.digits is None:
                return Numbers(convert(values, like.values.dtype))
        xp = table.backend.xp
        missing = xp.isnan(values)
        missing = missing if bool(missing.any()) else None
        filled = values if missing is None else xp.where(missing, 0, values)
        if self.levels is not None and self.storage in ("text", "ordered"):
            return Factors((values if missing is None else xp.where(missing, -1, values)).astype(np.int64), self.levels)
        like = table.numbers(j)
        dtype = like.values.dtype
        if self.levels is not None:
            levels = self.levels.values if like.tick == 1 else [level // like.tick for level in self.levels.values]
            filled = table.backend.asarray(np.array(levels or [0], dtype=dtype))[filled.astype(np.int64)]
            values = filled if missing is None or dtype.kind != "f" else xp.where(missing, np.nan, filled)
        elif self.origin is not None and dtype.kind == "f":  # Only other rows, in another partition, are that large.
            values = values + float(self.origin)
        elif self.origin is not None and self.rounds_locally:
            seconds = xp.rint(filled * (self.grain // _SECOND))
            filled = replace(self, grain=_SECOND)._back_from_origin(xp, seconds, self.origin, like, parents)
        elif self.origin is not None:
            filled = self._back_from_origin(xp, filled, self.origin, like, parents)
        if like.digits is not None:
            return Decimals(like._replace(values=values.astype(dtype, copy=False), digits=self.digits), parents)
        if dtype.kind == "f":
            return like._replace(values=convert(values, dtype))
        return like._replace(values=filled.astype(dtype, copy=False), missing=missing)

    def _back_from_origin(
        self, xp: Any, counts: Array, origin: int, like: Numbers, parents: tuple[Array, Array]
    ) -> Array:
        # Unsigned arithmetic wraps, and so spans the whole of either 64-bit type.
        start = np.uint64(origin // like.tick % 2**64)
        first, second = (like.values[rows].astype(np.int64).view(np.uint64) - start for rows in parents)
        if like.missing is not None:
            first = xp.where(like.missing[parents[0]], second, first)
            second = xp.where(like.missing[parents[1]], first, second)
        steps = xp.minimum(counts, 2.0**64 - 2048).astype(np.uint64) * np.uint64(max(1, self.grain // like.tick))
        # Past 2**53 a count is rounded, and might land just outside its parents.
        steps = xp.minimum(xp.maximum(steps, xp.minimum(first, second)), xp.maximum(first, second))
        return (steps + start).view(np.int64)


def _minus(integers: Array, origin: int) -> Array:
    """A difference of 64-bit integers in float64, rounded once and never overflowing."""
    if integers.dtype == np.int64 and len(integers):
        extremes = int(integers.min()) - origin, int(integers.max()) - origin, origin
        if max(map(abs, extremes)) < 2**63:
            return (integers - origin).astype(np.float64)
    high = (integers >> 32).astype(np.float64) - float(origin >> 32)
    return high * 2.0**32 + ((integers & 0xFFFFFFFF).astype(np.float64) - float(origin & 0xFFFFFFFF))
