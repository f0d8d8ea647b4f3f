"""From a sheet and the user's flags to the typed table that the library takes."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli.columns import INFER, LENIENT, MAX_LABELS, MEASURE, Typed, describe, read_columns, storage_of
from gpuimb.cli.console import note
from gpuimb.cli.habits import Habits
from gpuimb.cli.options import Reading, number_or_text, pair
from gpuimb.cli.sheet import Sheet, fold, tidy
from gpuimb.tables import KINDS, Schema

_WISHES = {"numeric": MEASURE, "rank": MEASURE, "ordinal": MEASURE, "nominal": "text", "asymmetric": "boolean"}


def read_kinds(settings: Sequence[str], find: Callable[[str], str]) -> dict[str, Any]:
    """The --kind flags as `column_kinds`."""
    kinds: dict[str, Any] = {}
    for name, kind in (pair(setting, "--kind", "COLUMN=KIND") for setting in settings):
        if "," not in kind and kind.lower() not in KINDS:
            raise ValueError(f"--kind was given {kind!r}. The kinds are {', '.join(KINDS)}, or levels such as S,M,L.")
        kinds[find(name)] = [tidy(level) for level in kind.split(",")] if "," in kind else kind.lower()
    return kinds


def wishes_for(sheet: Sheet, kinds: Mapping[str, Any]) -> dict[str, str]:
    """How to read each column that is not ignored."""
    wishes = {name: INFER for name in sheet.names if not name.startswith("__index_level_")}
    for name, kind in kinds.items():
        if kind == "ignore":
            wishes.pop(name, None)
        else:
            wishes[name] = wish_for_kind(sheet, kind)
    return wishes


def wish_for_kind(sheet: Sheet, kind: str | list[str]) -> str:
    return "text" if isinstance(kind, list) else _WISHES[kind] if sheet.is_text else INFER


def read_typed(
    sheet: Sheet, wishes: Mapping[str, str], reading: Reading, target: str | None = None
) -> dict[str, Typed]:
    """Type the columns, and say what was assumed."""
    labels = {}
    if target is not None:
        # First, as a row with no label is often one of units or totals, which would spoil other columns too.
        labels = {target: _read_target(sheet, target, reading)}
    typed = read_columns(sheet, {name: wish for name, wish in wishes.items() if name != target}, reading) | labels
    typed = {name: typed[name] for name in sheet.names if name in typed}
    note(describe(sheet, typed))
    return typed


def as_table(typed: Mapping[str, Typed]) -> pa.Table:
    return pa.table({name: column.values for name, column in typed.items()})


def refuse_gaps(sheet: Sheet, name: str, column: Typed, noun: str) -> None:
    gaps = pc.is_null(column.values, nan_is_null=True)
    if count := pc.sum(gaps).as_py():
        row = pc.index(gaps, True).as_py()
        cells = ", ".join(str(cell) for cells in sheet.cells.columns if (cell := cells[row].as_py()) is not None)
        raise ValueError(
            f"Column {name!r} has no {noun} in {count:,} row{'s' * (count > 1)}, first in data row {row + 1:,} "
            f"({cells[:100]!r}). Fill in or remove such rows, and any of units or totals."
        )


def _read_target(sheet: Sheet, name: str, reading: Reading) -> Typed:
    column = read_columns(sheet, {name: LENIENT}, reading)[name]
    refuse_gaps(sheet, name, column, "label")
    if sheet.is_text and pa.types.is_dictionary(column.values.type) and len(column.values.dictionary) <= MAX_LABELS:
        counts = pc.value_counts(column.values).to_pylist()
        commonest = {fold(item["values"]): item["values"] for item in sorted(counts, key=lambda item: item["counts"])}
        if len(commonest) < len(counts):
            column.values = _relabel(column.values, lambda label: commonest[fold(label)])
            column.remark = (
                f"has labels that differ only in letter case, which are read as {sorted(commonest.values())}"
            )
    return column


def _relabel(values: Any, rename: Callable[[str], str]) -> pa.DictionaryArray:
    if isinstance(values, pa.ChunkedArray):
        values = values.cast(pa.large_string()).combine_chunks()
    values = pc.dictionary_encode(values)
    renamed = pa.array(map(rename, values.dictionary.to_pylist()), pa.string()).dictionary_encode()
    return pa.DictionaryArray.from_arrays(renamed.indices.take(values.indices), renamed.dictionary)


def find_labels(typed: Sequence[str], values: Any, target: str) -> list[Any] | None:
    """The labels that the user means, which they typed as text, perhaps without a label's own quotes."""
    if not typed:
        return None
    labels = pc.unique(values)[:MAX_LABELS].to_pylist()

    def loosely(label: Any) -> float | str:
        return number_or_text(fold(str(label)).strip("'\""))

    def find(text: str) -> Any:
        found = [label for label in labels if str(label) == text]
        found = found or [label for label in labels if loosely(text) in (label, loosely(label))]
        if len(found) != 1:
            shown = ", ".join(map(repr, sorted(labels, key=str)[:20])) + ", ..." * (len(labels) > 20)
            raise ValueError(f"--positive {text!r} is not a label of column {target!r}. Its labels are {shown}.")
        return found[0]

    return [find(text) for text in typed]


def read_like(sheet: Sheet, schema: Schema, habits: Habits, reading: Reading) -> tuple[pa.Table, dict[str, Typed]]:
    """Read the columns that a model was trained on, under its names and with its types, whatever they look like."""
    columns = {sheet.find(tidy(str(column.name))): column for column in schema.measured}
    levels = {name: column.levels.keys if column.levels else [] for name, column in columns.items()}
    wishes = {}
    for name, column in columns.items():
        wishes[name] = {"empty": LENIENT, "ordered": "text"}.get(column.storage, column.storage)
        # A category of pandas may have numbers or truth values for its levels.
        if wishes[name] == "text" and levels[name] and not isinstance(levels[name][0], str):
            wishes[name] = "boolean" if isinstance(levels[name][0], bool) else "number"
    habits.lend(sheet)
    reading = habits.reading(reading)
    typed = read_columns(sheet, wishes, reading)
    table = {}
    for name, column in columns.items():
        # A word such as NA is no gap in a column where the model knows it as a level.
        if known := tuple(word for word in typed[name].gaps if word in levels[name]):
            typed |= read_columns(sheet, {name: wishes[name]}, replace(reading, not_missing=known))
        values = typed[name].values
        if column.storage == "empty":
            values = pa.nulls(len(values))
        elif wishes[name] == "number":
            habits.check_unit(str(column.name), name, typed[name])
        elif wishes[name] == "text" and storage_of(values.type) == "text":
            values = _relabel(values, _nearest_level(levels[name]))
        table[str(column.name)] = values
    return pa.table(table), typed


def _nearest_level(levels: Sequence[Any]) -> Callable[[str], str]:
    """Undo what a trip through a spreadsheet does to a level: a change of case, lost leading zeros, 3.0 for 3."""

    def key(level: str) -> str:
        digits = re.fullmatch(r"0*(\d+?)(?:\.0)?", level)
        return digits[1] if digits else fold(level)

    known, keys = set(levels), Counter(map(key, levels))
    by_key = {key(level): level for level in levels if keys[key(level)] == 1}
    return lambda cell: cell if cell in known else by_key.get(key(cell), cell)
