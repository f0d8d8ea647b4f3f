"""Score a forest of full-grown trees, whose leaves each hold one class, by counting votes.

A node's rows are a set, with a bit for each row of a block, so one instruction splits hundreds. The rows above a
threshold come from two small tables of sets, by the high and the low digit of their bins.
"""

import numpy as np

from gpuimb.backends.cpu.binning import BLOCK, bin_column
from gpuimb.backends.cpu.compiling import inner, kernel
from gpuimb.backends.cpu.row_sets import WORDS, load, no_rows, store

_CACHE_LINE = 64


def only_vote(leaves: np.ndarray) -> bool:
    """Whether each leaf gives 1 to one class and 0 to the others, so that the order of the sum cannot matter."""
    return leaves.shape[1] > 1 and bool(((leaves == 0) | (leaves == 1)).all() and (leaves.sum(axis=1) == 1).all())


def _empty_sets(*shape: int) -> np.ndarray:
    """Each starts on a cache line."""
    size = int(np.prod(shape)) * WORDS
    words = np.empty(size + _CACHE_LINE // 8, np.uint64)
    start = -words.ctypes.data % _CACHE_LINE // 8
    return words[start : start + size].reshape(*shape, WORDS)


def add_votes(
    X: np.ndarray,
    features: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    firsts: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    splits: np.ndarray,
    votes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The trees are laid out as for testing every split. `votes` has each leaf's class."""
    digit_bits = (int(np.diff(starts).max()).bit_length() + 1) // 2
    bins = np.zeros(BLOCK, X.dtype), np.empty(BLOCK, np.uint32), np.empty(BLOCK, splits.dtype)
    digits = _empty_sets(len(features), 2, 2**digit_bits + 1)
    nodes = _empty_sets(int(np.diff(firsts).max()) + 1)
    tallies = _empty_sets(sums.shape[1], 1 + len(roots).bit_length())
    layout = features, starts, edges, firsts, roots, columns, splits, votes
    _add_votes(X, *layout, digit_bits, *bins, digits, nodes, tallies, sums)


@inner
def _sets_by_digit(bins: np.ndarray, digit_bits: int, high: np.ndarray, low: np.ndarray) -> None:
    """For each digit of a bin, and each value that it can have: the rows where it is at least that."""
    for value in range(len(high)):
        store(high, value, no_rows())
        store(low, value, no_rows())
    shift = np.uint64(digit_bits)
    mask = np.uint64((1 << digit_bits) - 1)
    # Row i is bit i // WORDS of word i % WORDS, so that no write waits for the one before it.
    for position in range(64):
        bit = np.uint64(1) << np.uint64(position)
        for word in range(WORDS):
            own = np.uint64(bins[position * WORDS + word])
            high[own >> shift, word] |= bit
            low[own & mask, word] |= bit
    for value in range(len(high) - 2, -1, -1):
        store(high, value, load(high, value) | load(high, value + 1))
        store(low, value, load(low, value) | load(low, value + 1))


@inner
def _split_rows(
    digits: np.ndarray, digit_bits: int, columns: np.ndarray, splits: np.ndarray, nodes: np.ndarray
) -> None:
    """A node's rows are kept in the place of its leftmost leaf, so that in the end each leaf has its own."""
    n_values = digits.shape[2]
    for split in range(len(columns)):
        least = np.int64(splits[split, 0]) + 1
        high = 2 * n_values * np.int64(columns[split]) + (least >> digit_bits)
        low = n_values * (2 * np.int64(columns[split]) + 1) + (least & ((1 << digit_bits) - 1))
        left = splits[split, 1]
        rows = load(nodes, left)
        goes_right = rows & (load(digits, high + 1) | (load(digits, high) & load(digits, low)))
        store(nodes, left, rows ^ goes_right)
        store(nodes, splits[split, 2], goes_right)


@inner
def _tally(nodes: np.ndarray, votes: np.ndarray, tallies: np.ndarray) -> None:
    """Count one tree's votes. A class has a set for this tree's, and then one for each binary digit of its counts."""
    n_sets = tallies.shape[1]
    for leaf in range(len(votes)):
        voters = n_sets * np.int64(votes[leaf])
        store(tallies, voters, load(tallies, voters) | load(nodes, leaf))
    for voters in range(0, len(tallies) * n_sets, n_sets):
        carry = load(tallies, voters)
        store(tallies, voters, no_rows())
        for digit in range(voters + 1, voters + n_sets):
            before = load(tallies, digit)
            store(tallies, digit, before ^ carry)
            carry = before & carry


@kernel
def _add_votes(
    X: np.ndarray,
    features: np.ndarray,
    starts: np.ndarray,
    edges: np.ndarray,
    firsts: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    splits: np.ndarray,
    votes: np.ndarray,
    digit_bits: int,
    cells: np.ndarray,
    counts: np.ndarray,
    bins: np.ndarray,
    digits: np.ndarray,
    nodes: np.ndarray,
    tallies: np.ndarray,
    sums: np.ndarray,
) -> None:
    for start in range(0, len(X), BLOCK):
        rows = X[start : start + BLOCK]
        out = sums[start : start + BLOCK]
        for j in range(len(features)):
            bin_column(rows[:, features[j]], edges[starts[j] : starts[j + 1]], cells, counts, bins)
            _sets_by_digit(bins, digit_bits, digits[j, 0], digits[j, 1])
        for place in range(tallies.shape[0] * tallies.shape[1]):
            store(tallies, place, no_rows())
        every_row = load(digits, 0)  # Each one's high digit is at least 0.
        for tree in range(len(roots)):
            first, end = firsts[tree], firsts[tree + 1]
            store(nodes, roots[tree], every_row)
            _split_rows(digits, digit_bits, columns[first:end], splits[first:end], nodes)
            _tally(nodes, votes[first + tree : end + tree + 1], tallies)
        for c in range(len(tallies)):
            for i in range(BLOCK):
                counts[i] = 0
            for digit in range(tallies.shape[1] - 1):
                for position in range(64):
                    for word in range(WORDS):
                        bit = (tallies[c, 1 + digit, word] >> np.uint64(position)) & np.uint64(1)
                        counts[position * WORDS + word] += bit << np.uint64(digit)
            for i in range(len(rows)):
                out[i, c] += counts[i]
