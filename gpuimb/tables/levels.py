"""The distinct values of a column, and codes that point to them."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Backend

_FEW_LEVELS = 4
_SAMPLE = 256


def _key(value: Any) -> str | int | float:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)


class Levels:
    """Distinct values, fetched as Python objects only when asked for: an ID column has as many as it has rows."""

    def __init__(self, count: int, load: Callable[[], Sequence[Any]]) -> None:
        self._count, self._load = count, load

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Levels":
        return cls(len(values), lambda: values)

    def __len__(self) -> int:
        return self._count

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels.of, (self.values,)

    @cached_property
    def values(self) -> list[Any]:
        return list(self._load())

    @cached_property
    def keys(self) -> list[str | int | float]:
        """The values in a form that compares across frame types, and that JSON can hold."""
        plain = (value.item() if isinstance(value, np.generic) else value for value in self.values)
        return [value if isinstance(value, str | int | float) else _key(value) for value in plain]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {key: code for code, key in enumerate(self.keys)}

    def codes_of(self, other: "Levels") -> np.ndarray:
        """The code here of each level of `other`; one past the last for a level that is not here."""
        return np.array([self._codes.get(key, len(self)) for key in other.keys], dtype=np.int64)

    def union(self, other: "Levels") -> "Levels":
        """These levels, then the new ones of `other`."""
        new = np.flatnonzero(self.codes_of(other) == len(self))
        return Levels.of(self.values + [other.values[i] for i in new]) if len(new) else self


class Factors(NamedTuple):
    """A column as integer codes into its levels, with -1 for a missing value."""

    codes: Array
    levels: Levels


def factorize(backend: Backend, values: Array, missing: Array | None = None, tick: int = 1) -> Factors:
    """Code an array of numbers or booleans by its sorted distinct values, each multiplied by `tick`."""
    xp = backend.xp
    if missing is None:
        likely = xp.unique(values[:: max(1, len(values) // _SAMPLE)])
        if 0 < len(likely) <= _FEW_LEVELS and (found := _by_comparison(backend, values, likely)):
            return Factors(found[0], _levels(backend, found[1], tick))
        missing = xp.isnan(values) if values.dtype.kind == "f" else None
    if missing is None or not bool(missing.any()):
        distinct, codes = xp.unique(values, return_inverse=True)
    else:
        codes = xp.full(len(values), -1)
        distinct, codes[~missing] = xp.unique(values[~missing], return_inverse=True)
    return Factors(codes, _levels(backend, distinct, tick))


def _by_comparison(backend: Backend, values: Array, likely: Array) -> tuple[Array, Array] | None:
    """Labels have few values, and a comparison with each is many times quicker than a sort."""
    xp = backend.xp
    while len(likely) <= _FEW_LEVELS and not bool((likely != likely).any()):
        seen, codes = values == likely[0], xp.zeros(len(values), dtype=np.int8)
        for code in range(1, len(likely)):
            match = values == likely[code]
            seen |= match
            codes += match.view(np.int8) * np.int8(code)
        if bool(seen.all()):
            return codes, likely
        likely = xp.sort(xp.concatenate([likely, values[xp.argmin(seen)][None]]))
    return None


def _levels(backend: Backend, distinct: Array, tick: int) -> Levels:
    def load() -> list[Any]:
        values = backend.to_host(distinct).tolist()
        return values if tick == 1 else [value * tick for value in values]

    return Levels(len(distinct), load)
