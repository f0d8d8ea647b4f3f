"""The models and techniques of a comparison, each under a name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from gpuimb.arguments import one_of
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.evaluation.findings import fit_name
from gpuimb.models.built_in import MODELS
from gpuimb.models.model import Model
from gpuimb.sampling import SAMPLERS, make_sampler

DEFAULT_MODELS = ("logistic", "naive_bayes", "neural_net", "random_forest", "boosted_trees", "svm")
AUTO = "auto"
DEFAULT_TECHNIQUES = ("none", "weighting", "undersample", "oversample", "smote", "tomek", "smote_tomek")
_SIMPLEST_FIRST = ("logistic", "naive_bayes", "tree", "svm", "random_forest", "boosted_trees", "neural_net")


def _named(given: Any, parameter: str) -> dict[str, Any]:
    """A dict as it is. In a list, a name stands for itself and an object goes by its class."""
    named = {str(name): item for name, item in given.items()} if isinstance(given, Mapping) else {}
    if not isinstance(given, Mapping):
        # A pipeline or an ensemble can be iterated too.
        single = isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)
        for item in [given] if single else sorted(given, key=repr) if isinstance(given, set) else given:
            inner = item[-1] if isinstance(item, Pipeline) else item
            name = stem = "none" if item is None else str(item) if isinstance(item, str) else type(inner).__name__
            count = 1
            while name in named and not isinstance(item, str | None):
                name = f"{stem} {(count := count + 1)}"
            named[name] = item
    if not named:
        raise InputError(Parameter(parameter), " is empty. Name at least one, or leave it out for the defaults.")
    return named


@dataclass(frozen=True)
class Contenders:
    """Each under its name."""

    estimators: dict[str, Any]
    """Names of built-in models, or the user's estimators, as they were given."""
    preprocessing: dict[str, Any]
    models: dict[str, Model]
    samplers: dict[str, Any]
    """None stands for no resampling."""
    keys: list[tuple[str, str]]
    """The pairs to fit."""

    @classmethod
    def read(
        cls, models: Any, techniques: Any, preprocessing: Any, options: Any, calibrate: bool = True, **settings: Any
    ) -> "Contenders":
        """`options` are the user's, for the techniques given by name, and `settings` the run's."""
        usable = [name for name in (*DEFAULT_MODELS, AUTO) if calibrate or MODELS[name].has_probabilities]
        estimators = _named(usable if models is None else models, "models")
        chosen = _preprocessing_of(estimators, preprocessing)
        read = {name: Model.read(estimator, chosen[name]) for name, estimator in estimators.items()}
        for name, model in read.items():
            if not (calibrate or model.has_probabilities):
                found = f"The model {name} has no probabilities of its own, so it needs "
                raise InputError(found, Parameter("calibrate", True), ".")
        samplers = _samplers(
            _named(DEFAULT_TECHNIQUES if techniques is None else techniques, "techniques"), options, settings
        )
        if len({fit_name(model, technique) for model in read for technique in samplers}) < len(read) * len(samplers):
            raise ValueError(
                "Two fits would have the same name. Leave ' + ' out of the names of models and techniques."
            )
        # A frozen model has no use for a technique.
        plain = [name for name, model in read.items() if model.is_frozen or (models is None and name == AUTO)]
        keys = [(name, technique) for name in read for technique in (["none"] if name in plain else samplers)]
        return cls(estimators, chosen, read, samplers, keys)

    def settings(self, key: tuple[str, str]) -> tuple[Any, Any, Any]:
        """A fit's estimator, sampler and preprocessing, as the user gave them."""
        return self.estimators[key[0]], self.samplers.get(key[1]), self.preprocessing[key[0]]

    def complexity(self, key: tuple[str, str]) -> tuple[bool, int, int]:
        """Sorts fits from the simplest up: no resampling first, then by model, and then by technique."""
        model, technique = key
        estimator = self.estimators[model]
        if self.models[model].is_frozen:
            place = -1  # It is in use already.
        elif isinstance(estimator, str) and estimator in _SIMPLEST_FIRST:
            place = _SIMPLEST_FIRST.index(estimator)
        else:
            place = len(_SIMPLEST_FIRST)
        return technique != "none", place, list(SAMPLERS).index(technique) if technique in SAMPLERS else len(SAMPLERS)


def _preprocessing_of(estimators: Mapping[str, Any], preprocessing: Any) -> dict[str, Any]:
    """One choice applies to the user's own estimators, and a dict to the models that it names."""
    if not isinstance(preprocessing, Mapping):
        one_of(preprocessing, "preprocessing", "auto", "none", "scale")
        return {name: "auto" if isinstance(model, str) else preprocessing for name, model in estimators.items()}
    if unknown := [name for name in preprocessing if name not in estimators]:
        raise InputError(
            Parameter("preprocessing"), f" names {unknown[0]!r}, but the models are {', '.join(estimators)}."
        )
    return {name: preprocessing.get(name, "auto") for name in estimators}


def _samplers(techniques: dict[str, Any], options: Any, settings: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping | None):
        needed = f" must be a dict, such as {{'k_neighbors': 3}}, not {options!r}."
        raise InputTypeError(Parameter("sampler_options"), needed)
    options = dict(options or {})
    samplers = {name: make_sampler(technique, **settings | options) for name, technique in techniques.items()}
    if samplers.get("none") is not None:
        raise ValueError("The name 'none' is kept for no resampling. Give that technique another.")
    built = [samplers[name] for name in techniques if isinstance(techniques[name], str) and samplers[name] is not None]
    for option, value in options.items():
        if not any(option in sampler.get_params() for sampler in built):
            found = f"None of the techniques {', '.join(techniques)} takes the option "
            raise InputError(found, Parameter(option, value), ".")
    return samplers
