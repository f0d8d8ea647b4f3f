"""Resampling the training rows of a fold, and those alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from gpuimb.backends import Array
from gpuimb.backends.draws import Draws
from gpuimb.models.estimators import clone_with
from gpuimb.models.folds import PreparedFold, call_foreign_sampler
from gpuimb.models.model import Model
from gpuimb.models.rows import DeferredRows, LabelledRows, Rows, open_like
from gpuimb.sampling.base import Sampler
from gpuimb.sampling.dataset import Distance, LocalDataset
from gpuimb.sampling.inputs import local_dataset
from gpuimb.sampling.interpolations import Interpolations
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.small_classes import spare_small_classes
from gpuimb.sampling.synthesis import build_matrix
from gpuimb.tables import Encoded, Labels, Schema, Table
from gpuimb.tables.schema import with_bounds
from gpuimb.tables.sparse import SparseTable

_SMALL_CELLS = 2**22
"""A model judges a sparse table of up to this many cells in its dense form, and so as it would judge that form."""


def dataset_of(train: LabelledRows, sampler: Sampler, column_kinds: Any) -> LocalDataset:
    """Training rows as a sampler sees them. They are encoded again only if it has column kinds of its own."""
    rows, own_kinds = train.rows, sampler.shared_column_kinds()
    encoded = rows.encoded if rows.is_encoded and own_kinds in (None, column_kinds) else None
    # A sampler that judges by the user's pipeline must show it their rows.
    table = rows.table if encoded is None or getattr(sampler, "estimator", None) is not None else None
    data = local_dataset(table, train.labels, own_kinds or column_kinds, Distance(), encoded)
    data.weights = train.weights
    return data


def labelled_rows(data: LocalDataset, model: Model) -> LabelledRows:
    """A sampler's rows as a model that judges them takes them. Of two classes, the rarer is positive."""
    labels = data.labels.with_positive(None, "y") if len(data.labels.classes) == 2 else data.labels
    if model.form == "untouched":
        rows = Rows(None, lambda: data.table)
    elif (table := data.sparse_table) is None:
        rows = Rows(data.encoded, lambda: data.table)
    elif data.n_rows * len(table.names) <= _SMALL_CELLS:
        dense = table.densified()
        rows = Rows.of(dense, Schema.fit(dense, data.column_kinds).encode(dense))
    else:
        rows = Rows.of(table, None)
    return LabelledRows(rows, labels, data.weights)


class _PlannedRows(DeferredRows):
    """Encoded rows as a plan leaves them."""

    def __init__(self, real: LabelledRows, plan: Plan, n_rows: int) -> None:
        # The counts may be a view, which would keep those of the variants alive.
        self._plan = replace(plan, counts=plan.counts.copy(), variants={}, details={}, fitted={})
        self._bounds = None if plan.new is None else real.rows.encoded.bounds
        super().__init__(real.rows, n_rows, partial(_planned_table, real.rows, real.labels, self._plan))

    def _encoded_batches(self, batches: list[slice]) -> Iterator[Encoded]:
        plan = replace(self._plan)  # A plan caches some numbers for each row of its output, which a copy lets go.
        real, new = plan.real, plan.new
        del plan
        for batch in batches:
            if new is None or batch.stop <= len(real):
                yield self._source.take(real[batch]).encoded
            else:
                yield self._built(real[batch], new.take(slice(max(0, batch.start - len(real)), batch.stop - len(real))))

    def _built(self, real: Array, new: Interpolations) -> Encoded:
        """The real rows are read where they lie, as a copy of them all would outweigh the batch."""
        assert self._bounds is not None
        values, real = self._source.locate(real)
        parents = {"source": new.source, "neighbor": new.neighbor, "donors": new.donors}
        located = {name: self._source.locate(rows)[1] for name, rows in parents.items() if rows is not None}
        matrix = build_matrix(with_bounds(values, self.schema, self._bounds), real, new._replace(**located))
        return Encoded(matrix, self.schema)


def _planned_table(real: Rows, labels: Labels, plan: Plan) -> Table:
    if plan.new is None:
        return open_like(real.table.take(plan.real), real.table)
    return open_like(LocalDataset(real.table, labels, None, Distance(), real.encoded).build(plan), real.table)


def carry_out(plan: Plan, data: LocalDataset, train: LabelledRows) -> LabelledRows:
    """The training rows as a plan for `data` leaves them."""
    if plan.is_identity:
        return train
    rows = train.rows
    if plan.keeps_rows:
        return replace(train, weights=data.weights_after(plan))
    sources = plan.sources
    if rows.is_encoded and (plan.new is None or (data.sparse_table is None and data.encoded.schema is rows.schema)):
        rows = _PlannedRows(train, plan, len(sources))
    elif plan.new is None:
        rows = rows.take(plan.real)
    else:
        rows = _encoded_like(data.build(plan), rows)
    return replace(train.following(sources, rows), weights=data.weights_after(plan))


def _encoded_like(native: Any, rows: Rows) -> Rows:
    table = open_like(native, rows.table)
    if rows.is_encoded and isinstance(table, SparseTable):
        table = table.densified()
    return Rows.of(table, rows.schema.encode(table) if rows.is_encoded else None)


def resample_fold(fold: PreparedFold, sampler: Any, column_kinds: Any, seed: int) -> PreparedFold:
    """A fold with its training rows resampled. The user's sampler is not fitted, and no copy of it is kept."""
    if sampler is None:
        return fold
    train = fold.train
    positive = train.labels.positive_labels[0] if train.labels.positives else None
    sampler = clone_with(sampler, random_state=seed, pos_label=positive)
    if isinstance(sampler, Sampler):
        spare_small_classes(sampler, train.labels)
        data = dataset_of(train, sampler, column_kinds)
        resampled = carry_out(sampler.plan(data, None, Draws.seeded(seed)), data, train)
        train.rows.release()
        if not resampled.labels.counts.all():
            left = resampled.labels.classes[resampled.labels.counts > 0].tolist()
            raise ValueError(f"{type(sampler).__name__} left only these classes: {left}.")
        return fold.resampled(resampled)
    if not hasattr(sampler, "categorical_encoder"):
        return fold.resampled(train, late_sampler=sampler)
    # imbalanced-learn's SMOTENC and SMOTEN are told of the user's own columns.
    native, labels, weights = call_foreign_sampler(sampler, train.rows.table.native, train)
    return fold.resampled(LabelledRows(_encoded_like(native, train.rows), labels, weights))
