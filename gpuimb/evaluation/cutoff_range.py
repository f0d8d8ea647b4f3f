"""The range of cutoffs that are as good as the best, by inverting a score test.

Two cutoffs differ only on the rows between them. If they were equally good, those rows would be positive just often
enough for what their catches gain to make up for what their false alarms lose, and that fixes the variance of the
difference.
"""

from typing import NamedTuple

import numpy as np

from gpuimb.backends import Array
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.cutoffs import read_criterion
from gpuimb.evaluation.intervals import Interval
from gpuimb.evaluation.measures import Counts, Measure, Values
from gpuimb.evaluation.point import Point, class_factors, counts_in_use
from gpuimb.evaluation.ranking import SortedScores, count_all, running_total

Sides = tuple[SortedScores, SortedScores]
_CUTOFF_BYTES = 32


class _Stake(NamedTuple):
    """How much it matters whether one row of a class is flagged: the mean size, and the mean square."""

    size: Values
    square: Values

    @classmethod
    def of(cls, values: Array, side: SortedScores) -> "_Stake":
        if side.copies is None:
            return cls(float(abs(values).mean()), float((values**2).mean()))
        n_rows = float(side.copies.sum())
        return cls(float(abs(values).sum()) / n_rows, float((values**2 / side.copies).sum()) / n_rows)

    def times(self, factor: Values) -> "_Stake":
        return _Stake(self.size * abs(factor), self.square * factor**2)


def as_good_as(best: Point, criterion: str | Measure | Costs, costs: Costs | None, sides: Sides, z: float) -> Interval:
    """The ends of the cutoffs whose shortfall from the best is within `z` standard errors."""
    backend = sides[0].backend
    xp = backend.xp
    thresholds, tp, fp = count_all(*sides)
    flagged = [len(side.values) - xp.searchsorted(side.values.astype(np.float64), thresholds) for side in sides]
    n_flagged = _rows_in_top(sides[0], flagged[0]) + _rows_in_top(sides[1], flagged[1])
    if isinstance(criterion, Costs) or criterion == "cost":
        assert costs is not None
        savings = _savings(best, costs, sides)
        saved = running_total(savings[0][::-1])[flagged[0]] + running_total(savings[1][::-1])[flagged[1]]
        stakes = list(map(_Stake.of, savings, sides))

        def merit_and_stakes(some: slice) -> tuple[Array, list[_Stake]]:
            return saved[some], stakes

    else:
        measure = read_criterion(criterion)
        prevalence = None if costs is None else costs.prevalence
        stakes = [_Stake.of(_weights(side), side) for side in sides]

        def merit_and_stakes(some: slice) -> tuple[Array, list[_Stake]]:
            merit, *slopes = _merit_and_slopes(measure, best, tp[some], fp[some], sides, prevalence)
            return merit, list(map(_Stake.times, stakes, slopes))

    here = int((thresholds > best.threshold).sum())
    best_merit, _ = merit_and_stakes(slice(here, here + 1))
    within = xp.empty(len(thresholds), bool)

    def test(some: slice) -> None:
        merit, (catch, alarm) = merit_and_stakes(some)
        row_variance = (alarm.size * catch.square + catch.size * alarm.square) / (catch.size + alarm.size + 1e-300)
        within[some] = best_merit - merit <= z * xp.sqrt(abs(n_flagged[some] - n_flagged[here]) * row_variance)

    backend.for_batches(test, len(thresholds), _CUTOFF_BYTES)
    within[here] = True
    return Interval(float(thresholds[within].min()), float(thresholds[within].max()))


def range_in_words(low: float, high: float) -> str:
    """To follow the words "any cutoff"."""
    if low == np.inf:
        return "that flags no row"
    return f"from {low:.3g} up, even one that flags no row," if high == np.inf else f"from {low:.3g} to {high:.3g}"


def _rows_in_top(side: SortedScores, count: Array) -> Array:
    """How many rows the highest scores stand for."""
    return count if side.copies is None else running_total(side.copies[::-1])[count]


def _weights(side: SortedScores) -> Array:
    return side.backend.xp.ones(len(side.values)) if side.weights is None else side.weights


def _savings(best: Point, costs: Costs, sides: Sides) -> list[Array]:
    """What flagging saves on each positive, and on each negative, in the order of their scores."""
    rows = sides[0].rows
    cost = costs.on(sides[0].backend, None if rows is None else len(rows))
    factors = (1, 1) if costs.prevalence is None else class_factors(best, costs.prevalence)
    savings = cost["fn"] - cost["tp"], cost["tn"] - cost["fp"]
    return [
        factor * _weights(side) * (saving if isinstance(saving, float) else side.align(saving))
        for side, saving, factor in zip(sides, savings, factors, strict=True)
    ]


def _merit_and_slopes(
    measure: Measure, best: Point, tp: Array, fp: Array, sides: Sides, prevalence: float | None
) -> list[Array]:
    """A measure at each cutoff, and what a catch and a false alarm add to it halfway from there to the best."""

    def merit(tp: Array, fp: Array) -> Array:
        values = measure(counts_in_use(Counts(tp, fp, best.positives, best.negatives), prevalence))
        return measure.direction * values

    xp = sides[0].backend.xp
    step = 1e-4 * min(best.positives, best.negatives)
    # A sample with no miss, or no false alarm, does not show that there are none. Some measures are flat there.
    middle_tp, middle_fp = (
        xp.clip((counts + own) / 2, side.total / (len(side.values) + 1), side.total * (1 - 1 / (len(side.values) + 1)))
        for counts, own, side in zip((tp, fp), (best.tp, best.fp), sides, strict=True)
    )
    middle = merit(middle_tp, middle_fp)
    moved = merit(middle_tp + step, middle_fp), merit(middle_tp, middle_fp + step)
    return [merit(tp, fp), *((values - middle) / step for values in moved)]
