"""Newton's method for a penalised linear model of two classes, a batch of rows at a time.

The loss and its gradient are those of all rows, so the optimum is theirs. A sample gives the start and the Hessians.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpuimb.backends.threads import slices

_BATCH_CELLS = 2**17
_SUMMED_ROWS = 4_096
"""In longer float32 sums, rounding would drown the penalty."""
_MOST_STEPS = 40
_LEAST_STEP = 1e-3
_JITTER = 1e-5
"""Added to a Hessian's diagonal, and in proportion to it, so that rounding leaves it positive definite."""


class Loss(NamedTuple):
    """Of rows' margins, which are positive where a row is on its own class's side."""

    values_and_slopes: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    curvatures: Callable[[np.ndarray], np.ndarray]
    intercept_penalty: float
    tolerance: float
    """The last step is the first that should lower the loss by less than this share."""


def _squared_hinge(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shortfalls = np.maximum(1 - margins, 0)
    return shortfalls * shortfalls, -2 * shortfalls


def _log_loss(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    odds = np.exp(-margins.clip(-30, 30))
    return np.log1p(odds) + np.maximum(-30 - margins, 0), odds / (-1 - odds)


def _log_loss_curvatures(margins: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.minimum(abs(margins), 30))
    return odds / (1 + odds) ** 2


SQUARED_HINGE = Loss(_squared_hinge, lambda margins: np.float32(2) * (margins < 1), 1, 1e-4)
"""That of scikit-learn's LinearSVC, at C=1."""
LOG_LOSS = Loss(_log_loss, _log_loss_curvatures, 0, 1e-5)
"""That of its LogisticRegression, at C=1."""


class Expansion(NamedTuple):
    """The features of rows are `values(rows) @ basis`. That product is dear, so it is made only for samples."""

    values: Callable[[np.ndarray], np.ndarray]
    basis: np.ndarray


class _Point(NamedTuple):
    solution: np.ndarray
    loss: float
    gradient: np.ndarray
    margins: np.ndarray


@dataclass(frozen=True)
class _Problem:
    loss: Loss
    X: np.ndarray
    signs: np.ndarray
    weights: np.ndarray
    expansion: Expansion | None

    @property
    def penalties(self) -> np.ndarray:
        width = (self.X if self.expansion is None else self.expansion.basis).shape[1]
        return np.append(np.ones(width), self.loss.intercept_penalty)

    def features(self, rows: np.ndarray) -> np.ndarray:
        if self.expansion is None:
            return self.X.take(rows, axis=0)
        values = self.expansion.values(self.X.take(rows, axis=0))
        return values @ self.expansion.basis.astype(values.dtype)

    def at(self, solution: np.ndarray) -> _Point:
        coefficients = solution[:-1] if self.expansion is None else self.expansion.basis @ solution[:-1]
        coefficients = coefficients.astype(self.X.dtype)
        margins = np.empty(len(self.X), self.X.dtype)
        gradient = np.zeros(len(coefficients) + 1)
        loss = self.penalties @ solution**2 / 2
        for batch in slices(len(self.X), _BATCH_CELLS // len(coefficients) + 1):
            values = self.X[batch] if self.expansion is None else self.expansion.values(self.X[batch])
            margins[batch] = self.signs[batch] * (values @ coefficients + float(solution[-1]))
            losses, slopes = self.loss.values_and_slopes(margins[batch])
            loss += self.weights[batch] @ losses
            slopes = slopes * self.signs[batch] * self.weights[batch]
            gradient[:-1] += slopes.astype(values.dtype) @ values
            gradient[-1] += slopes.sum()
        if self.expansion is not None:
            gradient = np.append(gradient[:-1] @ self.expansion.basis, gradient[-1])
        return _Point(solution, loss, gradient + self.penalties * solution, margins)

    def hessian(self, point: _Point, most_rows: int, random: np.random.Generator) -> np.ndarray:
        rows, curvatures = _sample(self.weights * self.loss.curvatures(point.margins), most_rows, random)
        hessian = np.diag(self.penalties + _JITTER)
        for batch in slices(len(rows), _SUMMED_ROWS):
            roots = np.sqrt(curvatures[batch]).astype(self.X.dtype)
            scaled = self.features(rows[batch])
            scaled *= roots[:, None]
            hessian[:-1, :-1] += scaled.T @ scaled
            hessian[:-1, -1] += roots @ scaled
        hessian[-1, :-1] = hessian[:-1, -1]
        hessian[-1, -1] += curvatures.sum()
        return hessian + _JITTER * np.diag(np.diag(hessian))

    def solve(self, start: np.ndarray, hessian_rows: int, random: np.random.Generator) -> np.ndarray:
        point = self.at(start)
        for _ in range(_MOST_STEPS):
            step = np.linalg.solve(self.hessian(point, hessian_rows, random), -point.gradient)
            if 0 <= -point.gradient @ step < 2 * self.loss.tolerance * point.loss:
                return point.solution + step
            size = 1.0
            while not (found := self.at(point.solution + size * step)).loss < point.loss:
                size /= 2
                if size < _LEAST_STEP:
                    return point.solution
            point = found
        return point.solution


def minimise(
    loss: Loss,
    X: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    sample_rows: int,
    random: np.random.Generator,
    expansion: Expansion | None = None,
) -> np.ndarray:
    """The coefficients, and then the intercept."""
    whole = _Problem(loss, X, np.where(positive, np.float32(1), np.float32(-1)), weights, expansion)
    class_weights = weights @ positive or 1, weights @ ~positive or 1
    rows, shares = _sample(weights / np.where(positive, *class_weights), sample_rows, random)
    shares *= np.where(positive[rows], *class_weights)
    sample = _Problem(loss, whole.features(rows), whole.signs[rows], shares, None)
    start = np.zeros(len(whole.penalties))
    if len(X) <= sample_rows:
        return sample.solve(start, sample_rows, random)
    # With the weight of all rows, the sample would be overfitted.
    sample = replace(sample, weights=sample.weights * (len(rows) / len(X)), loss=loss._replace(tolerance=1e-2))
    return whole.solve(sample.solve(start, sample_rows, random), sample_rows, random)


def _sample(sizes: np.ndarray, most: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` rows, drawn systematically in proportion to their sizes, and the size that each stands for."""
    if np.count_nonzero(sizes) <= most:
        rows = np.flatnonzero(sizes)
        return rows, sizes[rows]
    threshold = sizes.sum() / most
    reached = np.minimum(sizes, threshold)
    np.cumsum(reached, out=reached)
    rows = np.searchsorted(reached, np.arange(random.random() * threshold, reached[-1], threshold)[:most])
    rows = rows.clip(max=len(sizes) - 1)
    return rows, np.maximum(sizes[rows], threshold)
