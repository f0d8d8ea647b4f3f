"""The fused search: walk the tree with a block of queries, screen tiles in float32, decide survivors in float64.

Each query keeps its k best in a heap with the worst on top. A key is the distance, negated when the farthest rows are
wanted, with NaN as infinity; a lane's score is its screen sum, signed likewise. The worst key sets the limits that a
score, or a box's bound, must meet. `backends/screen.py` shows that no row which belongs in the heap fails them.
"""

from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends.cpu.compiling import inner, kernel, routine
from gpuimb.backends.cpu.exact import EUCLIDEAN, Rule, distance
from gpuimb.backends.cpu.simd import (
    NARROW,
    WIDE,
    first_at_most,
    least,
    load_narrow,
    load_wide,
    maximum,
    minimum,
    multiply_add,
    narrow,
    store,
    total,
    where_greater,
    wide,
)
from gpuimb.backends.cpu.tree import Tree

BLOCK = 128
"""Queries that walk the tree together, so that a tile is fetched once for them all."""
GROUP = 4
"""Queries that share each load of a tile's column."""
NO_ROW = np.iinfo(np.int64).max
_TERMS_BETWEEN_PAUSES = 10**10
_HUGE = float(np.finfo(np.float32).max)

STATE = np.dtype(
    [
        ("limit", np.float32),  # On a lane's score.
        ("tie_limit", np.float32),  # The same, for rows numbered above the worst, which a tie does not admit.
        ("reach", np.float32),  # On a box's bound.
        ("tie_reach", np.float32),
        ("worst_row", np.int64),
        ("exclude", np.int64),
        ("home", np.int64),  # The leaf that is scanned first.
        ("wanted", np.int64),  # The scan ends once this many rows have entered the heap.
        ("margin", np.float64),
        ("divisor", np.float64),  # The most that Gower's can be for this query, or 1.
        ("on_lattice", np.bool_),
    ],
    align=True,
)


class Form(NamedTuple):
    """How to screen a batch: see `Screen` and `Projection`. `cap` is padded as the boxes are."""

    columns: np.ndarray
    n_plain: int
    n_fixed: int
    cap: np.ndarray
    weight: np.ndarray
    floor: np.ndarray
    fixed_weight: float
    unit: float
    slack: float
    farthest: bool
    counting: bool


class Batch(NamedTuple):
    queries: np.ndarray
    coordinates: np.ndarray
    state: np.ndarray
    keys: np.ndarray
    rows: np.ndarray


class Scratch(NamedTuple):
    scores: np.ndarray
    """(GROUP, WIDE)"""
    active: np.ndarray
    stack: np.ndarray
    """(height, 3): a node, the slot that lists its queries, and their count."""
    waiting: np.ndarray
    """(slot, BLOCK) queries"""
    bounds: np.ndarray
    """(slot, BLOCK) their bounds"""


class Search(NamedTuple):
    values: np.ndarray
    rule: Rule
    tree: Tree
    form: Form
    batch: Batch
    scratch: Scratch


@inner
def _set_limits(form: Form, metric: int, state: Any, key: float, row: int) -> None:
    state.worst_row = row
    if key == np.inf:
        # Any row fills an empty place; after that, a NaN distance loses to a NaN with a lower row number.
        state.limit = state.reach = state.tie_reach = np.inf
        state.tie_limit = _HUGE if state.margin < np.inf else np.inf
        return
    exact = abs(key) * state.divisor * form.unit
    slack, margin = (-form.slack, -state.margin) if form.farthest else (form.slack, state.margin)
    reach = exact * (1 + slack) + margin
    if metric == EUCLIDEAN:
        exact, reach = exact * exact, reach * reach if reach > 0 else 0.0
    limit = abs(key) * (1 + slack) if form.n_fixed < len(form.columns) else reach
    if form.farthest:
        state.limit, state.reach, state.tie_reach = -limit, np.inf, np.inf
        state.tie_limit = -exact - 0.5 if state.on_lattice else -limit
    else:
        state.limit, state.reach = limit, reach
        state.tie_reach = -np.inf if key == 0 else exact - 0.5 if state.on_lattice else reach
        state.tie_limit = state.tie_reach if key == 0 or state.on_lattice else limit


@inner
def _before(key: float, row: int, other_key: float, other_row: int) -> bool:
    return (key < other_key) | ((key == other_key) & (row < other_row))


@routine
def _sink(keys: np.ndarray, rows: np.ndarray, size: int, key: float, row: int) -> None:
    """Put an entry in place of the top of a heap."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _before(keys[child], rows[child], keys[child + 1], rows[child + 1]):
            child += 1
        if not _before(key, row, keys[child], rows[child]):
            break
        keys[at], rows[at], at = keys[child], rows[child], child
    keys[at], rows[at] = key, row


@inner
def _decide(search: Search, q: int, tile: int, member: int) -> None:
    """Take a tile's lanes best first, which tightens the limit soonest, until none meets it."""
    form, state, scores, lanes = search.form, search.batch.state[q], search.scratch.scores, search.tree.rows[tile]
    keys, rows = search.batch.keys[q], search.batch.rows[q]
    while True:
        remaining = load_wide(scores, member * WIDE)
        best = least(minimum(remaining, wide(np.inf)))
        lane = first_at_most(remaining, wide(best))
        if lane == WIDE or best > state.limit:
            return
        scores[member, lane], row = np.nan, lanes[lane]
        if row > state.worst_row and best > state.tie_limit:
            if lanes[0] > state.worst_row:
                return
            continue
        if row < 0 or row == state.exclude:
            continue
        key = distance(search.rule, search.batch.queries, q, search.values, row)
        key = np.inf if key != key else -key if form.farthest else key
        if not _before(key, row, keys[0], rows[0]):
            continue
        if form.counting:
            state.wanted -= 1
            if state.wanted == 0:
                state.limit = state.tie_limit = state.reach = state.tie_reach = -np.inf
                return
        else:
            _sink(keys, rows, len(keys), key, row)
            _set_limits(form, search.rule.metric, state, keys[0], rows[0])


@inner
def _add_plain(sums: Any, coordinate: float, column: Any, squared: bool) -> Any:
    difference = wide(coordinate) - column
    return multiply_add(difference, difference, sums) if squared else sums + abs(difference)


@inner
def _add_capped(sums: Any, coordinate: float, column: Any, cap: Any) -> Any:
    return sums + minimum(abs(wide(coordinate) - column), cap)


@inner
def _sum_group(search: Search, tile: int, first: int, last: int, squared: bool) -> None:
    """Screen a tile's fixed columns for the active queries from `first` to `last`, a group at most."""
    form, tiles, active, queries = search.form, search.tree.tiles, search.scratch.active, search.batch.coordinates
    start, qa = tile * tiles.shape[1] * WIDE, queries[active[first]]
    a = b = c = d = wide(0)
    if first == last:
        for at in range(form.n_plain):
            j = form.columns[at]
            a = _add_plain(a, qa[j], load_wide(tiles, start + np.int64(j) * WIDE), squared)
        for at in range(form.n_plain, form.n_fixed):
            j = form.columns[at]
            a = _add_capped(a, qa[j], load_wide(tiles, start + np.int64(j) * WIDE), wide(form.cap[j]))
    else:
        qb, qc, qd = queries[active[first + 1]], queries[active[last - 1]], queries[active[last]]
        if last - first < GROUP - 1:
            qc = qd
        for at in range(form.n_plain):
            j = form.columns[at]
            column = load_wide(tiles, start + np.int64(j) * WIDE)
            a, b = _add_plain(a, qa[j], column, squared), _add_plain(b, qb[j], column, squared)
            c, d = _add_plain(c, qc[j], column, squared), _add_plain(d, qd[j], column, squared)
        for at in range(form.n_plain, form.n_fixed):
            j = form.columns[at]
            column, cap = load_wide(tiles, start + np.int64(j) * WIDE), wide(form.cap[j])
            a, b = _add_capped(a, qa[j], column, cap), _add_capped(b, qb[j], column, cap)
            c, d = _add_capped(c, qc[j], column, cap), _add_capped(d, qd[j], column, cap)
    store(search.scratch.scores, 0, a)
    store(search.scratch.scores, WIDE, b)
    store(search.scratch.scores, 2 * WIDE, c)
    store(search.scratch.scores, 3 * WIDE, d)


@inner
def _mean_with_optional(search: Search, q: int, tile: int, sums: Any) -> Any:
    """Add the columns that count for some pairs only, and bound each pair's mean. It is NaN if none counts."""
    form, tiles, query = search.form, search.tree.tiles, search.batch.coordinates[q]
    counted = wide(form.fixed_weight)
    for at in range(form.n_fixed, len(form.columns)):
        j = form.columns[at]
        if query[j] == query[j]:
            column = load_wide(tiles, (tile * tiles.shape[1] + np.int64(j)) * WIDE)
            floor = wide(form.floor[j] - query[j])
            sums = where_greater(column, floor, _add_capped(sums, query[j], column, wide(form.cap[j])), sums)
            counted = where_greater(column, floor, counted + wide(form.weight[j]), counted)
    margin = wide(search.batch.state[q].margin)
    signed = (wide(0) - sums if form.farthest else sums) - margin
    return where_greater(counted, wide(0), signed / counted, wide(np.inf))


@inner
def _scan_leaf(search: Search, leaf: Any, count: int) -> int:
    form, scores = search.form, search.scratch.scores
    n_tiles = (leaf.stop - leaf.start + WIDE - 1) // WIDE
    for tile in range(leaf.tile, leaf.tile + n_tiles):
        first_row = search.tree.rows[tile, 0]
        for first in range(0, count, GROUP):
            size = GROUP if count - first > GROUP else count - first
            if search.rule.metric == EUCLIDEAN:
                _sum_group(search, tile, first, first + size - 1, True)
            else:
                _sum_group(search, tile, first, first + size - 1, False)
            for member in range(size):
                q = np.int64(search.scratch.active[first + member])
                state, found = search.batch.state[q], load_wide(scores, member * WIDE)
                if form.n_fixed < len(form.columns):
                    found = _mean_with_optional(search, q, tile, found)
                elif form.farthest:
                    found = wide(0) - found
                limit = state.tie_limit if first_row > state.worst_row else state.limit
                if first_at_most(found, wide(limit)) < WIDE:
                    store(scores, member * WIDE, found)
                    _decide(search, q, tile, member)
    return n_tiles * count


@inner
def _box_bounds(search: Search, q: int, left: int) -> tuple[np.float32, np.float32]:
    """The least screen sum of any row under a node, and under its sibling."""
    boxes, width = search.tree.boxes, search.tree.boxes.shape[2]
    a = b = narrow(0)
    for j in range(0, width, NARROW):
        query, cap = load_narrow(search.batch.coordinates, q * width + j), load_narrow(search.form.cap, j)
        at = 2 * left * width + j
        x = maximum(load_narrow(boxes, at) - query, query - load_narrow(boxes, at + width))
        y = maximum(load_narrow(boxes, at + 2 * width) - query, query - load_narrow(boxes, at + 3 * width))
        x, y = minimum(maximum(x, narrow(0)), cap), minimum(maximum(y, narrow(0)), cap)
        a, b = (multiply_add(x, x, a), multiply_add(y, y, b)) if search.rule.metric == EUCLIDEAN else (a + x, b + y)
    return total(a), total(b)


@inner
def _reaches(state: Any, bound: float, first_row: int) -> bool:
    return bound <= (state.tie_reach if first_row > state.worst_row else state.reach)


@inner
def _branch(search: Search, left: int, count: int, top: int) -> None:
    """Push a node's children, each with the active queries that reach it, and the one most of them prefer on top."""
    stack, waiting, bounds = search.scratch.stack, search.scratch.waiting, search.scratch.bounds
    left_slot, right_slot = stack[top, 1], stack[top + 1, 1]
    left_first, right_first = search.tree.nodes[left].first_row, search.tree.nodes[left + 1].first_row
    n_left = n_right = np.uint64(0)
    lean = np.float32(0)
    for i in range(count):
        q = search.scratch.active[i]
        a, b = _box_bounds(search, np.int64(q), left)
        waiting[left_slot, n_left], bounds[left_slot, n_left] = q, a
        waiting[right_slot, n_right], bounds[right_slot, n_right] = q, b
        n_left += np.uint64(_reaches(search.batch.state[q], a, left_first))
        n_right += np.uint64(_reaches(search.batch.state[q], b, right_first))
        lean += b - a
    left_at, right_at = (top + 1, top) if (lean >= 0) != search.form.farthest else (top, top + 1)
    stack[left_at, 0], stack[left_at, 1], stack[left_at, 2] = left, left_slot, n_left
    stack[right_at, 0], stack[right_at, 1], stack[right_at, 2] = left + 1, right_slot, n_right


@inner
def _walk(search: Search, start: int, stop: int) -> int:
    """Search for a block of queries: each in its home leaf, for a first limit, and then all from the root down."""
    scratch, states, nodes = search.scratch, search.batch.state, search.tree.nodes
    stack, active = scratch.stack, scratch.active
    for slot in range(len(stack)):
        stack[slot, 1] = slot
    for q in range(start, stop):
        scratch.waiting[0, q - start], scratch.bounds[0, q - start] = q, 0
        _set_limits(search.form, search.rule.metric, states[q], search.batch.keys[q, 0], search.batch.rows[q, 0])
    stack[0, 0], stack[0, 2] = 0, stop - start
    height, homeless, work = 1, stop if search.form.farthest else start, 0
    while height:
        count = 0
        if homeless < stop:
            at = states[homeless].home
            while homeless < stop and states[homeless].home == at:
                active[count] = homeless
                count, homeless = count + 1, homeless + 1
        else:
            height -= 1
            at, slot = stack[height, 0], stack[height, 1]
            for i in range(stack[height, 2]):
                waiter = scratch.waiting[slot, i]
                state, active[np.uint64(count)] = states[waiter], waiter
                count += _reaches(state, scratch.bounds[slot, i], nodes[at].first_row) & (state.home != at)
        if count and nodes[at].child:
            _branch(search, nodes[at].child, count, height)
            height += 2
        elif count:
            work += _scan_leaf(search, nodes[at], count)
    return work


@kernel
def scan(
    values: np.ndarray, rule: Rule, tree: Tree, form: Form, batch: Batch, scratch: Scratch, start: int, block: int
) -> int:
    """Search for the queries from `start` on, sorting each heap. Pauses now and then, and says where."""
    search, terms = Search(values, rule, tree, form, batch, scratch), 0
    while start < len(batch.state) and terms < _TERMS_BETWEEN_PAUSES:
        stop = start + block if start + block < len(batch.state) else len(batch.state)
        terms += _walk(search, start, stop) * WIDE * values.shape[1]
        for q in range(start, stop):
            keys, rows = batch.keys[q], batch.rows[q]
            for size in range(len(keys) - 1, 0, -1):
                key, row, keys[size], rows[size] = keys[size], rows[size], keys[0], rows[0]
                _sink(keys, rows, size, key, row)
        start = stop
    return start
