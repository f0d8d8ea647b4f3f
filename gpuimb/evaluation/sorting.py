"""Sorting scores, most of a sweep's work. Under "auto", many host scores are sorted on a GPU, and come back."""

from collections.abc import Callable
from math import log

import numpy as np

from gpuimb.backends import Array, backend_of, select_backend
from gpuimb.backends.estimates import Job, core_seconds
from gpuimb.backends.subnormals import without_subnormals
from gpuimb.backends.threads import thread_count
from gpuimb.evaluation.batches import sorted_copy

_SAMPLE = 1 << 17
_FEWEST_MOVED = 1 << 20


class Sorter:
    """Gives its results on the device of the scores. `ran_on_gpu` says whether it has sent any away."""

    def __init__(self, may_move: bool) -> None:
        self._may_move = may_move
        self.ran_on_gpu = False

    def sort(self, scores: Array) -> Array:
        result = self._on_best_device(sorted_copy, scores, thread_count(None), scores.itemsize)
        return result.astype(scores.dtype, copy=False)

    def argsort(self, scores: Array) -> Array:
        return self._on_best_device(lambda some: backend_of(some).xp.argsort(some), scores, 1, 8)

    def _on_best_device(self, work: Callable[[Array], Array], scores: Array, threads: int, result_bytes: int) -> Array:
        if not self._may_move or not isinstance(scores, np.ndarray) or len(scores) < _FEWEST_MOVED:
            return work(scores)

        def takes_longer(seconds: float) -> bool:
            sample = scores[:: max(1, len(scores) // _SAMPLE)].copy()
            growth = len(scores) * log(len(scores)) / (len(sample) * log(len(sample)))
            return growth * core_seconds(lambda: work(sample)) > seconds

        job = Job(takes_longer, threads, scores.nbytes + result_bytes * len(scores))
        backend = select_backend("auto", scores, job)
        if backend.name == "cpu":
            return work(scores)
        try:
            with backend.pooled():
                result = backend.to_host(work(without_subnormals(backend.asarray(scores))))
        except MemoryError:
            return work(scores)
        self.ran_on_gpu = True
        return result
