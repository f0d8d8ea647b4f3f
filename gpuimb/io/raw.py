"""A file's cells as they stand in it, under the row that holds the column names."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.backends import backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.io.names import find_column, name_key, tidy

HEAD_ROWS = 200
_MEMORY_PER_BYTE = 5
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.I)


@dataclass
class RawTable:
    """Parquet cells have types. All others are text, exactly as written."""

    path: Path
    cells: pa.Table
    is_text: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    assumed: list[str] = field(default_factory=list)

    @cached_property
    def names(self) -> list[str]:
        names = [tidy(name) or f"column {j + 1}" for j, name in enumerate(self.cells.column_names)]
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            problem = f"{self.path} has {count} columns named {name!r}."
            raise InputError(f"{problem} Give each column a name of its own.", column=name)
        return names

    def find(self, name: str) -> str:
        return find_column(name, self.names, self.path)

    def column(self, name: str) -> pa.ChunkedArray:
        return self.cells[self.names.index(name)]


def size_limit() -> int:
    return backend_of(None).free_memory() // _MEMORY_PER_BYTE


def check_size(path: Path, size: int) -> None:
    if size > (limit := size_limit()):
        raise MemoryError(
            f"{path} holds over {limit / 1e9:.2f} GB of data, the most that the free memory allows. "
            "A folder of Parquet files of any size can be resampled and scored, with Dask."
        )


def holds_any(row: Sequence[str], expected: Sequence[str]) -> bool:
    return not set(map(name_key, expected)).isdisjoint(map(name_key, row))


def find_header(path: Path, rows: list[list[str]], expected: Sequence[str], given: int | None) -> int:
    """Find the header among the first rows, given their filled cells. A title may hold a name too, but is short."""
    filled = [i for i, row in enumerate(rows) if row]
    if not filled:
        raise InputError(f"{path} is empty.")
    if given is not None:
        if given - 1 not in filled:
            raise InputError(Parameter("header_row"), f" is {given}, but {path} has no names in that row.")
        return given - 1
    width = max(2, statistics.median(len(rows[i]) for i in filled) / 2)
    full = [i for i in filled if len(rows[i]) >= width]
    candidates = full + [i for i in filled if len(rows[i]) < width]
    # A label, typed where its column's name was wanted, must not make a header of the first row that holds it.
    holding = (i for i in candidates if holds_any(rows[i], expected))
    return next((i for i in holding if not (full and i > full[0] and _is_data(rows[i], rows))), candidates[0])


def _is_data(row: list[str], rows: list[list[str]]) -> bool:
    """Whether most of a row's cells start as numbers and dates do, or are found in other rows."""
    others = {cell for other in rows if other != row and len(other) >= len(row) for cell in other}
    return 2 * sum(cell in others or bool(re.match(r"\W*\d", cell)) for cell in row) > len(row)


def drop_non_data(raw: RawTable) -> None:
    """Leave out the rows and columns of a text table that hold no data."""
    _drop_blanks(raw)
    _drop_repeated_headers(raw)
    _drop_totals(raw)


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(pc.or_(pc.utf8_is_space(cells), pc.equal(cells, ""))).fill_null(False)


def _drop_blanks(raw: RawTable) -> None:
    """Leave out rows with nothing in them, and columns with neither name nor cells."""
    table = raw.cells
    table = table.select(
        [j for j, name in enumerate(table.column_names) if name.strip() or pc.any(_filled(table[j])).as_py()]
    )
    keep = _filled(table[0]).to_numpy().copy()
    if len(doubtful := np.flatnonzero(~keep)):
        keep[doubtful] = reduce(pc.or_, map(_filled, table.take(doubtful).columns)).to_numpy()
    raw.cells = table if keep.all() else table.filter(keep)


def _drop_repeated_headers(raw: RawTable) -> None:
    """Files that were joined end to end repeat their header, whose cell would be a class of its own."""
    table = raw.cells
    rows = np.arange(table.num_rows)
    for name, cells in reversed(list(zip(table.column_names, table.columns, strict=True))):
        cells = cells if len(rows) == len(cells) else cells.take(rows)
        rows = rows[pc.equal(pc.utf8_trim(cells.fill_null(""), ' \ufeff"'), name.strip()).to_numpy()]
        if not len(rows):
            return
    raw.cells = table.take(np.delete(np.arange(table.num_rows), rows))
    raw.assumed.append(f"repeats of the header left out: {len(rows):,}")


def _drop_totals(raw: RawTable) -> None:
    """Leave out a last row that starts with a word such as Total, which its column holds nowhere else."""
    if raw.cells.num_rows < 3:
        return
    last = [(cells[-1].as_py() or "").strip() for cells in raw.cells.columns]
    j = next(j for j, cell in enumerate(last) if cell)
    rest = raw.cells[:-1]
    if not _TOTALS.fullmatch(last[j]) or pc.any(pc.equal(pc.utf8_trim_whitespace(rest[j]), last[j])).as_py():
        return
    if all(last):
        raise InputError(
            f"The last row of {raw.path} starts with {last[j]!r}, and may hold totals. "
            "Remove it if it does; if it is data, move it up."
        )
    raw.cells = rest
    raw.assumed.append(f"last row, {last[j]!r}, left out")
