"""Read a table of neighbours."""

import numpy as np

from gpuimb.backends import Array, Neighbours, backend_of


def neighbour_table(rows: Array, found: Neighbours) -> dict[str, Array]:
    """The columns of the "neighbors" table that a user can ask for."""
    rank = np.arange(1, found.rows.shape[1] + 1)
    return {"row": rows[:, None], "rank": rank, "neighbor": found.rows, "distance": found.distances}


def commonest(values: Array) -> Array:
    """The position in each row of its commonest value; the first, if several are tied. NaN is a value."""
    xp = backend_of(values).xp
    values = xp.where(xp.isnan(values), -1, values) if values.dtype.kind == "f" else values
    support = xp.zeros(values.shape, dtype=np.int32)
    for j in range(values.shape[1]):
        support += values == values[:, j : j + 1]
    return support.argmax(axis=1)


def winning_class(codes: Array) -> Array:
    """The commonest class in each row; the lowest, if several are tied."""
    xp = backend_of(codes).xp
    ordered = xp.sort(codes, axis=1)
    return ordered[xp.arange(len(ordered)), commonest(ordered)]


def join_tables(tables: list[dict[str, Array]]) -> dict[str, Array]:
    """Stack the classes' tables. A column that is the same for every row, as `rank` is, is kept once."""
    if len(tables) == 1:
        return tables[0]
    xp = backend_of(tables[0]["row"]).xp
    return {
        name: column if name == "rank" else xp.concatenate([table[name] for table in tables])
        for name, column in tables[0].items()
    }
