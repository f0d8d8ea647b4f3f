"""The report's tables and text, written out so that they can be read even where scripts do not run."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import isinf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuimb.evaluation.findings import CLASS_FIGURES, TOTALS, Findings
from gpuimb.evaluation.measures import HIGHER, MEASURES
from gpuimb.io.formulas import spreadsheet_safe

_NONE = "\N{EN DASH}"


def decimal(value: float) -> str:
    return _NONE if pd.isna(value) else f"{value:.3f}"


def percent(value: float) -> str:
    return _NONE if pd.isna(value) else f"{value:.2%}" if 0 < value < 0.01 else f"{value:.1%}"


def amount(value: float) -> str:
    """A count or a cost: whole if it is large, and else to three digits."""
    return _NONE if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cutoff(value: float) -> str:
    return _NONE if pd.isna(value) else "nobody" if isinf(value) else f"{value:#.3g}"


class Column(NamedTuple):
    """A column of the leaderboard."""

    name: str
    title: str
    write: Callable[[float], str]
    descending: bool = True
    """The first click sorts it this way, which puts the best on top."""


_WRITERS = {
    **dict.fromkeys(["recall", "precision", "precision_at_recall", "accuracy", "balanced_accuracy"], percent),
    **dict.fromkeys(["cost", "errors", "reviewed"], amount),
    "threshold": cutoff,
}


def _column(findings: Findings, name: str) -> Column:
    title = findings.title(name)
    descending = MEASURES[name].direction == HIGHER if name in MEASURES else name != "cost"
    return Column(name, title[0].upper() + title[1:], _WRITERS.get(name, decimal), descending)


def _other_columns(findings: Findings) -> list[Column]:
    """Those of the leaderboard beside the measure by which fits rank."""
    decisions = ["threshold", "recall", "precision", "mcc"]
    if findings.classes:
        decisions = ["macro_f1", "balanced_accuracy", "cba", "accuracy"]
    elif findings.is_by_row:
        decisions = ["reviewed", "recall", "precision", "mcc"]
    elif findings.is_plain:
        decisions = ["recall", "precision", "cba", "accuracy"]
    names = ["average_precision", "roc_auc", "cost", *decisions]
    return [_column(findings, name) for name in names if name != findings.ranked_by and name in findings.summary]


def _signed(write: Callable[[float], str], value: float) -> str:
    text = write(abs(value))
    return text if not text.strip("0." + _NONE) else ("+" if value > 0 else "\N{MINUS SIGN}") + text


def _gain(row: Mapping[str, Any], write: Callable[[float], str]) -> dict[str, str] | None:
    """A fit against the same model with no resampling. It is marked only where its interval leaves out 0."""
    if pd.isna(row["gain"]) or row["technique"] == "none":
        return None
    low, high = row["gain_low"], row["gain_high"]
    return {
        "text": _signed(write, row["gain"]),
        "interval": "" if pd.isna(low) else f"{_signed(write, low)} to {_signed(write, high)}",
        "verdict": "better" if low > 0 else "worse" if high < 0 else "unclear",
    }


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_setting(part)}" for name, part in value.items() if part is not None) or _NONE
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value)) or _NONE
    return _NONE if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _splits(counts: pd.DataFrame) -> list[dict[str, Any]]:
    means = counts.groupby("split", sort=False, observed=True)[["positives", "negatives"]].mean()
    rows = means.sum(axis=1)
    shares = means.assign(rows=rows, prevalence=means["positives"] / rows.where(rows > 0), width=rows / rows.max())
    return shares.reset_index().to_dict("records")


def featured(findings: Findings) -> list[str]:
    """The fits that the verdict names."""
    return [findings.recommended_fit, findings.summary["fit"].iloc[0], *findings.rivals]


def _as_download(summary: pd.DataFrame) -> str:
    text = spreadsheet_safe(summary).to_csv(index=False)
    return f"data:text/csv;base64,{base64.b64encode(text.encode()).decode()}"


def context(findings: Findings, scored: list[str], missing: Mapping[str, int]) -> dict[str, Any]:
    """What templates/report.html needs, but for the charts and the explorer. `scored` are the fits that they show."""
    summary = findings.summary
    main = _column(findings, findings.ranked_by)
    widest = float(np.nanmax([0, *summary[main.name].abs()]))
    widest = widest if main.write is amount else max(widest, 1)
    rows = summary.to_dict("records")
    for row in rows:
        row["number"] = scored.index(row["fit"]) if row["fit"] in scored else None
        row["bar"] = np.nan_to_num(abs(row[main.name]) / (widest or 1))
        row["versus"] = _gain(row, main.write)
        row["featured"] = row["fit"] in featured(findings)
        row["missing"] = missing[row["fit"]]
    return {
        "title": f"Predicting {findings.target}",
        "findings": findings,
        "rows": rows,
        "best": next(row for row in rows if row["fit"] == findings.recommended_fit),
        "csv": _as_download(summary),
        "fold": findings.fold_name,
        "in_use": findings.prevalence and f"{100 * findings.prevalence:.6g}%",
        "failures": dict(iter(summary[summary["rank"].isna()].groupby("error", sort=False)["fit"])),
        "scaled": main.name in TOTALS,
        "cells": {(row["model"], row["technique"]): row for row in rows},
        "models": list(summary["model"].unique()),
        "techniques": sorted(summary["technique"].unique(), key=lambda name: (name != "none", name)),
        "main": main,
        "ranked": None if findings.is_plain else main._replace(name=f"validation_{main.name}"),
        "others": _other_columns(findings),
        "class_measures": [_column(replace(findings, classes=()), name) for name in CLASS_FIGURES],
        "folds": findings.class_counts["fold"].nunique(),
        "splits": _splits(findings.class_counts),
        "settings": {name.replace("_", " "): _setting(value) for name, value in findings.settings.items()},
        "amount": amount,
        "percent": percent,
        "decimal": decimal,
        "isna": pd.isna,
    }
