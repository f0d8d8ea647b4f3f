"""Rows that must stay on one side of a split: the user's groups, and copies of a row."""

from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, Row
from gpuimb.tables import open_vector

_MIN_SHARE = 0.02
"""Copies among fewer of a class's rows than this move no figure, and rows may well repeat that often by nature."""
_MIN_DISTINCT = 5
_MANY_PATTERNS = 30
_COMMON_PATTERN = 0.05
"""A row that makes up this much of the largest class is a default, such as all zeros, and no copy."""


def read_groups(groups: Any, name: str, n_rows: int) -> np.ndarray:
    """Codes from 0, on the host."""
    codes = to_host(open_vector(groups, name).table.factors(0).codes).astype(np.int64)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes):,} values, but there are {n_rows:,} rows.")
    if (missing := np.flatnonzero(codes < 0)).size:
        found = f"{name} is missing in {len(missing):,} rows, first "
        raise InputError(found, Row(int(missing[0])), ". Fill in or drop them.")
    return renumber(codes)


def renumber(codes: np.ndarray) -> np.ndarray:
    """Number groups as they first appear, so that a split does not depend on the type of the table."""
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def join_groups(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that divide none of either kind."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), dtype=bool), (first, first.max() + 1 + second)), shape=(size, size))
    return renumber(connected_components(links, directed=False)[1][first])


def find_copies(values: Array, codes: np.ndarray) -> np.ndarray | None:
    """Group codes that join each row to its copies, or None if rows repeat no more than they would by nature.

    Equal rows are copies if chance would hardly repeat their values, and their labels agree as those of independent
    rows would not.
    """
    hashes = to_host(_hash_rows(values))
    ordered = np.sort(hashes)
    class_sizes = np.bincount(codes)
    if (ordered[1:] == ordered[:-1]).sum() < max(2, _MIN_SHARE / 2 * class_sizes.min()):
        return None
    _, first, pattern, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    # A cell is one pattern of values with one label.
    cells, cell, cell_sizes = np.unique(pattern * len(class_sizes) + codes, return_inverse=True, return_counts=True)
    cell_pattern, cell_class = np.divmod(cells, len(class_sizes))
    if np.bincount(cell_class).min() < _MIN_DISTINCT:
        return None

    expected = _expected_repeats(values[backend_of(values).asarray(first)], sizes)
    common = (cell_class == class_sizes.argmax()) & (cell_sizes > max(20, _COMMON_PATTERN * class_sizes.max()))
    unlikely = expected < 1
    unlikely[cell_pattern[common]] = False
    counted = unlikely[cell_pattern]
    shares = class_sizes / len(codes)
    by_chance = -np.expm1(-expected[cell_pattern] * shares[cell_class])
    excess = np.bincount(cell_class, counted * cell_sizes * ((cell_sizes > 1) - 2 * by_chance))
    repeated = unlikely & (sizes > 1)
    mixed = (np.bincount(cell_pattern)[repeated] > 1).sum()
    mixed_if_independent = (1 - (shares ** sizes[repeated, None]).sum(axis=1)).sum()
    groups = None
    if (excess >= np.maximum(3, _MIN_SHARE * class_sizes)).any() and mixed <= mixed_if_independent / 5:
        groups = np.where(repeated[pattern], pattern, len(sizes) + np.arange(len(codes)))
    # A table that was written out several times over has every row that many times, even those that chance repeats.
    if len(cells) >= _MANY_PATTERNS and (times := np.gcd.reduce(cell_sizes)) > 1:
        runs = np.argsort(np.argsort(cell, kind="stable")) // times
        groups = runs if groups is None else join_groups(renumber(groups), runs)
    return None if groups is None else renumber(groups)


def _hash_rows(values: Array) -> Array:
    backend, draws = backend_of(values), Draws.seeded(0)
    xp = backend.xp
    multipliers = draws.bits(xp.arange(values.shape[1] * values.itemsize // 4)) | np.uint64(1)
    hashes = xp.empty(len(values), dtype=np.uint64)

    def mix(batch: slice) -> None:
        # Adding zero turns -0.0 into 0.0.
        hashes[batch] = ((values[batch] + 0).view(np.uint32) * multipliers).sum(axis=1)

    backend.for_batches(mix, len(values), 8 * len(multipliers))
    return hashes


def _expected_repeats(patterns: Array, sizes: np.ndarray) -> np.ndarray:
    """How many of the other rows would have each pattern, if the columns were independent."""
    others = sizes.sum() - sizes
    expected = others.astype(np.float64)
    for j in range(patterns.shape[1]):
        level = np.unique(to_host(patterns[:, j]), return_inverse=True)[1]
        expected *= (np.bincount(level, sizes)[level] - sizes) / others
        if expected.max() < 1e-6:
            break
    return expected
