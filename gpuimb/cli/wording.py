"""The parts of the library's messages in the command line's words: flags, data rows and methods."""

import shlex
from collections.abc import Mapping
from typing import Any

from gpuimb.errors import Parameter, Part, PythonOnly, Row, Technique

_SAME_NAME = (
    *("target", "positive", "drop", "split", "group", "time", "folds", "repeats", "models", "techniques"),
    *(
        "confidence",
        "objective",
        "min_recall",
        "min_precision",
        "precision_at_recall",
        "calibrate",
        "capacity",
        "per",
        "prevalence",
        "device",
        "alpha",
        "threshold",
        "terminology",
    ),
    *("separator", "encoding", "decimal", "date_order", "missing", "not_missing", "header_row", "sheet"),
    *("choose_on", "report_on", "max_flagged", "reverse", "by", "ignore"),
)
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME} | {
    "k_neighbors": "--k",
    "n_neighbors": "--k",
    "sampling_strategy": "--amount",
    "pos_label": "--positive",
    "random_state": "--seed",
    "column_kinds": "--kind",
    "sample_weight": "--weight",
    "y": "--target",
    "y_true": "--truth",
    "y_score": "--score",
    "n_jobs": "--jobs",
    "n_rows": "--rows",
    "n_reasons": "--reasons",
    "client": "--scheduler",
    "fp": "--cost-fp",
    "fn": "--cost-fn",
    "tp": "--cost-tp",
    "tn": "--cost-tn",
    "review": "--cost-review",
    "costs": "--cost-fp and --cost-fn",
}
_LISTS = {"split": "/", "models": ",", "techniques": ","}
"""What joins the items of a list in one flag. Other flags are repeated."""


def in_flags(part: Part) -> str:
    if isinstance(part, Parameter):
        return _flag(part.name, part.value)
    if isinstance(part, Row):
        return f"in data row {part.position + 1:,}"
    if isinstance(part, Technique):
        from gpuimb.sampling import SAMPLERS

        return next((name for name, sampler in SAMPLERS.items() if sampler.__name__ == part.class_name), str(part))
    return "" if isinstance(part, PythonOnly) else part


def _flag(name: str, value: Any) -> str:
    # The reader's `missing` is never mentioned with a value, and a sampler's always is.
    if name not in _FLAGS or (name == "missing" and value is not ...):
        return _setting(name, value)
    if value is ... or value is True:
        return _FLAGS[name]
    if isinstance(value, Mapping):
        values = [f"{key}={_joined(item, ',')}" for key, item in value.items()]
    elif isinstance(value, list | tuple) and name not in _LISTS:
        values = list(map(str, value))
    else:
        values = [_joined(value, _LISTS.get(name, ","))]
    return " ".join(f"{_FLAGS[name]} {shlex.quote(text)}" for text in values)


def _joined(value: Any, joint: str) -> str:
    return joint.join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _setting(name: str, value: Any) -> str:
    """A parameter with no flag of its own, which --set reaches if it is a sampler's."""
    from gpuimb.sampling import SAMPLERS

    if not any(name in sampler().get_params() for sampler in SAMPLERS.values()):
        return str(Parameter(name, value))
    return f"--set {name}" if value is ... else f"--set {shlex.quote(f'{name}={value}')}"
