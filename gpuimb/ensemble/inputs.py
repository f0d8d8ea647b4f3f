"""Reading any table as an ensemble's members take it, in training and afterwards."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.backends import backend_of, to_host
from gpuimb.io.parsed import parse_text
from gpuimb.models.balanced.columns import complete_columns, member_columns
from gpuimb.models.balanced.training import TrainingRows
from gpuimb.models.balanced.trees import LARGEST_FOR_TREES
from gpuimb.models.columns import ConvertedColumns
from gpuimb.models.estimators import PIPELINE, is_a, walk
from gpuimb.models.features import Features
from gpuimb.models.rows import LabelledRows, Rows, encode_table
from gpuimb.models.targets import read_classes
from gpuimb.tables import Labels, Table, open_table, read_weights
from gpuimb.tables.opening import is_sparse, on_host
from gpuimb.tables.sparse import open_sparse


def _sparse_rows(X: Any) -> Any:
    """Sparse input as a CSR matrix. None for any other, and for a frame with text or missing values beside it."""
    if not is_sparse(X):
        return None
    table = open_sparse(X)
    stored = table.stored
    if table.fill.any():
        return None
    if (dense := table.dense) is not None:
        if any(dense.storage(j) not in ("number", "boolean") for j in range(len(dense.names))):
            return None
        numbers = dense.native.to_numpy(np.float64, na_value=np.nan)
        if np.isnan(numbers).any():
            return None
        order = np.argsort(np.append(table.sparse_positions, table.dense_positions))
        stored = sparse.hstack([stored, sparse.csr_array(numbers)], format="csr")[:, order]
    if not stored.has_canonical_format:
        stored = stored.tocoo(copy=True).tocsr()
    return sparse.csr_matrix((stored.data, stored.indices, stored.indptr), stored.shape)  # With indices of 32 bits.


@dataclass(frozen=True)
class Reader:
    """What was learned of the training table, in order to read others."""

    width: int
    names: list[Any] | None
    """None where the columns have only positions."""
    columns: ConvertedColumns | None = None
    """None where the members get the rows as they are: sparse ones, or any for a pipeline."""
    text_formats: dict[str, Any] = field(default_factory=dict)
    is_sparse: bool = False

    def read(self, X: Any, owner: str) -> Any:
        """A dense matrix stays on its device."""
        stays_sparse = self.columns is None or sparse.issparse(X)
        if stays_sparse and (matrix := _sparse_rows(X)) is not None:
            if self.columns is not None and not self.columns.schema.is_plain:
                raise TypeError(f"X is sparse, but {owner} was fitted on columns that are not all numbers.")
            if self.names is not None and hasattr(X, "columns") and list(X.columns) != self.names:
                matrix = _sparse_rows(X[self.names])
            self._require_width(matrix.shape[1], owner)
            return matrix
        table = open_table(X)
        if self.names is None or not table.named:
            self._require_width(len(table.names), owner)
        if self.columns is None:
            rows = table.select(self.names) if self.names is not None and table.named else table.native
            return encode_table(open_table(rows), None).encoded.values if self.is_sparse else on_host(rows)
        table = parse_text(table, formats=self.text_formats) if self.text_formats else table
        encoded = self.columns.schema.encode(table)
        if self.columns.schema.is_plain and not self.columns.as_frame and _is_finite(encoded.values):
            return encoded.values
        encoded.refuse_infinite()
        return self.columns.transform(Rows.of(table, encoded))

    def _require_width(self, width: int, owner: str) -> None:
        if width != self.width:
            raise ValueError(f"X has {width} features, but {owner} is expecting {self.width} features as input.")


def _is_finite(values: Any) -> bool:
    """In one pass. A sum that overflows only sends the rows the longer way."""
    if backend_of(values).name == "gpu":
        return bool(abs(values.sum()) < LARGEST_FOR_TREES)
    return bool(abs(np.einsum("ij->", values)) < LARGEST_FOR_TREES)


def read_training(
    X: Any, y: Any, sample_weight: Any, member: Any, owner: str, reader: Reader | None
) -> tuple[Reader, TrainingRows, Labels]:
    """`reader` is that of an earlier fit, to which more members are to be added."""
    matrix = _sparse_rows(X)
    table = None if matrix is not None else open_table(X)
    n_rows = matrix.shape[0] if table is None else table.n_rows
    labels = read_classes(y, n_rows, owner)
    labels = replace(labels, codes=to_host(labels.codes))
    weights = read_weights(sample_weight, n_rows)
    weights = None if weights is None else to_host(weights)
    if reader is not None:
        matrix = reader.read(X, owner)
    elif table is None:
        reader = Reader(matrix.shape[1], list(X.columns) if hasattr(X, "columns") else None, is_sparse=True)
    elif any(is_a(inner, PIPELINE) for inner in walk(member)):
        reader = _reader_of(table)
        matrix = table.native
    else:
        reader, matrix = _learn_columns(table, labels, weights, member)
    return reader, TrainingRows(on_host(matrix), labels.codes, len(labels.classes), weights), labels


def _reader_of(table: Table, columns: ConvertedColumns | None = None) -> Reader:
    return Reader(len(table.names), table.names if table.named else None, columns, getattr(table, "formats", {}))


def _learn_columns(table: Table, labels: Labels, weights: np.ndarray | None, member: Any) -> tuple[Reader, Any]:
    if table.matrix is not None and _is_finite(table.matrix):
        return _reader_of(table, complete_columns(member, table)), table.matrix
    backend = table.backend
    labels = replace(labels, codes=backend.asarray(labels.codes))
    train = LabelledRows(encode_table(table, None), labels, None if weights is None else backend.asarray(weights))
    columns = member_columns(member, train, Features.fit(train))
    return _reader_of(train.rows.table, columns), columns.transform(train.rows)
