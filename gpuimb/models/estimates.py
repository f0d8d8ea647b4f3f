"""What is measured of scored rows, and how much each figure rests on. Held-out rows and later rows go through here."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import NamedTuple, TypeAlias

import numpy as np

from gpuimb.evaluation.intervals import critical_value, wilson

SCORE_EDGES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9)
_Z = critical_value(0.05)


class Estimate(NamedTuple):
    """A mean over rows. That of a measure such as recall is over the rows that it counts."""

    value: float
    variance: float
    """Of one row's term."""
    size: float
    """The effective number of rows: fewer than there are, if they have weights or those of a group are alike."""
    design_effect: float = 1.0


Estimates: TypeAlias = dict[str, Estimate]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows' weights and group codes, on the host."""

    n_rows: int
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Sample":
        weights, groups = (None if vector is None else vector[rows] for vector in (self.weights, self.groups))
        return Sample(int(rows.sum()) if rows.dtype == bool else len(rows), weights, groups)

    @cached_property
    def size(self) -> float:
        """Kish's effective number of rows."""
        if self.weights is None:
            return float(self.n_rows)
        scaled = self.weights / (self.weights.max(initial=0) or 1)
        return float(scaled.sum() ** 2 / ((scaled**2).sum() or 1))

    def design_effect(self, terms: np.ndarray) -> float:
        """The variance of the terms' mean, over what it would be with independent rows. It is at least 1."""
        if self.groups is None:
            return 1.0
        influence = (terms - np.average(terms, weights=self.weights)) * (1 if self.weights is None else self.weights)
        squares = float((influence**2).sum())
        return max(1.0, float((np.bincount(self.groups, influence) ** 2).sum()) / squares) if squares else 1.0

    def mean(self, terms: np.ndarray, among: np.ndarray | None = None) -> Estimate:
        if among is not None:
            return self.take(among).mean(terms[among])
        if not self.size:
            return Estimate(nan, nan, 0.0)
        value = float(np.average(terms, weights=self.weights))
        variance = float(np.average((terms - value) ** 2, weights=self.weights))
        effect = self.design_effect(terms)
        size = self.size
        if self.weights is not None and np.any(terms != terms[0]):
            # Kish's size is too large where the heavy rows are those far from the mean, as a rare class's may be.
            error = float((((terms - value) * (self.weights / self.weights.sum())) ** 2).sum())
            size = min(size, variance / error) if error else size
        return Estimate(value, variance, size / effect, effect)


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """On the host. Each matrix has a column for the positive class, or one for each of more than two."""

    probabilities: np.ndarray
    flagged: np.ndarray
    truth: np.ndarray | None = None
    """A row whose label is not known yet has no part in the measures that need one."""
    labelled: np.ndarray | None = None
    costs: np.ndarray | None = None
    """What each row's decision cost."""

    def take(self, rows: np.ndarray) -> "ScoredRows":
        return replace(self, **{name: values[rows] for name, values in vars(self).items() if values is not None})

    def measure(self, sample: Sample) -> list[Estimates]:
        """For each column. The cost is that of all classes, and stands in each."""
        known = self if self.labelled is None else self.take(self.labelled)
        labelled = sample if self.labelled is None else sample.take(self.labelled)
        costs = {} if known.costs is None else {"cost": labelled.mean(known.costs)}
        found = []
        for j in range(self.probabilities.shape[1]):
            estimates = {
                "mean_probability": sample.mean(self.probabilities[:, j]),
                "share_flagged": sample.mean(self.flagged[:, j]),
            }
            if known.truth is not None:
                truth, flagged, probabilities = known.truth[:, j], known.flagged[:, j], known.probabilities[:, j]
                estimates |= {
                    "prevalence": labelled.mean(truth),
                    "predicted_prevalence": labelled.mean(probabilities),
                    "recall": labelled.mean(flagged, among=truth),
                    "precision": labelled.mean(truth, among=flagged),
                    "brier": labelled.mean((probabilities - truth) ** 2),
                    **costs,
                }
            found.append(estimates)
        return found

    def score_bins(self, j: int) -> np.ndarray:
        return np.searchsorted(SCORE_EDGES, self.probabilities[:, j], side="right")

    def reliability(self, j: int, sample: Sample) -> list[dict[str, float]]:
        """For each range of probabilities: their mean, and the share of positives with its 95% interval."""
        assert self.truth is not None
        bins = self.score_bins(j)
        table = []
        for number in range(len(SCORE_EDGES) + 1):
            rows = np.flatnonzero(bins == number)
            own = sample.take(rows)
            observed = own.mean(self.truth[rows, j])
            low, high = map(float, wilson(observed.value, observed.size or nan, _Z))
            row = {"labelled": len(rows), "predicted": own.mean(self.probabilities[rows, j]).value}
            table.append(row | {"observed": observed.value, "observed_low": low, "observed_high": high})
        return table

    def score_shares(self, sample: Sample) -> list[list[float]]:
        """For each column, the share of the rows between each pair of `SCORE_EDGES`."""
        columns = range(self.probabilities.shape[1])
        counts = np.array([np.bincount(self.score_bins(j), sample.weights, len(SCORE_EDGES) + 1) for j in columns])
        return (counts / counts.sum(axis=1, keepdims=True)).round(6).tolist()


def weights_at_prevalence(weights: np.ndarray | None, positive: np.ndarray, prevalence: float) -> np.ndarray:
    share = np.average(positive, weights=weights)
    factors = np.where(positive, prevalence / share, (1 - prevalence) / (1 - share))
    return factors if weights is None else factors * weights
