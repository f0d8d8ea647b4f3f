"""One class's scores in order, and the one question that a sweep asks of them: how many reach each threshold?"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.evaluation.batches import gather, map_batches
from gpuimb.evaluation.sorting import Sorter

_MANY_KEYS = 4096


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

    def priced(self, cell: str, costs: Array, factor: float) -> "Scores":
        """The same scores, each weight multiplied by a factor and by its row's cost of one outcome, such as "fp"."""

    def collect(self) -> "SortedScores":
        """All the scores on one device, for the results that need every one of them."""


class SortedScores:
    """The scores of one class on one device.

    `scores` and `weights` are in row order and become this object's own. `rows` is the mask that picked them from
    their table, by which per-row costs are matched to them. `may_move` lets a GPU sort host scores.
    """

    copies: Array | None = None
    """If these rows are a sample, how many each of `values` stands for. It is a factor of its weight."""

    def __init__(
        self, scores: Array, weights: Array | None = None, rows: Array | None = None, may_move: bool = False
    ) -> None:
        self.backend = backend_of(scores)
        self.rows = rows
        self._scores = scores
        self.sorter = Sorter(may_move)
        self.values = self.sorter.sort(scores) if weights is None else scores[self._order]
        """The scores, ascending."""
        self._weigh(None if weights is None else weights[self._order])

    @cached_property
    def _order(self) -> Array:
        return self.sorter.argsort(self._scores)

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

    def priced(self, cell: str, costs: Array, factor: float) -> "SortedScores":
        return self.times(self.align(costs) * factor)

    def without_rows(self) -> "SortedScores":
        """A copy that can only be counted, and so takes less room."""
        other = copy(self)
        for name in ("_scores", "_order", "row_numbers", "squared", "rows", "weights"):
            vars(other).pop(name, None)
        other.weights = None if self.weights is None else self.weights[:0]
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
        tally = Tally(xp.zeros(len(thresholds), self.count_type), xp.zeros(len(thresholds), self.count_type))

        def count(batch: slice) -> None:
            tally.at_or_above[batch], tally.above[batch] = map(self.weight_from, self._locate(thresholds[batch]))

        if len(self.values):
            map_batches(self.backend, count, len(thresholds))
        return tally

    def search(self, keys: Array, side: str = "left") -> Array:
        """`searchsorted`, within only the scores that the keys span: for neighbouring keys those stay in the cache."""
        xp = self.backend.xp
        if len(keys) < _MANY_KEYS:
            return xp.searchsorted(self.values, keys, side)
        low, high = self.backend.to_host(
            xp.searchsorted(self.values, xp.stack([keys.min(), keys.max()]), side)
        ).tolist()
        return low + xp.searchsorted(self.values[low : high + 1], keys, side)

    def _locate(self, thresholds: Array) -> tuple[Array, Array]:
        """The position of the first score at or above each threshold, and of the first above it."""
        xp = self.backend.xp
        values = self.values
        with np.errstate(over="ignore"):
            keys = thresholds.astype(values.dtype)  # Else the search would widen a copy of every score.
        first = self.search(keys)
        tied = xp.flatnonzero(values[xp.minimum(first, len(values) - 1)] == keys)
        if not len(tied):
            return first, first
        past = first.copy()
        past[tied] = self.search(keys[tied], "right")
        if thresholds.dtype == keys.dtype:
            return first, past
        # Scores that equal a rounded key lie to one side of the threshold itself.
        return xp.where(keys < thresholds, past, first), xp.where(keys > thresholds, first, past)

    def distinct(self) -> Array:
        """The distinct scores, ascending."""
        return at_distinct(self.values, lambda scores, _: [scores], [self.values.dtype])[0][:-1]

    @property
    def count_type(self) -> type:
        return np.int64 if self.weights is None else np.float64


def at_distinct(
    ascending: Array, read: Callable[[Array, Array], Sequence[Array]], dtypes: Sequence[Any]
) -> list[Array]:
    """The arrays that `read(values, positions)` gives for the first place of each distinct value, then for infinity.

    Infinity's position is the one past the end.
    """
    xp = backend_of(ascending).xp
    size = len(ascending)
    new = xp.ones(size + 1, dtype=bool)
    xp.not_equal(ascending[1:], ascending[:-1], out=new[1:size])

    def read_at(positions: Array) -> Sequence[Array]:
        if int(positions[-1]) < size:
            return read(ascending[positions], positions)
        return read(xp.concatenate([ascending[positions[:-1]], xp.full(1, np.inf, ascending.dtype)]), positions)

    return gather(new, read_at, dtypes)


def count_all(positives: SortedScores, negatives: SortedScores) -> list[Array]:
    """Infinity and every distinct score, descending; and the positives and the negatives at or above each."""

    def read(scores: Array, below: Array) -> tuple[Array, Array, Array]:
        positives_below = positives.search(scores)
        return scores, positives.weight_from(positives_below), negatives.weight_from(below - positives_below)

    merged = positives.backend.xp.concatenate([positives.values, negatives.values])
    merged.sort(kind="stable")  # NumPy's then merges the two runs, in one pass.
    return [column[::-1] for column in at_distinct(merged, read, [np.float64, *2 * [positives.count_type]])]


def score_range(*sides: SortedScores) -> tuple[float, float]:
    """The lowest score and the highest; NaN if there is none."""
    ends = [float(side.values[end]) for side in sides if len(side.values) for end in (0, -1)]
    return min(ends, default=np.nan), max(ends, default=np.nan)


def next_below(thresholds: Array, *sides: SortedScores) -> Array:
    """The highest score under each threshold, or else minus infinity."""
    xp = sides[0].backend.xp
    below = xp.full(len(thresholds), -np.inf)
    for side in sides:
        if len(side.values):
            positions = side.search(thresholds.astype(side.values.dtype))
            lower = side.values[xp.maximum(positions - 1, 0)].astype(np.float64)
            below = xp.where(positions > 0, xp.maximum(below, lower), below)
    return below


def running_total(values: Array) -> Array:
    """The sums of the first 0, 1, ... all of the values."""
    xp = backend_of(values).xp
    return xp.concatenate([xp.zeros(1, values.dtype), xp.cumsum(values)])


def effective_size(scores: Scores) -> float:
    """Kish's effective sample size: the number of rows when the weights are equal."""
    return scores.total if scores.squared is None else scores.total**2 / (scores.squared.total or 1)
