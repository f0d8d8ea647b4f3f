"""From a trained model and later rows to a `Check`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.errors import InputError
from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.models.decisions import Decider
from gpuimb.models.estimates import Estimates, ScoredRows
from gpuimb.models.expectations import score_rows
from gpuimb.models.reference import Reference
from gpuimb.models.trained import TrainedModel
from gpuimb.monitoring import inputs, verdict
from gpuimb.monitoring.drift import ColumnDrift, column_drift
from gpuimb.monitoring.performance import measure_rows, score_bins
from gpuimb.monitoring.result import Check
from gpuimb.monitoring.slices import Slices
from gpuimb.tables import Table

_AT_CUTOFF = ("share_flagged", "recall", "precision", "cost")


def check(model: TrainedModel, X: Any, y: Any = None, by: Any = None, time: Any = None, ignore: Any = None) -> Check:
    """As `ImbalancedClassifier.check`."""
    if not model.references:
        raise InputError(
            "This model was saved by an earlier gpuimb, and holds no profile of its training rows to check against. "
            "It still scores. Train it again to check it."
        )
    rows = model.read(X, warn=False)
    table = rows.table
    if not table.n_rows:
        raise InputError("There are no rows to check.")
    schema = model.ensemble.schema
    names = [] if schema is None else [column.name for column in schema.measured]
    positions = {} if schema is None else dict(zip(names, schema.positions(table), strict=True))
    costs = Decider(model).cost_values(table)
    ignored = inputs.read_ignored(ignore, list(positions | costs))
    time_name = time if inputs.is_name(time) else getattr(time, "name", None)
    slicings = inputs.read_slicings(by, time, table)
    classes = None if y is None else inputs.read_classes(y, table, model.class_of_label)
    scored = _score(model, table, to_host(model.ensemble.probabilities(rows)), classes)

    def compare(reference: Reference) -> tuple[Reference, list[ColumnDrift], list[dict[str, Any]]]:
        columns = column_drift(reference.histograms, table, positions, costs, ignored, time_name)
        return reference, columns, _records(model, scored, _expected(model, reference), "all", "all")

    reference, columns, overall = min(map(compare, model.references), key=lambda one: len(verdict.alarms(*one[1:])))
    sliced = [_sliced(model, scored, _expected(model, reference), *slicing) for slicing in slicings]
    n_periods = 0 if time is None else slicings[0][1].n_present
    notes = verdict.notes(overall, sliced[0][n_periods - 1] if n_periods > 1 else [])
    if schema is None:
        notes.append("The model was fitted on sparse rows, or on no table, so its predictors are not checked.")
    if not reference.score_shares:
        notes.append("No rows were held out in training, so nothing is expected of the scores or the results.")
    elif reference.threshold != model.threshold:
        notes.append("The cutoff has been changed since training, so nothing is expected of the results at it.")
    records = overall + [record for slicing in sliced for records in slicing for record in records]
    bins = score_bins(scored, reference.score_shares)
    return Check(columns, records, dict(zip(_judged(model), bins, strict=True)), notes, _rule_in_words(model))


def _judged(model: TrainedModel) -> list[Any]:
    """The classes that have a column of probabilities."""
    labels = model.classes.tolist()
    return labels if model.positive is None else [labels[model.positive]]


def _score(model: TrainedModel, table: Table, probabilities: np.ndarray, classes: np.ndarray | None) -> ScoredRows:
    costs = Decider(model).costs_in(table)
    if classes is None:
        return score_rows(model, probabilities, None, costs)
    labelled = classes >= 0
    scored = score_rows(model, probabilities, np.maximum(classes, 0), costs)
    return replace(scored, labelled=None if labelled.all() else labelled)


def _rule_in_words(model: TrainedModel) -> str:
    if isinstance(model.rule, BinaryRule) and model.rule.by_row:
        reviews = ", and a review counts as a flag" if model.rule.has_review else ""
        return f"Each gets the action of least expected cost{reviews}."
    if model.threshold is None:
        return "A row counts as flagged for the class that is predicted."
    return f"A row is flagged from a probability of {model.threshold:.4g}."


def _expected(model: TrainedModel, reference: Reference) -> list[Estimates]:
    if reference.threshold == model.threshold:
        return reference.estimates
    return [{name: own[name] for name in own if name not in _AT_CUTOFF} for own in reference.estimates]


def _records(
    model: TrainedModel, scored: ScoredRows, expected: list[Estimates], by: str, segment: str
) -> list[dict[str, Any]]:
    records = measure_rows(scored, expected)
    if model.positive is None:
        records = [{"class": label} | record for label, record in zip(_judged(model), records, strict=True)]
    return [{"by": by, "segment": segment} | record for record in records]


def _sliced(
    model: TrainedModel, scored: ScoredRows, expected: list[Estimates], by: str, slices: Slices
) -> list[list[dict[str, Any]]]:
    return [_records(model, scored.take(rows), expected, by, name) for name, rows in slices.members()]
