"""Driving any scikit-learn-like estimator: what it is fed, where it runs, and how its scores are read."""

import re
from collections.abc import Iterator
from inspect import signature
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from gpuimb.backends import Array, Backend, backend_of, select_backend
from gpuimb.models.svm import NystroemSVM

Layout: TypeAlias = Literal["wide", "compact", "raw"]
_TREES = re.compile("Forest|Tree|Boost|XGB|LGBM")
_FLOOR = 1e-3
"""Added to probabilities before their logarithm, as trees give exact zeros."""


def layout_of(estimator: Any) -> Layout:
    """Trees take a column per nominal column. A pipeline that picks columns for itself takes the user's rows."""
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], ColumnTransformer):
        return "raw"
    return "compact" if _TREES.search(type(estimator).__name__) else "wide"


def backend_for(estimator: Any) -> Backend:
    """The device on which an estimator takes its rows."""
    inner = estimator.linear if isinstance(estimator, NystroemSVM) else estimator
    library = type(inner).__module__.partition(".")[0]
    on_gpu = library == "cuml" or (library == "xgboost" and str(inner.device).startswith(("cuda", "gpu")))
    return select_backend("gpu" if on_gpu else "cpu", None, 0)


def _parameters(estimator: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The parameters of this name, in nested estimators too."""
    for key, value in (estimator.get_params() if hasattr(estimator, "get_params") else {}).items():
        if key.rpartition("__")[2] == name:
            yield key, value


def fresh(template: Any, **defaults: Any) -> Any:
    """An unfitted copy of an estimator or sampler, with these values for the parameters that it leaves as None."""
    copy = clone(template, safe=False)
    unset = {key: new for name, new in defaults.items() for key, old in _parameters(copy, name) if old is None}
    if unset:
        copy.set_params(**unset)
    return copy


def fit_estimator(estimator: Any, X: Any, codes: Array, weights: Array | None, classes: list[Any]) -> None:
    """Fit on class codes, which every library takes."""
    for key, by_class in _parameters(estimator, "class_weight"):
        if isinstance(by_class, dict):
            if strays := [label for label in by_class if label not in classes]:
                raise ValueError(f"class_weight names {strays[0]!r}, but the classes are {classes}.")
            estimator.set_params(**{key: {code: by_class.get(label, 1) for code, label in enumerate(classes)}})
    backend, options = backend_for(estimator), {}
    if weights is not None:
        last, key = estimator, "sample_weight"
        if isinstance(estimator, Pipeline):
            last, key = estimator[-1], f"{estimator.steps[-1][0]}__{key}"
        if not any(
            p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in signature(last.fit).parameters.values()
        ):
            raise TypeError(f"{type(last).__name__} takes no sample weights. Resample the rows instead.")
        options[key] = backend.asarray(weights)
    estimator.fit(X, backend.asarray(codes, np.int32), **options)


def scores_of(estimator: Any, X: Any, as_margins: bool) -> Array:
    """A column per class, or for two classes the second's alone: margins on a scale like log-odds, or probabilities."""

    def read(method: str) -> Array:
        scores = getattr(estimator, method)(X)
        return backend_of(scores).asarray(scores, np.float64).reshape(len(X), -1)

    if not as_margins:
        scores = read("predict_proba")
    elif hasattr(estimator, "decision_function"):
        scores = read("decision_function")
    else:
        if type(estimator).__name__.endswith("NB"):  # Its probabilities round to 0 and 1, and its logarithms do not.
            scores = read("predict_log_proba")
        else:
            scores = read("predict_proba")
            scores = backend_of(scores).xp.log(scores + _FLOOR)
        xp = backend_of(scores).xp
        top = xp.sort(scores, axis=1) if scores.shape[1] > 2 else None
        rival = scores[:, ::-1] if top is None else xp.where(scores == top[:, -1:], top[:, -2:-1], top[:, -1:])
        scores = scores - rival
    if bool(backend_of(scores).xp.isnan(scores).any()):
        raise ValueError(f"{type(estimator).__name__} gave missing (NaN) scores.")
    return (scores[:, 1:] if scores.shape[1] == 2 else scores).clip(-1e30, 1e30)
