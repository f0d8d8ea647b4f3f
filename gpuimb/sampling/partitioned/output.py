"""Carry out a plan lazily: real rows stay in their partitions, and copies and new rows get partitions of their own."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuimb.distributed.cluster import shared, task
from gpuimb.distributed.partitions import Selection
from gpuimb.sampling.interpolations import SyntheticRows, repeat_positions
from gpuimb.sampling.partitioned import parents
from gpuimb.sampling.partitioned.dataset import PartitionedTable
from gpuimb.sampling.plan import Plan
from gpuimb.tables.pandas import fresh_labels


def _copies(rows: Any, counts: np.ndarray, start: int, stop: int) -> Any:
    return rows.take(repeat_positions(counts, start, stop))


def of_sources(rows: Any, synthetic: Sequence[SyntheticRows], selection: Selection) -> Any:
    """New rows' labels or weights, which are their sources'."""
    return rows.take(parents.interpolations_for(synthetic, selection).source)


def _labelled(part: Any, index: pd.Index, start: int) -> Any:
    part = part.copy(deep=False)
    part.index = fresh_labels(index, start, start + len(part))
    return part


class Source(NamedTuple):
    """A collection's partitions, and the index labels that fresh ones must avoid."""

    parts: list[Any]
    index: pd.Index


def rebuild(
    table: PartitionedTable, source: Source, plan: Plan, make: Callable[[Any, Any, Selection], Any]
) -> list[Any]:
    """Tasks for the output's partitions. `make` gives a task for some new rows, given their parents."""
    edges, counts = table.edges, plan.counts
    out = [
        task(parents.take_rows, part, Selection.of(counts[start:stop] > 0, 0))
        for part, start, stop in zip(source.parts, edges[:-1], edges[1:], strict=True)
    ]
    repeated = np.flatnonzero(counts[: plan.n_real] > 1)
    n_fresh = 0
    if len(repeated):
        rows = parents.gather(source.parts, edges, repeated)
        extra = counts[repeated] - 1
        n_fresh = int(extra.sum())
        cuts = table.new_edges(n_fresh).tolist()
        sent = shared(extra)
        for start, stop in pairwise(cuts):
            out.append(task(_labelled, task(_copies, rows, sent, start, stop), source.index, start))
    if plan.synthetic:
        needed, synthetic = parents.renumber(plan.synthetic)
        rows = parents.gather(source.parts, edges, needed)
        sent = shared(synthetic)
        stays = counts[plan.n_real :] > 0
        cuts = table.new_edges(len(stays)).tolist()
        for start, stop in pairwise(cuts):
            if n_kept := int(stays[start:stop].sum()):
                out.append(
                    task(_labelled, make(rows, sent, Selection.of(stays[start:stop], start)), source.index, n_fresh)
                )
                n_fresh += n_kept
    return out
