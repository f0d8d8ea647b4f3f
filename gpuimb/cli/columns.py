"""Give a sheet's text cells their types, and refuse to guess where a guess could be wrong."""

import re
import shlex
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.cli import engine
from gpuimb.cli.options import Reading
from gpuimb.cli.sheet import Sheet
from gpuimb.cli.spellings import POINT, Spelling, likely_spellings, zero_padded
from gpuimb.tables import arrow

INFER = "infer"
"""Find the column's type, and stop at a stray cell."""
LENIENT = "lenient"
"""Find the column's type, and settle for text if any cell strays."""
MEASURE = "measure"
"""Read numbers or times, even from what looks like codes. The other wishes are a storage, such as "number"."""

MAX_LABELS = 10_000
_SAMPLE = 200
_FEW = 10
_MONTHS = 12
_EXACT_IN_FLOAT64 = 2**53
_COULD_BE_THOUSANDS = re.compile(r"\s*[+-]?(?:0|[1-9]\d{0,2}(?:\.\d{3})?)\s*")
_NOUNS = {"number": "a number", "time": "a date or time", "boolean": "true or false", MEASURE: "a number"}
_CONVENTIONS = {
    ".": "decimal point",
    ",": "decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}
# DuckDB's cast would read the age band 18_24 as 1824.
_PLAIN_NUMBER = "CASE WHEN NOT contains({c}, '_') THEN nullif(try_cast({c} AS DOUBLE), 'nan'::DOUBLE) END"


@dataclass
class Typed:
    """A column's values, and how they were written."""

    values: Any
    spelling: Spelling | None = None
    gaps: frozenset[str] = frozenset()
    """The words that stood for a missing value."""
    remark: str | None = None


class _Distinct(NamedTuple):
    """A column as its distinct cells (or all, if few repeat), trimmed and without those that mark a gap."""

    cells: pa.Array
    rows: pa.Array
    """Each row's position in `cells`."""
    gaps: frozenset[str]

    def as_text(self, remark: str | None = None) -> Typed:
        if len(self.cells) == len(self.rows) > 10 * _SAMPLE:
            return Typed(self.cells.take(self.rows), None, self.gaps, remark)
        return Typed(pa.DictionaryArray.from_arrays(self.rows, self.cells), None, self.gaps, remark)

    def first(self, among: np.ndarray) -> str:
        """The first of these cells, and where it is."""
        position = int(among.argmax())
        return f"{self.cells[position].as_py()[:60]!r} in data row {pc.index(self.rows, position).as_py() + 1:,}"


def read_columns(sheet: Sheet, wishes: Mapping[str, str], reading: Reading) -> dict[str, Typed]:
    """Type the named columns, each as wished: INFER, LENIENT, MEASURE, "number", "time", "boolean" or "text"."""
    typed, text = {}, {}
    for name, wish in wishes.items():
        cells = sheet.column(name)
        if sheet.is_text or _needs_parsing(cells.type, wish):
            text[name] = cells.cast(pa.string())
        else:
            typed[name] = Typed(_without_marked(cells, reading))
    typed |= _plain_numbers({name: text[name] for name in text if wishes[name] in (INFER, LENIENT, "number")}, reading)
    rest = [name for name in text if name not in typed]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        found = dict(
            zip(rest, pool.map(lambda name: _readings(name, text[name], wishes[name], reading), rest), strict=True)
        )
    # Where a column reads two ways, the file's other columns may settle which is meant.
    sure = [*typed.values(), *(choices[0] for choices in found.values() if len(choices) == 1)]
    seen = {column.spelling.convention for column in sure if column.spelling}
    for family in ({".", ","}, {"dmy", "mdy", "ymd"}):
        seen |= set() if seen & family else sheet.usual & family
    # A workbook's numeric cells come with a point, whatever was typed in its text cells.
    if sheet.separator is None or (sheet.separator == "," and "," not in seen):
        seen.add(".")
    for name, choices in found.items():
        fitting = [choice for choice in choices if choice.spelling and choice.spelling.convention in seen]
        if len(choices) == 1 or len(fitting) == 1:
            typed[name] = (fitting or choices)[0]
        elif wishes[name] == LENIENT:
            typed[name] = _distinct(text[name], reading).as_text()
        else:
            raise _ambiguous(name, text[name], choices)
    return {name: typed[name] for name in wishes}


def storage_of(dtype: pa.DataType) -> str:
    return arrow.storage(dtype).replace("ordered", "text")


def _without_marked(cells: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Parquet has gaps of its own, so only what --missing names is taken for one."""
    storage = storage_of(cells.type)
    if storage == "number" and reading.gap_numbers:
        marked = pc.is_in(cells.cast(pa.float64(), safe=False), pa.array(reading.gap_numbers))
    elif storage == "text" and reading.missing:
        marked = pc.is_in(cells.cast(pa.large_string()), pa.array(reading.missing, pa.large_string()))
    else:
        return cells
    return cells.take(pa.array(np.arange(len(cells)), mask=marked.to_numpy()))


def _needs_parsing(dtype: pa.DataType, wish: str) -> bool:
    """Whether a Parquet column must go through text to become what is wished."""
    storage = storage_of(dtype)
    return wish not in (INFER, LENIENT, storage) and storage not in ("other", "empty")


def _plain_numbers(columns: dict[str, pa.ChunkedArray], reading: Reading) -> dict[str, Typed]:
    """The quick way, for the columns that hold nothing but numbers as a program writes them, and gaps."""
    if reading.decimal == "," or any(re.fullmatch(POINT.pattern, word, re.I) for word in reading.gaps):
        return {}
    heads = engine.evaluate(_PLAIN_NUMBER, [cells[:_SAMPLE] for cells in columns.values()])
    names = [name for name, head in zip(columns, heads, strict=True) if head.null_count < len(head)]
    typed = {}
    for name, values in zip(names, engine.evaluate(_PLAIN_NUMBER, [columns[n] for n in names]), strict=True):
        cells, values = columns[name], values.combine_chunks()
        unread = cells.filter(values.is_null()).drop_null().unique() if values.null_count else cells[:0]
        gaps = frozenset(pc.utf8_trim_whitespace(unread).to_pylist())
        if not gaps <= reading.gaps or pc.max(pc.abs(values)).as_py() >= _EXACT_IN_FLOAT64:
            continue
        head = cells[:_SAMPLE].filter(values[:_SAMPLE].is_valid()).to_pylist()
        if all(map(_COULD_BE_THOUSANDS.fullmatch, head)) and pc.any(pc.match_substring(cells, ".")).as_py():
            continue
        values = _narrowed(values)
        if pa.types.is_floating(values.type):
            typed[name] = Typed(values, POINT, gaps)
        elif not _has_leading_zeros(cells):
            typed[name] = Typed(values, None, gaps)
    return typed


def _narrowed(numbers: pa.Array) -> pa.Array:
    """Whole numbers as integers."""
    whole = pc.all(pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), float(_EXACT_IN_FLOAT64))))
    return numbers.cast(pa.int64()) if whole.as_py() else numbers


def _has_leading_zeros(cells: pa.Array | pa.ChunkedArray) -> bool:
    suspects = cells.filter(pc.less(cells, "1")).unique()
    return bool(pc.any(pc.match_substring_regex(suspects, r"^\s*0\d+\s*$")).as_py())


def _distinct(cells: pa.ChunkedArray, reading: Reading) -> _Distinct:
    head = cells[: 10 * _SAMPLE]
    if len(head) < len(cells) and not cells.null_count and len(head.unique()) > 0.9 * len(head):
        # Identifiers and timestamps: finding their few repeats would cost more than it saves.
        rows, raw = pa.array(np.arange(len(cells), dtype=np.int32)), cells.combine_chunks()
    else:
        encoded = cells.dictionary_encode().combine_chunks()
        rows, raw = encoded.indices, encoded.dictionary
    distinct = pc.utf8_trim_whitespace(raw)
    if pc.any(pc.ends_with(distinct, "\0")).as_py():
        distinct = pc.utf8_rtrim(distinct, "\0 ")
    if not pc.all(pc.string_is_ascii(distinct), min_count=0).as_py():
        # Older Arrow only takes accents apart, whatever form it is asked for.
        distinct = engine.evaluate("nfc_normalize({c})", [distinct])[0].combine_chunks()
    is_gap = pc.is_in(distinct, pa.array(reading.gaps, pa.string()))
    for number in reading.gap_numbers:
        # The code -999 is -999.0 in a column of fractions. But 99,000 is not 99.
        zeros = "0+" if number <= 0 or number >= 1000 else "(0|00|0000+)"
        if number.is_integer():
            is_gap = pc.or_(is_gap, pc.match_substring_regex(distinct, f"^{number:.0f}([.,]{zeros})?$"))
    gaps = frozenset(distinct.filter(is_gap).to_pylist())
    if gaps or not distinct.equals(raw):
        again = pc.if_else(is_gap, None, distinct).dictionary_encode()
        rows, distinct = again.indices.take(rows), again.dictionary
    return _Distinct(distinct, rows, gaps)


def _readings(name: str, cells: pa.ChunkedArray, wish: str, reading: Reading) -> list[Typed]:
    """The different ways in which the whole column can be read: one, unless it is ambiguous."""
    column = _distinct(cells, reading)
    if not len(column.cells):
        return [Typed(pa.nulls(len(cells)), None, column.gaps)]
    if wish == "text":
        return [column.as_text()]
    sample = column.cells[:: -(-len(column.cells) // _SAMPLE)].to_pylist()
    spellings = likely_spellings(sample, wish if wish in ("number", "time", "boolean") else None)
    parsed = []
    for spelling in (spelling for spelling in spellings if reading.allows(spelling.convention)):
        parsed.append((spelling, values := spelling.read(column.cells)))
        if not values.null_count and spelling.convention is None:
            break
    parsed.sort(key=lambda pair: pair[1].null_count)
    if parsed and parsed[0][0].storage == "number" and (codes := _as_codes(column, parsed[0][1], wish)):
        return [codes]
    whole = [(spelling, values) for spelling, values in parsed if not values.null_count]
    if not whole:
        return [_text_or_stray(name, column, parsed, wish)]
    if all(values.equals(whole[0][1]) for _, values in whole):
        # Cells that read the same both ways, such as 12 or 01/01/2024, are no evidence of a convention.
        return [_typed(column, *whole[0], telling=len(whole) == 1)]
    return [_typed(column, spelling, values) for spelling, values in whole]


def _typed(column: _Distinct, spelling: Spelling, values: pa.Array, telling: bool = True) -> Typed:
    if spelling.storage == "number":
        values = _narrowed(values)
    elif spelling.storage == "time":
        longest = column.cells[int(pc.binary_length(column.cells).to_numpy().argmax())].as_py()
        values, spelling = spelling.like(values, longest)
    spelling = spelling if telling else replace(spelling, convention=None)
    remark = "has years of two digits, which are read as 1950 to 2049" if "%y" in spelling.reader else None
    return Typed(values.take(column.rows), spelling, column.gaps, remark)


def _as_codes(column: _Distinct, numbers: pa.Array, wish: str) -> Typed | None:
    """Digits that a float would spoil: those with leading zeros, and long identifiers."""
    if pc.any(pc.not_equal(pc.floor(numbers), numbers)).as_py():
        return None
    needed = wish in ("number", MEASURE)
    if _has_leading_zeros(column.cells):
        widths = pc.min_max(pc.binary_length(column.cells)).as_py()
        # Many values of two digits are ages, days or hours.
        if not needed and not (wish == INFER and widths["max"] == 2 and len(column.cells) > _MONTHS):
            return column.as_text("has leading zeros, so it is read as codes")
        if not numbers.null_count and pa.types.is_integer((numbers := _narrowed(numbers)).type):
            return Typed(numbers.take(column.rows), zero_padded(widths["min"]), column.gaps)
    digits = pc.all(pc.match_substring_regex(column.cells, r"^-?\d+$")).as_py()
    if not digits or pc.max(pc.abs(numbers)).as_py() < _EXACT_IN_FLOAT64:
        return None
    try:
        return Typed(column.cells.cast(pa.int64()).take(column.rows), None, column.gaps)
    except pa.ArrowInvalid:
        return None if needed else column.as_text("has too many digits for a number, so it is read as codes")


def _text_or_stray(name: str, column: _Distinct, parsed: list[tuple[Spelling, pa.Array]], wish: str) -> Typed:
    """No spelling reads every cell. That is text, unless most cells say otherwise."""
    strays = parsed[0][1].is_null().to_numpy(zero_copy_only=False) if parsed else np.ones(len(column.cells), bool)
    missing = "If that marks a missing value, name it with --missing."
    if wish in _NOUNS:
        raise ValueError(f"Column {name!r} holds {column.first(strays)}, where {_NOUNS[wish]} is needed. {missing}")
    if wish == LENIENT or not parsed or parsed[0][0].storage == "boolean":
        return column.as_text()
    best = parsed[0][0]
    counts = np.bincount(column.rows.drop_null().to_numpy())
    read = np.any([np.asarray(values.is_valid()) for spelling, values in parsed if spelling.storage == best.storage], 0)
    mostly = counts[read].sum() > counts.sum() / 2 or read.sum() > max(_FEW, 0.8 * len(read))
    # A few levels such as "1 year", "2 years" and "10+ years" are categories.
    if not mostly or (any(best.unit) and len(read) <= 2 * _FEW):
        return column.as_text()
    noun = _NOUNS[best.storage]
    if (~read).sum() > _FEW and counts[~read].sum() > counts.sum() / 10:
        return column.as_text(f"is read as codes: many cells, such as {column.first(~read)}, are not {noun}")
    raise ValueError(
        f"Column {name!r} holds {column.first(strays)}, though most of its cells hold {noun}, "
        f"such as {column.cells[int(strays.argmin())].as_py()!r}. {missing} If the column holds categories, "
        f"pass --kind {shlex.quote(f'{name}=nominal')}. Otherwise mend the cell."
    )


def _ambiguous(name: str, cells: pa.ChunkedArray, choices: list[Typed]) -> ValueError:
    spellings = [choice.spelling for choice in choices if choice.spelling]
    flag = "--decimal" if spellings[0].storage == "number" else "--date-order"
    differ = np.any([np.asarray(pc.not_equal(choices[0].values, c.values).fill_null(False)) for c in choices], axis=0)
    row = int(differ.argmax())
    ways = " or ".join(
        f"{choice.values[row]} ({flag} {spelling.convention})"
        for choice, spelling in zip(choices, spellings, strict=True)
    )
    return ValueError(
        f"Column {name!r} holds {cells[row].as_py()!r} in data row {row + 1:,}, which could be {ways}. "
        "No other cell settles it, so pass the flag that fits."
    )


def describe(sheet: Sheet, columns: Mapping[str, Typed]) -> str:
    """What was assumed in reading a file."""
    conventions = {column.spelling.convention for column in columns.values() if column.spelling}
    assumed = [*sheet.assumed, *(words for key, words in _CONVENTIONS.items() if key in conventions)]
    if gaps := sorted(set().union(*(column.gaps for column in columns.values())) - {""}):
        assumed.append(f"{', '.join(map(repr, gaps))} as missing")
    lines = [f"Read {sheet.path}: {sheet.cells.num_rows:,} rows, {len(sheet.names):,} columns ({'; '.join(assumed)})"]
    headings = {"number": "numbers", "time": "times", "boolean": "true/false", "text": "categories", "empty": "empty"}
    for storage, heading in headings.items():
        if names := [name for name, column in columns.items() if storage_of(column.values.type) == storage]:
            more = f" and {len(names) - 12:,} more" * (len(names) > 12)
            lines.append(f"  {heading + ':':<12}{', '.join(names[:12])}{more}")
    lines += [f"  Column {name!r} {column.remark}." for name, column in columns.items() if column.remark]
    return "\n".join(lines)
