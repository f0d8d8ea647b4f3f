"""Confidence intervals."""

from dataclasses import dataclass
from math import erfc, exp, log, log1p, nan, sqrt
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gpuimb.backends import backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.measures import Values, ratio

_PRIOR_WEIGHT = 0.25
"""In rows times mean (1 - mean): the most that one row can hold."""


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
        raise InputError(Parameter("alpha"), f" must lie between 0 and 1 (0.05 gives a 95% interval), not {alpha!r}.")


def critical_value(alpha: float) -> float:
    """The z that leaves `alpha` in the two tails of the normal distribution."""
    check_alpha(alpha)
    return -NormalDist().inv_cdf(alpha / 2)


def student_value(z: Values, size: float) -> Values:
    """Student's t at the level of `z`, for a sample of this effective size. One row gives NaN.

    Wallace's approximation spares a sweep the import of SciPy. At 95% it is within 1% from five rows, and wider below.
    """
    freedom = size - 1 if size > 1 + 1e-9 else nan
    exponent = (z * (8 * freedom + 3) / (8 * freedom + 1)) ** 2 / freedom
    return np.sqrt(freedom * np.expm1(np.minimum(exponent, 100)))


def student_p_value(t: float, size: float) -> float:
    """The two-sided p-value that agrees with `student_value`."""
    freedom = size - 1 if size > 1 + 1e-9 else nan
    z = (8 * freedom + 1) / (8 * freedom + 3) * sqrt(freedom * log1p(t * t / freedom))
    return erfc(z / sqrt(2))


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


def wilson(share: Values, size: Values, z: Values) -> Interval:
    """Wilson's score interval for a share of `size` independent rows."""
    xp = backend_of(share).xp
    pull = ratio(z * z, size)
    centre = share + pull / 2
    half = xp.sqrt(pull * abs(share * (1 - share)) + pull * pull / 4)
    low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return Interval(xp.where(share == 0, 0 * low + 0.0, low), xp.where(share == 1, 0 * high + 1, high))


def quasi_binomial_size(mean: float, variance: float, rows: float, prior_dispersion: float) -> float:
    """The size at which Wilson's interval suits a mean of values between 0 and 1, such as an AUC.

    That is `rows` over the dispersion: the variance as a share of the binomial's. Near 0 or 1 the sample says little
    of its dispersion, and at them nothing, so there it gives way to a prior one.
    """
    dispersion = (rows**2 * variance + _PRIOR_WEIGHT * prior_dispersion) / (rows * mean * (1 - mean) + _PRIOR_WEIGHT)
    return rows / dispersion
