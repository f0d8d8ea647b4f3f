"""An RBF support vector machine whose cost grows in step with the rows."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.kernel_approximation import Nystroem

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import host_generator
from gpuimb.backends.threads import slices
from gpuimb.models.rbf import rbf_product

_BATCH_ROWS = 2**12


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
        landmarks = np.unique(to_host(X[backend.asarray(chosen)]), axis=0).astype(np.float64)
        # Half of SVC's "scale": a few landmarks cover the rows better with a wider kernel.
        self.gamma_ = 0.5 / max(float(X[:: max(1, len(X) // 10_000)].var(axis=0).sum()), 1e-6)
        kernel = Nystroem(gamma=self.gamma_, n_components=len(landmarks), random_state=0).fit(landmarks)
        self.landmarks_ = kernel.components_
        whitening = kernel.normalization_.T

        kept = [rows[: self.max_rows // len(class_rows)] for rows in class_rows]
        kept_counts = list(map(len, kept))
        class_weights = np.divide(list(map(len, class_rows)), kept_counts)
        rows = backend.asarray(np.concatenate(kept))
        weights = backend.asarray(np.repeat(class_weights, kept_counts))
        if sample_weight is not None:
            weights = weights * sample_weight[rows]
        whitened = rbf_product(X[rows], self.landmarks_, self.gamma_, whitening, np.float32)
        coef, self.intercept_ = self._fit_linear(whitened, y[rows], weights)
        self.coef_ = whitening @ coef.T
        return self

    def _fit_linear(self, X: Array, y: Array, weights: Array) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and intercepts of a one-vs-rest linear SVM."""
        if self.linear is not None:
            linear = clone(self.linear).fit(X, y, sample_weight=weights)
            return to_host(linear.coef_), to_host(linear.intercept_)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        solutions = np.array([_squared_hinge(X, y == label, weights) for label in positives])
        return solutions[:, :-1], solutions[:, -1]

    def decision_function(self, X: Array) -> Array:
        margins = rbf_product(X, self.landmarks_, self.gamma_, self.coef_) + backend_of(X).asarray(self.intercept_)
        return margins[:, 0] if len(self.classes_) == 2 else margins


def _squared_hinge(X: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The coefficients, then the intercept, of LinearSVC's problem at C=1.

    Newton's method needs a few matrix products, where liblinear would copy the dense rows into a sparse form four times
    their size, and take several times as long.
    """
    sign = np.where(positive, 1.0, -1.0)
    solution = np.zeros(X.shape[1] + 1)
    margins = np.zeros(len(X))

    def loss(solution: np.ndarray, margins: np.ndarray) -> float:
        return solution @ solution / 2 + weights @ np.maximum(1 - sign * margins, 0) ** 2

    for _ in range(30):
        violators = np.flatnonzero(sign * margins < 1)
        root_weights = np.sqrt(2 * weights[violators]).astype(X.dtype)
        hessian = np.eye(len(solution))
        gradient = solution.copy()
        for batch in slices(len(violators), _BATCH_ROWS):
            rows, scale = violators[batch], root_weights[batch]
            block = np.column_stack([X[rows] * scale[:, None], scale])
            hessian += block.T @ block
            gradient += (scale * (margins[rows] - sign[rows])).astype(X.dtype) @ block
        step = np.linalg.solve(hessian, -gradient)
        margin_step = X @ step[:-1].astype(X.dtype) + step[-1]
        before = loss(solution, margins)
        size = 1.0
        while (after := loss(solution + size * step, margins + size * margin_step)) > before and size > 1e-3:
            size /= 2
        solution += size * step
        margins += size * margin_step
        if before - after < 1e-4 * before:
            break
    return solution
