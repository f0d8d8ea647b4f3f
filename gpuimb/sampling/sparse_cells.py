"""New sparse rows with one parent each, made a stored cell at a time: `synthesis.place_rows` for sparse tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from gpuimb.backends import NUMERIC
from gpuimb.backends.draws import Draws
from gpuimb.sampling.dataset import Dataset, Distance
from gpuimb.sampling.interpolations import Interpolations

if TYPE_CHECKING:
    from gpuimb.sampling.sparse_dataset import SparseEncoded


def sparse_form(data: Dataset) -> "SparseEncoded | None":
    """The encoded rows of a sparse table, or None for any other."""
    return getattr(data, "sparse_encoded", None)


def rows_of_cells(matrix: Any) -> np.ndarray:
    """The row of each cell that a CSR matrix stores."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _placed(encoded: "SparseEncoded", source: np.ndarray, parents: Any, cells: np.ndarray) -> Interpolations:
    """`parents` stores the sources' values wherever the new rows have `cells`. Both are overwritten."""
    bounds = encoded.bounds
    columns = parents.indices
    moves = (encoded.placed(Distance())[0].kinds == NUMERIC) & ~bounds.is_flag
    np.clip(cells, bounds.low[columns], bounds.high[columns], out=cells)
    np.rint(cells, out=cells, where=bounds.whole[columns])
    np.copyto(cells, parents.data, where=~moves[columns] | np.isnan(parents.data))
    parents.data = cells
    return Interpolations(source, source, np.zeros((len(source), 1)), values=parents)


def noisy_rows(
    encoded: "SparseEncoded", source: np.ndarray, codes: np.ndarray, scales: np.ndarray, draws: Draws
) -> Interpolations:
    """The sources with noise of their class's `scales`, but only in cells that differ from the fill."""
    parents = encoded.values[source]
    cells = scales[np.repeat(codes, np.diff(parents.indptr)), parents.indices]
    cells *= draws.normals(np.arange(-(-parents.nnz // 4)), 4).ravel()[: parents.nnz]
    cells *= parents.data != encoded.fill[parents.indices]
    cells += parents.data
    return _placed(encoded, source, parents, cells)


def mean_rows(encoded: "SparseEncoded", source: np.ndarray, rows: np.ndarray, cluster: np.ndarray) -> Interpolations:
    """The mean of each cluster of these rows. `source` has a row of each."""
    fill = encoded.fill
    members = encoded.values[rows]
    member = rows_of_cells(members)
    keys, cell = np.unique(cluster[member] * len(fill) + members.indices, return_inverse=True)
    clusters, columns = np.divmod(keys, len(fill))
    values = members.data.astype(np.float64)
    n_filled = np.where(np.isnan(fill[columns]), 0, np.bincount(cluster)[clusters] - np.bincount(cell))
    totals = np.bincount(cell, np.nan_to_num(values)) + n_filled * np.nan_to_num(fill[columns])
    means = totals / np.maximum(np.bincount(cell, ~np.isnan(values)) + n_filled, 1)
    of_source = rows[member] == source[cluster[member]]
    parent_cells = fill[columns]
    parent_cells[cell[of_source]] = values[of_source]
    starts = np.searchsorted(clusters, np.arange(len(source) + 1))
    return _placed(encoded, source, sparse.csr_array((parent_cells, columns, starts), (len(source), len(fill))), means)
