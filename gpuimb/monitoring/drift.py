"""How each column of later rows differs from its histogram in training."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from gpuimb.backends import Array, to_host
from gpuimb.errors import InputTypeError
from gpuimb.models.histograms import YEAR, Cells, Histogram, commonest_share, read_cells, sample_rows
from gpuimb.monitoring.alarms import critical_z, is_large_shift, share_z
from gpuimb.report.numbers import number, percent
from gpuimb.tables import Table

_STUCK = 0.5
"""The share of the rows from which one value that was not so common counts as a feed that is stuck."""
_CATEGORY_OTHERS = "other values"


class _Range(NamedTuple):
    """Some of a column's values, and the share of the rows that hold one."""

    words: str
    share: float
    size: float
    expected: float
    expected_size: float
    is_large: bool


@dataclass(frozen=True, eq=False)
class ColumnDrift:
    histogram: Histogram
    shares: np.ndarray
    """In its bins, and then missing."""
    shift: float
    drifted: bool
    change: str
    """The difference that raised the alarm, or else the largest, in words."""

    @property
    def bin_names(self) -> list[str]:
        histogram = self.histogram
        if histogram.kind == "category":
            return [*map(str, histogram.levels), _CATEGORY_OTHERS, "missing"]
        edges = [_edge_name(histogram, edge) for edge in histogram.edges]
        return [*(f"up to {edge}" for edge in edges), f"above {edges[-1]}" if edges else "present", "missing"]


def column_drift(
    histograms: Sequence[Histogram],
    table: Table,
    positions: dict[Hashable, int],
    costs: dict[Hashable, Array],
    ignored: Collection[Hashable],
    time: Hashable | None,
) -> list[ColumnDrift]:
    """Those that are `ignored` are measured too, but raise no alarm. The column of the `time` may move on.

    `positions` are the predictors', and `costs` hold any other column.
    """

    def cells_of(histogram: Histogram) -> Cells:
        if histogram.name not in positions:
            return Cells(table.backend.asarray(costs[histogram.name]), None)
        return read_cells(table, positions[histogram.name], histogram.storage, histogram.kind == "category")

    z = critical_z(sum(len(histogram.shares) + 1 for histogram in histograms))
    sample = table.backend.asarray(sample_rows(table.n_rows))
    found = []
    for histogram in histograms:
        is_watched = histogram.name not in ignored
        try:
            cells = cells_of(histogram)
        except InputTypeError:  # Only a user's pipeline lets such a column through.
            nowhere = np.zeros(len(histogram.shares))
            found.append(ColumnDrift(histogram, nowhere, 1.0, is_watched, "holds another type of value"))
            continue
        shares = histogram.count(cells) / table.n_rows
        ranges = _ranges(histogram, shares, table.n_rows)
        if histogram.kind != "date" and histogram.name == time:
            ranges = ranges[:1]  # Only its missing values.
        elif histogram.kind != "date":
            ranges += _stuck(histogram, to_host(cells.values[sample]))
        evidence = share_z(*np.array([one[1:5] for one in ranges]).T)
        alarms = [one for one, own in zip(ranges, evidence, strict=True) if own > z and one.is_large]
        worst = max(alarms or ranges, key=_shift)
        change = f"{worst.words.format(percent(worst.share))}, against {percent(worst.expected)} in training"
        found.append(ColumnDrift(histogram, shares, _shift(worst), is_watched and bool(alarms), change))
    return found


def _shift(one: _Range) -> float:
    return round(abs(one.share - one.expected), 6)


def _ranges(histogram: Histogram, shares: np.ndarray, n_rows: int) -> list[_Range]:
    """The missing values; and among the others, each level, or the values on one side of each edge."""
    expected, size = np.array(histogram.shares), n_rows / histogram.design_effect

    def compare(words: str, share: float, usual: float, present: float = 1, usually_present: float = 1) -> _Range:
        sizes = size * present, histogram.size * usually_present
        return _Range(words, share, sizes[0], usual, sizes[1], bool(is_large_shift(share, usual)))

    ranges = [compare("is missing in {} of rows", shares[-1], expected[-1])]
    present = shares[:-1].sum(), expected[:-1].sum()
    if not all(present):
        return ranges
    shares, expected = shares[:-1] / present[0], expected[:-1] / present[1]
    if histogram.kind == "category":
        names = [*map(repr, histogram.levels), "rare or new"]
        words = [f"is {_literal(name)} in {{}} of its values" for name in names]
        return ranges + [compare(*level, *present) for level in zip(words, shares, expected, strict=True)]
    for edge, below, usually in zip(histogram.edges, shares.cumsum(), expected.cumsum(), strict=False):
        if below >= usually:
            side = f"is at most {_edge_name(histogram, edge)} in {{}} of its values", below, usually
        else:
            side = f"is above {_edge_name(histogram, edge)} in {{}} of its values", 1 - below, max(1 - usually, 0)
        ranges.append(compare(*side, *present))
    return ranges


def _stuck(histogram: Histogram, values: np.ndarray) -> list[_Range]:
    """One value may fill a column and stay within a bin, or be a level too rare to have one."""
    share, usual = commonest_share(values), histogram.commonest
    if share < _STUCK or share <= usual or len(values) < 2:
        return []
    # Some value has to be the commonest, so its first row is no evidence.
    size = (len(values) - 1) / histogram.design_effect
    repeats = (share * len(values) - 1) / (len(values) - 1)
    is_large = share == 1 or bool(is_large_shift(repeats, usual))
    return [_Range("holds one value in {} of rows", max(repeats, usual), size, usual, histogram.size, is_large)]


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _edge_name(histogram: Histogram, edge: float) -> str:
    if histogram.kind == "date":
        return f"the year {1970 + edge / YEAR:.0f}"
    if histogram.kind == "duration":
        return f"{'-' if edge < 0 else ''}{timedelta(seconds=abs(edge) / 1e9)}"
    return number(edge)
