"""A file's cells as they stand in it, under the row that holds the column names."""

import csv
import gzip
import io
import re
import statistics
import tempfile
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli import engine
from gpuimb.cli.options import Reading

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEAD_ROWS = 200
_HEAD_CHARACTERS = 2**20
_MEMORY_PER_BYTE = 5
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.I)
_RECORD = re.compile(r'(?:"[^"]*"|[^\n])*\n?')
_FIELD = re.compile(r'"[^"]*"|[^,;\t|"]+')


def fold(text: str) -> str:
    """Text with no regard to letter case, spacing or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _loosely(name: str) -> str:
    """A column's name, whether it is written as is_fraud, IsFraud or Is Fraud."""
    return re.sub(r"[\s_-]", "", fold(name))


def find_column(name: str, names: Sequence[str], where: object) -> str:
    """The column that a user means, who may have typed its name in another letter case."""
    matches = ([other for other in names if key(other) == key(name)] for key in (tidy, fold, _loosely))
    found = [name] if name in names else next(filter(None, matches), [])
    if len(found) == 1:
        return found[0]
    folded = {fold(other): other for other in names}
    close = found or [folded[key] for key in get_close_matches(fold(name), folded, n=1)]
    shown = ", ".join(repr(other[:60]) for other in names[:40]) + ", ..." * (len(names) > 40)
    hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
    raise ValueError(f"{where} has no column {name!r}.{hint} Its columns are {shown}.")


@dataclass
class Sheet:
    """Parquet cells have types. All others are text, exactly as written."""

    path: Path
    cells: pa.Table
    is_text: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    assumed: list[str] = field(default_factory=list)
    usual: frozenset[str] = frozenset()
    """The decimal mark and date order of earlier files from the same source."""

    @cached_property
    def names(self) -> list[str]:
        names = [tidy(name) or f"column {j + 1}" for j, name in enumerate(self.cells.column_names)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{self.path} has {count} columns named {name!r}. Give each column a name of its own.")
        return names

    def find(self, name: str) -> str:
        return find_column(name, self.names, self.path)

    def column(self, name: str) -> pa.ChunkedArray:
        return self.cells[self.names.index(name)]


def read_sheet(path: Path, expected: Sequence[str], reading: Reading) -> Sheet:
    """Read any supported file. The header is the row that holds one of the `expected` names."""
    if path.is_dir() or path.suffix.lower() in PARQUET:
        sheet = _read_parquet(path)
    else:
        sheet = (_read_excel if path.suffix.lower() in EXCEL else _read_text)(path, expected, reading)
        _drop_blanks(sheet)
        _drop_repeated_headers(sheet)
        _drop_totals(sheet)
    if not sheet.cells.num_rows:
        raise ValueError(f"{path} has no rows of data.")
    return sheet


def _room() -> int:
    return psutil.virtual_memory().available // _MEMORY_PER_BYTE


def _check_size(path: Path, size: int) -> None:
    if size > _room():
        raise MemoryError(
            f"{path} holds over {_room() / 1e9:.2f} GB of data, the most that the free memory allows. "
            "`resample` and `predict` take a folder of Parquet files of any size."
        )


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    path.stat()
    try:
        dataset = pq.ParquetDataset(path)
        if not dataset.fragments:
            raise ValueError(f"{path} is a folder with no Parquet files in it.")
        _check_size(path, sum(group.total_byte_size for part in dataset.fragments for group in part.row_groups))
        # One file may hold whole numbers or only gaps where another holds fractions.
        schemas = [dataset.schema, *(part.physical_schema for part in dataset.fragments)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        # Numbers in names count as numbers, as they do for Dask: part.2 comes before part.10.
        parts = sorted(dataset.fragments, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.path))
        table = ds.FileSystemDataset(parts, schema, ds.ParquetFileFormat(), dataset.filesystem).to_table()
        # Arrow cannot gather rows of string views.
        plain = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in schema]
        return Sheet(path, table.cast(pa.schema(plain, schema.metadata)), is_text=False, assumed=["Parquet"])
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


def _holds(row: Sequence[str], expected: Sequence[str]) -> bool:
    return not set(map(_loosely, expected)).isdisjoint(map(_loosely, row))


def _header_row(path: Path, rows: list[list[str]], expected: Sequence[str], reading: Reading) -> int:
    """Find the header among the first rows, given their filled cells. A title may hold a name too, but is short."""
    filled = [i for i, row in enumerate(rows) if row]
    if not filled:
        raise ValueError(f"{path} is empty.")
    if reading.header_row is not None:
        if reading.header_row - 1 not in filled:
            raise ValueError(f"--header-row is {reading.header_row}, but {path} has no names in that row.")
        return reading.header_row - 1
    width = max(2, statistics.median(len(rows[i]) for i in filled) / 2)
    full, short = [i for i in filled if len(rows[i]) >= width], [i for i in filled if len(rows[i]) < width]
    # A label, typed where its column's name was wanted, must not make a header of the first row that holds it.
    holding = (i for i in full + short if _holds(rows[i], expected))
    return next((i for i in holding if not (full and i > full[0] and _is_data(rows[i], rows))), (full + short)[0])


def _is_data(row: list[str], rows: list[list[str]]) -> bool:
    """Whether most of a row's cells start as numbers and dates do, or are found in other rows."""
    others = {cell for other in rows if other != row and len(other) >= len(row) for cell in other}
    return 2 * sum(cell in others or bool(re.match(r"\W*\d", cell)) for cell in row) > len(row)


def _read_excel(path: Path, expected: Sequence[str], reading: Reading) -> Sheet:
    import fastexcel

    _check_size(path, path.stat().st_size)
    try:
        book = fastexcel.read_excel(path)
        if reading.sheet is not None and reading.sheet not in book.sheet_names:
            raise ValueError(f"{path} has no sheet {reading.sheet!r}. Its sheets are {book.sheet_names}.")

        def load(name: str, dtype: Any = "string") -> pa.RecordBatch:
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_arrow()

        sheets = [reading.sheet] if reading.sheet else book.sheet_names
        holding = (name for name in sheets if any(_holds(row, expected) for row in _head(load(name).columns)))
        name = next(holding, sheets[0]) if len(sheets) > 1 else sheets[0]
        text, numbers = load(name), load(name, "float")
    except fastexcel.FastExcelError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    # As text, fastexcel rounds numbers to nine places.
    rounded = engine.evaluate("try_cast({c} AS DOUBLE)", text.columns)
    columns = [
        pc.if_else(pc.not_equal(short, full).fill_null(False), full.cast(pa.string()), cells)
        for cells, short, full in zip(text.columns, rounded, numbers.columns, strict=True)
    ]
    head = _head(columns)
    start = _header_row(path, [[cell for cell in row if cell.strip()] for row in head], expected, reading)
    table = pa.table([_without_midnight(column[start + 1 :]) for column in columns], names=list(head[start]))
    others = f" (of {len(book.sheet_names)})" * (len(book.sheet_names) > 1)
    assumed = [f"sheet {name!r}{others}", f"names in row {start + 1}"]
    # Its text goes back to a spreadsheet, which needs the byte-order mark.
    return Sheet(path, table, encoding="utf-8-sig", assumed=assumed)


def _head(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    return list(zip(*(column[:_HEAD_ROWS].fill_null("").to_pylist() for column in columns), strict=True))


def _without_midnight(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A workbook holds a date as a time, at midnight."""
    dates = pc.all(pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d 00:00:00$")).as_py()
    return pc.utf8_slice_codeunits(cells, 0, 10) if dates else cells


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    import chardet

    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            data = stream.read(_room() + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None
    _check_size(path, len(data))
    era = chardet.EncodingEra.MODERN_WEB
    encoding = encoding or chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise ValueError(f"{path} is not text. The formats are CSV, TSV, Parquet and Excel, each by its extension.")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff"), encoding.lower()
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path} cannot be read as {encoding} ({error}). Name its encoding with --encoding.") from None


def _read_text(path: Path, expected: Sequence[str], reading: Reading) -> Sheet:
    text, encoding = _decode(path, reading.encoding)
    records = _RECORD.findall(text, 0, _HEAD_CHARACTERS)[:_HEAD_ROWS]
    fields = [[cell for found in _FIELD.findall(record) if (cell := found.strip('" \n'))] for record in records]
    start = _header_row(path, fields, expected, reading)
    # DuckDB reads a copy, in UTF-8 and with a plain name: it would take brackets or a star in a path for a pattern.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table.csv")
        try:
            header, separator = _sniff(copy, records[start:], reading.delimiter)
            copy.write_text(text[sum(map(len, records[: start + 1])) :], encoding="utf-8", newline="")
            cells, ragged = _split(copy, len(header), separator, escape='"')
            # Spark and R put a backslash before a quote, where others double it.
            if ragged and '\\"' in ragged[2]:
                cells, ragged = _split(copy, len(header), separator, escape="\\")
        except (engine.Error, csv.Error) as error:
            reason = str(error).splitlines()[0].replace(str(copy), path.name)
            raise ValueError(f"{path} cannot be read as CSV: {reason}") from None
    if ragged:
        line, kind, content = ragged
        fault = {"MISSING COLUMNS": "fewer", "TOO MANY COLUMNS": "more"}.get(kind)
        cause = f"{fault} cells than the header's {len(header)}" if fault else "a quote out of place"
        raise ValueError(
            f"Line {line + start + 1:,} of {path} has {cause}: {content.strip()[:120]!r}. Mend or remove that line; "
            f"or, if cells are not parted by {separator!r}, say what parts them with --separator."
        )
    assumed = [encoding, f"separator {separator!r}", f"names in row {start + 1}"]
    return Sheet(path, cells.rename_columns(header), True, separator, encoding, assumed)


def _sniff(scratch: Path, records: list[str], given: str | None) -> tuple[list[str], str]:
    """The names and the separator. A broken row can make DuckDB settle for one column; then the header decides."""
    for sample in (records, records[:1]):
        scratch.write_text("".join(sample), encoding="utf-8", newline="")
        sniff = """SELECT Delimiter FROM sniff_csv(?, quote='"', comment='', skip=0, ignore_errors=true)"""
        separator = given or engine.connect().execute(sniff, [str(scratch)]).fetchall()[0][0]
        header = next(csv.reader(io.StringIO(records[0]), delimiter=separator, skipinitialspace=True))
        if len(header) > 1:
            break
    while len(header) > 1 and not header[-1].strip():
        header.pop()
    return header, separator


def _split(path: Path, width: int, separator: str, escape: str) -> tuple[pa.Table, tuple[int, str, str] | None]:
    """The cells, and the first line that is not blank and does not fit: its number, its fault and its text."""
    connection = engine.connect()
    cells = connection.sql(
        """FROM read_csv(?, columns=?, delim=?, escape=?, quote='"', comment='', header=false, auto_detect=false,
                         hive_partitioning=false, store_rejects=true)""",
        params=[str(path), {f"c{j}": "VARCHAR" for j in range(width)}, separator, escape],
    ).to_arrow_table()
    rejects = "SELECT line, error_type, csv_line FROM reject_errors WHERE regexp_matches(csv_line, ?) ORDER BY line"
    return cells, connection.execute(rejects, [rf"[^\s\x{{{ord(separator):x}}}]"]).fetchone()


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(pc.or_(pc.utf8_is_space(cells), pc.equal(cells, ""))).fill_null(False)


def _drop_blanks(sheet: Sheet) -> None:
    """Leave out rows with nothing in them, and columns with neither name nor cells."""
    table = sheet.cells
    table = table.select(
        [j for j, name in enumerate(table.column_names) if name.strip() or pc.any(_filled(table[j])).as_py()]
    )
    keep = _filled(table[0]).to_numpy().copy()
    if len(doubtful := np.flatnonzero(~keep)):
        keep[doubtful] = reduce(pc.or_, map(_filled, table.take(doubtful).columns)).to_numpy()
    sheet.cells = table if keep.all() else table.filter(keep)


def _drop_repeated_headers(sheet: Sheet) -> None:
    """Files that were joined end to end repeat their header, whose cell would be a class of its own."""
    table, rows = sheet.cells, np.arange(sheet.cells.num_rows)
    for name, cells in reversed(list(zip(table.column_names, table.columns, strict=True))):
        cells = cells if len(rows) == len(cells) else cells.take(rows)
        rows = rows[pc.equal(pc.utf8_trim(cells.fill_null(""), ' \ufeff"'), name.strip()).to_numpy()]
        if not len(rows):
            return
    sheet.cells = table.take(np.delete(np.arange(table.num_rows), rows))
    sheet.assumed.append(f"{len(rows):,} repeated header{'s' * (len(rows) > 1)} left out")


def _drop_totals(sheet: Sheet) -> None:
    """Leave out a last row that starts with a word such as Total, which its column holds nowhere else."""
    if sheet.cells.num_rows < 3:
        return
    last = [(cells[-1].as_py() or "").strip() for cells in sheet.cells.columns]
    j, rest = next(j for j, cell in enumerate(last) if cell), sheet.cells[:-1]
    if not _TOTALS.fullmatch(last[j]) or pc.any(pc.equal(pc.utf8_trim_whitespace(rest[j]), last[j])).as_py():
        return
    if all(last):
        raise ValueError(
            f"The last row of {sheet.path} starts with {last[j]!r}, and may hold totals. "
            "Remove it if it does; if it is data, move it up."
        )
    sheet.cells = rest
    sheet.assumed.append(f"last row, {last[j]!r}, left out")
