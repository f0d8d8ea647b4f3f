"""A user's own linear model, network, SVM or trees as a predictor, which is explained as a built-in one is."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import to_host
from gpuimb.models.estimators import FROZEN, HISTOGRAM_BOOSTING, LIGHTGBM, SEARCH, XGBOOST, Types, is_a
from gpuimb.models.explanation.tree_shap import Routing
from gpuimb.models.predictors import Predictor, conversion
from gpuimb.models.predictors.exporting import scikit_learn_twin

_FORESTS: Types = {
    "sklearn.ensemble": ("RandomForestClassifier", "ExtraTreesClassifier"),
    "sklearn.tree": ("DecisionTreeClassifier",),
}
_NO_CATEGORIES = np.zeros(0, bool)


def _numbers(X: Any) -> np.ndarray:
    return X.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else to_host(X).astype(np.float64, copy=False)


class Converted(NamedTuple):
    predictor: Predictor
    routing: Routing | None = None
    matrix: Callable[[Any], np.ndarray] = _numbers
    """From the matrix or pandas frame that the estimator gets, to the numbers that the predictor reads."""
    order: np.ndarray | None = None
    """The estimator's feature for each of the predictor's, if they differ."""
    in_float64: bool = False
    """Whether the library's scores are the predictor's but for the last bits of a float64."""


def convert(estimator: Any, are_categories_fixed: bool) -> Converted | None:
    """None for an estimator of another kind. A setting may change how one scores, so the caller must check the result.

    Categories are fixed if each has the code in new rows that it had in training.
    """
    while is_a(estimator, FROZEN | SEARCH):
        estimator = estimator.estimator if is_a(estimator, FROZEN) else estimator.best_estimator_
    try:
        return _convert(scikit_learn_twin(estimator), are_categories_fixed)
    except (AttributeError, LookupError, TypeError, ValueError):  # Such as XGBoost's linear booster.
        return None


def _convert(model: Any, are_categories_fixed: bool) -> Converted | None:
    if is_a(model, LIGHTGBM):
        return _lightgbm(model.booster_)
    if is_a(model, XGBOOST):
        return _xgboost(model, are_categories_fixed)
    if is_a(model, HISTOGRAM_BOOSTING):
        return _histogram_boosting(model)
    if is_a(model, _FORESTS) and getattr(model, "is_categorical_", None) is None:
        trees = [tree.tree_ for tree in getattr(model, "estimators_", [model])]
        missing_right = np.concatenate([tree.missing_go_to_left[tree.children_left >= 0] == 0 for tree in trees])
        routing = Routing(missing_right, [_NO_CATEGORIES for _ in missing_right])
        return Converted(conversion.from_forest(trees, model.n_features_in_), routing)
    if is_a(model, {"sklearn.ensemble": ("GradientBoostingClassifier",)}):
        return Converted(conversion.from_gradient_boosting(model))
    if is_a(model, {"sklearn.neural_network": ("MLPClassifier",)}):
        return Converted(conversion.from_network(model))
    if is_a(model, {"sklearn.svm": ("SVC", "NuSVC")}) and model.kernel == "rbf":
        return Converted(conversion.from_svc(model, model._gamma))
    if isinstance(getattr(model, "predictor_", None), Predictor):  # One of our ensembles, which reads frames itself.
        return Converted(model.predictor_, matrix=lambda X: _numbers(model._read(X)))
    return Converted(conversion.from_logistic(model)) if hasattr(model, "coef_") else None


def _bits(words: Any) -> np.ndarray:
    """A bitset of 32-bit words as booleans, with one more that is not set."""
    return np.append(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little"), 0).astype(bool)


def _with_codes(X: Any, categories: list[Any] | None) -> np.ndarray:
    """Each of pandas' categorical columns becomes its codes, among these categories or else its own."""
    if not hasattr(X, "iloc"):
        return _numbers(X)
    known = iter(categories or ())
    matrix = np.empty(X.shape, order="F")
    for j, (_, column) in enumerate(X.items()):
        if column.dtype == "category":
            codes = column.cat.set_categories(next(known, column.cat.categories)).cat.codes.to_numpy()
            matrix[:, j] = np.where(codes < 0, np.nan, codes)
        else:
            matrix[:, j] = _numbers(column)
    return matrix


def _lightgbm(booster: Any) -> Converted | None:
    document = booster.model_to_string()
    trees = conversion.from_lightgbm(document, numeric_only=False)
    sections = conversion.lightgbm_sections(document)[1:]
    kinds = np.array(" ".join(tree["decision_type"] for tree in sections).split(), np.int64)
    is_categorical = kinds & 1 > 0
    missing_types = kinds >> 2  # 0 reads NaN as zero, 1 takes zero as missing, and 2 takes NaN as missing.
    if (missing_types == 1).any():
        return None
    missing_right = np.where(missing_types == 2, kinds & 2 == 0, trees.thresholds < 0) | is_categorical
    category_right = [_NO_CATEGORIES for _ in kinds]
    splits = iter(np.flatnonzero(is_categorical))
    for tree in (tree for tree in sections if int(tree["num_cat"])):
        ends = np.array(tree["cat_boundaries"].split(), np.int64)[1:-1]
        bitsets = np.split(np.array(tree["cat_threshold"].split(), np.uint32), ends)
        for split in (next(splits) for _ in bitsets):
            category_right[split] = ~_bits(bitsets[int(trees.thresholds[split])])
    routing = Routing(missing_right, category_right)
    return Converted(trees, routing, lambda X: _with_codes(X, booster.pandas_categorical), in_float64=True)


def _xgboost(model: Any, are_categories_fixed: bool) -> Converted | None:
    document = bytes(model.get_booster().save_raw("json"))
    trees = conversion.from_xgboost(document, numeric_only=not are_categories_fixed)
    missing_right, category_right = [], []
    for tree in json.loads(document)["learner"]["gradient_booster"]["model"]["trees"][: len(trees.sizes)]:
        runs = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        listed = {node: tree["categories"][start : start + size] for node, start, size in runs}
        for node in np.flatnonzero(np.array(tree["left_children"]) >= 0).tolist():
            missing_right.append(not tree["default_left"][node])
            category_right.append(np.append(np.bincount(listed[node]), 0) > 0 if node in listed else _NO_CATEGORIES)

    def matrix(X: Any) -> np.ndarray:
        numbers = _with_codes(X, None)
        return np.where(numbers == model.missing, np.nan, numbers)

    return Converted(trees, Routing(np.array(missing_right, bool), category_right), matrix)


def _histogram_boosting(model: Any) -> Converted:
    rounds = model._predictors
    trees = conversion.from_histogram_boosting(
        rounds, model._baseline_prediction, model.n_features_in_, numeric_only=False
    )
    missing_right = []
    category_right = []
    for tree in (tree for trees_of_round in rounds for tree in trees_of_round):
        splits = tree.nodes[tree.nodes["is_leaf"] == 0]
        missing_right.append(splits["missing_go_to_left"] == 0)
        for is_categorical, bitset in zip(splits["is_categorical"].tolist(), splits["bitset_idx"], strict=True):
            category_right.append(~_bits(tree.raw_left_cat_bitsets[bitset]) if is_categorical else _NO_CATEGORIES)
    # It numbers the categories itself, and puts their columns first.
    order = None if model.is_categorical_ is None else np.argsort(~model.is_categorical_, kind="stable")
    routing = Routing(np.concatenate(missing_right), category_right)
    return Converted(trees, routing, lambda X: model._preprocess_X(X, reset=False), order, in_float64=True)
