"""Fit and score a user's classifier on a table of any column types, for the samplers that judge by one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.evaluation import Confusion, sweep
from gpuimb.models.estimators import backend_for, fit_estimator, fresh, layout_of, scores_of
from gpuimb.models.features import Features
from gpuimb.sampling.dataset import LocalDataset
from gpuimb.tables import Table, open_table

SCORINGS = ("auc", "cba", "accuracy")


class Rows(NamedTuple):
    """Rows as an estimator takes them, with their class codes and weights."""

    X: Table
    codes: Array
    weights: Array | None

    def take(self, rows: Array) -> "Rows":
        weights = None if self.weights is None else self.weights[rows]
        return Rows(open_table(self.X.take(rows)), self.codes[rows], weights)


class Learner:
    """An estimator, and the preprocessing that it needs, learned from real training rows."""

    def __init__(self, estimator: Any, data: LocalDataset, seed: int) -> None:
        if not hasattr(estimator, "fit") or not hasattr(estimator, "predict"):
            raise TypeError(f"The estimator must be a classifier with fit and predict, not {estimator!r}.")
        self._template, self._layout = fresh(estimator, random_state=seed), layout_of(estimator)
        self._classes = data.labels.classes.tolist()
        if self._layout != "raw":
            self._features = Features.fit(data.table, data.labels.codes == data.rarest, data.weights, data.column_kinds)

    def prepare(self, X: Any, codes: Array, weights: Array | None) -> Rows:
        table = open_table(X)
        if self._layout != "raw":
            matrix = self._features.matrix(self._features.encode(table), compact=self._layout == "compact")
            table = open_table(backend_for(self._template).asarray(matrix))
        return Rows(table, codes, weights)

    def fit(self, rows: Rows) -> Any:
        model = fresh(self._template)
        fit_estimator(model, rows.X.native, rows.codes, rows.weights, self._classes)
        return model

    def score(self, model: Any, rows: Rows, scoring: str | Callable[..., float]) -> float:
        """Higher is better. With more than two classes, AUC is the mean of each against the rest."""
        backend = backend_of(rows.codes)
        if callable(scoring):
            return float(scoring(model, rows.X.native, backend_for(model).asarray(rows.codes)))
        if scoring != "auc":
            predicted = backend.asarray(model.predict(rows.X.native), np.int64)
            return getattr(Confusion.count(rows.codes, predicted, len(self._classes), rows.weights), scoring)
        scores = backend.asarray(scores_of(model, rows.X.native, as_margins=not hasattr(model, "predict_proba")))
        codes = range(len(self._classes))[-scores.shape[1] :]
        return float(
            np.mean(
                [
                    sweep(rows.codes == c, scores[:, j], True, rows.weights, warn=False).roc_auc
                    for j, c in enumerate(codes)
                ]
            )
        )
