"""Confidence intervals."""

from dataclasses import dataclass
from math import exp, log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gpuimb.backends import backend_of
from gpuimb.evaluation.measures import Counts, Measure, Values, ratio


class Interval(NamedTuple):
    """The two ends of a confidence interval."""

    low: Values
    high: Values


@dataclass(frozen=True)
class Difference:
    """One model's measure minus another's on the same rows, with a confidence interval and a two-sided test."""

    measure: str
    estimate: float
    low: float
    high: float
    p_value: float
    alpha: float

    @property
    def significant(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.low > 0 or self.high < 0

    def __repr__(self) -> str:
        return (
            f"Difference({self.measure}: {self.estimate:+.4g}, {100 * (1 - self.alpha):g}% interval "
            f"{self.low:+.4g} to {self.high:+.4g}, p={self.p_value:.2g})"
        )


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1 (0.05 gives a 95% interval), not {alpha!r}.")


def critical_value(alpha: float) -> float:
    """The z that leaves `alpha` in the two tails of the normal distribution."""
    check_alpha(alpha)
    return -NormalDist().inv_cdf(alpha / 2)


def wald(estimate: float, error: float, alpha: float, bounds: tuple[float, float]) -> Interval:
    """The estimate plus and minus z standard errors, kept within bounds."""
    half = critical_value(alpha) * error
    return Interval(*np.clip([estimate - half, estimate + half], *bounds).tolist())


def logit(estimate: float, error: float, alpha: float) -> Interval:
    """A Wald interval on the log odds of a proportion, mapped back."""
    if not 0 < estimate < 1:
        return wald(estimate, error, alpha, (0, 1))
    ends = wald(log(estimate / (1 - estimate)), error / (estimate * (1 - estimate)), alpha, (-700, 700))
    return Interval(*(1 / (1 + exp(-end)) for end in ends))


def measure_interval(measure: Measure, counts: Counts, squares: Counts | None, alpha: float) -> Interval:
    """Wilson's interval for a proportion, the log method for a likelihood ratio. `squares` sums squared weights."""
    xp, z = backend_of(counts.tp).xp, critical_value(alpha)

    def size(proportion: Measure) -> Values:
        assert proportion.trials is not None
        trials = proportion.trials(counts)
        return trials if squares is None else ratio(trials**2, proportion.trials(squares))

    value = measure(counts)
    if measure.trials is not None:
        pull = ratio(z * z, size(measure))
        centre, half = value + pull / 2, xp.sqrt(pull * abs(value * (1 - value)) + pull * pull / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
        return Interval(xp.where(value == 0, 0.0, low), xp.where(value == 1, 1.0, high))
    if measure.ratio_of is not None:
        variance = sum(ratio(1 - part(counts), part(counts) * size(part)) for part in measure.ratio_of)
        with np.errstate(over="ignore"):
            factor = xp.exp(z * xp.sqrt(variance))
        return Interval(value / factor, value * factor)
    raise ValueError(f"{measure.name} has no interval. Proportions, such as recall, and likelihood ratios have one.")
