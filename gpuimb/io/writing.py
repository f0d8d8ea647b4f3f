"""Write a file's table again, with rows and columns added, and its real cells as they were read."""

import csv
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.files import replacing
from gpuimb.io import engine, parquet
from gpuimb.io.formats import COMMA, POINT
from gpuimb.io.formulas import escape_formulas
from gpuimb.io.inference import ParsedColumn, storage_of
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawTable
from gpuimb.io.schema import parse_carried

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


def is_table_name(path: Path) -> bool:
    return path.suffix.lower() in parquet.SUFFIXES or _text_suffix(path) in _TEXT_SUFFIXES


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


class TableWriter:
    """Real cells are gathered by position, and new ones are written in their column's format."""

    def __init__(self, raw: RawTable, parsed: Mapping[str, ParsedColumn], path: Path, options: ReadOptions) -> None:
        self._raw = raw
        self._parsed = parsed
        self._path = path
        self.as_text = path.suffix.lower() not in parquet.SUFFIXES
        self._text_to_text = raw.is_text and self.as_text
        self._table = raw.cells
        if raw.is_text and not self.as_text:
            columns = {**parsed, **parse_carried(raw, [name for name in raw.names if name not in parsed], options)}
            self._table = pa.table({name: _for_parquet(columns[name]) for name in raw.names})

    def gather(self, rows: Any, new_rows: pa.Table | None = None) -> None:
        """Keep these rows. The last of them are the sources of `new_rows`, which take their place."""
        n_real = len(rows) - (0 if new_rows is None else new_rows.num_rows)
        columns = []
        for name, cells in zip(self._raw.names, self._table.columns, strict=True):
            if new_rows is None or name not in new_rows.column_names:
                columns.append(cells.take(rows))
                continue
            new = new_rows[name]
            if self._text_to_text:
                new = _written_like(new, self._parsed[name], cells)
            elif self._raw.is_text:
                new = _for_parquet(replace(self._parsed[name], values=new))
            columns.append(pa.chunked_array(cells.take(rows[:n_real]).chunks + new.cast(cells.type).chunks, cells.type))
        self._table = pa.table(columns, schema=self._table.schema)

    def add(self, columns: Mapping[str, Any]) -> None:
        numbers = COMMA if any(column.convention == "," for column in self._parsed.values()) else POINT
        for name, values in columns.items():
            values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
            if self._text_to_text and pa.types.is_floating(values.type):
                values = numbers.write(values)
            self._table = self._table.append_column(name, values)

    def write(self) -> list[str]:
        """Write the file, whole or not at all. Return the names of the columns in which formulas were escaped."""
        with replacing(self._path) as scratch:
            if self.as_text:
                return self._write_text(scratch)
            import pyarrow.parquet as pq

            pq.write_table(self._table, scratch)
            return []

    def _separator(self) -> str:
        if _text_suffix(self._path) == ".tsv":
            return "\t"
        if _text_suffix(self._path) == ".csv" and _text_suffix(self._raw.path) == ".tsv":
            return ","
        return self._raw.separator or ","

    def _write_text(self, path: Path) -> list[str]:
        names = self._table.column_names
        columns = self._table.columns
        escaped = []
        # The cells of delimited text are as live as they were. All other text was inert, and must stay so.
        for j in range(len(self._raw.names) if self._raw.separator else 0, len(names)):
            name = escape_formulas(pa.array([names[j]]))[0].as_py()
            cells = escape_formulas(columns[j]) if storage_of(columns[j].type) == "text" else columns[j]
            if name != names[j] or cells is not columns[j]:
                escaped.append(names[j])
            names[j] = name
            columns[j] = cells
        header = io.StringIO()
        if self._raw.encoding not in ("ascii", "utf-8"):
            # Spreadsheets take UTF-8 for their own legacy encoding unless it is marked.
            header.write("\ufeff")
        csv.writer(header, delimiter=self._separator(), lineterminator="\n").writerow(names)
        compression = "gzip" if path.suffix.lower() == ".gz" else "none"
        query = """COPY cells TO $1 (FORMAT csv, HEADER false, DELIMITER $2, PREFIX $3, SUFFIX e'\\n', COMPRESSION $4,
                                     USE_TMP_FILE false)"""
        try:
            with engine.connect() as connection:
                connection.register("cells", engine.numbered(columns))
                connection.execute(query, [str(path), self._separator(), header.getvalue(), compression])
        except engine.EngineError as error:
            raise OSError(f"{self._path} could not be written: {error}") from None
        return escaped


def _written_like(values: pa.ChunkedArray, column: ParsedColumn, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """New values as the column's real cells are written, so that no later reader sees two spellings of one."""
    if storage_of(values.type) not in ("number", "time"):
        return cells.take(_first_rows(values, column.values))
    written = column.format.write(values) if column.format else values.cast(pa.string())
    first_missing = pc.index(column.values.is_null(), True).as_py()
    if first_missing >= 0:
        written = written.fill_null(cells[first_missing])
    return written


def _for_parquet(column: ParsedColumn) -> Any:
    """Numbers with leading zeros may be codes, so they stay text."""
    values = column.values
    if column.format and column.format.padded:
        return column.format.write(values)
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values


def _first_rows(values: pa.ChunkedArray, among: pa.Array) -> pa.ChunkedArray:
    """The first row of `among` that holds each value, missing ones too."""
    if not pa.types.is_dictionary(among.type):
        return pc.index_in(values, among, skip_nulls=False)
    codes = [pc.index_in(part.dictionary, among.dictionary).take(part.indices) for part in values.chunks]
    return pc.index_in(pa.chunked_array(codes), among.indices, skip_nulls=False)
