"""What a check of later rows found."""

import os
from functools import cached_property
from math import nan
from typing import Any

import pandas as pd

from gpuimb.monitoring import verdict
from gpuimb.monitoring.drift import ColumnDrift
from gpuimb.monitoring.performance import LABEL_MEASURES, SCORE_MEASURES
from gpuimb.report.check import CheckFindings, ColumnFindings, check_page
from gpuimb.report.measures import TITLES, write_measure

_KEYS = ("by", "segment", "class", "rows", "flagged")
_ENDINGS = ("", "_low", "_high", "_expected")


class Check:
    """How later rows compare with those that a model was trained on. `ImbalancedClassifier.check` makes it.

    Attributes
    ----------
    verdict : str
        Whether to act, and why, in one sentence.
    needs_action : bool
    alarms : list of str
        Each column and measure that has changed.
    notes : list of str
        What this check could not show.
    drift : pandas.DataFrame
        A row for each predictor: `column`, `shift`, `drifted`, `missing`, `missing_expected`, and `change` in words.
    scores : pandas.DataFrame
        The mean probability and the share flagged: in all, then by period and by segment. Each measure has `_low` and
        `_high`, its 95% interval, and `_expected`. `differs` names those that are clearly off.
    performance : pandas.DataFrame, or None without labels
        The same, with prevalence, recall, precision, cost per row, calibration and Brier score.
    calibration : pandas.DataFrame
        A row for each range of probabilities: its share of the rows and, with labels, how many were positive.
    table : pandas.DataFrame
        Every column's shift and every measure, one to a row.

    Examples
    --------
    >>> import gpuimb as gi
    >>> old, new = (gi.make_transactions(5000, random_state=seed).drop(columns="transaction_id") for seed in (0, 1))
    >>> model = gi.ImbalancedClassifier(objective="f1", random_state=0).fit(old.drop(columns="fraud"), old["fraud"])
    >>> model.check(new, "fraud").needs_action
    False
    >>> in_cents = model.check(new.assign(amount=100 * new["amount"]))
    >>> in_cents.drift.query("drifted")["column"].tolist()
    ['amount']
    """

    def __init__(
        self,
        columns: list[ColumnDrift],
        records: list[dict[str, Any]],
        bins: dict[Any, list[dict[str, float]]],
        notes: list[str],
        rule: str,
    ) -> None:
        self._columns = columns
        self._records = records
        self._overall = records[: len(bins)]
        self._bins = bins
        self._rule = rule
        self.notes = notes
        self.verdict = verdict.verdict(columns, self._overall)
        self.alarms = verdict.alarms(columns, self._overall)
        self.needs_action = bool(self.alarms)

    @cached_property
    def drift(self) -> pd.DataFrame:
        rows = [
            (one.histogram.name, one.shift, one.drifted, one.shares[-1], one.histogram.shares[-1], one.change)
            for one in self._columns
        ]
        names = ["column", "shift", "drifted", "missing", "missing_expected", "change"]
        return pd.DataFrame(rows, columns=names).astype({"drifted": bool})

    def _frame(self, counts: tuple[str, ...], measures: tuple[str, ...]) -> pd.DataFrame:
        frame = pd.DataFrame(self._records)
        wanted = [*_KEYS, *counts, *(name + ending for name in measures for ending in _ENDINGS)]
        differs = [", ".join(name for name in names if name in measures) for names in frame["differs"]]
        return frame[[name for name in wanted if name in frame]].assign(differs=differs)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._frame((), SCORE_MEASURES)

    @cached_property
    def performance(self) -> pd.DataFrame | None:
        return self._frame(("labelled", "positives"), LABEL_MEASURES) if "labelled" in self._overall[0] else None

    @cached_property
    def calibration(self) -> pd.DataFrame:
        frame = pd.DataFrame([{"class": label} | row for label, rows in self._bins.items() for row in rows])
        return frame if len(self._bins) > 1 else frame.drop(columns="class")

    @cached_property
    def table(self) -> pd.DataFrame:
        rows: list[tuple[Any, ...]] = [
            ("column", str(one.histogram.name), None, "shift", one.shift, nan, nan, 0.0, one.drifted)
            for one in self._columns
        ]
        for record in self._records:
            for name in filter(record.__contains__, (*SCORE_MEASURES, *LABEL_MEASURES)):
                keys = record["by"], record["segment"], record.get("class"), name
                rows.append((*keys, *(record[name + ending] for ending in _ENDINGS), name in record["differs"]))
        names = ["by", "segment", "class", "measure", "value", "low", "high", "expected", "differs"]
        frame = pd.DataFrame(rows, columns=names)
        return frame if len(self._bins) > 1 else frame.drop(columns="class")

    def _page(self, title: str) -> str:
        columns = [
            ColumnFindings(
                str(c.histogram.name), c.shift, c.drifted, c.change, c.bin_names, c.shares, c.histogram.shares
            )
            for c in self._columns
        ]
        findings = CheckFindings(self.verdict, self.alarms, self.notes, self._rule, columns, self._records, self._bins)
        return check_page(findings, title)

    def to_html(self, path: str | os.PathLike[str], title: str = "Model check") -> None:
        """Write one page that works offline."""
        from gpuimb.report import write_page

        write_page(self._page(title), path)

    def _repr_html_(self) -> str:
        from gpuimb.report import notebook_frame

        return notebook_frame(self._page("Model check"))

    def __repr__(self) -> str:
        lines = [self.verdict]
        if len(self.alarms) > 1:
            lines += [f"  - {alarm[0].upper()}{alarm[1:]}." for alarm in self.alarms]
        for record in self._overall:
            heading = f"Class {record['class']!r}" if "class" in record else ""
            lines += ["", f"{heading:<20}{'Found':>10}{'95% interval':>24}{'Expected':>10}"]
            for name in filter(record.__contains__, (*SCORE_MEASURES, *LABEL_MEASURES)):
                found, low, high, expected = (write_measure(name, record[name + ending]) for ending in _ENDINGS)
                mark = "  <- differs" if name in record["differs"] else ""
                lines.append(f"{TITLES[name]:<20}{found:>10}{f'{low} to {high}':>24}{expected:>10}{mark}")
        return "\n".join([*lines, *([""] if self.notes else []), *(f"Note: {note}" for note in self.notes)])
