"""The predictors that are matrix products: logistic regression, naive Bayes, a neural network and a kernel SVM."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.models.batches import in_batches
from gpuimb.models.predictors.base import (
    Predictor,
    ProbabilisticPredictor,
    as_decision_function,
    check_array,
    every_class,
    margins_from_log_probabilities,
    margins_from_probabilities,
    probabilities_from_log_odds,
    sigmoid,
)
from gpuimb.models.rbf import rbf_product

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda values: backend_of(values).xp.maximum(values, 0.0),
    "tanh": lambda values: backend_of(values).xp.tanh(values),
    "logistic": sigmoid,
    "identity": lambda values: values,
}


def _dot_each(rows: Array, vector: Array) -> Array:
    """`rows @ vector`. On the host it avoids BLAS, in which a row's last bit depends on the rows around it."""
    return np.einsum("ij,j->i", rows, vector) if backend_of(rows).name == "cpu" else rows @ vector


@dataclass(frozen=True, eq=False, repr=False)
class Linear(ProbabilisticPredictor):
    """Logistic regression: the log-odds are `X @ weights + intercepts`."""

    weights: np.ndarray
    intercepts: np.ndarray

    def _check(self) -> None:
        check_array("weights", self.weights, np.float64, self.n_features, self.n_columns)
        check_array("intercepts", self.intercepts, np.float64, self.n_columns)

    def _margins(self, X: Array) -> Array:
        backend = backend_of(X)
        weights, intercepts = map(backend.asarray, (self.weights.T.copy(), self.intercepts))

        def score(rows: Array) -> Array:
            return backend.xp.stack([_dot_each(rows, own) for own in weights], axis=1) + intercepts

        return in_batches(score, X, self.n_columns, self.n_features, uses_blas=False)

    def _probabilities(self, X: Array) -> Array:
        return probabilities_from_log_odds(self._margins(X))

    def decision_function(self, X: Array) -> Array:
        return as_decision_function(self.margins(X))


@dataclass(frozen=True, eq=False, repr=False)
class NaiveBayes(ProbabilisticPredictor):
    """Gaussian naive Bayes. `means` and `variances` have a row for each class."""

    means: np.ndarray
    variances: np.ndarray
    priors: np.ndarray

    def _check(self) -> None:
        check_array("means", self.means, np.float64, self.n_classes, self.n_features)
        check_array("variances", self.variances, np.float64, self.n_classes, self.n_features)
        check_array("priors", self.priors, np.float64, self.n_classes)
        if (self.variances <= 0).any() or (self.priors < 0).any():
            raise ValueError("naive Bayes needs variances above 0, and priors from 0 up")

    def _log_joint(self, X: Array) -> Array:
        backend = backend_of(X)
        with np.errstate(divide="ignore"):
            constants = np.log(self.priors) - np.log(2 * np.pi * self.variances).sum(axis=1) / 2
        means, scales, constants = map(backend.asarray, (self.means, -0.5 / self.variances, constants))

        def score(rows: Array) -> Array:
            exponents = [_dot_each((rows - means[code]) ** 2, scales[code]) for code in range(self.n_classes)]
            return backend.xp.stack(exponents, axis=1) + constants

        return in_batches(score, X, self.n_classes, 2 * self.n_features, uses_blas=False)

    def _margins(self, X: Array) -> Array:
        # No floor: the probabilities round to 0 and 1, and their logarithms do not.
        return margins_from_log_probabilities(self._log_joint(X))

    def _probabilities(self, X: Array) -> Array:
        return probabilities_from_log_odds(self._log_joint(X))[:, -self.n_columns :]


@dataclass(frozen=True, eq=False, repr=False)
class Network(ProbabilisticPredictor):
    """A multilayer perceptron. `activation` follows each layer but the last, which gives the log-odds."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: str

    def _check(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"there is no activation {self.activation!r}")
        width = self.n_features
        for weights, biases in zip(self.weights, self.biases, strict=True):
            check_array("weights", weights, np.float64, width, None)
            width = weights.shape[1]
            check_array("biases", biases, np.float64, width)
        if not self.weights or width != self.n_columns:
            raise ValueError("a network's last layer and its classes disagree in size")

    def _log_odds(self, X: Array) -> Array:
        move = backend_of(X).asarray
        *hidden, (last_weights, last_biases) = zip(map(move, self.weights), map(move, self.biases), strict=True)

        def score(rows: Array) -> Array:
            for weights, biases in hidden:
                rows = ACTIVATIONS[self.activation](rows @ weights + biases)
            return rows @ last_weights + last_biases

        return in_batches(score, X, self.n_columns, sum(map(len, self.weights)))

    def _probabilities(self, X: Array) -> Array:
        return probabilities_from_log_odds(self._log_odds(X))

    def _margins(self, X: Array) -> Array:
        return margins_from_probabilities(every_class(self._probabilities(X)))

    def log_odds(self, X: Array) -> Array:
        return self._log_odds(self._read(X))


@dataclass(frozen=True, eq=False, repr=False)
class RbfSvm(Predictor):
    """An SVM whose decision values are `exp(-gamma |row - centre|^2) @ weights + intercepts`.

    They are the margins, unless it is `one_vs_one`: then there is one for each pair of classes, in the order (0, 1),
    (0, 2), ..., (1, 2), ..., which is positive for the first of the pair.
    """

    centres: np.ndarray
    gamma: float
    weights: np.ndarray
    intercepts: np.ndarray
    one_vs_one: bool

    def _check(self) -> None:
        n_decisions = comb(self.n_classes, 2) if self.one_vs_one else self.n_columns
        check_array("centres", self.centres, np.float64, None, self.n_features)
        check_array("weights", self.weights, np.float64, len(self.centres), n_decisions)
        check_array("intercepts", self.intercepts, np.float64, n_decisions)
        if not 0 <= self.gamma < np.inf or (self.one_vs_one and self.n_classes == 2):
            raise ValueError("an SVM needs a gamma from 0 up, and more than two classes to be one-vs-one")

    def _margins(self, X: Array) -> Array:
        if not self.one_vs_one:
            return self._decisions(X)
        return in_batches(self._one_vs_rest, X, self.n_classes, len(self.intercepts))

    def _decisions(self, X: Array) -> Array:
        return rbf_product(X, self.centres, self.gamma, self.weights) + backend_of(X).asarray(self.intercepts)

    def _one_vs_rest(self, X: Array) -> Array:
        """Each class's votes, and less than a third of a vote for its summed decision values, as in scikit-learn."""
        decisions = self._decisions(X)
        votes, sums = backend_of(X).xp.zeros((2, len(X), self.n_classes))
        for pair, (first, second) in enumerate(combinations(range(self.n_classes), 2)):
            votes[:, first] += decisions[:, pair] >= 0
            votes[:, second] += decisions[:, pair] < 0
            sums[:, first] += decisions[:, pair]
            sums[:, second] -= decisions[:, pair]
        return votes + sums / (3 * (abs(sums) + 1))

    def decision_function(self, X: Array) -> Array:
        return as_decision_function(self.margins(X))
