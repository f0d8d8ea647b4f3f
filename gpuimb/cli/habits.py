"""How the training file was written. `compare` keeps this in the model file, so that `predict` reads new rows alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from gpuimb.classifier import ImbalancedClassifier, saving
from gpuimb.cli.columns import MAX_LABELS, Typed, storage_of
from gpuimb.cli.options import Reading
from gpuimb.cli.sheet import Sheet, fold
from gpuimb.persistence.archive import Archive, damage_in


@dataclass(frozen=True)
class Habits:
    missing: list[str] = field(default_factory=list)
    separator: str | None = None
    conventions: list[str] = field(default_factory=list)
    units: dict[str, str] | None = None
    """Of the columns that have one. None for a model that was not trained from text."""
    labels: dict[str, str] = field(default_factory=dict)
    """How each class was written, such as TRUE or 1.0."""

    @classmethod
    def of(cls, sheet: Sheet, typed: Mapping[str, Typed], target: str, reading: Reading) -> "Habits":
        conventions = {column.spelling.convention for column in typed.values() if column.spelling}
        units = {name: _unit(column) for name, column in typed.items() if _unit(column)} if sheet.is_text else None
        values, labels = typed[target].values, {}
        if sheet.is_text and storage_of(values.type) in ("number", "boolean"):
            classes = values.unique()[:MAX_LABELS]
            cells = sheet.column(target).take(pc.index_in(classes, values)).to_pylist()
            labels = {str(label): cell.strip() for label, cell in zip(classes.to_pylist(), cells, strict=True)}
        return cls(list(reading.missing), sheet.separator, sorted(filter(None, conventions)), units, labels)

    def reading(self, given: Reading) -> Reading:
        return replace(given, missing=(*self.missing, *given.missing))

    def spell(self, predicted: np.ndarray) -> np.ndarray:
        classes, rows = np.unique(predicted, return_inverse=True)
        return np.array([self.labels.get(str(label), str(label)) for label in classes.tolist()], object)[rows]

    def lend(self, sheet: Sheet) -> None:
        """A file with another separator comes from another program, whose conventions may differ."""
        sheet.usual = frozenset(self.conventions if sheet.separator == self.separator else ())

    def check_unit(self, trained_name: str, name: str, column: Typed) -> None:
        """A unit may be left off, but for a percent sign: 0.12 could then be 12% or 0.12%."""
        if self.units is None:
            return
        then, now = self.units.get(trained_name, ""), _unit(column)
        differ = then != now and ((then and now) or "%" in (then, now))
        if differ and column.values.null_count < len(column.values) and pc.any(pc.not_equal(column.values, 0)).as_py():
            now, then = (f"in {unit!r}" if unit else "plain numbers" for unit in (now, then))
            raise ValueError(f"Column {name!r} has values that are {now}, but in training they were {then}.")


def _unit(column: Typed) -> str:
    return fold("".join(column.spelling.unit)) if column.spelling else ""


def save_model(classifier: ImbalancedClassifier, habits: Habits, path: Path) -> None:
    archive = saving.pack(classifier)
    archive.content["reading"] = vars(habits)
    archive.write(path)


def load_model(path: Path) -> tuple[ImbalancedClassifier, Habits]:
    archive = Archive.read(path, "model")
    with damage_in(path):
        return saving.unpack(archive, ImbalancedClassifier), Habits(**archive.content.get("reading") or {})
