"""Read a sheet of an Excel or OpenDocument workbook as text."""

import re
from collections.abc import Generator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.errors import InputError, Parameter
from gpuimb.io import engine
from gpuimb.io.formats import DURATION
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import HEAD_ROWS, RawFile, RawTable, check_size, find_header, holds_any

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# As text, a time or a duration is a date soon after the workbook's epoch, in 1899 or 1904.
_NEAR_EPOCH = r"^(?:1899|190\d)-\d\d-\d\d \d"
_ISO_DURATION = re.compile(r"(-?)PT(\d+)H(\d\d)M([\d.]+)S")
_DAY = timedelta(days=1)


def open_workbook(path: Path, expected: Sequence[str], options: ReadOptions) -> RawFile:
    """The sheet is read whole, and is one chunk."""
    import fastexcel

    check_size(path, path.stat().st_size)
    try:
        book = fastexcel.read_excel(path)
        name = _choose_sheet(path, book, expected, options.sheet)
        columns = _read_cells(book, name)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    head = _head(columns)
    start = find_header(path, [[cell for cell in row if cell.strip()] for row in head], expected, options.header_row)
    table = pa.table([_without_midnight(column[start + 1 :]) for column in columns], names=list(head[start]))
    others = f" (of {len(book.sheet_names)})" if len(book.sheet_names) > 1 else ""
    assumed = [f"sheet {name!r}{others}", f"names in row {start + 1}"]
    # Its text goes back to a spreadsheet, which needs the byte-order mark.
    header = RawTable(path, table[:0], encoding="utf-8-sig", assumed=assumed)

    def read() -> Generator[pa.Table, None, None]:
        yield table

    return RawFile(header, path.stat().st_size, read)


def _load(book: Any, name: str, dtype: str, n_rows: int | None = None) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)


def _choose_sheet(path: Path, book: Any, expected: Sequence[str], given: str | None) -> str:
    """The first visible sheet that holds an expected name, or else the first visible one with anything in it."""
    if given is not None and given not in book.sheet_names:
        problem = f"{path} has no sheet {given!r}. Its sheets are {book.sheet_names}."
        raise InputError(f"{problem} Name one with ", Parameter("sheet"), ".")
    if given is not None or len(book.sheet_names) == 1:
        return given or book.sheet_names[0]
    filled = []
    for name in book.sheet_names:
        sheet = _load(book, name, "string", HEAD_ROWS)
        if sheet.visible == "visible" and (head := _head(sheet.to_arrow().columns)):
            if any(holds_any(row, expected) for row in head):
                return name
            filled.append(name)
    if not filled:
        raise InputError(f"{path} has nothing in its visible sheets. Name a hidden one with ", Parameter("sheet"), ".")
    return filled[0]


def _read_cells(book: Any, name: str) -> list[pa.Array]:
    text = _read_text(book, name)
    # As text, fastexcel rounds numbers to nine places.
    rounded = engine.evaluate("try_cast({c} AS DOUBLE)", text)
    numbers = _load(book, name, "float").to_arrow().columns
    columns = [
        pc.if_else(pc.not_equal(short, full).fill_null(False), full.cast(pa.string()), cells)
        for cells, short, full in zip(text, rounded, numbers, strict=True)
    ]
    if early := [j for j, cells in enumerate(text) if pc.any(pc.match_substring_regex(cells, _NEAR_EPOCH)).as_py()]:
        elapsed = _load(book, name, "duration").to_arrow().columns
        for j in early:
            columns[j] = _with_times(columns[j], elapsed[j])
    return columns


def _read_text(book: Any, name: str) -> list[pa.Array]:
    """fastexcel leaves OpenDocument's times blank, and gives them only in its list of cells that it could not read."""
    batch, unread = _load(book, name, "string").to_arrow_with_errors()
    times: dict[int, dict[int, str]] = {}
    for error in unread.errors if unread else ():
        if found := _ISO_DURATION.search(error.detail):
            row, j = error.offset_position
            times.setdefault(j, {})[row] = "{}{}:{}:{}".format(*found.groups())
    columns = batch.columns
    for j, by_row in times.items():
        columns[j] = pc.coalesce(columns[j], pa.array(map(by_row.get, range(batch.num_rows)), pa.string()))
    return columns


def _with_times(cells: pa.Array, elapsed: pa.Array) -> pa.Array:
    """Write times and durations as hours, minutes and seconds. `elapsed` holds each as the time since the epoch."""
    near_epoch = pc.match_substring_regex(cells, _NEAR_EPOCH)
    # A placeholder such as 1 January 1900 is a whole number of days, or lies among later dates.
    has_hours = any(span % _DAY or not span for span in elapsed.drop_null().unique().to_pylist())
    is_duration = has_hours and pc.all(near_epoch.filter(elapsed.is_valid())).as_py()
    chosen = elapsed.is_valid() if is_duration else pc.less(elapsed, _DAY).fill_null(False)
    return pc.if_else(chosen, DURATION.write(elapsed).combine_chunks(), cells)


def _head(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    return list(zip(*(column[:HEAD_ROWS].fill_null("").to_pylist() for column in columns), strict=True))


def _without_midnight(cells: pa.Array) -> pa.Array:
    """A workbook holds a date as a time, at midnight."""
    dates = pc.all(pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d 00:00:00$")).as_py()
    return pc.utf8_slice_codeunits(cells, 0, 10) if dates else cells
