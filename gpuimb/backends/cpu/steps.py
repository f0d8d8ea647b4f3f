"""Count many scores between a few sorted ones, without sorting them."""

from collections.abc import Iterator

import numpy as np

from gpuimb.backends.cpu.compiling import frozen, kernel
from gpuimb.backends.threads import run_tasks, slices, thread_count

_GROUP = 64
"""Scores that are searched for side by side, so that the waits for memory overlap."""
_CALL_ROWS = 1 << 20


def count_between(scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each step: the scores between it and the one before, and those equal to it. Steps ascend to infinity."""
    runs = slices(len(scores), max(_CALL_ROWS // 4, -(-len(scores) // thread_count(None))))
    counts = np.zeros((len(runs), len(steps), 2), np.int64)

    def count(i: int) -> Iterator[None]:
        own = frozen(scores[runs[i]])
        for rows in slices(len(own), _CALL_ROWS):
            _count(own[rows], frozen(steps), np.empty(_GROUP, np.uint64), counts[i])
            yield

    run_tasks(count, range(len(runs)), len(runs))
    return counts.sum(axis=0)


@kernel
def _count(scores: np.ndarray, steps: np.ndarray, places: np.ndarray, counts: np.ndarray) -> None:
    for start in range(0, len(scores), _GROUP):
        group = scores[start : start + _GROUP]
        for i in range(len(group)):
            places[i] = 0
        size = len(steps)
        while size > 1:
            half = np.uint64(size // 2)
            for i in range(len(group)):
                places[i] += half * np.uint64(steps[places[i] + half - np.uint64(1)] < group[i])
            size -= size // 2
        for i in range(len(group)):
            counts[places[i], np.uint64(steps[places[i]] == group[i])] += 1
