"""Choosing on validation rows, and measuring on test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.evaluation import Costs, Sweep, sweep

CRITERIA = ("f1", "mcc", "youden", "top_left", "errors")
AT_CUTOFF = ("precision", "recall", "specificity", "f1", "mcc", "tp", "fp", "fn", "tn")


@dataclass(frozen=True, eq=False)
class Judge:
    """One fold's truth and held-out rows, on the host, and what the cutoff is to serve."""

    truth: np.ndarray
    held: np.ndarray
    test: np.ndarray
    criterion: str
    limits: dict[str, Any]
    costs: Costs | None

    def _on(self, rows: np.ndarray, probabilities: np.ndarray) -> tuple[Sweep, Costs | None]:
        return sweep(
            self.truth[rows], probabilities[rows], True, device="cpu", warn=False
        ), self.costs and self.costs.take(rows)

    def __call__(self, probabilities: np.ndarray) -> tuple[dict[str, Any], dict[str, dict[str, float]]]:
        """A fit's figures for the summary, and what the cutoff of each criterion does on the test rows."""
        (held, held_costs), (test, test_costs) = self._on(self.held, probabilities), self._on(self.test, probabilities)
        priced = ("cost",) * (self.costs is not None)
        chosen = held.best(self.criterion, costs=held_costs, **self.limits)
        cutoffs = {name: held.best(name, costs=held_costs).threshold for name in CRITERIA + priced}
        points = test.at([chosen.threshold, *cutoffs.values()], test_costs).to_dict(AT_CUTOFF + priced)
        first, *others = (dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True))
        figures = {"average_precision": test.average_precision, "roc_auc": test.roc_auc, "brier": test.brier_score}
        figures |= first | {"validation_average_precision": held.average_precision}
        figures |= {"validation_cost": chosen.cost} if priced else {}
        return figures, dict(zip(cutoffs, others, strict=True))
