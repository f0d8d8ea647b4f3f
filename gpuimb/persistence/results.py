"""The findings of a comparison as a results file."""

import io

import pandas as pd

from gpuimb.evaluation.findings import CLASS_FIGURES, Findings, class_column
from gpuimb.persistence.archive import Archive, FilePath, damage_in
from gpuimb.persistence.migration import upgrade_results

_TABLES = {
    "summary": ("rank", "fit", "model", "technique", "average_precision", "roc_auc", "gain", "error"),
    "thresholds": ("fit", "criterion", "threshold"),
    "predictions": ("fold", "row", "split", "truth"),
    "class_counts": ("fold", "split", "positives", "negatives"),
}
"""The tables of a results file, with columns that each must have."""
_FIELDS: tuple[str, ...] = ("target", "positive", "negative", "ranked_by", "verdict", "notes", "costs", "settings")
_FIELDS += ("out_of_fold", "recommended", "saved_model")
_IMPORTANCE = "importance.parquet"
_OPTIONAL_FIELDS = ("ranked_recall", "classes", "cost_matrix")


def pack_results(findings: Findings) -> Archive:
    content = {name: getattr(findings, name) for name in (*_FIELDS, *_OPTIONAL_FIELDS)}
    parts = {f"{name}.parquet": getattr(findings, name).to_parquet(compression="zstd") for name in _TABLES}
    if findings.importance is not None:
        parts[_IMPORTANCE] = findings.importance.to_parquet(compression="zstd")
    if findings.decisions is not None:
        parts["decisions.parquet"] = findings.decisions.to_parquet(compression="zstd")
    return Archive("results", content, parts)


def unpack_results(archive: Archive, path: FilePath) -> Findings:
    with damage_in(path):
        content = upgrade_results(archive)
        tables = {name: pd.read_parquet(io.BytesIO(archive.parts[f"{name}.parquet"])) for name in _TABLES}
        classes = tuple(content.get("classes", ()))
        for name, columns in _needed_columns(tables["summary"], classes).items():
            if absent := [column for column in columns if column not in tables[name]]:
                raise ValueError(f"its {name} lack the columns {absent}")
        if "decisions.parquet" in archive.parts:
            tables["decisions"] = pd.read_parquet(io.BytesIO(archive.parts["decisions.parquet"]))
            if len(tables["decisions"]) != len(tables["predictions"]):
                raise ValueError("its decisions and its predictions differ in length")
        fields = {name: content[name] for name in _FIELDS}
        fields |= {name: content[name] for name in _OPTIONAL_FIELDS if name in content}
        fields.update(verdict=tuple(fields["verdict"]), notes=tuple(fields["notes"]), classes=classes)
        if _IMPORTANCE in archive.parts:
            importance = pd.read_parquet(io.BytesIO(archive.parts[_IMPORTANCE]))
            tables["importance"] = importance[["column", "importance", "low", "high"]]
        return Findings(**fields, **tables)


def _needed_columns(summary: pd.DataFrame, classes: tuple[str, ...]) -> dict[str, list[str]]:
    needed = {name: list(columns) for name, columns in _TABLES.items()}
    needed["predictions"] += list(summary["fit"])
    needed["summary"] += [class_column(name, label) for name in CLASS_FIGURES for label in classes] or ["threshold"]
    if classes:
        fitted = summary["fit"][summary["rank"].notna()]
        needed["predictions"] += [class_column(fit, label) for fit in fitted for label in classes]
        needed["class_counts"].append("class")
    return needed
