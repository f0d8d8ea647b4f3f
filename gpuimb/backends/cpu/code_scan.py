"""Screen a run of tiles by their codes, and leave to float32 only the tiles in which many rows pass.

Each query has a credit: the time that the codes have saved it, in units of screening one tile by them. In debt, it goes
straight to float32, and pays off a little for each tile. So codes that do not help it cost it a few percent.
"""

from typing import Any

import numpy as np

from gpuimb.backends.cpu.code_sums import GROUP, find_by_differences, find_by_products, lowest_bit
from gpuimb.backends.cpu.compiling import inner
from gpuimb.backends.cpu.exact import EUCLIDEAN
from gpuimb.backends.cpu.heap import offer
from gpuimb.backends.cpu.state import QUERIES_IN_CACHE, Search
from gpuimb.backends.cpu.sums import row_sum
from gpuimb.backends.cpu.tree import prefetch_row
from gpuimb.backends.grid import LARGEST_SUM
from gpuimb.backends.ties import ROW_MASK

FIRST_CREDIT = 32.0
_MOST_CREDIT = 256.0
_TILE_SAVING = 2.0
_FLOAT_TILE_COST = 6.0
_ROW_COST = 3.0
_LANE_COST = 0.25
_REPAYMENT = 1 / 50
MOST_ROWS_ALONE = 4
"""If more of a tile's rows pass, float32 screens the whole tile."""


@inner
def tile_list(search: Search, place: int) -> int:
    """Where in `active` the queries are listed for which float32 must screen the tile at this place in the run."""
    return len(search.batch.state) + 1 + place * QUERIES_IN_CACHE


@inner
def _leave_to_floats(search: Search, q: int, place: int) -> None:
    listed = search.scratch.listed
    search.scratch.active[np.uint64(tile_list(search, place) + listed[place])] = q
    listed[place] += 1


@inner
def _limit(state: Any, row: int) -> np.int32:
    """On the sums of the rows with this key or a higher one."""
    return state.code_tie_limit if row > state.worst_row else state.code_limit


@inner
def _sort_by_credit(search: Search, n_tiles: int, start: int, stop: int) -> int:
    """Leave the active queries that are in debt to float32. The rest close up: return where they end."""
    active = search.scratch.active
    indebted = tile_list(search, 0)
    n_indebted = 0
    end = start
    for i in range(start, stop):
        q = np.int64(active[i])
        state = search.batch.state[q]
        if state.credit > 0 and state.limit < np.inf:
            credit = state.credit + n_tiles * _TILE_SAVING
            state.credit = credit if credit < _MOST_CREDIT else _MOST_CREDIT
            active[end] = q
            end += 1
        else:
            state.credit += n_tiles * _REPAYMENT
            active[indebted + n_indebted] = q
            n_indebted += 1
    for place in range(n_tiles):
        search.scratch.listed[place] = n_indebted
        source, target = active[indebted:], active[tile_list(search, place) :]
        for i in range(n_indebted if place else 0):
            target[i] = source[i]
    return end


@inner
def _pass_on(search: Search, node: Any, tile: int, q: int, member: int, n_before: int) -> int:
    """Add to `passed` the rows of a tile that met a query's limit, if they are few, and return its new length."""
    scratch = search.scratch
    state = search.batch.state[q]
    mask = scratch.masks[member]
    n_passed = n_before
    while mask and n_passed - n_before <= MOST_ROWS_ALONE:
        lane = lowest_bit(mask)
        mask &= mask - 1
        part = lane & (search.codes.lanes_per_row - 1)
        row, total = search.tree.rows[tile, lane], scratch.code_sums[member, part, lane - part]
        passed = scratch.passed[n_passed]
        passed.query = q
        passed.row = row
        passed.sum = total
        n_passed += (row >= 0) & (total <= _limit(state, row))
        state.credit -= _LANE_COST
    if n_passed - n_before > MOST_ROWS_ALONE:
        state.credit -= _FLOAT_TILE_COST
        _leave_to_floats(search, q, tile - node.tile)
        n_passed = n_before
    state.credit -= (n_passed - n_before) * _ROW_COST
    for i in range(n_before, n_passed):
        prefetch_row(search.values, scratch.passed[i].row)
    if state.credit < 0:
        state.credit -= (node.end_tile - tile - 1) * _TILE_SAVING
        scratch.code_limits[member] = -LARGEST_SUM
        for later in range(tile + 1, node.end_tile):
            _leave_to_floats(search, q, later - node.tile)
    return n_passed


@inner
def screen_by_codes(search: Search, node: Any, start: int, stop: int) -> int:
    """Screen a node's tiles for some of the active queries. Return how many rows passed alone, into `passed`."""
    scratch = search.scratch
    states = search.batch.state
    active = scratch.active
    limits, sums, masks = scratch.code_limits, scratch.code_sums, scratch.masks
    n_passed = 0
    stop = _sort_by_credit(search, node.end_tile - node.tile, start, stop)
    for first in range(start, stop, GROUP):
        # A group that is not full repeats its last query.
        size = GROUP if stop - first > GROUP else stop - first
        last = first + size - 1
        a, d = np.int64(active[first]), np.int64(active[last])
        b = np.int64(active[first + 1 if size > 1 else last])
        c = np.int64(active[first + 2 if size > 2 else last])
        for member in range(GROUP):
            limits[member] = _limit(states[active[first + member]], node.first_row) if member < size else -LARGEST_SUM
        tile = node.tile
        while tile < node.end_tile:
            rest = tile, node.end_tile
            if search.rule.metric == EUCLIDEAN:
                tile = find_by_products(search.codes, rest, (a, b, c, d), limits, search.form.farthest, sums, masks)
            else:
                tile = find_by_differences(search.codes, rest, (a, b, c, d), limits, search.form.farthest, sums, masks)
            for member in range(GROUP if tile < node.end_tile else 0):
                if masks[member] and limits[member] > -LARGEST_SUM:
                    n_passed = _pass_on(search, node, tile, np.int64(active[first + member]), member, n_passed)
                masks[member] = 0
            tile += 1
    return n_passed


@inner
def take_passed(search: Search, count: int) -> None:
    """Screen in float32 the rows that passed alone, which have been fetched meanwhile, and decide those that pass."""
    for i in range(count):
        passed = search.scratch.passed[i]
        q = np.int64(passed.query)
        state = search.batch.state[q]
        if passed.sum > _limit(state, passed.row):
            continue
        total = row_sum(search, q, passed.row & ROW_MASK)
        loses_ties = passed.row > state.worst_row
        if search.form.farthest and -total > (state.tie_limit if loses_ties else state.limit):
            continue
        if total <= (state.tie_reach if loses_ties else state.reach) and not offer(search, q, passed.row):
            state.credit += _ROW_COST  # Any screen would have passed this row.
