"""Each column's mean and standard deviation over the values that are present, in dense or sparse rows."""

from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.sparse_cells import sparse_form


class Moments(NamedTuple):
    """On the host. Both are 0 for a column with no values."""

    mean: np.ndarray
    deviation: np.ndarray


def dense_moments(values: Array) -> Moments:
    xp = backend_of(values).xp
    present = ~xp.isnan(values)
    n_present = xp.maximum(present.sum(axis=0), 1)
    mean = xp.where(present, values, 0).sum(axis=0, dtype=np.float64) / n_present
    variance = (xp.where(present, values - mean, 0) ** 2).sum(axis=0) / n_present
    return Moments(to_host(mean), np.sqrt(to_host(variance)))


def sparse_moments(values: Any, fill: np.ndarray) -> Moments:
    """For a CSR matrix, in which a cell that is not stored holds its column's `fill`."""
    width = len(fill)
    n_filled = np.where(np.isnan(fill), 0, values.shape[0] - np.bincount(values.indices, minlength=width))
    fill = np.nan_to_num(fill)
    cells = values.data.astype(np.float64)
    present = ~np.isnan(cells)
    cells = cells[present]
    columns = values.indices[present]
    n_present = np.maximum(np.bincount(columns, minlength=width) + n_filled, 1)
    mean = (np.bincount(columns, cells, width) + n_filled * fill) / n_present
    squares = np.bincount(columns, (cells - mean[columns]) ** 2, width) + n_filled * (fill - mean) ** 2
    return Moments(mean, np.sqrt(squares / n_present))


def class_deviations(data: Dataset, code: int, on_host: bool = False) -> np.ndarray:
    """`on_host` gives the same last bits for any device, as a GPU's order of addition varies."""
    members = data.members(code)
    if (encoded := sparse_form(data)) is not None:
        return sparse_moments(encoded.values[members], encoded.fill).deviation
    values = data.values(members)
    return dense_moments(to_host(values) if on_host else values).deviation
