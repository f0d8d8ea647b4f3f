"""One figure for a fitted model, by which greedy selection and tuning choose."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.evaluation import Confusion, sweep
from gpuimb.models.estimators import clone_with, on_its_device
from gpuimb.models.fold_model import FoldModel
from gpuimb.models.model import Model
from gpuimb.models.own_estimator import rename_classes, score_columns
from gpuimb.tables import Labels, read_labels

SCORINGS = ("auc", "cba", "accuracy")


def with_numbered_classes(model: Model, labels: Labels) -> tuple[Model, Labels]:
    """A scorer of the user's gets the classes as 0, 1, ..., in their sorted order, and so must the estimator."""
    numbers = np.arange(len(labels.classes))
    if not model.is_built_in:
        model = replace(model, estimator=clone_with(model.estimator))
        rename_classes(model.estimator, labels.classes, numbers)
    return model, replace(labels, classes=numbers, positives=(1,) if labels.positives else ())


def score_model(model: FoldModel, X: Any, labels: Labels, weights: Array | None, scoring: Any) -> float:
    """Higher is better. With more than two classes, AUC is the mean of each against the rest."""
    if callable(scoring):
        X = on_its_device(model.estimator, X)
        return float(scoring(model.estimator, X, backend_of(X).asarray(labels.codes)))
    backend, n_classes = backend_of(labels.codes), len(labels.classes)
    truth = backend.asarray(score_columns(labels))[labels.codes]
    if scoring != "auc":
        return getattr(Confusion.count(truth, backend.asarray(_predict(model, X)), n_classes, weights), scoring)
    scores = backend.asarray(model.scores_of(X, as_margins=not hasattr(model.estimator, "predict_proba")))
    columns = range(n_classes)[-scores.shape[1] :]
    return float(
        np.mean([sweep(truth == c, scores[:, j], True, weights, warn=False).roc_auc for j, c in enumerate(columns)])
    )


def _predict(model: FoldModel, X: Any) -> Array:
    """The column of scores of each row's predicted class."""
    if model.predictor is not None:
        margins = model.scores_of(X, as_margins=True)
        return (margins[:, 0] > 0).astype(np.int64) if margins.shape[1] == 1 else margins.argmax(axis=1)
    predicted = read_labels(model.estimator.predict(on_its_device(model.estimator, X)))
    own_order = to_host(model.estimator.classes_).tolist()
    columns = [model.classes[own_order.index(label)] for label in predicted.classes.tolist()]
    return backend_of(predicted.codes).asarray(columns, np.int64)[predicted.codes]
