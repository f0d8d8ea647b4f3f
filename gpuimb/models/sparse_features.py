"""The features of sparse rows, and how a predictor scores them. SciPy is imported only when there are such rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.backends.threads import slices
from gpuimb.errors import InputError, InputTypeError, Row
from gpuimb.models.predictors import Blend, Linear, Predictor
from gpuimb.models.predictors.base import probabilities_from_log_odds
from gpuimb.models.predictors.blend import log_odds_of, margins_from_log_odds
from gpuimb.models.predictors.trees import TreeEnsemble
from gpuimb.models.rows import LabelledRows, Rows
from gpuimb.tables import Table
from gpuimb.tables.bounds import LARGEST_VALUE

_BATCH_CELLS = 2**21
_LINEAR_UP_TO = 5.0


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """Some of a sparse table's columns, each less its centre and over its scale. Only common columns have a centre."""

    n_columns: int
    names: list[Hashable] | None
    """Of all the table's columns, if it had names."""
    chosen: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    binary: bool = False
    """Whether a feature is only 1 where it would be above 0."""

    schema = None

    @property
    def width(self) -> int:
        return len(self.chosen)

    @classmethod
    def fit(cls, real: LabelledRows, most: int | None, binary: bool = False) -> "SparseFeatures":
        """Keep the columns that two or more rows have; or, of those, the `most` that are commonest or tell the most."""
        table = real.rows.table
        matrix = matrix_of(table)
        n_rows, n_columns = matrix.shape
        counts = np.bincount(matrix.indices, minlength=n_columns)
        chosen = np.flatnonzero(counts >= min(2, counts.max()))
        matrix = matrix[:, chosen]
        counts = counts[chosen]
        totals = np.bincount(matrix.indices, matrix.data, len(chosen))
        centres = np.where(2 * counts > n_rows, totals / n_rows, 0)
        squares = np.bincount(matrix.indices, (matrix.data - centres[matrix.indices]) ** 2, len(chosen))
        # A rare column is about 1 where it is present, as an indicator is. A common one is standardised.
        variances = np.where(
            centres == 0, squares / np.maximum(counts, 1), (squares + (n_rows - counts) * centres**2) / n_rows
        )
        scales = np.where(variances > (1e-12 * centres) ** 2, np.sqrt(variances), 1)
        features = cls(n_columns, list(table.names) if table.named else None, chosen, centres, scales, binary)
        if most is None or len(chosen) <= most:
            return features
        separation = _separation(features._scaled(matrix), to_host(real.labels.codes), real.labels.counts)
        kept = np.sort(np.argsort(np.minimum(_ranks(-counts), _ranks(-separation)), kind="stable")[:most])
        return replace(features, chosen=chosen[kept], centres=centres[kept], scales=scales[kept])

    def transform(self, rows: Rows) -> Any:
        """A CSR matrix. The rows may be dense."""
        table = rows.table
        if self.names is not None and table.named:
            places = {name: j for j, name in enumerate(table.names)}
            if absent := [self.names[j] for j in self.chosen if self.names[j] not in places]:
                raise InputError(f"The table lacks {len(absent):,} columns, such as {absent[0]!r}.", column=absent[0])
            return self._scaled(matrix_of(table)[:, [places[self.names[j]] for j in self.chosen]])
        if len(table.names) != self.n_columns:
            raise ValueError(f"X has {len(table.names)} features, but the model is expecting {self.n_columns}.")
        return self._scaled(matrix_of(table)[:, self.chosen])

    def _scaled(self, matrix: Any) -> Any:
        from scipy import sparse

        centred = np.flatnonzero(self.centres)
        n_rows = matrix.shape[0]
        offsets = np.tile(self.centres[centred], n_rows), np.tile(centred, n_rows), np.arange(n_rows + 1) * len(centred)
        matrix = matrix - sparse.csr_matrix(offsets, shape=matrix.shape)
        cells = matrix.data / self.scales[matrix.indices]
        if self.binary:
            cells = (cells > 0).astype(np.float64)
        else:
            far = np.flatnonzero(np.abs(cells) > _LINEAR_UP_TO)
            cells[far] = np.copysign(_LINEAR_UP_TO + np.log1p(np.abs(cells[far]) - _LINEAR_UP_TO), cells[far])
        features = sparse.csr_matrix((cells, matrix.indices, matrix.indptr), shape=matrix.shape)
        features.sort_indices()
        return features


def matrix_of(table: Table) -> Any:
    """A table of numbers as a CSR matrix of float64, in which a missing value is absent, as 0 is."""
    from scipy import sparse

    from gpuimb.tables.sparse import SparseTable, to_dense

    if not isinstance(table, SparseTable):
        matrix = sparse.csr_matrix(_numbers(table))
    elif table.dense is None and not np.nan_to_num(table.fill).any():
        matrix = sparse.csr_matrix(table.stored, dtype=np.float64, copy=True)
    else:
        is_filled = np.nan_to_num(table.fill) != 0
        plain, filled = np.flatnonzero(~is_filled), np.flatnonzero(is_filled)
        parts = [table.stored[:, plain], to_dense(table.stored[:, filled], table.fill[filled])]
        if table.dense is not None:
            parts.append(_numbers(table.dense))
        positions = np.concatenate(
            [table.sparse_positions[plain], table.sparse_positions[filled], table.dense_positions]
        )
        matrix = sparse.hstack([sparse.csr_matrix(part) for part in parts], format="csr")[:, np.argsort(positions)]
    matrix.sum_duplicates()
    matrix.data[np.isnan(matrix.data)] = 0
    matrix.eliminate_zeros()
    for at in np.flatnonzero(np.abs(matrix.data) > LARGEST_VALUE)[:1]:
        name = table.names[matrix.indices[at]]
        row = Row(int(np.searchsorted(matrix.indptr, at, side="right")) - 1)
        found = "an infinite value" if np.isinf(matrix.data[at]) else f"a value past {LARGEST_VALUE:g}"
        raise InputError(f"Column {name!r} holds {found} ", row, ". Replace it with a number.", column=name)
    return matrix


def _numbers(table: Table) -> np.ndarray:
    if table.matrix is not None:
        return to_host(table.matrix).astype(np.float64)
    columns = []
    for j, name in enumerate(table.names):
        if table.storage(j) not in ("number", "boolean"):
            found = f"Column {name!r} holds {table.storage(j)} values, and a model of sparse rows takes only numbers."
            raise InputTypeError(f"{found} Encode it, or drop it.", column=name)
        numbers = table.numbers(j)
        values = to_host(numbers.values).astype(np.float64)
        columns.append(values if numbers.missing is None else np.where(to_host(numbers.missing), 0, values))
    return np.column_stack(columns)


def _ranks(scores: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(scores, kind="stable"), kind="stable")


def _separation(features: Any, codes: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Each feature's sum of squares between the classes, as a share of its whole sum of squares."""
    width = features.shape[1]
    cell_codes = np.repeat(codes.astype(np.int64), np.diff(features.indptr))
    correction = np.bincount(features.indices, features.data, width) ** 2 / len(codes)
    between = -correction
    for code in np.flatnonzero(class_counts):
        own = cell_codes == code
        between = between + np.bincount(features.indices[own], features.data[own], width) ** 2 / class_counts[code]
    return between / np.maximum(np.bincount(features.indices, features.data**2, width) - correction, 1e-12)


def sparse_log_odds(member: Any, X: Any) -> np.ndarray:
    """As `log_odds_of`, for a CSR matrix."""
    if isinstance(member, Linear):
        return X @ member.weights + member.intercepts
    return _in_dense_batches(log_odds_of, member, X)


def sparse_scores(predictor: Predictor, X: Any, as_margins: bool) -> np.ndarray:
    """A predictor's margins or probabilities, for a CSR matrix."""
    if isinstance(predictor, Linear):
        log_odds = sparse_log_odds(predictor, X)
        return log_odds if as_margins else probabilities_from_log_odds(log_odds)
    if isinstance(predictor, Blend):
        members = zip(predictor.members, predictor.weights, strict=True)
        log_odds = predictor.intercepts + sum(weight * sparse_log_odds(member, X) for member, weight in members)
        return margins_from_log_odds(log_odds) if as_margins else probabilities_from_log_odds(log_odds)
    return _in_dense_batches(Predictor.margins if as_margins else Predictor.probabilities, predictor, X)


def _in_dense_batches(score: Any, predictor: Predictor, X: Any) -> np.ndarray:
    """Trees are given only the features that they test."""
    if isinstance(predictor, TreeEnsemble) and len(predictor.features):
        used, places = np.unique(predictor.features, return_inverse=True)
        predictor = replace(predictor, n_features=len(used), features=places.astype(np.int32))
        X = X[:, used]
    batches = slices(X.shape[0], max(1, _BATCH_CELLS // X.shape[1]))
    return np.concatenate([score(predictor, X[batch].toarray()) for batch in batches])
