"""The page of a check of later rows."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from gpuimb.report.numbers import number, percent

TITLES = {
    "mean_probability": "Mean probability",
    "share_flagged": "Share flagged",
    "prevalence": "Prevalence",
    "recall": "Recall",
    "precision": "Precision",
    "cost": "Cost per row",
    "calibration": "Actual / predicted",
    "brier": "Brier score",
}
_PLAIN_NUMBERS = ("cost", "calibration", "brier")
_COLUMNS_SHOWN = 60


class ColumnFindings(NamedTuple):
    name: str
    shift: float
    drifted: bool
    change: str
    bins: list[str]
    shares: Any
    expected: Sequence[float]

    @property
    def bars(self) -> list[tuple[str, float, float]]:
        """Each bin that holds a row, then or now."""
        return [bar for bar in zip(self.bins, self.shares, self.expected, strict=True) if bar[1] or bar[2]]


class CheckFindings(NamedTuple):
    verdict: str
    alarms: list[str]
    notes: list[str]
    rule: str
    """How the model decides, in words."""
    columns: list[ColumnFindings]
    records: list[dict[str, Any]]
    """The measures of each class: in all the rows, and then in each period and segment."""
    bins: dict[Any, list[dict[str, float]]]
    """For each class, the ranges of its probabilities."""


def write_measure(name: str, value: float) -> str:
    if name == "calibration" and np.isfinite(value):
        return f"{value:,.2f}"
    return number(value, 3) if name in _PLAIN_NUMBERS else percent(value)


def check_page(findings: CheckFindings, title: str) -> str:
    from gpuimb.report.charts import check as charts
    from gpuimb.report.charts.style import for_page
    from gpuimb.report.packing import plain
    from gpuimb.report.page import render

    def rows_of(records: Sequence[dict[str, Any]], fields: dict[str, str]) -> list[dict[str, Any]]:
        columns = [plain(np.array([record[field] for record in records], float)) for field in fields.values()]
        return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]

    n_classes = len(findings.bins)
    overall = findings.records[:n_classes]
    measures = [name for name in TITLES if name in overall[0]]
    slicings = [(by, list(records)) for by, records in groupby(findings.records[n_classes:], lambda one: one["by"])]
    periods = next((records for by, records in slicings if by == "period"), [])
    specs = {}
    for j, bins in enumerate(findings.bins.values()):
        names = [f"{100 * one['probability_low']:g}\N{EN DASH}{100 * one['probability_high']:g}" for one in bins]
        shares = rows_of(bins, {"share": "share", "expected": "share_expected"})
        specs[f"scores-{j}"] = charts.scores([row | {"bin": name} for row, name in zip(shares, names, strict=True)])
        if "observed" in bins[0]:
            fields = {"predicted": "predicted", "value": "observed", "low": "observed_low", "high": "observed_high"}
            specs[f"reliability-{j}"] = charts.calibration(rows_of(bins, fields | {"rows": "labelled"}))
        own = periods[j::n_classes]
        for name in measures if len(own) > 1 else ():
            fields = {"value": name, "low": f"{name}_low", "high": f"{name}_high", "expected": f"{name}_expected"}
            labels = [{"period": record["segment"], "differs": name in record["differs"]} for record in own]
            rows = [row | label for row, label in zip(rows_of(own, fields), labels, strict=True)]
            specs[f"{name}-{j}"] = charts.over_time(rows, is_share=name not in _PLAIN_NUMBERS)
    return render(
        "check.html",
        title=title,
        panel=None,
        findings=findings,
        overall=overall,
        labels=list(findings.bins),
        slicings=slicings,
        measures=measures,
        titles=TITLES,
        write=write_measure,
        percent=percent,
        columns=sorted(findings.columns, key=lambda one: (not one.drifted, -one.shift))[:_COLUMNS_SHOWN],
        specs={name: for_page(chart, {}) for name, chart in specs.items()},
    )
