"""The one way in which a model is fitted, and the fitted model of one fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.models.built_in import Size
from gpuimb.models.columns import UntouchedRows
from gpuimb.models.estimators import backend_for, clone_with, is_a
from gpuimb.models.folds import Preprocessor, TrainingSet
from gpuimb.models.model import Model
from gpuimb.models.own_estimator import fit_own, labels_for, on_its_device, score_columns
from gpuimb.models.predictors import Predictor, export, margins_from_probabilities
from gpuimb.models.predictors.base import every_class, margins_from_log_probabilities
from gpuimb.models.rows import Rows

_BATCH_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class FoldModel:
    """One fitted estimator with its preprocessor."""

    preprocessor: Preprocessor
    estimator: Any
    """As its library fitted it. A built-in model that was loaded from a file has only its predictor."""
    predictor: Predictor | None
    """A built-in model as plain arrays, which do all its scoring."""
    classes: list[int]
    """For each of the estimator's classes, in its order, the column of scores that it counts toward."""

    @property
    def device(self) -> str:
        """Where it was fitted."""
        return backend_for(self.estimator).name

    def scores(self, rows: Rows, as_margins: bool) -> Array:
        """As `scores_of`, for rows that go through the preprocessor, a batch at a time."""
        if isinstance(self.preprocessor, UntouchedRows):
            return self.scores_of(self.preprocessor.transform(rows), as_margins)
        backend, n_rows = backend_of(rows.encoded.values), len(rows.encoded.values)
        step = max(1, _BATCH_CELLS // self.preprocessor.width)
        batches = (
            [rows]
            if n_rows <= step
            else (rows.take(np.arange(i, min(i + step, n_rows))) for i in range(0, n_rows, step))
        )
        scores = (self.scores_of(self.preprocessor.transform(batch), as_margins) for batch in batches)
        return backend.xp.concatenate([backend.asarray(batch) for batch in scores])

    def scores_of(self, X: Any, as_margins: bool) -> Array:
        """A column per class, or for two the positive's alone: margins on a scale like log-odds, or probabilities."""
        if self.predictor is not None:
            return self.predictor.margins(X) if as_margins else self.predictor.probabilities(X)
        n_classes, X = max(self.classes) + 1, on_its_device(self.estimator, X)
        if as_margins and len(self.classes) == n_classes:
            scores = _margins(self.estimator, X)
            if n_classes == 2:
                scores = scores if self.classes[1] else -scores
            else:
                scores = scores[:, backend_of(scores).asarray(np.argsort(self.classes))]
        else:
            scores = every_class(_call(self.estimator, "predict_proba", X))
            scores = scores @ backend_of(scores).asarray(np.eye(n_classes)[self.classes])
            scores = margins_from_probabilities(scores) if as_margins else scores[:, int(n_classes == 2) :]
        if bool(backend_of(scores).xp.isnan(scores).any()):
            raise ValueError(f"{type(self.estimator).__name__} gave missing (NaN) scores.")
        return scores.clip(-1e30, 1e30)


def _call(estimator: Any, method: str, X: Any) -> Array:
    scores = getattr(estimator, method)(X)
    scores = scores.to_cupy() if hasattr(scores, "to_cupy") else scores
    return backend_of(scores).asarray(scores, np.float64).reshape(len(scores), -1)


def _margins(estimator: Any, X: Any) -> Array:
    if hasattr(estimator, "decision_function"):
        scores = _call(estimator, "decision_function", X)
        return scores[:, 1:] if scores.shape[1] == 2 else scores
    # Naive Bayes' probabilities round to 0 and 1, and its logarithms do not.
    if hasattr(estimator, "predict_joint_log_proba") or is_a(estimator, {"cuml.naive_bayes": ("GaussianNB",)}):
        return margins_from_log_probabilities(_call(estimator, "predict_log_proba", X))
    return margins_from_probabilities(every_class(_call(estimator, "predict_proba", X)))


def fit_model(model: Model, training: TrainingSet, seed: int, n_folds: int = 1) -> FoldModel:
    """Fit a copy of a model. `n_folds` is how many such fits will be averaged."""
    labels, preprocessor = training.labels, training.preprocessor
    columns = score_columns(labels)
    if model.is_frozen:
        return FoldModel(preprocessor, model.estimator, None, model.frozen_classes(labels))
    if not model.is_built_in:
        estimator = clone_with(model.estimator, random_state=seed)
        names = labels_for(estimator, labels)
        fit_own(estimator, training, names)
        own_order = getattr(estimator, "classes_", np.sort(names))
        classes = [int(columns[names.tolist().index(label)]) for label in to_host(own_order).tolist()]
        return FoldModel(preprocessor, estimator, None, classes)

    size = Size(training.n_real, len(labels.codes), n_folds, len(columns))
    estimator = clone_with(model.estimator.make(size, model.gpu), random_state=seed)
    backend = backend_for(estimator)
    y = backend.asarray(columns, np.int32)[backend.asarray(labels.codes)]
    weights = None if training.weights is None else backend.asarray(training.weights)
    model.estimator.fit(estimator, backend.asarray(training.X), y, weights)
    return FoldModel(preprocessor, estimator, export(estimator), list(range(len(columns))))
