"""Judging a fit of more than two classes: each against the rest, their means, and the actions that it takes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.comparison.scoring import ALPHA, FoldScorer, Predictions, Scored, Uncertain, shortened
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation import Confusion, Sweep, find_measure, sweep
from gpuimb.evaluation.class_differences import ClassSample
from gpuimb.evaluation.class_rule import ClassGoal, ClassRule, class_measure
from gpuimb.evaluation.findings import CLASS_FIGURES, class_column
from gpuimb.evaluation.measures import Counts
from gpuimb.tables import Labels

MAX_CLASSES = 50
"""A comparison keeps each row's probability of every class from every fit, and its report draws them all."""
_MEASURES = ("macro_f1", "balanced_accuracy", "cba", "accuracy")


def check_classes(labels: Labels, target: Hashable) -> None:
    """Refuse classes that cannot be compared on, before any work."""
    n_classes = len(labels.classes)
    if n_classes > MAX_CLASSES:
        found = f"The target {target!r} has {n_classes:,} classes, and a comparison takes at most {MAX_CLASSES}. "
        raise InputError(found, "Merge some, or name those to detect with ", Parameter("positive"), ".", column=target)
    if n_classes > 2 and len(set(map(str, labels.classes.tolist()))) < n_classes:
        raise InputError(
            f"The target {target!r} has labels that differ only in type: {labels.describe()}.", column=target
        )


def plain_rule(goal: ClassGoal) -> ClassRule:
    """With no rows to choose on, the probabilities are taken as they are: the likeliest class, or the cheapest."""
    rule = goal.fixed_rule or ClassGoal.read(None, goal.classes).fixed_rule
    assert rule is not None
    return rule


@dataclass(frozen=True, eq=False)
class MulticlassScorer(FoldScorer):
    goal: ClassGoal

    @property
    def has_costs(self) -> bool:
        return self.goal.matrix is not None

    @property
    def classes(self) -> list[str]:
        return list(map(str, self.goal.classes))

    @property
    def actions(self) -> list[str]:
        return list(map(str, self.goal.actions))

    def class_sizes(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.truth[rows], minlength=len(self.classes))

    def predict(self, rows: np.ndarray, probabilities: np.ndarray, rule: ClassRule) -> Predictions:
        # There are rows x classes x fits of them, so they are kept in single precision, and measured as kept.
        kept = probabilities.astype(np.float32)
        return Predictions(shortened(kept) if self.is_large else kept, rule.actions(probabilities).astype(np.int16))

    def score(self, probabilities: np.ndarray, n_models: int) -> Scored:
        held = self.held
        if self.is_plain:
            rule = plain_rule(self.goal)
        else:
            rule = self.goal.best(self.truth[held], probabilities[held], self.weights_of(held))
        predictions = self.predict(np.arange(len(probabilities)), probabilities, rule)
        predicted = rule.classes(probabilities)
        figures, by_class = self._figures(self.test, predictions, predicted)
        figures["brier"] = self._brier(probabilities[self.test])
        if not self.is_plain:
            on_held, _ = self._figures(held, predictions, predicted)
            figures |= self.validation_figures(on_held)
        return Scored(rule, predictions, figures | by_class, {})

    def _sweeps(self, rows: np.ndarray, probabilities: np.ndarray) -> dict[int, Sweep]:
        """Each class that occurs in these rows, which have these probabilities, against the rest."""
        truth = self.truth[rows]
        weights = self.weights_of(rows)
        return {
            code: sweep(truth == code, probabilities[:, code], True, weights, device="cpu", warn=False)
            for code in np.flatnonzero(np.bincount(truth, weights)).tolist()
        }

    def _figures(
        self, rows: np.ndarray, predictions: Predictions, predicted: np.ndarray
    ) -> tuple[dict[str, float], dict[str, float]]:
        """Those of all the classes together, and those of each. `predicted` are classes, whatever the actions."""
        truth = self.truth[rows]
        weights = self.weights_of(rows)
        sweeps = self._sweeps(rows, predictions.probabilities[rows])
        confusion = Confusion.count(truth, predicted[rows], len(self.classes), weights).matrix
        figures = {
            "average_precision": float(np.mean([own.average_precision for own in sweeps.values()])),
            "roc_auc": float(np.mean([own.roc_auc for own in sweeps.values()])),
            **{name: float(class_measure(name, confusion)) for name in _MEASURES},
        }
        if self.goal.matrix is not None:
            taken = Confusion.count(truth, predictions.decisions[rows], len(self.classes), weights, len(self.actions))
            figures["cost"] = float(self._cost(taken.matrix))
            shares = zip(self.actions, (taken.matrix.sum(axis=0) / taken.matrix.sum()).tolist(), strict=True)
            figures |= {class_column("share", action): share for action, share in shares if action not in self.classes}

        by_class: dict[str, float] = {}
        for code, label in enumerate(self.classes):
            tp = confusion[code, code]
            size = confusion[code].sum()
            counts = Counts(tp, confusion[:, code].sum() - tp, size, confusion.sum() - size)
            own = {name: find_measure(name)(counts) for name in ("recall", "precision", "f1")}
            own["average_precision"] = sweeps[code].average_precision if code in sweeps else np.nan
            own["roc_auc"] = sweeps[code].roc_auc if code in sweeps else np.nan
            by_class |= {class_column(name, label): float(own[name]) for name in CLASS_FIGURES}
        return figures, by_class

    def _cost(self, confusion: np.ndarray) -> np.ndarray:
        """The total for a matrix of classes against actions, or for each of a stack of them."""
        assert self.goal.matrix is not None
        return (confusion * self.goal.matrix.values).sum(axis=(-2, -1))

    def _brier(self, probabilities: np.ndarray) -> float:
        """Summed over the classes, so that it runs from 0 to 2."""
        own = probabilities[np.arange(len(probabilities)), self.truth[self.test]]
        return float(np.average((probabilities**2).sum(axis=1) - 2 * own + 1, weights=self.weights_of(self.test)))

    def _test_sample(self) -> ClassSample:
        test = self.test
        return ClassSample(self.truth[test], len(self.classes), self.weights_of(test), self.groups_of(test))

    def uncertainty(self, seed: int) -> Callable[[Predictions], Uncertain]:
        sample = self._test_sample()
        name = self.ranking.measure
        of_confusion = self._cost if name == "cost" else partial(class_measure, name)

        def linearise(predictions: Predictions) -> Any:
            if name == "average_precision":
                return sample.average_precision(predictions.probabilities)
            return sample.of_confusion(name, of_confusion, predictions.decisions, len(self.actions))

        return linearise

    def may_be_chance(self, test: Predictions) -> bool:
        """It is better than chance if it is so for any class, with Bonferroni's correction."""
        sweeps = self._sweeps(self.test, test.probabilities)
        truth = self.truth[self.test]
        return not any(self.beats_chance(own, truth == code, ALPHA / len(sweeps)) for code, own in sweeps.items())

    def truth_column(self, rows: np.ndarray) -> Any:
        return pd.Categorical.from_codes(self.truth[rows], self.classes)

    def prediction_columns(self, fit: str, predictions: Predictions | None) -> dict[str, Any]:
        if predictions is None:
            return {fit: np.nan}
        columns = {class_column(fit, label): predictions.probabilities[:, j] for j, label in enumerate(self.classes)}
        return {fit: pd.Categorical.from_codes(predictions.decisions, self.actions)} | columns

    def class_counts(self, rows: np.ndarray) -> list[dict[str, Any]]:
        return [
            {"class": label, "positives": size, "negatives": len(rows) - size}
            for label, size in zip(self.classes, self.class_sizes(rows).tolist(), strict=True)
        ]
