"""The measures of later rows, with their intervals, beside what the model expected."""

from collections.abc import Sequence
from math import hypot, nan
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from gpuimb.evaluation.intervals import Interval, critical_value, quasi_binomial_size, wilson
from gpuimb.models.estimates import SCORE_EDGES, Estimate, Estimates, Sample, ScoredRows
from gpuimb.monitoring.alarms import ALARMING, alarming_measures, critical_z

ALPHA = 0.05
SCORE_MEASURES = ("mean_probability", "share_flagged")
LABEL_MEASURES = ("prevalence", "recall", "precision", "cost", "calibration", "brier")
_Z = critical_value(ALPHA)
_UNKNOWN = Estimate(nan, nan, 0.0)


def measure_rows(
    scored: ScoredRows, expected: Sequence[Estimates], sample: Sample | None = None
) -> list[dict[str, Any]]:
    """A record for each class: its counts, each measure with its interval and expected value, and those that differ."""
    n_rows = len(scored.probabilities)
    sample = sample or Sample(n_rows)
    z = critical_z(len(ALARMING) * len(expected))
    known = scored if scored.labelled is None else scored.take(scored.labelled)
    costs = known.costs
    if costs is not None and sample.weights is not None:
        costs = costs * sample.weights / (sample.weights.mean() or 1)
    records = []
    for j, (found, usual) in enumerate(zip(scored.measure(sample), expected, strict=True)):
        record: dict[str, Any] = {"rows": n_rows, "flagged": int(scored.flagged[:, j].sum())}
        if known.truth is not None:
            record |= {"labelled": len(known.truth), "positives": int(known.truth[:, j].sum())}
        for name in (*SCORE_MEASURES, *LABEL_MEASURES):
            if name == "calibration" and known.truth is not None:
                record |= _calibration(record, found, usual)
            elif name in found:
                interval = _interval(name, found[name], usual.get(name, _UNKNOWN), costs)
                record |= _fields(name, found[name].value, interval, usual.get(name, _UNKNOWN).value)
        records.append(record | {"differs": alarming_measures(found, usual, z)})
    return records


def _fields(name: str, value: float, interval: Interval, expected: float) -> dict[str, float]:
    low, high = map(float, interval)
    return {name: value, f"{name}_low": low, f"{name}_high": high, f"{name}_expected": expected}


def _calibration(record: dict[str, Any], found: Estimates, usual: Estimates) -> dict[str, float]:
    """The positives that there are, over those that the probabilities add up to."""
    predicted = found["predicted_prevalence"].value or nan
    interval = Interval(record["prevalence_low"] / predicted, record["prevalence_high"] / predicted)
    expected = usual["prevalence"].value / (usual.get("predicted_prevalence", _UNKNOWN).value or nan)
    return _fields("calibration", record["prevalence"] / predicted, interval, expected)


def _interval(name: str, found: Estimate, expected: Estimate, costs: np.ndarray | None) -> Interval:
    if not found.size:
        return Interval(nan, nan)
    if name == "cost":
        assert costs is not None
        return cost_interval(costs, expected)
    size = found.size / expected.design_effect
    if name in ("mean_probability", "brier"):
        size = quasi_binomial_size(found.value, found.variance / size, size, 1.0)
    return wilson(found.value, size, _Z)


def cost_interval(costs: np.ndarray, expected: Estimate) -> Interval:
    """Fay and Feuer's gamma interval for the mean loss and for the mean gain, joined by MOVER.

    A few large misses make up most of a cost, so the upper end allows for one more of the largest than were seen.
    """
    size = len(costs) / expected.design_effect
    usual_largest = (expected.variance + expected.value**2) / abs(expected.value) if expected.value else 0.0

    def reaches(amounts: np.ndarray, largest: float) -> tuple[float, float]:
        mean, variance = float(amounts.mean()), float(amounts.var()) / size
        extra = max(float(amounts.max()), largest) / size
        high = _gamma_quantile(mean + extra, variance + extra**2, 1 - ALPHA / 2)
        return mean - _gamma_quantile(mean, variance, ALPHA / 2), high - mean

    losses = reaches(np.maximum(costs, 0), usual_largest if expected.value > 0 else 0.0)
    gains = reaches(np.maximum(-costs, 0), usual_largest if expected.value < 0 else 0.0)
    mean = float(costs.mean())
    return Interval(mean - hypot(losses[0], gains[1]), mean + hypot(losses[1], gains[0]))


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    return float(gammaincinv(mean**2 / variance, level)) * variance / mean if mean and variance else mean


def score_bins(scored: ScoredRows, expected: Sequence[Sequence[float]]) -> list[list[dict[str, float]]]:
    """For each class and range of probabilities: its share of the rows, and with labels how many were positive."""
    edges = [0.0, *SCORE_EDGES, 1.0]
    known = scored if scored.labelled is None else scored.take(scored.labelled)
    tables = []
    for j, shares in enumerate(scored.score_shares(Sample(len(scored.probabilities)))):
        columns = {"probability_low": edges[:-1], "probability_high": edges[1:], "share": shares}
        columns["share_expected"] = list(expected[j]) if expected else [nan] * len(shares)
        table = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if known.truth is not None:
            reliability = known.reliability(j, Sample(len(known.truth)))
            table = [row | observed for row, observed in zip(table, reliability, strict=True)]
        tables.append(table)
    return tables
