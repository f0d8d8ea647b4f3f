"""The ways in which people write numbers, dates and truth values, each as a pattern and a DuckDB expression."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.io import engine


@dataclass(frozen=True)
class CellFormat:
    """One way to write a column's values."""

    name: str
    """Saved models refer to a format by this, so it never changes."""
    storage: str
    pattern: str
    parse_sql: str = ""
    """Parses the cell `{c}`, perhaps by the list `{layouts}`, or gives null. Truth values need none."""
    write_sql: str = "{c}::VARCHAR"
    convention: str | None = None
    """The decimal mark or date order that tells this format from another with cells of the same look."""
    layouts: tuple[str, ...] = ()
    """For dates, the strftime formats that it covers."""
    unit: tuple[str, str] = ("", "")
    """What stands before and after each number."""
    padded: bool = False

    def parse(self, cells: pa.Array) -> pa.Array:
        """Cells in another format become null."""
        if self.name in _PLAIN_ISO and (times := _plain_iso(cells, *_PLAIN_ISO[self.name])) is not None:
            return times
        if self.storage == "number":
            cells = _without_unit(cells, self.unit)
        fitting = pc.match_substring_regex(cells, f"^(?:{self.pattern})$", ignore_case=True)
        cells = pc.if_else(fitting, cells, None)
        if self.storage == "boolean":
            return pc.match_substring_regex(cells, "^[ty1]", ignore_case=True)
        values = engine.evaluate(self._parse_sql_for(cells), [cells])[0]
        return values.cast(pa.duration("us")) if self.name in (DURATION.name, _DURATION_IN_DAYS.name) else values

    def _parse_sql_for(self, cells: pa.Array) -> str:
        """DuckDB tries the layouts in turn on each cell, so the first cell's comes first."""
        if "{layouts}" not in self.parse_sql:
            return self.parse_sql
        first = len(cells) and self.layout_of(cells[0].as_py() or "")
        return self.parse_sql.replace("{layouts}", str(sorted(self.layouts, key=lambda layout: layout != first)))

    def write(self, values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
        if self.storage == "number" and not self.padded:
            cells = values.cast(pa.string())
            if self.convention == ",":
                cells = pc.replace_substring(cells, ".", ",")
        else:
            cells = engine.evaluate(self.write_sql, [values])[0]
        if any(self.unit):
            cells = pc.binary_join_element_wise(self.unit[0], cells, self.unit[1], "")
        return pa.chunked_array([cells])

    def layout_of(self, cell: str) -> str | None:
        for layout in self.layouts:
            try:
                datetime.strptime(cell, layout)
            except ValueError:
                continue
            return layout
        return None


def _number(name: str, mark: str, groups: str) -> CellFormat:
    # Only India's commas part pairs of digits. With points, that is an address such as 10.20.30.100.
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if "," in groups else ""
    whole = rf"[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|{lakhs}\d+"
    pattern = rf"[+-]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)"
    parse_sql = f"try_cast(translate({{c}}, $${mark}{groups}$$, '.') AS DOUBLE)"
    return CellFormat(name, "number", pattern, parse_sql, convention=mark)


POINT = _number("decimal point", ".", ", '")
COMMA = _number("decimal comma", ",", ". '")


def zero_padded(width: int) -> CellFormat:
    return replace(POINT, write_sql=f"printf('%0{width}d', {{c}})", convention=None, padded=True)


_CURRENCY = "[$€£¥₹]"
_UNIT = re.compile(rf"[-+(]?({_CURRENCY} ?|[A-Z]{{3}} )?[-+\d.,'\s]*\d(\s?(?:%|{_CURRENCY})|\s[^\d\s]{{1,12}})?\)?")


def _without_unit(cells: pa.Array, unit: tuple[str, str]) -> pa.Array:
    """Take off the unit, and put any minus sign in front. Accountants write -5 as (5) or 5-."""
    for affix in filter(None, unit):
        if not re.search(_CURRENCY, affix):
            # Beside 1.2 M or 12%, a bare 500 or 0.5 is on another scale. Zero is on every scale.
            alike = pc.or_(pc.match_substring(cells, affix), pc.match_substring_regex(cells, "^[0.,]+$"))
            cells = pc.if_else(alike, cells, "")
        cells = pc.replace_substring(cells, affix, "", max_replacements=1)
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def _usual_unit(sample: Sequence[str]) -> tuple[str, str]:
    units = Counter((found[1] or "", found[2] or "") for found in map(_UNIT.fullmatch, sample) if found)
    return next((unit for unit, count in units.most_common(1) if 2 * count > len(sample)), ("", ""))


_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f")
_TAILS = ("", *(joint + clock for joint in (" ", ", ", "T") for clock in (*_CLOCKS, "%I:%M %p", "%I:%M:%S %p")))
_CLOCK = r"\d?\d:\d\d(?::\d\d(?:\.\d+)?)?"
_FIELDS = {"%d": r"\d?\d", "%m": r"\d?\d", "%Y": r"\d{4}", "%y": r"\d\d", "%b": "[a-z]{3}", "%B": "[a-z]{3,9}"}


def _date(layout: str, order: str | None = None) -> CellFormat:
    pattern = re.sub("%.", lambda field: _FIELDS[field[0]], layout.replace(".", r"\."))
    if "." in layout and "%y" in layout:
        # Versions and sections such as 1.2.10 are no dates.
        pattern = pattern.replace("?", "")
    layouts = tuple(layout + tail for tail in _TAILS)
    parse_sql = "try_strptime({c}, {layouts})"
    if "%y" in layout:
        # As spreadsheets do. DuckDB's own window would put a birth in 68 a century after one in 69.
        parse_sql = f"{parse_sql} - to_years(CASE WHEN year({parse_sql}) >= 2050 THEN 100 ELSE 0 END)"
    pattern += rf"(?:(?:,? |T){_CLOCK}(?: [ap]m)?)?"
    return CellFormat(layout, "time", pattern, parse_sql, convention=order, layouts=layouts)


_ISO_DATE = r"\d{4}-\d?\d-\d?\d"
_ISO_LAYOUTS = tuple(f"%Y-%m-%d{joint}{clock}" for joint in " T" for clock in _CLOCKS)
_ISO = CellFormat(
    "ISO 8601",
    "time",
    f"{_ISO_DATE}(?:[ T]{_CLOCK})?",
    "try_cast({c} AS TIMESTAMP)",
    layouts=("%Y-%m-%d", *_ISO_LAYOUTS),
)
ISO_WITH_OFFSET = CellFormat(
    "ISO 8601 with offset",
    "time",
    rf"{_ISO_DATE}(?:[ T]{_CLOCK}(?:Z| UTC|[+-]\d\d(?::?\d\d)?)?)?",
    # A cast to TIMESTAMP would drop an offset rather than apply it, and this one wants seconds before an offset.
    r"try_cast(regexp_replace({c}, '([ T]\d?\d:\d\d)([Z+-]| UTC)', '\1:00\2') AS TIMESTAMPTZ)",
    layouts=tuple(layout + zone for layout in _ISO_LAYOUTS for zone in ("Z", " UTC", "%z")),
)
# By their lengths: to the day, minute, second, millisecond or microsecond; or to the last three, and then Z or +01:00.
_PLAIN_ISO = {
    _ISO.name: ({10, 16, 19, 23, 26}, pa.timestamp("us")),
    ISO_WITH_OFFSET.name: ({20, 24, 27, 25, 29, 32}, pa.timestamp("us", "UTC")),
}


def _plain_iso(cells: pa.Array, lengths: set[int], dtype: pa.DataType) -> pa.Array | None:
    """The quick way, if every cell is a date or time as a program writes it."""
    if lengths.issuperset(pc.binary_length(cells).unique().to_pylist()):
        with suppress(pa.ArrowInvalid):
            return cells.cast(dtype)
    return None


DURATION = CellFormat(
    "duration",
    "time",
    r"-?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?",
    "epoch_us(try_cast({c} AS INTERVAL))",
    "to_microseconds(epoch_us({c}))::VARCHAR",
)
# As pandas writes one: an hour before zero is -1 days +23:00:00.
_DAYS = "floor(epoch_us({c}) / 86400000000)::BIGINT"
_DURATION_IN_DAYS = CellFormat(
    "duration in days",
    "time",
    r"-?\d+ days \+?\d\d:[0-5]\d:[0-5]\d(?:\.\d+)?",
    "epoch_us(try_cast(replace({c}, '+', '') AS INTERVAL))",
    f"{_DAYS} || if({_DAYS} < 0, ' days +', ' days ') || to_microseconds(epoch_us({{c}}) - {_DAYS} * 86400000000)",
)
_TIMES = (
    _ISO,
    ISO_WITH_OFFSET,
    *map(_date, ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")),
    *(_date(mark.join(("%d", "%m", year)), "dmy") for mark in "/.-" for year in ("%Y", "%y")),
    *(_date(mark.join(("%m", "%d", year)), "mdy") for mark in "/-" for year in ("%Y", "%y")),
    *(_date(mark.join(("%y", "%m", "%d")), "ymd") for mark in "/.-"),
    *(
        _date(layout.replace("%b", month))
        for layout in ("%d %b %Y", "%d %b %y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
    CellFormat("clock", "time", r"(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?", "try_cast({c} AS TIME)"),
    DURATION,
    _DURATION_IN_DAYS,
)
_TRUE_OR_FALSE = CellFormat("true or false", "boolean", "true|false")
# These could be plain words or numbers, so they count only for a column that is known to hold times or truth values.
_WHEN_EXPECTED = (
    replace(_date("%Y%m%d"), pattern=r"\d{8}"),
    replace(_DURATION_IN_DAYS, pattern=r"-?\d+ days", write_sql=f"{_DAYS} || ' days'"),
    CellFormat("yes or no", "boolean", r"true|false|yes|no|[tfyn]|[01](?:\.0)?"),
)
FORMATS = {cell_format.name: cell_format for cell_format in (POINT, COMMA, *_TIMES)}


def likely_formats(sample: Sequence[str], storage: str | None = None) -> Iterator[CellFormat]:
    """The formats that some of these cells have the look of; only those of one storage, if it is known."""
    unit = _usual_unit(sample)
    numbers = _without_unit(pa.array(sample, pa.string()), unit).to_pylist()
    # Each time format holds two numbers at the least, and its pattern is slow to compile.
    times = [cell for cell in sample if re.search(r"\d\D+\d|^\d{8}$| days$", cell)]
    cells = {"number": numbers, "time": times, "boolean": sample}
    formats = [replace(POINT, unit=unit), replace(COMMA, unit=unit), *_TIMES, _TRUE_OR_FALSE]
    if storage is not None:
        formats = [found for found in (*formats, *_WHEN_EXPECTED) if found.storage == storage]
    for found in formats:
        if cells[found.storage] and any(map(re.compile(found.pattern, re.I).fullmatch, cells[found.storage])):
            yield found
