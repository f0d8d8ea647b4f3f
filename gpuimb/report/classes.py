"""The report's tables for more than two classes: each class against the rest, and each fit's confusion matrix."""

from typing import Any

import numpy as np
import pandas as pd

from gpuimb.evaluation import Confusion, sweep
from gpuimb.evaluation.findings import Findings, class_column
from gpuimb.report.sections import percent

_ALPHA = 0.05


def context(findings: Findings, fits: list[str]) -> dict[str, Any]:
    """What templates/classes.html needs. `fits` are those that gave predictions."""
    counts = findings.class_counts
    splits = counts.pivot_table("positives", "class", "split", sort=False)
    test = findings.rows_of("test")
    classes = list(findings.classes)
    actions = list(test[fits[0]].cat.categories)
    shares = np.bincount(test["truth"].cat.codes, test.get("weight"), len(classes))
    return {
        "labels": classes,
        "actions": actions,
        "test_rows": splits["test"].to_dict(),
        "shares": dict(zip(classes, shares / shares.sum(), strict=True)),
        "column": class_column,
        "confusions": [_confusion(test, fit, classes, actions) for fit in fits],
        "splits": splits.loc[:, splits.any()],
    }


def _confusion(test: pd.DataFrame, fit: str, classes: list[str], actions: list[str]) -> list[dict[str, Any]]:
    """For each true class: its rows under each action, and the share that got its own."""
    truth = test["truth"].cat.codes.to_numpy()
    taken = test[fit].cat.codes.to_numpy()
    weights = test["weight"].to_numpy() if "weight" in test else None
    matrix = Confusion.count(truth, taken, len(classes), weights, len(actions)).matrix
    return [
        {
            "label": label,
            "cells": [
                {"count": count, "share": count / (row.sum() or 1), "is_own": action == label}
                for action, count in zip(actions, row, strict=True)
            ],
            "recall": _recall(test, truth == code, taken == actions.index(label)) if label in actions else "",
        }
        for code, (label, row) in enumerate(zip(classes, matrix, strict=True))
    ]


def _recall(test: pd.DataFrame, is_own: np.ndarray, is_taken: np.ndarray) -> str:
    """With its interval."""
    if not (is_own * test.get("weight", 1)).any():
        return ""
    scores = sweep(is_own, is_taken, True, test.get("weight"), device="cpu", warn=False)
    low, high = scores.interval("recall", 1, _ALPHA, groups=test.get("group"))
    recall = percent(scores.at(1).recall)
    return recall if np.isnan(low) else f"{recall} ({percent(low)} to {percent(high)})"
