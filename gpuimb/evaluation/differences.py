"""Whether one model beats another on the same rows: DeLong's test for AUC, and a paired bootstrap for the rest."""

from math import erfc, inf, sqrt
from typing import Any

from gpuimb.backends import Array, Device, backend_of
from gpuimb.evaluation.bootstrap import Bootstrap
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.intervals import Difference, wald
from gpuimb.evaluation.ranking import SortedScores, effective_size
from gpuimb.evaluation.steps import delong_variance
from gpuimb.tables import read_numbers


def auc_difference(
    y_true: Any,
    score_a: Any,
    score_b: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    alpha: float = 0.05,
    device: Device = "auto",
) -> Difference:
    """The ROC AUC of `score_a` minus that of `score_b`, with DeLong's paired interval and test.

    The other parameters are those of `sweep`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.auc_difference([0, 0, 1, 0, 1], [1, 2, 4, 3, 5], [1, 4, 3, 2, 5])
    Difference(roc_auc: +0.1667, 95% interval -0.2953 to +0.6286, p=0.48)
    """
    score_a = read_numbers(score_a, "score_a")
    truth = ClassMasks.read(y_true, pos_label, sample_weight, device, score_a)
    xp = truth.backend.xp
    gaps = xp.zeros(len(truth.positive))
    for sign, scores in ((1, truth.read_scores(score_a, "score_a")), (-1, truth.read_scores(score_b, "score_b"))):
        sides = positives, negatives = truth.rank(scores)
        gaps[positives.row_numbers] += sign * (1 - _share_above(negatives, positives.values))
        gaps[negatives.row_numbers] += sign * _share_above(positives, negatives.values)

    def mean(side: SortedScores, values: Array) -> float:
        return float((values if side.weights is None else values * side.weights).sum()) / side.total

    estimate = mean(positives, positives.align(gaps))
    spreads = [mean(side, (side.align(gaps) - estimate) ** 2) for side in sides]
    error = sqrt(delong_variance(spreads, [*map(effective_size, sides)]))
    z = abs(estimate) / error if error else inf if estimate else 0
    return Difference("roc_auc", estimate, *wald(estimate, error, alpha, (-1, 1)), erfc(z / sqrt(2)), alpha)


def _share_above(side: SortedScores, scores: Array) -> Array:
    """The share of a class that outscores each score, a tie counting half."""
    tally = side.tally(scores)
    return (tally.at_or_above + tally.above) / (2 * side.total)


def average_precision_difference(
    y_true: Any,
    score_a: Any,
    score_b: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    alpha: float = 0.05,
    n_resamples: int = 1000,
    random_state: Any = 0,
    device: Device = "auto",
) -> Difference:
    """The average precision of `score_a` minus that of `score_b`, with a paired, stratified bootstrap interval.

    The other parameters are those of `Bootstrap`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> y, good, poor = [0, 0, 1, 0, 1] * 20, [1, 2, 4, 3, 5] * 20, [1, 4, 3, 2, 5] * 20
    >>> difference = gi.average_precision_difference(y, good, poor)
    >>> round(difference.estimate, 4), difference.significant
    (0.1667, True)
    """
    score_a = read_numbers(score_a, "score_a")
    device = _device_of(score_a, device)
    bootstrap = Bootstrap(
        y_true, pos_label, sample_weight, n_resamples=n_resamples, random_state=random_state, device=device
    )
    a, b = bootstrap.average_precision(score_a, "score_a"), bootstrap.average_precision(score_b, "score_b")
    return a.minus(b, alpha)


def cost_difference(
    y_true: Any,
    flagged_a: Any,
    flagged_b: Any,
    costs: Costs,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    alpha: float = 0.05,
    n_resamples: int = 1000,
    random_state: Any = 0,
    device: Device = "auto",
) -> Difference:
    """The total cost of one model's decisions minus another's, with a paired, stratified bootstrap interval.

    `flagged_a` and `flagged_b` are boolean, as from `Point.flag`. Choose their cutoffs on other rows than these.
    The other parameters are those of `Bootstrap`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> y, keen, shy = [0, 0, 1, 0, 1] * 20, [0, 0, 1, 1, 1] * 20, [0, 0, 0, 0, 1] * 20
    >>> difference = gi.cost_difference(y, keen, shy, gi.Costs(fp=1, fn=5))
    >>> difference.estimate, difference.significant
    (-80.0, True)
    """
    flagged_a = read_numbers(flagged_a, "flagged_a")
    device = _device_of(flagged_a, device)
    bootstrap = Bootstrap(
        y_true, pos_label, sample_weight, n_resamples=n_resamples, random_state=random_state, device=device
    )
    return bootstrap.cost(flagged_a, costs, "flagged_a").minus(bootstrap.cost(flagged_b, costs, "flagged_b"), alpha)


def _device_of(scores: Array, device: Device) -> Device:
    return "gpu" if device == "auto" and backend_of(scores).name == "gpu" else device
