"""Leave surplus copies of a row out of a search.

Ties go to the lower row number, so only the first k + 1 copies of a row can be anyone's neighbour. No bound can tell
the rest from those, and each would otherwise be decided in float64 by every query that comes near.
"""

import numpy as np

from gpuimb.backends import Array, Backend

_SAMPLE = 2048
_REPEATS_IN_SAMPLE = 4


def _hashes(backend: Backend, values: Array, rows: Array, counts: np.ndarray) -> Array:
    words = np.repeat(counts, values.itemsize // 4)
    odd = np.random.default_rng(0).integers(0, 2**64, len(words), dtype=np.uint64) | np.uint64(1)
    multipliers, hashes = backend.asarray(odd * words), backend.xp.empty(len(rows), dtype=np.uint64)

    def mix(batch: slice) -> None:
        hashes[batch] = (values[rows[batch]].view(np.uint32) * multipliers).sum(axis=1)

    backend.for_batches(mix, len(rows), 8 * len(words))
    return hashes


def without_surplus_copies(backend: Backend, values: Array, rows: Array, weights: np.ndarray, keep: int) -> Array:
    """`rows`, less copies past the first `keep` of a row. It looks no further than a sample in which few repeat."""
    xp, counts = backend.xp, weights > 0
    if len(rows) < 2 * _SAMPLE:
        return rows
    sample = xp.sort(_hashes(backend, values, rows[:: len(rows) // _SAMPLE], counts))
    if not bool((sample[_REPEATS_IN_SAMPLE:] == sample[:-_REPEATS_IN_SAMPLE]).any()):
        return rows
    ordered = rows[xp.argsort(_hashes(backend, values, rows, counts), kind="stable")]
    differs, ignored = xp.ones(len(rows), dtype=bool), backend.asarray(~counts)

    def compare(batch: slice) -> None:
        run = values[ordered[batch.start : batch.stop + 1]].view(f"u{values.itemsize}")
        differs[batch.start + 1 : batch.stop + 1] = ~((run[1:] == run[:-1]) | ignored).all(axis=1)

    backend.for_batches(compare, len(rows) - 1, values.shape[1] * values.itemsize)
    group = xp.cumsum(differs)
    return xp.sort(xp.concatenate([ordered[:keep], ordered[keep:][group[keep:] != group[:-keep]]]))
