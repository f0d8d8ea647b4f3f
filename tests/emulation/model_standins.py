"""Strict stand-ins for cuML, with scikit-learn inside, and for XGBoost on CUDA. test_rapids.py checks the signatures.

They refuse host rows, which the real ones would copy to the device without a word.
"""

from copy import copy
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
from sklearn import ensemble, linear_model, multiclass, naive_bayes, neighbors, svm
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from tests.emulation.device_array import ndarray, on_device

METRICS = {"cosine", "correlation", "chebyshev", "minkowski", "canberra", "sqeuclidean", "manhattan", "l2"}
CUML = {}
"""The modules, by name."""


def _module(name):
    module = ModuleType(name)
    module.__spec__ = ModuleSpec(name, None)
    return module


def _in(name):
    """Give a class its attributes as keyword parameters, and a place in a module."""

    def place(cls):
        cls.__module__ = name
        setattr(CUML.setdefault(name, _module(name)), cls.__name__, cls)
        return dataclass(kw_only=True, eq=False, repr=False)(cls)

    CUML.setdefault("cuml", _module("cuml"))
    return place


def _inside(array):
    if array is not None and not isinstance(array, ndarray):
        raise TypeError(f"A GPU model was given host data: {type(array)}")
    return None if array is None else array.inside


class _Classifier(ClassifierMixin, BaseEstimator):
    _attributes = ()

    def fit(self, X, y, sample_weight=None):
        self._fitted = self._twin().fit(_inside(X), _inside(y), sample_weight=_inside(sample_weight))
        self.classes_ = self._fitted.classes_
        for ours, theirs in self._attributes:
            setattr(self, ours, on_device(getattr(self._fitted, theirs)))
        return self


class _Probabilities:
    def predict_proba(self, X):
        return on_device(self._fitted.predict_proba(_inside(X)).astype(X.dtype))


class _Margins:
    def decision_function(self, X):
        return on_device(self._fitted.decision_function(_inside(X)).astype(X.dtype))


class _Portable:
    def as_sklearn(self):
        return self._fitted if hasattr(self, "_fitted") else self._twin()


_LINEAR = (("coef_", "coef_"), ("intercept_", "intercept_"))


@_in("cuml.linear_model")
class LogisticRegression(_Probabilities, _Margins, _Portable, _Classifier):
    C: float = 1.0
    max_iter: int = 1000
    class_weight: object = None
    _attributes = _LINEAR

    def _twin(self):
        return linear_model.LogisticRegression(**self.get_params())


@_in("cuml.naive_bayes")
class GaussianNB(_Probabilities, _Classifier):
    var_smoothing: float = 1e-9
    _attributes = (("theta_", "theta_"), ("sigma_", "var_"), ("class_prior_", "class_prior_"))

    def _twin(self):
        return naive_bayes.GaussianNB(**self.get_params())

    def predict_log_proba(self, X):
        return on_device(self._fitted.predict_log_proba(_inside(X)))


@_in("cuml.ensemble")
class RandomForestClassifier(_Probabilities, _Portable, _Classifier):
    n_estimators: int = 100
    split_criterion: str = "gini"
    max_depth: object = None
    max_samples: float = 1.0
    min_samples_leaf: int = 1
    n_streams: int = 4
    random_state: object = None

    def _twin(self):
        if not isinstance(self.max_samples, float):
            raise TypeError("cuML's max_samples is a share of the rows")
        shared = {name: getattr(self, name) for name in ("max_depth", "min_samples_leaf", "random_state")}
        return ensemble.RandomForestClassifier(min(10, self.n_estimators), criterion=self.split_criterion, **shared)


@_in("cuml.svm")
class SVC(_Margins, _Portable, _Classifier):
    C: float = 1.0
    gamma: object = "scale"
    random_state: object = None
    decision_function_shape: str = "ovo"

    def _twin(self):
        return svm.SVC(**self.get_params())

    def fit(self, X, y, sample_weight=None):
        """Several classes are fitted as cuML fits them: by scikit-learn's wrapper, on codes, over binary copies."""
        super().fit(X, y, sample_weight)
        if len(self.classes_) > 2:
            kind = (
                multiclass.OneVsOneClassifier
                if self.decision_function_shape == "ovo"
                else multiclass.OneVsRestClassifier
            )
            self._fitted = kind(self._twin()).fit(_inside(X), np.searchsorted(self.classes_, _inside(y)))
            wrapper = copy(self._fitted)
            wrapper.estimator = clone(self)
            wrapper.estimators_ = [clone(self) for _ in self._fitted.estimators_]
            for ours, fitted in zip(wrapper.estimators_, self._fitted.estimators_, strict=True):
                ours._fitted = fitted
            self._multiclass = SimpleNamespace(multiclass_estimator=wrapper)
        return self

    def as_sklearn(self):
        if hasattr(self, "_multiclass"):
            raise ValueError("Converting multiclass models from GPU is not yet supported")
        return super().as_sklearn()


@_in("cuml.svm")
class LinearSVC(_Margins, _Portable, _Classifier):
    C: float = 1.0
    tol: float = 1e-4
    _attributes = _LINEAR

    def _twin(self):
        return svm.LinearSVC(dual=False, **self.get_params())


@_in("cuml.neighbors")
class NearestNeighbors(BaseEstimator):
    metric: str = "euclidean"
    output_type: object = None

    def fit(self, X):
        if self.metric not in METRICS:
            raise ValueError(f"Metric {self.metric} is not valid.")
        self._fitted = neighbors.NearestNeighbors(metric=self.metric).fit(_inside(X).astype(np.float32))
        return self

    def kneighbors(self, X=None, n_neighbors=None):
        distances, rows = self._fitted.kneighbors(_inside(X).astype(np.float32), n_neighbors)
        return on_device((distances.astype(np.float32), rows))


CUML["cuml.neighbors"].VALID_METRICS = {"brute": METRICS}


def xgboost_on_cuda(real):
    """The real XGBoost, made to claim CUDA. With device="cuda" it takes device arrays, and works on the host."""

    def unwrapping(name):
        def method(self, *arrays, **named):
            device, n_jobs = self.device, self.n_jobs
            if device == "cuda":
                verbose = named.pop("verbose", False)
                watched = {key: named.pop(key) for key in ("eval_set", "sample_weight_eval_set") if key in named}
                arrays, named = map(_inside, arrays), {key: _inside(value) for key, value in named.items()}
                if watched:
                    named["verbose"] = verbose
                    named["eval_set"] = [tuple(map(_inside, pair)) for pair in watched["eval_set"]]
                    named["sample_weight_eval_set"] = list(map(_inside, watched["sample_weight_eval_set"]))
            self.device, self.n_jobs = None, 1
            try:  # Predictions come back as NumPy arrays, as the real ones do.
                return getattr(real.XGBClassifier, name)(self, *arrays, **named)
            finally:
                self.device, self.n_jobs = device, n_jobs

        method.__wrapped__ = getattr(real.XGBClassifier, name)
        return method

    members = {"__module__": "xgboost.sklearn", **{name: unwrapping(name) for name in ("fit", "predict_proba")}}
    module = _module("xgboost")
    vars(module).update(vars(real), XGBClassifier=type("XGBClassifier", (real.XGBClassifier,), members))
    module.build_info = lambda: real.build_info() | {"USE_CUDA": True}
    return module
