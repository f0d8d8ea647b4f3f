"""Predictors as .npy parts. The names here are the file format's, and stay when a class or its fields are renamed."""

import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpuimb.models.predictors import Blend, BoostedTrees, Forest, Linear, NaiveBayes, Network, Predictor, RbfSvm


class _Form(NamedTuple):
    """How one class is stored. Each mapping goes from a name in the file to a field of the class."""

    kind: type[Predictor]
    arrays: Mapping[str, str]
    settings: Mapping[str, tuple[str, type]] = {}


_SIZES = {"feature_count": ("n_features", int), "class_count": ("n_classes", int)}
_TREES = {
    "split_counts": "sizes",
    "split_features": "features",
    "split_thresholds": "thresholds",
    "split_children": "children",
    "leaf_values": "leaves",
    "leaf_covers": "covers",
}
_OPTIONAL = ("leaf_covers",)
_FORMS = {
    "linear": _Form(Linear, {"coefficients": "weights", "intercepts": "intercepts"}),
    "naive_bayes": _Form(NaiveBayes, {"means": "means", "variances": "variances", "priors": "priors"}),
    "network": _Form(
        Network, {"layer_weights": "weights", "layer_biases": "biases"}, {"activation": ("activation", str)}
    ),
    "rbf_svm": _Form(
        RbfSvm,
        {"centres": "centres", "coefficients": "weights", "intercepts": "intercepts"},
        {"gamma": ("gamma", float), "one_vs_one": ("one_vs_one", bool)},
    ),
    "forest": _Form(Forest, _TREES),
    "boosted_trees": _Form(BoostedTrees, _TREES | {"intercepts": "intercepts"}, {"floored": ("floored", bool)}),
    "blend": _Form(Blend, {"member_weights": "weights", "intercepts": "intercepts"}),
}


def dump_predictor(predictor: Predictor, folder: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    parts: dict[str, bytes] = {}

    def store(name: str, array: np.ndarray | tuple[np.ndarray, ...]) -> Any:
        if isinstance(array, tuple):
            return [store(f"{name}_{position}", item) for position, item in enumerate(array)]
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.ascontiguousarray(array), allow_pickle=False)
        parts[f"{folder}/{name}.npy"] = stream.getvalue()
        return f"{folder}/{name}.npy"

    form_name, form = next(item for item in _FORMS.items() if type(predictor) is item[1].kind)
    settings = {name: cast(getattr(predictor, field)) for name, (field, cast) in {**_SIZES, **form.settings}.items()}
    held = {name: getattr(predictor, field) for name, field in form.arrays.items()}
    arrays = {name: store(name, array) for name, array in held.items() if array is not None}
    record = {"form": form_name, **settings, "arrays": arrays}
    if isinstance(predictor, Blend):
        record["members"] = []
        for position, member in enumerate(predictor.members):
            member_record, member_parts = dump_predictor(member, f"{folder}/member{position}")
            record["members"].append(member_record)
            parts |= member_parts
    return record, parts


def load_predictor(record: Mapping[str, Any], parts: Mapping[str, bytes]) -> Predictor:
    """The predictor, which checks its own shapes and indices."""

    def fetch(name: str | list[str]) -> Any:
        return tuple(map(fetch, name)) if isinstance(name, list) else read_array(parts[name])

    if record["form"] not in _FORMS:
        raise ValueError(f"there is no form of estimator called {record['form']!r}")
    form = _FORMS[record["form"]]
    settings = {field: cast(record[name]) for name, (field, cast) in {**_SIZES, **form.settings}.items()}
    if form.kind is Blend:
        settings["members"] = tuple(load_predictor(member, parts) for member in record["members"])
    names = [name for name in form.arrays if name in record["arrays"] or name not in _OPTIONAL]
    return form.kind(**settings, **{form.arrays[name]: fetch(record["arrays"][name]) for name in names})


def read_array(data: bytes) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
