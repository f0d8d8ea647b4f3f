"""Breiman's random forest, on binned columns."""

from math import isqrt
from typing import Any

import numpy as np

from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.models.learners.base import Learner
from gpuimb.models.learners.bins import Bins
from gpuimb.models.predictors import Forest
from gpuimb.models.predictors.conversion import TreeNodes, join_trees

_BINS = 255


class RandomForest(Learner):
    """Each tree has `rows_per_tree` draws, in proportion to the weights, and splits by entropy."""

    def __init__(self, trees: int, rows_per_tree: int, min_leaf: int, random_state: Any = None) -> None:
        self.trees = trees
        self.rows_per_tree = rows_per_tree
        self.min_leaf = min_leaf
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Forest:
        from gpuimb.backends.cpu.cart import Limits, grow

        draws = Draws.seeded(self.random_state)
        bins = Bins.of(X, y, _BINS, draws)
        ends = None if weights is None else np.cumsum(weights, dtype=np.float64)
        limits = Limits(
            entropy=True,
            max_depth=len(X),
            max_features=isqrt(X.shape[1]),
            min_split_rows=2,
            min_leaf_rows=self.min_leaf,
        )
        trees: list[Any] = [None] * self.trees

        def fit_tree(i: int) -> None:
            rows, repeats = _bootstrap(len(X), ends, self.rows_per_tree, draws.fork(2 * i))
            codes = bins.codes.take(rows, axis=1)
            nodes = grow(codes, bins.counts, y[rows], repeats, len(self.classes_), limits, draws.fork(2 * i + 1))
            covers = nodes.class_weights.sum(axis=1)
            middle_bins = (nodes.cuts.sum(axis=1) - 1) // 2
            thresholds = bins.edges[nodes.features.clip(min=0), middle_bins]
            shares = nodes.class_weights / covers[:, None]
            left, right = nodes.children.T
            tree = TreeNodes(left < 0, left, right, nodes.features, thresholds, shares, covers)
            trees[i] = join_trees([tree], in_float32=False)  # At once, as that takes under half the memory.

        run_tasks(fit_tree, range(self.trees), thread_count(None))
        arrays = {name: np.concatenate([tree.pop(name) for tree in trees]) for name in list(trees[0])}
        return Forest(X.shape[1], len(self.classes_), **arrays)


def _bootstrap(n_rows: int, ends: np.ndarray | None, size: int, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are drawn, and how often. `ends` are the running sums of their weights."""
    if ends is None:
        drawn = draws.below(np.arange(size), n_rows).astype(np.uint32)
    else:
        drawn = np.searchsorted(ends, np.sort(draws.steps(np.arange(size))) * ends[-1], side="right")
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows.astype(np.int64), repeats.astype(np.float64)
