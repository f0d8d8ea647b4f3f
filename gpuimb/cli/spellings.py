"""The ways in which people write numbers, dates and truth values, each as a pattern and a DuckDB expression."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli import engine


@dataclass(frozen=True)
class Spelling:
    """One way to write a column's values."""

    storage: str
    pattern: str
    reader: str
    """SQL that parses the cell `{c}`, or gives null."""
    writer: str = "{c}::VARCHAR"
    convention: str | None = None
    """What must be known to tell this spelling from its twin: the decimal mark, or the order in a date."""
    formats: tuple[str, ...] = ()
    unit: tuple[str, str] = ("", "")
    padded: bool = False

    def read(self, cells: pa.Array) -> pa.Array:
        """Parse cells. Those that are spelled otherwise become null."""
        cells = _bare_numbers(cells, self.unit) if self.storage == "number" else cells
        cells = pc.if_else(pc.match_substring_regex(cells, f"^(?:{self.pattern})$", ignore_case=True), cells, None)
        return engine.evaluate(self.reader, [cells])[0].combine_chunks()

    def write(self, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if self.storage == "number" and not self.padded:
            cells = values.cast(pa.string())
            cells = pc.replace_substring(cells, ".", ",") if self.convention == "," else cells
        else:
            cells = engine.evaluate(self.writer, [values])[0]
        return pc.binary_join_element_wise(self.unit[0], cells, self.unit[1], "") if any(self.unit) else cells

    def like(self, values: pa.Array, longest: str) -> tuple[pa.Array, "Spelling"]:
        """Times in their narrowest type, and the spelling that writes them as fully as the longest cell."""
        found = next((form for form in self.formats if _parses(longest, form)), None)
        if found is None:
            return values, self
        values = values if "%M" in found else values.cast(pa.date32())
        return values, replace(self, writer=f"strftime({{c}}, '{found}')")


def _parses(cell: str, form: str) -> bool:
    try:
        datetime.strptime(cell, form)
    except ValueError:
        return False
    return True


def _number(mark: str, groups: str) -> Spelling:
    # Only India's commas part pairs of digits. With points, that is an address such as 10.20.30.100.
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" * ("," in groups)
    whole = rf"[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|{lakhs}\d+"
    return Spelling(
        "number",
        rf"[+-]?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)",
        f"try_cast(translate({{c}}, '{mark}{groups.replace(chr(39), 2 * chr(39))}', '.') AS DOUBLE)",
        convention=mark,
    )


POINT, COMMA = _number(".", ", '"), _number(",", ". '")


def zero_padded(width: int) -> Spelling:
    return replace(POINT, writer=f"printf('%0{width}d', {{c}})", convention=None, padded=True)


_CURRENCY = "[$€£¥₹]"
_UNIT = re.compile(rf"[-+(]?({_CURRENCY} ?|[A-Z]{{3}} )?[-+\d.,'\s]*\d(\s?(?:%|{_CURRENCY})|\s[^\d\s]{{1,12}})?\)?")


def _bare_numbers(cells: pa.Array, unit: tuple[str, str]) -> pa.Array:
    """Take off the unit, and put any minus sign in front. Accountants write -5 as (5) or 5-."""
    for affix in filter(None, unit):
        if not re.search(_CURRENCY, affix):
            # Beside 1.2 M or 12%, a bare 500 or 0.5 is on another scale. Zero is on every scale.
            alike = pc.or_(pc.match_substring(cells, affix), pc.match_substring_regex(cells, "^[0.,]+$"))
            cells = pc.if_else(alike, cells, "")
        cells = pc.replace_substring(cells, affix, "", max_replacements=1)
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def _unit(sample: Sequence[str]) -> tuple[str, str]:
    """What most cells have before and after their number."""
    units = Counter((found[1] or "", found[2] or "") for found in map(_UNIT.fullmatch, sample) if found)
    return next((unit for unit, count in units.most_common(1) if 2 * count > len(sample)), ("", ""))


_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f")
_TAILS = ("", *(gap + clock for gap in (" ", ", ", "T") for clock in (*_CLOCKS, "%I:%M %p", "%I:%M:%S %p")))
_CLOCK = r"\d?\d:\d\d(?::\d\d(?:\.\d+)?)?"
_PARTS = {"%d": r"\d?\d", "%m": r"\d?\d", "%Y": r"\d{4}", "%y": r"\d\d", "%b": "[a-z]{3}", "%B": "[a-z]{3,9}"}


def _date(form: str, order: str | None = None) -> Spelling:
    pattern = re.sub("%.", lambda part: _PARTS[part[0]], form.replace(".", r"\."))
    # Versions and sections such as 1.2.10 are no dates.
    pattern = pattern.replace("?", "") if form.endswith(".%y") else pattern
    formats = tuple(form + tail for tail in _TAILS)
    reader = f"try_strptime({{c}}, {list(formats)})"
    if "%y" in form:
        # As spreadsheets do. DuckDB's own window would put a birth in 68 a century after one in 69.
        reader = f"{reader} - to_years(CASE WHEN year({reader}) >= 2050 THEN 100 ELSE 0 END)"
    return Spelling("time", rf"{pattern}(?:(?:,? |T){_CLOCK}(?: [ap]m)?)?", reader, convention=order, formats=formats)


_ISO_DATE = r"\d{4}-\d?\d-\d?\d"
_ISO_FORMATS = tuple(f"%Y-%m-%d{gap}{clock}" for gap in " T" for clock in _CLOCKS)
_TIMES = (
    Spelling(
        "time", f"{_ISO_DATE}(?:[ T]{_CLOCK})?", "try_cast({c} AS TIMESTAMP)", formats=("%Y-%m-%d", *_ISO_FORMATS)
    ),
    Spelling(
        "time",
        rf"{_ISO_DATE}(?:[ T]{_CLOCK}(?:Z| UTC|[+-]\d\d(?::?\d\d)?)?)?",
        # A cast to TIMESTAMP would drop an offset rather than apply it, and this one wants seconds before an offset.
        r"try_cast(regexp_replace({c}, '([ T]\d?\d:\d\d)([Z+-]| UTC)', '\1:00\2') AS TIMESTAMPTZ)",
        formats=tuple(form + zone for form in _ISO_FORMATS for zone in ("Z", " UTC", "%z")),
    ),
    *map(_date, ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")),
    *(_date(mark.join(("%d", "%m", year)), "dmy") for mark in "/.-" for year in ("%Y", "%y")),
    *(_date(mark.join(("%m", "%d", year)), "mdy") for mark in "/-" for year in ("%Y", "%y")),
    _date("%y-%m-%d", "ymd"),
    *(
        _date(form.replace("%b", month))
        for form in ("%d %b %Y", "%d %b %y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
    Spelling("time", _CLOCK, "try_cast({c} AS TIME)"),
)
_TRUE_OR_FALSE = Spelling("boolean", "true|false", "try_cast({c} AS BOOLEAN)")
# These could be plain words or numbers, so they count only for a column that is known to hold times or truth values.
_WHEN_EXPECTED = (
    replace(_date("%Y%m%d"), pattern=r"\d{8}"),
    Spelling("boolean", r"true|false|yes|no|[tfyn]|[01](?:\.0)?", "lower({c}) IN ('true','yes','t','y','1','1.0')"),
)


def likely_spellings(sample: Sequence[str], storage: str | None) -> list[Spelling]:
    """The spellings that some of these cells have the look of; only those of one storage, if it is known."""
    unit = _unit(sample)
    bare = _bare_numbers(pa.array(sample, pa.string()), unit).to_pylist()
    spellings = [replace(POINT, unit=unit), replace(COMMA, unit=unit), *_TIMES, _TRUE_OR_FALSE]
    if storage is not None:
        spellings = [spelling for spelling in (*spellings, *_WHEN_EXPECTED) if spelling.storage == storage]
    return [
        spelling
        for spelling in spellings
        if any(map(re.compile(spelling.pattern, re.I).fullmatch, bare if spelling.storage == "number" else sample))
    ]
