"""A neural network of one hidden layer, trained by Adam in a fixed number of steps."""

from typing import Any

import numpy as np

from gpuimb.backends.draws import host_generator
from gpuimb.backends.threads import slices
from gpuimb.models.learners.base import Learner
from gpuimb.models.predictors import Network

_STEPS_PER_CALL = 100
_DECAY_SHARE = 0.5
"""The learning rate falls to 0 over this last share of the steps."""


class NeuralNet(Learner):
    """Batches are drawn in proportion to the weights. `l2` is the penalty beside one row's mean loss."""

    def __init__(self, steps: int, batch: int, learning_rate: float, l2: float, random_state: Any = None) -> None:
        self.steps = steps
        self.batch = batch
        self.learning_rate = learning_rate
        self.l2 = l2
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Network:
        from gpuimb.backends.cpu.compiling import frozen
        from gpuimb.backends.cpu.network import UNITS, train

        random = host_generator(self.random_state)
        n_features = X.shape[1]
        n_outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        first_weights = slice(n_features)
        last_weights = slice(n_features + 1, None, 2)
        last_biases = slice(n_features + 2, None, 2)
        state = np.zeros((4, n_features + 1 + 2 * n_outputs, UNITS), np.float32)
        parameters = state[0]
        parameters[: n_features + 1] = _glorot(random, n_features + 1, UNITS)
        parameters[last_weights] = _glorot(random, n_outputs, UNITS)
        penalties = np.zeros(len(parameters))
        penalties[first_weights] = penalties[last_weights] = self.l2
        rates = self.learning_rate * np.minimum(np.arange(self.steps, 0, -1) / (_DECAY_SHARE * self.steps), 1)

        batch = self.batch + -self.batch % 4
        order = _shuffled_rows(len(y), weights, self.steps * batch, random)
        given = frozen(X.astype(np.float32, copy=False)), frozen(y.astype(np.int32, copy=False))
        rows = np.empty((batch, n_features), np.float32), np.empty(batch, np.int32)
        scratch = *rows, np.empty((4, UNITS), np.float32), np.empty(n_outputs, np.float32)
        for steps in slices(self.steps, _STEPS_PER_CALL):
            train(*given, order.reshape(self.steps, batch)[steps], steps.start, rates, penalties, state, *scratch)

        found = parameters.astype(np.float64)
        layers = found[first_weights], found[last_weights].T.copy()
        return Network(
            n_features, len(self.classes_), layers, (found[n_features], found[last_biases, 0].copy()), "relu"
        )


def _glorot(random: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    return random.uniform(-1, 1, (n_rows, n_columns)) * np.sqrt(6 / (n_rows + n_columns))


def _shuffled_rows(n_rows: int, weights: np.ndarray | None, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` row numbers, in which each row comes as often as its weight says, to within one."""
    ends = np.arange(1.0, n_rows + 1) if weights is None else np.cumsum(weights, dtype=np.float64)
    ends *= count / ends[-1]
    ends += random.uniform(0.01, 0.99)
    order = np.repeat(np.arange(n_rows, dtype=np.uint32), np.diff(ends.astype(np.int32), prepend=np.int32(0)))
    random.shuffle(order)
    return order
