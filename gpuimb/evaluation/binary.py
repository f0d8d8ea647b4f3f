"""The sweep: one model's scores against the truth, from which every curve, measure and cutoff is read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from math import inf, sqrt
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpuimb.backends import Array, Device
from gpuimb.evaluation import calibration, intervals
from gpuimb.evaluation.costs import Costs, Pricing
from gpuimb.evaluation.curves import CURVES, landmarks, spaced
from gpuimb.evaluation.cutoffs import ROUNDING, choose, read_constraints, read_criterion
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.intervals import Interval
from gpuimb.evaluation.measures import LOWER, Counts, Measure, Values
from gpuimb.evaluation.point import Point
from gpuimb.evaluation.ranking import Scores, SortedScores, count_all
from gpuimb.evaluation.steps import Steps
from gpuimb.tables import read_numbers
from gpuimb.tables.opening import is_dask

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    y_true: Any, y_score: Any, pos_label: Any = None, sample_weight: Any = None, *, device: Device = "auto"
) -> "Sweep":
    """Sort one model's scores, ready to give any curve, measure or cutoff.

    Parameters
    ----------
    y_true : vector
        Labels of any type.
    y_score : vector
        Higher means more likely positive. They need not be probabilities, and are never flipped.
    pos_label : label or list of labels, optional
        By default the rarer of two.
    sample_weight : vector, optional
    device : {"auto", "cpu", "gpu"}
        "auto" works where the scores are.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import gpuimb as gi
    >>> s = gi.sweep(["ok", "ok", "fraud", "ok", "fraud"], [0.1, 0.2, 0.3, 0.6, 0.8])
    >>> s
    Sweep(positive='fraud', positives=2, negatives=3, roc_auc=0.8333, average_precision=0.8333)
    >>> s.best(gi.Costs(fp=1, fn=5))
    Point(threshold=0.3, tp=2, fp=1, tn=2, fn=0, recall=1, precision=0.6667, cost=1)
    """
    if is_dask(y_true) or is_dask(y_score):
        from gpuimb.evaluation.partitioned import rank_partitions

        return Sweep(*rank_partitions(y_true, y_score, pos_label, sample_weight))
    scores = read_numbers(y_score, "y_score")
    truth = ClassMasks.read(y_true, pos_label, sample_weight, device, scores)
    return Sweep(*truth.rank(truth.read_scores(scores)), truth.labels)


class Sweep:
    """The scores of each class in order. Make one with `sweep`.

    A row is flagged when `score >= threshold`, or `score > threshold` where a method is given `strict=True`.

    Attributes
    ----------
    positives, negatives : int, or float with weights
        The size of each class.
    pos_labels : tuple
        The labels that count as positive.
    device : {"cpu", "gpu"}

    Examples
    --------
    >>> import gpuimb as gi
    >>> s = gi.sweep([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.6, 0.8])
    >>> s.table([0.25, 0.7], ["tp", "fp", "recall"])
       threshold  tp  fp  recall
    0       0.25   2   1     1.0
    1       0.70   1   0     0.5
    """

    def __init__(self, positives: SortedScores, negatives: Scores, pos_labels: tuple[Any, ...]) -> None:
        self._positives, self._negatives, self._backend = positives, negatives, positives.backend
        self.positives, self.negatives = positives.total, negatives.total
        self.pos_labels, self.device = pos_labels, positives.backend.name

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self._positives, self._negatives)

    @cached_property
    def _areas(self) -> tuple[float, float]:
        return self._steps.areas()

    @property
    def _sides(self) -> tuple[SortedScores, SortedScores]:
        return self._positives, self._negatives.collect()

    @property
    def prevalence(self) -> float:
        """The share of positives."""
        return self.positives / (self.positives + self.negatives)

    @property
    def score_range(self) -> tuple[float, float]:
        """The lowest score and the highest."""
        ends = [float(side.values[end]) for side in self._sides for end in (0, -1)]
        return min(ends), max(ends)

    @property
    def roc_auc(self) -> float:
        """The area under the ROC curve: the chance that a positive outscores a negative, a tie counting half."""
        return self._areas[0]

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, by steps and not by trapezoids."""
        return self._areas[1]

    @cached_property
    def roc_auc_variance(self) -> float:
        """DeLong's estimate. It is NaN if a class has only one row."""
        return self._steps.auc_variance(self.roc_auc)

    def roc_auc_interval(self, alpha: float = 0.05, method: Literal["wald", "logit"] = "wald") -> Interval:
        """DeLong's confidence interval. The logit form suits an AUC near 1, or few positives."""
        if method not in ("wald", "logit"):
            raise ValueError(f"method must be 'wald' or 'logit', not {method!r}.")
        auc, error = self.roc_auc, sqrt(self.roc_auc_variance)
        return intervals.wald(auc, error, alpha, (0, 1)) if method == "wald" else intervals.logit(auc, error, alpha)

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the widest gap between the two classes' distributions of scores."""
        return self.best("ks").ks

    @cached_property
    def brier_score(self) -> float:
        """The mean squared difference between score and outcome. The scores must be probabilities."""
        return calibration.brier_score(*self._sides)

    def at(self, threshold: Any = None, costs: Costs | None = None, *, strict: bool = False) -> Point:
        """The counts and measures at one threshold, or at each of a vector of them.

        With no threshold: at "flag nobody" and then at every distinct score, from the highest down.
        """
        pricing = None if costs is None else Pricing(costs, self._positives, self._negatives)
        if threshold is None:
            thresholds, tp, fp = count_all(*self._sides)
            if strict:  # The same outcomes, each at the next score down.
                thresholds = self._backend.xp.concatenate([thresholds[1:], self._backend.xp.full(1, -inf)])
            return self._complete(Point(tp, fp, self.positives, self.negatives, thresholds, strict), pricing)
        if isinstance(threshold, str | Costs):
            raise ValueError(f"A threshold is a number. To find one, use best({threshold!r}).")
        single = not getattr(threshold, "ndim", hasattr(threshold, "__len__"))
        given = np.array([float(threshold)]) if single else read_numbers(threshold, "threshold")
        thresholds = self._backend.asarray(given).astype(np.float64)
        if bool(self._backend.xp.isnan(thresholds).any()):
            raise ValueError("A threshold cannot be missing (NaN).")
        points = self._read(thresholds, pricing, strict)
        return points[0] if single else points

    def _read(self, thresholds: Array, pricing: Pricing | None, strict: bool) -> Point:
        counts = _count(self._positives, self._negatives, thresholds, strict)
        return self._complete(Point(**vars(counts), threshold=thresholds, strict=strict), pricing)

    def _complete(self, points: Point, pricing: Pricing | None) -> Point:
        """Add what intervals need under weights, and the costs."""
        positives, negatives = self._positives.squared, self._negatives.squared
        if positives is not None and negatives is not None:
            points = replace(points, squares=_count(positives, negatives, points.threshold, points.strict))
        return points if pricing is None else pricing.attach(points)

    def table(
        self,
        thresholds: Any = None,
        measures: Iterable[str] | None = None,
        *,
        alpha: float | None = None,
        costs: Costs | None = None,
        strict: bool = False,
    ) -> "pd.DataFrame":
        """A pandas table with a row per threshold (default: all) and a column per measure (default: all).

        With `alpha`, each measure that has an interval is followed by `<name>_low` and `<name>_high`.
        """
        return self.at(thresholds, costs, strict=strict).to_frame(measures, alpha)

    def best(
        self,
        criterion: str | Measure | Costs,
        *,
        min_recall: float | None = None,
        min_precision: float | None = None,
        min_specificity: float | None = None,
        max_flagged: float | None = None,
        max_share_flagged: float | None = None,
        costs: Costs | None = None,
        strict: bool = False,
    ) -> Point:
        """The exact best cutoff among every distinct score and "flag nobody". The highest wins a tie.

        Parameters
        ----------
        criterion : str or Costs
            Costs to minimise, or a measure: "errors", "mcc", "f1", "f2", "youden", "top_left", "precision", ...
        min_recall, min_precision, min_specificity : float, optional
            Floors, measured on the sample.
        max_flagged, max_share_flagged : float, optional
            A cap on the rows flagged (their weight, with weights), or on their share.
        costs : Costs, optional
            Prices the result when the criterion is a measure.
        strict : bool
            Give the threshold that flags the same rows under `score > threshold`.

        Raises
        ------
        ValueError
            If no cutoff meets the constraints. The message gives the best that can be had.
        """
        constraints = read_constraints(
            min_recall=min_recall,
            min_precision=min_precision,
            min_specificity=min_specificity,
            max_flagged=max_flagged,
            max_share_flagged=max_share_flagged,
        )
        costs = criterion if isinstance(criterion, Costs) else costs
        pricing = None if costs is None else Pricing(costs, self._positives, self._negatives)
        goal: Pricing | Measure
        if isinstance(criterion, Costs) or criterion == "cost":
            if pricing is None:
                raise ValueError("The least cost needs costs. Use best(Costs(fp=..., fn=...)).")
            goal, direction, scale = pricing, LOWER, 0
        else:
            goal = read_criterion(criterion)
            direction, scale = goal.direction, 1
        candidates = self._steps.points if goal.monotone else self.at()
        chosen = choose(candidates, goal, direction, constraints, scale)
        point = candidates[chosen : chosen + 1]
        if strict:
            return self._read(self._next_below(point.threshold), pricing, strict)[0]
        return self._complete(point, pricing)[0]

    def _next_below(self, threshold: Array) -> Array:
        xp, below = self._backend.xp, [-inf]
        for side in self._sides:
            if position := int(side.search(threshold.astype(side.values.dtype))[0]):
                below.append(float(side.values[position - 1]))
        return xp.full(1, max(below))

    def at_recall(self, recall: Any, costs: Costs | None = None) -> Point:
        """The highest cutoff that reaches a recall, or each of a list of recalls."""
        levels = np.asarray(recall, dtype=np.float64)
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"A recall must lie between 0 and 1, not {recall!r}.")
        steps = self._steps.points
        needed = self._backend.asarray(np.atleast_1d(levels) * (1 - ROUNDING) * self.positives)
        points = self.at(steps.threshold[self._backend.xp.searchsorted(steps.tp.astype(np.float64), needed)], costs)
        return points if levels.ndim else points[0]

    def precision_at_recall(self, recall: Any) -> Values:
        """The precision of the highest cutoff that reaches a recall, or each of a list of recalls."""
        return self.at_recall(recall).precision

    def hull(self) -> np.ndarray:
        """The thresholds of the ROC convex hull, descending, on the host, from "flag nobody" to "flag everybody".

        For any four costs with fp >= tn, and any prevalence, the least-cost cutoff is among them.
        """
        corners = self._backend.to_host(self._steps.points.threshold[self._steps.hull()])
        return np.unique(np.append(corners.astype(np.float64), self.score_range[0]))[::-1]

    def thresholds(self, max_points: int | None = 500) -> np.ndarray:
        """Thresholds to draw with, descending, on the host.

        They are all of them if there are at most `max_points` distinct scores, or if that is None. Otherwise they are
        about `max_points` spaced along the ROC and precision-recall curves, and those of `hull`.
        """
        if max_points is not None and not (isinstance(max_points, int | np.integer) and max_points >= 2):
            raise ValueError(f"max_points must be None or a whole number of at least 2, not {max_points!r}.")
        if max_points is None:
            return self._backend.to_host(self.at().threshold)
        few = all(int(self._backend.xp.count_nonzero(s.values[1:] != s.values[:-1])) < max_points for s in self._sides)
        marks = [self._backend.to_host(s.distinct()) if few else landmarks(s, 4 * max_points) for s in self._sides]
        found = np.unique(np.concatenate([*marks, np.array([inf])]))[::-1]
        if few and len(found) <= max_points + 1:
            return found
        return np.union1d(spaced(self.at(found), max_points), self.hull())[::-1]

    def curve(self, name: str, max_points: int | None = 500, costs: Costs | None = None) -> "pd.DataFrame":
        """A curve as a pandas table: the threshold, then its two measures. Each row is exact.

        Parameters
        ----------
        name : {"roc", "precision_recall", "gains", "lift", "errors", "error_rates", "cost"}
        max_points : int or None
            See `thresholds`.
        costs : Costs, optional
            Needed for the cost curve. The least-cost cutoff is always among the rows.
        """
        if name not in CURVES:
            raise ValueError(f"There is no curve {name!r}. Choose from {', '.join(CURVES)}, or use calibration().")
        thresholds = self.thresholds(max_points)
        if costs is not None:
            thresholds = np.union1d(thresholds, self.best(costs).threshold)[::-1]
        return self.table(thresholds, CURVES[name], costs=costs)

    def calibration(
        self, bins: int = 10, strategy: Literal["quantile", "uniform"] = "quantile", alpha: float = 0.05
    ) -> "pd.DataFrame":
        """The calibration curve: per bin of scores, the mean `predicted` and the `observed` share of positives.

        Bins hold equal weight ("quantile") or have equal width ("uniform"). Empty ones are left out.
        """
        return calibration.calibration_table(*self._sides, bins, strategy, alpha)

    def __repr__(self) -> str:
        positive = self.pos_labels[0] if len(self.pos_labels) == 1 else list(self.pos_labels)
        return (
            f"Sweep(positive={positive!r}, positives={self.positives:.12g}, negatives={self.negatives:.12g}, "
            f"roc_auc={self.roc_auc:.4f}, average_precision={self.average_precision:.4f})"
        )


def _count(positives: Scores, negatives: Scores, thresholds: Array, strict: bool) -> Counts:
    tallies = positives.tally(thresholds), negatives.tally(thresholds)
    tp, fp = (tally.above if strict else tally.at_or_above for tally in tallies)
    return Counts(tp, fp, positives.total, negatives.total)


def summary_table(sweeps: Mapping[Any, Sweep], key: str, alpha: float) -> "pd.DataFrame":
    """A row of sizes and areas for each sweep."""
    import pandas as pd

    columns = ["positives", "negatives", "prevalence", "average_precision", "roc_auc"]
    rows = [[*(getattr(s, name) for name in columns), *s.roc_auc_interval(alpha)] for s in sweeps.values()]
    return pd.DataFrame(rows, pd.Index(list(sweeps), name=key), [*columns, "roc_auc_low", "roc_auc_high"])
