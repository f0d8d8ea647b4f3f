"""The fitted models behind a classifier, and their calibration.

With enough positives there is one model. With few there is one per fold, and none is refitted: each was judged on the
rows that it did not see, and a new row gets their median score. So a row is flagged exactly when most of them flag it
at the cutoff chosen for them. A refitted model, or a mean, would score on another scale than the calibrated one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from gpuimb.backends import Array, backend_of
from gpuimb.classifier.calibration import Calibration
from gpuimb.classifier.models import Size, make_model
from gpuimb.classifier.training import Lesson, Rows
from gpuimb.models.estimators import Layout, backend_for, fit_estimator, fresh, layout_of, scores_of
from gpuimb.models.features import Features
from gpuimb.tables import Table

_BATCH_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class Member:
    """One fitted estimator with its features."""

    features: Features
    estimator: Any
    layout: Layout

    @classmethod
    def fit(cls, model: Any, lesson: Lesson, members: int, gpu: bool, seed: int) -> "Member":
        (values, native), (codes, classes, weights) = lesson.rows, lesson.target
        template = make_model(model, Size(lesson.n_real, len(codes), members), gpu) if isinstance(model, str) else model
        estimator = fresh(template, random_state=seed)
        member = cls(lesson.features, estimator, "wide" if lesson.finished else layout_of(estimator))
        if weights is not None and isinstance(model, str) and not has_fit_parameter(estimator, "sample_weight"):
            # scikit-learn 1.6's neural net takes no weights. Rows drawn in proportion to them have the same effect.
            xp = backend_of(weights).xp
            rows = xp.searchsorted(xp.cumsum(weights), (xp.arange(len(codes)) + 0.5) * weights.mean())
            values, codes, weights = values[rows], codes[rows], None
        if member.layout == "raw":
            X = native
        else:
            X = backend_for(estimator).asarray(values) if lesson.finished else member._matrix(values)
        fit_estimator(estimator, X, codes, weights, classes.tolist())
        return member

    def _matrix(self, values: Array) -> Array:
        backend = backend_for(self.estimator)
        if backend.name == "gpu":
            values = backend.asarray(values)
        return backend.asarray(self.features.matrix(values, self.layout == "compact"))

    def read(self, table: Table) -> Rows:
        """A table's rows as this member takes them."""
        schema = self.features.schema
        named = self.layout == "raw" and schema.named and table.named
        native = table.select([column.name for column in schema.columns]) if named else table.native
        return Rows(self.features.encode(table), native)

    def scores(self, rows: Rows, as_margins: bool) -> Array:
        """Scores on the rows' device. The features are made a batch at a time."""
        backend = backend_of(rows.values)
        if self.layout == "raw":
            return backend.asarray(scores_of(self.estimator, rows.native, as_margins))
        step = max(1, _BATCH_CELLS // self.features.width(self.layout == "compact"))
        batches = (self._matrix(rows.values[start : start + step]) for start in range(0, len(rows.values), step))
        return backend.xp.concatenate([backend.asarray(scores_of(self.estimator, X, as_margins)) for X in batches])


@dataclass(frozen=True, eq=False)
class Committee:
    members: list[Member]
    calibrations: list[Calibration]
    """One for the positive class, or one per class if there are more than two. Empty if not calibrated."""

    @classmethod
    def fit(
        cls, model: Any, lessons: Sequence[Lesson], gpu: bool, seed: int, calibrate: bool = True
    ) -> tuple["Committee", Array | None]:
        """Fit a model to each lesson. Also give the probabilities of the held-out rows, lesson after lesson."""
        members = [Member.fit(model, lesson, len(lessons), gpu, seed + i) for i, lesson in enumerate(lessons)]
        if not len(lessons[0].held.values):
            return cls(members, []), None
        xp, targets = backend_of(lessons[0].held.values).xp, [lesson.held_target for lesson in lessons]
        scores = xp.concatenate([m.scores(lesson.held, calibrate) for m, lesson in zip(members, lessons, strict=True)])
        codes = xp.concatenate([target.codes for target in targets])
        weights = None if targets[0].weights is None else xp.concatenate([target.weights for target in targets])
        judged = [] if not calibrate else [1] if scores.shape[1] == 1 else range(scores.shape[1])
        committee = cls(members, [Calibration.fit(scores[:, j], codes == c, weights) for j, c in enumerate(judged)])
        return committee, committee._calibrated(scores)

    @property
    def device(self) -> str:
        return backend_for(self.members[0].estimator).name

    def probabilities(self, rows: Sequence[Rows]) -> Array:
        """For rows as each member reads them: a column for the positive class, or one for each of more than two."""
        xp = backend_of(rows[0].values).xp
        votes = [m.scores(own, bool(self.calibrations)) for m, own in zip(self.members, rows, strict=True)]
        ranked = xp.sort(xp.stack(votes), axis=0)
        return self._calibrated((ranked[(len(votes) - 1) // 2] + ranked[len(votes) // 2]) / 2)

    def _calibrated(self, scores: Array) -> Array:
        xp = backend_of(scores).xp
        if self.calibrations:
            scores = xp.stack([calibrate(scores[:, j]) for j, calibrate in enumerate(self.calibrations)], axis=1)
        if scores.shape[1] == 1:
            return scores
        scores = scores + np.finfo(np.float64).tiny
        return scores / scores.sum(axis=1, keepdims=True)
