"""One model's measure in each resample of a `Bootstrap`, and the intervals that follow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple, Protocol, Self

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.evaluation.intervals import (
    Difference,
    Interval,
    check_alpha,
    critical_value,
    quasi_binomial_size,
    student_value,
    wilson,
)

# These two were set by benchmarks/coverage.py.
_UNSEEN_ROWS = 0.75
"""Rows of each class that are taken to be decided differently, beyond those that were."""
_POOLED_ROWS = 4
"""The weight of the whole class's stakes, in rows, beside those of the rows that were decided differently."""


class _Source(Protocol):
    independent_units: float


@dataclass(frozen=True, eq=False)
class Replicates(ABC):
    """One model's exact value, and its value in each resample."""

    measure: str
    estimate: float
    draws: np.ndarray = field(repr=False)
    source: _Source = field(repr=False)

    def interval(self, alpha: float = 0.05) -> Interval:
        """A confidence interval. It is NaN if a class has only one row, or one group."""
        return Interval(*self._ends(np.array([critical_value(alpha)]))[:, 0].tolist())

    @property
    def standard_error(self) -> float:
        """The standard deviation of the resamples."""
        return float(self.draws.std())

    def minus(self, other: Self, alpha: float = 0.05) -> Difference:
        """The paired difference from another model. Its p-value is the least alpha whose interval leaves out 0."""
        from scipy.special import ndtri

        check_alpha(alpha)
        if other.source is not self.source or other.measure != self.measure:
            raise ValueError("A paired difference needs the same measure from the same Bootstrap on both sides.")
        estimate = self.estimate - other.estimate
        if not estimate and np.array_equal(self.draws, other.draws):
            return Difference(self.measure, 0.0, 0.0, 0.0, 1.0, alpha)
        count = len(self.draws)
        alphas = np.append(np.arange(2, count, 2) / count, alpha)
        ends = self._difference_ends(other, -ndtri(alphas / 2))
        p_value = np.nan if np.isnan(ends[:, -1]).any() else alphas[(ends[0] > 0) | (ends[1] < 0)].min(initial=1)
        low, high = ends[:, -1].tolist()
        return Difference(self.measure, estimate, low, high, float(p_value), alpha)

    @abstractmethod
    def _ends(self, z: np.ndarray) -> np.ndarray:
        """The interval's lower and upper ends (two rows) at each normal critical value."""

    @abstractmethod
    def _difference_ends(self, other: Self, z: np.ndarray) -> np.ndarray:
        """Those of the difference."""

    def _student(self, z: np.ndarray) -> np.ndarray:
        return student_value(z, self.source.independent_units)

    @property
    def _correction(self) -> float:
        """What makes a Bayesian bootstrap's variance unbiased."""
        units = self.source.independent_units
        return (units + 1) / max(units - 1, 1e-9)


@dataclass(frozen=True, eq=False)
class PrecisionReplicates(Replicates):
    """Average precision. Its resamples give a variance: their percentiles are biased upward, and at 1 all agree."""

    positives: float = field(repr=False)
    """The effective number of independent positive rows."""

    def _ends(self, z: np.ndarray) -> np.ndarray:
        variance = float(self.draws.var()) * self._correction
        size = quasi_binomial_size(self.estimate, variance, self.positives, prior_dispersion=1)
        return np.array(wilson(self.estimate, size, self._student(z)))

    def _difference_ends(self, other: Self, z: np.ndarray) -> np.ndarray:
        """Percentiles, stretched as Student's interval stretches the normal one."""
        from scipy.special import ndtr

        estimate = self.estimate - other.estimate
        draws = np.sort(self.draws - other.draws)
        percentiles = np.interp([ndtr(-z), ndtr(z)], np.linspace(0, 1, len(draws)), draws)
        return (estimate + self._student(z) / z * sqrt(self._correction) * (percentiles - estimate)).clip(-1, 1)


@dataclass(frozen=True, eq=False)
class MeasureReplicates(Replicates):
    """A measure at a cutoff. Resamples know nothing of an outcome that did not occur, so a row's worth is added."""

    row_variance: float = field(repr=False)

    def _ends(self, z: np.ndarray) -> np.ndarray:
        return self._around(self.estimate, self.draws, z)

    def _difference_ends(self, other: Self, z: np.ndarray) -> np.ndarray:
        wider = self if self.row_variance > other.row_variance else other
        return wider._around(self.estimate - other.estimate, self.draws - other.draws, z)

    def _around(self, estimate: float, draws: np.ndarray, z: np.ndarray) -> np.ndarray:
        half = self._student(z) * sqrt(float(draws.var()) * self._correction + _UNSEEN_ROWS * self.row_variance)
        return estimate + np.array([-half, half])


class Decisions(NamedTuple):
    """One model's decisions on the rows of one class."""

    flagged: Array
    design_effect: float


@dataclass(frozen=True, eq=False)
class CostReplicates(Replicates):
    """A total cost.

    A difference in cost rests on the few rows that two models decide differently, and resamples know only those that
    occurred. The rows on which the models happen to agree show what else could have been at stake.
    """

    decisions: list[Decisions] = field(repr=False)
    stakes: Callable[[], list[Array]] = field(repr=False)
    """For each class, what flagging each row adds to the total. It is worked out afresh, to keep many models small."""

    def _ends(self, z: np.ndarray) -> np.ndarray:
        """As for a difference from the model that gives all of a class its usual decision."""
        usual = [own._replace(flagged=own.flagged.mean() > 0.5) for own in self.decisions]
        return self._score_interval(self.estimate, self.draws, usual, z)

    def _difference_ends(self, other: Self, z: np.ndarray) -> np.ndarray:
        return self._score_interval(self.estimate - other.estimate, self.draws - other.draws, other.decisions, z)

    def _score_interval(self, estimate: float, draws: np.ndarray, others: list[Decisions], z: np.ndarray) -> np.ndarray:
        """The totals that lie within t standard errors, where the variance changes with the total as a count's does."""
        classes = [_discordance(*parts) for parts in zip(self.decisions, others, self.stakes(), strict=True)]
        variance = float(draws.var()) * self._correction + sum(own.added for own in classes)
        slope = sum(own.slope * own.variance for own in classes) / (sum(own.variance for own in classes) or 1)
        t = self._student(z)
        shift = slope * t**2 / 2
        half = np.sqrt(t**2 * variance + shift**2)
        return estimate + shift + np.array([-half, half])


class _Discordance(NamedTuple):
    """The rows of one class that two models decide differently."""

    variance: float
    """Their part in the variance of the difference."""
    added: float
    """How much of that the resamples lack."""
    slope: float
    """How fast it grows with the difference."""


def _discordance(ours: Decisions, theirs: Decisions, stakes: Array) -> _Discordance:
    xp = backend_of(stakes).xp
    effect = (ours.design_effect + theirs.design_effect) / 2  # So many rows count as one.
    differ = ours.flagged != theirs.flagged
    terms = xp.where(ours.flagged, stakes, -stakes)[differ]
    count = len(terms)
    squares = float((terms**2).sum())
    pooled = _POOLED_ROWS * effect
    mean_square = (squares + pooled * float((stakes**2).mean())) / (count + pooled)
    added = max((count + _UNSEEN_ROWS * effect) * mean_square - squares, 0)
    one_sidedness = float(xp.sign(terms).sum()) / (count + effect) * (1 - count / len(stakes))
    return _Discordance(effect * (squares + added), effect * added, effect * one_sidedness * sqrt(mean_square))
