"""Measures with each row's influence on them, whose squares add up to a variance. The rows are on the host."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuimb.evaluation.clusters import kish_size
from gpuimb.evaluation.intervals import Interval, critical_value, student_value

_LEAST_PROBABILITY = 1e-15
_LEAST_FREEDOM = 2


class Influenced(NamedTuple):
    value: float
    influences: np.ndarray
    """To first order, how much lower the value would be without each row."""

    def interval(self, alpha: float, groups: np.ndarray | None = None) -> Interval:
        """Student's, with Satterthwaite's degrees of freedom, as a few rows may hold most of the variance."""
        squares = (self.influences if groups is None else np.bincount(groups, self.influences)) ** 2
        freedom = max(kish_size(squares), _LEAST_FREEDOM)
        half = float(student_value(critical_value(alpha), freedom + 1) * np.sqrt(squares.sum()))
        return Interval(self.value - half, self.value + half)


def _by_score(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each row's place among the distinct scores, from the highest, and each score's positive and negative weight."""
    _, places = np.unique(-scores, return_inverse=True)
    return places, np.bincount(places, weights * positive), np.bincount(places, weights * ~positive)


def _average_precision(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Influenced:
    places, hits, misses = _by_score(scores, positive, weights)
    flagged = np.cumsum(hits + misses)
    precisions = np.cumsum(hits) / flagged
    recalls = hits / hits.sum()
    value = float((recalls * precisions).sum())

    def at_or_below(terms: np.ndarray) -> np.ndarray:
        return np.cumsum(terms[::-1])[::-1]

    of_positive = (precisions - value) / hits.sum() + at_or_below(recalls * (1 - precisions) / flagged)
    of_negative = -at_or_below(recalls * precisions / flagged)
    return Influenced(value, weights * np.where(positive, of_positive[places], of_negative[places]))


def _roc_auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Influenced:
    places, hits, misses = _by_score(scores, positive, weights)
    negatives_below = 1 - (np.cumsum(misses) - misses / 2) / misses.sum()
    positives_above = (np.cumsum(hits) - hits / 2) / hits.sum()
    value = float((hits * negatives_below).sum() / hits.sum())
    of_positive = (negatives_below - value) / hits.sum()
    of_negative = (positives_above - value) / misses.sum()
    return Influenced(value, weights * np.where(positive, of_positive[places], of_negative[places]))


def _log_likelihood(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Influenced:
    logs = np.log(np.maximum(probabilities[np.arange(len(codes)), codes], _LEAST_PROBABILITY))
    shares = weights / weights.sum()
    value = float((shares * logs).sum())
    return Influenced(value, shares * (logs - value))


def mean_of(terms: list[Influenced]) -> Influenced:
    return Influenced(float(np.mean([term.value for term in terms])), np.mean([term.influences for term in terms], 0))


def _over_classes(measure: Callable[..., Influenced]) -> Callable[..., Influenced]:
    def averaged(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> Influenced:
        classes = [1] if probabilities.shape[1] == 2 else np.unique(codes).tolist()
        return mean_of([measure(probabilities[:, code], codes == code, weights) for code in classes])

    return averaged


INFLUENCED_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], Influenced]] = {
    "average_precision": _over_classes(_average_precision),
    "roc_auc": _over_classes(_roc_auc),
    "log_loss": _log_likelihood,
}
"""Of a column of probabilities for every class, the rows' codes, and their weights, which are above 0.

Higher is better, so the log loss has its sign turned. Of two classes, the second is positive.
"""
