"""The matrix of Gower distances."""

from functools import partial
from typing import Any

from gpuimb.backends import Array, Backend, Device, Metric, select_backend
from gpuimb.backends.estimates import Job, core_seconds
from gpuimb.backends.memory import require_memory
from gpuimb.backends.threads import thread_count, thread_limit
from gpuimb.neighbors.space import Space
from gpuimb.tables import Schema, Table, open_table

_LARGEST_BLOCK = 1 << 30
_SLOWEST_TERM_SECONDS = 1e-8
_TIMED_ROWS = 512


def gower_distances(
    X: Any,
    Y: Any = None,
    column_kinds: Any = None,
    column_weights: Any = None,
    device: Device = "auto",
    *,
    missing: str = "skip",
    n_jobs: int | None = None,
) -> Array:
    """Gower's distance between the rows of tables of any column types.

    It is the weighted mean, over the columns that both rows have, of a difference from 0 to 1: for numbers, dates and
    ordered categories the absolute difference as a share of the column's range, and otherwise whether they differ.

    Parameters
    ----------
    X : table
        NumPy, CuPy, pandas, Polars, Arrow or cuDF.
    Y : table, optional
        By default X. Ranges are taken over both tables, and a frame's columns are matched by name.
    column_kinds : dict or list, optional
        For any column, one of "numeric", "nominal", "ordinal", "rank" (for heavy tails), "asymmetric" (two zeros do
        not count as alike) and "ignore"; or its levels from low to high. The rest are inferred from their types.
    column_weights : dict or list, optional
        1 where not given.
    device : {"auto", "cpu", "gpu"}, default "auto"
    missing : {"skip", "distinct"}, default "skip"
        Leave a column out for a pair that has a missing value in it; or let a missing value differ by 0 from another,
        and by 1 from any value.
    n_jobs : int, optional
        CPU threads. The default is every core.

    Returns
    -------
    array of shape (rows of X, rows of Y)
        Float64, on X's device. NaN for a pair with no column in common.

    Examples
    --------
    >>> import gpuimb as gi, pandas as pd
    >>> gi.gower_distances(pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Oslo", None]}))
    array([[0.   , 0.125, 1.   ],
           [0.125, 0.   , 0.75 ],
           [1.   , 0.75 , 0.   ]])
    """
    with thread_limit(n_jobs):
        tables = [open_table(X)] if Y is None else [open_table(X), open_table(Y, "Y")]
        return _distances(tables, column_kinds, column_weights, device, missing)


def _distances(tables: list[Table], column_kinds: Any, column_weights: Any, device: str, missing: str) -> Array:
    home, n, m = tables[0].backend, tables[0].n_rows, tables[-1].n_rows
    require_memory(home, 8 * n * m, f"A matrix of {n:,} x {m:,} distances", "Use NearestNeighbors, which holds none.")
    schema = (
        Schema.fit(tables[0], column_kinds) if len(tables) == 1 else Schema.fit_both(tables[0], tables[1], column_kinds)
    )
    encoded = [schema.encode(table) for table in tables]
    space = Space.fit(encoded, "gower", column_weights, missing)
    placed = [space.place(table) for table in encoded]
    queries, values = placed[0], placed[-1]
    moved = queries.nbytes + values.nbytes + 8 * n * m
    most_seconds = n * m * queries.shape[1] * _SLOWEST_TERM_SECONDS
    job = Job(partial(_takes_longer, home, queries, values, space.metric), thread_count(None), moved, most_seconds)
    backend = select_backend(device, queries, job)
    with backend.pooled():
        if backend.name == home.name:
            distances = backend.distances(queries, backend.asarray(values), space.metric)
        else:
            distances = _in_blocks(backend, home, queries, values, space.metric)
    if len(tables) == 1:
        distances.reshape(-1)[:: n + 1] = 0
    return distances


def _takes_longer(cpu: Backend, queries: Array, values: Array, metric: Metric, seconds: float) -> bool:
    """Whether one core would need more than `seconds`, from the time of a corner of the matrix."""
    pairs = len(queries) * len(values)
    corner = cpu.asarray(queries[:_TIMED_ROWS]), cpu.asarray(values[:_TIMED_ROWS])
    cpu.distances(corner[0][:1], corner[1], metric)  # The first call loads the kernel.
    share = len(corner[0]) * len(corner[1]) / pairs
    return core_seconds(lambda: cpu.distances(*corner, metric)) / share > seconds


def _in_blocks(backend: Backend, home: Backend, queries: Array, values: Array, metric: Metric) -> Array:
    """Compute on one device and collect on another, in blocks that the first has room for."""
    distances = home.xp.empty((len(queries), len(values)))
    room = min(_LARGEST_BLOCK, backend.free_memory() // 8)
    width = min(len(values), max(1, room // (8 * values.shape[1])))
    height = max(1, room // (8 * (width + values.shape[1])))
    for column in range(0, len(values), width):
        there = backend.asarray(values[column : column + width])
        for row in range(0, len(queries), height):
            block = backend.distances(backend.asarray(queries[row : row + height]), there, metric)
            distances[row : row + height, column : column + width] = home.asarray(block)
    return distances
