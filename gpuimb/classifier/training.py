"""From labelled rows to a trained model: split, resample, fit, calibrate, and choose the cutoff."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.evaluation import Sweep, sweep
from gpuimb.evaluation.class_rule import ClassGoal
from gpuimb.evaluation.goal import Goal
from gpuimb.models.built_in import runs_on_gpu
from gpuimb.models.decisions import in_class_order
from gpuimb.models.ensemble import EnsembleFit, cutoff_for_mean, fit_ensemble
from gpuimb.models.expectations import Populations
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
    goal: Goal | ClassGoal | None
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
        splits = self._splits(data, together, time)
        plain = (PreparedFold.from_split(data, split) for split in splits)
        folds = [resample_fold(fold, self.sampler, self.column_kinds, self.seed) for fold in plain]
        model = replace(self.model, gpu=runs_on_gpu(self.device, data.rows.table))
        prevalence = self.goal.prevalence if isinstance(self.goal, Goal) else None
        fitted = fit_ensemble(model, folds, self.seed, self.calibrate, prevalence)
        held = np.concatenate([split.held for split in splits])
        trained, scores = self._with_rule(fitted, data, held, facts)
        probabilities = None if fitted.held_out is None else to_host(fitted.held_out)
        goal = self.goal if isinstance(self.goal, Goal) else None
        return Populations(data, together, time, goal).expected_by(trained, held, probabilities), scores

    def _with_rule(
        self, fitted: EnsembleFit, data: LabelledRows, held: np.ndarray, facts: TableFacts
    ) -> tuple[TrainedModel, Sweep | None]:
        """Choose how to decide, on the held-out rows."""
        goal = self.goal
        labels = data.labels
        if goal is None or fitted.held_out is None:
            return TrainedModel.of(fitted.ensemble, labels, 0.5 if labels.positives else None, facts), None
        weights = None if data.weights is None else data.weights[data.rows.table.backend.asarray(held)]
        if isinstance(goal, ClassGoal):
            positive = labels.positives[0] if labels.positives else None
            class_rule = goal.best(labels.take(held).codes, in_class_order(fitted.held_out, positive), weights)
            cutoff = None if positive is None else class_rule.threshold(positive)
            return TrainedModel.of(fitted.ensemble, labels, cutoff, facts, class_rule), None
        probabilities = fitted.held_out[:, 0]
        scores = sweep(labels.take(held).is_positive, probabilities, True, weights, warn=False)
        rule = goal.rule(to_host(labels.is_positive), self.calibrate)
        groups = None if data.groups is None else data.groups[held]
        best = goal.best(scores, held, groups)
        threshold = cutoff_for_mean(best.threshold, probabilities, len(fitted.ensemble.models))
        as_good = goal.cutoff_range(scores, held, groups, threshold)
        return TrainedModel.of(fitted.ensemble, labels, threshold, facts, rule, as_good), scores

    def _splits(self, data: LabelledRows, together: np.ndarray | None, time: np.ndarray | None) -> list[Split]:
        usable = np.full(len(data), True) if data.weights is None else to_host(data.weights > 0)
        rows = np.flatnonzero(usable)
        estimator = self.model.estimator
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
