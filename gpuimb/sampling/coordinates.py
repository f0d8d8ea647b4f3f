"""Rows as points in a Euclidean space, for the methods that cluster them or fit an SVM."""

from typing import Any

import numpy as np

from gpuimb.backends import Array, to_host
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.draws import Draws
from gpuimb.neighbors.space import Space
from gpuimb.sampling.dataset import LocalDataset
from gpuimb.sampling.synthesis import nominal_columns

_MOST_LEVELS = 32
_SAMPLE_ROWS = 10_000


def coordinates(data: LocalDataset) -> np.ndarray:
    """A complete matrix on the host, with each column's weight applied.

    Under Gower's distance units must not matter, so numbers are standardised and nominal columns one-hot encoded. A
    missing number is the mean, and sets an indicator. Under another metric the columns are as they were given.
    """
    distance = data.distance
    space = Space.fit([data.encoded], distance.metric, distance.column_weights, distance.missing)
    values = to_host(space.place(data.encoded))
    scales = np.sqrt(space.metric.weights)
    if space.metric.name != "gower":
        return values if (scales == 1).all() else values * scales
    nominal = nominal_columns(data.schema)
    numeric = np.delete(np.arange(values.shape[1]), nominal)
    span = np.where(np.isfinite(space.metric.span), space.metric.span, 1)
    blocks = [_standardised(values[:, numeric] if nominal else values, span[numeric], scales[numeric])]
    blocks += [np.isnan(values[:, [j]]) * np.float32(scales[j]) for j in numeric if space.metric.has_missing[j]]
    blocks += [_one_hot(values[:, j]) * np.float32(scales[j]) for j in nominal]
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


def _standardised(values: np.ndarray, span: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """`span` stands in for the deviation of a column that does not vary in a sample."""
    sample = values[Draws(0).choose(np.arange(len(values)), min(len(values), _SAMPLE_ROWS))].astype(np.float64)
    present = ~np.isnan(sample)
    n_present = np.maximum(present.sum(axis=0), 1)
    mean = np.where(present, sample, 0).sum(axis=0) / n_present
    deviation = span * np.sqrt((np.where(present, (sample - mean) / span, 0) ** 2).sum(axis=0) / n_present)
    factors = scales / np.where(deviation > 1e-9 * span, deviation, span)
    out = np.empty(values.shape, dtype=np.float32)

    def fill(batch: slice) -> None:
        scores = values[batch] - mean
        np.multiply(scores, factors, out=out[batch], casting="same_kind")
        out[batch][np.isnan(out[batch])] = 0

    CpuBackend().for_batches(fill, len(values), 8 * values.shape[1])
    return out


def _one_hot(codes: np.ndarray) -> np.ndarray:
    """Indicators of the commonest levels, with missing as one. Their order does not depend on the type of frame."""
    codes = np.where(np.isnan(codes), -1, codes)
    levels, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return codes[:, None] == levels[np.lexsort([first, -counts])[:_MOST_LEVELS]]


def fit_on_points(estimator: Any, points: Array, *labels: np.ndarray) -> Any:
    """Fit on one thread, as scikit-learn's sums, and so its clusters, depend on how many there are."""
    from gpuimb.models.concurrency import single_threaded
    from gpuimb.models.estimators import on_its_device

    with single_threaded():
        estimator.fit(on_its_device(estimator, points), *labels)
    return estimator
