"""Which rows train a model, and which are held out to calibrate it and choose its cutoff."""

from typing import NamedTuple

import numpy as np

ENOUGH_POSITIVES = 100
"""With fewer held-out positives than this, one split is too noisy, and choices are made out of fold."""
N_FOLDS = 3


class Part(NamedTuple):
    """Row positions, on the host."""

    train: np.ndarray
    held: np.ndarray


def deal(codes: np.ndarray, shares: np.ndarray, random: np.random.Generator, groups: np.ndarray | None) -> np.ndarray:
    """Give each row one of `len(shares)` lots, so that each lot has its share of every class and no group is split.

    `groups` are codes from 0. A class with as many rows (or groups) as there are lots has some in each.
    """
    if groups is None:
        lots = np.empty(len(codes), dtype=np.int64)
        for code in range(codes.max() + 1):
            rows = random.permutation(np.flatnonzero(codes == code))
            lots[rows] = _cut(np.ones(len(rows)), shares)
        return lots
    # A group goes by the rarest class that it holds, and weighs as much as its rows of that class.
    lots = np.full(groups.max() + 1, -1)
    for code in np.argsort(np.bincount(codes), kind="stable"):
        sizes = np.bincount(groups[codes == code], minlength=len(lots))
        waiting = random.permutation(np.flatnonzero((sizes > 0) & (lots < 0)))
        lots[waiting] = _cut(sizes[waiting], shares)
    return lots[groups]


def _cut(sizes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Cut a run of items into lots of about these shares of the total size."""
    ends = np.searchsorted(np.cumsum(sizes) - sizes / 2, np.cumsum(shares)[:-1] / shares.sum() * sizes.sum())
    if len(sizes) >= len(shares):
        least = np.arange(1, len(shares))
        ends = np.minimum(np.maximum.accumulate(np.maximum(ends - least, 0)), len(sizes) - len(shares)) + least
    return np.searchsorted(ends, np.arange(len(sizes)), side="right")


def hold_out(
    rows: np.ndarray, codes: np.ndarray, how: int | float, random: np.random.Generator, groups: np.ndarray | None
) -> list[Part]:
    """Divide some rows: into a number of folds, each held out in turn, or once with a share held out."""
    shares = np.array([how, 1 - how]) if isinstance(how, float) else np.ones(how)
    lots = deal(codes[rows], shares, random, None if groups is None else groups[rows])
    return [Part(rows[lots != lot], rows[lots == lot]) for lot in range(1 if isinstance(how, float) else how)]
