"""scikit-learn's decision trees, grown by our own kernel wherever it has all their settings."""

from copy import copy
from functools import lru_cache
from math import ceil, log2, sqrt
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.tree import DecisionTreeClassifier

from gpuimb.backends.draws import Draws

_MOST_FEATURES_PER_CANDIDATE = 32
"""With more, sorting every column costs more than sorting each node's few candidates."""
LARGEST_FOR_TREES = float(np.finfo(np.float32).max)
_DENSE_SHARE = 0.05
_SETTINGS = {"criterion", "max_depth", "max_features", "min_impurity_decrease", "min_samples_leaf"}
_SETTINGS |= {"min_samples_split", "min_weight_fraction_leaf", "random_state"}
_DEFAULTS = DecisionTreeClassifier().get_params()


def is_tree(estimator: Any) -> bool:
    """Whether its splits are all thresholds. A subclass may fit or score in a way of its own."""
    return type(estimator) is DecisionTreeClassifier and getattr(estimator, "categorical_features", None) is None


@lru_cache(maxsize=8)
def _single_leaf(n_features: int, n_classes: int) -> DecisionTreeClassifier:
    """A tree that scikit-learn has fitted. It shows what one must hold, which differs between releases."""
    y = np.repeat(np.arange(n_classes), 3)
    return DecisionTreeClassifier(random_state=0).fit(np.zeros((len(y), n_features), np.float32), y)


def _candidate_count(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, str):
        return max(1, int(sqrt(n_features) if max_features == "sqrt" else log2(n_features)))
    if isinstance(max_features, Integral):
        return int(max_features)
    return n_features if max_features is None else max(1, int(max_features * n_features))


def _row_count(setting: Any, n_rows: int) -> int:
    return int(setting) if isinstance(setting, Integral) else ceil(setting * n_rows)


def is_nearly_dense(X: Any) -> bool:
    """Whether sparse rows have so many numbers stored that trees are quicker on dense runs of them."""
    if not issparse(X) or X.nnz < max(1, _DENSE_SHARE * X.shape[0] * X.shape[1]):
        return False
    return max(-float(X.data.min()), float(X.data.max())) < LARGEST_FOR_TREES


def can_grow(tree: Any, X: Any) -> bool:
    if not (is_tree(tree) and (isinstance(X, np.ndarray) or is_nearly_dense(X))):
        return False
    others = [(getattr(tree, name), default) for name, default in _DEFAULTS.items() if name not in _SETTINGS]
    if not all(value is None if default is None else value == default for value, default in others):
        return False
    return X.shape[1] <= _MOST_FEATURES_PER_CANDIDATE * _candidate_count(tree.max_features, X.shape[1])


class SortedRows:
    """Complete rows with their class codes, sorted by each column once for any number of trees."""

    def __init__(self, X: np.ndarray, y: np.ndarray, n_classes: int) -> None:
        from gpuimb.backends.cpu.binning import rank_columns

        self._bins, self._n_bins, self._values = rank_columns(np.ascontiguousarray(X.T, dtype=np.float32))
        self._y = y
        self._n_classes = n_classes

    def grow(self, template: DecisionTreeClassifier, weights: np.ndarray, seed: int) -> DecisionTreeClassifier:
        """A fitted copy of the template, which knows every class. The weights are above 0."""
        from gpuimb.backends.cpu.cart import Limits, grow

        n_features, n_rows = self._bins.shape
        total = float(weights.sum())
        limits = Limits(
            entropy=template.criterion != "gini",
            max_depth=int(template.max_depth or n_rows),
            max_features=_candidate_count(template.max_features, n_features),
            min_split_rows=_row_count(template.min_samples_split, n_rows),
            min_leaf_rows=_row_count(template.min_samples_leaf, n_rows),
            min_leaf_weight=float(template.min_weight_fraction_leaf * total),
            min_decrease=float(template.min_impurity_decrease * total),
        )
        grown = grow(self._bins, self._n_bins, self._y, weights, self._n_classes, limits, Draws.seeded(seed))
        beside_cuts = self._values[grown.features.clip(min=0)[:, None], grown.cuts]

        leaf = _single_leaf(n_features, self._n_classes)
        make_tree, arguments, state = leaf.tree_.__reduce__()
        nodes = np.zeros(len(grown.sizes), state["nodes"].dtype)
        nodes[grown.features < 0] = state["nodes"][0]
        nodes["left_child"], nodes["right_child"] = grown.children.T
        nodes["feature"] = grown.features
        nodes["threshold"] = np.where(grown.features < 0, -2, beside_cuts.sum(axis=1, dtype=np.float64) / 2)
        nodes["impurity"] = grown.impurities
        nodes["n_node_samples"] = grown.sizes
        nodes["weighted_n_node_samples"] = grown.class_weights.sum(axis=1)
        shares = grown.class_weights / nodes["weighted_n_node_samples"][:, None]
        tree = copy(template)
        vars(tree).update({name: copy(value) for name, value in vars(leaf).items() if name not in _DEFAULTS})
        tree.random_state = seed
        tree.max_features_ = limits.max_features
        tree.tree_ = make_tree(*arguments)
        state |= {"max_depth": int(grown.depths.max()), "node_count": len(nodes), "nodes": nodes}
        tree.tree_.__setstate__(state | {"values": np.ascontiguousarray(shares[:, None])})
        return tree
