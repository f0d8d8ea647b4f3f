"""Each row's log-odds as a base and a contribution from each predictor."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.backends.threads import slices
from gpuimb.errors import InputError
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.models.explanation.attribution import at_least_a_step
from gpuimb.models.explanation.fold_explainer import Explained, FoldExplainer
from gpuimb.models.fold_ensemble import FoldEnsemble
from gpuimb.models.rows import Rows
from gpuimb.models.trained import TrainedModel
from gpuimb.tables import Schema

_BATCH_CELLS = 2**22
_ROUNDS = 4
_LEAST_PROBABILITY = 1e-15
"""An estimator that is not calibrated may give 0 or 1, whose log-odds are infinite."""
_EXPLAINERS: WeakKeyDictionary[FoldEnsemble, list[FoldExplainer]] = WeakKeyDictionary()
"""Laying out the trees takes longer than explaining a row."""


class Contributions(NamedTuple):
    base: Array
    values: Array
    """A column for each predictor."""


def require_schema(ensemble: FoldEnsemble) -> Schema:
    if ensemble.schema is None:
        raise InputError(
            "This model was fitted on sparse rows, or on rows that were not a table, such as a list of texts, so it "
            "keeps no columns to explain its scores by. Fit it on a dense table, in which text may stay as it is."
        )
    return ensemble.schema


def predictor_names(ensemble: FoldEnsemble) -> list[Hashable]:
    return [column.name for column in require_schema(ensemble).measured]


def explain_batches(model: TrainedModel, rows: Rows, target: int | None) -> Iterator[tuple[slice, Contributions]]:
    """Of more than two classes, `target` is the one to explain against the rest, or None for each row's prediction."""
    ensemble = model.ensemble
    require_schema(ensemble)
    if ensemble not in _EXPLAINERS:
        _EXPLAINERS[ensemble] = [FoldExplainer(fold, bool(ensemble.calibrations)) for fold in ensemble.models]
    explainers = _EXPLAINERS[ensemble]
    batches = slices(rows.table.n_rows, max(1, _BATCH_CELLS // sum(own.row_cells for own in explainers)))
    for batch in batches:
        part = rows if len(batches) == 1 else rows.take(np.arange(batch.start, batch.stop))
        folds = [explainer.explain(part) for explainer in explainers]
        probabilities = ensemble.pooled([ensemble.part_of(fold.scores) for fold in folds])
        yield batch, _pooled(ensemble, folds, probabilities, _targets(model, probabilities, target))


def explain(model: TrainedModel, rows: Rows, target: int | None) -> Contributions:
    xp = rows.table.backend.xp
    base = xp.empty(rows.table.n_rows)
    values = xp.empty((len(predictor_names(model.ensemble)), len(base))).T
    for batch, found in explain_batches(model, rows, target):
        base[batch], values[batch] = found
    return Contributions(base, values)


def _targets(model: TrainedModel, probabilities: Array, target: int | None) -> Array:
    """For each row, the column of probabilities to explain."""
    if target is None and model.positive is None and isinstance(model.rule, ClassRule):
        return model.rule.classes(probabilities)
    return backend_of(probabilities).xp.full(len(probabilities), target or 0)


def _pooled(ensemble: FoldEnsemble, folds: list[Explained], probabilities: Array, targets: Array) -> Contributions:
    """Each output's contributions share out the change in the calibrated log-odds that this output brings."""
    xp = backend_of(probabilities).xp
    every_row = xp.arange(len(probabilities))

    def log_odds(found: Array) -> Array:
        chosen = found[every_row, targets].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return xp.log(chosen) - xp.log1p(-chosen)

    base, slopes = _mean_slopes(ensemble, folds, log_odds)
    every_output = (contributions for fold in folds for contributions in fold.attribution.contributions)
    values: Array = sum(own * slope[:, None] for own, slope in zip(every_output, slopes, strict=True))
    # What is left is rounding error. A predictor that has no part in the score gets none of it.
    left = log_odds(probabilities) - base - values.sum(axis=1)
    sizes = abs(values)
    totals = sizes.sum(axis=1)
    values += sizes * (left / xp.where(totals > 0, totals, 1))[:, None]
    return Contributions(base + xp.where(totals > 0, 0, left), values)


def _mean_slopes(
    ensemble: FoldEnsemble, folds: list[Explained], log_odds: Callable[[Array], Array]
) -> tuple[Array, list[Array]]:
    """The log-odds at the base, and their mean slope in each output on the way from there to the row.

    The outputs move in turn, a part of the way at a time, so the changes that they bring add up exactly. A single
    output's slope is the secant's.
    """
    xp = backend_of(folds[0].scores).xp
    changes = [at_least_a_step(fold.attribution.contributions.sum(axis=2).T) for fold in folds]
    outputs = [fold.attribution.base + xp.zeros_like(own) for fold, own in zip(folds, changes, strict=True)]
    parts = [ensemble.part_of(fold.link(own)) for fold, own in zip(folds, outputs, strict=True)]
    base = reached = log_odds(ensemble.pooled(parts))
    turns = [(i, j) for i, own in enumerate(outputs) for j in range(own.shape[1])]
    slopes = {turn: xp.zeros(len(base)) for turn in turns}
    n_rounds = _ROUNDS if len(turns) > 1 else 1
    for done in range(n_rounds):
        for i, j in reversed(turns) if done % 2 else turns:
            outputs[i][:, j] += changes[i][:, j] / n_rounds
            parts[i] = ensemble.part_of(folds[i].link(outputs[i]))
            before = reached
            reached = log_odds(ensemble.pooled(parts))
            slopes[i, j] += (reached - before) / changes[i][:, j]
    return base, list(slopes.values())
