"""The radial basis function kernel, for fitting and for scoring."""

from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.models.batches import in_batches


def rbf_product(X: Array, centres: np.ndarray, gamma: float, weights: np.ndarray, dtype: Any = np.float64) -> Array:
    """exp(-gamma |row - centre|^2) @ weights, on the rows' device. The kernel values are held a batch at a time."""
    backend = backend_of(X)
    scaled_centres = backend.asarray(2 * gamma * centres.T)
    centre_norms = backend.asarray(gamma * (centres * centres).sum(axis=1))
    weights = backend.asarray(weights)

    def score(rows: Array) -> Array:
        exponent = rows @ scaled_centres
        exponent -= gamma * (rows * rows).sum(axis=1)[:, None]
        exponent -= centre_norms
        return backend.xp.exp(exponent, out=exponent) @ weights

    return in_batches(score, X, weights.shape[1], sum(centres.shape), dtype)
