"""The report's parts on the recommended fit: calibration, savings, and results by period and by segment."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.evaluation.findings import Findings
from gpuimb.report.measures import Record, calibration_spec, over_time_spec, template_names
from gpuimb.report.tested import read_tested

_LEAST_REVIEWS_DRAWN = 20


def context(findings: Findings) -> dict[str, Any]:
    """What templates/review.html needs."""
    tested = read_tested(findings, findings.recommended_fit)
    labels = findings.classes or (findings.positive,)
    specs = {}
    calibrations = []
    for j, estimates in enumerate(tested.scored.measure(tested.sample)):
        if prevalence := estimates["prevalence"].value:
            specs[f"reliability-{j}"] = calibration_spec(tested.scored.reliability(j, tested.sample))
            scores = {"brier": estimates["brier"].value, "guess": prevalence * (1 - prevalence)}
            calibrations.append({"chart": f"reliability-{j}", "label": labels[j], **scores})
    savings = None
    if findings.savings is not None:
        specs["savings"], savings = _savings(findings.savings, findings.has_costs)

    records = [] if findings.segments is None else _records(findings.segments)
    names = template_names(records[0] if records else {})
    names["measures"] = [name for name in names["measures"] if name != "mean_probability"]
    drawn = labels.index(findings.rarest) if findings.classes else 0
    slicings = []
    for i, (by, group) in enumerate(groupby(records[len(labels) :], lambda record: record["by"])):
        own = list(group)
        periods = own[drawn :: len(labels)]
        if own[0]["in_time"] and len(periods) > 1:
            specs |= {f"{name}-{i}": over_time_spec(periods, name) for name in names["measures"]}
        slicings.append((by, own))
    overall = records[: len(labels)]
    review = {"calibrations": calibrations, "savings": savings, "slicings": slicings, "overall": overall}
    return names | {"review": review, "specs": specs}


def _records(segments: pd.DataFrame) -> list[Record]:
    return segments.assign(differs=segments["differs"].str.split(", ")).to_dict("records")


def _savings(table: pd.DataFrame, has_costs: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The chart, which ends well past the reported number of reviews and past most of the saving, and its figures."""
    from gpuimb.report.charts import measures, style

    reported = table.iloc[-1]
    curves = table.iloc[:-1]
    first = curves[curves["order"] == curves["order"].iloc[0]]
    most = first["reviews"].iloc[int(np.argmax(first["saving"] >= 0.8 * first["saving"].max()))]
    end = max(3 * reported["reviews"], 1.5 * most, _LEAST_REVIEWS_DRAWN)
    shown = curves[curves["reviews"] <= end]
    title = "Saving" if has_costs else "Positives caught"
    chart = measures.savings(shown.to_dict("records"), reported.to_dict(), title)
    return style.for_page(chart, {}), {"reviews": reported["reviews"], "saving": reported["saving"]}
