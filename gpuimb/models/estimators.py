"""What a user's estimator is made of, and what it can take. All of it goes by type and by tags, never by name."""

import sys
from collections.abc import Iterator, Mapping
from copy import deepcopy
from inspect import signature
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuimb.backends import Backend, backend_of, select_backend

if TYPE_CHECKING:
    from sklearn.utils import InputTags

Types = dict[str, tuple[str, ...]]
"""Classes by the module that publishes them, so that none need be imported."""

PIPELINE: Types = {"sklearn.pipeline": ("Pipeline",)}
OWN_PIPELINE: Types = {"gpuimb.pipeline": ("Pipeline",)}
OWN_ENSEMBLE: Types = {"gpuimb.ensemble.base": ("BalancedEnsemble",)}
FROZEN: Types = {"sklearn.frozen": ("FrozenEstimator",)}
COLUMN_TRANSFORMER: Types = {"sklearn.compose": ("ColumnTransformer",)}
HISTOGRAM_BOOSTING: Types = {"sklearn.ensemble": ("HistGradientBoostingClassifier",)}
LIGHTGBM: Types = {"lightgbm": ("LGBMModel",)}
XGBOOST: Types = {"xgboost": ("XGBModel",)}
SEARCH: Types = {
    "sklearn.model_selection": ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
}
_HANDS_ROWS_ON: Types = {
    "sklearn.model_selection": (
        *SEARCH["sklearn.model_selection"],
        "FixedThresholdClassifier",
        "TunedThresholdClassifierCV",
    ),
    "sklearn.calibration": ("CalibratedClassifierCV",),
    "sklearn.ensemble": ("VotingClassifier", "StackingClassifier"),
    "sklearn.multiclass": ("OneVsRestClassifier",),
}
_NUMBERS_LABELS: Types = {
    "sklearn.ensemble": ("VotingClassifier", "StackingClassifier", "BaggingClassifier"),
    "sklearn.multiclass": ("OneVsRestClassifier", "OneVsOneClassifier"),
}
_NEEDS_SCALING: Types = {
    "sklearn.linear_model": (
        *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
        *("SGDClassifier", "Perceptron", "PassiveAggressiveClassifier"),
    ),
    "sklearn.discriminant_analysis": ("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"),
    "sklearn.svm": ("SVC", "NuSVC", "LinearSVC"),
    "sklearn.gaussian_process": ("GaussianProcessClassifier",),
    "sklearn.neighbors": ("KNeighborsClassifier", "RadiusNeighborsClassifier", "NearestCentroid"),
    "sklearn.semi_supervised": ("LabelPropagation", "LabelSpreading"),
    "sklearn.neural_network": ("MLPClassifier",),
    "cuml.linear_model": ("LogisticRegression", "MBSGDClassifier"),
    "cuml.svm": ("SVC", "LinearSVC"),
    "cuml.neighbors": ("KNeighborsClassifier",),
}


def is_a(value: Any, types: Types) -> bool:
    """`isinstance`, for classes of modules that may not be loaded."""
    loaded = ((vars(sys.modules[module]), names) for module, names in types.items() if sys.modules.get(module))
    return any(isinstance(value, module[name]) for module, names in loaded for name in names if name in module)


def is_cuml(estimator: Any) -> bool:
    return any(base.__module__.partition(".")[0] == "cuml" for base in type(estimator).__mro__)


def parameters(estimator: Any, deep: bool = False) -> dict[str, Any]:
    return estimator.get_params(deep=deep) if hasattr(estimator, "get_params") else {}


def children(estimator: Any) -> list[Any]:
    """The estimators that this one is directly made of."""

    def within(value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple):
            for item in value:
                yield from within(item)
        elif hasattr(value, "fit") and not isinstance(value, type):
            yield value

    return _candidates(estimator) if is_a(estimator, SEARCH) else list(within(list(parameters(estimator).values())))


def _candidates(search: Any) -> list[Any]:
    """A search's estimator, in enough forms to show each value in its grid that is more than a number."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", None) or {}
    found = []
    for grid in [grids] if isinstance(grids, Mapping) else grids:
        listed = {key: list(values) for key, values in grid.items() if not hasattr(values, "rvs")}
        telling = {key: values for key, values in listed.items() if not all(map(_is_number, values))}
        for i in range(max(map(len, telling.values()), default=0)):
            chosen = {key: _copy(values[i % len(values)]) for key, values in telling.items()}
            found.append(_copy(search.estimator).set_params(**chosen))
    return found or [search.estimator]


def _is_number(value: Any) -> bool:
    return value is None or (isinstance(value, Real) and not isinstance(value, bool))


def _copy(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # CatBoost copies a list that it is given, which clone takes for a fault.
        return deepcopy(estimator)


def walk(estimator: Any) -> Iterator[Any]:
    """An estimator, and all that are nested in it."""
    yield estimator
    for child in children(estimator):
        yield from walk(child)


def receivers(estimator: Any) -> list[Any]:
    """The estimators that get the rows just as this one does: itself, or those that it only hands them to."""
    if not is_a(estimator, _HANDS_ROWS_ON):
        return [estimator]
    inner = [child for child in children(estimator) if child is not getattr(estimator, "final_estimator", None)]
    return [receiver for child in inner for receiver in receivers(child)] or [estimator]


def label_receivers(estimator: Any) -> Iterator[Any]:
    """The estimators that get the labels as they are. An ensemble numbers them for its members."""
    yield estimator
    if not is_a(estimator, _NUMBERS_LABELS):
        for child in children(estimator):
            yield from label_receivers(child)


def has_method(estimator: Any, name: str) -> bool:
    """A stack of models, or a search that fills in a step, cannot tell until it is fitted."""
    undecided = is_a(estimator, SEARCH | {"sklearn.ensemble": ("StackingClassifier",)})
    return hasattr(estimator, name) or (undecided and any(has_method(child, name) for child in children(estimator)))


def needs_scaling(estimator: Any) -> bool:
    """Whether it is a linear, kernel, neighbour or neural model, or is made of those alone."""
    inner = children(estimator)
    return is_a(estimator, _NEEDS_SCALING) or (bool(inner) and all(map(needs_scaling, inner)))


def input_tags(estimator: Any) -> "InputTags":
    """What an estimator says that it takes. One that does not say takes complete numbers."""
    from sklearn.utils import InputTags, get_tags

    try:
        return get_tags(estimator).input_tags
    except AttributeError:
        return InputTags()


def last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator at the end of any pipelines and searches, and the prefix by which `fit` reaches it."""
    from sklearn import get_config

    if is_a(estimator, SEARCH):
        return last_step(estimator.estimator)
    if not is_a(estimator, PIPELINE):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = last_step(step)
    return "" if get_config()["enable_metadata_routing"] else f"{name}__{prefix}", last


def takes_weights(estimator: Any) -> bool:
    """Whether its `fit` has `sample_weight`, or takes any argument and hands it on."""
    accepted = signature(estimator.fit).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in accepted)


def backend_for(estimator: Any) -> Backend:
    """The device on which an estimator takes its rows."""
    if is_a(estimator, {"gpuimb.models.svm": ("NystroemSVM",)}):
        estimator = estimator.linear
    on_gpu = is_cuml(estimator) or (is_a(estimator, XGBOOST) and str(estimator.device).startswith(("cuda", "gpu")))
    return select_backend("gpu" if on_gpu else "cpu")


def on_its_device(estimator: Any, X: Any) -> Any:
    """A matrix moves to where the estimator runs. Other rows stay as they are."""
    is_matrix = backend_of(X).name == "gpu" or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")
    return backend_for(estimator).asarray(X) if is_matrix else X


def parameters_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, in nested estimators too, by the keys that `set_params` takes."""
    return {key: value for key, value in parameters(estimator, deep=True).items() if key.rpartition("__")[2] == name}


def clone_with(template: Any, **defaults: Any) -> Any:
    """An unfitted copy of an estimator or sampler, with these values for the parameters that it leaves as None."""
    copy = _copy(template)
    unset = {
        key: new for name, new in defaults.items() for key, old in parameters_named(copy, name).items() if old is None
    }
    if unset:
        copy.set_params(**unset)
    return copy
