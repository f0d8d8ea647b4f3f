"""One class's scores in order, and the one question that a sweep asks of them: how many reach each threshold?"""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.evaluation.batches import map_batches


class Tally(NamedTuple):
    """Rows per threshold: int64 counts, or float64 sums of weights."""

    at_or_above: Array
    above: Array


class Scores(Protocol):
    """The scores of one class, wherever they are kept. Totals and tallies add up over partitions."""

    @property
    def total(self) -> float:
        """The number of rows, as an int, or their total weight."""

    @property
    def squared(self) -> "Scores | None":
        """The same scores with each weight squared, for effective sample sizes; None if there are no weights."""

    def tally(self, thresholds: Array) -> Tally:
        """Count the rows that reach each of these float32 or float64 thresholds, which come in any order."""

    def collect(self) -> "SortedScores":
        """All the scores on one device, for the results that need every one of them."""


class SortedScores:
    """The scores of one class on one device.

    `scores` and `weights` are in row order and become this object's own. `rows` is the mask that picked them from
    their table, by which per-row costs are matched to them.
    """

    def __init__(self, scores: Array, weights: Array | None = None, rows: Array | None = None) -> None:
        self.backend = backend_of(scores)
        self.rows, self._scores = rows, scores
        self.values = self.backend.xp.sort(scores) if weights is None else scores[self._order]
        """The scores, ascending."""
        self._weigh(None if weights is None else weights[self._order])

    @cached_property
    def _order(self) -> Array:
        return self.backend.xp.argsort(self._scores)

    def _weigh(self, weights: Array | None) -> None:
        self.weights = weights
        """The weights of `values`, or None."""
        self._from_top = None if weights is None else running_total(weights[::-1])
        self.total = len(self.values) if self._from_top is None else float(self._from_top[-1])

    def times(self, factors: Array) -> "SortedScores":
        """The same scores, each weight multiplied by a factor. The factors are in the order of `values`."""
        other = copy(self)
        vars(other).pop("squared", None)
        other._weigh(factors if self.weights is None else factors * self.weights)
        return other

    @cached_property
    def row_numbers(self) -> Array:
        """The row of its table that each of `values` came from."""
        return self.backend.xp.flatnonzero(self.rows)[self._order]

    def align(self, column: Array) -> Array:
        """This class's entries in a column of its table, in the order of `values`."""
        return column[self.row_numbers]

    @cached_property
    def squared(self) -> "SortedScores | None":
        return None if self.weights is None else self.times(self.weights)

    def collect(self) -> "SortedScores":
        return self

    def weight_from(self, positions: Array) -> Array:
        """The weight of `values[position:]` for each position."""
        count = len(self.values) - positions
        return count if self._from_top is None else self._from_top[count]

    def tally(self, thresholds: Array) -> Tally:
        xp = self.backend.xp
        dtype = np.int64 if self.weights is None else np.float64
        tally = Tally(xp.zeros(len(thresholds), dtype), xp.zeros(len(thresholds), dtype))

        def count(batch: slice) -> None:
            tally.at_or_above[batch], tally.above[batch] = map(self.weight_from, self._locate(thresholds[batch]))

        if len(self.values):
            map_batches(self.backend, count, len(thresholds))
        return tally

    def _locate(self, thresholds: Array) -> tuple[Array, Array]:
        """The position of the first score at or above each threshold, and of the first above it."""
        xp, values = self.backend.xp, self.values
        with np.errstate(over="ignore"):
            keys = thresholds.astype(values.dtype)  # Else the search would widen a copy of every score.
        first = xp.searchsorted(values, keys)
        tied = xp.flatnonzero(values[xp.minimum(first, len(values) - 1)] == keys)
        if not len(tied):
            return first, first
        past = first.copy()
        past[tied] = xp.searchsorted(values, keys[tied], side="right")
        # Scores that equal a rounded key lie to one side of the threshold itself.
        return xp.where(keys < thresholds, past, first), xp.where(keys > thresholds, first, past)


def running_total(values: Array) -> Array:
    """The sums of the first 0, 1, ... all of the values."""
    xp = backend_of(values).xp
    return xp.concatenate([xp.zeros(1, values.dtype), xp.cumsum(values)])


def run_starts(ascending: Array) -> Array:
    """The position where each distinct value first appears."""
    xp = backend_of(ascending).xp
    new = xp.ones(len(ascending), dtype=bool)
    new[1:] = ascending[1:] != ascending[:-1]
    return xp.flatnonzero(new)


def effective_size(scores: Scores) -> float:
    """Kish's effective sample size: the number of rows when the weights are equal."""
    return scores.total if scores.squared is None else scores.total**2 / scores.squared.total
