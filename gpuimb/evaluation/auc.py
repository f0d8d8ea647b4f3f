"""How sure an AUC is: each row's placement, and the interval that follows."""

from math import sqrt

from gpuimb.backends import Array
from gpuimb.evaluation import intervals
from gpuimb.evaluation.clusters import ClassSize, Design, estimate_design
from gpuimb.evaluation.intervals import Interval
from gpuimb.evaluation.ranking import Scores, SortedScores, effective_size

_PRIOR_DISPERSION = 2 / 3
"""The placements' variance over AUC (1 - AUC) when a few positives score like negatives, and the rest are perfect."""


def interval(
    auc: float, variance: float, sides: tuple[Scores, Scores], groups: Array | None, alpha: float, method: str
) -> Interval:
    """The interval of an AUC with this variance by DeLong's method. See `Sweep.roc_auc_interval`."""
    rows = min(map(effective_size, sides))
    design = Design(1.0, rows)
    if groups is not None:
        collected = sides[0].collect(), sides[1].collect()
        design = placement_design(placements(*collected, len(groups)) - auc, collected, groups)
    variance *= design.effect
    if method == "wilson":
        size = intervals.quasi_binomial_size(auc, variance, rows / design.effect, _PRIOR_DISPERSION)
        t = intervals.student_value(intervals.critical_value(alpha), design.groups)
        return Interval(*map(float, intervals.wilson(auc, size, t)))
    if method == "logit":
        return intervals.logit(auc, sqrt(variance), alpha)
    return intervals.wald(auc, sqrt(variance), alpha, (0, 1))


def placements(positives: SortedScores, negatives: SortedScores, n_rows: int) -> Array:
    """For each row of the table, the share of the other class that it is in order with. A tie counts half."""
    shares = positives.backend.xp.zeros(n_rows)
    shares[positives.row_numbers] = 1 - share_above(negatives, positives.values)
    shares[negatives.row_numbers] = share_above(positives, negatives.values)
    return shares


def share_above(side: Scores, scores: Array) -> Array:
    tally = side.tally(scores)
    return (tally.at_or_above + tally.above) / (2 * side.total)


def placement_design(deviations: Array, sides: tuple[SortedScores, SortedScores], groups: Array) -> Design:
    """The design of an AUC or of a difference of two, from each row's placement less the mean (Obuchowski)."""
    influence = sides[0].backend.xp.zeros(len(groups))
    for side in sides:
        weights = 1.0 if side.weights is None else side.weights
        influence[side.row_numbers] = side.align(deviations) * weights / side.total
    sizes = [ClassSize.of(side.align(groups), side.weights) for side in sides]
    return estimate_design(influence, groups, min(sizes, key=lambda size: size.groups))
