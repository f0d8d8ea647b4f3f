"""Gradient boosting that stops early: by LightGBM, by scikit-learn without it, or by XGBoost on a GPU."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from gpuimb.backends import Array, optional
from gpuimb.models.built_in import Validation, gpu_booster
from gpuimb.models.predictors import BoostedTrees, conversion, export

_UNWATCHED_ROUNDS = 100


class Boosting(NamedTuple):
    """Settings that mean the same in all three libraries."""

    leaves: int
    learning_rate: float
    column_share: float
    min_leaf: int
    l2: float
    random_thresholds: bool = False
    """As in extremely randomised trees. Only LightGBM has them."""
    rounds: int = 1_000
    patience: int = 20


class Booster(BaseEstimator):
    def __init__(self, settings: Boosting, random_state: int | None = None) -> None:
        self.settings = settings
        self.random_state = random_state

    def fit(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None, validation: Validation | None
    ) -> Self:
        settings = self.settings if validation else self.settings._replace(rounds=_UNWATCHED_ROUNDS)
        fit = _fit_lightgbm if optional("lightgbm") else _fit_scikit_learn
        self.predictor_ = fit(settings, X, y, sample_weight, validation, self.random_state)
        return self


def _fit_lightgbm(
    settings: Boosting, X: Array, y: Array, weights: Array | None, validation: Validation | None, seed: int | None
) -> BoostedTrees:
    lightgbm = optional("lightgbm")
    n_classes = int(y.max()) + 1
    parameters = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": 1 if n_classes == 2 else n_classes,
        "num_leaves": settings.leaves,
        "learning_rate": settings.learning_rate,
        "feature_fraction": settings.column_share,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "min_data_in_leaf": settings.min_leaf,
        "lambda_l2": settings.l2,
        "extra_trees": settings.random_thresholds,
        "bin_construct_sample_cnt": 50_000,
        "use_missing": False,
        "force_col_wise": True,  # It would otherwise choose by timing.
        "num_threads": 1,
        "seed": seed,
        "verbosity": -1,
    }
    rows = lightgbm.Dataset(X, y, weight=weights, params=parameters)
    booster = lightgbm.Booster(parameters, rows)
    if validation is not None:
        booster.add_valid(rows.create_valid(validation.X, validation.y, validation.weights, params=parameters), "held")
    losses: list[float] = []
    best = 0
    for done in range(settings.rounds):
        booster.update()
        losses.append(booster.eval_valid()[0][2] if validation else -done)
        best = done if losses[done] < losses[best] else best
        if done - best >= settings.patience:
            break
    return conversion.from_lightgbm(booster.model_to_string(num_iteration=best + 1))


def _fit_scikit_learn(
    settings: Boosting, X: Array, y: Array, weights: Array | None, validation: Validation | None, seed: int | None
) -> BoostedTrees:
    """In stages of doubling length, as scikit-learn 1.6 cannot be given rows to watch."""
    model = HistGradientBoostingClassifier(
        max_leaf_nodes=settings.leaves,
        learning_rate=settings.learning_rate,
        max_features=settings.column_share,
        min_samples_leaf=settings.min_leaf,
        l2_regularization=settings.l2,
        max_iter=settings.rounds if validation is None else 2 * settings.patience,
        early_stopping=False,
        warm_start=True,
        random_state=seed,
    )
    while True:
        model.fit(X, y, sample_weight=weights)
        if validation is None:
            return _first_rounds(model, settings.rounds)
        losses = [
            log_loss(validation.y, stage, sample_weight=validation.weights, labels=model.classes_)
            for stage in model.staged_predict_proba(validation.X)
        ]
        rounds = int(np.argmin(losses)) + 1
        if rounds + settings.patience <= model.max_iter or model.max_iter >= settings.rounds:
            return _first_rounds(model, rounds)
        model.max_iter = min(2 * model.max_iter, settings.rounds)


def _first_rounds(model: HistGradientBoostingClassifier, rounds: int) -> BoostedTrees:
    trees = export(model)
    assert isinstance(trees, BoostedTrees)
    sizes = trees.sizes[: rounds * trees.n_columns]
    n_splits = int(sizes.sum())
    splits = {name: getattr(trees, name)[:n_splits] for name in ("features", "thresholds", "children")}
    leaves = {name: getattr(trees, name)[: n_splits + len(sizes)] for name in ("leaves", "covers")}
    return replace(trees, sizes=sizes, **splits, **leaves)


def on_gpu(xgboost: Any, settings: Boosting) -> Any:
    return gpu_booster(
        xgboost,
        n_estimators=settings.rounds,
        early_stopping_rounds=settings.patience,
        max_leaves=settings.leaves,
        learning_rate=settings.learning_rate,
        colsample_bytree=settings.column_share,
        subsample=0.8,
        min_child_weight=0.01 * settings.min_leaf,
        reg_lambda=settings.l2,
    )


def fit_booster(booster: Any, X: Array, y: Array, weights: Array | None, validation: Validation | None) -> None:
    if isinstance(booster, Booster):
        booster.fit(X, y, weights, validation)
    elif validation is None:
        booster.set_params(n_estimators=_UNWATCHED_ROUNDS, early_stopping_rounds=None)
        booster.fit(X, y, sample_weight=weights)
    else:
        watched = {"eval_set": [(validation.X, validation.y)], "sample_weight_eval_set": [validation.weights]}
        booster.fit(X, y, sample_weight=weights, verbose=False, **watched)
