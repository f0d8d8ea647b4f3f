"""Find the indicator columns that together encode one variable, so that a new row takes them from one parent."""

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.tables import Column, Schema
from gpuimb.tables.levels import Levels


def one_hot_groups(schema: Schema, values: Array) -> list[list[int]]:
    """Groups of encoded columns, each of two or more indicators, in which none of these rows sets two together.

    Names and order play no part in keeping a variable whole. Two variables may come as one group, which is harmless.
    """
    backend = backend_of(values)
    xp = backend.xp
    binary = backend.to_host(((values == 0) | (values == 1) | xp.isnan(values)).all(axis=0))
    ones = np.array([_code_of_one(column) for column in schema.measured])
    columns = np.flatnonzero(binary & ~np.isnan(ones))
    cells = backend.to_host(values[:, backend.asarray(columns)])
    hot = cells == ones[columns]
    complete = ~np.isnan(cells)
    groups = []
    for component in _exclusive_components(hot):
        rows = complete[:, component].all(axis=1)
        groups += [columns[component[run]].tolist() for run in _one_hot_runs(hot[:, component][rows])]
    return [group for group in groups if len(group) > 1]


def _code_of_one(column: Column) -> float:
    """The encoded value of 1 or True, or NaN for a column that cannot be an indicator."""
    if column.levels is None:
        return 1.0 if column.origin is None else np.nan
    if len(column.levels) > 2:
        return np.nan
    codes = column.levels.codes_of(Levels.of([False, True]))
    return float(codes[1]) if (codes < len(column.levels)).sum() == len(column.levels) else np.nan


def _exclusive_components(hot: np.ndarray) -> list[np.ndarray]:
    """The connected components of the graph that joins two columns if both are set somewhere, but never together."""
    unvisited: Array = hot.any(axis=0)
    components = []
    while unvisited.any():
        component = [int(unvisited.argmax())]
        unvisited[component[0]] = False
        for column in component:
            joined = unvisited & ~hot[hot[:, column]].any(axis=0)
            component.extend(np.flatnonzero(joined).tolist())
            unvisited &= ~joined
        components.append(np.sort(component))
    return components


def _one_hot_runs(hot: np.ndarray) -> list[slice]:
    """Cut the columns into runs that each have exactly one set in every row, or else leave them as one.

    This parts two variables that were joined only because a rare level of each never meet.
    """
    runs = []
    start = 0
    total = np.zeros(len(hot), dtype=np.int64)
    for column in range(hot.shape[1]):
        total += hot[:, column]
        if len(hot) and (total == 1).all():
            runs.append(slice(start, column + 1))
            start = column + 1
            total[:] = 0
    return runs if start == hot.shape[1] else [slice(None)]
