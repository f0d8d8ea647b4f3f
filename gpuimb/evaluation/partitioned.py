"""A sweep over partitions. The positives' scores come to the client; the negatives are only ever counted."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.distributed.cluster import fold, keep, run, shared, task
from gpuimb.distributed.partitions import host_labels, join_labels, partitions_of
from gpuimb.evaluation.inputs import with_scored_positive
from gpuimb.evaluation.point import require_finite
from gpuimb.evaluation.ranking import SortedScores, Tally
from gpuimb.tables import Labels, read_labels, read_numbers
from gpuimb.tables.opening import is_dask
from gpuimb.tables.vectors import require_weights


class _Split(NamedTuple):
    """A partition's scores and weights: the positives' on the host, and the negatives' in order where they were."""

    positives: tuple[np.ndarray, np.ndarray | None]
    negatives: SortedScores


def _count_classes(part: Any) -> Labels | None:
    labels = host_labels(part, "y_true")
    return None if labels is None else Labels(labels.codes[:0], labels.classes, labels.counts)


def _split(y_true: Any, y_score: Any, weights: Any, positive: tuple[Any, ...]) -> _Split:
    for name, other in ("y_score", y_score), ("sample_weight", y_true if weights is None else weights):
        if len(other) != len(y_true):
            raise ValueError(f"A partition of y_true has {len(y_true):,} rows, but that of {name} has {len(other):,}.")
    labels = read_labels(y_true, "y_true")
    scores = read_numbers(y_score, "y_score")
    require_finite(scores, "y_score")
    mask = backend_of(scores).asarray([label in positive for label in labels.classes.tolist()])[labels.codes]
    if weights is None:
        return _Split((to_host(scores[mask]), None), SortedScores(scores[~mask]))
    weights = require_weights(read_numbers(weights, "sample_weight"), "sample_weight")
    mask, rest = mask & (weights > 0), ~mask & (weights > 0)
    return _Split((to_host(scores[mask]), to_host(weights[mask])), SortedScores(scores[rest], weights[rest]))


def _summary(split: _Split) -> tuple[np.ndarray, np.ndarray | None, float, float]:
    negatives = split.negatives
    return *split.positives, negatives.total, (negatives.squared or negatives).total


def _tally(split: _Split, thresholds: np.ndarray, squared: bool) -> Tally:
    scores = (squared and split.negatives.squared) or split.negatives
    return Tally(*map(to_host, scores.tally(scores.backend.asarray(thresholds))))


def _add(*tallies: Tally) -> Tally:
    return Tally(*(reduce(np.add, counts) for counts in zip(*tallies, strict=True)))


class PartitionedScores(NamedTuple):
    """The negatives, as `evaluation.ranking.Scores`."""

    splits: list[Any]
    total: float
    squared: "PartitionedScores | None" = None
    is_squared: bool = False

    def tally(self, thresholds: Array) -> Tally:
        sent = shared(thresholds)
        return run([fold(_add, [task(_tally, split, sent, self.is_squared) for split in self.splits])])[0]

    def collect(self) -> SortedScores:
        raise TypeError(
            "This needs every score in one place, and a sweep of Dask series never collects them. It gives roc_auc, "
            "average_precision, best(), and at() or table() for given thresholds. Or call .compute() on the series."
        )


def rank_partitions(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any
) -> tuple[SortedScores, PartitionedScores, tuple[Any, ...]]:
    """The positives' scores, the negatives', and the positive labels."""
    beside = y_true if is_dask(y_true) else y_score
    truth, scores = partitions_of("y_true", y_true, beside), partitions_of("y_score", y_score, beside)
    weights = [None] * len(truth) if sample_weight is None else partitions_of("sample_weight", sample_weight, beside)
    counted = run([task(_count_classes, part) for part in truth])
    labels = join_labels(counted, "y_true")
    positive = with_scored_positive(labels, pos_label, "y_true").positive_labels
    rows = zip(counted, truth, scores, weights, strict=True)
    splits = keep([task(_split, *parts, positive) for count, *parts in rows if count is not None])
    found, found_weights, totals, squares = zip(*run([task(_summary, split) for split in splits]), strict=True)
    positives = SortedScores(np.concatenate(found), None if sample_weight is None else np.concatenate(found_weights))
    if not (positives.total and sum(totals)):
        raise ValueError("Both classes of y_true need a row with a weight above 0.")
    squared = None if sample_weight is None else PartitionedScores(splits, sum(squares), is_squared=True)
    return positives, PartitionedScores(splits, sum(totals), squared), positive
