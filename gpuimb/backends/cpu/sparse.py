"""Kernels over sparse rows: each column's range, the distances of `backends/metric.py`, and new rows.

A cell that is not stored holds its column's `fill`, which is 0 in SciPy's matrices.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from gpuimb.backends.cpu.compiling import frozen, inner, kernel, routine
from gpuimb.backends.cpu.exact import EUCLIDEAN, GOWER, gower_term

INTERPOLATED, ROUNDED, NARROWED, NEARER, SOURCE = range(5)
"""How a new row gets a cell: between its parents', rounded to a whole number or to float32; or from one parent."""
WEIGHT, SPAN, FILL, KIND = range(4)
MAY_BE_MISSING = 4
"""Added to a column's KIND."""
COMMON_ONE_IN = 6
"""A column that one row in this many stores is also held whole, for vector instructions."""
_NO_COLUMN = 2**31 - 1


class Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix, in the one set of dtypes that the kernels are compiled for."""

    starts: np.ndarray
    indices: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "Compressed":
        return cls(
            frozen(matrix.indptr.astype(np.int64, copy=False)),
            frozen(matrix.indices.astype(np.int32, copy=False)),
            frozen(matrix.data.astype(np.float64, copy=False)),
        )


class Terms(NamedTuple):
    """Rows with sorted indices, and what `fill_terms` gives for them. `terms` ends in a spare 0."""

    by_row: Compressed
    terms: np.ndarray
    norms: np.ndarray


class Layout(NamedTuple):
    """The rows that are searched."""

    rows: Terms
    by_column: Compressed
    common_columns: np.ndarray
    common_cells: np.ndarray


class Work(NamedTuple):
    """A thread's buffers: two with an entry for each row, and one for each neighbour."""

    totals: np.ndarray
    shortlist: np.ndarray
    ranks: np.ndarray


class SparseRule(NamedTuple):
    """A Metric as compiled code takes it."""

    metric: int
    columns: np.ndarray
    """Each column's WEIGHT, SPAN, FILL and KIND, side by side, as columns are visited in no order."""
    skip_missing: bool
    counted: float
    """Gower's divisor for two rows that store nothing."""
    counts_vary: bool
    """Whether the divisor differs from pair to pair, so that the sum alone rules no row out."""
    slack: float
    """The most by which the quick sum can be off, as a share of the two rows' norms."""


@kernel
def read_ranges(rows: Compressed, ranges: np.ndarray, tallies: np.ndarray) -> bool:
    """Fill each column's (low, high) and (cells, last row + 1, any missing, any fraction). False if a cell repeats."""
    for row in range(len(rows.starts) - 1):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            j = rows.indices[at]
            cell = rows.cells[at]
            if tallies[j, 1] == row + 1:
                return False
            tallies[j, 0] += 1
            tallies[j, 1] = row + 1
            tallies[j, 2] |= cell != cell
            tallies[j, 3] |= cell > np.floor(cell)
            ranges[j, 0] = cell if cell < ranges[j, 0] else ranges[j, 0]
            ranges[j, 1] = cell if cell > ranges[j, 1] else ranges[j, 1]
    return True


@inner
def _term(rule: SparseRule, j: int, a: float, b: float) -> tuple[float, bool]:
    """What column `j` adds to the total, and whether it counts."""
    weight = rule.columns[j, WEIGHT]
    if rule.metric == GOWER:
        kind = int(rule.columns[j, KIND]) % MAY_BE_MISSING
        difference, counts = gower_term(a, b, kind, rule.columns[j, SPAN], rule.skip_missing)
        return weight * difference, counts
    difference = abs(a - b)
    return weight * (difference * difference if rule.metric == EUCLIDEAN else difference), True


@kernel
def fill_terms(rule: SparseRule, rows: Compressed, terms: np.ndarray, norms: np.ndarray) -> None:
    """What each cell adds against a row that does not store its column, and each row's sum of those."""
    for row in range(len(norms)):
        norm = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            j = rows.indices[at]
            terms[at] = _term(rule, j, rows.cells[at], rule.columns[j, FILL])[0]
            norm += terms[at]
        norms[row] = norm


@routine
def _measure(rule: SparseRule, queries: Terms, query: int, rows: Terms, row: int) -> float:
    """The exact distance. A column that neither row stores adds 0, so the sum is the dense one."""
    ours, theirs = queries.by_row, rows.by_row
    total = 0.0
    counted = rule.counted
    first, first_end = ours.starts[query], ours.starts[query + 1]
    second, second_end = theirs.starts[row], theirs.starts[row + 1]
    while first < first_end or second < second_end:
        first_column = ours.indices[np.uint64(first)] if first < first_end else _NO_COLUMN
        second_column = theirs.indices[np.uint64(second)] if second < second_end else _NO_COLUMN
        in_first = first_column <= second_column
        in_second = second_column <= first_column
        if (in_first & in_second) | rule.counts_vary:
            j = min(first_column, second_column)
            fill = rule.columns[j, FILL]
            a = ours.cells[first] if in_first else fill
            b = theirs.cells[second] if in_second else fill
            term, counts = _term(rule, j, a, b)
            total += term
            if rule.counts_vary:
                counted += rule.columns[j, WEIGHT] * (int(counts) - int(_term(rule, j, fill, fill)[1]))
        else:  # Adding both, one of them as 0, saves a branch that no processor can predict.
            total += queries.terms[np.uint64(first)] * in_first + rows.terms[np.uint64(second)] * in_second
        first += in_first
        second += in_second
    if rule.metric == GOWER:
        return total / counted
    return math.sqrt(total) if rule.metric == EUCLIDEAN else total


@inner
def _subtract_overlap(rule: SparseRule, j: int, a: float, layout: Layout, totals: np.ndarray) -> None:
    """Correct the totals of the rows that store column `j`, as the query does, with the value `a`."""
    start, stop = layout.by_column.starts[j], layout.by_column.starts[j + 1]
    if start == stop:
        return
    rows, cells = layout.by_column.indices[start:stop], layout.by_column.cells[start:stop]
    fill = rule.columns[j, FILL]
    if rule.metric != EUCLIDEAN and rule.columns[j, KIND] != 0:
        alone = _term(rule, j, a, fill)[0]
        for at in range(len(rows)):
            totals[rows[at]] -= alone + _term(rule, j, cells[at], fill)[0] - _term(rule, j, a, cells[at])[0]
        return
    scale = rule.columns[j, WEIGHT] / (rule.columns[j, SPAN] if rule.metric == GOWER else 1.0)
    squared = rule.metric == EUCLIDEAN
    if len(rows) * COMMON_ONE_IN >= len(totals):
        whole_column = layout.common_cells[np.searchsorted(layout.common_columns, j)]
        for row in range(len(totals)):
            totals[row] -= scale * _overlap(a, whole_column[row], fill, squared)
    else:
        for at in range(len(rows)):
            totals[np.uint32(rows[at])] -= scale * _overlap(a, cells[at], fill, squared)


@inner
def _overlap(a: float, b: float, fill: float, squared: bool) -> float:
    """How much less two numbers differ from each other than both do from the fill."""
    return 2 * (a - fill) * (b - fill) if squared else abs(a - fill) + abs(b - fill) - abs(a - b)


@inner
def _shortlist(
    rule: SparseRule, own: float, norms: np.ndarray, skip: int, limit: float, sign: float, work: Work
) -> int:
    """List the rows that the totals do not rule out of the best k, nor put at `limit` or past it. Say how many."""
    bounds = work.ranks
    for place in range(len(bounds)):
        bounds[place] = limit
    listed = 0
    for row in range(len(norms)):
        least = sign * work.totals[row]
        if least >= limit or row == skip:
            continue
        work.shortlist[listed] = row
        listed += 1
        most = least + 2 * rule.slack * (own + norms[row])
        if most < limit and not rule.counts_vary:
            place = len(bounds) - 1
            while place > 0 and most < bounds[place - 1]:
                bounds[place] = bounds[place - 1]
                place -= 1
            bounds[place] = most
            limit = bounds[-1]
    kept = 0
    for row in work.shortlist[:listed]:
        work.shortlist[kept] = row
        kept += sign * work.totals[row] <= limit
    return kept


@kernel
def search(
    rule: SparseRule,
    queries: Terms,
    first_query: int,
    exclude: np.ndarray,
    limits: np.ndarray,
    layout: Layout,
    sign: float,
    work: Work,
    distances: np.ndarray,
    places: np.ndarray,
) -> None:
    """Each query's best rows, by their places: the nearest if `sign` is 1, and the farthest if it is -1.

    A pair's total is the sum of its norms, less the overlap in the columns that both store. That is right to within
    the slack, so few rows need measuring. Those past a query's limit may be left out. Ties go to the earlier place.
    """
    k = distances.shape[1]
    norms, totals, ranks = layout.rows.norms, work.totals, work.ranks
    shrink = 1 - sign * rule.slack
    for i in range(len(distances)):
        query = first_query + i
        own = queries.norms[query]
        for row in range(len(norms)):
            totals[row] = (own + norms[row]) * shrink
        if not rule.counts_vary:
            for at in range(queries.by_row.starts[query], queries.by_row.starts[query + 1]):
                _subtract_overlap(rule, queries.by_row.indices[at], queries.by_row.cells[at], layout, totals)
        found = 0
        for row in work.shortlist[: _shortlist(rule, own, norms, exclude[i], limits[i], sign, work)]:
            distance = _measure(rule, queries, query, layout.rows, row)
            rank = sign * distance if distance == distance else np.inf
            if found == k and rank >= ranks[-1]:
                continue
            place = min(found, k - 1)
            while place > 0 and rank < ranks[place - 1]:
                ranks[place] = ranks[place - 1]
                distances[i, place], places[i, place] = distances[i, place - 1], places[i, place - 1]
                place -= 1
            ranks[place] = rank
            distances[i, place], places[i, place] = distance, row
            found = min(found + 1, k)
            if found == k and ranks[-1] == 0 and sign > 0:
                break


def _type_select(context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, with no branch for the processor to mispredict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(condition, if_true, if_false), generate


_select: Any = intrinsic(_type_select)


@kernel
def interpolate(
    parents: Compressed,
    sources: np.ndarray,
    neighbours: np.ndarray,
    steps: np.ndarray,
    facts: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    cells: np.ndarray,
) -> None:
    """Write new rows into CSR arrays, from `starts[0]` on.

    For each cell of `parents`, `facts` has its column's fill, way and range.
    """
    end = np.uint64(starts[0])
    for i in range(len(steps)):
        step = steps[i]
        first, first_end = parents.starts[sources[i]], parents.starts[sources[i] + 1]
        second, second_end = parents.starts[neighbours[i]], parents.starts[neighbours[i] + 1]
        while first < first_end or second < second_end:
            first_column = parents.indices[np.uint64(first)] if first < first_end else _NO_COLUMN
            second_column = parents.indices[np.uint64(second)] if second < second_end else _NO_COLUMN
            in_first = first_column <= second_column
            in_second = second_column <= first_column
            at = np.uint64(second + (first - second) * in_first)
            other = np.uint64(first + (second - first) * in_second)
            fill, way, low, high = facts[at, 0], facts[at, 1], facts[at, 2], facts[at, 3]
            a = _select(in_first, parents.cells[at], fill)
            b = _select(in_second, parents.cells[other], fill)
            first += in_first
            second += in_second
            cell = (b - a) * step + a
            if step < 0 and cell == cell:
                cell = min(max(cell, low), high)
            if way == SOURCE:
                cell = a
            elif way == NEARER or cell != cell:
                cell = a if step < 0.5 else b
            elif way == ROUNDED:
                cell = np.rint(cell) + 0.0
            elif way == NARROWED:
                cell = np.float64(np.float32(cell))
            indices[end] = parents.indices[at]
            cells[end] = cell
            end += np.uint64((cell != fill) & ((cell == cell) | (fill == fill)))
        starts[i + 1] = end
