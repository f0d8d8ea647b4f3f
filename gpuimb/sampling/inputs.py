"""Open what a user hands to a sampler."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuimb.errors import InputTypeError, Part, PythonOnly, Technique
from gpuimb.sampling.dataset import Dataset, Distance, Inputs, LocalDataset
from gpuimb.sampling.plan import Plan
from gpuimb.tables import Encoded, Labels, Table, Vector, open_table, open_vector, read_labels, read_weights
from gpuimb.tables.opening import is_dask, is_instance, is_sparse
from gpuimb.tables.sparse import SparseTable, open_sparse


def is_one_hot(y: Any) -> bool:
    """Whether a target has a column for each class."""
    return (isinstance(y, np.ndarray) or is_instance(y, "pandas", "DataFrame")) and y.ndim == 2 and y.shape[1] > 1


def _open_target(y: Any) -> tuple[Vector, Any]:
    """The target as a table to take rows from, and as one label per row. The two differ for a one-hot matrix."""
    if y is None:
        raise InputTypeError("A sampler requires y to be passed, but the target y is None.")
    if (isinstance(y, np.ndarray) or is_instance(y, "cupy", "ndarray")) and y.shape[1:] == (1,):
        y = y.reshape(-1)
    if not is_one_hot(y):
        vector = open_vector(y, "y")
        return vector, vector
    cells = np.asarray(y)
    if not (((cells == 0) | (cells == 1)).all() and (cells.sum(axis=1) == 1).all()):
        raise ValueError("Multilabel and multioutput targets are not supported. y must give each row one class.")
    return Vector(open_table(y, "y"), lambda matrix: matrix), cells.argmax(axis=1)


def open_labelled(X: Any, y: Any) -> tuple[Table, Vector, Labels]:
    """A table in memory, with its target and the labels that the target holds."""
    table = open_sparse(X) if is_sparse(X) else open_table(X)
    target, classes = _open_target(y)
    if target.table.n_rows != table.n_rows:
        raise ValueError(f"X has {table.n_rows:,} rows, but y has {target.table.n_rows:,} labels.")
    labels = read_labels(classes)
    labels.require_two("y")
    return table, target, labels


def local_dataset(
    table: Table | None, labels: Labels, column_kinds: Any, distance: Distance, encoded: Encoded | None = None
) -> LocalDataset:
    """The Dataset for a table in this process, dense or sparse."""
    if not isinstance(table, SparseTable):
        return LocalDataset(table, labels, column_kinds, distance, encoded)
    from gpuimb.sampling.sparse_dataset import SparseDataset  # It loads Numba.

    return SparseDataset(table, labels, column_kinds, distance)


def _refusal_of_dask(sampler: str, *condition: Part) -> InputTypeError:
    return InputTypeError(
        Technique(sampler),
        *condition,
        PythonOnly(" does not run on Dask frames, and so"),
        " does not run on a cluster.",
        PythonOnly(" Use X.compute() if the rows fit in memory."),
    )


def require_in_memory(data: Dataset, sampler: str, *condition: Part) -> LocalDataset:
    """Refuse partitions that are open already: for a step of another sampler, or for one of its settings."""
    if not isinstance(data, LocalDataset):
        raise _refusal_of_dask(sampler, *condition)
    return data


def open_inputs(
    X: Any, y: Any, sample_weight: Any, column_kinds: Any, distance: Distance, local_only: str | None
) -> Inputs:
    """`local_only` names a sampler that must refuse a Dask frame."""
    if is_dask(X):
        if local_only:
            raise _refusal_of_dask(local_only)
        from gpuimb.sampling.partitioned.opening import open_partitioned

        return open_partitioned(X, y, sample_weight, column_kinds, distance)
    table, target, labels = open_labelled(X, y)
    weights = read_weights(sample_weight, table.n_rows)
    data = local_dataset(table, replace(labels, codes=table.backend.asarray(labels.codes)), column_kinds, distance)
    data.weights = None if weights is None else table.backend.asarray(weights)

    def build(plan: Plan) -> tuple[Any, Any, Any]:
        rows = data.build(plan)
        return (
            rows.tolist() if isinstance(X, list) else rows,
            target.take(plan.sources, len(plan.kept)),
            data.weights_after(plan),
        )

    name = target.table.names[0] if hasattr(y, "columns") else getattr(y, "name", None)
    return Inputs(data, table.names, name if isinstance(name, str) and name else "target", build)
