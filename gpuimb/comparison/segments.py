"""The recommended fit's results on test rows: in all, by period and by segment."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuimb.evaluation.findings import Findings
from gpuimb.models.estimates import Estimates, Sample
from gpuimb.monitoring.inputs import open_column
from gpuimb.monitoring.performance import measure_rows
from gpuimb.monitoring.slices import slice_rows
from gpuimb.report.tested import TestedRows
from gpuimb.tables import Table, open_table

_MARKED = ("recall", "precision", "calibration")
"""Other measures follow a segment's prevalence, so that a difference in them says nothing against the model."""


class SegmentColumn(NamedTuple):
    name: Hashable
    values: Table
    in_time: bool


def read_segment_columns(table: Table, by: Sequence[Hashable], time: Hashable | None) -> list[SegmentColumn]:
    """The column that orders the split, and any column of dates, is cut into periods."""
    names = dict.fromkeys(by if time is None else [time, *by])
    columns = {name: open_column(open_table(table.select([name])).column(name), table, "by") for name in names}
    return [SegmentColumn(name, own, name == time or own.storage(0) == "time") for name, own in columns.items()]


def segment_table(findings: Findings, tested: TestedRows, columns: Sequence[SegmentColumn]) -> pd.DataFrame:
    """`Findings.segments`."""
    overall = tested.scored.measure(tested.sample)

    def records(rows: np.ndarray, by: str, segment: str, in_time: bool) -> list[dict[str, object]]:
        # The groups count through the design effects of `expected`.
        expected = _with_design_effects(overall, tested, rows)
        sample = Sample(len(tested.rows), tested.sample.weights).take(rows)
        found = []
        for j, record in enumerate(measure_rows(tested.scored.take(rows), expected, sample)):
            keys: dict[str, object] = {"by": by, "segment": segment, "in_time": in_time}
            if findings.classes:
                keys["class"] = findings.classes[j]
            differs = ", ".join(name for name in record["differs"] if name in _MARKED)
            if findings.prevalence is not None:
                record |= _intervals_at_prevalence(tested, rows, expected, findings.prevalence)
            found.append(keys | record | {"differs": differs})
        return found

    table = records(np.arange(len(tested.rows)), "all", "all", in_time=False)
    for column in columns:
        slices = slice_rows(open_table(column.values.take(tested.rows)), 0, column.in_time)
        for segment, rows in slices.members():
            table += records(rows, str(column.name), segment, column.in_time)
    return pd.DataFrame(table).drop(columns="labelled")


def _with_design_effects(overall: list[Estimates], tested: TestedRows, rows: np.ndarray) -> list[Estimates]:
    """Each is the larger of a segment's and that of all rows: a few groups may hide how alike their rows are."""
    if tested.sample.groups is None:
        return overall
    segment = tested.scored.take(rows).measure(tested.sample.take(rows))
    return [
        {
            name: estimate._replace(design_effect=max(estimate.design_effect, own[name].design_effect))
            for name, estimate in estimates.items()
        }
        for estimates, own in zip(overall, segment, strict=True)
    ]


def _intervals_at_prevalence(
    tested: TestedRows, rows: np.ndarray, expected: list[Estimates], prevalence: float
) -> dict[str, float]:
    """Those of the shares of positives: the sample's, with their odds moved to the prevalence in use.

    Weights alone would miss that one false alarm more than was seen can outweigh every catch.
    """
    assert tested.scored.truth is not None
    sampled = np.average(tested.scored.truth[:, 0], weights=tested.own_weights)
    factor = prevalence / (1 - prevalence) * (1 - sampled) / sampled
    sample = Sample(len(tested.rows), tested.own_weights).take(rows)
    (own,) = measure_rows(tested.scored.take(rows), expected, sample)
    names = ("precision_low", "precision_high", "prevalence_low", "prevalence_high")
    return {name: factor * own[name] / (factor * own[name] + (1 - own[name])) for name in names}
