"""Kernels over sparse rows: each column's range, the distances of `backends/metric.py`, and new rows.

A cell that is not stored holds its column's `fill`, which is 0 in SciPy's matrices.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends.cpu.compiling import frozen, inner, kernel, routine
from gpuimb.backends.cpu.exact import EUCLIDEAN, GOWER, gower_term

INTERPOLATED, ROUNDED, NARROWED, NEARER, SOURCE = range(5)
"""How a new row gets a cell: between its parents', rounded to a whole number or to float32; or from one parent."""
WEIGHT, SPAN, FILL, KIND = range(4)
MAY_BE_MISSING = 4
"""Added to a column's KIND."""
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


@routine
def _measure(rule: SparseRule, queries: Compressed, query: int, rows: Compressed, row: int) -> tuple[float, float]:
    """The exact distance, and its total. A column that neither row stores adds 0, so the sum is the dense one."""
    total = 0.0
    counted = rule.counted
    first, first_end = queries.starts[query], queries.starts[query + 1]
    second, second_end = rows.starts[row], rows.starts[row + 1]
    while first < first_end or second < second_end:
        first_column = queries.indices[first] if first < first_end else _NO_COLUMN
        second_column = rows.indices[second] if second < second_end else _NO_COLUMN
        j = min(first_column, second_column)
        fill = rule.columns[j, FILL]
        a = queries.cells[first] if first_column == j else fill
        b = rows.cells[second] if second_column == j else fill
        first += first_column == j
        second += second_column == j
        term, counts = _term(rule, j, a, b)
        total += term
        if rule.counts_vary:
            counted += rule.columns[j, WEIGHT] * (int(counts) - int(_term(rule, j, fill, fill)[1]))
    if rule.metric == GOWER:
        return total / counted, total
    return math.sqrt(total) if rule.metric == EUCLIDEAN else total, total


@inner
def _norm(rule: SparseRule, rows: Compressed, row: int) -> float:
    """A row's total against a row that stores nothing."""
    norm = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        j = rows.indices[at]
        norm += _term(rule, j, rows.cells[at], rule.columns[j, FILL])[0]
    return norm


@kernel
def fill_norms(rule: SparseRule, rows: Compressed, norms: np.ndarray) -> None:
    for row in range(len(norms)):
        norms[row] = _norm(rule, rows, row)


@inner
def _subtract_overlap(rule: SparseRule, j: int, a: float, by_column: Compressed, totals: np.ndarray) -> None:
    """Correct the totals of the rows that store column `j`, as the query does, with the value `a`."""
    start, stop = by_column.starts[j], by_column.starts[j + 1]
    rows, cells = by_column.indices[start:stop], by_column.cells[start:stop]
    fill = rule.columns[j, FILL]
    if rule.metric == EUCLIDEAN:
        scale = 2 * rule.columns[j, WEIGHT] * (a - fill)
        for at in range(len(rows)):
            totals[np.uint32(rows[at])] -= scale * (cells[at] - fill)
    elif rule.columns[j, KIND] == 0:
        scale = rule.columns[j, WEIGHT] / (rule.columns[j, SPAN] if rule.metric == GOWER else 1.0)
        alone = abs(a - fill)
        for at in range(len(rows)):
            totals[np.uint32(rows[at])] -= scale * (alone + abs(cells[at] - fill) - abs(a - cells[at]))
    else:
        alone = _term(rule, j, a, fill)[0]
        for at in range(len(rows)):
            totals[rows[at]] -= alone + _term(rule, j, cells[at], fill)[0] - _term(rule, j, a, cells[at])[0]


@kernel
def search(
    rule: SparseRule,
    queries: Compressed,
    first_query: int,
    exclude: np.ndarray,
    by_row: Compressed,
    by_column: Compressed,
    norms: np.ndarray,
    sign: float,
    totals: np.ndarray,
    best: np.ndarray,
    distances: np.ndarray,
    places: np.ndarray,
) -> None:
    """Each query's best rows, by their places: the nearest if `sign` is 1, and the farthest if it is -1.

    A pair's total is the sum of its norms, less what the columns that both store take off it. That bounds it to within
    the slack, and only a row that may beat the last of the best is measured. Ties go to the earlier place.
    """
    k = distances.shape[1]
    shrink = 1 - sign * rule.slack
    for i in range(len(distances)):
        query = first_query + i
        own = _norm(rule, queries, query) * shrink
        for row in range(len(norms)):
            totals[row] = own + norms[row] * shrink
        if not rule.counts_vary:
            for at in range(queries.starts[query], queries.starts[query + 1]):
                _subtract_overlap(rule, queries.indices[at], queries.cells[at], by_column, totals)
        found = 0
        limit = np.inf
        for row in range(len(norms)):
            if sign * totals[row] >= limit or row == exclude[i]:
                continue
            distance, total = _measure(rule, queries, query, by_row, row)
            rank = sign * distance if distance == distance else np.inf
            if found == k and rank >= best[k - 1, 0]:
                continue
            place = min(found, k - 1)
            while place > 0 and rank < best[place - 1, 0]:
                best[place, 0], best[place, 1] = best[place - 1, 0], best[place - 1, 1]
                distances[i, place], places[i, place] = distances[i, place - 1], places[i, place - 1]
                place -= 1
            best[place, 0], best[place, 1] = rank, sign * total
            distances[i, place], places[i, place] = distance, row
            found = min(found + 1, k)
            if found == k and not rule.counts_vary:
                limit = best[k - 1, 1]
                if limit == 0 and sign > 0:
                    break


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
    """Write new rows into CSR arrays. For each cell of `parents`, `facts` has its column's fill, way and range."""
    end = 0
    for i in range(len(steps)):
        step = steps[i]
        first, first_end = parents.starts[sources[i]], parents.starts[sources[i] + 1]
        second, second_end = parents.starts[neighbours[i]], parents.starts[neighbours[i] + 1]
        while first < first_end or second < second_end:
            first_column = parents.indices[first] if first < first_end else _NO_COLUMN
            second_column = parents.indices[second] if second < second_end else _NO_COLUMN
            in_first = first_column <= second_column
            in_second = second_column <= first_column
            at = first if in_first else second
            other = second if in_second else first
            fill, way, low, high = facts[at, 0], facts[at, 1], facts[at, 2], facts[at, 3]
            a = parents.cells[at] if in_first else fill
            b = parents.cells[other] if in_second else fill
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
            end += (cell != fill) & ((cell == cell) | (fill == fill))
        starts[i + 1] = end
