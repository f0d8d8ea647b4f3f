"""What every predictor offers, and the conversions between log-odds, probabilities and margins."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of

PROBABILITY_FLOOR = 1e-3
"""Added to probabilities before their logarithm, as trees give exact zeros."""
_LARGEST_MARGIN = 1e30


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(ABC):
    """A fitted classifier of the class codes 0 to `n_classes` - 1. Its arrays are checked when it is made.

    Scores are float64, on the rows' device. They have a column for each class, or for two classes the second's alone.
    """

    n_features: int
    n_classes: int

    def __post_init__(self) -> None:
        if self.n_features < 1 or self.n_classes < 2:
            raise ValueError("a model needs a feature and two classes")
        self._check()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_features={self.n_features}, n_classes={self.n_classes})"

    @property
    def n_columns(self) -> int:
        """The number of columns of scores."""
        return 1 if self.n_classes == 2 else self.n_classes

    def margins(self, X: Array) -> Array:
        """Scores on a scale like log-odds."""
        return self._margins(self._read(X)).clip(-_LARGEST_MARGIN, _LARGEST_MARGIN)

    def probabilities(self, X: Array) -> Array:
        """The model's own probabilities, before any calibration."""
        return self._probabilities(self._read(X))

    def predict(self, X: Array) -> Array:
        """The code of the class with the highest score."""
        margins = self.margins(X)
        return (margins[:, 0] > 0).astype(np.int64) if self.n_classes == 2 else margins.argmax(axis=1)

    def _read(self, X: Array) -> Array:
        backend = backend_of(X)
        X = backend.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"This model takes rows of {self.n_features} features, but X has shape {X.shape}.")
        if X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float64)
        if len(X) and bool(backend.xp.isnan(X.min())):
            raise ValueError("This model takes no missing values, but X holds NaN.")
        return X

    @abstractmethod
    def _check(self) -> None:
        """Raise ValueError unless the arrays agree in shape, and each index points inside its array."""

    @abstractmethod
    def _margins(self, X: Array) -> Array: ...

    def _probabilities(self, X: Array) -> Array:
        raise TypeError(f"{type(self).__name__} gives margins, and no probabilities.")


class ProbabilisticPredictor(Predictor):
    """A predictor that has probabilities."""

    def predict_proba(self, X: Array) -> Array:
        """A column for every class, as in scikit-learn."""
        return every_class(self.probabilities(X))


def check_array(name: str, array: np.ndarray, dtype: Any, *shape: int | None) -> None:
    """Raise ValueError unless an array has this dtype and shape, where None is any length but 0, and no NaN."""
    fits = array.ndim == len(shape) and all(
        found > 0 if needed is None else found == needed for found, needed in zip(array.shape, shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"a model's arrays disagree in size or type: its {name} are {array.dtype} {array.shape}")
    if np.isnan(array).any():
        raise ValueError(f"a model's {name} hold NaN")


def as_decision_function(scores: Array) -> Array:
    """Scores in scikit-learn's shape, which for two classes is a vector."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


def every_class(probabilities: Array) -> Array:
    """Give two classes' probabilities their first column."""
    if probabilities.shape[1] > 1:
        return probabilities
    return backend_of(probabilities).xp.concatenate([1 - probabilities, probabilities], axis=1)


def sigmoid(values: Array) -> Array:
    xp = backend_of(values).xp
    small = xp.exp(-abs(values))
    return xp.where(values < 0, small, 1.0) / (1 + small)


def probabilities_from_log_odds(log_odds: Array) -> Array:
    """The sigmoid of one column, or the softmax of several."""
    if log_odds.shape[1] == 1:
        return sigmoid(log_odds)
    odds = backend_of(log_odds).xp.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def margins_from_log_probabilities(logs: Array) -> Array:
    """From a column for every class: each one's lead over the best of the others. For two, the second's alone."""
    if logs.shape[1] == 2:
        return logs[:, 1:] - logs[:, :1]
    xp = backend_of(logs).xp
    ranked = xp.sort(logs, axis=1)
    best, second = ranked[:, -1:], ranked[:, -2:-1]
    return logs - xp.where(logs == best, second, best)


def margins_from_probabilities(probabilities: Array) -> Array:
    """From a column for every class: the log of each one's probability over the highest of the others'.

    Both are first raised by `PROBABILITY_FLOOR`. For two classes the result is the second's column alone.
    """
    backend = backend_of(probabilities)
    floored = backend.asarray(probabilities, np.float64) + PROBABILITY_FLOOR
    return margins_from_log_probabilities(backend.xp.log(floored))
