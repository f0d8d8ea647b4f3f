"""A weighted sum of other predictors' log-odds."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.models.predictors.base import ProbabilisticPredictor, check_array, every_class, probabilities_from_log_odds
from gpuimb.models.predictors.dense import Linear, Network
from gpuimb.models.predictors.trees import BoostedTrees, Forest

Member: TypeAlias = BoostedTrees | Forest | Linear | Network
FOREST_FLOOR = 0.005
"""Added to a forest's probabilities before their logarithm."""


def log_odds_of(member: Member, X: Array) -> Array:
    """One column of log-odds, or for more than two classes their logits."""
    if isinstance(member, Network):
        return member.log_odds(X)
    if not isinstance(member, Forest):
        return member.decision_function(X).reshape(len(X), member.n_columns)
    return forest_log_odds(member.probabilities(X))


def forest_log_odds(probabilities: Array) -> Array:
    logs = backend_of(probabilities).xp.log(every_class(probabilities) + FOREST_FLOOR)
    return logs[:, 1:] - logs[:, :1] if probabilities.shape[1] == 1 else logs


def margins_from_log_odds(log_odds: Array) -> Array:
    """Each class's log-odds against the rest."""
    if log_odds.shape[1] == 1:
        return log_odds
    xp = backend_of(log_odds).xp
    probabilities = probabilities_from_log_odds(log_odds)
    return xp.log(probabilities + 1e-15) - xp.log(1 - probabilities + 1e-15)


@dataclass(frozen=True, eq=False, repr=False)
class Blend(ProbabilisticPredictor):
    """The log-odds are `intercepts`, plus each member's times its weight."""

    members: tuple[Member, ...]
    weights: np.ndarray
    intercepts: np.ndarray

    def _check(self) -> None:
        check_array("weights", self.weights, np.float64, len(self.members))
        check_array("intercepts", self.intercepts, np.float64, self.n_columns)
        for member in self.members:
            if not isinstance(member, Member):
                raise ValueError(f"a blend cannot hold a {type(member).__name__}")
            if member.n_classes != self.n_classes or member.n_features != self.n_features:
                raise ValueError("a blend and its members disagree in size")

    def log_odds(self, X: Array) -> Array:
        backend = backend_of(X)
        total = backend.xp.zeros((len(X), self.n_columns)) + backend.asarray(self.intercepts)
        for member, weight in zip(self.members, self.weights.tolist(), strict=True):
            total += weight * log_odds_of(member, X)
        return total

    def _margins(self, X: Array) -> Array:
        return margins_from_log_odds(self.log_odds(X))

    def _probabilities(self, X: Array) -> Array:
        return probabilities_from_log_odds(self.log_odds(X))
