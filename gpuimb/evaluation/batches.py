"""Array work in cache-sized pieces, on every core."""

from collections.abc import Callable
from typing import TypeVar

from gpuimb.backends import Backend

Result = TypeVar("Result")


def map_batches(backend: Backend, work: Callable[[slice], Result], n_rows: int) -> list[Result]:
    """The results of `work` on slices that cover `n_rows` rows, in row order whichever thread came first."""
    results: dict[int, Result] = {}
    backend.for_batches(lambda batch: results.update({batch.start: work(batch)}), n_rows, row_bytes=8)
    return [results[start] for start in sorted(results)]
