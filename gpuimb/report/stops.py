"""The thresholds that an explorer stops at, and every figure that it shows at each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpuimb.evaluation import Costs, Sweep
from gpuimb.evaluation.point import CELLS
from gpuimb.report.axis import ScoreAxis
from gpuimb.report.packing import Columns, pack, stack
from gpuimb.report.sections import decimal

MAX_PER_GROUP = 2000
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

    @cached_property
    def best(self) -> dict[str, float]:
        """The cutoff that each criterion picks."""
        sweep = self.sweeps[self.chooser]
        in_use = Costs(fp=1, fn=1, prevalence=self.prevalence)
        best = {name: sweep.best(name, costs=in_use).threshold for name in CRITERIA}
        return best if not self.costs else best | {"cost": sweep.best(self.costs[self.chooser]).threshold}

    @cached_property
    def _hull(self) -> np.ndarray:
        return self.sweeps[self.chooser].hull()

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Ascending, to infinity."""
        curves = [sweep.thresholds(self.per_group) for sweep in self.sweeps.values()]
        # Each comes with its group's hull, which grows with the rows. Only the chooser's is needed whole.
        # The steps start from the lowest score, where everybody is flagged.
        curves = [curve[:: -max(1, len(curve) // self.per_group)] for curve in curves]
        scores = np.unique(np.concatenate([*curves, self._hull, list(self.best.values()), [self.start]]))
        return np.unique(np.concatenate([self._shortened(scores[np.isfinite(scores)]), self.axis.grid, [np.inf]]))

    def _shortened(self, exact: np.ndarray) -> np.ndarray:
        """Cut thresholds to 6 digits, or else 9, where that flags the very same rows in every group."""
        candidates = np.array([*(_round_down(exact, digits) for digits in (6, 9)), exact])
        same = np.ones(candidates.shape, dtype=bool)
        for sweep in self.sweeps.values():
            counts = sweep.at(candidates.ravel()).to_dict(["tp", "fp"])
            for name in ("tp", "fp"):
                same &= counts[name].reshape(same.shape) == counts[name][-len(exact) :]
        return candidates[same.argmax(axis=0), np.arange(len(exact))]

    def step(self, threshold: Any) -> Any:
        """The position of the stop that stands for a stored threshold, or of each of many."""
        return (np.searchsorted(self.thresholds, threshold, side="right") - 1).tolist()

    def points(self, group: str) -> Columns:
        """A row per stop. `x` is where it is drawn."""
        at = self.sweeps[group].at(self.thresholds, self.costs.get(group))
        measures = at.to_dict([*CELLS, *MEASURE_FORMATS, *(["cost", "saving"] if self.costs else [])])
        where = {"step": np.arange(len(self.thresholds)), "x": self.thresholds.clip(*self.axis.domain)}
        return where | {name: as_shown(name, values) for name, values in measures.items()}

    def intervals(self, group: str, alpha: float) -> Columns:
        """A row per stop, with the ends of each measure's interval."""
        ends = self.sweeps[group].at(self.thresholds).to_dict(MEASURE_FORMATS, alpha)
        for name in MEASURE_FORMATS if group in self.clusters else ():
            if f"{name}_low" in ends:
                wider = self.sweeps[group].intervals_near(
                    name, self.thresholds, self.start, alpha, self.clusters[group]
                )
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
            best={name: self.step(threshold) for name, threshold in (self.best | {"start": self.start}).items()},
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
