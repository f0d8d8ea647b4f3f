"""A sparse table as a Dataset. Every method gives the rows that it would for the dense form."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.backends import NOMINAL, NUMERIC, Array, Metric
from gpuimb.backends.draws import shuffled_keys
from gpuimb.backends.memory import require_memory
from gpuimb.backends.metric import FUSED_METRICS
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.neighbors.foreign import ForeignIndex
from gpuimb.neighbors.space import Space, mid_ranks, rank_columns
from gpuimb.neighbors.sparse import SparseIndex, SparseMetric
from gpuimb.sampling.dataset import Candidates, Dataset, Distance, HostCandidates, LocalDataset
from gpuimb.sampling.interpolations import Interpolations
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.sparse_columns import SparseColumns
from gpuimb.sampling.synthesis import build_matrix, build_table, nominal_columns
from gpuimb.tables import Bounds, Column, Encoded, Labels, Schema
from gpuimb.tables.schema import per_column, with_bounds
from gpuimb.tables.sparse import SparseTable, to_dense


@dataclass(frozen=True, eq=False)
class SparseEncoded:
    """The sparse columns, and a frame's dense ones. Its properties cover the measured ones of both, in their order."""

    columns: SparseColumns
    dense: Encoded | None
    is_plain: bool
    """Whether all columns are sparse, and none was given a kind."""

    @classmethod
    def of(cls, table: SparseTable, column_kinds: Any) -> "SparseEncoded":
        kinds = None if column_kinds is None else per_column(column_kinds, table.names, "column_kinds")
        columns = SparseColumns.of(table, kinds)
        dense = None
        dense_kinds = [kinds[j] if kinds else None for j in table.dense_positions]
        if table.dense is not None and not all(isinstance(kind, str) and kind == "ignore" for kind in dense_kinds):
            dense = Schema.fit(table.dense, dense_kinds).encode(table.dense)
        if dense is None and not columns.is_measured.any():
            raise InputError(Parameter("column_kinds"), " ignores every column, which leaves nothing to measure.")
        return cls(columns, dense, kinds is None and table.dense is None)

    @cached_property
    def schema(self) -> Schema:
        table = self.columns.table
        columns = dict(zip(table.sparse_positions.tolist(), self.columns.schema.columns, strict=True))
        for j, position in enumerate(table.dense_positions.tolist()):
            ignored = Column(table.names[position], "ignore", "other")
            columns[position] = self.dense.schema.columns[j] if self.dense else ignored
        return Schema(tuple(columns[position] for position in range(len(columns))), table.named)

    @cached_property
    def is_sparse(self) -> np.ndarray:
        """For each measured column."""
        if self.dense is None:
            return np.ones(np.count_nonzero(self.columns.is_measured), dtype=bool)
        measured = [position for position, column in enumerate(self.schema.columns) if column.kind != "ignore"]
        return np.isin(measured, self.columns.table.sparse_positions)

    def _merged(self, of_sparse: np.ndarray, of_dense: Any) -> np.ndarray:
        """A fact for each measured column, from one for each sparse column and each measured dense one."""
        if self.is_plain:
            return of_sparse
        facts = np.empty(len(self.is_sparse), dtype=of_sparse.dtype)
        facts[self.is_sparse] = of_sparse[self.columns.is_measured]
        facts[~self.is_sparse] = of_dense
        return facts

    @cached_property
    def fill(self) -> np.ndarray:
        return self._merged(self.columns.table.fill, 0)

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds(*map(self._merged, self.columns.bounds, self.dense.bounds if self.dense else [0] * 4))

    @cached_property
    def values(self) -> Any:
        """A CSR matrix, in which a cell that is not stored holds `fill`."""
        matrix = self.columns.matrix
        if not self.columns.is_measured.all():
            matrix = matrix[:, np.flatnonzero(self.columns.is_measured)]
        if self.dense is None:
            return matrix
        order = np.argsort(np.concatenate([np.flatnonzero(self.is_sparse), np.flatnonzero(~self.is_sparse)]))
        return sparse.hstack([matrix, sparse.csr_array(self.dense.values)], format="csr")[:, order]

    def placed(self, distance: Distance) -> tuple[Metric, Any, np.ndarray]:
        """The metric, with the matrix and the fill that it measures: `values`, but for any ranked columns."""
        settings = distance.metric, distance.column_weights, distance.missing
        bounds = self.bounds
        if self.is_plain and distance.column_weights is None and not bounds.has_missing.any():
            first = Schema((Column(0, "numeric", "number"),), named=False)
            metric = Space.of(first, Bounds(*(fact[:1] for fact in bounds)), {}, *settings).metric
            kinds = np.where(
                self.columns.table.is_boolean & (metric.name == "gower"), np.int8(NOMINAL), np.int8(NUMERIC)
            )
            return Metric(metric.name, kinds, np.ones(len(kinds)), *bounds, metric.skip_missing), self.values, self.fill
        to_rank = {j: to_dense(self.values[:, [j]], self.fill[[j]])[:, 0] for j in rank_columns(self.schema)}
        space = Space.of(self.schema, bounds, to_rank, *settings)
        if not to_rank:
            return space.metric, self.values, self.fill
        by_column = self.values.astype(np.float64).tocsc()
        fill = self.fill.copy()
        for j, ordered in space.ranked.items():
            cells = by_column.data[by_column.indptr[j] : by_column.indptr[j + 1]]
            cells[:] = mid_ranks(ordered, cells)
            fill[[j]] = mid_ranks(ordered, fill[[j]])
        return space.metric, by_column.tocsr(), fill

    def recipe_for(self, new: Interpolations, in_part: np.ndarray) -> Interpolations:
        """New rows, with only those of their steps, donors and values that are for some of the measured columns."""
        if self.dense is None:
            return new
        columns = np.flatnonzero(in_part)
        values = None if new.values is None else new.values[:, columns]
        if sparse.issparse(values) and in_part is not self.is_sparse:
            values = to_dense(values, self.fill[columns])
        return new._replace(
            step=new.step if new.step.shape[1] == 1 or not len(columns) else new.step[:, columns],
            donors=None if new.donors is None else new.donors[:, in_part[nominal_columns(self.schema)]],
            values=values,
        )

    def sparse_after(self, plan: Plan) -> Any:
        """The sparse columns as a plan that makes rows leaves them."""
        assert plan.new is not None
        keeps_all = len(plan.real) == len(plan.kept) == plan.n_real
        return self.columns.extended(None if keeps_all else plan.real, self.recipe_for(plan.new, self.is_sparse))


class SparseDataset(LocalDataset):
    """A sparse table in this process. It has `sparse_encoded` in place of `encoded`."""

    sparse_table: SparseTable

    def __init__(self, table: SparseTable, labels: Labels, column_kinds: Any, distance: Distance) -> None:
        super().__init__(table, labels, column_kinds, distance)
        self.sparse_table = table
        # Containers, so that they are shared with the copies that `measured_by` makes.
        self._sparse_encoded: list[SparseEncoded] = []
        self._placed: dict[Hashable, tuple[Metric, Any, SparseMetric | None]] = {}

    @property
    def sparse_encoded(self) -> SparseEncoded:
        if not self._sparse_encoded:
            self._sparse_encoded.append(SparseEncoded.of(self.sparse_table, self.column_kinds))
        return self._sparse_encoded[0]

    @property
    def encoded(self) -> Encoded:
        raise InputTypeError("X is sparse, and this needs a dense table. Make X dense, if it fits in memory.")

    @property
    def schema(self) -> Schema:
        return self.sparse_encoded.schema

    @property
    def bounds(self) -> Bounds:
        return self.sparse_encoded.bounds

    def _count_words(self) -> int:
        """Flags are not counted, as one-hot columns leave every row as full as the next."""
        bounds = self.bounds
        return int(np.count_nonzero(self.sparse_encoded.is_sparse & (bounds.low < bounds.high) & ~bounds.is_flag))

    @property
    def holds_only_numbers(self) -> bool:
        return self.sparse_encoded.is_plain or super().holds_only_numbers

    def among(self, rows: Array | None = None) -> Candidates:
        distance = self.distance
        if distance.device == "gpu":
            raise InputError("Sparse rows are searched on the CPU. Use ", Parameter("device", "auto"), ".")
        if distance.key not in self._placed:
            metric, values, fill = self.sparse_encoded.placed(distance)
            is_ours = metric.name in FUSED_METRICS and distance.search_object is None
            if not is_ours and (fill.any() or metric.has_missing.any()):
                raise InputError(
                    "Another library's search needs sparse columns that are filled with 0, and have no missing values. "
                    "Use ",
                    Parameter("metric", "gower"),
                    ", with a number of neighbours.",
                )
            ours = SparseMetric.of(metric, values, fill) if is_ours else None
            self._placed[distance.key] = metric, values, ours
        metric, values, ours = self._placed[distance.key]
        keys = shuffled_keys(np.arange(self.n_rows) if rows is None else rows)
        if ours is not None:
            return HostCandidates(SparseIndex(values, keys, ours), values)
        values = sparse.csr_matrix(values, dtype=np.float64)
        search = metric.name if distance.search_object is None else distance.search_object
        return HostCandidates(ForeignIndex(self.backend, values, keys, search), values)

    def values(self, rows: Array) -> Array:
        encoded = self.sparse_encoded
        what = f"The dense form of {len(rows):,} sparse rows"
        require_memory(self.backend, 16 * len(rows) * len(encoded.fill), what, "Use settings that need none.")
        return to_dense(encoded.values[rows], encoded.fill)

    def build(self, plan: Plan) -> Any:
        table = self.sparse_table
        if plan.new is None:
            return table.take(plan.real, len(plan.kept))
        encoded = self.sparse_encoded
        dense = None
        if table.dense is not None and encoded.dense is not None:
            recipe = encoded.recipe_for(plan.new, ~encoded.is_sparse)
            dense = build_table(table.dense, encoded.dense, plan.real, len(plan.kept), recipe)
        elif table.dense is not None:
            dense = table.dense.take(plan.sources)
        return table.rebuilt(encoded.sparse_after(plan), dense, plan.kept)

    def _grown(self, labels: Labels, plan: Plan) -> Dataset:
        assert plan.new is not None
        encoded = self.sparse_encoded
        dense = encoded.dense
        if dense is not None:
            values = build_matrix(dense, plan.real, encoded.recipe_for(plan.new, ~encoded.is_sparse))
            dense = with_bounds(values, dense.schema, dense.bounds)
        grown = SparseDataset(self.sparse_table, labels, self.column_kinds, self.distance)
        columns = replace(encoded.columns, matrix=encoded.sparse_after(plan))
        grown._sparse_encoded.append(replace(encoded, columns=columns, dense=dense))
        return grown

    def _bytes_per_row(self) -> int:
        table = self.sparse_table
        return 12 * table.stored.nnz // table.n_rows + 8 * len(table.dense_positions)
