"""ImbalancedClassifier: resample, fit, calibrate, and choose a cutoff."""

import warnings
from functools import reduce
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gpuimb.backends import Array, Device, backend_of, to_host
from gpuimb.classifier import inputs, saving
from gpuimb.classifier.committee import Committee
from gpuimb.classifier.holdout import ENOUGH_POSITIVES, N_FOLDS, Part, hold_out
from gpuimb.classifier.models import check_model, gives_probabilities, runs_on_gpu
from gpuimb.classifier.training import Course, Target, make_sampler
from gpuimb.evaluation import Costs, sweep
from gpuimb.models.estimators import layout_of
from gpuimb.persistence.archive import Archive, FilePath, damage_in
from gpuimb.tables import Schema, Table, open_table
from gpuimb.tables.vectors import sort_classes

_HELD_OUT = 0.25
_CONSTRAINTS = ("min_recall", "min_precision", "min_specificity", "max_share_flagged")


class ImbalancedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for a raw table of mixed columns, with calibrated probabilities and a chosen cutoff.

    Only training rows are resampled. Calibration and cutoff come from rows held out from both the sampler and the
    estimator, and nothing is refitted afterwards.

    Parameters
    ----------
    estimator : estimator or str, default "logistic"
        Any classifier with `predict_proba` or `decision_function`, or the name of a built-in model. It is given scaled
        numbers with no gaps; a Pipeline that starts with a ColumnTransformer is given the rows as they are.
    sampler : sampler or str, optional
        One of gpuimb's or imbalanced-learn's, or a technique's name such as "smote" or "weighting".
    objective : Costs or str, optional
        What the cutoff serves: the least cost, or a measure such as "f1", "mcc" or "youden". By default `predict` gives
        the likelier class. A cost that differs by row is best given as the name of a column of `X`.
    min_recall, min_precision, min_specificity, max_share_flagged : float, optional
        Limits on the cutoff, met on the held-out rows. With no objective it makes the fewest errors within them.
    pos_label : label, optional
        By default the rarer of two classes. With more than two there is no cutoff, and so no objective.
    cv : float, int, splitter or iterable of splits, optional
        The share of rows to hold out, or the folds. By default a quarter if that holds 100 positives, and else 3 folds.
        With folds, a model is fitted to each and new rows get their median score.
    calibrate : bool, default True
        If False, probabilities are the estimator's own, which resampling inflates.
    column_kinds : dict or list, optional
        As for `gower_distances`: "nominal" for codes stored as numbers, "ignore" for identifiers.
    device : {"auto", "cpu", "gpu"}
        Where models and samplers given by name run.
    random_state : int, optional
        Seeds the split, and the estimator and sampler unless they have seeds of their own.

    Attributes
    ----------
    classes_ : ndarray
    pos_label_ : label, or None with more than two classes
    threshold_ : float, or None with more than two classes
        A row is predicted positive when its probability reaches this.
    estimators_ : list
        The fitted estimators. Of two classes, they know the positive as 1.
    schema_ : Schema
        The columns that it reads.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(3000, random_state=0).drop(columns="transaction_id")
    >>> X, y = table.drop(columns="fraud"), table["fraud"]
    >>> model = gi.ImbalancedClassifier(sampler="weighting", objective=gi.Costs(fp=1, fn=20), random_state=0).fit(X, y)
    >>> bool(abs(model.positive_probability(X).mean() - y.mean()) < 0.005), model.threshold_ < 0.5
    (True, True)
    """

    def __init__(
        self,
        estimator: Any = "logistic",
        *,
        sampler: Any = None,
        objective: Costs | str | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        min_specificity: float | None = None,
        max_share_flagged: float | None = None,
        pos_label: Any = None,
        cv: Any = None,
        calibrate: bool = True,
        column_kinds: Any = None,
        device: Device = "auto",
        random_state: Any = None,
    ) -> None:
        self.estimator, self.sampler, self.objective = estimator, sampler, objective
        self.min_recall, self.min_precision = min_recall, min_precision
        self.min_specificity, self.max_share_flagged = min_specificity, max_share_flagged
        self.pos_label, self.cv, self.calibrate = pos_label, cv, calibrate
        self.column_kinds, self.device, self.random_state = column_kinds, device, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to a table and its labels. Rows of one of the `groups` are never on both sides of a split."""
        check_model(self.estimator)
        if not self.calibrate and not gives_probabilities(self.estimator):
            raise ValueError(f"{self.estimator!r} has no probabilities of its own, so it needs calibrate=True.")
        sampler = make_sampler(self.sampler, device=self.device)
        table = inputs.read_table(X)
        target = inputs.read_target(y, table, self.pos_label, sample_weight)
        inputs.encode_whole(table, self.column_kinds)
        criterion, limits = self._goal(table)
        if criterion is not None and len(target.classes) > 2:
            raise ValueError(f"A cutoff needs two classes, but y has {len(target.classes)}. Try y == 'the rare one'.")
        seed = inputs.read_seed(self.random_state) % 2**30
        parts = self._parts(X, target, groups, seed, self.calibrate or criterion is not None)
        raw = layout_of(self.estimator) == "raw"
        lessons = [Course(table, target, part, self.column_kinds, raw).lesson(sampler, seed) for part in parts]
        with warnings.catch_warnings():
            if self.estimator == "neural_net":  # It is meant to stop after a set number of steps.
                warnings.simplefilter("ignore", ConvergenceWarning)
            gpu = runs_on_gpu(self.device, table)
            committee, held_out = Committee.fit(self.estimator, lessons, gpu, seed, self.calibrate)
        threshold = 0.5 if len(target.classes) == 2 else None
        if criterion is not None and held_out is not None:
            rows = np.concatenate([part.held for part in parts])
            codes, _, weights = target.take(rows)
            criterion = criterion.take(rows) if isinstance(criterion, Costs) else criterion
            threshold = sweep(codes, held_out[:, 0], 1, weights, warn=False).best(criterion, **limits).threshold
        return self._adopt(committee, target.classes, threshold)

    def _goal(self, table: Table) -> tuple[Any, dict[str, Any]]:
        """The criterion for the cutoff, or None if there is none to choose, and its limits."""
        limits = {name: getattr(self, name) for name in _CONSTRAINTS if getattr(self, name) is not None}
        criterion = "errors" if self.objective is None and limits else self.objective
        return (None if criterion is None else inputs.read_goal(criterion, limits, table)), limits

    def _parts(self, X: Any, target: Target, groups: Any, seed: int, needed: bool) -> list[Part]:
        codes, cv = to_host(target.codes), self.cv
        live = np.full(len(codes), True) if target.weights is None else to_host(target.weights > 0)
        rows = np.flatnonzero(live)
        counts = np.bincount(codes[rows], minlength=len(target.classes))
        rarest, fewest = target.classes.tolist()[counts.argmin()], int(counts.min())
        if fewest < 1 + needed:
            raise ValueError(
                f"Class {rarest!r} has {fewest} row{'s' * (fewest != 1)}, too few to hold any out for calibration and "
                "the cutoff. Each class needs at least 2, and a few dozen for a result to rely on."
            )
        if not needed:
            return [Part(rows, rows[:0])]
        if cv is None:
            cv = _HELD_OUT if fewest * _HELD_OUT >= ENOUGH_POSITIVES else min(N_FOLDS, fewest)
        grouping = None if groups is None else inputs.read_groups(groups, "groups", len(codes))
        if (isinstance(cv, int | np.integer) and cv >= 2) or (isinstance(cv, float) and 0 < cv < 1):
            parts = hold_out(rows, codes, cast(float, cv), np.random.default_rng(seed), grouping)
        elif isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            raise ValueError(f"cv must be a share between 0 and 1, 2 or more folds, or a splitter, not {cv!r}.")
        else:
            splits = cv.split(np.empty((len(codes), 0)), codes, groups) if hasattr(cv, "split") else cv
            every = np.arange(len(codes))
            parts = [Part(*(every[side][live[side]] for side in split)) for split in splits]
            if not parts:
                raise ValueError("cv gave no splits. A generator is used up by one fit, so give a list or a splitter.")
            if any(np.isin(part.held, part.train).any() for part in parts):
                raise ValueError("A split in cv holds out rows that it also trains on.")
            if grouping is not None and any(np.isin(grouping[held], grouping[train]).any() for train, held in parts):
                raise ValueError("A split in cv has one of the groups on both sides. Use cv=3, or GroupKFold.")
        for part in parts:
            for side, name in zip(part, ("train on", "hold out"), strict=True):
                if not (found := np.bincount(codes[side], minlength=len(counts))).all():
                    label, count = target.classes.tolist()[found.argmin()], counts[found.argmin()]
                    raise ValueError(f"Class {label!r} has {count} rows, and a split leaves none of them to {name}.")
        return parts

    def _adopt(self, committee: Committee, classes: np.ndarray, threshold: float | None) -> Self:
        """Become fitted. `classes` are in the order of their codes."""
        self._committee, self._classes, self.threshold_ = committee, classes, threshold
        self.source_format_: dict[str, Any] | None = None
        self._order = sort_classes(classes.tolist())[0]
        self.classes_, self.pos_label_ = classes[self._order], classes.tolist()[1] if len(classes) == 2 else None
        self.estimators_ = [member.estimator for member in committee.members]
        self.schema_ = reduce(Schema.merge, (member.features.schema for member in committee.members))
        names = [column.name for column in self.schema_.columns]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if self.schema_.named and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _probabilities(self, X: Any) -> Array:
        """A column per class, in the order of their codes."""
        table = open_table(X, allow_no_rows=True)
        inputs.check_columns(table, self.schema_, [member.features for member in self._committee.members])
        if not table.n_rows:
            return table.backend.xp.empty((0, len(self.classes_)))
        found = self._committee.probabilities([member.read(table) for member in self._committee.members])
        return table.backend.xp.concatenate([1 - found, found], axis=1) if found.shape[1] == 1 else found

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each of `classes_`: an array on the table's device, or for Dask a Dask frame."""
        check_is_fitted(self)
        if hasattr(X, "map_partitions"):
            return inputs.by_partition(X, self.predict_proba, dict.fromkeys(self.classes_.tolist(), "float64"))
        found = self._probabilities(X)
        return found[:, backend_of(found).asarray(self._order, np.int64)]

    def positive_probability(self, X: Any) -> Any:
        """Each row's probability of `pos_label_`, which is what `threshold_` applies to."""
        check_is_fitted(self)
        if self.threshold_ is None:
            raise ValueError(f"There is no positive class among {len(self.classes_)}. Use predict_proba.")
        if hasattr(X, "map_partitions"):
            return inputs.by_partition(X, self.positive_probability, ("probability", "float64"))
        return self._probabilities(X)[:, 1]

    def predict(self, X: Any) -> Any:
        """Each row's class. Text labels come back on the host, as no GPU array holds them."""
        check_is_fitted(self)
        if hasattr(X, "map_partitions"):
            return inputs.by_partition(X, self.predict, ("prediction", self.classes_.dtype))
        found = self._probabilities(X)
        codes = found.argmax(axis=1) if self.threshold_ is None else (found[:, 1] >= self.threshold_).astype(np.int64)
        if self._classes.dtype.kind not in "biuf":
            return self._classes[to_host(codes)]
        return backend_of(codes).asarray(self._classes)[codes]

    def save(self, path: FilePath) -> None:
        """Write the fitted model to one file, without pickle. A model fitted on a GPU loads on any machine."""
        check_is_fitted(self)
        saving.pack(self).write(path)

    @classmethod
    def load(cls, path: FilePath) -> "ImbalancedClassifier":
        """Read a file that `save` wrote. No code in it is run."""
        return cls._unpack(Archive.read(path, "model"), path)

    @classmethod
    def _unpack(cls, archive: Archive, path: FilePath) -> "ImbalancedClassifier":
        with damage_in(path):
            return saving.unpack(archive, cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
