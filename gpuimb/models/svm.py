"""An RBF support vector machine whose cost grows in step with the rows."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import host_generator
from gpuimb.models.learners.newton import SQUARED_HINGE, Expansion, minimise
from gpuimb.models.rbf import rbf_kernel, rbf_product

_SAMPLE_ROWS = 6_000
_LEAST_EIGENVALUE = 1e-5
"""The penalty silences weaker directions, and in float32 they would be mostly rounding."""


class NystroemSVM(ClassifierMixin, BaseEstimator):
    """A linear SVM on each row's kernel values to a few landmark rows, which it keeps.

    Landmarks are drawn equally from the classes. Past `max_rows`, a class is subsampled, and reweighted to match.
    `linear` is cuML's LinearSVC for rows on a GPU, and None for rows on the host.
    """

    def __init__(
        self, linear: Any = None, landmarks: int = 100, max_rows: int = 200_000, random_state: Any = None
    ) -> None:
        self.linear = linear
        self.landmarks = landmarks
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> "NystroemSVM":
        backend = backend_of(X)
        labels = to_host(y)
        random = host_generator(self.random_state)
        self.classes_ = np.unique(labels)
        class_rows = [random.permutation(np.flatnonzero(labels == label)) for label in self.classes_]

        chosen = np.concatenate([rows[: self.landmarks // len(class_rows)] for rows in class_rows])
        self.landmarks_ = np.unique(to_host(X[backend.asarray(chosen)]), axis=0).astype(np.float64)
        # Half of SVC's "scale": a few landmarks cover the rows better with a wider kernel.
        self.gamma_ = 0.5 / max(float(X[:: max(1, len(X) // 5_000)].var(axis=0).sum()), 1e-6)
        among_landmarks = rbf_kernel(backend_of(None), self.landmarks_, self.gamma_, np.float64)(self.landmarks_)
        eigenvalues, eigenvectors = np.linalg.eigh(among_landmarks)
        is_strong = eigenvalues > _LEAST_EIGENVALUE
        whitening = eigenvectors[:, is_strong] / np.sqrt(eigenvalues[is_strong])

        kept = [np.sort(rows[: self.max_rows // len(class_rows)]) for rows in class_rows]
        kept_counts = list(map(len, kept))
        class_weights = np.divide(list(map(len, class_rows)), kept_counts)
        rows = backend.asarray(np.concatenate(kept))
        del class_rows, kept
        weights = backend.asarray(np.repeat(class_weights, kept_counts))
        if sample_weight is not None:
            weights = weights * sample_weight[rows]
        coef, self.intercept_ = self._fit_linear(X[rows], y[rows], weights, whitening, random)
        self.coef_ = whitening @ coef.T
        return self

    def _fit_linear(
        self, X: Array, y: Array, weights: Array, whitening: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercepts of a one-vs-rest linear SVM, on the whitened kernel values."""
        if self.linear is not None:
            whitened = rbf_product(X, self.landmarks_, self.gamma_, whitening, np.float32)
            linear = clone(self.linear).fit(whitened, y, sample_weight=weights)
            return to_host(linear.coef_), to_host(linear.intercept_)
        expansion = Expansion(rbf_kernel(backend_of(X), self.landmarks_, self.gamma_, X.dtype), whitening)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        solutions = np.array(
            [minimise(SQUARED_HINGE, X, y == label, weights, _SAMPLE_ROWS, random, expansion) for label in positives]
        )
        return solutions[:, :-1], solutions[:, -1]

    def decision_function(self, X: Array) -> Array:
        margins = rbf_product(X, self.landmarks_, self.gamma_, self.coef_) + backend_of(X).asarray(self.intercept_)
        return margins[:, 0] if len(self.classes_) == 2 else margins
