"""Array work in cache-sized pieces, on every core."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from gpuimb.backends import Array, Backend, backend_of
from gpuimb.backends.threads import run_tasks

Result = TypeVar("Result")

WORTH_A_THREAD = 1 << 17
"""Fewer rows than this are sorted or copied before a thread would have started."""


def _threads(backend: Backend, n_rows: int) -> int:
    return max(1, min(getattr(backend, "threads", 1), n_rows // WORTH_A_THREAD))


def map_batches(backend: Backend, work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """The results of `work` on slices that cover `n_rows` rows, in row order whichever thread came first."""
    results: dict[int, Result] = {}
    backend.for_batches(lambda batch: results.update({batch.start: work(batch)}), n_rows, row_bytes=8)
    return [results[start] for start in sorted(results)]


def gather(mask: Array, read: Callable[[Array], Sequence[Array]], dtypes: Sequence[Any]) -> list[Array]:
    """The arrays that `read(flatnonzero(mask))` would give, with no temporary as large as they are."""
    backend = backend_of(mask)
    xp = backend.xp
    batches = map_batches(backend, lambda batch: (batch, int(xp.count_nonzero(mask[batch]))), len(mask))
    starts = [0, *accumulate(count for _, count in batches)]
    results = [xp.empty(starts[-1], dtype) for dtype in dtypes]

    def fill(number: int) -> None:
        batch, count = batches[number]
        if count:
            positions = xp.flatnonzero(mask[batch])
            positions += batch.start
            for result, values in zip(results, read(positions), strict=True):
                result[starts[number] : starts[number + 1]] = values

    run_tasks(fill, range(len(batches)), _threads(backend, len(mask)))
    return results


def sorted_copy(array: Array) -> Array:
    """Each thread sorts its own range of the values, so nothing is left to merge."""
    backend = backend_of(array)
    values = array.copy()

    def sort(task: tuple[Array, int]) -> None:
        part, threads = task
        if threads == 1:
            return part.sort()
        fewer = threads // 2
        cut = len(part) * fewer // threads
        part.partition(cut)
        run_tasks(sort, [(part[:cut], fewer), (part[cut:], threads - fewer)], 2)

    sort((values, _threads(backend, len(values))))
    return values
