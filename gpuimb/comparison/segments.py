"""The recommended fit's results on test rows: in all, by period and by segment."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuimb.evaluation.findings import Findings
from gpuimb.models.estimates import Sample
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
        # The groups count through the design effects of `overall`.
        sample = Sample(len(tested.rows), tested.sample.weights).take(rows)
        found = []
        for j, record in enumerate(measure_rows(tested.scored.take(rows), overall, sample)):
            keys: dict[str, object] = {"by": by, "segment": segment, "in_time": in_time}
            if findings.classes:
                keys["class"] = findings.classes[j]
            differs = ", ".join(name for name in record["differs"] if name in _MARKED)
            found.append(keys | record | {"differs": differs})
        return found

    table = records(np.arange(len(tested.rows)), "all", "all", in_time=False)
    for column in columns:
        slices = slice_rows(open_table(column.values.take(tested.rows)), 0, column.in_time)
        for segment, rows in slices.members():
            table += records(rows, str(column.name), segment, column.in_time)
    return pd.DataFrame(table).drop(columns="labelled")
