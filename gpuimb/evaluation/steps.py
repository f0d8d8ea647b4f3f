"""The ROC curve's steps: the counts at each distinct positive score, from which its areas and optima all follow.

Between two such scores only false alarms are added. So nothing here needs the negatives in order or in one place, only
how many of them reach each step.
"""

from math import fsum, inf, nan

import numpy as np

from gpuimb.backends import Array
from gpuimb.evaluation.batches import map_batches
from gpuimb.evaluation.point import Point
from gpuimb.evaluation.ranking import Scores, SortedScores, at_distinct, effective_size


class Steps:
    """`points` runs from "flag nobody" down to the lowest positive score."""

    def __init__(self, positives: SortedScores, negatives: Scores) -> None:
        self.backend = positives.backend
        self._sides = (positives, negatives)
        dtypes = positives.values.dtype, positives.count_type
        thresholds, tp = at_distinct(positives.values, lambda scores, at: (scores, positives.weight_from(at)), dtypes)
        fp, fp_above = negatives.tally(thresholds)
        self.points = Point(tp[::-1], fp[::-1], positives.total, negatives.total, thresholds[::-1])
        self._fp_above = fp_above[::-1]

    def areas(self) -> tuple[float, float]:
        """The ROC AUC, in which a tie counts half, and the average precision."""
        points = self.points
        if not (points.positives and points.negatives):
            return nan, nan

        def sums(batch: slice) -> tuple[float, float]:
            tp, fp = points.tp[1:][batch].astype(np.float64), points.fp[1:][batch].astype(np.float64)
            gained = tp - points.tp[:-1][batch]
            beaten = 2 * points.negatives - fp - self._fp_above[1:][batch]
            return float((gained * beaten).sum()), float((gained * (tp / (tp + fp))).sum())

        twice_wins, precision = map(fsum, zip(*map_batches(self.backend, sums, len(points.tp) - 1), strict=True))
        auc = twice_wins / (2 * points.positives * points.negatives)
        return min(auc, 1.0), min(precision / points.positives, 1.0)

    def auc_variance(self, auc: float) -> float:
        """DeLong's variance, from each row's placement: the share of the other class that it is in order with."""
        xp = self.backend.xp
        points = self.points
        above = self._fp_above
        recall = points.tp / points.positives
        of_positives = xp.diff(recall) * (1 - (points.fp + above)[1:] / (2 * points.negatives) - auc) ** 2
        between = (above[1:] - points.fp[:-1]) * (recall[:-1] - auc) ** 2
        tied = (points.fp - above)[1:] * ((recall[:-1] + recall[1:]) / 2 - auc) ** 2
        below_all = float(points.negatives - points.fp[-1]) * (1 - auc) ** 2
        of_negatives = (float((between + tied).sum()) + below_all) / points.negatives
        return delong_variance([float(of_positives.sum()), of_negatives], [*map(effective_size, self._sides)])

    def hull(self) -> Array:
        """The positions of the corners of the convex hull over the steps, both ends included."""
        xp = self.backend.xp
        kept, x, y = xp.arange(len(self.points.tp)), self.points.fp, self.points.tp

        def height(left: Array, here: Array, right: Array) -> Array:
            """How far points lie above a chord, times its width."""
            return (y[here] - y[left]) * (x[right] - x[left]) - (y[right] - y[left]) * (x[here] - x[left])

        # Dropping points under their neighbours' chord is cheap, and usually halves them each round.
        size = inf
        while 2 < len(kept) < 0.75 * size:
            size = len(kept)
            keep = xp.ones(len(kept), dtype=bool)
            keep[1:-1] = height(slice(-2), slice(1, -1), slice(2, None)) > 0
            left = xp.flatnonzero(keep)
            kept, x, y = kept[left], x[left], y[left]
        # But it would wear a long arc away one point at a time, so Quickhull finishes, on all its chords at once.
        sure = (kept == 0) | (kept == len(self.points.tp) - 1)
        while not bool(sure.all()):
            corners = xp.flatnonzero(sure)
            chord = xp.cumsum(sure) - 1
            heights = height(corners[chord], slice(None), corners[xp.minimum(chord + 1, len(corners) - 1)])
            sure[xp.lexsort(xp.stack([-heights, chord]))[corners]] = True
            left = xp.flatnonzero(sure | (heights > 0))
            kept, x, y, sure = kept[left], x[left], y[left], sure[left]
        return kept


def delong_variance(spreads: list[float], sizes: list[float]) -> float:
    """Combine each class's mean squared deviation of placements. One row says nothing of its class's spread."""
    return sum(spread / (size - 1) if size > 1 + 1e-9 else nan for spread, size in zip(spreads, sizes, strict=True))
