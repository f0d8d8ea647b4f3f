"""Open Dask collections for a sampler."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuimb.backends import backend_of, to_host
from gpuimb.distributed import parents
from gpuimb.distributed.cluster import collection, partitions, run, shared, task
from gpuimb.distributed.dataset import PartitionedDataset, PartitionedTable
from gpuimb.distributed.output import Source, of_sources, rebuild
from gpuimb.distributed.partitions import host_labels, join_labels, partitions_of, require_same_lengths
from gpuimb.sampling.dataset import Distance
from gpuimb.sampling.inputs import Inputs
from gpuimb.sampling.plan import Plan
from gpuimb.tables import Labels, read_labels, read_numbers, read_weights
from gpuimb.tables.pandas import deciding_labels


class _Vectors(NamedTuple):
    labels: Labels | None
    weights: np.ndarray | None
    index: pd.Index


def _read_vectors(y: Any, weights: Any) -> _Vectors:
    index = deciding_labels(y.index.to_pandas() if hasattr(y.index, "to_pandas") else y.index)
    weights = None if weights is None else to_host(read_numbers(weights, "sample_weight"))
    return _Vectors(host_labels(y, "y"), weights, index)


def _weigh(y: Any, given: Any, by_class: dict[Any, float] | None) -> Any:
    weights: Any = np.ones(len(y)) if given is None else read_numbers(given, "sample_weight").astype(np.float64)
    if by_class is not None and len(y):
        labels = read_labels(y)
        put = backend_of(labels.codes).asarray
        weights = put(weights) * put([by_class[label] for label in labels.classes.tolist()])[labels.codes]
    return type(y)(weights, index=y.index, name="sample_weight")


def open_partitioned(X: Any, y: Any, sample_weight: Any, column_kinds: Any, distance: Distance) -> Inputs:
    if X.ndim != 2:
        raise ValueError("X must have rows and columns, but it is a Dask series. Use X.to_frame().")
    targets = partitions_of("y", y, X)
    given = [None] * len(targets) if sample_weight is None else partitions_of("sample_weight", sample_weight, X)
    # One column is enough to count X's rows by.
    tasks = [task(len, part) for part in partitions(X[X.columns[0]])]
    results = run(tasks + [task(_read_vectors, *pair) for pair in zip(targets, given, strict=True)])
    found = results[len(tasks) :]
    lengths = [0 if part.labels is None else len(part.labels.codes) for part in found]
    require_same_lengths(y=lengths, X=results[: len(tasks)])
    labels = join_labels([part.labels for part in found], "y")
    labels.require_two("y")
    table = PartitionedTable(X, partitions(X), lengths, column_kinds)
    data, index = PartitionedDataset(table, labels, distance), found[0].index.append([part.index for part in found[1:]])
    if sample_weight is not None:
        require_same_lengths(y=lengths, sample_weight=[len(part.weights) for part in found])
        data.weights = read_weights(np.concatenate([part.weights for part in found]), table.n_rows)

    def build_X(plan: Plan) -> Any:
        known = shared(table.survey) if plan.broods else None
        parts = rebuild(table, Source(table.parts, index), plan, lambda *rest: task(parents.new_rows, known, *rest))
        return collection(parts, X._meta)

    def vector(parts: list[Any], plan: Plan) -> list[Any]:
        return rebuild(table, Source(parts, index), plan, partial(task, of_sources))

    def build_weights(plan: Plan) -> Any:
        if sample_weight is None and plan.class_weights is None:
            return None
        by_class = (
            None if plan.class_weights is None else dict(zip(labels.classes.tolist(), plan.class_weights, strict=True))
        )
        weights = [task(_weigh, *pair, by_class) for pair in zip(targets, given, strict=True)]
        return collection(vector(weights, plan), _weigh(y._meta, None, None))

    return Inputs(
        data, list(X.columns), y.name, build_X, lambda plan: collection(vector(targets, plan), y._meta), build_weights
    )
