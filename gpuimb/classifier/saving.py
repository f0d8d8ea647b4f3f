"""A fitted classifier as a model file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuimb.classifier import portable
from gpuimb.classifier.calibration import Calibration
from gpuimb.classifier.committee import Committee, Member
from gpuimb.evaluation import Costs
from gpuimb.models.features import Features
from gpuimb.persistence.archive import Archive

if TYPE_CHECKING:
    from gpuimb.classifier.imbalanced import ImbalancedClassifier


def _setting(value: Any) -> Any:
    """A parameter in the types of JSON. An object is only described: a sampler or per-row costs may hold data."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Costs) and all(isinstance(cost, float | str) for cost in value.cells.values()):
        return value.cells | {"prevalence": value.prevalence}
    if isinstance(value, str | int | float | None):
        return value
    return repr(value) if hasattr(value, "get_params") or isinstance(value, Costs) else type(value).__name__


def _width(features: Features, layout: str) -> int:
    return len(features.schema.columns) if layout == "raw" else features.width(layout == "compact")


def pack(model: "ImbalancedClassifier") -> Archive:
    committee, members, parts = model._committee, [], {}
    for name in (*model._classes.tolist(), *(column.name for column in model.schema_.columns)):
        if not isinstance(name, str | int | float | np.number):
            raise TypeError(f"A saved model's classes and column names must be text or numbers, and {name!r} is not.")
    for i, member in enumerate(committee.members):
        form, parts[f"estimator{i}"] = portable.to_bytes(member.estimator, _width(member.features, member.layout))
        members.append({"form": form, "layout": member.layout, "features": member.features.to_dict()})
    settings = {name: _setting(value) for name, value in model.get_params(deep=False).items()}
    if isinstance(model.column_kinds, Mapping) and all(isinstance(name, str) for name in model.column_kinds):
        settings["column_kinds"] = dict(model.column_kinds)
    content = {
        "settings": settings,
        "classes": model._classes.tolist(),
        # As text, since JSON has no number for the infinite cutoff that flags nobody.
        "threshold": None if model.threshold_ is None else repr(float(model.threshold_)),
        "calibrations": [calibration._asdict() for calibration in committee.calibrations],
        "members": members,
        "reading": model.source_format_,
    }
    return Archive("model", content, parts)


def unpack(archive: Archive, kind: "type[ImbalancedClassifier]") -> "ImbalancedClassifier":
    content, members = archive.content, []
    for i, saved in enumerate(content["members"]):
        features = Features.from_dict(saved["features"])
        width = _width(features, saved["layout"])
        estimator = portable.from_bytes(saved["form"], archive.parts[f"estimator{i}"], width)
        members.append(Member(features, estimator, saved["layout"]))
    committee = Committee(members, [Calibration(**calibration) for calibration in content["calibrations"]])
    settings, labels = content["settings"], content["classes"]
    if isinstance(settings["objective"], dict):
        settings["objective"] = Costs(**settings["objective"])
    classes = np.array(labels, dtype=object if any(isinstance(label, str) for label in labels) else None)
    threshold = None if content["threshold"] is None else float(content["threshold"])
    model = kind(**settings)._adopt(committee, classes, threshold)
    model.source_format_ = content.get("reading")
    return model
