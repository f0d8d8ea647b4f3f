"""The ensembles as built-in models, which keep only their arrays."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from gpuimb.backends.draws import Draws
from gpuimb.models.balanced.exporting import forest_of, vote_of, vote_of_boosters
from gpuimb.models.balanced.members import Member, fit_each, member_seeds
from gpuimb.models.balanced.methods import rusboost, self_paced, undersampled_member
from gpuimb.models.balanced.training import TrainingRows, Undersampling
from gpuimb.models.predictors import BoostedTrees, Forest

METHODS = ("balanced_random_forest", "balanced_bagging", "easy_ensemble", "rusboost", "self_paced")


class BalancedTrees(ClassifierMixin, BaseEstimator):
    """One of `METHODS`, for a complete matrix and class codes. Each member learns from at most `max_rows` rows."""

    def __init__(self, method: str, max_rows: int, random_state: Any = None) -> None:
        self.method = method
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        counts = np.bincount(y)
        self.classes_ = np.arange(len(counts))
        self.n_features_in_ = X.shape[1]
        rows_per_class = max(1, min(int(counts[counts > 0].min()), self.max_rows // len(counts)))
        targets = dict.fromkeys(np.flatnonzero(counts).tolist(), rows_per_class)
        self.predictor_ = self._fit(TrainingRows(X, y, len(counts), sample_weight), targets)
        return self

    def _fit(self, data: TrainingRows, targets: dict[int, int]) -> Forest | BoostedTrees:
        seeds = partial(member_seeds, Draws.seeded(self.random_state))
        shape = self.n_features_in_, data.n_classes

        def bag(template: Any, count: int, replacement: bool) -> list[Member]:
            fit = partial(undersampled_member, template, data, Undersampling(targets, replacement))
            return fit_each(fit, seeds(count), on_threads=True, n_jobs=None)

        match self.method:
            case "balanced_random_forest":
                return forest_of(bag(DecisionTreeClassifier(max_features="sqrt"), 100, replacement=True), *shape)
            case "balanced_bagging":
                return forest_of(bag(DecisionTreeClassifier(), 50, replacement=True), *shape)
            case "easy_ensemble":
                return vote_of_boosters(bag(AdaBoostClassifier(), 10, replacement=False), *shape)
            case "rusboost":
                tree = DecisionTreeClassifier(max_depth=3)
                members, weights, _ = rusboost(tree, data, Undersampling(targets), seeds(100), 0.1, balanced_error=True)
                return vote_of(members, weights / weights.sum(), *shape)
        return forest_of(self_paced(DecisionTreeClassifier(), data, Undersampling(targets), seeds(51), 20), *shape)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.predictor_.predict_proba(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predictor_.predict(X)
