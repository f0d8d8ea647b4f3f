"""The built-in models in the forms that are fitted on sparse rows, on the CPU."""

from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from gpuimb.models.auto.blending import blend_weights
from gpuimb.models.auto.boosting import Booster, Boosting
from gpuimb.models.built_in import MODELS, Size, Specification, Validation, penalised_logistic
from gpuimb.models.predictors import Blend, Linear, conversion
from gpuimb.models.sparse_features import sparse_log_odds

TREE_FEATURES = 2_000
_BOOSTING = Boosting(leaves=15, learning_rate=0.1, column_share=0.5, min_leaf=5, l2=5, rounds=500)


class SparseModel(NamedTuple):
    specification: Specification
    most_features: int | None = None
    binary: bool = False


def _fit_svm(svm: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    svm.predictor_ = conversion.from_logistic(svm.fit(X, y, sample_weight=weights))


def _fit_naive_bayes(bayes: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    """On features of 0 and 1, its log-odds are linear."""
    bayes.fit(X, y, sample_weight=weights)
    absent = np.log1p(-np.exp(bayes.feature_log_prob_))
    slopes = bayes.feature_log_prob_ - absent
    intercepts = bayes.class_log_prior_ + absent.sum(axis=1)
    if len(slopes) == 2:
        slopes, intercepts = np.diff(slopes, axis=0), np.diff(intercepts)
    bayes.predictor_ = Linear(X.shape[1], len(bayes.classes_), np.ascontiguousarray(slopes.T), intercepts)


def _fit_neural_net(net: MLPClassifier, X: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    """An epoch at a time, as `fit` would warn that a net which is meant to stop early has not converged."""
    options = {} if weights is None else {"sample_weight": weights}
    if weights is not None and not has_fit_parameter(net, "sample_weight"):
        # scikit-learn 1.6 takes none. Rows drawn in proportion to them have the same effect.
        rows = np.searchsorted(np.cumsum(weights), (np.arange(len(y)) + 0.5) * weights.mean())
        X, y, options = X[rows], y[rows], {}
    seed, classes = net.random_state, np.unique(y)
    for epoch in range(net.max_iter):
        net.random_state = seed + epoch
        net.partial_fit(X, y, classes=classes, **options)


def _fit_booster(booster: Booster, X: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    booster.fit(X, y, weights, None)


class SparseBlend(BaseEstimator):
    """Boosted trees and two logistic models, of which one is strongly penalised, weighted on held-out rows."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, weights: np.ndarray | None, validation: Validation | None) -> Self:
        trees = Booster(_BOOSTING, self.random_state).fit(X, y, weights, validation).predictor_
        logistics = [penalised_logistic(1 / C, max_iter=1_000).fit(X, y, sample_weight=weights) for C in (0.03, 1)]
        members: list[Any] = [trees, *map(conversion.from_logistic, logistics)]
        shares = np.array([0.4, 0.3, 0.3])
        intercepts = np.zeros(trees.n_columns)
        if validation is not None:
            log_odds = np.array([sparse_log_odds(member, validation.X) for member in members])
            shares, intercepts = blend_weights(log_odds, validation.y, validation.weights, shares)
        kept = tuple(member for member, share in zip(members, shares, strict=True) if share)
        self.predictor_ = Blend(trees.n_features, trees.n_classes, kept, shares[shares > 0], intercepts)
        return self


def _linear_svm(size: Size) -> LinearSVC:
    return LinearSVC(C=0.1, dual=False)


def _forest(size: Size) -> RandomForestClassifier:
    like = MODELS["random_forest"].cpu(size)
    return RandomForestClassifier(
        like.trees, criterion="entropy", min_samples_leaf=like.min_leaf, max_samples=like.rows_per_tree
    )


def _neural_net(size: Size) -> MLPClassifier:
    like = MODELS["neural_net"].cpu(size)
    return MLPClassifier(
        (32,),
        batch_size=like.batch,
        max_iter=ceil(like.steps * like.batch / size.rows),
        learning_rate_init=max(0.01, 6 / like.steps),
        beta_2=0.95,
        alpha=like.l2 * like.batch,
    )


_SPARSE_MODELS = {
    "logistic": SparseModel(Specification(lambda size: LogisticRegression(max_iter=1_000))),
    "naive_bayes": SparseModel(
        Specification(lambda size: BernoulliNB(alpha=0.5), fit=_fit_naive_bayes), TREE_FEATURES, binary=True
    ),
    "svm": SparseModel(Specification(_linear_svm, has_probabilities=False, fit=_fit_svm)),
    "neural_net": SparseModel(Specification(_neural_net, fit=_fit_neural_net), TREE_FEATURES),
    "random_forest": SparseModel(Specification(_forest, one_hot=False), TREE_FEATURES),
    "boosted_trees": SparseModel(Specification(lambda size: Booster(_BOOSTING), fit=_fit_booster), TREE_FEATURES),
    "auto": SparseModel(Specification(lambda size: SparseBlend(), fit_watching=SparseBlend.fit)),
}


def sparse_model(specification: Specification) -> SparseModel:
    """What stands for a built-in model. The single tree and the balanced ensembles fit sparse rows as they are."""
    for name, model in _SPARSE_MODELS.items():
        if specification is MODELS[name] or specification is model.specification:
            return model
    return SparseModel(specification, TREE_FEATURES)
