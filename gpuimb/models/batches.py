"""Scoring rows a batch at a time, which bounds the memory that it takes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.backends.threads import slices

_HOST_BATCH_CELLS = 2**20


def in_batches(
    score: Callable[[Array], Array],
    X: Array,
    n_columns: int,
    row_cells: int,
    dtype: Any = np.float64,
    uses_blas: bool = True,
) -> Array:
    """Apply `score` to float64 batches of rows, for each of which it holds about `row_cells` numbers."""
    backend = backend_of(X)
    out = backend.xp.empty((len(X), n_columns), dtype)

    def fill(batch: slice) -> None:
        out[batch] = score(X[batch].astype(np.float64, order="C", copy=False))

    if backend.name == "gpu":
        backend.for_batches(fill, len(X), 8 * row_cells)
    elif not uses_blas:
        backend.for_batches(fill, len(X), 2 * row_cells)
    else:
        # Few batches, in turn: BLAS has threads of its own, and on a busy machine each product waits for them.
        for batch in slices(len(X), max(1, _HOST_BATCH_CELLS // row_cells)):
            fill(batch)
    return out
