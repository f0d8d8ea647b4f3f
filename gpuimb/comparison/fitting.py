"""Running the models x techniques fits of one fold, on threads or on a Dask cluster."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpuimb.backends import backend_of, to_host
from gpuimb.backends.memory import release_host_memory
from gpuimb.backends.threads import thread_count, thread_limit
from gpuimb.comparison.scoring import FoldScorer, Predictions
from gpuimb.models.concurrency import recorded_warnings, run_fits, single_threaded
from gpuimb.models.ensemble import EnsembleFit, fit_ensemble
from gpuimb.models.fold_ensemble import FoldEnsemble
from gpuimb.models.folds import PreparedFold
from gpuimb.models.memo import Memo
from gpuimb.models.model import Model
from gpuimb.models.rows import LabelledRows, Rows
from gpuimb.models.splits import OuterFold
from gpuimb.sampling.training import resample_fold

Key: TypeAlias = tuple[str, str]
"""A model's name and a technique's."""
_BYTES_PER_CELL = 16
"""A fit may need four times the size of its float32 features."""


@dataclass(frozen=True)
class Outcome:
    """What came of one fit in one fold."""

    error: Exception | None = None
    ensemble: FoldEnsemble | None = None
    rule: Any = None
    """What turns its probabilities into decisions."""
    predictions: Predictions | None = None
    """For the held and test rows, for every row, or for the test rows alone."""
    figures: dict[str, Any] = field(default_factory=dict)
    cutoffs: dict[str, dict[str, float]] = field(default_factory=dict)
    warnings: list[Warning] = field(default_factory=list)
    every_row: Predictions | None = None
    """Of a large table, for a user's own model. What that reads may change later, so its scores cannot be put off."""

    @classmethod
    def failure(cls, error: Exception) -> "Outcome":
        return cls(error.with_traceback(None))  # Its frames would hold on to the rows.


def representative(runs: list[Outcome]) -> int:
    """The fold whose model is kept: the first whose cutoff flags any row."""
    return next((i for i, outcome in enumerate(runs) if outcome.figures.get("threshold") != np.inf), 0)


class TrainingRows(NamedTuple):
    """The rows that are neither held out nor tested. No figure rests on their scores."""

    rows: Rows
    positions: np.ndarray

    @classmethod
    def of(cls, data: LabelledRows, scorer: FoldScorer) -> "TrainingRows | None":
        positions = np.delete(np.arange(len(data)), scorer.measured)
        return cls(data.pick(positions).rows, positions) if len(positions) else None

    def added_to(self, outcome: Outcome, scorer: FoldScorer) -> Predictions:
        """The outcome's predictions, for every row."""
        assert outcome.ensemble is not None
        assert outcome.predictions is not None
        own = scorer.predict(self.positions, to_host(outcome.ensemble.probabilities(self.rows)), outcome.rule)
        order = np.argsort(np.concatenate([scorer.measured, self.positions]), kind="stable")
        return Predictions.join([outcome.predictions, own]).take(order)


@dataclass(frozen=True, eq=False)
class FitTask:
    """One technique's rows in one fold, with all else that a fit needs, so that it can be sent to a worker."""

    folds: list[PreparedFold]
    test: Rows
    training: TrainingRows | None
    """Given only if some model is to score them."""
    scorer: FoldScorer
    calibrate: bool
    seed: int

    @property
    def cells(self) -> int:
        return len(self.folds[0].train) * self.folds[0].features.width

    @property
    def scored_rows(self) -> list[Rows]:
        held = [fold.held.rows for fold in self.folds if fold.held is not None]
        return [*held, self.test] if self.training is None else [*held, self.test, self.training.rows]

    def shared(self) -> "FitTask":
        return replace(self, folds=[fold.shared() for fold in self.folds])

    def fit(self, model: Model) -> Outcome:
        try:
            with recorded_warnings() as warned, single_threaded():
                outcome = self._measure(model)
                if self.training is not None and not self.scorer.is_large:
                    outcome = replace(outcome, predictions=self.training.added_to(outcome, self.scorer))
                elif self.training is not None and not model.is_built_in:
                    outcome = replace(outcome, every_row=self.training.added_to(outcome, self.scorer))
        except Exception as error:
            return Outcome.failure(error)
        return replace(outcome, warnings=warned)

    def _measure(self, model: Model) -> Outcome:
        scorer = self.scorer
        fitted = fit_ensemble(model, self.folds, self.seed, self.calibrate, scorer.prevalence)
        scored = scorer.score(self._probabilities(fitted), len(fitted.ensemble.models))
        figures = scored.figures | {"train_rows": fitted.train_rows, "device": fitted.ensemble.models[0].device}
        predictions = scored.predictions.take(scorer.measured)
        return Outcome(None, fitted.ensemble, scored.rule, predictions, figures, scored.cutoffs)

    def _probabilities(self, fitted: EnsembleFit) -> np.ndarray:
        """A row for each of the table's, of which the held and test rows are filled in."""
        on_test = to_host(fitted.ensemble.probabilities(self.test))
        probabilities = np.zeros((len(self.scorer.truth), on_test.shape[1]))
        probabilities[self.scorer.test] = on_test
        if fitted.held_out is not None:
            probabilities[self.scorer.held] = to_host(fitted.held_out)
        return probabilities


@dataclass(frozen=True)
class Grid:
    """The models and techniques, and the pairs of them to fit."""

    models: Mapping[str, Model]
    samplers: Mapping[str, Any]
    keys: list[Key]
    column_kinds: Any
    n_jobs: int | None
    client: Any
    calibrate: bool
    every_row: bool
    """Whether to score the training rows too."""

    def run(
        self, data: LabelledRows, outer: OuterFold, scorer: FoldScorer, seed: int, advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        """Resample once per technique, and fit once per model and distinct set of training rows."""
        plain = [PreparedFold.from_split(data, split) for split in outer.splits]
        test = data.pick(outer.test).rows
        training = TrainingRows.of(data, scorer) if self.every_row else None
        tasks: dict[str, FitTask] = {}
        same_as: dict[str, str] = {}
        outcomes: dict[Key, Outcome] = {}
        warned: dict[str, list[Warning]] = {}
        for name in dict.fromkeys(technique for _, technique in self.keys):
            same_as[name] = name
            sampler = self.samplers.get(name)
            if scorer.is_large:
                release_host_memory()
            try:
                with recorded_warnings() as warned[name]:
                    folds = [resample_fold(fold, sampler, self.column_kinds, seed + i) for i, fold in enumerate(plain)]
            except Exception as error:
                outcomes |= {(model, name): Outcome.failure(error) for model in self.models}
                continue
            twins = (twin for twin, task in tasks.items() if all(map(PreparedFold.trains_as, folds, task.folds)))
            same_as[name] = next(twins, name)
            tasks.setdefault(same_as[name], FitTask(folds, test, training, scorer, self.calibrate, seed))

        distinct = dict.fromkeys((model, same_as[name]) for model, name in self.keys if same_as[name] in tasks)
        # The largest first, so that no core is left with a long fit at the end.
        keys = sorted(distinct, key=lambda key: (not self.models[key[0]].is_blend, -tasks[key[1]].cells, key[1]))
        advance(len(self.keys) - len(keys))
        outcomes |= (self._on_threads if self.client is None else self._on_cluster)(keys, tasks, advance)
        found = {(model, name): outcomes[model, same_as[name]] for model, name in self.keys}
        return {
            key: replace(outcome, warnings=outcome.warnings + warned[key[1]]) if warned[key[1]] else outcome
            for key, outcome in found.items()
        }

    def _on_threads(
        self, keys: list[Key], tasks: dict[str, FitTask], advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        """Threads start at once and share the rows, and the models' heavy loops release the GIL."""
        outcomes: dict[Key, Outcome] = {}
        for task in tasks.values():
            for rows in task.scored_rows:
                rows.shared_features = Memo()
        waiting = self._sharing_inputs(keys, tasks)
        cores = thread_count(self.n_jobs)

        def fit(key: Key) -> None:
            model = self.models[key[0]]
            # A blend may take as long as all the others together, so it must not be left on one core when they end.
            with thread_limit(cores if model.is_blend and self.n_jobs is None else None):
                outcomes[key] = waiting.pop(key).fit(model)  # The last fit to take a task lets its features go.

        need = _BYTES_PER_CELL * max((task.cells for task in tasks.values()), default=1)
        threads = max(1, min(cores, backend_of(None).free_memory() // need))
        on_gpu = any(model.gpu for model in self.models.values())
        tasks.clear()
        with thread_limit(cores):
            run_fits(fit, list(waiting), 1 if on_gpu else threads, lambda key: advance(1))
        return outcomes

    def _sharing_inputs(self, keys: list[Key], tasks: dict[str, FitTask]) -> dict[Key, FitTask]:
        """Each fit's task. Fits that take the same features have the same task, and follow one another."""
        groups: dict[Hashable, tuple[FitTask, list[Key]]] = {}
        for model, name in keys:
            task = tasks[name].shared()
            _, own_keys = groups.setdefault((name, task.folds[0].input_key(self.models[model])), (task, []))
            own_keys.append((model, name))
        return {key: task for task, own_keys in groups.values() for key in own_keys}

    def _on_cluster(
        self, keys: list[Key], tasks: dict[str, FitTask], advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        if any(model.form == "untouched" for model in self.models.values()):
            for task in tasks.values():
                for rows in (*task.scored_rows, *(rows for fold in task.folds for rows in fold.every_rows)):
                    _ = rows.table  # Only rows that have been built are sent.
        # Submitted rather than scattered, so that the scheduler can restore the rows if a worker dies.
        with recorded_warnings():  # Dask advises against that for large tasks.
            sent = {name: self.client.submit(_keep, task, pure=False) for name, task in tasks.items()}
        futures = {key: self.client.submit(FitTask.fit, sent[key[1]], self.models[key[0]], pure=False) for key in keys}
        outcomes = {}
        try:
            for key, future in futures.items():
                try:
                    outcomes[key] = future.result()
                except Exception as error:
                    outcomes[key] = Outcome.failure(error)
                advance(1)
        finally:
            self.client.cancel([*futures.values(), *sent.values()])
        return outcomes


def _keep(task: FitTask) -> FitTask:
    return task
