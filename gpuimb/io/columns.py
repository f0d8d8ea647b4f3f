"""Give columns of text their types together, as one column may settle how another is read."""

import re
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.errors import InputError, Parameter, Part, Row
from gpuimb.io import engine
from gpuimb.io.formats import POINT
from gpuimb.io.inference import (
    EXACT_IN_FLOAT64,
    INFER,
    SAMPLE,
    DistinctCells,
    ParsedColumn,
    has_leading_zeros,
    interpretations,
    narrowed,
)
from gpuimb.io.options import DATE_ORDERS, DECIMAL_MARKS, ReadOptions
from gpuimb.io.raw import text_bytes

_COULD_BE_THOUSANDS = re.compile(r"\s*[+-]?(?:0|[1-9]\d{0,2}(?:\.\d{3})?)\s*")
# DuckDB's cast would read the age band 18_24 as 1824.
_PLAIN_NUMBER = "CASE WHEN NOT contains({c}, '_') THEN nullif(try_cast({c} AS DOUBLE), 'nan'::DOUBLE) END"


def parse_columns(
    columns: Mapping[str, pa.ChunkedArray],
    dtypes: Mapping[str, str],
    options: ReadOptions,
    separator: str | None = None,
    earlier: Collection[str] = (),
) -> dict[str, ParsedColumn]:
    """Parse each column as its type asks. One that is in doubt stays text, with a `problem`.

    `earlier` holds the decimal mark and date order of other files from the same source.
    """
    numeric = [name for name, cells in columns.items() if dtypes[name] in (INFER, "number") and cells.type == "string"]
    parsed = _plain_numbers({name: columns[name] for name in numeric}, options)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        rest = [name for name in columns if name not in parsed]
        found = pool.map(lambda name: interpretations(name, columns[name], dtypes[name], options), rest)
        choices = dict(zip(rest, found, strict=True))
    parsed |= {name: ways[0] for name, ways in choices.items() if len(ways) == 1}
    conventions = {column.convention for column in parsed.values()}
    for family in (DECIMAL_MARKS, DATE_ORDERS):
        if conventions.isdisjoint(family):
            conventions |= set(earlier).intersection(family)
    # A workbook's numeric cells come with a point, whatever was typed in its text cells.
    if separator is None or (separator == "," and "," not in conventions):
        conventions.add(".")
    # A year of four digits at the end says nothing of where another column has a year of two.
    short_years = {c.convention for c in parsed.values() if c.format and "%y" in "".join(c.format.layouts[:1])}
    for name, ways in choices.items():
        if len(ways) > 1:
            known = {*short_years, *earlier} if any(way.convention == "ymd" for way in ways) else conventions
            fitting = [way for way in ways if way.convention in known]
            parsed[name] = fitting[0] if len(fitting) == 1 else _ambiguous(columns[name], ways, options)
    return {name: parsed[name] for name in columns}


def refuse_problems(columns: Mapping[str, ParsedColumn]) -> None:
    """Raise one error, with a line for each column that is in doubt."""
    doubtful = [name for name, column in columns.items() if column.problem]
    if not doubtful:
        return
    parts: list[Part] = [f"{len(doubtful):,} columns are in doubt."] if len(doubtful) > 1 else []
    for name in doubtful:
        if parts:
            parts.append("\n  ")
        parts += [f"Column {name!r} ", *columns[name].problem, ". ", *columns[name].advice]
    raise InputError(*parts, column=doubtful[0])


def _plain_numbers(columns: dict[str, pa.ChunkedArray], options: ReadOptions) -> dict[str, ParsedColumn]:
    """The quick way, for the columns that hold nothing but numbers as a program writes them, and missing values."""
    if options.decimal == "," or any(re.fullmatch(POINT.pattern, word, re.I) for word in options.missing_markers):
        return {}
    heads = _as_floats({name: _head(cells) for name, cells in columns.items()})
    likely = {name: columns[name] for name, head in heads.items() if head.null_count < len(head)}
    parsed = {}
    for name, values in _as_floats(likely).items():
        cells = columns[name]
        unread = cells.filter(values.is_null()).drop_null().unique() if values.null_count else cells[:0]
        markers = frozenset(pc.utf8_trim_whitespace(unread).to_pylist())
        if not markers <= options.missing_markers or pc.max(pc.abs(values)).as_py() >= EXACT_IN_FLOAT64:
            continue
        if _could_be_thousands(cells):
            continue
        values = narrowed(values)
        if pa.types.is_floating(values.type):
            parsed[name] = ParsedColumn(values, POINT, markers)
        elif not has_leading_zeros(cells):
            parsed[name] = ParsedColumn(values, None, markers)
    return parsed


def _head(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    head = cells[:SAMPLE]
    return cells.drop_null()[:SAMPLE] if head.null_count == len(head) else head


def _could_be_thousands(cells: pa.ChunkedArray) -> bool:
    """Whether some cells have a point, and the first of those all read as well as 1.234 does for 1234."""
    head = [cell for cell in cells[:SAMPLE].to_pylist() if cell and "." in cell]
    if not all(map(_COULD_BE_THOUSANDS.fullmatch, head)) or b"." not in text_bytes(cells):
        return False
    dotted = cells.filter(pc.match_substring(cells, "."))[:SAMPLE].to_pylist()
    return all(map(_COULD_BE_THOUSANDS.fullmatch, dotted))


def _as_floats(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.Array]:
    """Null where a cell is no plain number. Arrow is the quicker, but gives up on a column at the first such cell."""
    found = {}
    for name, cells in columns.items():
        with suppress(pa.ArrowInvalid):
            values = cells.cast(pa.float64()).combine_chunks()
            if not pc.any(pc.is_nan(values)).as_py():
                found[name] = values
    rest = [name for name in columns if name not in found]
    return found | dict(zip(rest, engine.evaluate(_PLAIN_NUMBER, [columns[name] for name in rest]), strict=True))


def _ambiguous(cells: pa.ChunkedArray, ways: list[ParsedColumn], options: ReadOptions) -> ParsedColumn:
    differ = [np.asarray(pc.not_equal(ways[0].values, way.values).fill_null(False)) for way in ways]
    row = int(np.any(differ, axis=0).argmax())
    values = " or ".join(dict.fromkeys(str(way.values[row]) for way in ways))
    problem = (f"holds {cells[row].as_py()!r} ", Row(row), f", which could be {values}")
    advice: list[Part] = ["No other cell settles it, so pass "]
    for way in ways:
        parameter = Parameter("decimal" if way.storage == "number" else "date_order", way.convention)
        advice += [parameter, f" ({way.values[row]})", " or "]
    advice[-1] = "."
    return replace(DistinctCells.of(cells, options).as_text(), problem=problem, advice=tuple(advice))
