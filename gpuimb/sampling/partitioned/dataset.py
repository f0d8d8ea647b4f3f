"""The Dataset that a sampling method sees when the table is a Dask frame."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuimb.backends import Array, to_host
from gpuimb.distributed.cluster import fold, keep, run, shared, task
from gpuimb.distributed.partitions import Selection, selections
from gpuimb.neighbors.space import Space
from gpuimb.sampling.dataset import Candidates, Dataset, Distance
from gpuimb.sampling.interpolations import SyntheticRows
from gpuimb.sampling.partitioned import parents
from gpuimb.sampling.partitioned.search import Block, PartitionedCandidates, Scan, join_blocks
from gpuimb.sampling.partitioned.statistics import Statistics, read_statistics
from gpuimb.sampling.plan import Plan
from gpuimb.tables import Bounds, Labels, Schema, open_table

_SMALLEST_NEW_PARTITION = 10_000


def _real_block(part: Any, statistics: Statistics, selection: Selection) -> Block:
    values = statistics.schema.encode(open_table(parents.take_rows(part, selection))).values
    return Block(values, selection.offset + selection.positions())


def _new_block(
    rows: Any, statistics: Statistics, synthetic: Sequence[SyntheticRows], selection: Selection, n_real: int
) -> Block:
    values = parents.new_values(rows, statistics, synthetic, selection._replace(offset=selection.offset - n_real))
    return Block(values, selection.offset + selection.positions())


def _host_values(block: Block) -> np.ndarray:
    return to_host(block.values)


class PartitionedTable:
    """A Dask frame with its rows numbered. What is learned of it is learned once, when first needed."""

    def __init__(self, parts: list[Any], lengths: Sequence[int], column_kinds: Any) -> None:
        self.parts = parts
        self._column_kinds = column_kinds
        self.edges = np.concatenate([[0], np.cumsum(lengths)])
        self.n_rows = int(self.edges[-1])

    @cached_property
    def statistics(self) -> Statistics:
        return read_statistics(self.parts, self._column_kinds)

    def new_edges(self, n_new: int) -> np.ndarray:
        """Where to cut new rows into partitions of about the size of the real ones."""
        return np.append(np.arange(0, n_new, max(_SMALLEST_NEW_PARTITION, int(np.diff(self.edges).max()))), n_new)


class PartitionedDataset(Dataset):
    """Labels and row numbers are on the client. Values stay on the workers, and are read again for each pass."""

    def __init__(
        self, table: PartitionedTable, labels: Labels, distance: Distance, synthetic: Sequence[SyntheticRows] = ()
    ) -> None:
        super().__init__(labels, distance)
        self.table = table
        self._synthetic = synthetic

    @property
    def schema(self) -> Schema:
        return self.table.statistics.schema

    @property
    def bounds(self) -> Bounds:
        return self.table.statistics.bounds

    @cached_property
    def _parents(self) -> tuple[Any, Any]:
        rows, synthetic = parents.renumber(self._synthetic)
        gathered, synthetic = keep([parents.gather(self.table.parts, self.table.edges, rows), shared(synthetic)])
        return gathered, synthetic

    def _blocks(self, rows: np.ndarray) -> list[Any]:
        table = self.table
        known = shared(self.table.statistics)
        blocks = [task(_real_block, table.parts[i], known, some) for i, some in selections(table.edges, rows)]
        for _, some in selections(table.n_rows + table.new_edges(self.n_rows - table.n_rows), rows):
            gathered, synthetic = self._parents
            blocks.append(task(_new_block, gathered, known, synthetic, some, table.n_rows))
        return blocks

    def among(self, rows: Array | None = None) -> Candidates:
        metric, weights, missing, device, _ = self.distance
        space = Space.of(*self.table.statistics, {}, metric, weights, missing)
        self.devices.add("cluster")
        scan = Scan(space.metric, device, k=1)
        return PartitionedCandidates(self._blocks, np.arange(self.n_rows) if rows is None else rows, scan)

    def values(self, rows: Array) -> Array:
        return run([task(_host_values, fold(join_blocks, self._blocks(rows)))])[0]

    def _grown(self, labels: Labels, plan: Plan) -> Dataset:
        return PartitionedDataset(self.table, labels, self.distance, plan.synthetic)

    def _bytes_per_row(self) -> int:
        return 0
