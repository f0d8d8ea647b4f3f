"""From labelled rows to a trained model: split, resample, fit, calibrate, and choose the cutoff."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.evaluation import Sweep, sweep
from gpuimb.evaluation.goal import Goal
from gpuimb.models.built_in import runs_on_gpu
from gpuimb.models.ensemble import cutoff_for_mean, fit_ensemble
from gpuimb.models.folds import PreparedFold
from gpuimb.models.model import Model
from gpuimb.models.own_estimator import needs_held_rows, stops_on_own_split
from gpuimb.models.rows import LabelledRows
from gpuimb.models.splits import Split, calibration_splits
from gpuimb.models.trained import TableFacts, TrainedModel
from gpuimb.sampling.training import resample_fold


@dataclass(frozen=True, eq=False)
class Trainer:
    model: Model
    sampler: Any
    goal: Goal | None
    column_kinds: Any
    device: str
    seed: int
    cv: Any = None
    calibrate: bool = True
    every_row: bool = False
    """Whether the default is to learn from every row, by folds, however many positives there are."""

    def train(
        self, data: LabelledRows, together: np.ndarray | None, time: np.ndarray | None, facts: TableFacts
    ) -> tuple[TrainedModel, Sweep | None]:
        """The model, and for two classes the sweep of its held-out rows.

        `together` are the data's groups, joined with any others that our own splits are to keep whole. `time` gives the
        rows' order, as codes.
        """
        goal, labels, table = self.goal, data.labels, data.rows.table
        if goal is not None and not labels.positives:
            raise ValueError(f"A cutoff needs two classes, but y has {len(labels.classes)}. Try y == 'the rare one'.")
        splits = self._splits(data, together, time)
        plain = (PreparedFold.from_split(data, split) for split in splits)
        folds = [resample_fold(fold, self.sampler, self.column_kinds, self.seed) for fold in plain]
        model = replace(self.model, gpu=runs_on_gpu(self.device, table))
        fitted = fit_ensemble(model, folds, self.seed, self.calibrate, goal.prevalence if goal else None)

        threshold = 0.5 if labels.positives else None
        scores = None
        if goal is not None and fitted.held_out is not None:
            held, probabilities = np.concatenate([split.held for split in splits]), fitted.held_out[:, 0]
            weights = None if data.weights is None else data.weights[table.backend.asarray(held)]
            scores = sweep(labels.take(held).is_positive, probabilities, True, weights, warn=False)
            chosen = goal.best(scores, held, None if data.groups is None else data.groups[held])
            threshold = cutoff_for_mean(chosen.threshold, probabilities, len(fitted.ensemble.models))
        return TrainedModel.of(fitted.ensemble, labels, threshold, facts), scores

    def _splits(self, data: LabelledRows, together: np.ndarray | None, time: np.ndarray | None) -> list[Split]:
        usable = np.full(len(data), True) if data.weights is None else to_host(data.weights > 0)
        rows, estimator = np.flatnonzero(usable), self.model.estimator
        if not (counts := data.labels.take(rows).counts).all():
            raise ValueError(f"No row of class {data.labels.name_of(int(counts.argmin()))!r} has a weight above 0.")
        if self.model.is_frozen:
            return [Split(rows, rows)]
        stops_early = needs_held_rows(estimator) or (self.sampler is not None and stops_on_own_split(estimator, 0))
        if not (self.calibrate or self.goal or stops_early or self.model.is_blend):
            return [Split(rows, rows[:0])]
        return calibration_splits(
            self.cv,
            data.rows.table.native,
            data.labels,
            usable,
            self.seed,
            groups=data.groups,
            together=together,
            time=time,
            every_row=self.every_row or self.model.is_blend or time is not None,
        )
