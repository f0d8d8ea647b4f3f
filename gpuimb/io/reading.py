"""Read a user's file as a table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.errors import message
from gpuimb.io import delimited, parquet, workbook
from gpuimb.io.chunks import read_chunks
from gpuimb.io.columns import refuse_problems
from gpuimb.io.inference import EXACT_IN_FLOAT64, ParsedColumn
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawFile, RawTable, check_size
from gpuimb.io.schema import dtypes_for, parse_carried, parse_file
from gpuimb.io.source_format import SourceFormat
from gpuimb.io.trained import TrainedColumns

if TYPE_CHECKING:
    import pandas as pd

_CONVENTIONS = {
    ".": "decimal point",
    ",": "decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    like: Any = None,
    column_kinds: Mapping[str, Any] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    missing: str | float | Iterable[str | float] = (),
    not_missing: str | Iterable[str] = (),
    header_row: int | None = None,
    sheet: str | None = None,
) -> "pd.DataFrame":
    """Read a CSV, Parquet or Excel file as the command line reads it. What could be read two ways is an `InputError`.

    Parameters
    ----------
    path : path
        Delimited text (gzipped if it ends in .gz), a workbook, a Parquet file or a folder of them.
    target : str, optional
        The column of labels. It finds the header and the sheet, and must have a label in every row.
    like : ImbalancedClassifier, optional
        Read the columns that this model was trained on with its names and types, as `gpuimb predict` does.
    column_kinds : dict, optional
        What a column is, as in `SMOTE`: "nominal" reads digits as categories, "numeric" reads codes as numbers, and
        "ignore" lets a column hold anything. With `like`, the model's kinds hold instead.
    separator : str, optional
        What parts the cells: one character, "tab" or "space".
    encoding : str, optional
        Such as "cp1250" or "shift_jis".
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in a date such as 01/02/2024.
    missing : str, number or list of them
        More markers of a missing value, besides blanks, ?, NA, N/A, NaN, NULL and the errors of formulas.
    not_missing : str or list of str
        Those of the usual markers that are real values here, such as NA for Namibia.
    header_row : int, optional
        The row that holds the column names, counted from 1.
    sheet : str, optional
        The name of the workbook's sheet. By default, the first visible one that holds the columns named.

    Returns
    -------
    pandas.DataFrame
        Text comes as categories. `attrs["notes"]` says what was assumed, and `attrs["source_format"]` is what a model
        keeps in order to read later files alike.

    Examples
    --------
    >>> import gpuimb as gi, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "sales.csv")
    >>> _ = path.write_text("Sales\\n\\nday;price;fraud\\n31.01.2024;1.234,50;no\\n01.02.2024;?;yes\\n")
    >>> gi.read_table(path, target="fraud")
             day   price fraud
    0 2024-01-31  1234.5    no
    1 2024-02-01     NaN   yes
    """
    markers = _words(missing), _words(not_missing)
    options = ReadOptions(separator, encoding, decimal, date_order, *markers, header_row, sheet)
    trained = None if like is None else TrainedColumns.of(like.model_, like.source_format_)
    trained_names = [] if trained is None else trained.names
    expected = [target] if target is not None else [*map(str, trained_names), *(column_kinds or {})]
    raw = read_raw(Path(path), expected, options)
    target = None if target is None else raw.find(target)
    kinds = {raw.find(name): _kind(kind) for name, kind in (column_kinds or {}).items()}
    dtypes = dtypes_for(raw, kinds)
    parsed = parse_file(raw, dtypes if like is None else {}, options, target, kinds)
    used = {} if trained is None else trained.parse(raw, options)
    refuse_problems(used)
    parsed |= used
    carried = parse_carried(raw, [name for name in dtypes | kinds if name not in parsed], options)
    columns: dict[str, Any] = {
        name: (name, _as_given(column.values, raw)) for name, column in (parsed | carried).items()
    }
    if trained is not None:
        values = trained.values(used)
        if trained.types is None:
            values = [_as_given(column, raw) for column in values]
        columns |= zip(used, zip(trained_names, values, strict=True), strict=True)
    in_order = dict(columns[name] for name in raw.names if name in columns)
    source_format = asdict(SourceFormat.of(raw, parsed, target, options))
    notes = [summary(raw, parsed), *column_notes(parsed)]
    del raw  # The frame takes the memory that held the text.
    frame = _to_pandas(in_order)
    frame.attrs.update(source_format=source_format, notes=notes)
    return frame


def _words(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)


def _kind(kind: Any) -> Any:
    return kind if isinstance(kind, str) else list(kind)


def _as_given(values: Any, raw: RawTable) -> Any:
    """Text from a text file is given as categories."""
    return _categories_of(values) if raw.is_text and pa.types.is_string(values.type) else values


def _categories_of(text: pa.Array) -> "pd.Categorical":
    """For text that hardly repeats, such as identifiers. To hash it takes longer than to read the file."""
    import pandas as pd

    if not text.null_count and pc.all(pc.less(text[:-1], text[1:])).as_py():
        levels = text
        codes = np.arange(len(text), dtype=np.int32)
    else:
        encoded = text.dictionary_encode()
        levels = encoded.dictionary
        codes = encoded.indices.fill_null(-1).to_numpy(zero_copy_only=False, writable=True)
    # The constructor would hash the levels again, to see that they are distinct.
    make_dtype = getattr(pd.CategoricalDtype, "_from_fastpath", pd.CategoricalDtype)
    return pd.Categorical.from_codes(codes, dtype=make_dtype(pd.Index(levels.to_pandas()), False))


def _to_pandas(columns: dict[Any, Any]) -> "pd.DataFrame":
    """From Arrow's arrays and pandas' own."""
    arrays = list(map(_nullable_if_needed, columns.values()))
    own = {j: values for j, values in enumerate(arrays) if not isinstance(values, pa.Array | pa.ChunkedArray)}
    placeholder = pa.array(np.zeros(len(arrays[0]), bool))
    table = pa.table({str(j): placeholder if j in own else values for j, values in enumerate(arrays)})
    frame = table.to_pandas(date_as_object=False)
    for j, values in own.items():
        frame.isetitem(j, values)
    frame.columns = list(columns)
    return frame


def _nullable_if_needed(values: Any) -> Any:
    """Left to itself, Arrow gives floats for integers with missing values, and objects for truth values."""
    import pandas as pd

    if isinstance(values, pd.Categorical) or not values.null_count:
        return values
    if pa.types.is_boolean(values.type):
        return pd.BooleanDtype().__from_arrow__(values)
    if values.type == pa.int64() and (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_IN_FLOAT64:
        return pd.Int64Dtype().__from_arrow__(values)
    return values


def open_file(path: Path, expected: Sequence[str], options: ReadOptions) -> RawFile:
    """Open any supported file. The header is the row that holds one of the `expected` names."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in parquet.SUFFIXES:
        return parquet.open_parquet(path)
    opener = workbook.open_workbook if suffix in workbook.SUFFIXES else delimited.open_delimited
    return opener(path, expected, options)


def read_raw(path: Path, expected: Sequence[str], options: ReadOptions) -> RawTable:
    """Read a file whole."""
    file = open_file(path, expected, options)
    check_size(path, file.size)
    chunks = list(read_chunks(file))
    return replace(chunks[-1], cells=pa.concat_tables(chunk.cells for chunk in chunks), first_row=0)


def summary(raw: RawTable, parsed: Mapping[str, ParsedColumn]) -> str:
    """What was assumed of the file as a whole, given all of it or its last chunk."""
    conventions = {column.convention for column in parsed.values()}
    assumed = [*raw.assumed, *(words for key, words in _CONVENTIONS.items() if key in conventions)]
    if markers := sorted({marker for column in parsed.values() for marker in column.markers if marker}):
        assumed.append(f"{', '.join(map(repr, markers))} as missing")
    n_rows = raw.first_row + raw.cells.num_rows
    return f"Read {raw.path}: {n_rows:,} rows, {len(raw.names):,} columns ({'; '.join(assumed)})"


def column_notes(parsed: Mapping[str, ParsedColumn]) -> list[str]:
    return [message(f"Column {name!r} ", *column.note, ".") for name, column in parsed.items() if column.note]
