"""Choosing on validation rows, and measuring on test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.evaluation import Sweep, sweep
from gpuimb.evaluation.goal import Goal
from gpuimb.models.ensemble import cutoff_for_mean

CRITERIA = ("f1", "mcc", "youden", "top_left", "errors")
AT_CUTOFF = ("precision", "recall", "specificity", "f1", "mcc", "tp", "fp", "fn", "tn")


@dataclass(frozen=True, eq=False)
class FoldScorer:
    """One fold's truth and held-out rows, on the host, and what the cutoff is to serve."""

    truth: np.ndarray
    held: np.ndarray
    test: np.ndarray
    goal: Goal
    groups: np.ndarray | None
    """Codes of the rows that are not independent: a customer's, or copies."""

    def _sweep(self, rows: np.ndarray, probabilities: np.ndarray) -> Sweep:
        return sweep(self.truth[rows], probabilities[rows], True, device="cpu", warn=False)

    def __call__(self, probabilities: np.ndarray, n_models: int) -> tuple[dict[str, Any], dict[str, dict[str, float]]]:
        """A fit's figures for the summary, and what the cutoff of each criterion does on the test rows."""
        goal = self.goal
        held, test = self._sweep(self.held, probabilities), self._sweep(self.test, probabilities)
        priced = () if goal.costs is None else ("cost",)
        chosen = goal.best(held, self.held)
        held_costs = goal.costs_of(self.held)
        cutoffs = {name: held.best(name, costs=held_costs).threshold for name in CRITERIA + priced}
        thresholds = [
            cutoff_for_mean(t, probabilities[self.held], n_models) for t in (chosen.threshold, *cutoffs.values())
        ]
        points = test.at(thresholds, goal.costs_of(self.test)).to_dict(AT_CUTOFF + priced)
        first, *others = (dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True))
        figures = {"average_precision": test.average_precision, "roc_auc": test.roc_auc, "brier": test.brier_score}
        figures |= first | {"validation_average_precision": held.average_precision}
        figures |= {"validation_cost": chosen.cost} if priced else {}
        return figures, dict(zip(cutoffs, others, strict=True))
