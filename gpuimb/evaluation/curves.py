"""Which points of a curve are worth drawing."""

import numpy as np

from gpuimb.backends import to_host
from gpuimb.evaluation.point import Point
from gpuimb.evaluation.ranking import SortedScores

CURVES = {
    "roc": ("fpr", "recall"),
    "precision_recall": ("recall", "precision"),
    "gains": ("share_flagged", "recall"),
    "lift": ("share_flagged", "lift"),
    "errors": ("fp", "fn"),
    "error_rates": ("fpr", "fnr"),
    "cost": ("cost", "saving"),
}
"""The measures that each curve has beside the threshold."""


def candidate_thresholds(sides: tuple[SortedScores, SortedScores], count: int) -> tuple[np.ndarray, bool]:
    """Thresholds to thin to `count`, descending from infinity, and whether they are all the scores and few enough."""
    backend = sides[0].backend
    few = all(int(backend.xp.count_nonzero(side.values[1:] != side.values[:-1])) < count for side in sides)
    marks = [to_host(side.distinct()) if few else _order_statistics(side, 4 * count) for side in sides]
    found = np.unique(np.concatenate([*marks, np.array([np.inf])]))[::-1]
    return found, few and len(found) <= count + 1


def _order_statistics(scores: SortedScores, count: int) -> np.ndarray:
    """Scores of one class, both extremes among them, at even steps of its weight and at growing steps from its top.

    The top matters because the first few false alarms move precision most.
    """
    backend = scores.backend
    size = len(scores.values)
    if not size:
        return np.empty(0)
    even = np.linspace(0, size - 1, min(count, size)).round()
    ranks = np.concatenate([even, size - np.geomspace(1, size, min(count, size)).round()])
    positions = backend.asarray(ranks.astype(np.int64))
    if scores.weights is not None:
        levels = backend.asarray(np.linspace(0, scores.total, count, endpoint=False))
        by_weight = backend.xp.searchsorted(backend.xp.cumsum(scores.weights), levels)
        positions = backend.xp.concatenate([positions, by_weight])
    return backend.to_host(scores.values[positions]).astype(np.float64)


def spaced(points: Point, count: int) -> np.ndarray:
    """The thresholds of about `count` points, evenly spaced along the ROC and precision-recall curves together."""
    path = np.column_stack([to_host(points.measure(name)) for name in ("fpr", "recall", "precision")])
    strides = np.sqrt(np.nansum(np.diff(path, axis=0) ** 2, axis=1))
    travelled = np.concatenate([[0], np.cumsum(strides)])
    # Both ends of the stride that holds each mark are kept, so that a long jump is drawn where it is.
    ends = np.searchsorted(travelled, np.linspace(0, travelled[-1], count)).clip(1, len(strides))
    long = strides[ends - 1] > travelled[-1] / count
    return to_host(points.threshold)[np.concatenate([[0, 1, -1], ends, ends[long] - 1])]
