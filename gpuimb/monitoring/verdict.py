"""Whether to act, in a sentence, and what else a reader should know."""

from collections.abc import Sequence
from typing import Any

from gpuimb.monitoring.alarms import ALARMING
from gpuimb.monitoring.drift import ColumnDrift
from gpuimb.report.measures import TITLES, write_measure

Record = dict[str, Any]
_NOUNS = {"brier": "Brier score", "calibration": "ratio of actual to predicted cases"}
_NAMED = 3
_FEW_ROWS = 200
_FEW_POSITIVES = 20


def changes(records: Sequence[Record]) -> list[str]:
    """The measures that differ from what was expected, the weightiest first."""
    found = []
    for name in ALARMING:
        for record in records:
            if name in record["differs"]:
                whose = f" of {record['class']!r}" if "class" in record and name != "cost" else ""
                now, then = (write_measure(name, record[key]) for key in (name, f"{name}_expected"))
                found.append(f"the {_NOUNS.get(name, TITLES[name].lower())}{whose} is {now}, against {then} expected")
    return list(dict.fromkeys(found))


def alarms(columns: Sequence[ColumnDrift], overall: Sequence[Record]) -> list[str]:
    """Columns come first, as a broken one is the likeliest cause of the rest."""
    drifted = sorted((column for column in columns if column.drifted), key=lambda column: -column.shift)
    return [f"column {column.histogram.name!r} {column.change}" for column in drifted] + changes(overall)


def verdict(columns: Sequence[ColumnDrift], overall: Sequence[Record]) -> str:
    found = alarms(columns, overall)
    has_labels = bool(overall[0].get("labelled"))
    if not found:
        parts = ["columns"] if columns else []
        parts += ["scores", "results"] if has_labels else ["scores"]
        subject = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
        n_rows = overall[0]["rows"]
        rows = "this row" if n_rows == 1 else f"these {n_rows:,} rows"
        return f"No action is needed: the {subject} of {rows} show no clear change from training."
    if any(column.drifted for column in columns):
        advice = "check the data, and train again if it is right"
    elif not has_labels:
        advice = "get labels, and check with them"
    elif any("prevalence" in record["differs"] for record in overall):
        advice = "check the labels, and train again if they are right"
    else:
        advice = "train again"
    more = f" (the first of {len(found)} alarms)" if len(found) > 1 else ""
    return f"Act: {found[0]}{more}, so {advice}."


def notes(overall: Sequence[Record], latest: Sequence[Record]) -> list[str]:
    """`latest` is the last period, if there are several."""
    n_rows, labelled = overall[0]["rows"], overall[0].get("labelled")
    found = []
    if new := changes([_only_new(own, whole) for own, whole in zip(latest, overall, strict=False)]):
        found.append(
            f"The latest period ({latest[0]['segment']}) differs, though the rows as a whole do not in this: "
            f"{'; '.join(new[:_NAMED])}. Check its rows by themselves."
        )
    if n_rows < _FEW_ROWS:
        found.append("With so few rows, only a large change can show.")
    if not labelled:
        found.append("Without labels, a change in how the columns bear on the outcome cannot show.")
    elif labelled < n_rows:
        found.append(
            f"{n_rows - labelled:,} of {n_rows:,} rows have no label, and are left out of the results. "
            "If flagged rows get theirs sooner, recall and prevalence come out too high."
        )
    elif n_rows >= _FEW_ROWS and (fewest := min(record["positives"] for record in overall)) < _FEW_POSITIVES:
        found.append(f"With only {fewest} of the rarest class, only a large fall in recall can show.")
    return found


def _only_new(record: Record, overall: Record) -> Record:
    return record | {"differs": [name for name in record["differs"] if name not in overall["differs"]]}
