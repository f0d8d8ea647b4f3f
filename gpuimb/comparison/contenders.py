"""The models and techniques of a comparison, each under a name."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from gpuimb.classifier.models import check_model
from gpuimb.classifier.training import make_sampler
from gpuimb.evaluation.findings import fit_name

DEFAULT_MODELS = ("logistic", "naive_bayes", "neural_net", "random_forest", "boosted_trees", "svm")
DEFAULT_TECHNIQUES = ("none", "weighting", "undersample", "oversample", "smote", "tomek", "smote_tomek")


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
        raise ValueError(f"{parameter} is empty. Name at least one, or leave it out for the defaults.")
    return named


def read_contenders(
    models: Any, techniques: Any, options: Mapping[str, Any], **settings: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Models (names or estimators) and samplers (None for no resampling), checked."""
    models = _named(DEFAULT_MODELS if models is None else models, "models")
    techniques = _named(DEFAULT_TECHNIQUES if techniques is None else techniques, "techniques")
    for model in models.values():
        check_model(model)
    samplers = {name: make_sampler(technique, **{**settings, **options}) for name, technique in techniques.items()}
    if samplers.get("none") is not None:
        raise ValueError("The name 'none' is kept for no resampling. Give that technique another.")
    built = [samplers[name] for name in techniques if isinstance(techniques[name], str) and samplers[name] is not None]
    if strays := [option for option in options if not any(option in sampler.get_params() for sampler in built)]:
        raise ValueError(f"None of the techniques {', '.join(techniques)} takes the option {strays[0]}=.")
    if len({fit_name(model, technique) for model in models for technique in samplers}) < len(models) * len(samplers):
        raise ValueError("Two fits would have the same name. Leave ' + ' out of the names of models and techniques.")
    return models, samplers
