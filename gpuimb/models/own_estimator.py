"""Fitting a user's estimator as scikit-learn would: on their labels, with weights and held-out rows passed on."""

from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError
from gpuimb.models.estimators import (
    HISTOGRAM_BOOSTING,
    LIGHTGBM,
    OWN_PIPELINE,
    PIPELINE,
    SEARCH,
    XGBOOST,
    Types,
    is_a,
    is_cuml,
    label_receivers,
    last_step,
    on_its_device,
    parameters,
    takes_weights,
    walk,
)
from gpuimb.models.folds import TrainingSet
from gpuimb.tables import Labels

_LIGHTGBM_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_BY_CLASS = ("class_weight", "sampling_strategy")
_AUTO_STOPPING_ROWS = 10_000
"""Past this, histogram boosting stops early unless it is told not to."""
_GROUP_SPLITTERS: Types = {
    "sklearn.model_selection": (
        *("GroupKFold", "StratifiedGroupKFold", "GroupShuffleSplit", "LeaveOneGroupOut", "LeavePGroupsOut"),
    )
}


def score_columns(labels: Labels) -> np.ndarray:
    """For each class, its column among the scores. Of two classes, the positive is the second."""
    return np.array([1, 0] if labels.positives == (0,) else range(len(labels.classes)))


def labels_for(estimator: Any, labels: Labels) -> np.ndarray:
    """What the estimator is to call each class: its own label, unless it would refuse that."""
    classes, nested = labels.classes, list(label_receivers(estimator))
    in_order = np.arange(len(classes))
    if any(map(is_cuml, nested)):
        names = classes if classes.dtype.kind in "iuf" else in_order
    elif any(is_a(inner, XGBOOST) for inner in nested) and classes.tolist() != in_order.tolist():
        names = score_columns(labels)  # So that scale_pos_weight weighs the positives.
    else:
        is_plain = classes.dtype.kind in "biuf" or all(isinstance(label, str) for label in classes)
        names = classes if is_plain else in_order
    if names is not classes:
        rename_classes(estimator, classes, names)
    return names


def rename_classes(estimator: Any, classes: np.ndarray, names: np.ndarray) -> None:
    """Put each setting that is a dict by class in terms of other names for the classes, in a search's grid too."""
    new_name = dict(zip(classes.tolist(), names.tolist(), strict=True))

    def renamed(key: str, value: Any) -> Any:
        if key.rpartition("__")[2] not in _BY_CLASS or not isinstance(value, dict):
            return value
        if unknown := [label for label in value if label not in new_name]:
            raise ValueError(f"{key} names {unknown[0]!r}, but the classes are {classes.tolist()}.")
        return {new_name[label]: setting for label, setting in value.items()}

    changed = {}
    for key, value in parameters(estimator, deep=True).items():
        if key.endswith(("param_grid", "param_distributions")):
            grids = [value] if isinstance(value, dict) else value
            changed[key] = [
                {
                    name: [renamed(name, one) for one in own] if isinstance(own, list) else own
                    for name, own in grid.items()
                }
                for grid in grids
            ]
        elif isinstance(value, dict) and key.endswith(_BY_CLASS):
            changed[key] = renamed(key, value)
    if changed:
        estimator.set_params(**changed)


def needs_held_rows(estimator: Any) -> bool:
    """Whether it is a booster that is set to stop early, and cannot be fitted without rows to watch."""
    last = last_step(estimator)[1]
    if is_a(last, LIGHTGBM):
        return any((parameters(last).get(name) or 0) > 0 for name in _LIGHTGBM_PATIENCE)
    if not is_a(last, XGBOOST):
        return False
    stoppers: Types = {"xgboost.callback": ("EarlyStopping",)}
    return bool(last.early_stopping_rounds) or any(is_a(callback, stoppers) for callback in last.callbacks or ())


def stops_on_own_split(estimator: Any, n_rows: int) -> bool:
    """Whether it is histogram boosting that would set aside rows of its own to watch, but can be given others.

    After resampling, its own would have copies among the rows that it learns from.
    """
    last = last_step(estimator)[1]
    if not (is_a(last, HISTOGRAM_BOOSTING) and has_fit_parameter(last, "X_val")):
        return False
    if last.early_stopping == "auto":  # A search's folds are smaller, and it refuses rows that it will not watch.
        return n_rows > _AUTO_STOPPING_ROWS and not any(is_a(inner, SEARCH) for inner in walk(estimator))
    return bool(last.early_stopping)


def fit_own(estimator: Any, training: TrainingSet, names: np.ndarray) -> None:
    """Fit in place. `names` are what the estimator is to call the classes."""
    prefix, last = last_step(estimator)

    def labelled(labels: Labels, X: Any) -> Array:
        return backend_of(X).asarray(names[to_host(labels.codes)])

    X = on_its_device(estimator, training.X)
    y = labelled(training.labels, X)
    options: dict[str, Any] = {}
    if training.weights is not None:
        if not takes_weights(last):
            raise TypeError(f"{type(last).__name__} takes no sample weights. Resample the rows instead.")
        pipelines = (inner for inner in walk(estimator) if is_a(inner, PIPELINE) and not is_a(inner, OWN_PIPELINE))
        steps = (step for inner in pipelines for _, step in inner.steps)
        if inner := next((step for step in steps if hasattr(step, "fit_resample")), None):
            advice = "Use gpuimb's Pipeline, or give the sampler as sampler= or among the techniques."
            raise TypeError(
                f"Sample weights cannot follow the rows through {type(inner).__name__} in a pipeline. {advice}"
            )
        options["sample_weight"] = backend_of(X).asarray(training.weights)

    held = training.held
    can_watch = held is not None and not (is_a(estimator, SEARCH) and prefix)
    stopping = next((inner for inner in walk(estimator) if needs_held_rows(inner)), None)
    if stopping is not None and not (can_watch and needs_held_rows(estimator)):
        raise InputError(
            f"{type(last_step(stopping)[1]).__name__} is set to stop early, but held-out rows reach it only alone, "
            "in a pipeline or in a search. Turn that off, or put the search outside the ImbalancedClassifier."
        )
    watches = needs_held_rows(estimator) or (len(y) != training.n_real and stops_on_own_split(estimator, len(y)))
    if held is not None and can_watch and watches:
        held_X = on_its_device(estimator, training.preprocessor.transform(held.rows))
        held_weights = None if held.weights is None else backend_of(X).asarray(held.weights)
        _fit_watching(estimator, X, y, options, (held_X, labelled(held.labels, X), held_weights), training.groups)
        return
    options = {prefix + name: value for name, value in options.items()}
    estimator.fit(X, y, **options, **_groups_for(estimator, training.groups))


def _groups_for(estimator: Any, groups: np.ndarray | None) -> dict[str, Any]:
    """The argument that takes the groups to a search with a group splitter, which may be a pipeline's last step."""
    if is_a(estimator, PIPELINE):
        name, step = estimator.steps[-1]
        return {f"{name}__{key}": value for key, value in _groups_for(step, groups).items()}
    splits_by_group = is_a(estimator, SEARCH) and is_a(estimator.cv, _GROUP_SPLITTERS)
    return {"groups": groups} if splits_by_group and groups is not None else {}


def refuse_failed_search(estimator: Any) -> None:
    """scikit-learn only warns of a search that could score nothing, and takes its first candidate."""
    while is_a(estimator, PIPELINE):
        estimator = estimator.steps[-1][1]
    if is_a(estimator, SEARCH) and np.isnan(getattr(estimator, "best_score_", 0)):
        raise ValueError(
            f"{type(estimator).__name__} could score none of its candidates. It gets your labels as they are, so a "
            "scorer such as 'f1' may need make_scorer(..., pos_label=...), or gi.scorer('f1')."
        )


def _fit_watching(
    estimator: Any, X: Any, y: Array, options: dict[str, Any], held: tuple[Any, Array, Any], groups: np.ndarray | None
) -> None:
    """Fit with early stopping on the held-out rows, which go through a pipeline's transformers but not its samplers."""
    held_X, held_y, held_weights = held
    if is_a(estimator, OWN_PIPELINE):
        name, model = estimator.steps[-1]
        head = type(estimator)([*estimator.steps[:-1], (name, "passthrough")])
        X, y = head.fit_resample(X, y, **options)
        options = {} if head.sample_weight_ is None else {"sample_weight": head.sample_weight_}
        _fit_watching(model, X, y, options, (head.transform(held_X), held_y, held_weights), groups)
        return
    if is_a(estimator, PIPELINE):
        for _, step in estimator.steps[:-1]:
            if hasattr(step, "fit_resample"):
                X, y = step.fit_resample(X, y)
            elif step not in (None, "passthrough"):
                X = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
                held_X = step.transform(held_X)
        _fit_watching(estimator.steps[-1][1], X, y, options, (held_X, held_y, held_weights), groups)
        return
    last = last_step(estimator)[1]
    weights = None if held_weights is None else [held_weights]
    watched: dict[str, Any]
    if is_a(last, XGBOOST):
        watched = {"eval_set": [(held_X, held_y)], "sample_weight_eval_set": weights, "verbose": False}
    elif is_a(last, LIGHTGBM) and has_fit_parameter(last, "eval_X") and _needs_no_encoding(y):
        watched = {"eval_X": (held_X,), "eval_y": (held_y,), "eval_sample_weight": weights}
    elif is_a(last, LIGHTGBM):  # It encodes the labels in eval_set, and not those in eval_y.
        watched = {"eval_set": [(held_X, held_y)], "eval_sample_weight": weights}
    else:
        watched = {"X_val": held_X, "y_val": held_y, "sample_weight_val": held_weights}
    estimator.fit(X, y, **options, **watched, **_groups_for(estimator, groups))


def _needs_no_encoding(y: np.ndarray) -> bool:
    classes = np.unique(y).tolist()
    return classes == list(range(len(classes)))
