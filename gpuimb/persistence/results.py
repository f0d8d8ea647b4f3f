"""The findings of a comparison as a results file."""

import io
from functools import partial
from typing import IO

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
_OPTIONAL_FIELDS: tuple[str, ...] = ("ranked_recall", "classes", "cost_matrix", "model_facts", "rivals")
_OPTIONAL_FIELDS += ("fold_name", "fold_thresholds", "totals_scaled")
_OPTIONAL_TABLES = {
    "importance": ("column", "importance", "low", "high"),
    "decisions": (),
    "segments": ("by", "segment", "in_time", "rows", "differs"),
    "savings": ("order", "reviews", "saving"),
}


def write_results(findings: Findings, path: FilePath) -> None:
    content = {name: getattr(findings, name) for name in (*_FIELDS, *_OPTIONAL_FIELDS)}
    tables = {name: getattr(findings, name) for name in _TABLES | _OPTIONAL_TABLES}
    writers = {f"{name}.parquet": partial(_write_parquet, own) for name, own in tables.items() if own is not None}
    Archive("results", content, {}).write(path, writers)


def _write_parquet(table: pd.DataFrame, stream: IO[bytes]) -> None:
    """Probabilities seldom repeat, so a dictionary of them would only take time and room."""
    repeating = [str(name) for name, dtype in table.dtypes.items() if dtype.kind != "f"]
    table.to_parquet(stream, compression="zstd", use_dictionary=repeating)


def unpack_results(archive: Archive, path: FilePath) -> Findings:
    with damage_in(path):
        content = upgrade_results(archive)
        names = [*_TABLES, *(name for name in _OPTIONAL_TABLES if f"{name}.parquet" in archive.parts)]
        tables = {name: pd.read_parquet(io.BytesIO(archive.parts[f"{name}.parquet"])) for name in names}
        classes = tuple(content.get("classes", ()))
        needed = _needed_columns(tables["summary"], classes)
        for name, table in tables.items():
            if absent := [column for column in needed[name] if column not in table]:
                raise ValueError(f"its {name} lack the columns {absent}")
        if "decisions" in tables and len(tables["decisions"]) != len(tables["predictions"]):
            raise ValueError("its decisions and its predictions differ in length")
        fields = {name: content[name] for name in _FIELDS}
        fields |= {name: content[name] for name in _OPTIONAL_FIELDS if name in content}
        fields |= {name: tuple(fields.get(name, ())) for name in ("verdict", "notes", "classes", "rivals")}
        return Findings(**fields, **tables)


def _needed_columns(summary: pd.DataFrame, classes: tuple[str, ...]) -> dict[str, list[str]]:
    needed = {name: list(columns) for name, columns in (_TABLES | _OPTIONAL_TABLES).items()}
    needed["predictions"] += list(summary["fit"])
    needed["summary"] += [class_column(name, label) for name in CLASS_FIGURES for label in classes] or ["threshold"]
    if classes:
        fitted = summary["fit"][summary["rank"].notna()]
        needed["predictions"] += [class_column(fit, label) for fit in fitted for label in classes]
        needed["class_counts"].append("class")
    return needed
