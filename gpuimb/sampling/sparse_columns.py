"""The sparse columns of a table, as a sampler measures and interpolates them. They are never made dense as a whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.backends import backend_of
from gpuimb.backends.cpu import sparse as kernels
from gpuimb.backends.cpu.compiling import frozen
from gpuimb.backends.cpu.sparse import Compressed
from gpuimb.backends.memory import require_memory
from gpuimb.backends.threads import slices
from gpuimb.errors import InputError, Parameter
from gpuimb.sampling.interpolations import Interpolations
from gpuimb.sampling.synthesis import interpolate
from gpuimb.tables import Bounds, Column, Schema
from gpuimb.tables.bounds import LARGEST_VALUE, SMALLEST_RANGE, require_finite
from gpuimb.tables.schema import with_bounds
from gpuimb.tables.sparse import SparseTable, from_dense, to_dense

_KINDS = ("numeric", "rank", "nominal", "asymmetric", "ignore")
_NUMERIC, _RANK, _NOMINAL, _ASYMMETRIC, _IGNORE = range(len(_KINDS))
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class SparseColumns:
    table: SparseTable
    matrix: Any
    """CSR, with no cell stored twice. It holds the table's rows, and perhaps new ones after them."""
    kinds: np.ndarray
    """Each column's place in `_KINDS`."""
    bounds: Bounds

    @classmethod
    def of(cls, table: SparseTable, given: list[Any] | None) -> "SparseColumns":
        """`given` has a kind, or None, for each of the table's columns."""
        kinds = np.where(table.is_boolean, np.int8(_NOMINAL), np.int8(_NUMERIC))
        for j, position in enumerate(table.sparse_positions.tolist() if given else ()):
            if given and given[position] is not None:
                kinds[j] = _read_kind(given[position], table.names[position])
        matrix = table.stored
        if (bounds := _find_bounds(matrix, table.fill)) is None:
            matrix = matrix.copy()
            matrix.sum_duplicates()
            bounds = _find_bounds(matrix, table.fill)
        assert bounds is not None
        columns = cls(table, matrix, kinds, bounds)
        columns._require_finite()
        return columns

    def _require_finite(self) -> None:
        low, high = self.bounds.low, self.bounds.high
        faulty = (low < -LARGEST_VALUE) | (high > LARGEST_VALUE) | ((high > low) & (high < low + SMALLEST_RANGE))
        for j in np.flatnonzero(faulty & self.is_measured)[:1]:
            values = to_dense(self.matrix[:, [j]], self.table.fill[[j]])
            name = self.table.names[self.table.sparse_positions[j]]
            require_finite(values, Bounds(*(fact[[j]] for fact in self.bounds)), [name])

    @cached_property
    def is_measured(self) -> np.ndarray:
        return self.kinds != _IGNORE

    @cached_property
    def schema(self) -> Schema:
        """It has an object for each column, so a plain table is searched and interpolated without it."""
        table = self.table
        facts = table.sparse_positions, self.kinds, table.is_boolean, table.is_float32
        columns = (
            Column(table.names[position], _KINDS[kind], "boolean" if boolean else "number", bits=32 if narrow else 64)
            for position, kind, boolean, narrow in zip(*(fact.tolist() for fact in facts), strict=True)
        )
        return Schema(tuple(columns), table.named)

    def extended(self, real: np.ndarray | None, new: Interpolations) -> Any:
        """A CSR matrix of some real rows, or all, and then new ones.

        Any steps, donors or values that `new` has by column are those of the measured columns among these. Sparse
        values hold the fill where they store nothing.
        """
        first = self.matrix if real is None else self.matrix[real]
        if new.values is None and new.donors is None and new.step.shape[1] == 1:
            return self._on_lines(first, new)
        if new.values is not None and sparse.issparse(new.values) and self.is_measured.all():
            return sparse.vstack([first, new.values.astype(first.dtype)], format="csr")
        size = max(1, _BATCH_CELLS // max(1, len(self.kinds)))
        parts = [self._through_dense(new.take(batch)).astype(first.dtype) for batch in slices(len(new.source), size)]
        return sparse.vstack([first, *parts], format="csr")

    def _on_lines(self, first: Any, new: Interpolations) -> Any:
        is_parent = np.zeros(self.matrix.shape[0], dtype=bool)
        is_parent[new.source] = is_parent[new.neighbor] = True
        places = np.cumsum(is_parent) - 1
        parents = self.matrix[np.flatnonzero(is_parent)]
        parents.sort_indices()
        sources, neighbours = places[new.source], places[new.neighbor]
        lengths = np.diff(parents.indptr).astype(np.int64)
        most = first.nnz + int(lengths[sources].sum() + lengths[neighbours].sum()) + 1
        require_memory(backend_of(None), 12 * most, f"{len(sources):,} new rows", "Ask for fewer.")
        starts = np.concatenate([first.indptr, np.zeros(len(sources), dtype=np.int64)])
        indices = np.empty(most, dtype=np.int32)
        cells = np.empty(most, dtype=first.dtype if first.dtype.itemsize <= 8 else np.float64)
        indices[: first.nnz] = first.indices[: first.nnz]
        cells[: first.nnz] = first.data[: first.nnz]
        recipe = sources, neighbours, frozen(new.step[:, 0]), self._facts(parents.indices)
        kernels.interpolate(Compressed.of(parents), *recipe, starts[first.shape[0] :], indices, cells)
        starts = starts.astype(np.int32) if most < 2**31 else starts
        return sparse.csr_array((cells, indices, starts), shape=(len(starts) - 1, len(self.kinds)))

    def _facts(self, columns: np.ndarray) -> np.ndarray:
        """For each of these columns: its fill, how a new row gets its cell, and its range."""
        kinds = self.kinds[columns]
        ways = np.select(
            [kinds == _IGNORE, kinds >= _NOMINAL, self.bounds.whole[columns], self.table.is_float32[columns]],
            [kernels.SOURCE, kernels.NEARER, kernels.ROUNDED, kernels.NARROWED],
            kernels.INTERPOLATED,
        )
        return np.stack([self.table.fill[columns], ways, self.bounds.low[columns], self.bounds.high[columns]], axis=1)

    def _through_dense(self, new: Interpolations) -> Any:
        """A batch of rows that have a recipe for each column, made by the code for dense tables."""
        fill, measured = self.table.fill, self.is_measured
        rows = to_dense(self.matrix[new.source], fill)
        if new.values is not None:
            rows[:, measured] = to_dense(new.values, fill[measured]) if sparse.issparse(new.values) else new.values
        elif measured.any():
            donors = [] if new.donors is None else [new.donors.ravel()]
            parents = np.unique(np.concatenate([new.source, new.neighbor, *donors]))
            values = np.ascontiguousarray(to_dense(self.matrix[parents], fill)[:, measured])
            encoded = with_bounds(values, self.schema, Bounds(*(fact[measured] for fact in self.bounds)))
            renumbered = new._replace(
                source=np.searchsorted(parents, new.source),
                neighbor=np.searchsorted(parents, new.neighbor),
                donors=None if new.donors is None else np.searchsorted(parents, new.donors),
            )
            rows[:, measured] = interpolate(encoded, renumbered, np.empty((len(rows), values.shape[1])))
        return from_dense(rows, fill)


def _read_kind(kind: Any, name: Any) -> int:
    if not (isinstance(kind, str) and kind in _KINDS):
        found = f" gives the sparse column {name!r} the kind {kind!r}. A sparse column's kinds are {', '.join(_KINDS)}."
        raise InputError(Parameter("column_kinds"), found, column=name)
    return _KINDS.index(kind)


def _find_bounds(matrix: Any, fill: np.ndarray) -> Bounds | None:
    """None if the matrix stores a cell twice."""
    ranges = np.tile([np.inf, -np.inf], (len(fill), 1))
    tallies = np.zeros((len(fill), 4), dtype=np.int32)
    if not kernels.read_ranges(Compressed.of(matrix), ranges, tallies):
        return None
    unstored = np.where(tallies[:, 0] < matrix.shape[0], fill, np.nan)
    has_missing = tallies[:, 2] > 0
    has_fraction = tallies[:, 3] > 0
    if fill.any():
        has_missing |= np.isnan(fill) & (tallies[:, 0] < matrix.shape[0])
        has_fraction |= unstored > np.floor(unstored)
    return Bounds(np.fmin(ranges[:, 0], unstored), np.fmax(ranges[:, 1], unstored), has_missing, ~has_fraction)
