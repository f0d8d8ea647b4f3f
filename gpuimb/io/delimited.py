"""Read CSV and its like as text."""

import csv
import gzip
import io
import re
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gpuimb.errors import InputError, Parameter
from gpuimb.io import engine
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import HEAD_ROWS, RawTable, check_size, find_header, size_limit

_HEAD_CHARACTERS = 2**20
_RECORD = re.compile(r'(?:"[^"]*"|[^\n])*\n?')
_FIELD = re.compile(r'"[^"]*"|[^,;\t|"]+')
# A table has too few words to tell all encodings apart. With those of central Europe, the Baltic, Taiwan or Thailand
# among the candidates, a Windows-1252 file is often misread: its £ as Ł, its µg as one Chinese character.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "koi8-r", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "euc-jp", "gb18030", "euc-kr"),
)


class _BadLine(NamedTuple):
    number: int
    fault: str
    text: str


def read_delimited(path: Path, expected: Sequence[str], options: ReadOptions) -> RawTable:
    text, encoding = _decode(path, options.encoding)
    records = _RECORD.findall(text, 0, _HEAD_CHARACTERS)[:HEAD_ROWS]
    fields = [[cell for found in _FIELD.findall(record) if (cell := found.strip('" \n'))] for record in records]
    start = find_header(path, fields, expected, options.header_row)
    # DuckDB reads a copy, in UTF-8 and with a plain name: it would take brackets or a star in a path for a pattern.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table.csv")
        try:
            header, separator = _sniff(copy, records[start:], options.delimiter)
            copy.write_text(text[sum(map(len, records[: start + 1])) :], encoding="utf-8", newline="")
            cells, bad = _split(copy, len(header), separator, escape='"')
            # Spark and R put a backslash before a quote, where others double it.
            if bad and '\\"' in bad.text:
                cells, bad = _split(copy, len(header), separator, escape="\\")
        except (engine.EngineError, csv.Error) as error:
            raise InputError(f"{path} cannot be read as CSV: {str(error).replace(str(copy), path.name)}") from None
    if bad:
        count = {"MISSING COLUMNS": "fewer", "TOO MANY COLUMNS": "more"}.get(bad.fault)
        cause = f"{count} cells than the header's {len(header)}" if count else "a quote out of place"
        problem = f"Line {bad.number + start + 1:,} of {path} has {cause}: {bad.text.strip()[:120]!r}."
        advice = f"Mend or remove that line; or, if cells are not parted by {separator!r}, say what parts them with "
        raise InputError(f"{problem} {advice}", Parameter("separator"), ".")
    assumed = [encoding, f"separator {separator!r}", f"names in row {start + 1}"]
    return RawTable(path, cells.rename_columns(header), True, separator, encoding, assumed)


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    import chardet

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            data = stream.read(size_limit() + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
    check_size(path, len(data))
    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. The formats are CSV, TSV, Parquet and Excel, each by its extension.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff"), encoding.lower()
    except (UnicodeError, LookupError) as error:
        problem = f"{path} cannot be read as {encoding} ({error})."
        raise InputError(f"{problem} Name its encoding with ", Parameter("encoding"), ".") from None


def _sniff(scratch: Path, records: list[str], given: str | None) -> tuple[list[str], str]:
    """The names and the separator. A broken row can make DuckDB settle for one column; then the header decides."""
    query = """SELECT Delimiter FROM sniff_csv(?, quote='"', comment='', skip=0, ignore_errors=true)"""
    for sample in (records, records[:1]):
        scratch.write_text("".join(sample), encoding="utf-8", newline="")
        with engine.connect() as connection:
            separator = given or connection.execute(query, [str(scratch)]).fetchall()[0][0]
        header = next(csv.reader(io.StringIO(records[0]), delimiter=separator, skipinitialspace=True))
        if len(header) > 1:
            break
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    return header, separator


def _split(path: Path, width: int, separator: str, escape: str) -> tuple[pa.Table, _BadLine | None]:
    """The cells, and the first line that is not blank and does not fit."""
    query = """FROM read_csv(?, columns=?, delim=?, escape=?, quote='"', comment='', header=false, auto_detect=false,
                             hive_partitioning=false, store_rejects=true)"""
    rejects = "SELECT line, error_type, csv_line FROM reject_errors WHERE regexp_matches(csv_line, ?) ORDER BY line"
    columns = {f"c{j}": "VARCHAR" for j in range(width)}
    with engine.connect() as connection:
        cells = connection.sql(query, params=[str(path), columns, separator, escape]).to_arrow_table()
        bad = connection.execute(rejects, [rf"[^\s\x{{{ord(separator):x}}}]"]).fetchone()
    return cells, bad and _BadLine(*bad)
