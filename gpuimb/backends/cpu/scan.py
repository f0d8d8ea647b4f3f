"""The fused search: walk the tree with a block of queries, screen in bytes and float32, and decide in float64."""

from typing import Any

import numpy as np

from gpuimb.backends.cpu.code_scan import screen_by_codes, take_passed, tile_list
from gpuimb.backends.cpu.code_sums import GROUP
from gpuimb.backends.cpu.codes import Codes
from gpuimb.backends.cpu.compiling import inner, kernel
from gpuimb.backends.cpu.exact import Rule
from gpuimb.backends.cpu.heap import decide, set_limits, sort_heap
from gpuimb.backends.cpu.simd import (
    WIDE,
    any_at_most,
    load_wide,
    narrow,
    store,
    wide,
)
from gpuimb.backends.cpu.state import QUERIES_IN_CACHE, Batch, Form, Scratch, Search
from gpuimb.backends.cpu.sums import box_bounds, mean_with_optional, screen_group
from gpuimb.backends.cpu.tree import Axes, Tree

_CELLS_BETWEEN_PAUSES = 3 * 10**9
"""Cells of rows brought to queries, with a branch counted as a leaf: some hundredths of a second."""
RUN_TILES = 2560 // WIDE
"""The most tiles that are scanned as one, where the boxes within them would skip too few. No leaf has more."""
_BOX_COST = 128 / WIDE
"""Of a query at a branch, in tiles screened by their codes."""
_BOX_RETRY = 1 / 128
_NEXT_DOOR = 1 / 64
"""The share of its reach that a query covers in its first round, or half of a column's share if that is less."""


@inner
def _scan_tile(search: Search, tile: int, start: int, stop: int) -> None:
    form = search.form
    scores = search.scratch.scores
    first_row = search.tree.rows[tile, 0]
    for first in range(start, stop, GROUP):
        size = GROUP if stop - first > GROUP else stop - first
        if not screen_group(search, tile, first, first + size - 1):
            continue
        for member in range(size):
            q = np.int64(search.scratch.active[first + member])
            state = search.batch.state[q]
            found = load_wide(scores, member * WIDE)
            if form.n_fixed < len(form.columns):
                found = mean_with_optional(search, q, tile, found)
            elif form.farthest:
                found = wide(0) - found
            if any_at_most(found, narrow(state.tie_limit if first_row > state.worst_row else state.limit)):
                store(scores, member * WIDE, found)
                decide(search, q, tile, member)


@inner
def _reaches(state: Any, bound: float, first_row: int) -> bool:
    return (bound <= (state.tie_reach if first_row > state.worst_row else state.reach)) & (bound <= state.ceiling)


@inner
def _is_run(search: Search, node: Any) -> bool:
    """Whether a node could be scanned as one. In the last round, no leaf under it is kept for later."""
    return (search.form.rate > 0) & (search.scratch.walk[0].rounds == 0) & (node.end_tile - node.tile <= RUN_TILES)


@inner
def _branch(search: Search, node: Any, count: int) -> None:
    """Push a node's children, each with the queries that reach it, and the one most of them prefer on top."""
    walk = search.scratch.walk[0]
    top = walk.height
    left = node.child
    stack, waiting, bounds = search.scratch.stack, search.scratch.waiting, search.scratch.bounds
    left_slot, right_slot = stack[top, 1], stack[top + 1, 1]
    left_node, right_node = search.tree.nodes[left], search.tree.nodes[left + 1]
    left_first, right_first = left_node.first_row, right_node.first_row
    n_left = n_right = np.uint64(0)
    lean = np.float32(0)
    for i in range(count):
        q = search.scratch.branching[i]
        a, b = box_bounds(search, np.int64(q), left)
        waiting[left_slot, n_left], bounds[left_slot, n_left] = q, a
        waiting[right_slot, n_right], bounds[right_slot, n_right] = q, b
        n_left += np.uint64(_reaches(search.batch.state[q], a, left_first))
        n_right += np.uint64(_reaches(search.batch.state[q], b, right_first))
        lean += b - a
    left_at, right_at = (top + 1, top) if (lean >= 0) != search.form.farthest else (top, top + 1)
    stack[left_at, 0], stack[left_at, 1], stack[left_at, 2] = left, left_slot, n_left
    stack[right_at, 0] = left + 1
    stack[right_at, 1] = right_slot
    stack[right_at, 2] = n_right
    walk.height += 2
    if _is_run(search, node):
        saved = (count - np.int64(n_left)) * (left_node.end_tile - left_node.tile)
        saved += (count - np.int64(n_right)) * (right_node.end_tile - right_node.tile)
        credit = walk.box_credit + saved - count * _BOX_COST
        most = len(search.batch.state) * RUN_TILES
        walk.box_credit = credit if credit < most else most


@inner
def _begin(search: Search, walk: Any) -> None:
    batch = search.batch
    walk.begun = True
    walk.housed = len(batch.state) if search.form.farthest else 0
    for q in range(len(batch.state)):
        batch.state[q].ceiling = -1
        set_limits(search.form, search.rule.metric, batch.state[q], batch.keys[q, 0], batch.rows[q, 0])


@inner
def _start_round(search: Search, walk: Any) -> None:
    """Put the root on the stack, with the queries that have anything left to look for."""
    scratch = search.scratch
    walk.height = 1
    walk.rounds -= 1
    count = 0
    next_door = 0.5 / search.values.shape[1]
    next_door = next_door if next_door < _NEXT_DOOR else _NEXT_DOOR
    for q in range(len(search.batch.state)):
        state = search.batch.state[q]
        state.floor = state.ceiling
        state.ceiling = state.reach * next_door if walk.rounds else np.inf
        scratch.waiting[0, count] = q
        scratch.bounds[0, count] = 0
        count += state.reach > state.floor
    for slot in range(len(scratch.stack)):
        scratch.stack[slot, 1] = slot
    scratch.stack[0, 0] = 0
    scratch.stack[0, 2] = count


@inner
def _next_home(search: Search, walk: Any) -> tuple[int, int, int]:
    """Make active the next run of queries that share a home leaf."""
    states = search.batch.state
    at = states[walk.housed].home
    first = walk.housed
    while walk.housed < len(states) and states[walk.housed].home == at:
        search.scratch.active[walk.housed - first] = walk.housed
        walk.housed += 1
    return at, walk.housed - first, 0


@inner
def _pop(search: Search, walk: Any) -> tuple[int, int, int]:
    """The node on top of the stack, how many of its queries are to scan it, and how many go on to its children."""
    scratch = search.scratch
    walk.height -= 1
    at, slot = scratch.stack[walk.height, 0], scratch.stack[walk.height, 1]
    node = search.tree.nodes[at]
    is_leaf = node.child == 0
    as_one = _is_run(search, node) & (walk.box_credit < 0)
    n_active = n_branching = np.uint64(0)
    for i in range(scratch.stack[walk.height, 2]):
        q, bound = scratch.waiting[slot, i], scratch.bounds[slot, i]
        state = search.batch.state[q]
        reaches = _reaches(state, bound, node.first_row)
        if is_leaf or as_one:
            unvisited = (bound > state.floor) & ((state.home_tile < node.tile) | (state.home_tile >= node.end_tile))
            scans = reaches & unvisited & (is_leaf | (state.credit > 0))
            scratch.active[n_active] = q
            n_active += np.uint64(scans)
            reaches &= not (scans | is_leaf)
        scratch.branching[n_branching] = q
        n_branching += np.uint64(reaches)
    if not is_leaf:
        walk.box_credit += n_active * _BOX_RETRY * (node.end_tile - node.tile)
    return at, int(np.int64(n_active)), int(np.int64(n_branching))


@kernel
def scan(
    values: np.ndarray, rule: Rule, axes: Axes, tree: Tree, codes: Codes, form: Form, batch: Batch, scratch: Scratch
) -> bool:
    """Search for a batch, and sort each heap. It pauses now and then, returning False: call it again to go on.

    Each query visits its home leaf, for a first limit, and then all walk down from the root together, so that a tile is
    fetched once for them all. With many columns, a first round takes only the leaves next door: a close neighbour just
    across an early cut would otherwise be met last, after a walk that could skip nothing.
    """
    search = Search(values, rule, axes, tree, codes, form, batch, scratch)
    walk = scratch.walk[0]
    cells = 0
    if not walk.begun:
        _begin(search, walk)
    while walk.height or walk.rounds:
        if cells > _CELLS_BETWEEN_PAUSES:
            return False
        if walk.housed < len(batch.state):
            at, n_active, n_branching = _next_home(search, walk)
        else:
            if not walk.height:
                _start_round(search, walk)
            at, n_active, n_branching = _pop(search, walk)
        node = tree.nodes[at]
        if n_branching:
            _branch(search, node, n_branching)
        for start in range(0, n_active, QUERIES_IN_CACHE):
            first = start
            stop = start + QUERIES_IN_CACHE if n_active - start > QUERIES_IN_CACHE else n_active
            if form.rate:
                take_passed(search, screen_by_codes(search, node, first, stop))
            for tile in range(node.tile, node.end_tile):
                if form.rate:
                    first = tile_list(search, tile - node.tile)
                    stop = first + scratch.listed[tile - node.tile]
                _scan_tile(search, tile, first, stop)
        cells += (256 * n_branching + n_active * (node.stop - node.start)) * values.shape[1]
    for q in range(len(batch.state)):
        sort_heap(batch.keys[q], batch.rows[q])
    return True
