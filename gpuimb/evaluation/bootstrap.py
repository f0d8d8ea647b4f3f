"""A paired, stratified bootstrap whose cost does not grow with rows x resamples.

Each class is dealt at random into `GROUPS` groups, and whole groups are resampled. Random groups of independent rows
are independent too, so their bootstrap estimates the same spread. A class no larger than that has a group per row: the
ordinary bootstrap. A model is then summed per group once, and all its resamples are one matrix product.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Device
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.evaluation.costs import Costs, check_costs
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.intervals import Difference, Interval, check_alpha
from gpuimb.evaluation.measures import Counts
from gpuimb.evaluation.point import class_factors
from gpuimb.evaluation.steps import Steps

GROUPS = 1024
BINS = 256
"""Replicates precision is read at no more steps than this. The resamples are then shifted onto the exact value."""
MAX_RESAMPLES = 20_000


@dataclass(frozen=True, eq=False)
class Replicates:
    """One model's exact value, and its value in each resample."""

    measure: str
    estimate: float
    draws: np.ndarray = field(repr=False)
    source: "Bootstrap" = field(repr=False)

    def interval(self, alpha: float = 0.05) -> Interval:
        """The percentile interval, widened for a small class."""
        check_alpha(alpha)
        ends = self._ends(self.estimate, self.draws, np.array([alpha]))[:, 0]
        return Interval(*(ends if self.measure == "cost" else ends.clip(0, 1)).tolist())

    def minus(self, other: "Replicates", alpha: float = 0.05) -> Difference:
        """The paired difference from another model. Its p-value is the least alpha whose interval leaves out 0."""
        check_alpha(alpha)
        if other.source is not self.source or other.measure != self.measure:
            raise ValueError("A paired difference needs the same measure from the same Bootstrap on both sides.")
        estimate, count = self.estimate - other.estimate, len(self.draws)
        alphas = np.append(np.arange(2, count, 2) / count, alpha)
        ends = self._ends(estimate, self.draws - other.draws, alphas)
        p_value = np.nan if np.isnan(ends).any() else alphas[(ends[0] > 0) | (ends[1] < 0)].min(initial=1)
        low, high = (ends if self.measure == "cost" else ends.clip(-1, 1))[:, -1].tolist()
        return Difference(self.measure, estimate, low, high, float(p_value), alpha)

    def _ends(self, estimate: float, draws: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """The lower and upper percentiles for each alpha, stretched as Student's interval stretches the normal one.

        Plain percentiles call twice too many differences significant at ten positives. One row gives NaN.
        """
        from scipy.special import ndtri, stdtrit

        size = self.source.smaller_class
        if size < 1 + 1e-9:
            return np.full((2, len(alphas)), np.nan)
        stretch = np.sqrt(size / (size - 1)) * stdtrit(size - 1, alphas / 2) / ndtri(alphas / 2)
        percentiles = np.interp([alphas / 2, 1 - alphas / 2], np.linspace(0, 1, len(draws)), np.sort(draws))
        return estimate + stretch * (percentiles - estimate)


class _Stratum(NamedTuple):
    rows: Array
    weights: Array | None
    groups: Array
    times: Array
    """How often each resample (a row) takes each group (a column)."""


class Bootstrap:
    """One set of resamples of a test set, shared by any number of models so that their differences are paired.

    Parameters
    ----------
    y_true, pos_label, sample_weight, device
        As for `sweep`.
    n_resamples : int
    random_state : int, Generator or None

    Examples
    --------
    >>> import gpuimb as gi
    >>> bootstrap = gi.Bootstrap([0, 0, 1, 0, 1] * 20)
    >>> good = bootstrap.average_precision([1, 2, 4, 3, 5] * 20)
    >>> poor = bootstrap.average_precision([1, 4, 3, 2, 5] * 20)
    >>> poor.interval().low < poor.estimate < poor.interval().high
    True
    >>> good.minus(poor).significant
    True
    """

    def __init__(
        self,
        y_true: Any,
        pos_label: Any = None,
        sample_weight: Any = None,
        *,
        n_resamples: int = 1000,
        random_state: Any = 0,
        device: Device = "auto",
    ) -> None:
        if not isinstance(n_resamples, int | np.integer) or not 100 <= n_resamples <= MAX_RESAMPLES:
            raise ValueError(f"n_resamples must be a whole number from 100 to {MAX_RESAMPLES:,}, not {n_resamples!r}.")
        self._truth = ClassMasks.read(y_true, pos_label, sample_weight, device)
        rng = host_generator(random_state)
        self._strata = [self._deal(mask, n_resamples, rng) for mask in self._truth.classes()]
        self.smaller_class = min(
            len(s.rows) if s.weights is None else float(s.weights.sum() ** 2 / (s.weights**2).sum())
            for s in self._strata
        )
        """The effective size of the smaller class."""

    def _deal(self, mask: Array, n_resamples: int, rng: np.random.Generator) -> _Stratum:
        backend, weights = self._truth.backend, self._truth.weights
        xp, rows = backend.xp, backend.xp.flatnonzero(mask)
        count = min(GROUPS, len(rows))
        groups = xp.zeros(len(rows), np.int64)
        groups[xp.argsort(Draws(int(rng.integers(2**63))).bits(rows))] = xp.arange(len(rows)) % count
        picks = rng.integers(count, size=(n_resamples, count)) + count * np.arange(n_resamples)[:, None]
        times = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.float64)
        sizes = len(rows) // count + (np.arange(count) < len(rows) % count)
        times *= (len(rows) / (times @ sizes))[:, None]  # Groups differ by a row, but a class keeps its size.
        return _Stratum(rows, None if weights is None else weights[rows], groups, backend.asarray(times))

    def _sums(self, stratum: _Stratum, terms: Array | None, bins: Array = 0, n_bins: int = 1) -> Array:
        """The weighted sum of a term per row (or of 1) in each bin: a row per resample, then one for the sample."""
        xp, count = self._truth.backend.xp, stratum.times.shape[1]
        if stratum.weights is not None:
            terms = stratum.weights if terms is None else terms * stratum.weights
        sums = xp.bincount(stratum.groups * n_bins + bins, terms, count * n_bins)
        sums = sums.astype(np.float64).reshape(count, n_bins)
        return xp.concatenate([stratum.times @ sums, sums.sum(axis=0, keepdims=True)])

    def average_precision(self, y_score: Any, name: str = "y_score") -> Replicates:
        """A model's average precision. Errors call the scores `name`."""
        backend, scores = self._truth.backend, self._truth.read_scores(y_score, name)
        xp, (positives, negatives) = backend.xp, self._truth.rank(scores)
        exact = Steps(positives, negatives).areas()[1]
        edges = positives.distinct()
        if coarse := len(edges) > BINS:  # Closer together at the top, where precision moves fastest.
            from_top = np.linspace(0, 1, BINS) ** 2 * (len(positives.values) - 1)
            edges = positives.values[backend.asarray(np.unique(len(positives.values) - 1 - from_top.astype(np.int64)))]
        gained, alarms = (
            self._sums(
                stratum, None, len(edges) - xp.searchsorted(edges, scores[stratum.rows], "right"), len(edges) + 1
            )
            for stratum in self._strata
        )
        tp = xp.cumsum(gained, axis=1)
        flagged = tp + xp.cumsum(alarms, axis=1)
        areas = backend.to_host((gained * (tp / xp.where(flagged > 0, flagged, 1.0))).sum(axis=1) / tp[:, -1])
        shift = exact - areas[-1] if coarse else 0
        return Replicates("average_precision", exact, np.clip(areas[:-1] + shift, 0, 1), self)

    def cost(self, flagged: Any, costs: Costs, name: str = "flagged") -> Replicates:
        """The total cost of a model's decisions: a boolean for each row. Errors call them `name`."""
        check_costs(costs)
        backend, flags = self._truth.backend, self._truth.read_scores(flagged, name)
        if not bool(((flags == 0) | (flags == 1)).all()):
            raise ValueError(
                f"{name} must hold decisions, True or False. Apply a cutoff first, with point.flag(scores)."
            )
        cells, totals = costs.on(backend, len(flags)), []
        for stratum, yes, no in zip(self._strata, ("tp", "fp"), ("fn", "tn"), strict=True):
            each = backend.xp.where(flags == 1, cells[yes], cells[no])[stratum.rows]
            totals.append(backend.to_host(self._sums(stratum, each))[:, 0])
        factors: tuple[Any, Any] = 1, 1
        if costs.prevalence is not None:
            sizes: list[Any] = [backend.to_host(self._sums(stratum, None))[:, 0] for stratum in self._strata]
            factors = class_factors(Counts(0, 0, *sizes), costs.prevalence)
        total = factors[0] * totals[0] + factors[1] * totals[1]
        return Replicates("cost", float(total[-1]), total[:-1], self)
