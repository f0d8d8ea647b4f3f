"""Bagging with a sampler before each member, and EasyEnsemble, which bags boosters."""

from dataclasses import field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpuimb.backends import Array
from gpuimb.backends.draws import Draws
from gpuimb.ensemble.base import BalancedEnsemble, Fitted, mean_of, share_or_count, weighing_codes
from gpuimb.ensemble.inputs import Reader
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.models.balanced.boosting import as_decisions
from gpuimb.models.balanced.exporting import vote_of_boosters
from gpuimb.models.balanced.members import (
    Member,
    fit_each,
    fit_member,
    is_boosted_trees,
    is_made_of_trees,
    member_seeds,
    seeded,
)
from gpuimb.models.balanced.methods import undersampled_member
from gpuimb.models.balanced.training import TrainingRows, take
from gpuimb.models.predictors import BoostedTrees, Forest
from gpuimb.pipeline import Pipeline, make_pipeline
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.random import RandomUnderSampler
from gpuimb.tables import Labels

_BAG_ATTEMPTS = 100


class _Bagging(BalancedEnsemble):
    """Members that are fitted apart, and shown as pipelines of a sampler and a classifier."""

    def _undersampler(self) -> RandomUnderSampler:
        return RandomUnderSampler(sampling_strategy=self.sampling_strategy, replacement=self.replacement)

    def hold(self, fitted: Fitted) -> Self:
        super().hold(fitted)
        self.sampler_ = getattr(self, "sampler", None) or self._undersampler()
        self.estimator_ = Pipeline([("sampler", self.sampler_), ("classifier", self.member_template())])
        self.estimators_ = [Pipeline([("sampler", m.sampler), ("classifier", m.estimator)]) for m in fitted.members]
        every = np.arange(fitted.reader.width)
        self.estimators_features_ = [every if m.features is None else m.features for m in fitted.members]
        boosters = fitted.members if isinstance(self.predictor_, BoostedTrees) else []
        self._boosters = [vote_of_boosters([booster], fitted.reader.width, self.n_classes_) for booster in boosters]
        return self

    def _export(self) -> Forest | BoostedTrees | None:
        if all(is_boosted_trees(m.estimator) and m.estimator.n_classes_ == self.n_classes_ for m in self._members):
            return vote_of_boosters(self._members, self._fitted.reader.width, self.n_classes_)
        return super()._export()

    def _probabilities_by_arrays(self, X: Array) -> Array:
        if self._boosters:
            return mean_of(booster.predict_proba(X) for booster in self._boosters)
        return super()._probabilities_by_arrays(X)

    @available_if(lambda self: hasattr(self.member_template(), "decision_function"))
    def decision_function(self, X: Any) -> Array:
        """The mean of the members' own."""

        def by_arrays(rows: Array) -> Array:
            assert self.predictor_ is not None
            return as_decisions(self.predictor_.margins(rows))

        def by_members(rows: Any) -> np.ndarray:
            return mean_of(m.estimator.decision_function(take(rows, None, m.features)) for m in self._members)

        return self._scores(X, by_arrays, by_members)


def _names_classes(sampler: Any) -> bool:
    """Whether its strategy or its errors do, so that it needs the user's labels. Any other gets codes."""
    if not hasattr(sampler, "sampling_strategy"):
        return False
    return isinstance(sampler, Sampler) or not isinstance(sampler.sampling_strategy, str | float)


def _has_column_settings(sampler: Any) -> bool:
    if not isinstance(sampler, Sampler):
        return False
    return sampler.shared_column_kinds() is not None or sampler.distance_settings().column_weights is not None


def _resampled(sampler: Any, bag: TrainingRows, classes: np.ndarray, names: list[Any] | None) -> TrainingRows:
    """A bag after a sampler, which knows its classes by these labels and its columns by these names."""
    import pandas as pd

    needs_names = names is not None and isinstance(bag.X, np.ndarray)
    resampling = make_pipeline(sampler)
    table = pd.DataFrame(bag.X, columns=names) if needs_names else bag.X
    X, y = resampling.fit_resample(table, classes[bag.y], sample_weight=bag.weights)
    codes = pd.Index(classes).get_indexer(y)
    return TrainingRows(X.to_numpy() if needs_names else X, codes, bag.n_classes, resampling.sample_weight_)


@parameters
class BalancedBaggingClassifier(_Bagging):
    """Bagging in which a sampler balances each member's bag of rows.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree. A pipeline gets the table untouched.
    n_estimators : int, default 10
    max_samples, max_features : int or float, default 1.0
        The rows and the columns of each bag, as a number or a share.
    bootstrap : bool, default True
    bootstrap_features : bool, default False
        Whether the rows, and the columns, are drawn with replacement.
    sampler : sampler, optional
        By default a `RandomUnderSampler`.
    sampling_strategy : str, float, dict or callable, default "auto"
        The sampler's. "auto" leaves that of a given `sampler` as it is.
    replacement : bool, default False
        That of the default sampler.
    oob_score : bool or callable, default False
        Score each training row by the members whose bag lacks it: by accuracy, or by `f(y_true, y_pred)`.
    warm_start : bool, default False
        Keep the members of the last fit, and add more.
    n_jobs : int, optional
        Trees grow on every core by default, and other estimators on one. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    verbose : int, default 0

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, sampler_
    estimator_, estimators_ : Pipeline, and a list of them
        Of a "sampler" and a "classifier", which know the classes by position.
    estimators_samples_, estimators_features_ : list of ndarray
        The positions of each bag's rows, before the sampler, and of its columns.
    oob_score_, oob_decision_function_

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[1], [2], [3], [4], [5], [6], [20], [21]], [0, 0, 0, 0, 0, 0, 1, 1]
    >>> gi.BalancedBaggingClassifier(random_state=0).fit(X, y).predict([[2], [22]])
    array([0, 1])
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_samples: float = 1.0
    max_features: float = 1.0
    bootstrap: bool = True
    bootstrap_features: bool = False
    oob_score: bool = False
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    sampler: Any = None

    def member_template(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        if self.oob_score and (self.warm_start or not self.bootstrap):
            needs = Parameter("bootstrap", True), " and ", Parameter("warm_start", False)
            raise InputError(Parameter("oob_score"), " needs ", *needs, ".")
        self._n_rows = len(data.y)
        self._max_samples = self._count("max_samples", len(data.y), self.bootstrap)
        n_features = self._count("max_features", fitted.reader.width, self.bootstrap_features)
        sampler = self._sampler()
        classes = labels.classes if _names_classes(sampler) else np.arange(data.n_classes)
        template = weighing_codes(template, labels, takes_codes=True)
        fit = partial(self._fit_bag, template, sampler, classes, data, n_features, fitted.reader)
        on_threads = is_made_of_trees(template) and type(sampler) is RandomUnderSampler
        self.hold(fitted._replace(members=fitted.members + fit_each(fit, seeds, on_threads, self.n_jobs)))
        if self.oob_score:
            self._score_out_of_bag(data, (self._bag(member.seed) for member in self._members))

    def _count(self, name: str, available: int, with_replacement: bool) -> int:
        count = share_or_count(getattr(self, name), name, available)
        if count > available and not with_replacement:
            raise InputError(Parameter(name, count), f" must be at most the {available:,} that the table has.")
        return count

    def _sampler(self) -> Any:
        if self.sampler is not None and (isinstance(self.sampler, type) or not hasattr(self.sampler, "fit_resample")):
            raise InputTypeError(Parameter("sampler"), f" must be a sampler, not {self.sampler!r}.")
        sampler = self._undersampler() if self.sampler is None else clone(self.sampler)
        is_given = not (isinstance(self.sampling_strategy, str) and self.sampling_strategy == "auto")
        if is_given and "sampling_strategy" in sampler.get_params(deep=False):
            sampler.set_params(sampling_strategy=self.sampling_strategy)
        return sampler

    def _fit_bag(
        self,
        template: Any,
        sampler: Any,
        classes: np.ndarray,
        data: TrainingRows,
        n_features: int,
        reader: Reader,
        seed: int,
    ) -> Member:
        seed, rows = self._full_bag(data, seed)
        features = None
        if n_features < reader.width or self.bootstrap_features:
            features = _draw(Draws.seeded(seed).fork(-1), n_features, reader.width, self.bootstrap_features)
        sampler = seeded(sampler, seed)
        if type(sampler) is RandomUnderSampler:  # It needs only the labels, so the bag is never built.
            sample = data.take(sampler.fit_resample(rows[:, None], classes[data.y[rows]])[0][:, 0], features)
        elif _has_column_settings(sampler):  # They go by the whole table's names and positions.
            sample = _resampled(sampler, data.take(rows), classes, reader.names)
            sample = replace(sample, X=take(sample.X, None, features))
        else:
            sample = _resampled(sampler, data.take(rows, features), classes, None)
        return Member(fit_member(template, sample, seed), seed, features=features, sampler=sampler)

    def _bag(self, seed: int) -> np.ndarray:
        return _draw(Draws.seeded(seed).fork(-2), self._max_samples, self._n_rows, self.bootstrap)

    def _full_bag(self, data: TrainingRows, seed: int) -> tuple[int, np.ndarray]:
        """A seed and its bag. A bag that lacks a class is drawn again, and is taken only if none has more."""
        fullest = None
        most_classes = 1
        for attempt in member_seeds(Draws.seeded(seed), _BAG_ATTEMPTS):
            rows = self._bag(attempt)
            n_classes = int(np.count_nonzero(np.bincount(data.y[rows])))
            if n_classes > most_classes:
                fullest = attempt, rows
                most_classes = n_classes
            if n_classes == data.n_classes:
                break
        if fullest is None:
            raise InputError(Parameter("max_samples", self.max_samples), " leaves only one class in a bag. Raise it.")
        return fullest

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        return [self._bag(member.seed) for member in self._members]


def _draw(draws: Draws, count: int, available: int, with_replacement: bool) -> np.ndarray:
    if with_replacement:
        return draws.below(np.arange(count), available)
    return draws.choose(np.arange(available), count)


@parameters
class EasyEnsembleClassifier(_Bagging):
    """Liu, Wu and Zhou's EasyEnsemble: the mean of boosters, each fitted on its own undersample.

    Parameters
    ----------
    n_estimators : int, default 10
    estimator : classifier, optional
        By default scikit-learn's `AdaBoostClassifier`, of 50 stumps.
    sampling_strategy : str, float, dict or callable, default "auto"
    replacement : bool, default False
        As for `RandomUnderSampler`.
    warm_start, n_jobs, random_state, verbose
        As for `BalancedBaggingClassifier`.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_
    estimator_, estimators_, estimators_samples_, estimators_features_
        As for `BalancedBaggingClassifier`, where each bag is the whole table.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[1], [2], [3], [4], [5], [6], [20], [21]], [0, 0, 0, 0, 0, 0, 1, 1]
    >>> gi.EasyEnsembleClassifier(random_state=0).fit(X, y).predict([[2], [22]])
    array([0, 1])
    """

    n_estimators: int = field(default=10, kw_only=False)
    estimator: Any = field(default=None, kw_only=False)
    warm_start: bool = False
    sampling_strategy: Any = "auto"
    replacement: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def member_template(self) -> Any:
        return AdaBoostClassifier() if self.estimator is None else self.estimator

    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        template = weighing_codes(template, labels, takes_codes=True)
        fit = partial(undersampled_member, template, data, self._undersampling(labels, y))
        members = list(fitted.members)
        for member in fit_each(fit, seeds, is_made_of_trees(template), self.n_jobs):
            sampler = self._undersampler().set_params(random_state=member.seed)
            sampler.sample_indices_ = member.rows
            members.append(replace(member, sampler=sampler))
        self.hold(fitted._replace(members=members))
        self._n_rows = len(data.y)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        check_is_fitted(self)
        return [np.arange(self._n_rows)] * len(self._members)
