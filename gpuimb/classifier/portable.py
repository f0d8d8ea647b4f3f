"""Fitted estimators as bytes and back, without pickle, and readable on a machine with no GPU."""

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from gpuimb.backends import optional, to_host
from gpuimb.models.svm import NystroemSVM

_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
TRUSTED = (
    _TREE,
    _BOOSTED_TREE,
    "gpuimb.models.svm.NystroemSVM",
    "numpy.dtype",
    "sklearn._loss._loss.CyHalfBinomialLoss",
    "sklearn._loss._loss.CyHalfMultinomialLoss",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.link.MultinomialLogit",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn._loss.loss.HalfMultinomialLoss",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
)
"""What may be built from a file, beyond skops' own list of containers, arrays and scikit-learn's public estimators."""


def _type_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def to_bytes(estimator: Any, width: int) -> tuple[str, bytes]:
    """The name of a format, and the estimator in it. What could not be loaded again is refused."""
    from skops import io

    if _type_name(estimator) == "xgboost.sklearn.XGBClassifier":
        return "xgboost", bytes(estimator.get_booster().save_raw("json"))
    estimator = _for_the_cpu(estimator)
    data = io.dumps(estimator)
    if strays := _untrusted(data):
        raise TypeError(f"{type(estimator).__name__} cannot be saved without pickle, as it holds {', '.join(strays)}.")
    try:
        _check(estimator, width, set())
    except ValueError as error:
        raise TypeError(f"{type(estimator).__name__} cannot be saved, as loading would refuse it: {error}.") from None
    return "skops", data


def _untrusted(data: bytes) -> list[str]:
    from skops import io

    return sorted(set(io.get_untrusted_types(data=data)) - set(TRUSTED))


def _for_the_cpu(estimator: Any) -> Any:
    if isinstance(estimator, NystroemSVM):
        return copy.copy(estimator).set_params(linear=None)
    if hasattr(estimator, "as_sklearn"):
        return estimator.as_sklearn()
    if _type_name(estimator).startswith("cuml.") and type(estimator).__name__ == "GaussianNB":
        # The one model of ours that cuML cannot convert.
        twin = GaussianNB()
        twin.theta_, twin.var_, twin.class_prior_ = (
            np.asarray(to_host(getattr(estimator, name)), np.float64) for name in ("theta_", "sigma_", "class_prior_")
        )
        twin.classes_, twin.n_features_in_ = np.arange(len(twin.theta_)), twin.theta_.shape[1]
        return twin
    return estimator


def from_bytes(form: str, data: bytes, width: int) -> Any:
    """The estimator, which will be given rows of `width` features."""
    if form == "xgboost":
        if (xgboost := optional("xgboost")) is None:
            raise ImportError("This model was fitted by XGBoost, which is not installed. Run: pip install xgboost")
        estimator = xgboost.XGBClassifier()
        estimator.load_model(bytearray(data))
        return estimator
    from skops import io

    if strays := _untrusted(data):
        raise ValueError(f"it holds {', '.join(strays)}, which gpuimb does not trust")
    estimator = io.loads(data, trusted=list(TRUSTED))
    _check(estimator, width, set())
    return estimator


def _check(value: Any, width: int, seen: set[tuple[int, int]]) -> None:
    """scikit-learn follows the indices in trees and support vectors unchecked, so they are checked here."""
    if (id(value), width) in seen:
        return
    seen.add((id(value), width))
    inside: Any = ()
    if _type_name(value) == _TREE:
        left, right = value.children_left, value.children_right
        _check_tree(left == -1, left, right, value.feature, width)
    elif _type_name(value) == _BOOSTED_TREE:
        nodes = value.nodes
        if nodes["is_categorical"].any():
            raise ValueError("a boosted tree has categorical splits")
        _check_tree(nodes["is_leaf"] != 0, nodes["left"], nodes["right"], nodes["feature_idx"], width)
    elif isinstance(value, Pipeline):
        for _, step in value.steps:
            # A step refuses rows of any other width than the one it states.
            _check(step, getattr(step, "n_features_in_", 0), seen)
    elif isinstance(value, BaseEstimator):
        width = min(width, getattr(value, "n_features_in_", width))  # An ensemble may hand on only some columns.
        if isinstance(value, SVC | NuSVC) and hasattr(value, "support_"):
            _check_svm(value, width)
        inside = vars(value).values()
    elif isinstance(value, dict):
        inside = value.values()
    elif isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        inside = value.flat if isinstance(value, np.ndarray) else value
    for item in inside:
        _check(item, width, seen)


def _check_tree(leaf: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: int) -> None:
    """Each child comes after its parent and within the tree, so that every walk ends at a leaf."""
    parents = np.flatnonzero(~leaf)
    children = np.stack([left, right])[:, parents]
    if not len(leaf) or ((children <= parents) | (children >= len(leaf))).any():
        raise ValueError("a tree's nodes point outside it")
    if ((feature[parents] < 0) | (feature[parents] >= width)).any():
        raise ValueError("a tree reads a feature that does not exist")


def _check_svm(svm: Any, width: int) -> None:
    state = vars(svm)
    k, n, pairs = len(state["_n_support"]), len(svm.support_), len(svm.classes_) * (len(svm.classes_) - 1) // 2
    shapes = (svm.support_vectors_.shape, state["_dual_coef_"].shape, state["_intercept_"].shape, len(svm.classes_))
    if shapes != ((n, width), (k - 1, n), (pairs,), k) or state["_n_support"].min() < 0:
        raise ValueError("an SVM's arrays disagree in size")
