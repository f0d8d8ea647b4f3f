"""Rows as points in a Euclidean space, for the methods that cluster them or fit an SVM."""

from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.backends import NUMERIC, Array, Metric, to_host
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.draws import Draws
from gpuimb.neighbors.space import Space
from gpuimb.sampling.dataset import LocalDataset
from gpuimb.sampling.moments import dense_moments, sparse_moments
from gpuimb.sampling.sparse_cells import rows_of_cells, sparse_form

_MOST_LEVELS = 32
_SAMPLE_ROWS = 10_000
_LEAST_DEVIATION = 0.1
"""As a share of the range. Else the few values of a column that is mostly 0 would lie far from all rows."""


def coordinates(data: LocalDataset) -> Any:
    """A complete matrix on the host, with each column's weight applied. It is CSR for a sparse table.

    Under Gower's distance units must not matter, so numbers are standardised and nominal columns one-hot encoded. A
    missing number is the mean, and sets an indicator. Under another metric the columns are as they were given.
    """
    distance = data.distance
    sample = Draws(0).choose(np.arange(data.n_rows), min(data.n_rows, _SAMPLE_ROWS))
    if (encoded := sparse_form(data)) is not None:
        return _sparse_coordinates(*encoded.placed(distance), sample)
    space = Space.fit([data.encoded], distance.metric, distance.column_weights, distance.missing)
    return _dense_coordinates(space.metric, to_host(space.place(data.encoded)), sample)


def _factors(metric: Metric, deviation: np.ndarray) -> np.ndarray:
    """What standardises each column of numbers. Flags stay 0 and 1, as indicators are."""
    is_flag = metric.whole & (metric.span == 1)
    return np.sqrt(metric.weights) / np.where(is_flag, 1, np.maximum(deviation, _LEAST_DEVIATION * metric.span))


def _dense_coordinates(metric: Metric, values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    scales = np.sqrt(metric.weights)
    if metric.name != "gower":
        return values if (scales == 1).all() else values * scales
    numeric = np.flatnonzero(metric.kinds == NUMERIC)
    nominal = np.flatnonzero(metric.kinds != NUMERIC)
    mean, deviation = dense_moments(values[sample])
    factors = _factors(metric, deviation)
    scores = np.empty(values.shape, dtype=np.float32)

    def standardise(batch: slice) -> None:
        np.multiply(values[batch] - mean, factors, out=scores[batch], casting="same_kind")
        scores[batch][np.isnan(scores[batch])] = 0

    CpuBackend().for_batches(standardise, len(values), 8 * values.shape[1])
    indicators = [np.isnan(values[:, [j]]) * np.float32(scales[j]) for j in numeric if metric.has_missing[j]]
    indicators += [_one_hot(values[:, j]) * np.float32(scales[j]) for j in nominal]
    return np.hstack([scores[:, numeric], *indicators]) if indicators else scores


def _sparse_coordinates(metric: Metric, values: Any, fill: np.ndarray, sample: np.ndarray) -> Any:
    """The dense coordinates, moved and mirrored so that a cell that is not stored is 0. That changes no distance."""
    columns = values.indices
    cells = values.data.astype(np.float64)
    scales = np.sqrt(metric.weights)
    if metric.name != "gower":
        return _csr((cells - fill[columns]) * scales[columns], columns, values.indptr, len(fill))
    mean, deviation = sparse_moments(values[sample], fill)
    is_numeric = metric.kinds == NUMERIC
    factors = np.where(is_numeric, _factors(metric, deviation), 0)
    origin = np.where(np.isnan(fill), mean, fill)
    if metric.has_missing.any():
        cells = np.where(np.isnan(cells), mean[columns], cells)
    # Columns that no row stores would only make each cluster's centre longer.
    is_used = np.bincount(columns, minlength=len(fill)) > 0
    places = np.cumsum(is_used) - 1
    scores = _csr((cells - origin[columns]) * factors[columns], places[columns], values.indptr, int(places[-1]) + 1)
    if is_numeric.all() and not metric.has_missing.any():
        return scores
    # A cell that differs from the fill clears the fill's indicator and, if it is nominal, sets its level's.
    levels = np.where(np.isnan(values.data), -np.inf, values.data)
    fill_levels = np.where(np.isnan(fill), -np.inf, fill)[columns]
    is_level = ~is_numeric[columns] & (levels != fill_levels)
    differs = is_level | (np.isinf(levels) != np.isinf(fill_levels))
    rows = rows_of_cells(values)
    blocks = [scores]
    for which, keys in (differs, columns), (is_level, columns + 1j * np.nan_to_num(levels)):
        distinct, indicator = np.unique(keys[which], return_inverse=True)
        starts = np.searchsorted(rows[which], np.arange(values.shape[0] + 1))
        blocks.append(_csr(scales[columns[which]], indicator, starts, len(distinct)))
    return sparse.hstack(blocks, format="csr")


def _csr(cells: np.ndarray, columns: np.ndarray, starts: np.ndarray, width: int) -> Any:
    """With indices of its own, in 32 bits, as scikit-learn takes no others and may sort them."""
    return sparse.csr_matrix(
        (cells, columns.astype(np.int32), starts.astype(np.int32)), (len(starts) - 1, max(width, 1))
    )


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
