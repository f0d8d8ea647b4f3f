"""An RBF support vector machine whose cost grows in step with the rows."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.kernel_approximation import Nystroem

from gpuimb.backends import Array, backend_of, to_host

_BATCH_ROWS = 2**12


class NystroemSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on each row's kernel values to a few landmark rows, which it keeps.

    Landmarks are drawn equally from the classes. Past `max_rows`, a class is thinned and its weights raised to match.
    `linear` is cuML's LinearSVC for rows on a GPU, and None for rows on the host.
    """

    def __init__(
        self, linear: Any = None, landmarks: int = 100, max_rows: int = 200_000, random_state: Any = None
    ) -> None:
        self.linear, self.landmarks, self.max_rows, self.random_state = linear, landmarks, max_rows, random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "NystroemSVM":
        backend, labels, random = backend_of(X), to_host(y), np.random.default_rng(self.random_state)
        self.classes_ = np.unique(labels)
        members = [random.permutation(np.flatnonzero(labels == label)) for label in self.classes_]
        landmarks = to_host(X[backend.asarray(np.concatenate([m[: self.landmarks // len(members)] for m in members]))])
        landmarks = np.unique(landmarks, axis=0).astype(np.float64)
        # Half of SVC's "scale": a few landmarks cover the rows better with a wider kernel.
        self.gamma_ = 0.5 / max(float(X[:: max(1, len(X) // 10_000)].var(axis=0).sum()), 1e-6)
        kernel = Nystroem(gamma=self.gamma_, n_components=len(landmarks), random_state=0).fit(landmarks)
        self.landmarks_, whitening = kernel.components_, kernel.normalization_.T

        kept = [m[: self.max_rows // len(members)] for m in members]
        rows, sizes = backend.asarray(np.concatenate(kept)), list(map(len, kept))
        weights = backend.asarray(np.repeat(np.divide(list(map(len, members)), sizes), sizes))
        weights = weights if sample_weight is None else weights * sample_weight[rows]
        whitened = self._project(X[rows], whitening, np.float32)
        if self.linear is None:
            judged = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
            found = np.array([_squared_hinge(whitened, y[rows] == label, weights) for label in judged])
            coef, self.intercept_ = found[:, :-1], found[:, -1]
        else:
            linear = clone(self.linear).fit(whitened, y[rows], sample_weight=weights)
            coef, self.intercept_ = to_host(linear.coef_), to_host(linear.intercept_)
        self.coef_ = whitening @ coef.T
        return self

    def _project(self, X: Array, matrix: np.ndarray, dtype: Any) -> Array:
        """The rows' kernel values times a matrix, a batch at a time."""
        backend = backend_of(X)
        landmarks, matrix = backend.asarray(self.landmarks_), backend.asarray(matrix)
        out, step = backend.xp.empty((len(X), matrix.shape[1]), dtype), _BATCH_ROWS * (1 + 63 * (backend.name == "gpu"))
        for start in range(0, len(X), step):
            rows = X[start : start + step].astype(np.float64)
            exponent = rows @ (2 * self.gamma_ * landmarks.T)
            exponent -= self.gamma_ * (rows * rows).sum(axis=1)[:, None]
            exponent -= self.gamma_ * (landmarks * landmarks).sum(axis=1)
            out[start : start + step] = backend.xp.exp(exponent, out=exponent) @ matrix
        return out

    def decision_function(self, X: Array) -> Array:
        margins = self._project(X, self.coef_, np.float64) + backend_of(X).asarray(self.intercept_)
        return margins[:, 0] if len(self.classes_) == 2 else margins


def _squared_hinge(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients, then the intercept, of LinearSVC's problem at C=1.

    Newton's method needs a few matrix products, where liblinear would copy the dense rows into a sparse form four times
    their size, and take several times as long.
    """
    sign, found, margins = np.where(positive, 1.0, -1.0), np.zeros(X.shape[1] + 1), np.zeros(len(X))

    def loss(found: np.ndarray, margins: np.ndarray) -> float:
        return found @ found / 2 + weights @ np.maximum(1 - sign * margins, 0) ** 2

    for _ in range(30):
        inside = np.flatnonzero(sign * margins < 1)
        root = np.sqrt(2 * weights[inside]).astype(X.dtype)
        curvature, pull = np.eye(len(found)), -found
        for start in range(0, len(inside), _BATCH_ROWS):
            rows, scale = inside[start : start + _BATCH_ROWS], root[start : start + _BATCH_ROWS]
            block = np.column_stack([X[rows] * scale[:, None], scale])
            curvature += block.T @ block
            pull += (scale * (sign[rows] - margins[rows])).astype(X.dtype) @ block
        step = np.linalg.solve(curvature, pull)
        moved, before, size = X @ step[:-1].astype(X.dtype) + step[-1], loss(found, margins), 1.0
        while (after := loss(found + size * step, margins + size * moved)) > before and size > 1e-3:
            size /= 2
        found, margins = found + size * step, margins + size * moved
        if before - after < 1e-4 * before:
            break
    return found
