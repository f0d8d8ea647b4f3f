"""Judging a fit of two classes, by its cutoff."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpuimb.comparison.scoring import ALPHA, FoldScorer, Predictions, Scored, Uncertain, shortened
from gpuimb.evaluation import Bootstrap, Costs, Point, Sweep, sweep
from gpuimb.evaluation.goal import Goal, mean_costs
from gpuimb.models.ensemble import cutoff_for_mean

CRITERIA = ("f1", "mcc", "youden", "top_left", "errors")
RATES = ("precision", "recall", "specificity", "f1", "mcc", "cba", "accuracy")
COUNTS = ("tp", "fp", "fn", "tn")
_NOT_AT_A_CUTOFF = ("average_precision", "precision_at_recall")


def plain_cutoff(goal: Goal, truth: np.ndarray) -> float:
    """With no rows to choose on, the probabilities are taken as they are: the likelier class, or the cheaper."""
    if goal.costs is None or goal.criterion != "cost":
        return 0.5
    return float(Costs(**mean_costs(goal.costs, truth), prevalence=goal.prevalence).threshold(float(truth.mean())))


@dataclass(frozen=True, eq=False)
class BinaryScorer(FoldScorer):
    goal: Goal

    @property
    def prevalence(self) -> float | None:
        return self.goal.prevalence

    @property
    def has_costs(self) -> bool:
        return self.goal.costs is not None

    def sweep(self, rows: np.ndarray, probabilities: np.ndarray) -> Sweep:
        """Of these rows, which have these probabilities."""
        return sweep(self.truth[rows], probabilities, True, self.weights_of(rows), device="cpu", warn=False)

    def _as_kept(self, probabilities: np.ndarray) -> np.ndarray:
        return shortened(probabilities[:, 0]) if self.is_large else probabilities[:, 0]

    def predict(self, rows: np.ndarray, probabilities: np.ndarray, rule: float) -> Predictions:
        kept = self._as_kept(probabilities)
        return Predictions(kept, kept >= rule)

    def score(self, probabilities: np.ndarray, n_models: int) -> Scored:
        goal = self.goal
        probabilities = self._as_kept(probabilities)
        test = self.sweep(self.test, probabilities[self.test])
        test_costs = goal.costs_of(self.test)

        def on_test(threshold: float) -> dict[str, float]:
            return self._at_cutoff(test.at(threshold, test_costs))

        def for_mean(best: Point) -> float:
            return cutoff_for_mean(best.threshold, probabilities[self.held], n_models)

        cutoffs = {}
        validation = {}
        if self.is_plain:
            threshold = plain_cutoff(goal, self.truth)
        else:
            held = self.sweep(self.held, probabilities[self.held])
            held_costs = goal.costs_of(self.held)
            criteria = (*CRITERIA, "cost") if self.has_costs else CRITERIA
            cutoffs = {name: on_test(for_mean(held.best(name, costs=held_costs))) for name in criteria}
            chosen = goal.best(held, self.held, self.groups_of(self.held))
            threshold = for_mean(chosen)
            on_held = self._from_curve(held) | self._at_cutoff(chosen)
            if as_good := goal.cutoff_range(held, self.held, self.groups_of(self.held), threshold):
                validation = {"threshold_low": as_good.low, "threshold_high": as_good.high}
            validation |= self.validation_figures(on_held)
        figures = self._from_curve(test) | on_test(threshold) | {"brier": self._brier(probabilities)}
        return Scored(threshold, Predictions(probabilities, probabilities >= threshold), figures | validation, cutoffs)

    def _from_curve(self, scores: Sweep) -> dict[str, float]:
        figures = {"average_precision": scores.average_precision, "roc_auc": scores.roc_auc}
        if self.ranking.recall is not None:
            figures["precision_at_recall"] = self._in_use(scores.at_recall(self.ranking.recall)).precision
        return figures

    def _in_use(self, point: Point) -> Point:
        return point if self.prevalence is None else point.at_prevalence(self.prevalence)

    def _at_cutoff(self, point: Point) -> dict[str, float]:
        """Counts are the sample's. Rates are at the prevalence in use."""
        own = () if self.ranking.measure in (*_NOT_AT_A_CUTOFF, "cost") else (self.ranking.measure,)
        priced = ("cost",) if self.has_costs else ()
        return self._in_use(point).to_dict((*RATES, *own)) | point.to_dict((*COUNTS, *priced))

    def _brier(self, probabilities: np.ndarray) -> float:
        """At the prevalence in use, which the probabilities are for."""
        truth = self.truth[self.test]
        weights = self.weights_of(self.test)
        errors = (probabilities[self.test] - truth) ** 2
        if self.prevalence is None:
            return float(np.average(errors, weights=weights))
        by_class = [
            np.average(errors[side], weights=None if weights is None else weights[side]) for side in (truth, ~truth)
        ]
        return float(np.dot(by_class, [self.prevalence, 1 - self.prevalence]))

    def uncertainty(self, seed: int) -> Callable[[Predictions], Uncertain]:
        """Every fit gets the same resamples of the test rows, or of their groups."""
        return partial(self._resample, self._bootstrap(seed))

    def _bootstrap(self, seed: int) -> Bootstrap:
        test = self.test
        weights = self.weights_of(test)
        groups = self.groups_of(test)
        return Bootstrap(self.truth[test], True, weights, groups=groups, random_state=seed, device="cpu", warn=False)

    def _resample(self, bootstrap: Bootstrap, predictions: Predictions) -> Any:
        ranking = self.ranking
        if ranking.measure == "average_precision":
            return bootstrap.average_precision(predictions.probabilities)
        if ranking.recall is not None:
            return bootstrap.precision_at_recall(predictions.probabilities, ranking.recall, self.prevalence)
        if ranking.measure == "cost" and (costs := self.goal.costs_of(self.test)) is not None:
            return bootstrap.cost(predictions.decisions, costs)
        return bootstrap.measure(predictions.decisions, ranking.measure, self.prevalence)

    def may_be_chance(self, test: Predictions) -> bool:
        return not self.beats_chance(self.sweep(self.test, test.probabilities), self.truth[self.test], ALPHA)

    def truth_column(self, rows: np.ndarray) -> Any:
        return self.truth[rows]

    def prediction_columns(self, fit: str, predictions: Predictions | None) -> dict[str, Any]:
        return {fit: np.nan if predictions is None else predictions.probabilities}

    def class_counts(self, rows: np.ndarray) -> list[dict[str, Any]]:
        positives = int(self.truth[rows].sum())
        return [{"positives": positives, "negatives": len(rows) - positives}]
