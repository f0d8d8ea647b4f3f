"""Grow a classification tree (Breiman and others' CART), with exact splits, from columns that are sorted once.

A node's rows are one run of each column's order. A split divides every run in place and keeps it sorted, so no node
sorts anything. Indices are made unsigned, which spares each the test for counting from the end.
"""

from typing import NamedTuple

import numpy as np

from gpuimb.backends.cpu.compiling import frozen, inner, kernel

_PURE = float(np.finfo(np.float64).eps)


class Limits(NamedTuple):
    entropy: bool
    max_depth: int
    max_features: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_weight: float
    min_decrease: float
    """Of impurity times weight."""


class Nodes(NamedTuple):
    """A tree in depth-first order. A leaf has the children -1, and the feature and threshold -2."""

    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    impurities: np.ndarray
    sizes: np.ndarray
    class_weights: np.ndarray
    depths: np.ndarray


def grow(
    columns: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    limits: Limits,
    steps: np.ndarray,
) -> Nodes:
    """`columns` has a float32 row for each feature, and `order` its int32 argsort. Weights are above 0.

    `steps` are random numbers in [0, 1), which are read in a cycle to choose each node's features.
    """
    n_features, n_rows = columns.shape
    most = min(2 * n_rows, 2 ** min(limits.max_depth + 1, 40))
    nodes = Nodes(
        children=np.empty((most, 2), np.int64),
        features=np.empty(most, np.int64),
        thresholds=np.empty(most),
        impurities=np.empty(most),
        sizes=np.empty(most, np.int64),
        class_weights=np.empty((most, n_classes)),
        depths=np.empty(most, np.int64),
    )
    pending = np.empty((min(n_rows, limits.max_depth) + 2, 4), np.int64)
    scratch = np.arange(n_features), np.empty(n_classes), np.empty(n_rows, np.uint8), np.empty(n_rows + 1, np.int32)
    given = map(frozen, (columns, y.astype(np.uint32), weights, steps))
    count = _grow(*given, order.copy(), tuple(limits), *nodes, pending, *scratch)
    return Nodes(*(array[:count] for array in nodes))


@inner
def _x_log_x(x: float) -> float:
    return x * np.log2(x) if x > 0 else 0.0


@inner
def _purity(left: np.ndarray, totals: np.ndarray, entropy: bool) -> tuple[float, float]:
    """A split's weighted impurity, negated and plus a constant, and the weight of its lighter side."""
    left_weight = right_weight = left_sum = right_sum = 0.0
    for c in range(len(totals)):
        right = max(totals[c] - left[c], 0.0)
        left_weight += left[c]
        right_weight += right
        left_sum += _x_log_x(left[c]) if entropy else left[c] * left[c]
        right_sum += _x_log_x(right) if entropy else right * right
    lighter = min(left_weight, right_weight)
    if entropy:
        return left_sum - _x_log_x(left_weight) + right_sum - _x_log_x(right_weight), lighter
    return left_sum / left_weight + (right_sum / right_weight if right_weight > 0 else 0.0), lighter


@inner
def _best_cut(
    values: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    left: np.ndarray,
    limits: tuple[bool, int, int, int, int, float, float],
) -> tuple[float, int]:
    """The purity of one feature's best split, and how many of the sorted rows go left."""
    entropy, _, _, _, min_leaf_rows, min_leaf_weight, _ = limits
    for c in range(len(left)):
        left[c] = 0.0
    best = -np.inf
    cut = 0
    for i in range(1, len(rows) - min_leaf_rows + 1):
        row = np.uint32(rows[np.uint64(i - 1)])
        left[y[row]] += weights[row]
        if i >= min_leaf_rows and values[np.uint32(rows[np.uint64(i)])] > values[row]:
            purity, lighter = _purity(left, totals, entropy)
            if purity > best and lighter >= min_leaf_weight:
                best = purity
                cut = i
    return best, cut


@inner
def _divide(rows: np.ndarray, goes_left: np.ndarray, spare: np.ndarray) -> None:
    """Move the rows that go left to the front, and keep the order of both sides. It has no branch on the data."""
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        side = np.uint64(goes_left[np.uint32(row)])
        rows[n_left] = row
        spare[n_right] = row
        n_left += side
        n_right += np.uint64(1) - side
    for i in range(n_right):
        rows[n_left + np.uint64(i)] = spare[i]


@kernel
def _grow(
    columns: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    order: np.ndarray,
    limits: tuple[bool, int, int, int, int, float, float],
    children: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    impurities: np.ndarray,
    sizes: np.ndarray,
    class_weights: np.ndarray,
    depths: np.ndarray,
    pending: np.ndarray,
    candidates: np.ndarray,
    left: np.ndarray,
    goes_left: np.ndarray,
    spare: np.ndarray,
) -> int:
    entropy, max_depth, max_features, min_split_rows, _, _, min_decrease = limits
    count = n_steps = 0
    # A pending node is its run's start and stop, its parent, and which child it is.
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, columns.shape[1], -1, 0
    n_pending = 1
    while n_pending:
        n_pending -= 1
        start, stop, parent = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        node = count
        count += 1
        depths[node] = 0
        if parent >= 0:
            children[parent, pending[n_pending, 3]] = node
            depths[node] = depths[parent] + 1

        totals = class_weights[node]
        for c in range(len(totals)):
            totals[c] = 0.0
        # The column that the parent split on is divided even where the others are not.
        for row in order[features[parent] if parent >= 0 else 0, start:stop]:
            totals[y[row]] += weights[row]
        weight = 0.0
        for total in totals:
            weight += total
        impurity = 0.0
        for total in totals:
            impurity += -_x_log_x(total / weight) if entropy else total / weight * (1 - total / weight)
        impurities[node] = impurity
        sizes[node] = stop - start
        children[node, 0] = children[node, 1] = -1
        features[node] = thresholds[node] = -2
        if depths[node] >= max_depth or stop - start < min_split_rows or impurity <= _PURE:
            continue

        best = -np.inf
        feature = cut = n_tried = 0
        while n_tried < len(candidates) and (n_tried < max_features or not cut):
            drawn = n_tried + int(steps[n_steps % len(steps)] * (len(candidates) - n_tried))
            candidates[n_tried], candidates[drawn] = candidates[drawn], candidates[n_tried]
            j = candidates[n_tried]
            n_steps += 1
            n_tried += 1
            if columns[j, order[j, start]] < columns[j, order[j, stop - 1]]:
                purity, own_cut = _best_cut(columns[j], order[j, start:stop], y, weights, totals, left, limits)
                if purity > best:
                    best, feature, cut = purity, j, own_cut
        unsplit = -weight * impurity if entropy else weight * (1 - impurity)
        if not cut or (min_decrease > 0 and best - unsplit < min_decrease):
            continue

        rows = order[feature, start:stop]
        features[node] = feature
        thresholds[node] = np.float64(columns[feature, rows[cut - 1]]) / 2 + np.float64(columns[feature, rows[cut]]) / 2
        if depths[node] + 1 < max_depth:
            for i in range(len(rows)):
                goes_left[rows[i]] = i < cut
            for j in range(len(order)):
                _divide(order[j, start:stop], goes_left, spare)
        for side in (1, 0):
            pending[n_pending, 0] = start + cut if side else start
            pending[n_pending, 1] = stop if side else start + cut
            pending[n_pending, 2] = node
            pending[n_pending, 3] = side
            n_pending += 1
    return count
