"""AdaBoost for any number of classes: Zhu and others' SAMME."""

from collections.abc import Callable, Sequence
from math import exp, log
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array
from gpuimb.models.predictors.base import every_class, probabilities_from_log_odds

_LEAST_WEIGHT = float(np.finfo(np.float64).eps)


class Boosted(NamedTuple):
    """The arrays have an entry for every round. One that was not reached has the weight 0 and the error 1."""

    members: list[Any]
    weights: np.ndarray
    errors: np.ndarray


def boost(
    fit_round: Callable[[np.ndarray, int], tuple[Any, np.ndarray]],
    y: np.ndarray,
    n_classes: int,
    weights: np.ndarray,
    seeds: Sequence[int],
    learning_rate: float,
) -> Boosted:
    """`fit_round` takes the rows' weights and a seed, and gives a member and the class that it predicts for each row.

    It stops at a member that is perfect, or no better than chance. The latter is kept only if it is the first.
    """
    boosted = Boosted([], np.zeros(len(seeds)), np.ones(len(seeds)))
    floor = np.where(weights > 0, _LEAST_WEIGHT, 0)
    for i, seed in enumerate(seeds):
        weights = np.maximum(weights / weights.sum(), floor)
        member, predicted = fit_round(weights, seed)
        wrong = predicted != y
        error = float((weights * wrong).sum() / weights.sum())
        is_useless = error >= 1 - 1 / n_classes
        if is_useless and i > 0:
            break
        boosted.members.append(member)
        boosted.errors[i] = error
        if is_useless or error == 0:
            boosted.weights[i] = 1
            break
        boosted.weights[i] = learning_rate * log((1 - error) / error * (n_classes - 1))
        weights = weights * np.where(wrong, 1, exp(-boosted.weights[i]))  # The same shares, with no overflow.
    return boosted


def vote_values(n_classes: int) -> np.ndarray:
    """For a vote for each class, what it adds to each column of the log-odds, for each unit of its weight."""
    if n_classes == 2:
        return np.array([[-2.0], [2.0]])
    return np.where(np.eye(n_classes, dtype=bool), 1, -1 / (n_classes - 1)) / (n_classes - 1)


def as_decisions(log_odds: Array) -> Array:
    """On the scale, and in the shape, of the `decision_function` of scikit-learn's AdaBoost."""
    return log_odds[:, 0] if log_odds.shape[1] == 1 else log_odds * (log_odds.shape[1] - 1)


def as_probabilities(log_odds: Array) -> Array:
    return every_class(probabilities_from_log_odds(log_odds))
