"""scikit-learn's compiled code follows the indices in a fitted estimator unchecked, so they are checked on loading."""

from math import comb, inf
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.svm import SVC, NuSVC

from gpuimb.persistence.estimators.versions import Refusal

_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
_BOOSTERS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_ENSEMBLES = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.IsolationForest,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.RandomTreesEmbedding,
    *_BOOSTERS,
)
"""These check the rows' width themselves, and tell their trees not to."""
_BITSET_WORDS = 8


def check_indices(estimator: Any) -> None:
    """Refuse an estimator that holds, at any depth, an index that points outside its array."""
    # With each value go the width that its own estimator insists on, and the least that an ensemble around it does.
    pending: list[tuple[Any, float, float]] = [(estimator, 0, inf)]
    seen = set()
    while pending:
        value, width, limit = pending.pop()
        if (id(value), width, limit) in seen:
            continue
        seen.add((id(value), width, limit))
        if isinstance(value, BaseEstimator):
            width = min(limit, int(vars(value).get("n_features_in_", 0)))
            limit = width if isinstance(value, _ENSEMBLES) else limit
        _check(value, width)
        pending.extend((item, width, limit) for item in _contents(value))


def _contents(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, np.ndarray):
        return np.asarray(value).flat if value.dtype == object else ()
    return () if isinstance(value, type) else getattr(value, "__dict__", {}).values()


def _check(value: Any, width: float) -> None:
    type_name = f"{type(value).__module__}.{type(value).__name__}"
    if type_name == _TREE:
        left, right = value.children_left, value.children_right
        _check_tree(left == -1, left, right, value.feature, width)
    elif type_name == _BOOSTED_TREE:
        nodes = value.nodes
        _check_tree(nodes["is_leaf"] != 0, nodes["left"], nodes["right"], nodes["feature_idx"], width)
    elif isinstance(value, _BOOSTERS) and hasattr(value, "_predictors"):
        _check_categorical_splits(value)
    elif isinstance(value, SVC | NuSVC) and hasattr(value, "support_"):
        _check_svm(value, width)
    elif isinstance(value, KNeighborsClassifier | RadiusNeighborsClassifier) and hasattr(value, "_y"):
        _check_neighbours(value)
    elif sparse.issparse(value) and value.format in ("csr", "csc"):
        value.check_format(full_check=True)


def _check_tree(leaf: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: float) -> None:
    """Each child comes after its parent and within the tree, so that every walk ends at a leaf."""
    parents = np.flatnonzero(~leaf)
    children = np.stack([left, right])[:, parents]
    if not len(leaf) or ((children <= parents) | (children >= len(leaf))).any():
        raise Refusal("a tree's nodes point outside it")
    if ((feature[parents] < 0) | (feature[parents] >= width)).any():
        raise Refusal("a tree reads a feature that does not exist")


def _check_categorical_splits(model: Any) -> None:
    categorical_features = np.flatnonzero(model._bin_mapper.is_categorical_)
    for tree in (tree for trees_of_round in model._predictors for tree in trees_of_round):
        splits = tree.nodes[(tree.nodes["is_categorical"] != 0) & (tree.nodes["is_leaf"] == 0)]
        bitsets = tree.raw_left_cat_bitsets
        if bitsets.shape[1:] != (_BITSET_WORDS,) or (splits["bitset_idx"] >= len(bitsets)).any():
            raise Refusal("a tree's nodes point outside its sets of categories")
        if not np.isin(splits["feature_idx"], categorical_features).all():
            raise Refusal("a tree reads a categorical feature that does not exist")


def _check_svm(svm: Any, width: float) -> None:
    state = vars(svm)
    n_classes = len(svm.classes_)
    n_vectors = len(svm.support_)
    n_pairs = comb(n_classes, 2)
    agree = (
        svm.support_vectors_.shape == (n_vectors, width)
        and state["_dual_coef_"].shape == (n_classes - 1, n_vectors)
        and state["_dual_coef_"].size == (n_classes - 1) * n_vectors  # A sparse one is read as if it were full.
        and state["_intercept_"].shape == (n_pairs,)
        and state["_n_support"].shape == (n_classes,)
        and state["_n_support"].min() >= 0
        and state["_n_support"].sum() == n_vectors
        and state["_probA"].shape == state["_probB"].shape
        and state["_probA"].size in (0, n_pairs)
    )
    if not agree:
        raise Refusal("an SVM's arrays disagree in size")


def _check_neighbours(model: Any) -> None:
    codes = model._y
    if len(codes) != model._fit_X.shape[0] or (
        codes.ndim == 1 and not np.isin(codes, range(len(model.classes_))).all()
    ):
        raise Refusal("a nearest-neighbour model's rows and classes disagree in size")
