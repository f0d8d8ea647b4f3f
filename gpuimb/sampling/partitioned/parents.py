"""Gather the few rows that new rows and copies are made from, and make those on the workers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.distributed.cluster import fold, join_frames, task
from gpuimb.distributed.partitions import Selection, selections
from gpuimb.sampling.interpolations import Interpolations, SyntheticRows, interpolations_of
from gpuimb.sampling.partitioned.statistics import Statistics
from gpuimb.sampling.synthesis import build_matrix, build_table
from gpuimb.tables import Encoded, Table, open_table
from gpuimb.tables.schema import with_bounds


def take_rows(part: Any, selection: Selection) -> Any:
    rows = selection.positions(len(part))
    return part if len(rows) == len(part) else part.take(rows)


def gather(parts: list[Any], edges: np.ndarray, rows: np.ndarray) -> Any:
    """A task for these ascending rows of a collection, as one frame or series."""
    return fold(join_frames, [task(take_rows, parts[i], some) for i, some in selections(edges, rows)])


def renumber(synthetic: Sequence[SyntheticRows]) -> tuple[np.ndarray, list[SyntheticRows]]:
    """The parents of synthetic rows, and those rows in terms of positions among their parents."""
    parents = [part.ravel() for new in synthetic for part in (new.members, new.neighbours)]
    rows = np.unique(np.concatenate(parents))

    def among(numbers: Array) -> Array:
        return None if numbers is None else np.searchsorted(rows, numbers).astype(np.min_scalar_type(len(rows)))

    return rows, [
        new._replace(members=among(new.members), neighbours=among(new.neighbours), donors=among(new.donors))
        for new in synthetic
    ]


def interpolations_for(synthetic: Sequence[SyntheticRows], selection: Selection) -> Interpolations:
    """The interpolations of some of a run of new rows, which `selection.offset` counts from the first new row."""
    interpolations = interpolations_of(synthetic, selection.offset, selection.offset + selection.length)
    rows = selection.positions()
    return interpolations if len(rows) == selection.length else interpolations.take(rows)


def _prepare(
    parents: Any, statistics: Statistics, synthetic: Sequence[SyntheticRows], selection: Selection
) -> tuple[Table, Encoded, Interpolations]:
    table = open_table(parents)
    # Which columns are rounded depends on the whole table's bounds, not on the parents'.
    encoded = with_bounds(statistics.schema.encode(table).values, statistics.schema, statistics.bounds)
    return table, encoded, interpolations_for(synthetic, selection).map(table.backend.asarray)


def new_values(parents: Any, statistics: Statistics, synthetic: Sequence[SyntheticRows], selection: Selection) -> Array:
    _, encoded, interpolations = _prepare(parents, statistics, synthetic, selection)
    return build_matrix(encoded, interpolations.source[:0], interpolations)


def new_rows(statistics: Statistics, parents: Any, synthetic: Sequence[SyntheticRows], selection: Selection) -> Any:
    table, encoded, interpolations = _prepare(parents.reset_index(drop=True), statistics, synthetic, selection)
    return build_table(table, encoded, interpolations.source[:0], 0, interpolations)
