"""Turn every form of `sampling_strategy` into exact counts, by class code."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpuimb.errors import InputError, Parameter, Part, PythonOnly
from gpuimb.tables import Labels

OVER = "over-sampling"
UNDER = "under-sampling"
CLEAN = "clean-sampling"
NONE = "bypass"
_NUMBER = r"\s*(\d+\.?\d*|\.\d+)\s*"
_STRATEGY = Parameter("sampling_strategy")
_GROUPS = ("auto", "minority", "majority", "not minority", "not majority", "all")


@dataclass(frozen=True)
class Percent:
    """A strategy that adds rows to each class but the largest, as a percentage of those it has."""

    percent: float

    def __post_init__(self) -> None:
        if not isinstance(self.percent, Real) or not 0 <= self.percent < math.inf:
            raise ValueError(f"An amount must be a percentage, such as 200, not {self.percent!r}.")

    def of(self, labels: Labels, classes: Iterable[int]) -> dict[int, int]:
        return {code: round(int(labels.counts[code]) * self.percent / 100) for code in classes}


def _group(name: str, counts: np.ndarray, kind: str) -> list[int]:
    name = ("not majority" if kind == OVER else "not minority") if name == "auto" else name
    if name == ("majority" if kind == OVER else "minority"):
        raise InputError(Parameter("sampling_strategy", name), f" cannot be used for {kind}.")
    singled_out = int(counts.argmin() if name.endswith("minority") else counts.argmax())
    if name in ("minority", "majority"):
        return [singled_out]
    return [code for code in range(len(counts)) if name == "all" or code != singled_out]


def read_ratio(strategy: Any) -> tuple[float, float] | None:
    """If `strategy` is a ratio: minority rows per majority row, and what to add to a count before rounding it down."""
    rounding = 0.5
    if isinstance(strategy, Real) and not isinstance(strategy, bool):
        majority, minority = 1.0, float(strategy)
        rounding = 1e-6  # Round down, as imbalanced-learn does, but not on account of a float's last bit.
    elif isinstance(strategy, str) and (match := re.fullmatch(f"{_NUMBER}:{_NUMBER}", strategy)):
        majority, minority = float(match[1]), float(match[2])
    elif isinstance(strategy, str) and (match := re.fullmatch(f"{_NUMBER}%", strategy)):
        majority, minority = 100 - float(match[1]), float(match[1])
    else:
        return None
    if not (majority > 0 and 0 < minority < math.inf):
        raise InputError(Parameter("sampling_strategy", strategy), " must leave both classes a share above zero.")
    return minority / majority, rounding


def _from_mapping(wanted: Mapping[Any, Any], labels: Labels, kind: str) -> dict[int, int]:
    totals = {}
    for label, total in wanted.items():
        code = labels.code_of(label)
        have = int(labels.counts[code])
        if not isinstance(total, Integral) or int(total) < 0:
            raise InputError(_STRATEGY, f" asks for {total!r} rows of class {label!r}, which is not a count.")
        if int(total) < have if kind == OVER else int(total) > have:
            raise InputError(
                _STRATEGY,
                f" asks for {total:,} rows of class {label!r}, which has {have:,}. "
                f"A sampler for {kind} can only {'add' if kind == OVER else 'remove'} rows.",
            )
        totals[code] = int(total)
    return totals


def resolve(strategy: Any, labels: Labels, kind: str, y: Any) -> dict[int, int]:
    """For each class that is targeted: the rows to add (OVER), the rows to keep (UNDER), or the fewest (CLEAN)."""
    if kind == OVER and isinstance(strategy, Percent):
        return strategy.of(labels, _group("auto", labels.counts, kind))
    strategy = strategy(y) if callable(strategy) else strategy
    counts = labels.counts
    ratio = read_ratio(strategy)
    most, fewest = int(counts.max()), int(counts.min())
    if isinstance(strategy, str) and strategy in _GROUPS:
        totals = dict.fromkeys(_group(strategy, counts, kind), most if kind == OVER else fewest)
    elif kind == CLEAN and isinstance(strategy, list | tuple):
        totals = dict.fromkeys(map(labels.code_of, strategy), 0)
    elif kind != CLEAN and isinstance(strategy, Mapping):
        totals = _from_mapping(strategy, labels, kind)
    elif kind != CLEAN and ratio is not None:
        total = math.floor(min(2**62, most * ratio[0] if kind == OVER else fewest / ratio[0]) + ratio[1])
        totals = dict.fromkeys(_group("auto", counts, kind), max(1, total))
    else:
        forms: list[Part] = ["a ratio (0.5, '60:40', '10%'), ", PythonOnly("a dict by class, a function of y, "), "or "]
        if kind == CLEAN:
            forms = [PythonOnly("a list of classes, a function of y, or ")]
        groups = f"one of {', '.join(map(repr, _GROUPS))}; not {strategy!r}."
        raise InputError(_STRATEGY, f" for {kind} must be ", *forms, groups)
    if kind == CLEAN:
        return dict.fromkeys(sorted(totals), fewest)
    have = {code: int(counts[code]) for code in sorted(totals)}
    return {code: max(0, totals[code] - n) if kind == OVER else min(n, totals[code]) for code, n in have.items()}
