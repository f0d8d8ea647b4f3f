"""Intervals for the measures at a cutoff, under weights, groups, or another prevalence."""

import numpy as np

from gpuimb.backends import backend_of
from gpuimb.evaluation.intervals import Interval, wilson
from gpuimb.evaluation.measures import Counts, Measure, Values, ratio

_CLASS_OF = {"tp": "positives", "fn": "positives", "fp": "negatives", "tn": "negatives"}


def measure_interval(
    measure: Measure, counts: Counts, squares: Counts | None, z: float, known_prevalence: bool = False
) -> Interval:
    """Wilson's interval for a proportion, the log method for a likelihood ratio. `squares` sums squared weights."""
    if measure.ratio_of is not None:
        sizes = [_class_size(counts, squares, *classes_counted(part)) for part in measure.ratio_of]
        shares = [part(counts) for part in measure.ratio_of]
        variance = sum(ratio(1 - share, share * size) for share, size in zip(shares, sizes, strict=True))
        xp = backend_of(counts.tp).xp
        with np.errstate(over="ignore"):
            factor = xp.exp(z * xp.sqrt(variance))
        return Interval(measure(counts) / factor, measure(counts) * factor)
    if measure.cells is None:
        raise ValueError(
            f"{measure.name} has no interval. Proportions, such as recall, and likelihood ratios have one."
        )
    if len(classes := classes_counted(measure)) == 1:
        return wilson(measure(counts), _class_size(counts, squares, *classes), z)
    hits, others = measure.cells
    if squares is None:
        return wilson(measure(counts), _sum(counts, hits + others), z)
    if not known_prevalence:
        return _weighted_wilson(counts, squares, hits, others, z)
    if len(hits) == 1:
        return _predictive_value(counts, squares, hits[0], others[0], z)
    return _share_of_all(measure(counts), counts, squares, hits, z)


def classes_counted(measure: Measure) -> set[str]:
    """The classes whose rows a measure counts."""
    if measure.cells is None:
        return set(_CLASS_OF.values())
    return {_CLASS_OF[cell] for cells in measure.cells for cell in cells}


def _sum(counts: Counts, cells: tuple[str, ...]) -> Values:
    return sum(getattr(counts, cell) for cell in cells)


def _class_size(counts: Counts, squares: Counts | None, name: str) -> float:
    """Kish's effective size of "positives" or "negatives"."""
    total = getattr(counts, name)
    return total if squares is None else ratio(total**2, getattr(squares, name))


def typical_weight(counts: Counts, squares: Counts | None, name: str) -> float:
    """What one effective row of "positives" or "negatives" weighs."""
    total = getattr(counts, name)
    return getattr(squares, name) / total if squares is not None and total else 1.0


def _weighted_wilson(
    counts: Counts, squares: Counts, hits: tuple[str, ...], others: tuple[str, ...], z: float
) -> Interval:
    """Wilson's interval on the effective rows of each kind, with its odds scaled back to weights.

    One effective size for both kinds would hide that ten false alarms of weight 50 are only ten rows.
    """

    def row_weight(cells: tuple[str, ...]) -> Values:
        """With one typical row added, since the cells may be empty."""
        typical = max(typical_weight(counts, squares, _CLASS_OF[cell]) for cell in cells)
        return (abs(_sum(squares, cells)) + typical**2) / (_sum(counts, cells) + typical)

    hit_weight, other_weight = row_weight(hits), row_weight(others)
    hit_rows = _sum(counts, hits) / hit_weight
    rows = hit_rows + _sum(counts, others) / other_weight
    ends = wilson(ratio(hit_rows, rows), rows, z)
    return Interval(*(end * hit_weight / (end * hit_weight + (1 - end) * other_weight) for end in ends))


def _cell_interval(counts: Counts, squares: Counts, cell: str, z: float) -> Interval:
    """The interval of a cell's count, given the size of its class.

    Wilson's lower end is too high for a count of up to three, so it is taken half a row lower there.
    """
    xp = backend_of(counts.tp).xp
    name = _CLASS_OF[cell]
    total = getattr(counts, name)
    size = _class_size(counts, squares, name)
    share = ratio(getattr(counts, cell), total)

    def low(share: Values) -> Values:
        return wilson(xp.where(share * size < 3.5, xp.maximum(share - ratio(0.5, size), 0), share), size, z).low

    return Interval(total * low(share), total * (1 - low(1 - share)))


def _predictive_value(counts: Counts, squares: Counts, hit: str, other: str, z: float) -> Interval:
    """Precision or NPV at a known prevalence: Donner and Zou's MOVER for the ratio of the two cells."""
    xp = backend_of(counts.tp).xp

    def lowest_share(top: str, bottom: str) -> Values:
        a, b = getattr(counts, top) / counts.total, getattr(counts, bottom) / counts.total
        a_low = _cell_interval(counts, squares, top, z).low / counts.total
        b_high = _cell_interval(counts, squares, bottom, z).high / counts.total
        reach = a_low * (2 * a - a_low)
        rest = a * b + xp.sqrt(abs((a * b) ** 2 - reach * b_high * (2 * b - b_high)))
        return xp.where((reach == 0) & (a + b > 0), 0.0, ratio(reach, reach + rest))

    return Interval(lowest_share(hit, other), 1 - lowest_share(other, hit))


def _share_of_all(value: Values, counts: Counts, squares: Counts, hits: tuple[str, ...], z: float) -> Interval:
    """Accuracy and its like at a known prevalence: MOVER for the sum of a cell from each class."""
    if _CLASS_OF[hits[0]] == _CLASS_OF[hits[1]]:  # The prevalence itself.
        return Interval(value, value)
    cells = [(getattr(counts, cell), _cell_interval(counts, squares, cell, z)) for cell in hits]
    below = sum((count - ends.low) ** 2 for count, ends in cells) ** 0.5
    above = sum((ends.high - count) ** 2 for count, ends in cells) ** 0.5
    xp = backend_of(counts.tp).xp
    return Interval(xp.maximum(value - below / counts.total, 0), xp.minimum(value + above / counts.total, 1))
