"""Choosing on validation rows, and measuring on test rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuimb.evaluation import Point, Sweep, find_measure, sweep
from gpuimb.evaluation.goal import Goal
from gpuimb.evaluation.measures import HIGHER, LOWER
from gpuimb.models.ensemble import cutoff_for_mean

CRITERIA = ("f1", "mcc", "youden", "top_left", "errors")
RATES = ("precision", "recall", "specificity", "f1", "mcc")
COUNTS = ("tp", "fp", "fn", "tn")


class Ranking(NamedTuple):
    """What fits are ranked by: "average_precision", "cost", or a measure at each fit's cutoff."""

    measure: str
    direction: int

    @classmethod
    def of(cls, goal: Goal, has_objective: bool) -> "Ranking":
        if goal.criterion == "cost":
            return cls("cost", LOWER)
        if not (has_objective or goal.limits):
            return cls("average_precision", HIGHER)
        measure = find_measure(goal.criterion)
        return cls(measure.name, measure.direction)


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """One fold's truth and held-out rows, on the host, and what the cutoff is to serve."""

    truth: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    """Codes of the rows that are not independent: a customer's, or copies."""
    held: np.ndarray
    test: np.ndarray
    goal: Goal
    ranking: Ranking

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    def sweep(self, rows: np.ndarray, probabilities: np.ndarray) -> Sweep:
        return sweep(self.truth[rows], probabilities[rows], True, self.weights_of(rows), device="cpu", warn=False)

    def __call__(self, probabilities: np.ndarray, n_models: int) -> tuple[dict[str, Any], dict[str, dict[str, float]]]:
        """A fit's figures for the summary, and what the cutoff of each criterion does on the test rows."""
        goal = self.goal
        held, test = self.sweep(self.held, probabilities), self.sweep(self.test, probabilities)
        held_costs, test_costs = goal.costs_of(self.held), goal.costs_of(self.test)

        def on_test(best: Point) -> dict[str, float]:
            threshold = cutoff_for_mean(best.threshold, probabilities[self.held], n_models)
            return self._at_cutoff(test.at(threshold, test_costs))

        criteria = CRITERIA if goal.costs is None else (*CRITERIA, "cost")
        cutoffs = {name: on_test(held.best(name, costs=held_costs)) for name in criteria}
        chosen = goal.best(held, self.held, self.groups_of(self.held))
        figures = {"average_precision": test.average_precision, "roc_auc": test.roc_auc}
        figures |= on_test(chosen) | {"brier": self._brier(probabilities)}
        validation = self._at_cutoff(chosen) | {"average_precision": held.average_precision}
        return figures | {f"validation_{name}": validation[name] for name in self.ranked_figures}, cutoffs

    @property
    def ranked_figures(self) -> list[str]:
        """Those that the summary also gives for the validation rows."""
        priced = [] if self.goal.costs is None else ["cost"]
        return list(dict.fromkeys(["average_precision", *priced, self.ranking.measure]))

    def _at_cutoff(self, point: Point) -> dict[str, float]:
        """Counts are the sample's. Rates are at the prevalence in use."""
        in_use = point if self.goal.prevalence is None else point.at_prevalence(self.goal.prevalence)
        own = () if self.ranking.measure in ("average_precision", "cost") else (self.ranking.measure,)
        priced = () if self.goal.costs is None else ("cost",)
        return in_use.to_dict((*RATES, *own)) | point.to_dict((*COUNTS, *priced))

    def _brier(self, probabilities: np.ndarray) -> float:
        """At the prevalence in use, which the probabilities are for."""
        truth, weights = self.truth[self.test], self.weights_of(self.test)
        errors = (probabilities[self.test] - truth) ** 2
        if self.goal.prevalence is None:
            return float(np.average(errors, weights=weights))
        by_class = [
            np.average(errors[side], weights=None if weights is None else weights[side]) for side in (truth, ~truth)
        ]
        return float(np.dot(by_class, [self.goal.prevalence, 1 - self.goal.prevalence]))
