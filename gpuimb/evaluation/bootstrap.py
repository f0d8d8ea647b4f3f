"""A paired, stratified Bayesian bootstrap whose cost does not grow with rows x resamples.

A resample gives each unit, a row or one of the user's groups, a random exponential weight. Units are first put at
random into at most `BLOCKS` blocks for each class, which share a weight: random blocks of independent units are
independent too, so their bootstrap estimates the same spread. A model is then summed per block once, and all its
resamples are one matrix product.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Device
from gpuimb.backends.counting import bincount
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.clusters import ClassSize, estimate_design, read_groups
from gpuimb.evaluation.costs import Costs, check_costs
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.measures import Counts, find_measure
from gpuimb.evaluation.point import class_factors
from gpuimb.evaluation.replicates import CostReplicates, Decisions, MeasureReplicates, PrecisionReplicates, Replicates
from gpuimb.evaluation.reversal import warn_if_reversed
from gpuimb.evaluation.steps import Steps

BLOCKS = 1024
BINS = 256
"""Resampled precision is read at no more steps than this. The resamples are then shifted onto the exact value."""
MAX_RESAMPLES = 20_000
_OUTCOMES = ("tp", "fn"), ("fp", "tn")


class _Stratum(NamedTuple):
    """One class."""

    rows: Array
    weights: Array | None
    groups: Array | None
    size: ClassSize
    blocks: Array
    times: Array
    """The weight that each resample (a row) gives each block (a column)."""


class Bootstrap:
    """One set of resamples of a test set, shared by any number of models so that their differences are paired.

    Parameters
    ----------
    y_true, pos_label, sample_weight, device, warn
        As for `sweep`.
    groups : vector, optional
        Each row's group, such as its customer. Whole groups are then resampled.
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
        groups: Any = None,
        n_resamples: int = 1000,
        random_state: Any = 0,
        device: Device = "auto",
        warn: bool = True,
    ) -> None:
        if not isinstance(n_resamples, int | np.integer) or not 100 <= n_resamples <= MAX_RESAMPLES:
            raise InputError(
                Parameter("n_resamples"), f" must be a whole number from 100 to {MAX_RESAMPLES:,}, not {n_resamples!r}."
            )
        self._masks = ClassMasks.read(y_true, pos_label, sample_weight, device)
        self._warn = warn
        backend = self._masks.backend
        n_rows = len(self._masks.positive)
        codes = None if groups is None else read_groups(groups, backend, n_rows)
        rng = host_generator(random_state)
        self._strata = self._stratify(codes, n_resamples, rng)
        self._unseen_positive = rng.standard_exponential(n_resamples)
        """Each resample's weight for one more positive, which scores below all those of the sample."""
        self.independent_units = min(stratum.size.groups for stratum in self._strata)
        """The effective number of rows, or of groups, in the class that has fewer."""

    def _stratify(self, groups: Array | None, n_resamples: int, rng: np.random.Generator) -> list[_Stratum]:
        backend, xp = self._masks.backend, self._masks.backend.xp
        units = xp.arange(len(self._masks.positive)) if groups is None else groups
        classes = [xp.flatnonzero(mask) for mask in self._masks.classes()]
        # Units with a positive row get blocks of their own, which their negative rows share.
        block_of = xp.full(int(units.max()) + 1, -1, np.int64)
        n_blocks = 0
        for rows in classes:
            present = xp.zeros(len(block_of), dtype=bool)
            present[units[rows]] = True
            new = xp.flatnonzero(present & (block_of < 0))
            shuffled = new[xp.argsort(Draws(int(rng.integers(2**63))).bits(new))]
            block_of[shuffled] = n_blocks + xp.arange(len(new)) % BLOCKS
            n_blocks += min(BLOCKS, len(new))
        times = rng.standard_exponential((n_resamples, n_blocks))
        strata = []
        for rows in classes:
            weights = None if self._masks.weights is None else self._masks.weights[rows]
            first = int(block_of[units[rows]].min())
            blocks = block_of[units[rows]] - first
            sizes = backend.to_host(xp.bincount(blocks, weights)).astype(np.float64)
            own = times[:, first : first + len(sizes)]
            own = own * (sizes.sum() / (own @ sizes))[:, None]  # A class keeps its size.
            in_groups = None if groups is None else groups[rows]
            size = ClassSize.of(units[rows], weights)
            strata.append(_Stratum(rows, weights, in_groups, size, blocks, backend.asarray(own)))
        return strata

    def _sums(self, stratum: _Stratum, terms: Array | None, bins: Array = 0, n_bins: int = 1) -> Array:
        """The weighted sum of a term per row (or of 1) in each bin: a row per resample, then one for the sample."""
        xp = self._masks.backend.xp
        count = stratum.times.shape[1]
        if stratum.weights is not None:
            terms = stratum.weights if terms is None else terms * stratum.weights
        sums = bincount(stratum.blocks * n_bins + bins, terms, count * n_bins)
        sums = sums.astype(np.float64).reshape(count, n_bins)
        return xp.concatenate([stratum.times @ sums, sums.sum(axis=0, keepdims=True)])

    def _design_effect(self, stratum: _Stratum, values: Array) -> float:
        """That of the mean of a value for each of a class's rows."""
        if stratum.groups is None:
            return 1.0
        weights = self._weights(stratum)
        mean = (values * weights).sum() / weights.sum()
        return estimate_design((values - mean) * weights, stratum.groups, stratum.size).effect

    def average_precision(self, y_score: Any, name: str = "y_score") -> Replicates:
        """A model's average precision. Errors call the scores `name`."""
        backend, xp = self._masks.backend, self._masks.backend.xp
        scores = self._masks.read_scores(y_score, name)
        positives, negatives = self._masks.rank(scores)
        exact = Steps(positives, negatives).areas()[1]
        if self._warn:
            warn_if_reversed({f"the scores in {name}": (positives, negatives, self._masks.pos_labels)})
        edges = positives.distinct()
        if coarse := len(edges) > BINS:  # Closer together at the top, where precision moves fastest.
            from_top = np.linspace(0, 1, BINS) ** 2 * (len(positives.values) - 1)
            edges = positives.values[backend.asarray(np.unique(len(positives.values) - 1 - from_top.astype(np.int64)))]
        bins, gained, alarms = self._between(edges, scores)
        tp = xp.cumsum(gained, axis=1)
        flagged = tp + xp.cumsum(alarms, axis=1)
        precision = tp / xp.where(flagged > 0, flagged, 1.0)
        areas = backend.to_host((gained * precision).sum(axis=1) / tp[:, -1])
        shift = exact - areas[-1] if coarse else 0
        rows = self._strata[0].size.rows / self._design_effect(self._strata[0], precision[-1][bins[0]])
        draws = np.clip(areas[:-1] + shift, 0, 1)
        return PrecisionReplicates("average_precision", exact, draws, self, rows)

    def precision_at_recall(
        self, y_score: Any, recall: float, prevalence: float | None = None, name: str = "y_score"
    ) -> Replicates:
        """A model's precision at the highest cutoff that reaches a recall, at the `prevalence` in use."""
        backend, xp = self._masks.backend, self._masks.backend.xp
        scores = self._masks.read_scores(y_score, name)
        sides = self._masks.rank(scores)
        whole = Sweep(*sides, self._masks.pos_labels)
        point = whole.at_recall(recall)
        up, down = (1, 1) if prevalence is None else class_factors(point, prevalence)
        # A resample's cutoff lies among those whose recall in the sample is within a few standard errors.
        units = self._strata[0].size.groups
        reach = 5 * np.sqrt(recall * (1 - recall) / units) + 5 / units
        edges = xp.unique(whole.at_recall((recall + np.linspace(-reach, reach, BINS)).clip(0, 1)).threshold)
        _, gained, alarms = self._between(edges, scores)
        tp = backend.to_host(xp.cumsum(gained, axis=1))[:-1]
        fp = backend.to_host(xp.cumsum(alarms, axis=1))[:-1]
        needed = recall * whole.positives * (1 + self._unseen_positive / units)
        step = np.minimum((tp < needed[:, None]).sum(axis=1), len(edges))
        resamples = np.arange(len(step))
        draws = up * tp[resamples, step] / (up * tp + down * fp)[resamples, step]
        exact = float(up * point.tp / (up * point.tp + down * point.fp))
        return PrecisionReplicates("precision_at_recall", exact, draws, self, units)

    def _between(self, edges: Array, scores: Array) -> tuple[list[Array], Array, Array]:
        """Each class's rows' bins, from the highest scores down, and the `_sums` of positives and negatives in each."""
        xp = self._masks.backend.xp
        bins = [len(edges) - xp.searchsorted(edges, scores[stratum.rows], "right") for stratum in self._strata]
        gained, alarms = (self._sums(s, None, own, len(edges) + 1) for s, own in zip(self._strata, bins, strict=True))
        return bins, gained, alarms

    def cost(self, flagged: Any, costs: Costs, name: str = "flagged") -> Replicates:
        """The total cost of a model's decisions: a boolean for each row. Errors call them `name`."""
        check_costs(costs)
        backend, xp = self._masks.backend, self._masks.backend.xp
        flags = self._read_decisions(flagged, name)
        total: Any = 0
        decisions = []
        for stratum, (if_flagged, if_passed) in zip(self._strata, self._prices(costs), strict=True):
            own = flags[stratum.rows]
            total = total + backend.to_host(self._sums(stratum, xp.where(own == 1, if_flagged, if_passed)))[:, 0]
            decisions.append(Decisions(own == 1, self._design_effect(stratum, own)))
        return CostReplicates("cost", float(total[-1]), total[:-1], self, decisions, partial(self._stakes, costs))

    def measure(self, flagged: Any, measure: str, prevalence: float | None = None) -> Replicates:
        """A measure of a model's decisions, such as "f1", at the `prevalence` in use. If undefined, it is 0."""
        found, flags, to_host = (
            find_measure(measure),
            self._read_decisions(flagged, "flagged"),
            self._masks.backend.to_host,
        )
        tp, fp = (to_host(self._sums(stratum, flags[stratum.rows]))[:, 0] for stratum in self._strata)
        sizes = [float(self._weights(stratum).sum()) for stratum in self._strata]
        up, down = (1, 1) if prevalence is None else class_factors(Counts(0, 0, *sizes), prevalence)

        def value(tp: np.ndarray, fp: np.ndarray) -> np.ndarray:
            return np.nan_to_num(found(Counts(up * tp, down * fp, up * sizes[0], down * sizes[1])))

        # What one independent row of each class, decided the other way, would change.
        one = [size / stratum.size.groups for size, stratum in zip(sizes, self._strata, strict=True)]
        tp_moved, fp_moved = (
            own[-1] + (step if own[-1] + step <= size else -step)
            for own, step, size in zip((tp, fp), one, sizes, strict=True)
        )
        values = value(tp, fp)
        moves = value(np.array([tp_moved, tp[-1]]), np.array([fp[-1], fp_moved])) - values[-1]
        return MeasureReplicates(found.name, float(values[-1]), values[:-1], self, float(moves @ moves))

    def _read_decisions(self, flagged: Any, name: str) -> Array:
        flags = self._masks.read_scores(flagged, name)
        if not bool(((flags == 0) | (flags == 1)).all()):
            raise ValueError(
                f"{name} must hold decisions, True or False. Apply a cutoff first, with point.flag(scores)."
            )
        return flags

    def _prices(self, costs: Costs) -> list[list[Any]]:
        """For each class, what its rows cost if flagged and if passed, at the prevalence in use."""
        cells = costs.on(self._masks.backend, len(self._masks.positive))
        sizes = [len(s.rows) if s.weights is None else float(s.weights.sum()) for s in self._strata]
        factors = (1, 1) if costs.prevalence is None else class_factors(Counts(0, 0, *sizes), costs.prevalence)
        return [
            [factor * _of_rows(cells[name], stratum.rows) for name in names]
            for stratum, names, factor in zip(self._strata, _OUTCOMES, factors, strict=True)
        ]

    def _stakes(self, costs: Costs) -> list[Array]:
        return [
            (if_flagged - if_passed) * self._weights(stratum)
            for stratum, (if_flagged, if_passed) in zip(self._strata, self._prices(costs), strict=True)
        ]

    def _weights(self, stratum: _Stratum) -> Array:
        return self._masks.backend.xp.ones(len(stratum.rows)) if stratum.weights is None else stratum.weights


def _of_rows(cost: Any, rows: Array) -> Any:
    return cost if isinstance(cost, float) else cost[rows]
