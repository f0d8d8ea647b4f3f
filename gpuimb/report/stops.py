"""The thresholds that an explorer stops at, and every figure that it shows at each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpuimb.evaluation import Costs, Point, Sweep
from gpuimb.evaluation.cutoff_range import range_in_words
from gpuimb.evaluation.outcomes import ActionOutcome
from gpuimb.evaluation.point import CELLS
from gpuimb.report.axis import ScoreAxis
from gpuimb.report.packing import Columns, pack, stack
from gpuimb.report.sections import decimal

MAX_PER_GROUP = 2000
BY_ROW = -1
"""The step of the outcome of actions, which is the last row of each table, and has no threshold."""
ALPHAS = (0.1, 0.05, 0.01)
CRITERIA = {
    "f1": "Best F1",
    "mcc": "Best MCC",
    "youden": "Youden",
    "top_left": "Closest to top-left",
    "errors": "Fewest errors",
}
MEASURE_FORMATS = {
    **dict.fromkeys(["recall", "precision", "specificity", "npv", "fpr", "fnr"], "rate"),
    **dict.fromkeys(["error_rate", "accuracy", "share_flagged", "prevalence"], "rate"),
    **dict.fromkeys(["lr_plus", "lr_minus", "lift"], "ratio"),
    **dict.fromkeys(["mcc", "f1", "youden", "balanced_accuracy", "cba", "g_mean"], "index"),
}
"""The measures on the page, in order, and how each is rounded and written."""


@dataclass(frozen=True, eq=False)
class Stops:
    """One model's scores, by group of rows, at one list of thresholds."""

    sweeps: Mapping[str, Sweep]
    chooser: str
    """The group that cutoffs are chosen on."""
    start: float
    """The threshold that the page opens at."""
    axis: ScoreAxis
    alphas: tuple[float, ...]
    """Those that the page has intervals for. It opens with the first."""
    per_group: int
    """A group with no more distinct scores than this has a stop at each."""
    costs: Mapping[str, Costs] = field(default_factory=dict)
    """Each group's costs, for when the page cannot work them out."""
    prevalence: float | None = None
    """The prevalence in use, at which the criteria choose their cutoffs."""
    clusters: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For each sweep whose rows are not independent, the codes of those that go together."""
    strict: bool = False
    """Whether a row is flagged only above the threshold."""
    as_good: tuple[float, float] | None = None
    """The thresholds that are as good as `start`."""
    outcomes: Mapping[str, ActionOutcome] = field(default_factory=dict)
    """For each group, what came of actions that were taken row by row. The page then opens on those."""

    @cached_property
    def best(self) -> dict[str, float]:
        """The cutoff that each criterion picks."""
        sweep = self.sweeps[self.chooser]
        in_use = Costs(fp=1, fn=1, prevalence=self.prevalence)
        best = {name: sweep.best(name, costs=in_use, strict=self.strict).threshold for name in CRITERIA}
        if self.costs:
            best["cost"] = sweep.best(self.costs[self.chooser], strict=self.strict).threshold
        return best

    @cached_property
    def _hull(self) -> np.ndarray:
        sweep = self.sweeps[self.chooser]
        return np.array([sweep.strict_threshold(corner) for corner in sweep.hull()]) if self.strict else sweep.hull()

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Ascending, to infinity."""
        curves = [sweep.thresholds(self.per_group) for sweep in self.sweeps.values()]
        # Each comes with its group's hull, which grows with the rows. Only the chooser's is needed whole.
        # The steps start from the lowest score, where everybody is flagged.
        curves = [curve[:: -max(1, len(curve) // self.per_group)] for curve in curves]
        scores = np.unique(np.concatenate([*curves, self._hull, list(self.best.values()), [self.start]]))
        grid = self.axis.grid
        if self.strict:  # To flag everybody takes a threshold below every score.
            grid = [self.axis.below, *grid]
        return np.unique(np.concatenate([self._shortened(scores[np.isfinite(scores)]), grid, [np.inf]]))

    def _shortened(self, exact: np.ndarray) -> np.ndarray:
        """Cut thresholds to 6 digits, or else 9, where that flags the very same rows in every group."""
        sign = -1 if self.strict else 1
        candidates = np.array([*(sign * _round_down(sign * exact, digits) for digits in (6, 9)), exact])
        same = np.ones(candidates.shape, dtype=bool)
        for sweep in self.sweeps.values():
            counts = sweep.at(candidates.ravel(), strict=self.strict).to_dict(["tp", "fp"])
            for name in ("tp", "fp"):
                same &= counts[name].reshape(same.shape) == counts[name][-len(exact) :]
        return candidates[same.argmax(axis=0), np.arange(len(exact))]

    def step(self, threshold: Any) -> Any:
        """The position of the stop that stands for a stored threshold, or of each of many."""
        if self.strict:
            return np.searchsorted(self.thresholds, threshold).tolist()
        return (np.searchsorted(self.thresholds, threshold, side="right") - 1).tolist()

    @property
    def first_step(self) -> int:
        return BY_ROW if self.outcomes else self.step(self.start)

    def _points(self, group: str) -> Point:
        """At each stop, and last the outcome of any actions."""
        points = self.sweeps[group].at(self.thresholds, self.costs.get(group), strict=self.strict)
        return self.outcomes[group].appended_to(points) if self.outcomes else points

    def points(self, group: str) -> Columns:
        """A row per stop. `x` is where it is drawn."""
        measures = self._points(group).to_dict([*CELLS, *MEASURE_FORMATS, *(["cost"] if self.costs else [])])
        columns = {"step": np.arange(len(self.thresholds))}
        if outcome := self.outcomes.get(group):
            nothing = np.zeros(len(self.thresholds))
            columns["step"] = np.append(columns["step"], BY_ROW)
            columns["reviewed"] = np.append(nothing, outcome.reviewed)
            columns["review_cost"] = np.append(nothing, outcome.review_cost)
        columns["x"] = measures["threshold"].clip(*self.axis.domain)
        return columns | {name: as_shown(name, values) for name, values in measures.items()}

    def intervals(self, group: str, alpha: float) -> Columns:
        """A row per stop, with the ends of each measure's interval."""
        points = self._points(group)
        ends = points.to_dict(MEASURE_FORMATS, alpha)
        for name in MEASURE_FORMATS if group in self.clusters else ():
            if f"{name}_low" in ends:
                wider = self.sweeps[group].intervals_near(name, points, self.start, alpha, self.clusters[group])
                ends[f"{name}_low"], ends[f"{name}_high"] = wider
        return {name: as_shown(name, values) for name, values in ends.items() if name.endswith(("_low", "_high"))}

    def facts(self, group: str, alpha: float) -> dict[str, str]:
        """What does not depend on the threshold, as text."""
        sweep = self.sweeps[group]
        low, high = sweep.roc_auc_interval(alpha, groups=self.clusters.get(group))
        interval = "" if np.isnan(low) else f" ({confidence(alpha)} CI {low:.3f} to {high:.3f})"
        auc, ap = decimal(sweep.roc_auc), decimal(sweep.average_precision)
        return {"auc": auc, "ap": ap, "roc": f"AUC {auc}{interval}", "pr": f"AP {ap}"}

    def packed(self) -> str:
        """All of it, for templates/panel.js."""
        return pack(
            {
                "points": stack([self.points(group) for group in self.sweeps], "group"),
                "intervals": stack([self.intervals(group, a) for group in self.sweeps for a in self.alphas], "block"),
                "bins": stack([self.axis.histogram(sweep) for sweep in self.sweeps.values()], "group"),
            },
            facts=[[self.facts(group, alpha) for alpha in self.alphas] for group in self.sweeps],
            chooser=list(self.sweeps).index(self.chooser),
            best={name: self.step(threshold) for name, threshold in self.best.items()} | {"start": self.first_step},
            as_good=self.as_good and range_in_words(*self.as_good),
            hull=self.step(self._hull),
        )


def confidence(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}%"


def as_shown(name: str, values: np.ndarray) -> np.ndarray:
    """Round a measure or an end of its interval to three decimals, or more where a small value needs them."""
    form = MEASURE_FORMATS.get(name.removesuffix("_low").removesuffix("_high"))
    if form is None or form == "index":
        return values if form is None else values.round(3) + 0.0  # Adding 0 takes the sign off a zero.
    if form == "rate":  # Two digits of the distance from 0 or 1: one false alarm in a million is not "0.0%".
        decimals = np.maximum(1 - _magnitude(np.minimum(values, 1 - values)), 3)
    else:
        decimals = np.maximum(2 - _magnitude(values), 0)
    scale = 10.0 ** np.minimum(decimals, 10)
    return (values * scale).round() / scale


def _magnitude(values: np.ndarray) -> np.ndarray:
    """The power of ten of each value's first digit; 0 for those that have none."""
    return np.floor(np.log10(np.where(np.isfinite(values) & (values != 0), abs(values), 1)))


def _round_down(values: np.ndarray, digits: int) -> np.ndarray:
    scale = 10.0 ** np.clip(digits - 1 - _magnitude(values), 0, 22)  # Up to 1e22 the divisions give true decimals.
    nearest = (values * scale).round()
    return np.minimum((nearest - (nearest / scale > values)) / scale, values)
