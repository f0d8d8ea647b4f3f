"""One of our ensembles within a user's estimator, as plain data and its members. The keys are the file format's."""

import json
from typing import Any

from gpuimb import ensemble
from gpuimb.ensemble.base import BalancedEnsemble, Fitted
from gpuimb.ensemble.inputs import Reader
from gpuimb.models.balanced.members import Member
from gpuimb.models.columns import ConvertedColumns
from gpuimb.persistence.preprocessing import pack_preprocessor, plain_name, unpack_preprocessor

_KINDS = {name: getattr(ensemble, name) for name in ensemble.__all__}
_ONLY_FOR_FITTING = ("sampling_strategy", "random_state", "sampler")


def is_ensemble(value: Any) -> bool:
    return type(value) in _KINDS.values()


def take_apart(model: BalancedEnsemble) -> dict[str, Any]:
    """It keeps no positions of training rows."""
    settings = model.get_params(deep=False)
    for name in _ONLY_FOR_FITTING:
        if not isinstance(settings.get(name), str | int | float | None):
            del settings[name]
    state = {"name": type(model).__name__, "parameters": settings}
    if not model.__sklearn_is_fitted__():
        return state
    reader, classes, members, weights = model._fitted
    table = {
        "names": reader.width if reader.names is None else list(map(plain_name, reader.names)),
        "sparse": reader.is_sparse,
        "preprocessing": reader.columns and pack_preprocessor(reader.columns),
        "text_formats": reader.text_formats,
    }
    return state | {
        "table": json.dumps(table),
        "classes": classes,
        "members": [{"estimator": one.estimator, "seed": one.seed, "features": one.features} for one in members],
        "member_weights": weights,
    }


def put_together(state: dict[str, Any]) -> BalancedEnsemble:
    model = _KINDS[state["name"]](**state["parameters"])
    if "members" not in state:
        return model
    table = json.loads(state["table"])
    columns = table["preprocessing"] and unpack_preprocessor(table["preprocessing"])
    if not isinstance(columns, ConvertedColumns | None):
        raise ValueError("an ensemble's columns are in another form")
    names = table["names"] if isinstance(table["names"], list) else None
    width = table["names"] if names is None else len(names)
    reader = Reader(width, names, columns, table["text_formats"], table["sparse"])
    members = [Member(one["estimator"], one["seed"], features=one["features"]) for one in state["members"]]
    return model.hold(Fitted(reader, state["classes"], members, state["member_weights"]))
