"""An RBF support vector machine whose cost grows in step with the rows."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.kernel_approximation import Nystroem

from gpuimb.backends import Array, backend_of, to_host

_BATCH_ROWS = 2**14


class NystroemSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on each row's kernel values to a few landmark rows, which it keeps.

    Landmarks are drawn equally from the classes. Past `max_rows`, a class is thinned and its weights raised to match.
    """

    def __init__(self, linear: Any, landmarks: int = 100, max_rows: int = 100_000, random_state: Any = None) -> None:
        self.linear, self.landmarks, self.max_rows, self.random_state = linear, landmarks, max_rows, random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "NystroemSVM":
        backend, labels, random = backend_of(X), to_host(y), np.random.default_rng(self.random_state)
        self.classes_ = np.unique(labels)
        members = [random.permutation(np.flatnonzero(labels == label)) for label in self.classes_]
        landmarks = to_host(X[backend.asarray(np.concatenate([m[: self.landmarks // len(members)] for m in members]))])
        landmarks = np.unique(landmarks, axis=0).astype(np.float64)
        self.gamma_ = 1 / max(float(X[:: max(1, len(X) // 10_000)].var(axis=0).sum()), 1e-6) / 2
        kernel = Nystroem(gamma=self.gamma_, n_components=len(landmarks), random_state=0).fit(landmarks)
        self.landmarks_, self.whitening_ = kernel.components_, kernel.normalization_.T

        kept = [m[: self.max_rows // len(members)] for m in members]
        rows, sizes = backend.asarray(np.concatenate(kept)), list(map(len, kept))
        weights = backend.asarray(np.repeat(np.divide(list(map(len, members)), sizes), sizes))
        weights = weights if sample_weight is None else weights * sample_weight[rows]
        whitened = self._kernel(X[rows]) @ backend.asarray(self.whitening_)
        linear = clone(self.linear).fit(whitened, y[rows], sample_weight=weights)
        self.coef_ = self.whitening_ @ to_host(linear.coef_).T
        self.intercept_ = to_host(linear.intercept_)
        return self

    def _kernel(self, X: Array) -> Array:
        backend = backend_of(X)
        X, landmarks = X.astype(np.float64), backend.asarray(self.landmarks_)
        exponent = X @ (2 * self.gamma_ * landmarks.T)
        exponent -= self.gamma_ * (X * X).sum(axis=1)[:, None]
        exponent -= self.gamma_ * (landmarks * landmarks).sum(axis=1)
        return backend.xp.exp(exponent, out=exponent)

    def decision_function(self, X: Array) -> Array:
        backend = backend_of(X)
        coef, intercept = backend.asarray(self.coef_), backend.asarray(self.intercept_)
        parts = [self._kernel(X[start : start + _BATCH_ROWS]) @ coef for start in range(0, len(X), _BATCH_ROWS)]
        margins = backend.xp.concatenate(parts) + intercept
        return margins[:, 0] if len(self.classes_) == 2 else margins
