"""Gather the few rows that new rows and copies are made from, and make those on the workers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.distributed.cluster import fold, join_frames, task
from gpuimb.distributed.partitions import Selection, selections
from gpuimb.distributed.survey import Survey
from gpuimb.sampling.recipes import Recipes, SyntheticRows, recipes_of
from gpuimb.sampling.synthesis import build_matrix, build_table
from gpuimb.tables import Encoded, Table, open_table
from gpuimb.tables.encoded import with_bounds


def take_rows(part: Any, selection: Selection) -> Any:
    rows = selection.positions(len(part))
    return part if len(rows) == len(part) else part.take(rows)


def gather(parts: list[Any], edges: np.ndarray, rows: np.ndarray) -> Any:
    """A task for these ascending rows of a collection, as one frame or series."""
    return fold(join_frames, [task(take_rows, parts[i], some) for i, some in selections(edges, rows)])


def renumber(synthetic: Sequence[SyntheticRows]) -> tuple[np.ndarray, list[SyntheticRows]]:
    """The parents of synthetic rows, and their recipes in terms of positions among those."""
    rows = np.unique(
        np.concatenate([part.ravel() for of_class in synthetic for part in (of_class.members, of_class.toward)])
    )

    def among(numbers: Array) -> Array:
        return None if numbers is None else np.searchsorted(rows, numbers).astype(np.min_scalar_type(len(rows)))

    return rows, [
        b._replace(members=among(b.members), toward=among(b.toward), voters=among(b.voters)) for b in synthetic
    ]


def recipes_for(synthetic: Sequence[SyntheticRows], selection: Selection) -> Recipes:
    """The recipes of some of a run of new rows, which `selection.offset` counts from the first new row."""
    recipes = recipes_of(synthetic, selection.offset, selection.offset + selection.length)
    rows = selection.positions()
    return recipes if len(rows) == selection.length else recipes.take(rows)


def _prepare(
    parents: Any, survey: Survey, synthetic: Sequence[SyntheticRows], selection: Selection
) -> tuple[Table, Encoded, Recipes]:
    table = open_table(parents)
    # Which columns are rounded depends on the whole table's bounds, not on the parents'.
    encoded = with_bounds(survey.schema.encode(table).values, survey.schema, survey.bounds)
    source, neighbor, step, voters = recipes_for(synthetic, selection)
    put = table.backend.asarray
    return table, encoded, Recipes(put(source), put(neighbor), put(step), None if voters is None else put(voters))


def new_values(parents: Any, survey: Survey, synthetic: Sequence[SyntheticRows], selection: Selection) -> Array:
    _, encoded, recipes = _prepare(parents, survey, synthetic, selection)
    return build_matrix(encoded, recipes.source[:0], recipes)


def new_rows(survey: Survey, parents: Any, synthetic: Sequence[SyntheticRows], selection: Selection) -> Any:
    table, encoded, recipes = _prepare(parents.reset_index(drop=True), survey, synthetic, selection)
    return build_table(table, encoded, recipes.source[:0], 0, recipes)
