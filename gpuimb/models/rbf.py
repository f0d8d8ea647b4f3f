"""The radial basis function kernel, for fitting and for scoring."""

from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of

_LARGEST_ROW_BYTES = 2**11
"""Rows are batched as if no wider than this: a product of very few rows spends its time on reading the centres."""


def rbf_product(X: Array, centres: np.ndarray, gamma: float, weights: np.ndarray, dtype: Any = np.float64) -> Array:
    """exp(-gamma |row - centre|^2) @ weights, on the rows' device. The kernel values are held a batch at a time."""
    backend = backend_of(X)
    xp = backend.xp
    scaled_centres = backend.asarray(2 * gamma * centres.T)
    centre_norms = backend.asarray(gamma * (centres * centres).sum(axis=1))
    weights = backend.asarray(weights)
    out = xp.empty((len(X), weights.shape[1]), dtype)

    def fill(batch: slice) -> None:
        rows = X[batch].astype(np.float64)
        exponent = rows @ scaled_centres
        exponent -= gamma * (rows * rows).sum(axis=1)[:, None]
        exponent -= centre_norms
        out[batch] = xp.exp(exponent, out=exponent) @ weights

    row_bytes = 8 * sum(centres.shape)
    backend.for_batches(fill, len(X), min(row_bytes, _LARGEST_ROW_BYTES) if backend.name == "cpu" else row_bytes)
    return out
