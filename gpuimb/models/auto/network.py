"""A small neural network, trained by AdamW in a fixed number of steps, on batches that favour the rare classes."""

from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator

from gpuimb.backends.draws import host_generator
from gpuimb.models.predictors import Network

_BETAS = (0.9, 0.95)
_BATCH = 128
_L1 = 0.02
"""The first layer's weights shrink toward 0 by this share of each step, which silences useless features."""


class QuickNetwork(BaseEstimator):
    """scikit-learn's takes several times as long for a step, and spends its steps on the majority."""

    def __init__(
        self,
        layers: tuple[int, ...],
        steps: int,
        learning_rate: float,
        weight_decay: float,
        random_state: int | None = None,
    ) -> None:
        self.layers = layers
        self.steps = steps
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        random = host_generator(self.random_state)
        sample_weight = np.ones(len(y)) if sample_weight is None else sample_weight
        totals = np.bincount(y, sample_weight)
        n_classes = len(totals)
        # A class is drawn in proportion to the root of its size. The last biases undo that afterwards.
        boosts = totals**-0.5
        ends = np.cumsum(sample_weight * boosts[y])
        batches = np.searchsorted(ends, random.random((self.steps, _BATCH)) * ends[-1])
        targets = np.eye(n_classes, dtype=np.float32)[y, int(n_classes == 2) :]

        sizes = [X.shape[1], *self.layers, targets.shape[1]]
        parameters, layers = _allocate(sizes)
        gradient, gradients = _allocate(sizes)
        decays, layer_decays = _allocate(sizes)
        for (weights, biases), (decay, _) in zip(layers, layer_decays, strict=True):
            weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
            biases[:] = random.normal(0, 1 / len(self.layers), len(biases))
            decay[:] = self.weight_decay
        layers[-1][0][:] *= 0.1
        layers[-1][1][:] = _log_odds(totals * boosts)

        first_weights = layers[0][0]
        mean, square = np.zeros((2, len(parameters)), np.float32)
        for step, rows in enumerate(batches, 1):
            _backpropagate(X[rows], targets[rows], layers, gradients)
            mean += (1 - _BETAS[0]) * (gradient - mean)
            square += (1 - _BETAS[1]) * (gradient * gradient - square + 1e-20)
            rate = self.learning_rate * min(10 * step / self.steps, 1.1 * (1 - (step - 1) / self.steps))
            parameters -= rate * (mean / (np.sqrt(square) + 1e-4) + decays * parameters)
            first_weights -= rate * np.clip(100 * first_weights, -_L1, _L1)

        all_weights, all_biases = (
            tuple(array.astype(np.float64) for array in side) for side in zip(*layers, strict=True)
        )
        all_biases[-1][:] -= _log_odds(boosts)
        self.predictor_ = Network(X.shape[1], n_classes, all_weights, all_biases, "relu")
        return self


def _log_odds(shares: np.ndarray) -> np.ndarray:
    return np.log(shares[1:] / shares[0]) if len(shares) == 2 else np.log(shares / shares.max())


def _allocate(sizes: list[int]) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """One vector, so that a step is a few array operations, and each layer's weights and biases as views of it."""
    lengths = [(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)]
    vector = np.zeros(sum(lengths), np.float32)
    pieces = np.split(vector, np.cumsum(lengths)[:-1])
    blocks = [piece.reshape(-1, outputs) for piece, outputs in zip(pieces, sizes[1:], strict=True)]
    return vector, [(block[:-1], block[-1]) for block in blocks]


def _backpropagate(
    X: np.ndarray,
    targets: np.ndarray,
    layers: list[tuple[np.ndarray, np.ndarray]],
    gradients: list[tuple[np.ndarray, np.ndarray]],
) -> None:
    """Write the gradients of the summed log loss."""
    inputs = [X]
    for weights, biases in layers[:-1]:
        hidden = inputs[-1] @ weights
        hidden += biases
        inputs.append(np.maximum(hidden, 0, out=hidden))
    log_odds = inputs[-1] @ layers[-1][0] + layers[-1][1]
    error = (expit(log_odds) if targets.shape[1] == 1 else softmax(log_odds, axis=1)) - targets
    for depth in reversed(range(len(layers))):
        np.matmul(inputs[depth].T, error, out=gradients[depth][0])
        error.sum(axis=0, out=gradients[depth][1])
        if depth:
            error = np.dot(error, layers[depth][0].T)
            error *= inputs[depth] > 0
