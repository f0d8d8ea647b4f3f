"""A table of each class's measures."""

from typing import Any

import numpy as np

from gpuimb.arguments import one_of, whole_number
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.measures import MEASURES, PRECISION, RECALL, SPECIFICITY
from gpuimb.metrics.counts import ClassCounts
from gpuimb.metrics.scores import index_balanced

_LAST_ROW = "avg / total"


def classification_report_imbalanced(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    alpha: float = 0.1,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> str | dict[str, Any]:
    """Each class's precision, recall, specificity, F1, geometric mean, index of balanced accuracy and support.

    The last row has their averages, weighted by support.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight
        As for `sensitivity_specificity_support`.
    target_names : list of str, optional
        What to call each class.
    digits : int, default 2
    alpha : float, default 0.1
        As for `make_index_balanced_accuracy`.
    output_dict : bool, default False
        Return a dict of each class's measures, "avg_pre" and the other averages, and "total_support", unrounded.
    zero_division : {"warn", 0, 1}
        A precision, recall or F1 that would divide by zero. "warn" is 0, with a warning.

    Examples
    --------
    >>> from gpuimb.metrics import classification_report_imbalanced
    >>> report = classification_report_imbalanced([0, 0, 0, 1], [0, 0, 1, 1], output_dict=True)
    >>> report["1"]["pre"], report["avg_rec"]
    (0.5, 0.75)
    """
    whole_number(digits, "digits", 0)
    warns = one_of(zero_division, "zero_division", "warn", 0, 1) == "warn"
    undefined = 0.0 if warns else float(zero_division)
    counts = ClassCounts.read(y_true, y_pred, labels, None, None, sample_weight)
    names = list(map(str, counts.labels if target_names is None else target_names))
    if len(names) != len(counts.labels):
        raise InputError(Parameter("target_names"), f" has {len(names)} names, but the classes are {counts.labels}.")
    sensitivity = counts.measure(RECALL, None)
    specificity = counts.measure(SPECIFICITY, "Specificity" if warns else None)
    is_absent = np.array([one.positives + one.fp == 0 for one in counts.counts])
    columns = {
        "pre": counts.measure(PRECISION, "Precision" if warns else None, undefined),
        "rec": counts.measure(RECALL, "Recall" if warns else None, undefined),
        "spe": specificity,
        "f1": np.where(is_absent, undefined, counts.measure(MEASURES["f1"], None)),
        "geo": np.sqrt(sensitivity * specificity),
        "iba": index_balanced(sensitivity * specificity, sensitivity, specificity, alpha),
    }
    support = counts.support
    total = support.sum().item()
    rows = [{key: float(column[i]) for key, column in columns.items()} for i in range(len(names))]
    rows = [row | {"sup": size} for row, size in zip(rows, support.tolist(), strict=True)]
    averages = {key: float(column @ support / (total or 1)) for key, column in columns.items()}
    if output_dict:
        totals = {f"avg_{key}": average for key, average in averages.items()} | {"total_support": total}
        return dict(zip(names, rows, strict=True)) | totals
    return _as_text(names, rows, averages | {"sup": total}, digits)


def _as_text(names: list[str], rows: list[dict[str, Any]], last: dict[str, Any], digits: int) -> str:
    width = max(digits, *map(len, [*names, _LAST_ROW]))

    def line(name: str, cells: list[str]) -> str:
        return name.rjust(width) + " " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def written(row: dict[str, Any]) -> list[str]:
        return [str(value) if key == "sup" else f"{value:.{digits}f}" for key, value in row.items()]

    body = "".join(map(line, names, map(written, rows)))
    return "\n".join([line("", list(last)), body, line(_LAST_ROW, written(last))])
