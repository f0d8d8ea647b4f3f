"""From a file and the flags that name its columns and labels to the table that the library takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli.console import note
from gpuimb.cli.options import pair
from gpuimb.io.inference import ParsedColumn
from gpuimb.io.names import fold, listed, tidy
from gpuimb.io.options import number_or_text
from gpuimb.io.raw import RawTable
from gpuimb.io.reading import column_notes, summary
from gpuimb.io.source_format import MAX_LABELS
from gpuimb.tables import KINDS

_HEADINGS = {"number": "numbers", "time": "times", "boolean": "true/false", "text": "categories", "empty": "empty"}
_NAMES_SHOWN = 12


def read_kinds(settings: Sequence[str], find: Callable[[str], str]) -> dict[str, Any]:
    """The --kind flags as `column_kinds`."""
    kinds: dict[str, Any] = {}
    for name, kind in (pair(setting, "--kind", "COLUMN=KIND") for setting in settings):
        if "," not in kind and kind.lower() not in KINDS:
            raise ValueError(f"--kind was given {kind!r}. The kinds are {', '.join(KINDS)}, or levels such as S,M,L.")
        kinds[find(name)] = [tidy(level) for level in kind.split(",")] if "," in kind else kind.lower()
    return kinds


def describe(raw: RawTable, parsed: Mapping[str, ParsedColumn]) -> None:
    """Say what was assumed in reading a file."""
    note(summary(raw, parsed))
    for storage, heading in _HEADINGS.items():
        if names := [name for name, column in parsed.items() if column.storage == storage]:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            note(f"  {heading + ':':<12}{', '.join(names[:_NAMES_SHOWN])}{more}")
    for line in column_notes(parsed):
        note(f"  {line}")


def as_table(parsed: Mapping[str, ParsedColumn]) -> pa.Table:
    return pa.table({name: column.values for name, column in parsed.items()})


def find_labels(typed: Sequence[str], values: Any, target: str) -> list[Any] | None:
    """The labels that the user means, which they typed as text, perhaps without a label's own quotes."""
    if not typed:
        return None
    labels = pc.unique(values)[:MAX_LABELS].to_pylist()

    def key(label: Any) -> float | str:
        return number_or_text(fold(str(label)).strip("'\""))

    def find(text: str) -> Any:
        found = [label for label in labels if str(label) == text]
        found = found or [label for label in labels if key(text) in (label, key(label))]
        if len(found) != 1:
            shown = listed(sorted(labels, key=str), 20)
            raise ValueError(f"--positive {text!r} is not a label of column {target!r}. Its labels are {shown}.")
        return found[0]

    return [find(text) for text in typed]
