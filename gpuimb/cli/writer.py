"""Write a table for the user: never over an input, and whole or not at all."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli import engine
from gpuimb.cli.columns import LENIENT, Typed, read_columns, storage_of
from gpuimb.cli.console import note
from gpuimb.cli.options import Reading
from gpuimb.cli.sheet import PARQUET, Sheet, fold
from gpuimb.cli.spellings import COMMA, POINT
from gpuimb.files import replacing

_TEXT = (".csv", ".tsv", ".txt")
_FORMULA = r"^\s*[=+@-]"
_SIGNED_NUMBER = r"(?i)^\s*[+-][\d.,\s]*(e[+-]?\d+|%|inf)?\s*$"


def check_output(out: Path, *inputs: Path, folder: bool = False) -> None:
    """Refuse, before any work, a place to write that would cost the user an input or cannot be used."""
    real = out.resolve()
    for source in filter(Path.exists, inputs):
        for place in filter(Path.exists, (real, *real.parents)):
            if place.samefile(source):
                clash = "is" if place == real else "lies inside"
                raise ValueError(f"{out} {clash} the input {source}. Write to another place.")
    if real.exists() and real.is_dir() != folder:
        raise ValueError(
            f"{out} is a {'file' if folder else 'folder'}, and --out needs a {'folder' if folder else 'file'}."
        )
    if not (parent := next(place for place in real.parents if place.exists())).is_dir():
        raise ValueError(f"{out} cannot be written, as {parent} is a file.")


def check_table_output(out: Path, *inputs: Path) -> None:
    check_output(out, *inputs)
    if not is_table_name(out):
        raise ValueError(f"{out.name} must end in .csv or .tsv, either with .gz, or .parquet, to say what to write.")


def check_page_output(out: Path, *inputs: Path) -> None:
    check_output(out, *inputs)
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{out.name} must end in .html, as it will be a page.")


def is_table_name(path: Path) -> bool:
    return path.suffix.lower() in PARQUET or _text_suffix(path) in _TEXT


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_new_names(names: list[str], added: list[str], where: object, flag: str) -> None:
    taken = {fold(name): name for name in names}
    for name in added:
        if fold(name) in taken:
            raise ValueError(f"{where} already has a column {taken[fold(name)]!r}. Choose another name with {flag}.")


class Output:
    """A sheet on its way out. Its real cells are gathered by position, so each is written as it was read."""

    def __init__(self, sheet: Sheet, typed: Mapping[str, Typed], path: Path, reading: Reading) -> None:
        self.sheet, self.typed, self.path = sheet, typed, path
        self.as_text = path.suffix.lower() not in PARQUET
        self.spelled = self.as_text and sheet.is_text
        self.table = sheet.cells
        if sheet.is_text and not self.as_text:
            rest = read_columns(
                sheet, {name: _carried(sheet.column(name)) for name in sheet.names if name not in typed}, reading
            )
            self.table = pa.table({name: _stored(typed.get(name) or rest[name]) for name in sheet.names})
        commas = any(column.spelling and column.spelling.convention == "," for column in typed.values())
        self._numbers = COMMA if commas else POINT

    def gather(self, rows: Any, made: pa.Table | None = None) -> None:
        """Keep these rows. The last of them are the sources of the new rows `made`, which take their place."""
        n_real = len(rows) - (0 if made is None else made.num_rows)
        columns = []
        for name, cells in zip(self.sheet.names, self.table.columns, strict=True):
            if made is None or name not in made.column_names:
                columns.append(cells.take(rows))
                continue
            new = made[name]
            if self.spelled:
                new = self._spell(new, self.typed[name], cells)
            elif self.sheet.is_text:
                new = _stored(replace(self.typed[name], values=new))
            new = new.cast(cells.type)
            columns.append(pa.chunked_array(cells.take(rows[:n_real]).chunks + new.chunks, cells.type))
        self.table = pa.table(columns, schema=self.table.schema)

    def _spell(self, values: pa.ChunkedArray, column: Typed, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """New values as the column's real cells are written, so that no later reader sees two spellings of one."""
        if storage_of(values.type) not in ("number", "time"):
            return cells.take(_first_rows(values, column.values))
        spelled = column.spelling.write(values) if column.spelling else values.cast(pa.string())
        gap = pc.index(column.values.is_null(), True).as_py()
        return spelled.fill_null(cells[gap]) if gap >= 0 else spelled

    def add(self, columns: Mapping[str, Any]) -> None:
        for name, values in columns.items():
            values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
            spell = self.spelled and pa.types.is_floating(values.type)
            self.table = self.table.append_column(name, self._numbers.write(values) if spell else values)

    def write(self) -> None:
        with replacing(self.path) as scratch:
            if self.as_text:
                self._write_text(scratch)
            else:
                import pyarrow.parquet as pq

                pq.write_table(self.table, scratch)

    def _write_text(self, path: Path) -> None:
        separator = self.sheet.separator or ","
        if _text_suffix(path) == ".tsv":
            separator = "\t"
        elif _text_suffix(path) == ".csv" and _text_suffix(self.sheet.path) == ".tsv":
            separator = ","
        header = io.StringIO()
        # Spreadsheets take UTF-8 for their own legacy encoding unless it is marked.
        header.write("\ufeff" * (self.sheet.encoding not in ("ascii", "utf-8")))
        # The cells of delimited text are as live as they were. All other text was inert, and must stay so.
        n_kept = len(self.sheet.names) if self.sheet.separator else 0
        names, columns = self.table.column_names, self.table.columns
        names[n_kept:] = _inert(pa.chunked_array([names[n_kept:]], pa.string()), "The header").to_pylist()
        columns[n_kept:] = [_inert(columns[j], f"Column {names[j]!r}") for j in range(n_kept, len(names))]
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
        connection = engine.connect()
        connection.register("cells", engine.numbered(columns))
        compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        try:
            connection.execute(
                "COPY cells TO $1 (FORMAT csv, HEADER false, DELIMITER $2, PREFIX $3, SUFFIX e'\\n', COMPRESSION $4)",
                [str(path.absolute()), separator, header.getvalue(), compression],
            )
        except engine.Error as error:
            raise OSError(f"{self.path} could not be written: {str(error).splitlines()[0]}") from None


def _inert(cells: pa.ChunkedArray, where: str) -> pa.ChunkedArray:
    """Put an apostrophe before text that a spreadsheet would run."""
    if storage_of(cells.type) != "text":
        return cells
    text = cells.cast(pa.string())
    live = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    if not pc.any(live).as_py():
        return cells
    note(f"  {where} has text that a spreadsheet would run, so it gets an apostrophe. Parquet would keep it as it is.")
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)


def _carried(cells: pa.ChunkedArray) -> str:
    """How to read a column that is only carried along. As numbers, the phone +4917 and the code 2E3 would be lost."""
    return "text" if pc.any(pc.match_substring_regex(cells, r"^\s*(\+\d+|\d+E\d+)\s*$")).as_py() else LENIENT


def _stored(column: Typed) -> Any:
    """A column for Parquet. Numbers with leading zeros may be codes, so they stay text."""
    values = column.values
    if column.spelling and column.spelling.padded:
        return column.spelling.write(values)
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def _first_rows(values: pa.ChunkedArray, among: pa.Array) -> pa.ChunkedArray:
    """The first row of `among` that holds each value, gaps too."""
    if not pa.types.is_dictionary(among.type):
        return pc.index_in(values, among, skip_nulls=False)
    codes = pa.chunked_array(
        [pc.index_in(part.dictionary, among.dictionary).take(part.indices) for part in values.chunks]
    )
    return pc.index_in(codes, among.indices, skip_nulls=False)
