"""Running the models x techniques fits of one fold, on threads or on a Dask cluster."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.classifier.committee import Committee
from gpuimb.classifier.training import Course, Lesson, Rows, Target
from gpuimb.comparison.judging import Judge
from gpuimb.comparison.splits import Fold
from gpuimb.models.estimators import layout_of
from gpuimb.tables import Table

Key: TypeAlias = tuple[str, str]
"""A model's name and a technique's."""
_SMALL_CELLS = 250_000
_MANY_SMALL_STEPS = ("neural_net", "boosted_trees")
_COPIES = 4
"""How many times the size of its features a fit may need."""


@dataclass(frozen=True)
class Outcome:
    """What came of one fit in one fold."""

    error: str = ""
    committee: Committee | None = None
    probabilities: np.ndarray | None = None
    """For every row of the table, or for the test rows alone."""
    figures: dict[str, Any] = field(default_factory=dict)
    cutoffs: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def failure(cls, error: Exception) -> "Outcome":
        return cls(f"{type(error).__name__}: {' '.join(str(error).split())}")


class Assignment:
    """One technique's rows in one fold, with all else that a fit needs, so that it can be sent to a worker."""

    def __init__(self, lessons: list[Lesson], unseen: list[Rows], rows: np.ndarray, judge: Judge) -> None:
        self.lessons, self._unseen, self._rows, self._judge = lessons, unseen, rows, judge
        self.size = len(lessons[0].rows.values)
        self.cells = self.size * lessons[0].features.width(compact=False)

    def fit(self, model: Any, gpu: bool, seed: int) -> Outcome:
        try:
            with one_thread():
                committee, held = Committee.fit(model, self.lessons, gpu, seed)
                rest: Array = committee.probabilities(self._unseen)
            probabilities = np.full(len(self._judge.truth), np.nan)
            probabilities[self._judge.held], probabilities[self._rows] = to_host(held)[:, 0], to_host(rest)[:, 0]
            figures, cutoffs = self._judge(probabilities)
        except Exception as error:
            return Outcome.failure(error)
        figures |= {"train_rows": self.size, "device": committee.device}
        return Outcome("", committee, probabilities, figures, cutoffs)


_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[Any]:
    """Hold BLAS and OpenMP to one thread. Work runs side by side instead, so no sum depends on the number of cores."""
    return _thread_pools().limit(limits=1)


@dataclass(frozen=True)
class Grid:
    """Every model under every technique."""

    models: Mapping[str, Any]
    samplers: Mapping[str, Any]
    column_kinds: Any
    gpu: bool
    n_jobs: int | None
    client: Any
    every_row: bool
    """Whether to score the training rows too."""

    def run(
        self, table: Table, target: Target, fold: Fold, judge: Judge, seed: int, advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        """Resample once per technique, and fit once per model and distinct set of training rows."""
        raw = any(layout_of(model) == "raw" for model in self.models.values())
        courses = [Course(table, target, part, self.column_kinds, raw) for part in fold.parts]
        rows = np.setdiff1d(np.arange(table.n_rows), fold.held, assume_unique=True) if self.every_row else fold.test
        unseen = [course.rows(rows) for course in courses]
        distinct: dict[str, Assignment] = {}
        source: dict[str, str] = {}
        outcomes: dict[Key, Outcome] = {}
        for name, sampler in self.samplers.items():
            try:
                lessons = [course.lesson(sampler, seed + i) for i, course in enumerate(courses)]
            except Exception as error:
                outcomes |= {(model, name): Outcome.failure(error) for model in self.models}
                source[name] = name
                continue
            twins = (twin for twin, known in distinct.items() if all(map(Lesson.teaches_as, lessons, known.lessons)))
            source[name] = next(twins, name)
            distinct.setdefault(source[name], Assignment(lessons, unseen, rows, judge))
        # The largest first, so that no core is left with a long fit at the end.
        keys = [(model, name) for name in sorted(distinct, key=lambda n: -distinct[n].size) for model in self.models]
        advance(len(self.models) * len(self.samplers) - len(keys))
        outcomes |= (self._on_threads if self.client is None else self._on_cluster)(keys, distinct, seed, advance)
        return {(model, name): outcomes[model, source[name]] for model in self.models for name in self.samplers}

    def _on_threads(
        self, keys: list[Key], assignments: dict[str, Assignment], seed: int, advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        """Threads start at once and share the rows, and scikit-learn's heavy loops release the GIL."""
        outcomes: dict[Key, Outcome] = {}

        def fit(batch: list[Key]) -> None:
            for key in batch:
                outcomes[key] = assignments[key[1]].fit(self.models[key[0]], self.gpu, seed)

        def is_light(key: Key) -> bool:
            return assignments[key[1]].cells < _SMALL_CELLS and self.models[key[0]] in _MANY_SMALL_STEPS

        # Light fits are mostly Python, and two at once only fight for the GIL. They take turns beside the others.
        batches = [list(filter(is_light, keys)), *([key] for key in keys if not is_light(key))]

        need = max((4 * _COPIES * a.cells for a in assignments.values()), default=1)
        threads = 1 if self.gpu else max(1, min(thread_count(self.n_jobs), backend_of(None).free_memory() // need))
        # BLAS has one limit for the process, which a fit that ends must not lift from one that is running.
        with one_thread():
            run_tasks(fit, batches, threads, lambda batch: advance(len(batch)))
        return outcomes

    def _on_cluster(
        self, keys: list[Key], assignments: dict[str, Assignment], seed: int, advance: Callable[[int], None]
    ) -> dict[Key, Outcome]:
        # Submitted rather than scattered, so that the scheduler can restore the rows if a worker dies.
        sent = {name: self.client.submit(_keep, assignment, pure=False) for name, assignment in assignments.items()}
        futures = {
            (model, name): self.client.submit(
                Assignment.fit, sent[name], self.models[model], self.gpu, seed, pure=False
            )
            for model, name in keys
        }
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


def _keep(assignment: Assignment) -> Assignment:
    return assignment
