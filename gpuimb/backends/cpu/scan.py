"""The fused search: walk the tree with a block of queries, screen tiles in float32, decide survivors in float64."""

from typing import Any

import numpy as np

from gpuimb.backends.cpu.compiling import inner, kernel
from gpuimb.backends.cpu.exact import Rule
from gpuimb.backends.cpu.heap import decide, set_limits, sink
from gpuimb.backends.cpu.simd import (
    WIDE,
    any_at_most,
    load_wide,
    narrow,
    store,
    wide,
)
from gpuimb.backends.cpu.state import GROUP, Batch, Form, Scratch, Search
from gpuimb.backends.cpu.sums import box_bounds, mean_with_optional, screen_group
from gpuimb.backends.cpu.tree import Tree

_TERMS_BETWEEN_PAUSES = 10**10


@inner
def _scan_leaf(search: Search, leaf: Any, count: int) -> int:
    form, scores = search.form, search.scratch.scores
    n_tiles = (leaf.stop - leaf.start + WIDE - 1) // WIDE
    for tile in range(leaf.tile, leaf.tile + n_tiles):
        first_row = search.tree.rows[tile, 0]
        for first in range(0, count, GROUP):
            size = GROUP if count - first > GROUP else count - first
            if not screen_group(search, tile, first, first + size - 1):
                continue
            for member in range(size):
                q = np.int64(search.scratch.active[first + member])
                state, found = search.batch.state[q], load_wide(scores, member * WIDE)
                if form.n_fixed < len(form.columns):
                    found = mean_with_optional(search, q, tile, found)
                elif form.farthest:
                    found = wide(0) - found
                limit = state.tie_limit if first_row > state.worst_row else state.limit
                if any_at_most(found, narrow(limit)):
                    store(scores, member * WIDE, found)
                    decide(search, q, tile, member)
    return n_tiles * count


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
        a, b = box_bounds(search, np.int64(q), left)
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
        set_limits(search.form, search.rule.metric, states[q], search.batch.keys[q, 0], search.batch.rows[q, 0])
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
                sink(keys, rows, size, key, row)
        start = stop
    return start
