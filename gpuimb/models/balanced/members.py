"""Fitting one member of an ensemble, fitting many side by side, and a member's scores."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed

from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.models.balanced.boosting import boost
from gpuimb.models.balanced.training import TrainingRows, take
from gpuimb.models.balanced.trees import SortedRows, can_grow, is_tree
from gpuimb.models.estimators import OWN_ENSEMBLE, is_a, last_step, parameters_named, takes_weights


@dataclass(frozen=True, eq=False)
class Member:
    estimator: Any
    """It knows the classes by their codes."""
    seed: int
    """That of its sample."""
    rows: np.ndarray | None = None
    features: np.ndarray | None = None
    """The columns that it reads, if not all."""
    sampler: Any = None


def is_boosted_trees(estimator: Any) -> bool:
    return type(estimator) is AdaBoostClassifier and (estimator.estimator is None or is_tree(estimator.estimator))


def is_made_of_trees(estimator: Any) -> bool:
    """Whether it can be kept as plain arrays."""
    return is_tree(estimator) or is_boosted_trees(estimator)


def is_tree_ensemble(estimator: Any) -> bool:
    """Whether it is one of the classes of `gpuimb.ensemble`, with such members."""
    return is_a(estimator, OWN_ENSEMBLE) and is_made_of_trees(estimator.member_template())


def seeded(template: Any, seed: int) -> Any:
    """An unfitted copy with this seed in place of each of its own, or all members would be alike."""
    estimator = clone(template)
    return estimator.set_params(**dict.fromkeys(parameters_named(estimator, "random_state"), seed))


def fit_member(template: Any, sample: TrainingRows, seed: int) -> Any:
    """A fitted copy of the template, for the sample that this seed drew."""
    if not len(sample.y):
        raise InputError(Parameter("sampling_strategy"), " leaves a member no rows to learn from.")
    seed = Draws.seeded(seed).seed
    base = (template.estimator or DecisionTreeClassifier(max_depth=1)) if is_boosted_trees(template) else template
    if sample.weights is not None and not sample.weights.any():
        sample = replace(sample, weights=None)
    if not can_grow(base, sample.X):
        return _fit_by_its_library(seeded(template, seed), sample)
    if issparse(sample.X):
        sample = replace(sample, X=sample.X.toarray())
    if sample.weights is not None and not sample.weights.all():
        sample = sample.take(np.flatnonzero(sample.weights))
    weights = np.ones(len(sample.y)) if sample.weights is None else sample.weights
    if is_tree(template):
        return SortedRows(sample.X, sample.y, sample.n_classes).grow(template, weights, seed)
    return _fit_adaboost(template, base, sample, weights, seed)


def _fit_by_its_library(estimator: Any, sample: TrainingRows) -> Any:
    if sample.weights is None:
        return estimator.fit(sample.X, sample.y)
    prefix, last = last_step(estimator)
    if not takes_weights(last):
        raise InputTypeError(f"{type(last).__name__} takes no ", Parameter("sample_weight"), ". Use another estimator.")
    return estimator.fit(sample.X, sample.y, **{f"{prefix}sample_weight": sample.weights})


def _fit_adaboost(template: Any, base: Any, sample: TrainingRows, weights: np.ndarray, seed: int) -> Any:
    rows = SortedRows(sample.X, sample.y, sample.n_classes)
    X = np.ascontiguousarray(sample.X, dtype=np.float32)

    def fit_round(weights: np.ndarray, seed: int) -> tuple[Any, np.ndarray]:
        tree = rows.grow(base, weights, seed)
        return tree, predicted_codes(tree, X)

    seeds = member_seeds(Draws.seeded(seed), template.n_estimators)
    boosted = boost(fit_round, sample.y, sample.n_classes, weights, seeds, template.learning_rate)
    model = copy(template)
    model.random_state = seed
    model.estimator_ = base
    model.estimators_, model.estimator_weights_, model.estimator_errors_ = boosted
    model.classes_ = np.arange(sample.n_classes)
    model.n_classes_ = sample.n_classes
    model.n_features_in_ = X.shape[1]
    return model


def member_seeds(draws: Draws, count: int) -> list[int]:
    """A member's seed depends on its position alone, so that more can be added later."""
    return draws.below(np.arange(count), 2**31).tolist()


def fit_each(fit: Callable[[int], Member], seeds: list[int], on_threads: bool, n_jobs: int | None) -> list[Member]:
    """Trees grow on threads. Other estimators may share state within a process, so they get `n_jobs` processes."""
    if not on_threads:
        return Parallel(n_jobs)(delayed(fit)(seed) for seed in seeds)
    members: list[Any] = [None] * len(seeds)

    def fill(i: int) -> None:
        members[i] = fit(seeds[i])

    run_tasks(fill, range(len(seeds)), thread_count(n_jobs))
    return members


def _reads_directly(estimator: Any, X: Any) -> bool:
    """Whether a tree's compiled code can be given the rows, without scikit-learn's pass over them."""
    return is_tree(estimator) and isinstance(X, np.ndarray) and X.shape[1] == estimator.n_features_in_


def predicted_codes(estimator: Any, X: Any) -> np.ndarray:
    if _reads_directly(estimator, X):
        by_node = estimator.classes_[estimator.tree_.value[:, 0].argmax(axis=1)]
        return by_node.take(estimator.tree_.apply(np.asarray(X, np.float32)))
    return np.asarray(estimator.predict(X)).astype(np.int64)


def member_probabilities(member: Member, X: Any, n_classes: int) -> np.ndarray:
    """A column for every class, even one that its sample lacked. A member that has no probabilities votes."""
    estimator = member.estimator
    X = take(X, None, member.features)
    if not hasattr(estimator, "predict_proba"):
        return np.eye(n_classes)[predicted_codes(estimator, X)]
    if _reads_directly(estimator, X):
        own = estimator.tree_.predict(np.asarray(X, np.float32))
    else:
        own = estimator.predict_proba(X)
    return own if own.shape[1] == n_classes else own @ np.eye(n_classes)[estimator.classes_]
