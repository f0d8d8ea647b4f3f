"""TreeSHAP: Shapley values in which an unknown value sends a row both ways at a split, as the training rows went."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.models.explanation.attribution import Attribution
from gpuimb.models.explanation.inner_features import Players
from gpuimb.models.predictors.trees import BoostedTrees, TreeEnsemble


class Routing(NamedTuple):
    """For each split of a library's trees, where missing values and categories go. Our own features have neither."""

    missing_right: np.ndarray
    category_right: Sequence[np.ndarray]
    """For each code and then for any other, whether it goes to the second child. Empty for a split of numbers."""


class TreeShap:
    """Its outputs are the log-odds of boosted trees, or the probabilities of a forest."""

    def __init__(self, trees: TreeEnsemble, players: Players, routing: Routing | None = None) -> None:
        from gpuimb.backends.cpu.tree_shap import Paths  # It imports Numba.

        assert trees.covers is not None
        self._n_players = players.count
        sizes = trees.sizes.astype(np.int64)
        firsts = np.cumsum(sizes) - sizes
        tree_of_edge = np.repeat(np.arange(len(sizes)), 2 * sizes)
        local = trees.children.ravel().astype(np.int64)
        children = np.where(local >= 0, firsts[tree_of_edge] + local, -1)
        leaves = np.where(local >= 0, 0, firsts[tree_of_edge] + tree_of_edge + ~local)
        roots = firsts[sizes > 0]
        levels = _levels(roots, children)
        self._depth = len(levels)

        split_players = players.of_feature[trees.features]
        parents = np.full(len(trees.features), -1)
        parents[children[children >= 0]] = np.flatnonzero(children >= 0)
        shares = _shares(levels, children, trees.covers[leaves])
        earlier_levels, earlier_shares, n_tested, reaching = _trace(levels, parents, split_players, shares)
        orders = (np.maximum.reduceat(n_tested, roots) + 1) // 2 if len(roots) else roots
        # The share of the training rows in each leaf. A tree that is only a leaf has them all.
        leaf_shares = np.ones(len(trees.leaves))
        leaf_shares[leaves[children < 0]] = (reaching.repeat(2) * shares)[children < 0]

        used, features = np.unique(trees.features, return_inverse=True)
        self._used = used.astype(np.int64)
        tests = (features.astype(np.int64), trees.thresholds, *_routing_arrays(routing, len(features)))
        shape = (split_players, parents, earlier_levels, earlier_shares, shares, children)
        self._base = trees.intercepts.copy() if isinstance(trees, BoostedTrees) else np.zeros(trees.n_columns)
        self._paths = []
        for outputs, values in _outputs_and_values(trees):
            self._base += np.bincount(outputs.repeat(sizes + 1), leaf_shares * values, trees.n_columns)
            self._paths.append(Paths(roots, orders, outputs[sizes > 0], *tests, *shape, values[leaves]))

    def __call__(self, X: Array) -> Attribution:
        """The kernel is the host's, so the features of rows on a GPU are copied there and their values back."""
        from gpuimb.backends.cpu.tree_shap import add_shapley_values

        backend = backend_of(X)
        cells = to_host(X)[:, self._used]
        found = np.zeros((len(self._base), len(X), self._n_players))
        for paths in self._paths:
            add_shapley_values(cells, paths, self._depth, found)
        return Attribution(backend.asarray(self._base[None]), backend.asarray(found))


def _outputs_and_values(trees: TreeEnsemble) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each pass over the trees: the output that each tree adds to, and what each leaf adds."""
    n_trees = len(trees.sizes)
    if isinstance(trees, BoostedTrees):
        return [(np.arange(n_trees) % trees.n_columns, trees.leaves[:, 0])]
    probabilities = trees.leaves[:, -trees.n_columns :] / n_trees
    return [(np.full(n_trees, output), values) for output, values in enumerate(probabilities.T)]


def _routing_arrays(routing: Routing | None, n_splits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if routing is None:
        return np.zeros(n_splits, bool), np.zeros(n_splits + 1, np.int64), np.zeros(0, bool)
    starts = np.cumsum([0, *map(len, routing.category_right)], dtype=np.int64)
    return routing.missing_right.astype(bool), starts, np.concatenate([[], *routing.category_right]).astype(bool)


def _levels(roots: np.ndarray, children: np.ndarray) -> list[np.ndarray]:
    """The splits at each depth."""
    levels = []
    splits = roots
    while len(splits):
        levels.append(splits)
        below = children.reshape(-1, 2)[splits]
        splits = below[below >= 0]
    return levels


def _shares(levels: list[np.ndarray], children: np.ndarray, leaf_covers: np.ndarray) -> np.ndarray:
    """Each edge's share of its split's cover. A split that no row reached is shared equally."""
    covers = leaf_covers.reshape(-1, 2).copy()
    for splits in reversed(levels):
        below = children.reshape(-1, 2)[splits]
        covers[splits] = np.where(below >= 0, covers[below].sum(axis=2), covers[splits])
    totals = covers.sum(axis=1, keepdims=True)
    return np.divide(covers, totals, out=np.full_like(covers, 0.5), where=totals > 0).ravel()


def _trace(
    levels: list[np.ndarray], parents: np.ndarray, players: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each split: `earlier_levels`, `earlier_shares`, the players tested down to it, and its share of the rows."""
    earlier_levels = np.zeros(len(parents), np.int64)
    earlier_shares = np.ones(len(parents))
    n_tested = np.ones(len(parents), np.int64)
    reaching = np.ones(len(parents))
    for depth, splits in enumerate(levels[1:], 1):
        seeking = splits
        edges = parents[splits]
        for level in range(depth, 0, -1):
            is_same = players[edges // 2] == players[seeking]
            earlier_levels[seeking[is_same]] = level
            earlier_shares[seeking[is_same]] = earlier_shares[edges[is_same] // 2] * shares[edges[is_same]]
            seeking = seeking[~is_same]
            edges = parents[edges[~is_same] // 2]
        n_tested[splits] = n_tested[parents[splits] // 2] + (earlier_levels[splits] == 0)
        reaching[splits] = reaching[parents[splits] // 2] * shares[parents[splits]]
    return earlier_levels, earlier_shares, n_tested, reaching
