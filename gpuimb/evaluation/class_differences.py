"""Whether one model beats another on the same rows of several classes, by the delta method, on the host.

A measure of all the classes is linearised: each row gets its influence, the change that it makes. The variance of a
difference is that of the differences in influence, summed by group and stratified by class. That takes one sort for
each class, where a bootstrap would take a matrix product for each pair of classes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan, sqrt

import numpy as np

from gpuimb.evaluation.clusters import ClassSize
from gpuimb.evaluation.intervals import Difference, critical_value, student_p_value, student_value

# A sample knows nothing of the rows that it lacks, which matters in a small class. These were set by
# benchmarks/class_coverage.py.
_UNSEEN_DECISIONS = 0.5
"""Rows of each class that are taken to be decided differently, beyond those that were."""
_UNSEEN_PRECISIONS = 1.0
"""Rows of each class whose precision is taken to vary as much as its mean allows."""
_PRECISION_PRIOR = 0.5
"""Rows with a precision of 0, and as many with 1, that keep that mean off its bounds."""
_FAR_END = 4.0
"""A sample without the few rows on which two models' precisions differ most understates both the difference and its
variance. So the end of the interval that is away from 0 allows for this many times the unseen rows."""


class ClassSample:
    """Test rows, on which any number of models are measured so that their differences are paired."""

    def __init__(
        self, codes: np.ndarray, n_classes: int, weights: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> None:
        self.codes = codes.astype(np.int64)
        self.weights = np.ones(len(codes)) if weights is None else weights
        self.units = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self.totals = np.bincount(self.codes, self.weights, n_classes)
        self.present = np.flatnonzero(self.totals)
        self.members = [np.flatnonzero(self.codes == code) for code in self.present]
        self.sizes = np.array([ClassSize.of(self.units[rows], self.weights[rows]).groups for rows in self.members])
        """The effective number of rows, or of groups, in each class that is present."""

    def average_precision(self, probabilities: np.ndarray) -> "Linearised":
        """The mean, over the classes that are present, of each one's average precision against the rest."""
        areas = np.empty(len(self.present))
        influence = np.zeros(len(self.codes))
        for i, code in enumerate(self.present):
            areas[i], own = _average_precision(self.codes == code, probabilities[:, code], self.weights)
            influence += own / len(areas)
        shrunk = (self.sizes * areas + _PRECISION_PRIOR) / (self.sizes + 2 * _PRECISION_PRIOR)
        unseen = _UNSEEN_PRECISIONS * shrunk * (1 - shrunk) / (self.sizes * len(areas)) ** 2
        return Linearised("average_precision", float(areas.mean()), influence, unseen, self, _FAR_END)

    def of_confusion(
        self, name: str, measure: Callable[[np.ndarray], np.ndarray], actions: np.ndarray, n_actions: int
    ) -> "Linearised":
        """A measure of each row's action. It takes a stack of confusion matrices, with the truth in rows."""
        shape = len(self.totals), n_actions
        cells = self.codes * n_actions + actions
        confusion = np.bincount(cells, self.weights, shape[0] * shape[1]).reshape(shape)
        estimate = float(measure(confusion))
        unit_weights = self.totals[self.present] / self.sizes
        slopes = np.zeros(shape)
        for code, unit_weight in zip(self.present, unit_weights, strict=True):
            step = 1e-3 * unit_weight
            moved = np.repeat(confusion[None], n_actions, axis=0)
            moved[:, code] += step * np.eye(n_actions)
            slopes[code] = (measure(moved) - estimate) / step
        # An action that the model never takes is at stake only for its own class.
        possible = confusion.any(axis=0) | np.eye(*shape, dtype=bool)
        stakes = np.array([np.ptp(slopes[code, possible[code]]) for code in self.present]) * unit_weights
        return Linearised(name, estimate, slopes.ravel()[cells] * self.weights, _UNSEEN_DECISIONS * stakes**2, self)

    def spread(self, influence: np.ndarray, unseen: np.ndarray) -> tuple[float, float]:
        """A standard error, and the size of a sample that would estimate it as well (Welch and Satterthwaite)."""
        by_unit = np.zeros(self.units.max() + 1)
        by_class = unseen.copy()
        for i, (rows, size) in enumerate(zip(self.members, self.sizes, strict=True)):
            weights = self.weights[rows]
            centred = influence[rows] - weights * (influence[rows].sum() / weights.sum())
            sums = np.bincount(self.units[rows], centred, len(by_unit)) * sqrt(size / max(size - 1, 1))
            by_unit += sums
            by_class[i] += sums @ sums
        if not by_class.any():
            return 0.0, nan
        # The part that is added for unseen rows is known, so it costs no degree of freedom.
        freedom = by_class.sum() ** 2 / max(((by_class - unseen) ** 2 / np.maximum(self.sizes - 1, 1)).sum(), 1e-300)
        return sqrt(by_unit @ by_unit + unseen.sum()), min(freedom, len(by_unit)) + 1


def _average_precision(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Its value, and each row's influence on it."""
    edges = np.unique(scores[positive & (weights > 0)])
    steps = len(edges) - np.searchsorted(edges, scores, "right")  # The first cutoff, from the top, that flags a row.
    gained = np.bincount(steps, weights * positive, len(edges) + 1)
    tp = gained.cumsum()
    flagged = np.bincount(steps, weights, len(edges) + 1).cumsum()
    precision = tp / flagged
    area = float(gained @ precision / tp[-1])

    # As in a jackknife, a row is not counted among those beside it. That matters among the first few.
    others = np.maximum(flagged - weights.mean(), flagged / 2)

    def from_there_down(terms: np.ndarray) -> np.ndarray:
        return terms[::-1].cumsum()[::-1]

    as_positive = precision - area + from_there_down(gained * (1 - precision) / others)
    as_negative = -from_there_down(gained * precision / others)
    return area, np.where(positive, as_positive[steps], as_negative[steps]) * weights / tp[-1]


@dataclass(frozen=True, eq=False)
class Linearised:
    """One model's measure on a sample, and each row's influence on it."""

    measure: str
    estimate: float
    influence: np.ndarray = field(repr=False)
    unseen: np.ndarray = field(repr=False)
    """For each class that is present, the variance that is added for the rows which the sample lacks."""
    sample: ClassSample = field(repr=False)
    far_end: float = field(default=1.0, repr=False)

    @property
    def standard_error(self) -> float:
        """That which the sample shows, with nothing added for the rows that it lacks."""
        return self.sample.spread(self.influence, np.zeros_like(self.unseen))[0]

    def minus(self, other: "Linearised", alpha: float = 0.05) -> Difference:
        """The paired difference from another model on the same sample."""
        estimate = self.estimate - other.estimate
        if other is self:
            return Difference(self.measure, 0.0, 0.0, 0.0, 1.0, alpha)
        unseen = np.maximum(self.unseen, other.unseen)
        error, size = self.sample.spread(self.influence - other.influence, unseen)
        if not error:
            return Difference(self.measure, estimate, estimate, estimate, float(not estimate), alpha)
        far_error = sqrt(error**2 + (self.far_end - 1) * unseen.sum())
        t = float(student_value(critical_value(alpha), size))
        low = estimate - t * (error if estimate > 0 else far_error)
        high = estimate + t * (error if estimate < 0 else far_error)
        return Difference(self.measure, estimate, low, high, student_p_value(abs(estimate) / error, size), alpha)
