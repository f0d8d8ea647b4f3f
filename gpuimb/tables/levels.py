"""The distinct values of a column, and codes that point to them."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Backend, backend_of
from gpuimb.backends.fusion import count_true, fused

_FEW_LEVELS = 4
_SAMPLE = 256
_MIDNIGHT = " 00:00:00"
_BOOLEANS = {"True": True, "true": True, "TRUE": True, "False": False, "false": False, "FALSE": False}
_NUMERAL = re.compile(r"[+-]?(\d{1,400}(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)


def _key(value: Any) -> str | int | float:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)


def _spelled_number(text: str) -> int | float | None:
    text = text.strip().lower()
    if not _NUMERAL.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


class Levels:
    """Distinct values, fetched as Python objects only when asked for: an ID column has as many as it has rows."""

    def __init__(self, count: int, load: Callable[[], Sequence[Any]]) -> None:
        self._count = count
        self._load = load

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
        if set(map(type, self.values)) <= {str, int, float}:
            return self.values
        plain = (value.item() if isinstance(value, np.generic) else value for value in self.values)
        return [value if isinstance(value, str | int | float) else _key(value) for value in plain]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = {key: code for code, key in enumerate(self.keys)}
        if codes and str(self.keys[0]).endswith(_MIDNIGHT):  # A file of these categories has only their days.
            return {str(key).removesuffix(_MIDNIGHT): code for key, code in codes.items()} | codes
        return codes

    @cached_property
    def _numerals(self) -> dict[int | float, list[int]]:
        """The codes of the levels that are text, by the number that they spell."""
        numerals: dict[int | float, list[int]] = {}
        for code, key in enumerate(self.keys):
            if isinstance(key, str) and (number := _spelled_number(key)) is not None:
                numerals.setdefault(number, []).append(code)
        return numerals

    @cached_property
    def all_text(self) -> bool:
        return all(issubclass(kind, str) for kind in set(map(type, self.keys)))

    @property
    def all_words(self) -> bool:
        """Whether no level is a number, or spells one."""
        return self.all_text and not self._numerals

    def codes_of(self, other: "Levels") -> np.ndarray:
        """The code here of each level of `other`; one past the last for a level that is not here.

        Failing an equal level, a number or a boolean matches the text that spells it, and the reverse: which of the
        two a reader gives depends on the other rows of the column.
        """
        keys = other.keys
        if len(keys) > _SAMPLE and self.all_text and other.all_text:
            return np.fromiter(map(self._codes.get, keys, repeat(len(self))), dtype=np.int64, count=len(other))
        codes = (self._codes[key] if key in self._codes else self._code_of_respelled(key) for key in keys)
        return np.fromiter(codes, dtype=np.int64, count=len(other))

    def _code_of_respelled(self, key: str | int | float) -> int:
        if isinstance(key, str):
            return len(self) if self.all_text else self._codes.get(_BOOLEANS.get(key, _spelled_number(key)), len(self))
        plainest = str(int(key) if isinstance(key, float) and key.is_integer() else key)
        if isinstance(key, bool):
            plainest = next((word for word in _BOOLEANS if _BOOLEANS[word] is key and word in self._codes), plainest)
        spellings = self._numerals.get(key, [])
        return self._codes.get(plainest, spellings[0] if len(spellings) == 1 else len(self))

    def union(self, other: "Levels") -> "Levels":
        """These levels, then the new ones of `other`."""
        new = [value for key, value in zip(other.keys, other.values, strict=True) if key not in self._codes]
        return Levels.of(self.values + new) if new else self


class Factors(NamedTuple):
    """A column as integer codes into its levels, with -1 for a missing value."""

    codes: Array
    levels: Levels


def factorize(backend: Backend, values: Array, missing: Array | None = None, tick: int = 1) -> Factors:
    """Code an array of numbers or booleans by its sorted distinct values, each multiplied by `tick`."""
    xp = backend.xp
    if missing is None and values.dtype.kind == "b" and len(values):
        n_true = count_true(lambda flags: flags, values)
        distinct = sorted({n_true == len(values), n_true > 0})
        codes = values.astype(np.int8) if len(distinct) == 2 else xp.zeros(len(values), dtype=np.int8)
        return Factors(codes, Levels.of(distinct))
    if missing is None:
        likely = np.unique(backend.to_host(values[:: max(1, len(values) // _SAMPLE)]))
        if 0 < len(likely) <= _FEW_LEVELS and (found := _by_comparison(backend, values, likely)):
            return Factors(found[0], _levels(backend_of(found[1]), found[1], tick))
        missing = xp.isnan(values) if values.dtype.kind == "f" else None
    if missing is None or not bool(missing.any()):
        distinct, codes = xp.unique(values, return_inverse=True)
    else:
        codes = xp.full(len(values), -1)
        distinct, codes[~missing] = xp.unique(values[~missing], return_inverse=True)
    return Factors(codes, _levels(backend, distinct, tick))


def _by_comparison(backend: Backend, values: Array, likely: np.ndarray) -> tuple[Array, np.ndarray] | None:
    """Labels have few values, and a comparison with each is many times quicker than a sort."""

    def compare(values: Array) -> Array:
        """Each value's place in `likely`, or -1."""
        codes = (values == likely[0]).view(np.int8) - np.int8(1)
        for code in range(1, len(likely)):
            codes += (values == likely[code]).view(np.int8) * np.int8(code + 1)
        return codes

    while len(likely) <= _FEW_LEVELS and not (likely != likely).any():
        codes = fused(compare, values)
        if int(codes.min()) >= 0:
            return codes, likely
        likely = np.sort(np.append(likely, backend.to_host(values[codes.argmin()][None])))
    return None


def _levels(backend: Backend, distinct: Array, tick: int) -> Levels:
    def load() -> list[Any]:
        values = backend.to_host(distinct).tolist()
        return values if tick == 1 else [value * tick for value in values]

    return Levels(len(distinct), load)
