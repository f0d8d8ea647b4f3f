"""How a training file was written. A model keeps this, so that new rows are read alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pyarrow.compute as pc

from gpuimb.io.inference import ParsedColumn
from gpuimb.io.names import fold
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawTable

MAX_LABELS = 10_000


@dataclass(frozen=True)
class SourceFormat:
    """Its fields are the keys of a model's `source_format_`, and of saved files."""

    missing: list[str] = field(default_factory=list)
    separator: str | None = None
    conventions: list[str] = field(default_factory=list)
    """The decimal marks and date orders that were found."""
    units: dict[str, str] | None = None
    """Of the columns that have one. None for a model that was not trained from text."""
    labels: dict[str, str] = field(default_factory=dict)
    """How each class was written, such as TRUE or 1.0."""
    not_missing: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, raw: RawTable, parsed: Mapping[str, ParsedColumn], target: str | None, options: ReadOptions
    ) -> "SourceFormat":
        conventions = sorted({column.convention for column in parsed.values() if column.convention})
        units = {name: _unit(column) for name, column in parsed.items() if _unit(column)} if raw.is_text else None
        labels = {}
        if raw.is_text and target is not None and parsed[target].storage in ("number", "boolean"):
            values = parsed[target].values
            classes = values.unique()[:MAX_LABELS]
            cells = raw.column(target).take(pc.index_in(classes, values)).to_pylist()
            labels = {str(label): cell.strip() for label, cell in zip(classes.to_pylist(), cells, strict=True)}
        return cls(list(options.missing), raw.separator, conventions, units, labels, list(options.not_missing))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any] | None) -> "SourceFormat":
        return cls(**{key.name: saved[key.name] for key in fields(cls) if saved and key.name in saved})

    def options(self, given: ReadOptions) -> ReadOptions:
        """The options for a later file. Those given for it win."""
        not_missing = (*(word for word in self.not_missing if word not in given.missing), *given.not_missing)
        return replace(given, missing=(*self.missing, *given.missing), not_missing=not_missing)

    def write_labels(self, classes: list[Any]) -> list[str]:
        return [self.labels.get(str(label), str(label)) for label in classes]

    def check_unit(self, trained_name: str, column: ParsedColumn) -> ParsedColumn:
        """The column, with a problem if its unit has changed. Any but % may be left off: 0.12 could be 12% or 0.12%."""
        if self.units is None or column.storage != "number":
            return column
        units = (_unit(column), self.units.get(trained_name, ""))
        changed = units[0] != units[1] and (all(units) or "%" in units)
        if not changed or not pc.any(pc.not_equal(column.values, 0)).as_py():
            return column
        now, then = (f"in {unit!r}" if unit else "plain numbers" for unit in units)
        problem = f"has values that are {now}, but in training they were {then}"
        return replace(column, problem=(problem,), advice=("Write them as in training.",))


def _unit(column: ParsedColumn) -> str:
    return fold("".join(column.format.unit)) if column.format else ""
