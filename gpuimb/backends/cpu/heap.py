"""Decide in float64 the rows that pass the screen.

Each query keeps its k best in a heap with the worst on top. A key is the distance, negated when the farthest rows are
wanted, with NaN as infinity; a lane's score is its screen sum, signed likewise. The worst key sets the limits that a
score, or a box's bound, must meet. `backends/screen.py` shows that no row which belongs in the heap fails them.
A `row` here has its priority among ties in its high bits: see `backends/ties.py`.
"""

import math
from typing import Any

import numpy as np

from gpuimb.backends.cpu.code_sums import GROUP
from gpuimb.backends.cpu.compiling import inner, routine
from gpuimb.backends.cpu.exact import EUCLIDEAN, distance
from gpuimb.backends.cpu.simd import (
    WIDE,
    first_at_most,
    least,
    load_wide,
    minimum,
    store,
    where_greater,
    wide,
)
from gpuimb.backends.cpu.state import Form, Search
from gpuimb.backends.grid import LARGEST_SUM
from gpuimb.backends.metric import NOMINAL
from gpuimb.backends.ties import ROW_MASK

_HUGE = float(np.finfo(np.float32).max)
_TWINS_COST = 4
"""A look for twins costs about as much as to measure this many rows. Near-duplicates tie in float32, yet have none."""


@inner
def _code_limit(form: Form, metric: int, state: Any, reach: float) -> np.int32:
    """A reach on the screen's sums, as a limit on the codes': see `backends/grid.py`."""
    if reach < 0 and not form.farthest:
        return np.int32(-LARGEST_SUM)
    steps = (math.sqrt(reach) if metric == EUCLIDEAN else reach) * form.rate + state.code_error
    steps = steps if steps > 0 else 0.0
    limit = (steps * steps / 2 if metric == EUCLIDEAN else steps) + state.code_offset
    limit = np.floor(limit) if limit < LARGEST_SUM else LARGEST_SUM - 1.0
    return np.int32(-limit if form.farthest else limit)


@inner
def set_limits(form: Form, metric: int, state: Any, key: float, row: int) -> None:
    state.worst_row = row
    if key == np.inf:
        # Any row fills an empty place; after that, a NaN distance loses to a NaN in a lower row.
        state.limit = state.reach = state.tie_reach = np.inf
        state.tie_limit = _HUGE if state.margin < np.inf else np.inf
        state.code_limit = state.code_tie_limit = LARGEST_SUM - 1
        return
    exact = abs(key) * state.divisor * form.unit
    slack, margin = (-form.slack, -state.margin) if form.farthest else (form.slack, state.margin)
    reach = exact * (1 + slack) + margin
    reach = reach if reach > 0 else 0.0  # For the farthest rows, an infinite margin may have made it NaN.
    if metric == EUCLIDEAN:
        exact = exact * exact
        reach = reach * reach
    limit = abs(key) * (1 + slack) if form.n_fixed < len(form.columns) else reach
    if form.farthest:
        state.limit = -limit
        state.reach = np.inf
        state.tie_reach = np.inf
        state.tie_limit = -exact - 0.5 if state.on_lattice else -limit
    else:
        state.limit, state.reach = limit, reach
        state.tie_reach = -np.inf if key == 0 else exact - 0.5 if state.on_lattice else reach
        state.tie_limit = state.tie_reach if key == 0 or state.on_lattice else limit
    if form.rate:
        state.code_limit = _code_limit(form, metric, state, reach)
        tie_reach = np.float64(-state.tie_limit if form.farthest else state.tie_reach)
        state.code_tie_limit = _code_limit(form, metric, state, tie_reach)


@inner
def _before(key: float, row: int, other_key: float, other_row: int) -> bool:
    return (key < other_key) | ((key == other_key) & (row < other_row))


@routine
def sink(keys: np.ndarray, rows: np.ndarray, size: int, key: float, row: int) -> None:
    """Put an entry in place of the top of a heap."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _before(keys[child], rows[child], keys[child + 1], rows[child + 1]):
            child += 1
        if not _before(key, row, keys[child], rows[child]):
            break
        keys[at] = keys[child]
        rows[at] = rows[child]
        at = child
    keys[at], rows[at] = key, row


@inner
def sort_heap(keys: np.ndarray, rows: np.ndarray) -> None:
    for size in range(len(keys) - 1, 0, -1):
        key = keys[size]
        row = rows[size]
        keys[size] = keys[0]
        rows[size] = rows[0]
        sink(keys, rows, size, key, row)


@inner
def offer(search: Search, q: int, row: int) -> bool:
    """Measure a row in float64, and keep or count it if it ranks before the query's worst.

    Return whether it was turned down.
    """
    form = search.form
    state = search.batch.state[q]
    keys, rows = search.batch.keys[q], search.batch.rows[q]
    if row & ROW_MASK == state.exclude:
        return False
    key = distance(search.rule, search.batch.queries, q, search.values, row & ROW_MASK)
    key = np.inf if key != key else -key if form.farthest else key
    if not _before(key, row, keys[0], rows[0]):
        return True
    if form.counting:
        state.wanted -= 1
        if state.wanted == 0:
            state.limit = state.tie_limit = state.reach = state.tie_reach = -np.inf
            state.code_limit = state.code_tie_limit = -LARGEST_SUM
    else:
        sink(keys, rows, len(keys), key, row)
        set_limits(form, search.rule.metric, state, keys[0], rows[0])
    return False


@inner
def _drop_twins(search: Search, q: int, tile: int, member: int, lane: int) -> int:
    """Drop the lanes that lose a tie with the worst row, and have the same terms as a lane that was turned down.

    Rows that differ only in an identifier tie exactly, by the thousand, and no bound can tell them from the worst.
    Return how many were dropped.
    """
    tiles = search.tree.tiles
    scores = search.scratch.scores
    lanes = search.tree.rows[tile]
    apart = wide(0)
    for j in search.form.columns:
        column = load_wide(tiles, (tile * tiles.shape[1] + np.int64(j)) * WIDE)
        own, query = tiles[tile, j, lane], search.batch.coordinates[q, j]
        if search.rule.kinds[j] == NOMINAL and abs(own - query) > 0:
            apart = where_greater(abs(column - wide(query)), wide(0), apart, wide(1))
        else:
            apart = apart + abs(column - wide(own))
    store(scores, GROUP * WIDE, apart)
    for j in search.form.merging:
        value = search.values[lanes[lane] & ROW_MASK, j]
        for other in range(WIDE):
            if scores[GROUP, other] == 0 and lanes[other] >= 0:
                scores[GROUP, other] = search.values[lanes[other] & ROW_MASK, j] != value
    worst_row = search.batch.state[q].worst_row
    own_scores, distances = scores[member], scores[GROUP]
    dropped = 0
    for other in range(WIDE):
        is_twin = (distances[other] == 0) & (lanes[other] > worst_row)
        dropped += is_twin & (own_scores[other] == own_scores[other])
        own_scores[other] = np.float32(np.nan) if is_twin else own_scores[other]
    return dropped


@inner
def decide(search: Search, q: int, tile: int, member: int) -> None:
    """Take a tile's lanes best first, which tightens the limit soonest, until none meets it."""
    state = search.batch.state[q]
    scores = search.scratch.scores
    lanes = search.tree.rows[tile]
    credit = _TWINS_COST
    while True:
        remaining = load_wide(scores, member * WIDE)
        best = least(minimum(remaining, wide(np.inf)))
        lane = first_at_most(remaining, wide(best))
        if lane == WIDE or best > state.limit:
            return
        scores[member, lane] = np.nan
        row = lanes[lane]
        if row > state.worst_row and best > state.tie_limit:
            if lanes[0] > state.worst_row:
                return
            continue
        if row < 0 or not offer(search, q, row) or credit <= 0:
            continue
        if first_at_most(load_wide(scores, member * WIDE), wide(best)) < WIDE and state.margin < np.inf:
            credit += _drop_twins(search, q, tile, member, lane) - _TWINS_COST
