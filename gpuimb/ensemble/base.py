"""What the ensembles share: reading tables, adding members, and scoring by plain arrays where they are trees."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from gpuimb.arguments import one_of, whole_number
from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import run_tasks, slices, thread_count, thread_limit
from gpuimb.ensemble.inputs import Reader, read_training
from gpuimb.errors import InputError, InputTypeError, InputWarning, Parameter
from gpuimb.models.accuracy import AccuracyMixin
from gpuimb.models.balanced.exporting import forest_of
from gpuimb.models.balanced.members import Member, is_boosted_trees, member_probabilities, member_seeds
from gpuimb.models.balanced.training import TrainingRows, Undersampling, take
from gpuimb.models.balanced.trees import is_nearly_dense, is_tree
from gpuimb.models.estimators import input_tags, parameters_named
from gpuimb.models.predictors import BoostedTrees, Forest
from gpuimb.pipeline import Pipeline, make_pipeline
from gpuimb.sampling.random import RandomUnderSampler
from gpuimb.sampling.strategy import UNDER, resolve
from gpuimb.tables import Labels
from gpuimb.tables.opening import on_host
from gpuimb.tables.table import record_feature_names

_DENSE_BATCH_CELLS = 2**21
_LEAST_THREAD_ROWS = 5_000
_SWITCHES = ("balanced_error", "bootstrap", "bootstrap_features", "replacement", "warm_start")


def share_or_count(value: Any, name: str, available: int) -> int:
    """Read a parameter that is a whole number, or a share of those available."""
    if isinstance(value, Integral):
        return whole_number(value, name)
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise InputError(Parameter(name), f" must be a whole number, or a share above 0 and up to 1, not {value!r}.")
    return max(1, int(float(value) * available))


def weighing_codes(template: Any, labels: Labels, takes_codes: bool = False) -> Any:
    """The member, with each `class_weight` by code. Under `takes_codes`, one that may be so already is left."""
    codes = set(range(len(labels.classes)))
    settings = template.get_params()
    for name in parameters_named(template, "class_weight"):
        weights = settings[name]
        if isinstance(weights, Mapping) and not (takes_codes and set(weights) <= codes):
            by_code = {labels.code_of(label): weight for label, weight in weights.items()}
            template = clone(template).set_params(**{name: by_code})
    return template


def mean_of(arrays: Iterable[Array]) -> Array:
    """Only one is held at a time."""
    total = 0
    count = 0
    for array in arrays:
        total = total + array
        count += 1
    return total / count


def _on_threads(score: Callable[[Any], np.ndarray], rows: Any) -> np.ndarray:
    """Score sparse rows, a run for each thread."""
    threads = thread_count(None)
    runs = slices(rows.shape[0], max(_LEAST_THREAD_ROWS, -(-rows.shape[0] // threads)))
    scores: list[Any] = [None] * len(runs)

    def fill(i: int) -> None:
        scores[i] = score(rows[runs[i]])

    run_tasks(fill, range(len(runs)), threads)
    return np.concatenate(scores)


class Fitted(NamedTuple):
    """All that scoring needs. The fitted attributes follow from it."""

    reader: Reader
    classes: np.ndarray
    members: list[Member]
    weights: np.ndarray | None = None
    """Of boosted members."""


class BalancedEnsemble(AccuracyMixin, BaseEstimator, ABC):
    """The base of the ensembles. Like a list, a fitted one holds its `estimators_`."""

    n_estimators: int
    sampling_strategy: Any
    replacement: bool
    random_state: Any

    @abstractmethod
    def member_template(self) -> Any:
        # For the package's own use: the unfitted estimator of which each member is a copy.
        ...

    @abstractmethod
    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        """Add to the members, one for each seed at most, and `hold` the result."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to any table, or a sparse matrix. Sample weights follow their rows into each member."""
        template = self._checked_template()
        is_continued = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        earlier = self._members if is_continued else []
        if self.n_estimators < len(earlier):
            found = f" must be larger or equal to the {len(earlier)} members that there are, under "
            raise InputError(Parameter("n_estimators", self.n_estimators), found, Parameter("warm_start", True), ".")
        owner = type(self).__name__
        with thread_limit(getattr(self, "n_jobs", None)):
            reader = self._fitted.reader if earlier else None
            reader, data, labels = read_training(X, y, sample_weight, template, owner, reader)
            if earlier and labels.classes.tolist() != self.classes_.tolist():
                found = f" needs the classes {self.classes_.tolist()}, but y has {labels.describe()}."
                raise InputError(Parameter("warm_start", True), found)
            if len(earlier) == self.n_estimators:
                problem = "Warm-start fitting without increasing n_estimators does not fit new members."
                warnings.warn(InputWarning(problem), stacklevel=2)
            seeds = member_seeds(Draws.seeded(self.random_state), self.n_estimators)[len(earlier) :]
            self._fit(Fitted(reader, labels.classes, earlier), template, data, labels, y, seeds)
        if getattr(self, "verbose", 0):
            print(f"{owner} fitted {len(self._members) - len(earlier)} members on {len(data.y):,} rows.")
        return self

    def hold(self, fitted: Fitted) -> Self:
        # For the package's own use: become this fitted model, as after `fit` or from a file.
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self._fitted = fitted
        self.classes_ = fitted.classes
        self.n_classes_ = len(fitted.classes)
        record_feature_names(self, fitted.reader.names or range(fitted.reader.width))
        self.estimator_ = self.member_template()
        self.estimators_ = [member.estimator for member in fitted.members]
        self.predictor_ = self._export()
        return self

    @property
    def _members(self) -> list[Member]:
        check_is_fitted(self)
        return self._fitted.members

    def _export(self) -> Forest | BoostedTrees | None:
        """The members as plain arrays, if they are trees."""
        if not all(is_tree(member.estimator) for member in self._members):
            return None
        return forest_of(self._members, self._fitted.reader.width, self.n_classes_)

    def _checked_template(self) -> Any:
        whole_number(self.n_estimators, "n_estimators")
        if not isinstance(verbose := getattr(self, "verbose", 0), bool):
            whole_number(verbose, "verbose", 0)
        for name in _SWITCHES:
            one_of(getattr(self, name, False), name, True, False)
        if not callable(oob_score := getattr(self, "oob_score", False)):
            one_of(oob_score, "oob_score", True, False)
        template = self.member_template()
        if isinstance(template, type) or not (hasattr(template, "fit") and hasattr(template, "predict")):
            raise InputTypeError(Parameter("estimator"), f" must be a classifier, not {template!r}.")
        template = clone(template)
        # Our own kernel would otherwise take settings that scikit-learn refuses.
        for inner in (template, template.estimator) if is_boosted_trees(template) else (template,):
            if is_tree(inner) or is_boosted_trees(inner):
                inner._validate_params()
        return template

    def _undersampling(self, labels: Labels, y: Any) -> Undersampling:
        return Undersampling(resolve(self.sampling_strategy, labels, UNDER, y), self.replacement)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._fitted.reader.read(X, type(self).__name__)

    def _scores(self, X: Any, by_arrays: Callable[[Array], Array], by_members: Callable[[Any], np.ndarray]) -> Array:
        """Scores on the rows' device, by whichever way these rows and members allow."""
        with thread_limit(getattr(self, "n_jobs", None)):
            rows = self._read(X)
            backend = backend_of(rows)
            if self.predictor_ is not None and (backend.name == "gpu" or isinstance(rows, np.ndarray)):
                return by_arrays(rows)
            if self.predictor_ is not None and is_nearly_dense(rows):
                batches = slices(rows.shape[0], max(1, _DENSE_BATCH_CELLS // rows.shape[1]))
                return np.concatenate([by_arrays(rows[batch].toarray()) for batch in batches])
            if self.predictor_ is not None and issparse(rows):
                return _on_threads(by_members, rows.astype(np.float32))
            return backend.asarray(by_members(on_host(rows)))

    def predict_proba(self, X: Any) -> Array:
        """The mean of the members' probabilities of each of `classes_`, on the table's device.

        They are those of a balanced sample, and so too high for a rare class. `ImbalancedClassifier` calibrates them.
        """
        return self._scores(X, self._probabilities_by_arrays, self._probabilities_by_members)

    def _probabilities_by_arrays(self, X: Array) -> Array:
        assert self.predictor_ is not None
        return self.predictor_.predict_proba(X)

    def _probabilities_by_members(self, X: Any) -> np.ndarray:
        return mean_of(member_probabilities(member, X, self.n_classes_) for member in self._members)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return backend_of(probabilities).xp.log(probabilities)

    def predict(self, X: Any) -> Any:
        """Each row's likeliest class. Text labels come back on the host, as no GPU array holds them."""
        return self._labels_of(self.predict_proba(X).argmax(axis=1))

    def _labels_of(self, codes: Array) -> Any:
        if self.classes_.dtype.kind not in "biuf":
            return self.classes_[to_host(codes)]
        return backend_of(codes).asarray(self.classes_)[codes]

    def _score_out_of_bag(self, data: TrainingRows, bags: Iterable[np.ndarray]) -> None:
        """Score each row by the members whose bag lacks it."""
        totals = np.zeros((len(data.y), self.n_classes_))
        for member, bag in zip(self._members, bags, strict=True):
            rows = np.flatnonzero(np.bincount(bag, minlength=len(data.y)) == 0)
            if len(rows):
                totals[rows] += member_probabilities(member, take(data.X, rows), self.n_classes_)
        is_scored = totals.any(axis=1)
        if not is_scored.all():
            found = f"Some inputs do not have OOB scores: {(~is_scored).sum():,} rows are in every member's sample. "
            warnings.warn(InputWarning(found, "Raise ", Parameter("n_estimators"), "."), stacklevel=4)
        self.oob_decision_function_ = totals / np.where(is_scored, totals.sum(axis=1), np.nan)[:, None]
        measure = given if callable(given := getattr(self, "oob_score", None)) else accuracy_score
        true = self.classes_[data.y[is_scored]]
        predicted = self.classes_[totals.argmax(axis=1)[is_scored]]
        self.oob_score_ = float(measure(true, predicted)) if is_scored.any() else np.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = input_tags(self.member_template()).sparse
        return tags


class UndersampledEnsemble(BalancedEnsemble):
    """An ensemble that shows each member's sampler, and the members' mean importance of each column."""

    @property
    def base_sampler_(self) -> RandomUnderSampler:
        check_is_fitted(self)
        return RandomUnderSampler(sampling_strategy=self.sampling_strategy, replacement=self.replacement)

    @cached_property
    def samplers_(self) -> list[RandomUnderSampler]:
        samplers = [self.base_sampler_.set_params(random_state=member.seed) for member in self._members]
        for sampler, member in zip(samplers, self._members, strict=True):
            sampler.sample_indices_ = member.rows
        return samplers

    @cached_property
    def pipelines_(self) -> list[Pipeline]:
        return list(map(make_pipeline, self.samplers_, self.estimators_))


def mean_importances(estimators: list[Any], weights: np.ndarray | None = None) -> np.ndarray:
    """They add up to 1, unless no member uses any column."""
    mean = np.average([estimator.feature_importances_ for estimator in estimators], axis=0, weights=weights)
    return mean / (mean.sum() or 1)
