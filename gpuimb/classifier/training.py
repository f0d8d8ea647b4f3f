"""Learning features from the training rows of a part, and resampling those rows alone."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.classifier.holdout import Part
from gpuimb.models.estimators import fresh
from gpuimb.models.features import Features
from gpuimb.sampling import SAMPLERS
from gpuimb.tables import Table, open_table, read_labels


class Target(NamedTuple):
    """Each row's class code and weight, on the table's device. Of two classes, the positive has the code 1."""

    codes: Array
    classes: np.ndarray
    weights: Array | None = None

    def take(self, rows: Array) -> "Target":
        rows = backend_of(self.codes).asarray(rows)
        return Target(self.codes[rows], self.classes, None if self.weights is None else self.weights[rows])


class Rows(NamedTuple):
    """Some rows: encoded, and also in the user's own type if a model asks for that."""

    values: Array
    native: Any = None


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one model is fitted on, and the held-out rows that it is judged on."""

    features: Features
    rows: Rows
    target: Target
    held: Rows
    held_target: Target
    n_real: int
    finished: bool = False
    """Whether `rows.values` are features already, as another library's sampler leaves them."""

    def teaches_as(self, other: "Lesson") -> bool:
        """Whether two lessons from one part have the same rows, so that a fit on one serves for both."""
        xp = backend_of(self.rows.values).xp

        def same(a: Array | None, b: Array | None) -> bool:
            if a is None or b is None:
                return a is b
            return a.shape == b.shape and bool(((a == b) | (xp.isnan(a) & xp.isnan(b))).all())

        return (
            self.finished == other.finished
            and same(self.target.weights, other.target.weights)
            and same(self.target.codes, other.target.codes)
            and same(self.rows.values, other.rows.values)
        )


class Course:
    """One part of a table, ready for any number of samplers."""

    def __init__(self, table: Table, target: Target, part: Part, column_kinds: Any, keep_native: bool) -> None:
        self._table, self._kinds, self._keep_native = table, column_kinds, keep_native
        self._train, known = open_table(table.take(part.train)), target.take(part.train)
        rare = 1 if len(target.classes) == 2 else int(table.backend.xp.bincount(known.codes).argmin())
        features = Features.fit(self._train, known.codes == rare, known.weights, column_kinds)
        self._values = features.encode(table)
        held = self.rows(part.held), target.take(part.held)
        self._plain = Lesson(features, self.rows(part.train), known, *held, n_real=len(part.train))

    def rows(self, rows: np.ndarray) -> Rows:
        values = self._values[self._table.backend.asarray(rows)]
        return Rows(values, self._table.take(rows) if self._keep_native else None)

    def lesson(self, sampler: Any, seed: int) -> Lesson:
        """The training rows as a sampler leaves them. The sampler itself is not fitted, and no copy of it is kept."""
        if sampler is None:
            return self._plain
        plain, backend = self._plain, self._table.backend
        codes, classes, weights = plain.target
        positive = classes.tolist()[1] if len(classes) == 2 else None
        sampler = fresh(sampler, random_state=seed, column_kinds=self._kinds, pos_label=positive)
        ours = hasattr(sampler, "resample")
        raw = ours or self._keep_native or hasattr(sampler, "categorical_features")
        if ours:
            on_device = backend.name == "gpu" and classes.dtype.kind != "O"
            labels = backend.asarray(classes)[codes] if on_device else classes[to_host(codes)]
            result = sampler.resample(self._train, labels, sample_weight=weights)
            X, y, weights = result.X, result.y, result.sample_weight
        else:
            X = self._train.native if raw else to_host(plain.features.matrix(plain.rows.values, compact=False))
            X, y = sampler.fit_resample(X, classes[to_host(codes)])
            if weights is not None:
                if not hasattr(sampler, "sample_indices_"):
                    raise TypeError(f"{type(sampler).__name__} cannot carry sample weights. Use gpuimb's samplers.")
                weights = weights[backend.asarray(sampler.sample_indices_)]
        found = read_labels(y)
        if len(found.classes) < len(classes):
            raise ValueError(f"{type(sampler).__name__} left only these classes: {found.describe()}.")
        recode = backend.asarray([classes.tolist().index(label) for label in found.classes.tolist()], np.int32)
        weights = None if weights is None else backend.asarray(weights, np.float64)
        target = Target(recode[backend.asarray(found.codes)], classes, weights)
        values = plain.features.encode(open_table(X)) if raw else backend.asarray(X, plain.features.dtype)
        return replace(plain, rows=Rows(values, X if self._keep_native else None), target=target, finished=not raw)


def make_sampler(technique: Any, **options: Any) -> Any:
    """The sampler for a technique's name, with those of the options that it has; None for "none". Objects pass."""
    if technique is None or (isinstance(technique, str) and technique == "none"):
        return None
    if isinstance(technique, type):
        raise TypeError(f"A sampler must be an instance, not a class. Use {technique.__name__}().")
    if not isinstance(technique, str):
        if not hasattr(technique, "fit_resample"):
            raise TypeError(f"A sampler needs fit_resample, which {technique!r} lacks.")
        return technique
    if technique not in SAMPLERS:
        raise ValueError(f"There is no technique {technique!r}. The techniques are none, {', '.join(SAMPLERS)}.")
    sampler = SAMPLERS[technique]()
    return sampler.set_params(**{name: value for name, value in options.items() if name in sampler.get_params()})
