"""What skops cannot store, or should not, is swapped for plain data before saving, and swapped back on loading.

A placeholder is a dict whose key `_MARK` says what it stands for. The estimator that is given is never changed.
"""

import copy
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.pipeline import Pipeline

from gpuimb.models.predictors.exporting import scikit_learn_twin
from gpuimb.persistence.estimators import boosters, ensembles
from gpuimb.persistence.estimators.trust import is_storable

_MARK = "__gpuimb__"
_RESAMPLING_PIPELINES = ("gpuimb.pipeline", "imblearn.pipeline")
_SEARCH_TREES = {"kd_tree": KDTree, "ball_tree": BallTree}
_DISTRIBUTIONS = (stats.rv_continuous, stats.rv_discrete)
_ONLY_FOR_FITTING = {"callbacks", "cv", "eval_metric", "refit", "score_func", "scoring"}
_ONLY_FOR_FITTING |= {"scorer_", "_checked_cv_orig", "_scorer"}
"""Attributes that play no part in scoring. One that cannot be stored is replaced by its description."""


def substitute(estimator: Any, folder: str) -> tuple[Any, dict[str, bytes], set[str]]:
    """A copy for skops, the boosters' models as parts in `folder`, and the libraries that those belong to."""
    parts: dict[str, bytes] = {}
    libraries = set()

    def swap(value: Any) -> Any:
        if not (library := boosters.library_of(value)):
            return _plain(value)
        libraries.add(library)
        state, model = boosters.take_apart(value, library)
        state["parameters"] = _described(state["parameters"])
        part = None
        if model is not None:
            part = f"{folder}/{library}_{len(parts)}.{boosters.EXTENSIONS[library]}"
            parts[part] = model
        return {_MARK: "booster", "part": part, **state}

    return _rewrite(estimator, before=swap), parts, libraries


def restore(plain: Any, parts: Mapping[str, bytes]) -> Any:
    """The estimator, from what `substitute` made of it."""

    def swap(value: Any) -> Any:
        if isinstance(value, BaseEstimator) and vars(value).get("_fit_method") in _SEARCH_TREES:
            tree = _SEARCH_TREES[value._fit_method]
            value._tree = tree(value._fit_X, value.leaf_size, value.effective_metric_, **value.effective_metric_params_)
        match value.get(_MARK) if isinstance(value, dict) else None:
            case "booster":
                return boosters.put_together(value, None if value["part"] is None else parts[value["part"]])
            case "ensemble":
                return ensembles.put_together(value)
            case "distribution":
                family = getattr(stats, value["name"])
                if not isinstance(family, _DISTRIBUTIONS):
                    raise ValueError(f"SciPy has no distribution {value['name']!r}")
                return family(*value["arguments"], **value["keywords"])
            case "mapping":
                return dict(zip(value["keys"], value["values"], strict=True))
            case "missing":
                return pd.NA
        return value

    return _rewrite(plain, after=swap)


def _plain(value: Any) -> Any:
    """What stands for one value, whose contents are looked at next."""
    if isinstance(value, type):
        return value
    if hasattr(type(value), "fit_resample") and not isinstance(value, Pipeline):
        return "passthrough"  # A sampler acts only in fitting, and may hold training rows.
    if ensembles.is_ensemble(value):
        return {_MARK: "ensemble", **ensembles.take_apart(value)}
    value = scikit_learn_twin(value)
    if _is_scikit_learn_object(value):
        return _plain_object(value)
    if _is_named_distribution(getattr(value, "dist", None)):
        return {_MARK: "distribution", "name": value.dist.name, "arguments": value.args, "keywords": value.kwds}
    if isinstance(value, pd.Index | pd.Series):  # Names of columns, or a mask of them.
        return value.tolist()
    if value is pd.NA:
        return {_MARK: "missing"}
    if type(value) is dict:
        return _plain_dict(value)
    return value


def _is_named_distribution(family: Any) -> bool:
    return isinstance(family, _DISTRIBUTIONS) and type(family) is type(getattr(stats, family.name, None))


def _is_scikit_learn_object(value: Any) -> bool:
    """Whether it is an estimator, or a part of one that keeps its state in attributes."""
    has_attributes = bool(getattr(value, "__dict__", None)) and not isinstance(value, dict | tuple)
    return isinstance(value, BaseEstimator) or (type(value).__module__.startswith("sklearn.") and has_attributes)


def _plain_object(estimator: Any) -> Any:
    attributes = _described(vars(estimator))
    # These refer back to the estimator: its requests for metadata, and a method that early stopping leaves on it.
    attributes.pop("_metadata_request", None)
    if getattr(attributes.get("_raw_predict"), "__self__", None) is estimator:
        del attributes["_raw_predict"]
    attributes.pop("_skl_callbacks", None)  # They act only in fitting, and may hold a connection.
    if attributes.get("_fit_method") in _SEARCH_TREES:
        attributes["_tree"] = None  # It is built again on loading, so none of its indices come from the file.
    if "vocabulary_" in attributes:  # skops would write a part for each NumPy integer.
        attributes["vocabulary_"] = {term: int(column) for term, column in attributes["vocabulary_"].items()}
    if type(estimator) in (getattr(sys.modules.get(module), "Pipeline", None) for module in _RESAMPLING_PIPELINES):
        return _with_attributes(Pipeline, attributes)  # With its samplers gone, scikit-learn's does the same.
    return _with_attributes(type(estimator), attributes)


def _plain_dict(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """skops writes keys as text, from which it would read False as True."""
    if _MARK not in mapping and all(type(key) is str for key in mapping):
        return mapping
    return {_MARK: "mapping", "keys": list(mapping), "values": list(mapping.values())}


def _described(attributes: Mapping[str, Any]) -> dict[str, Any]:
    described = dict(attributes)
    for name in _ONLY_FOR_FITTING & attributes.keys():
        if not is_storable(attributes[name]):
            described[name] = repr(attributes[name])
    return described


def _with_attributes(kind: Any, attributes: Mapping[str, Any]) -> Any:
    instance = kind.__new__(kind)
    vars(instance).update(attributes)
    return instance


def _unchanged(value: Any) -> Any:
    return value


def _rewrite(root: Any, before: Callable[[Any], Any] = _unchanged, after: Callable[[Any], Any] = _unchanged) -> Any:
    """Copy containers and scikit-learn's objects, passing each value through `before` and `after` its contents."""
    done: dict[int, tuple[Any, Any]] = {}  # The original is held too, so that no other takes its id.

    def visit(value: Any) -> Any:
        if isinstance(value, str | int | float | None):
            return value
        if id(value) not in done:
            done[id(value)] = value, after(_map_contents(before(value), visit))
        return done[id(value)][1]

    return visit(root)


def _map_contents(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.update({key: change(item) for key, item in value.items()})
        return changed
    if isinstance(value, np.ndarray) and value.dtype == object:
        array = value.copy()
        cells = np.asarray(array)  # Beneath any mask.
        for place in np.ndindex(cells.shape):
            cells[place] = change(cells[place])
        return array
    if _is_scikit_learn_object(value):
        return _with_attributes(type(value), {name: change(item) for name, item in vars(value).items()})
    return value
