"""Each class's confusion matrix against the rest, from true and predicted labels, and averages over the classes."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from gpuimb.arguments import one_of
from gpuimb.backends import backend_of, to_host
from gpuimb.errors import InputError, InputWarning, Parameter
from gpuimb.evaluation import Confusion
from gpuimb.evaluation.measures import Counts, Measure
from gpuimb.tables import Labels, read_labels, read_weights
from gpuimb.tables.vectors import sort_classes


def _read_classes(y: Any, name: str) -> Labels:
    labels = read_labels(y, name)
    if labels.classes.dtype.kind == "f" and (labels.classes % 1).any():
        raise InputError(Parameter(name), f" must hold classes, but it is continuous: {labels.describe()}.")
    return labels


def read_confusion(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[list[Any], np.ndarray]:
    """The classes of both vectors in sorted order, and their confusion matrix, with the truth in rows."""
    truth = _read_classes(y_true, "y_true")
    predicted = _read_classes(y_pred, "y_pred")
    if len(truth.codes) != len(predicted.codes):
        raise InputError(
            Parameter("y_true"), f" has {len(truth.codes):,} labels, but y_pred has {len(predicted.codes):,}."
        )
    if isinstance(truth.name_of(0), str) != isinstance(predicted.name_of(0), str):
        found = f" has the classes {truth.describe()}, but y_pred has {predicted.describe()}."
        raise InputError(Parameter("y_true"), found, " Give both as text, or both as numbers.")
    classes = sort_classes(list(dict.fromkeys(truth.classes.tolist() + predicted.classes.tolist())))[1].tolist()
    position = {label: i for i, label in enumerate(classes)}
    backend = backend_of(truth.codes)

    def shared_codes(labels: Labels) -> Any:
        codes = backend.asarray(labels.codes)
        if len(labels.classes) == len(classes):
            return codes
        return backend.asarray([position[label] for label in labels.classes.tolist()])[codes]

    weights = read_weights(sample_weight, len(truth.codes))
    weights = None if weights is None else backend.asarray(weights)
    return classes, Confusion.count(shared_codes(truth), shared_codes(predicted), len(classes), weights).matrix


@dataclass(frozen=True)
class ClassCounts:
    """The `Counts` of each class that was asked for, and how a measure of them is to be averaged."""

    labels: list[Any]
    counts: list[Counts]
    average: str | None

    @classmethod
    def read(
        cls, y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: str | None, sample_weight: Any
    ) -> "ClassCounts":
        one_of(average, "average", None, "binary", "micro", "macro", "weighted")
        classes, matrix = read_confusion(y_true, y_pred, sample_weight)
        if average == "binary":
            _check_binary(classes, pos_label)
            labels = [pos_label]
        elif pos_label not in (None, 1):
            advice = f" is ignored under average={average!r}: use labels=[pos_label] to specify a single class."
            warnings.warn(InputWarning(Parameter("pos_label", pos_label), advice), stacklevel=3)
        labels = classes if labels is None else to_host(labels).tolist()
        position = {label: i for i, label in enumerate(classes)}
        # The last row and column are those of any label that does not occur.
        matrix = np.pad(matrix, (0, 1))
        support = matrix.sum(axis=1)
        false_alarms = (matrix - np.diag(matrix.diagonal())).sum(axis=0)
        chosen = [position.get(label, -1) for label in labels]
        counts = [Counts(matrix[i, i], false_alarms[i], support[i], support.sum() - support[i]) for i in chosen]
        return cls(labels, counts, average)

    @property
    def support(self) -> np.ndarray:
        return np.array([counts.positives for counts in self.counts])

    def measure(self, measure: Measure, warn_as: str | None, undefined: float = 0.0) -> Any:
        """The average, or with none an array by class. It is `undefined` where it would divide by zero."""
        counts = self.counts
        if self.average == "micro":
            counts = [Counts(*np.sum([(c.tp, c.fp, c.positives, c.negatives) for c in counts], axis=0))]
        values = np.array([measure(one) for one in counts], dtype=np.float64)
        if warn_as and np.isnan(values).any():
            absent = [label for label, value in zip(self.labels, values, strict=False) if np.isnan(value)]
            found = f"{warn_as} is ill-defined for the classes {absent}, as no rows count toward it."
            warnings.warn(f"{found} It is set to {undefined}.", UndefinedMetricWarning, stacklevel=3)
        values[np.isnan(values)] = undefined
        if self.average is None:
            return values
        if self.average == "weighted":
            return np.average(values, weights=self.support) if self.support.any() else np.float64(0)
        return values.mean()


def _check_binary(classes: list[Any], pos_label: Any) -> None:
    if len(classes) > 2:
        found = f" needs two classes, but there are {len(classes)}. Use None, 'micro', 'macro' or 'weighted'."
        raise InputError(Parameter("average", "binary"), found)
    if len(classes) == 2 and pos_label not in classes:
        raise InputError(Parameter("pos_label", pos_label), f" is not a valid label. The classes are {classes}.")
