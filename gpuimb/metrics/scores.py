"""Sensitivity, specificity, their geometric mean, the index of balanced accuracy, and the macro-averaged error."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import signature
from typing import Any

import numpy as np

from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.measures import RECALL, SPECIFICITY
from gpuimb.metrics.counts import ClassCounts, read_confusion


def sensitivity_specificity_support(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("sensitivity", "specificity"),
    sample_weight: Any = None,
) -> tuple[Any, Any, Any]:
    """Each class's sensitivity, specificity and number of rows, or the averages of the first two.

    Parameters
    ----------
    y_true, y_pred : vector
        Labels, in any type of vector, on either device.
    labels : list, optional
        The classes to report, in order. By default those of both vectors, sorted.
    pos_label : label, default 1
        The class that `average="binary"` reports.
    average : {None, "binary", "micro", "macro", "weighted"}
        None gives an array by class. "micro" pools the classes' counts, and "weighted" weighs them by their rows.
    warn_for : collection of str
        The measures that warn where they would divide by zero. They are 0 there.
    sample_weight : vector, optional

    Returns
    -------
    sensitivity, specificity, support
        The support is None beside averages.

    Examples
    --------
    >>> from gpuimb.metrics import sensitivity_specificity_support
    >>> sensitivity_specificity_support(["ok", "ok", "fraud"], ["ok", "fraud", "fraud"])
    (array([1. , 0.5]), array([0.5, 1. ]), array([1, 2]))
    """
    counts = ClassCounts.read(y_true, y_pred, labels, pos_label, average, sample_weight)
    sensitivity = counts.measure(RECALL, "Sensitivity" if "sensitivity" in warn_for else None)
    specificity = counts.measure(SPECIFICITY, "Specificity" if "specificity" in warn_for else None)
    return sensitivity, specificity, counts.support if average is None else None


def sensitivity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of a class's rows that are found. The parameters are those of `sensitivity_specificity_support`.

    Examples
    --------
    >>> from gpuimb.metrics import sensitivity_score
    >>> float(sensitivity_score([0, 0, 1, 1], [0, 0, 0, 1]))
    0.5
    """
    return ClassCounts.read(y_true, y_pred, labels, pos_label, average, sample_weight).measure(RECALL, "Sensitivity")


def specificity_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of other rows that are not taken for a class. The parameters are as for `sensitivity_score`.

    Examples
    --------
    >>> from gpuimb.metrics import specificity_score
    >>> float(specificity_score([0, 0, 0, 0, 1], [0, 0, 0, 1, 1]))
    0.75
    """
    counts = ClassCounts.read(y_true, y_pred, labels, pos_label, average, sample_weight)
    return counts.measure(SPECIFICITY, "Specificity")


def geometric_mean_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "multiclass",
    sample_weight: Any = None,
    correction: float = 0.0,
) -> Any:
    """The geometric mean of the classes' sensitivities, or of sensitivity and specificity.

    Parameters
    ----------
    y_true, y_pred, labels, pos_label, sample_weight
        As for `sensitivity_specificity_support`.
    average : {"multiclass", None, "binary", "micro", "macro", "weighted"}
        "multiclass" takes the mean over the classes. Any other gives the root of sensitivity times specificity, each
        averaged in that way.
    correction : float, default 0
        Under "multiclass", what stands in for a sensitivity of 0, which would make the mean 0.

    Examples
    --------
    >>> from gpuimb.metrics import geometric_mean_score
    >>> float(geometric_mean_score([0, 0, 0, 0, 1], [0, 1, 1, 1, 1]))
    0.5
    """
    if average != "multiclass":
        counts = ClassCounts.read(y_true, y_pred, labels, pos_label, average, sample_weight)
        return np.sqrt(counts.measure(RECALL, "Sensitivity") * counts.measure(SPECIFICITY, "Specificity"))
    if not correction >= 0:
        raise InputError(Parameter("correction"), f" must be 0 or more, not {correction!r}.")
    recalls = ClassCounts.read(y_true, y_pred, labels, None, None, sample_weight).measure(RECALL, "Recall")
    recalls[recalls == 0] = correction
    return np.exp(np.log(recalls).mean()) if recalls.all() else np.float64(0)


def index_balanced(score: Any, sensitivity: Any, specificity: Any, alpha: float) -> Any:
    """García, Mollineda and Sánchez's weighting of a score by the lead of sensitivity over specificity."""
    return (1 + alpha * (sensitivity - specificity)) * score


def make_index_balanced_accuracy(*, alpha: float = 0.1, squared: bool = True) -> Callable[..., Callable[..., Any]]:
    """A decorator that weighs a measure of predicted labels by 1 + `alpha` (sensitivity - specificity).

    Parameters
    ----------
    alpha : float, default 0.1
    squared : bool, default True
        Whether the measure is squared first.

    Examples
    --------
    >>> from gpuimb.metrics import geometric_mean_score, make_index_balanced_accuracy
    >>> iba = make_index_balanced_accuracy(alpha=0.1)(geometric_mean_score)
    >>> round(float(iba([0, 0, 1], [0, 1, 1], average="binary")), 3)
    0.525
    """

    def decorate(measure: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(measure)
        def balanced(*args: Any, **kwargs: Any) -> Any:
            call = signature(measure).bind(*args, **kwargs)
            call.apply_defaults()
            given = call.arguments
            if "y_pred" not in given or {"y_score", "y_prob", "y_proba"} & given.keys():
                raise TypeError(f"The index of balanced accuracy needs a measure of y_pred, not {measure!r}.")
            options = {name: given[name] for name in ("labels", "pos_label", "sample_weight") if name in given}
            average = given.get("average", "binary")
            sensitivity, specificity, _ = sensitivity_specificity_support(
                given["y_true"], given["y_pred"], average="macro" if average == "multiclass" else average, **options
            )
            score = measure(*args, **kwargs)
            return index_balanced(score**2 if squared else score, sensitivity, specificity, alpha)

        return balanced

    return decorate


def macro_averaged_mean_absolute_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """For classes that are ordered numbers: the mean absolute error within each true class, averaged over them.

    Examples
    --------
    >>> from gpuimb.metrics import macro_averaged_mean_absolute_error
    >>> macro_averaged_mean_absolute_error([1, 1, 1, 3], [1, 1, 1, 1])
    1.0
    """
    classes, matrix = read_confusion(y_true, y_pred, sample_weight)
    if not all(isinstance(label, int | float) for label in classes):
        raise InputError(Parameter("y_true"), f" must hold numbers, but the classes are {classes}.")
    values = np.array(classes, dtype=np.float64)
    errors = (matrix * abs(values[:, None] - values)).sum(axis=1)
    support = matrix.sum(axis=1)
    return float((errors[support > 0] / support[support > 0]).mean())
