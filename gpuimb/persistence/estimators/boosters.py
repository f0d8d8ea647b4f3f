"""LightGBM's and XGBoost's estimators, as their parameters and a model in the library's own stable format."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from gpuimb.persistence.estimators.versions import require

_CLASSES = {
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost": ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"),
}
EXTENSIONS = {"lightgbm": "txt", "xgboost": "json"}


def library_of(value: Any) -> str | None:
    """The library, if this is one of its estimators. A subclass may behave otherwise, and is not."""
    for library, names in _CLASSES.items():
        if (module := sys.modules.get(library)) and any(type(value) is getattr(module, name) for name in names):
            return library
    return None


def take_apart(estimator: Any, library: str) -> tuple[dict[str, Any], bytes | None]:
    """What the estimator holds beside its model, and the model if it is fitted."""
    state = {"library": library, "class": type(estimator).__name__, "parameters": estimator.get_params(deep=False)}
    if not estimator.__sklearn_is_fitted__():
        return state, None
    if library == "xgboost":
        return state, bytes(estimator.get_booster().save_raw("json"))
    state["classes"] = estimator.classes_ if is_classifier(estimator) else None
    state["objective"] = estimator.objective_
    state["best_iteration"] = estimator.best_iteration_
    state["has_feature_names"] = hasattr(estimator, "feature_names_in_")
    return state, estimator.booster_.model_to_string(num_iteration=-1).encode()


def put_together(state: dict[str, Any], model: bytes | None) -> Any:
    """The estimator again. One that was fitted on a GPU scores on the CPU."""
    if state["class"] not in _CLASSES[state["library"]]:
        raise ValueError(f"{state['library']} has no estimator {state['class']!r}")
    kind = getattr(require(state["library"]), state["class"])
    if state["library"] == "xgboost":
        return _xgboost(kind, state["parameters"], model)
    return kind(**state["parameters"]) if model is None else _lightgbm(kind, state, model)


def _xgboost(kind: Any, parameters: dict[str, Any], model: bytes | None) -> Any:
    if parameters.get("device") != "cpu":
        parameters = parameters | {"device": None}
    estimator = kind(**parameters)
    if model is not None:
        given = dict(vars(estimator))
        estimator.load_model(bytearray(model))
        vars(estimator).update(given)  # Loading overwrites some parameters with the values that fitting chose.
    return estimator


def _lightgbm(kind: Any, state: dict[str, Any], model: bytes) -> Any:
    """LightGBM has no public way to give an estimator a model. A fit on a few rows of zeros sets up all the rest."""
    booster = require("lightgbm").Booster(model_str=model.decode())
    booster.best_iteration = state["best_iteration"]
    labels = np.repeat([0.0] if state["classes"] is None else state["classes"], 2)
    rows = np.zeros((len(labels), booster.num_feature()))
    estimator = kind(n_estimators=1, n_jobs=1, verbose=-1)
    estimator.fit(pd.DataFrame(rows, columns=booster.feature_name()) if state["has_feature_names"] else rows, labels)
    vars(estimator).pop("verbose")
    estimator._other_params = {}
    estimator.set_params(**state["parameters"])
    estimator._Booster = booster
    estimator._objective = state["objective"]
    estimator._best_iteration = state["best_iteration"]
    if estimator.booster_ is not booster:
        raise ValueError("this version of LightGBM keeps its model where gpuimb does not know to put it")
    return estimator
