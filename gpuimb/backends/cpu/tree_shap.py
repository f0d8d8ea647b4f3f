"""Path-dependent TreeSHAP for a block of rows at once, with no branch that depends on the data.

On the path to a leaf of value v, a player j has z, the share of the training rows that pass its tests, and o, which is
1 if this row passes them. Player i's Shapley value from that leaf is

    v (o_i - z_i) times the integral from 0 to 1 of the product over j != i of F_j(t) = z_j (1 - t) + o_j t.

That is a polynomial, so Gauss-Legendre quadrature with half as many points as there are players is exact. As in Yu and
others' Linear TreeSHAP, the product is carried down the tree and the leaves' sums back up, so each edge costs a few
operations for each point. An edge whose player was tested higher up takes back what that earlier edge counts below it.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends.cpu.compiling import frozen, inner, kernel
from gpuimb.backends.threads import run_tasks, slices, thread_count

_BLOCK = 256


class Paths(NamedTuple):
    """The splits of all the trees, numbered together. Edges 2s and 2s + 1 lead to the children of split s."""

    roots: np.ndarray
    """The first split of each tree that has one."""
    orders: np.ndarray
    """For each of those trees, the points of quadrature that it needs."""
    outputs: np.ndarray
    """For each of those trees, the output that it adds to."""
    features: np.ndarray
    thresholds: np.ndarray
    missing_right: np.ndarray
    category_starts: np.ndarray
    category_right: np.ndarray
    """A categorical split s has `category_right[category_starts[s] : category_starts[s + 1]]`: for each code, and then
    for any other, whether it goes to the second child."""
    players: np.ndarray
    parents: np.ndarray
    """The edge that leads to each split."""
    earlier_levels: np.ndarray
    """For each split, the depth below the last edge above it that has the same player, or 0."""
    earlier_shares: np.ndarray
    """For each split, its player's z before it."""
    shares: np.ndarray
    """For each edge, its share of its split's training rows."""
    children: np.ndarray
    """For each edge, its split, or -1 for a leaf."""
    values: np.ndarray
    """For each edge to a leaf, the leaf's value."""


@cache
def _quadrature(most: int) -> np.ndarray:
    """For each order, its points on (0, 1) and their weights."""
    rules = np.zeros((most + 1, 2, most))
    for order in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(order)
        rules[order, :, :order] = (points + 1) / 2, weights / 2
    return frozen(rules)


def add_shapley_values(X: np.ndarray, paths: Paths, depth: int, out: np.ndarray) -> None:
    """Add to `out`, whose axes are outputs, rows and players. No tree is deeper than `depth`."""
    if not len(paths.roots):
        return
    most = int(paths.orders.max())
    rules = _quadrature(most)
    arrays = [frozen(array) for array in paths]

    def fill(block: slice) -> None:
        cells = frozen(X[block].T.astype(np.float64, order="C"))
        n_rows = cells.shape[1]
        passes = np.ones((depth + 1, n_rows))
        products, sums = np.empty((2, depth, most, n_rows))
        found = np.zeros((len(out), out.shape[2], n_rows))
        _add_trees(cells, *arrays, rules, passes, products, sums, found)
        out[:, block] += found.transpose(0, 2, 1)

    run_tasks(fill, slices(len(X), _BLOCK), thread_count(None))


@inner
def _test_number(cells: Any, threshold: float, missing_right: bool, right: bool, before: Any, now: Any) -> None:
    if missing_right:
        for i in range(len(now)):
            now[i] = before[i] if (cells[i] <= threshold) != right else 0.0
    else:
        for i in range(len(now)):
            now[i] = before[i] if (cells[i] > threshold) == right else 0.0


@inner
def _test_category(cells: Any, code_right: Any, missing_right: bool, right: bool, before: Any, now: Any) -> None:
    other = len(code_right) - 1
    for i in range(len(now)):
        cell = cells[i]
        code = np.uint64(cell if (cell >= 0) & (cell < other) else other)
        goes_right = code_right[code] if cell == cell else missing_right
        now[i] = before[i] if goes_right == right else 0.0


@inner
def _factors(t: float, weight: float, earlier: float, share: float) -> tuple[float, float, float, float]:
    """F over the earlier F, and then the edge's weight in its player's value: each if the row passes, and if it fails.

    A row that had failed already has the ratio `share`, and no weight.
    """
    z = earlier * share
    passing = z * (1 - t) + t
    inverse = 1 / (earlier * (1 - t) + t)
    counted = (1 - earlier) * inverse
    return (
        passing * inverse,
        z * (1 - t) * inverse,
        weight * ((1 - z) / passing - counted),
        weight * (-1 / (1 - t) - counted),
    )


@inner
def _descend(factors: Any, share: float, before: Any, now: Any, product: Any, below: Any, sum_below: Any) -> None:
    step = factors[0] - factors[1]
    first_step = factors[1] - share
    for i in range(len(now)):
        below[i] = product[i] * (share + first_step * before[i] + step * now[i])
        sum_below[i] = 0.0


@inner
def _add_leaf(
    factors: Any, share: float, value: float, before: Any, now: Any, product: Any, total: Any, found: Any
) -> None:
    passing, failing, failed = value * factors[0], value * factors[1], value * share
    passing_weight, failing_weight = passing * factors[2], failing * factors[3]
    for i in range(len(now)):
        total[i] += product[i] * (failed + (failing - failed) * before[i] + (passing - failing) * now[i])
        found[i] += product[i] * (failing_weight * before[i] + (passing_weight - failing_weight) * now[i])


@inner
def _ascend(factors: Any, before: Any, now: Any, sum_below: Any, total: Any, found: Any) -> None:
    failing_weight = factors[3]
    step = factors[2] - factors[3]
    for i in range(len(now)):
        below = sum_below[i]
        total[i] += below
        found[i] += below * (failing_weight * before[i] + step * now[i])


@kernel
def _add_trees(
    cells: np.ndarray,
    roots: np.ndarray,
    orders: np.ndarray,
    outputs: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    missing_right: np.ndarray,
    category_starts: np.ndarray,
    category_right: np.ndarray,
    players: np.ndarray,
    parents: np.ndarray,
    earlier_levels: np.ndarray,
    earlier_shares: np.ndarray,
    shares: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    rules: np.ndarray,
    passes: np.ndarray,
    products: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Depth first. `passes[d]` is o after the edge into depth d, and `products[d]` and `sums[d]` are its split's."""
    for tree in range(len(roots)):
        order = orders[tree]
        points, weights = rules[order, 0], rules[order, 1]
        for q in range(order):
            for i in range(cells.shape[1]):
                products[0, q, i] = 1.0
                sums[0, q, i] = 0.0
        edge = 2 * roots[tree]
        level = 0
        is_returning = False
        while level >= 0:
            split, right = edge >> 1, (edge & 1) == 1
            before, now = passes[earlier_levels[split]], passes[level + 1]
            found = out[outputs[tree], players[split]]
            share = shares[edge]
            if not is_returning:
                column = cells[features[split]]
                code_right = category_right[category_starts[split] : category_starts[split + 1]]
                if len(code_right):
                    _test_category(column, code_right, missing_right[split], right, before, now)
                else:
                    _test_number(column, thresholds[split], missing_right[split], right, before, now)
            for q in range(order):
                factors = _factors(points[q], weights[q], earlier_shares[split], share)
                product, total = products[level, q], sums[level, q]
                if is_returning:
                    _ascend(factors, before, now, sums[level + 1, q], total, found)
                elif children[edge] < 0:
                    _add_leaf(factors, share, values[edge], before, now, product, total, found)
                else:
                    _descend(factors, share, before, now, product, products[level + 1, q], sums[level + 1, q])
            if children[edge] >= 0 and not is_returning:
                edge = 2 * children[edge]
                level += 1
            elif right:
                edge = parents[split]
                level -= 1
                is_returning = True
            else:
                edge += 1
                is_returning = False
