"""Add up the leaves that rows reach in decision trees, with no branch that depends on the data.

Small trees are scored as in Lucchese and others' QuickScorer: every split is tested for a block of rows, and a row that
goes right loses the bits of the leaves on the left. Its lowest surviving bit is its leaf. In deep trees the rows of a
block step down together, so that one's loads are waited for during the others' work.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gpuimb.backends.cpu.backend import CpuBackend
from gpuimb.backends.cpu.compiling import frozen, kernel

_BLOCK = 256
_MASK_LEAVES = 32
_ALL_LEAVES = 2**_MASK_LEAVES - 1
_ROW_BYTES = 128
"""What a row counts for in a batch, whatever its width: a batch is read in place, a block at a time."""


def sum_leaves(
    X: np.ndarray,
    start: np.ndarray,
    sizes: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    """`start` plus each row's leaves, in the trees' order. The arrays are a checked `TreeEnsemble`'s."""
    sums = np.tile(start, (len(X), 1))
    if X.dtype == np.float32:
        thresholds = _round_down(thresholds)
    sizes, features, thresholds, children = map(frozen, (sizes, features, thresholds, children))

    def by_masks(batch: slice) -> None:
        cells = np.zeros((X.shape[1], _BLOCK), X.dtype)
        alive = np.empty(_BLOCK, np.uint32)
        totals = np.zeros((len(start), _BLOCK))
        _add_by_masks(frozen(X[batch]), sizes, features, thresholds, masks, values, cells, alive, totals, sums[batch])

    def by_walking(batch: slice) -> None:
        scratch = np.empty((3, 4 * _BLOCK), np.int32)
        _add_by_walking(frozen(X[batch]), sizes, features, thresholds, children, frozen(leaves), scratch, sums[batch])

    if sizes.max() < _MASK_LEAVES and leaves.shape[1] == 1:
        masks, values = _leaf_masks(sizes, children, leaves[:, 0])
        CpuBackend().for_batches(by_masks, len(X), _ROW_BYTES)
    else:
        CpuBackend().for_batches(by_walking, len(X), _ROW_BYTES)
    return sums


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that split float32 values as these do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _leaf_masks(sizes: np.ndarray, children: np.ndarray, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each split, the leaves that survive going right. For each tree, its leaves' values from left to right."""
    masks = np.empty(len(children), np.uint32)
    values = np.zeros((len(sizes), _MASK_LEAVES))
    pairs = children.tolist()

    def leaves_under(node: int, first: int, order: list[int]) -> int:
        if node < 0:
            order.append(~node)
            return 1 << (len(order) - 1)
        left = leaves_under(pairs[first + node][0], first, order)
        masks[first + node] = _ALL_LEAVES ^ left
        return left | leaves_under(pairs[first + node][1], first, order)

    first = 0
    for tree, size in enumerate(sizes.tolist()):
        order: list[int] = []
        leaves_under(0 if size else ~0, first, order)
        values[tree, : size + 1] = leaves[first + tree :][order]
        first += size
    return masks, values


@kernel
def _add_by_masks(
    X: np.ndarray,
    sizes: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    masks: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    alive: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(X), _BLOCK):
        rows = X[start : start + _BLOCK]
        out = sums[start : start + _BLOCK]
        for i in range(len(rows)):
            for j in range(X.shape[1]):
                cells[j, i] = rows[i, j]
            for j in range(len(totals)):
                totals[j, i] = out[i, j]
        first = 0
        for tree in range(len(sizes)):
            last = first + sizes[tree] - 1
            for i in range(_BLOCK):
                alive[i] = _ALL_LEAVES
            # Three splits to a pass over the bits. To test the last one again changes nothing.
            for a in range(first, last + 1, 3):
                b, c = min(a + 1, last), min(a + 2, last)
                cells_a, cells_b, cells_c = cells[features[a]], cells[features[b]], cells[features[c]]
                limit_a, limit_b, limit_c = thresholds[a], thresholds[b], thresholds[c]
                mask_a, mask_b, mask_c = masks[a], masks[b], masks[c]
                for i in range(_BLOCK):
                    bits = alive[i]
                    bits = np.uint32(bits & mask_a) if cells_a[i] > limit_a else bits
                    bits = np.uint32(bits & mask_b) if cells_b[i] > limit_b else bits
                    alive[i] = np.uint32(bits & mask_c) if cells_c[i] > limit_c else bits
            total = totals[tree % len(totals)]
            for i in range(_BLOCK):
                total[i] += values[tree][np.uint64(trailing_zeros(alive[i]))]  # type: ignore[call-arg]
            first = last + 1
        for i in range(len(rows)):
            for j in range(len(totals)):
                out[i, j] = totals[j, i]


@kernel
def _add_by_walking(
    X: np.ndarray,
    sizes: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    # Indices are made unsigned, which spares each the test for counting from the end.
    walking, nodes, reached = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(X), len(walking)):
        rows = X[start : start + len(walking)]
        out = sums[start : start + len(walking)]
        first = 0
        for tree in range(len(sizes)):
            for i in range(len(rows)):
                walking[i] = i
                nodes[i] = 0
                reached[i] = ~0
            n_walking = len(rows) if sizes[tree] else 0
            while n_walking:
                kept = 0
                for i in range(n_walking):
                    row = np.uint32(walking[i])
                    split = np.uint64(first + nodes[i])
                    right = rows[row, np.uint32(features[split])] > thresholds[split]
                    child = children[split, np.uint32(right)]
                    reached[row] = child
                    walking[np.uint64(kept)] = row
                    nodes[np.uint64(kept)] = child
                    kept += child >= 0
                n_walking = kept
            column = tree * leaves.shape[1] % out.shape[1]
            for j in range(leaves.shape[1]):
                for i in range(len(rows)):
                    out[i, np.uint64(column + j)] += leaves[np.uint64(first + tree + ~reached[i]), j]
            first += sizes[tree]
