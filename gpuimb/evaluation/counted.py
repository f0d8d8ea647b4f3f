"""The many negatives of a large table on the host. Areas and cutoffs need them counted, and not sorted."""

import sys
from functools import cached_property

import numpy as np

from gpuimb.backends import Array
from gpuimb.evaluation.ranking import SortedScores, Tally

_FEWEST_ROWS = 1 << 20
_FEWEST_ROWS_TO_IMPORT = 1 << 23
"""The same, where Numba would first have to be imported."""
_MOST_STEPS = 1 << 19
"""More would not stay in the cache."""


def steps_to_count_at(positives: SortedScores, n_rows: int) -> np.ndarray | None:
    """The positives' distinct scores, if it is quicker to count the other rows between them than to sort those."""
    fewest = _FEWEST_ROWS if "numba" in sys.modules else _FEWEST_ROWS_TO_IMPORT
    if positives.backend.name != "cpu" or n_rows < fewest:
        return None
    steps = positives.distinct()
    return steps if len(steps) <= _MOST_STEPS else None


class CountedScores:
    """`Scores` that are counted at the `steps`, the positives' distinct scores. Any other question sorts them, once."""

    squared = None

    def __init__(self, scores: np.ndarray, rows: np.ndarray, steps: np.ndarray, may_move: bool) -> None:
        from gpuimb.backends.cpu.steps import count_between

        self.total = len(scores)
        self._unsorted = scores, None, rows, may_move
        self._steps = np.append(steps, steps.dtype.type(np.inf))
        counts = count_between(scores, self._steps)
        self._beyond = self.total - counts.cumsum().reshape(counts.shape)

    def tally(self, thresholds: Array) -> Tally:
        places = np.searchsorted(self._steps, thresholds)
        if (self._steps[places] == thresholds).all():
            return Tally(self._beyond[places, 0], self._beyond[places, 1])
        return self.collect().tally(thresholds)

    def priced(self, cell: str, costs: Array, factor: float) -> SortedScores:
        return self.collect().priced(cell, costs, factor)

    def collect(self) -> SortedScores:
        return self._sorted

    @cached_property
    def _sorted(self) -> SortedScores:
        return SortedScores(*self._unsorted)
