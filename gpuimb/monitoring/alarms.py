"""When a difference is worth an alarm: it must be large, and too large for chance.

A test alone would raise alarms over trifles in a million rows, and a size alone over noise in twenty.
"""

from math import sqrt

import numpy as np
from scipy.special import rel_entr

from gpuimb.evaluation.intervals import critical_value
from gpuimb.evaluation.measures import Values
from gpuimb.models.estimates import Estimate, Estimates

FALSE_ALARM_RATE = 0.001
"""For all the tests of the columns together, and again for all those of the scores and the results."""

_SHIFT = 0.1
_SMALL_SHIFT = 0.02
_SMALL_SHIFT_ODDS = 5
_ODDS = {"share_flagged": 1.5, "prevalence": 1.25, "calibration": 1.25}
_SCORE_ODDS = 1.1, 1.25
_FALL = 0.85
_RISE = 1.25

ALARMING = ("prevalence", "recall", "precision", "cost", "calibration", "brier", "mean_probability", "share_flagged")
"""The measures that are tested, in the order in which a verdict names them."""


def critical_z(n_tests: int) -> float:
    """By Bonferroni's correction."""
    return critical_value(FALSE_ALARM_RATE / max(1, n_tests))


def share_z(share: Values, size: Values, expected: Values, expected_size: Values, least_step: float = 0) -> Values:
    """The root of the G-test's statistic for two shares, with a correction for continuity of at least `least_step`."""
    size, expected_size = np.maximum(size, 1e-9), np.maximum(expected_size, 1e-9)
    step = np.maximum(0.5 / size, least_step)
    share = np.clip(expected, share - step, share + step)
    pooled = np.clip((share * size + expected * expected_size) / (size + expected_size), 1e-15, 1 - 1e-15)

    def divergence(own: Values) -> Values:
        own = np.clip(own, 0, 1)
        return rel_entr(own, pooled) + rel_entr(1 - own, 1 - pooled)

    return np.sqrt(np.maximum(2 * (size * divergence(share) + expected_size * divergence(expected)), 0))


def _odds_differ(share: Values, expected: Values, factor: float) -> Values:
    ours, theirs = share * (1 - expected), expected * (1 - share)
    return np.maximum(ours, theirs) > factor * np.minimum(ours, theirs)


def is_large_shift(share: Values, expected: Values) -> Values:
    """For the share of a column's rows in some range: a tenth of them, or a fiftieth and a fivefold change."""
    shift = abs(share - expected)
    return (shift >= _SHIFT) | ((shift >= _SMALL_SHIFT) & _odds_differ(share, expected, _SMALL_SHIFT_ODDS))


def alarming_measures(found: Estimates, expected: Estimates, z: float) -> list[str]:
    pairs = {name: (found[name], expected[name]) for name in found.keys() & expected.keys()}
    if "predicted_prevalence" in pairs and found["prevalence"].size:
        # The prevalence, against what these rows' probabilities say that it should be.
        factor = found["predicted_prevalence"].value / max(expected["predicted_prevalence"].value, 1e-300)
        usual = expected["prevalence"]
        predicted = usual._replace(value=min(usual.value * factor, 1), size=usual.size / max(factor, 1))
        pairs["calibration"] = found["prevalence"], predicted
    return [name for name in ALARMING if name in pairs and _is_alarming(name, *pairs[name], z)]


def _is_alarming(measure: str, found: Estimate, expected: Estimate, z: float) -> bool:
    """A change either way in how many rows are positive or flagged, or a change for the worse in any other measure."""
    if not (found.size and expected.size):
        return False
    size = found.size / expected.design_effect
    if measure in ("cost", "brier"):
        # Such terms are skewed. With their variance taken about the expected value, a few large ones are no evidence.
        rise = found.value - expected.value
        error = sqrt(max(found.variance + rise**2, expected.variance) / size + expected.variance / expected.size)
        return rise > max((_RISE - 1) * abs(expected.value), z * error)
    if measure == "mean_probability":
        # Probabilities vary less than outcomes do, by this dispersion.
        dispersion = max(_dispersion(found), _dispersion(expected), 1e-6)
        evidence = share_z(found.value, size / dispersion, expected.value, expected.size / dispersion, 1 / size)
        # If the prevalence alone rises by a half, the mean rises by half the dispersion.
        factor = float(np.clip(1 + _dispersion(expected) / 2, *_SCORE_ODDS))
        return bool(evidence > z and _odds_differ(found.value, expected.value, factor))
    evidence = share_z(found.value, size, expected.value, expected.size)
    if measure in _ODDS:
        return bool(evidence > z and _odds_differ(found.value, expected.value, _ODDS[measure]))
    return bool(evidence > z and found.value < _FALL * expected.value)


def _dispersion(estimate: Estimate) -> float:
    return estimate.variance / max(estimate.value * (1 - estimate.value), 1e-300)
