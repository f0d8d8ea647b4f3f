"""The content of files of format version 1, in the fields of version 2. It reads data, and builds no object."""

from typing import Any

from gpuimb.persistence.archive import Archive
from gpuimb.tables.vectors import sort_classes

_BUILT_IN = ("logistic", "naive_bayes", "neural_net", "random_forest", "boosted_trees", "svm", "tree")
_FORMS = {"wide": "one_hot", "compact": "target_encoded", "raw": "untouched"}


def upgrade_results(archive: Archive) -> dict[str, Any]:
    content = archive.content
    if archive.version > 1:
        return content
    return content | {
        "out_of_fold": content["settings"]["out of fold"],
        "recommended": None,
        "saved_model": None,
    }


def upgrade_model(archive: Archive) -> dict[str, Any]:
    content = archive.content
    if archive.version > 1:
        return content
    # Of two classes, the positive came second, whatever their sorted order.
    order, classes = sort_classes(content["classes"])
    settings, members = dict(content["settings"]), content["members"]
    built_in = settings["estimator"] in _BUILT_IN
    folds = [
        {
            "preprocessing": _preprocessing(member["layout"], member["features"]),
            "estimator": {"version_1": member["form"], "part": f"estimator{i}", "built_in": built_in},
            "class_columns": list(range(len(classes))),
        }
        for i, member in enumerate(members)
    ]
    return {
        "settings": settings,
        "classes": classes.tolist(),
        "positive": order.index(1) if len(classes) == 2 else None,
        "threshold": content["threshold"],
        "calibrations": content["calibrations"],
        "pooling": "median",
        "folds": folds,
        "training_columns": _training_columns([member["features"] for member in members]),
        "text_formats": {},
        "source_format": content.get("reading"),
    }


def _preprocessing(layout: str, features: dict[str, Any]) -> dict[str, Any]:
    columns = [
        {name: column[name] for name in ("name", "kind", "levels", "origin")}
        | {"holds": column["storage"], "unit": column["grain"], "float_bits": column["bits"]}
        | {"order_given": column.get("given_order", False)}
        for column in features["schema"]["columns"]
    ]
    numbers: list[dict[str, Any]] = [
        {"mean": mean, "deviation": deviation, "missing_indicator": j in features["gappy"]}
        | {"placeholders": [], "quantile_inputs": [], "quantile_outputs": []}
        for j, (mean, deviation) in enumerate(zip(features["centre"], features["scale"], strict=True))
    ]
    return {
        "form": _FORMS[layout],
        "named": features["schema"]["named"],
        "columns": columns,
        "frame_library": None,
        "dtype": features["dtype"],
        "numbers": numbers,
        "categories": [{"target_encoding": old["risk"], "one_hot_column": old["slot"]} for old in features["codings"]],
    }


def _training_columns(every_features: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Version 1 kept no ranges, and only whether a nominal column's levels were all known."""
    nominal = [c["name"] for c in every_features[0]["schema"]["columns"] if c["kind"] in ("nominal", "asymmetric")]
    return [
        {"name": name, "share_missing": None, "low": None, "high": None}
        | {"all_levels_known": all(features["codings"][j]["complete"] for features in every_features)}
        for j, name in enumerate(nominal)
    ]
