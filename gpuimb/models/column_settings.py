"""The settings of a user's estimator that refer to its columns, and so must not be moved, rescaled or recoded."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from gpuimb.models.estimators import (
    COLUMN_TRANSFORMER,
    FROZEN,
    HISTOGRAM_BOOSTING,
    LIGHTGBM,
    XGBOOST,
    input_tags,
    is_a,
    parameters,
    walk,
)

# The names and aliases of scikit-learn, LightGBM, XGBoost and CatBoost.
_MONOTONE = ("monotonic_cst", "monotone_constraints", "monotone_constraint", "mc")
_CATEGORICAL = ("categorical_features", "categorical_feature", "cat_features", "cat_feature", "categorical_column")
_PER_COLUMN = (
    *_MONOTONE,
    *_CATEGORICAL,
    *("interaction_cst", "interaction_constraints", "feature_types", "feature_weights", "feature_contri"),
    *("max_bin_by_feature", "min_categories", "metric_params"),
)
_METRICS_IN_UNITS = (
    *("precomputed", "haversine", "hamming", "jaccard", "dice", "matching", "rogerstanimoto", "russellrao"),
    *("sokalmichener", "sokalsneath", "yule", "braycurtis", "canberra"),
)
_MOST_TREE_CATEGORIES = 255


def _refers_to_columns(value: Any) -> bool:
    """Words such as "from_dtype" and "pairwise", and single numbers, apply to all columns alike."""
    if isinstance(value, str):
        return bool(re.search(r"\d|name:", value))
    return hasattr(value, "__len__") and len(value) > 0


def column_settings(estimator: Any) -> list[tuple[str, Any]]:
    """Each setting that refers to particular columns, with its parameter's name."""
    found = []
    for inner in walk(estimator):
        given = parameters(inner)
        found += [(name, given[name]) for name in _PER_COLUMN if _refers_to_columns(given.get(name))]
        if is_a(inner, COLUMN_TRANSFORMER):
            found.append(("transformers", [columns for _, _, columns in inner.transformers if not callable(columns)]))
    return found


def _mentions(value: Any) -> list[Any]:
    """The names and numbers within a setting."""
    if isinstance(value, slice):
        return [value.start, value.stop]
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return [value]
    return [mention for item in value for mention in _mentions(item)]


def positional_setting(estimator: Any) -> str | None:
    """The name of a setting that counts columns off, if there is one."""
    for name, value in column_settings(estimator):
        if isinstance(value, str) or any(isinstance(item, int | float | np.generic) for item in _mentions(value)):
            return name
    return None


def columns_named_by(estimator: Any) -> list[Hashable]:
    """The columns that a frozen model was fitted on, or that an estimator's settings name."""
    if is_a(estimator, FROZEN):
        return list(getattr(estimator, "feature_names_in_", ()))
    return [name for name in _mentions([value for _, value in column_settings(estimator)]) if isinstance(name, str)]


def setting_in_units(estimator: Any) -> str | None:
    """The name of a setting that scaling or one-hot encoding would change the meaning of, if there is one."""
    for inner in walk(estimator):
        given = parameters(inner)
        for name in ("metric", "kernel"):
            value = given.get(name)
            if hasattr(value, "get_params"):  # A Gaussian process's kernel may have a length scale for each column.
                if any(
                    np.size(part) > 1
                    for key, part in parameters(value, deep=True).items()
                    if key.endswith("length_scale")
                ):
                    return name
            elif callable(value) or (isinstance(value, str) and value in _METRICS_IN_UNITS):
                return name
    return next((name for name, _ in column_settings(estimator)), None)


def _per_column(value: Any, names: Sequence[Hashable]) -> list[Any]:
    """A dict by name, or a sequence by position, which may be written as text, with 0 for the columns left out."""
    if isinstance(value, Mapping):
        return [value.get(name, 0) for name in names]
    entries = [int(entry) for entry in re.findall(r"-?\d+", value)] if isinstance(value, str) else list(value)
    return [*entries, *[0] * len(names)][: len(names)]


def monotone_columns(estimator: Any, names: Sequence[Hashable]) -> set[int]:
    """The positions of the columns that have a monotone constraint."""
    settings = [value for name, value in column_settings(estimator) if name in _MONOTONE]
    return {j for value in settings for j, sign in enumerate(_per_column(value, names)) if sign}


def declared_categorical(estimator: Any, names: Sequence[Hashable]) -> set[int]:
    """The positions of the columns that the estimator was told are categorical."""
    listed: list[Any] = []
    for name, value in column_settings(estimator):
        if name == "feature_types":
            listed += [j for j, kind in enumerate(value) if kind == "c"]
        elif name in _CATEGORICAL and isinstance(value, str):
            listed += [int(word) if word.isdigit() else word for word in value.removeprefix("name:").split(",")]
        elif name in _CATEGORICAL:
            listed += np.flatnonzero(value).tolist() if np.asarray(value).dtype == bool else list(value)
    return {j for j, name in enumerate(names) if j in listed or (isinstance(name, str) and name in listed)}


def most_categories(estimator: Any) -> float:
    """How many levels a column of pandas' category dtype may have, for the estimator to take it as it is."""
    if str(getattr(estimator, "categorical_features", None)) == "from_dtype":
        return getattr(estimator, "max_bins", _MOST_TREE_CATEGORIES)
    takes_any = is_a(estimator, LIGHTGBM) or (is_a(estimator, XGBOOST) and estimator.enable_categorical)
    return np.inf if takes_any or input_tags(estimator).string else 0


def takes_missing(estimator: Any) -> bool:
    # scikit-learn's forests and trees take missing values or monotone constraints, but not both.
    constrained = parameters(estimator).get("monotonic_cst") is not None and not is_a(estimator, HISTOGRAM_BOOSTING)
    return input_tags(estimator).allow_nan and not constrained


def acceptable_names(estimator: Any, names: Sequence[Hashable]) -> list[Any]:
    """The column names, as text if only some are, and with "_" for each character that a booster refuses."""
    if not any(isinstance(name, str) for name in names):
        return list(names)
    spelled = list(map(str, names))
    for library, refused in ((LIGHTGBM, r'[",:\[\]{}]'), (XGBOOST, r"[\[\]<]")):
        if any(is_a(inner, library) for inner in walk(estimator)):
            spelled = [re.sub(refused, "_", name) for name in spelled]
    return spelled
