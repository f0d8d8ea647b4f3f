"""Every measure of a confusion matrix, defined once: for a point, a table, a criterion and a scorer alike."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from math import inf, nan
from operator import add
from typing import Any, TypeAlias

from gpuimb.backends import backend_of

Values: TypeAlias = Any
"""A number, or an array with one per threshold."""
LARGEST = 1e100
"""Costs and total weights stay below this, so that no product of them overflows."""


@dataclass(frozen=True, eq=False)
class Counts:
    """A confusion matrix, or one per threshold: the flagged rows of each class, and the classes' sizes."""

    tp: Values
    fp: Values
    positives: float
    negatives: float

    @property
    def fn(self) -> Values:
        return self.positives - self.tp

    @property
    def tn(self) -> Values:
        return self.negatives - self.fp

    @property
    def total(self) -> float:
        return self.positives + self.negatives


Formula: TypeAlias = Callable[[Counts], Values]
HIGHER, NEITHER, LOWER = 1, 0, -1


@dataclass(frozen=True)
class Measure:
    """A named function of `Counts`."""

    name: str
    direction: int
    """Which values are better: HIGHER, LOWER or NEITHER."""
    formula: Formula
    aliases: tuple[str, ...] = ()
    monotone: bool = False
    """A further false alarm never improves it, so its best cutoff is at a positive's score, or flags nobody."""
    cells: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    """For a proportion, the cells that it counts, and the other cells in its denominator. It has a Wilson interval."""
    ratio_of: "tuple[Measure, Measure] | None" = None
    """For a likelihood ratio, its two proportions. It has an interval by the log method."""

    def __call__(self, counts: Counts) -> Values:
        return self.formula(counts)

    @property
    def has_interval(self) -> bool:
        return self.cells is not None or self.ratio_of is not None


def ratio(top: Values, bottom: Values) -> Values:
    """Divide, with NaN where the divisor is 0."""
    if getattr(bottom, "ndim", 0) == 0:
        return top / (float(bottom) or nan)
    return top / backend_of(bottom).xp.where(bottom == 0, nan, bottom)


def class_balance_accuracy(classes: Iterable[tuple[Values, Values, Values]]) -> Values:
    """The mean over classes of right / max(true, predicted), given those three counts for each."""
    terms = [ratio(right, backend_of(right).xp.maximum(true, predicted)) for right, true, predicted in classes]
    return sum(terms) / len(terms)


_DENOMINATORS: dict[str, tuple[Formula, tuple[str, ...]]] = {
    "positives": (lambda c: c.positives, ("tp", "fn")),
    "negatives": (lambda c: c.negatives, ("fp", "tn")),
    "flagged": (lambda c: c.tp + c.fp, ("tp", "fp")),
    "passed": (lambda c: c.tn + c.fn, ("tn", "fn")),
    "all": (lambda c: c.total, ("tp", "fp", "tn", "fn")),
}


def _monotone(name: str, direction: int, formula: Formula, *aliases: str) -> Measure:
    return Measure(name, direction, formula, aliases, monotone=True)


def _proportion(name: str, direction: int, hits: tuple[str, ...], among: str, *aliases: str) -> Measure:
    denominator, cells = _DENOMINATORS[among]

    def formula(c: Counts) -> Values:
        return ratio(reduce(add, (getattr(c, cell) for cell in hits)), denominator(c))

    others = tuple(cell for cell in cells if cell not in hits)
    return Measure(name, direction, formula, aliases, monotone=True, cells=(hits, others))


def _likelihood_ratio(name: str, direction: int, top: Measure, bottom: Measure, alias: str) -> Measure:
    return Measure(name, direction, lambda c: ratio(top(c), bottom(c)), (alias,), ratio_of=(top, bottom))


def _mcc(c: Counts) -> Values:
    # In this form no product of counts can overflow. Where nobody or everybody is flagged, Youden's J is 0.
    spread = ratio(FLAGGED(c), c.positives) * ratio(c.tn + c.fn, c.negatives)
    spread = spread * (spread > 0)  # Weights that cancel may round to just under 0.
    return YOUDEN(c) / (spread + (spread == 0)) ** 0.5


def _cba(c: Counts) -> Values:
    return class_balance_accuracy([(c.tp, c.positives, FLAGGED(c)), (c.tn, c.negatives, c.tn + c.fn)])


def f_beta(beta: float) -> Measure:
    """The F-measure that counts recall `beta` times as much as precision."""
    if not 0 < beta < inf:
        raise ValueError(f"The F-measure's beta must be a positive number, not {beta!r}.")
    square = float(beta) ** 2

    def formula(c: Counts) -> Values:
        return (1 + square) * c.tp / (square * (c.positives or nan) + FLAGGED(c))

    return _monotone(f"f{beta:g}", HIGHER, formula)


FLAGGED = Measure("flagged", NEITHER, lambda c: c.tp + c.fp)
PREVALENCE = _proportion("prevalence", NEITHER, ("tp", "fn"), "all")
RECALL = _proportion("recall", HIGHER, ("tp",), "positives", "sensitivity", "tpr")
SPECIFICITY = _proportion("specificity", HIGHER, ("tn",), "negatives", "tnr")
FPR = _proportion("fpr", LOWER, ("fp",), "negatives", "false_positive_rate")
FNR = _proportion("fnr", LOWER, ("fn",), "positives", "false_negative_rate")
PRECISION = _proportion("precision", HIGHER, ("tp",), "flagged", "ppv")
YOUDEN = _monotone("youden", HIGHER, lambda c: RECALL(c) - FPR(c))

MEASURES = {
    measure.name: measure
    for measure in (
        FLAGGED,
        _monotone("errors", LOWER, lambda c: c.fp + c.fn),
        PREVALENCE,
        _proportion("share_flagged", NEITHER, ("tp", "fp"), "all"),
        RECALL,
        SPECIFICITY,
        FPR,
        FNR,
        PRECISION,
        _proportion("npv", HIGHER, ("tn",), "passed"),
        _likelihood_ratio("lr_plus", HIGHER, RECALL, FPR, "lr+"),
        _likelihood_ratio("lr_minus", LOWER, FNR, SPECIFICITY, "lr-"),
        _proportion("accuracy", HIGHER, ("tp", "tn"), "all"),
        _proportion("error_rate", LOWER, ("fp", "fn"), "all", "misclassification_rate"),
        _monotone("balanced_accuracy", HIGHER, lambda c: (RECALL(c) + SPECIFICITY(c)) / 2),
        _monotone("cba", HIGHER, _cba, "class_balance_accuracy"),
        _monotone("mcc", HIGHER, _mcc),
        f_beta(1),
        _monotone("g_mean", HIGHER, lambda c: (RECALL(c) * SPECIFICITY(c)) ** 0.5),
        YOUDEN,
        Measure("ks", HIGHER, lambda c: abs(YOUDEN(c))),
        _monotone("top_left", LOWER, lambda c: (FPR(c) ** 2 + FNR(c) ** 2) ** 0.5),
        _monotone("lift", HIGHER, lambda c: ratio(PRECISION(c), PREVALENCE(c))),
    )
}
_BY_ANY_NAME = {name: measure for measure in MEASURES.values() for name in (measure.name, *measure.aliases)}


def find_measure(name: "str | Measure") -> Measure:
    """Look a measure up by its name or an alias. Any F-beta is spelt like "f2" or "f0.5"."""
    if isinstance(name, Measure):
        return name
    if not isinstance(name, str):
        raise TypeError(f"A measure is given by its name, such as 'mcc', not as {name!r}.")
    key = re.sub(r"(?<=\w)[ -](?=\w)", "_", name.strip().lower())
    if key in _BY_ANY_NAME:
        return _BY_ANY_NAME[key]
    if re.fullmatch(r"f\d*\.?\d+", key):
        return f_beta(float(key[1:]))
    raise ValueError(f"There is no measure {name!r}. Choose from {', '.join(MEASURES)}, or an F-beta such as f2.")
