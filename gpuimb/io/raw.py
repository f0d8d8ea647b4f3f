"""A file's cells as they stand in it, under the row that holds the column names."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gpuimb.backends import backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.io.names import find_column, name_key, tidy

HEAD_ROWS = 200
_MEMORY_PER_BYTE = 5


@dataclass
class RawTable:
    """Parquet cells have types. All others are text, exactly as written."""

    path: Path
    cells: pa.Table
    is_text: bool = True
    separator: str | None = None
    encoding: str = "utf-8"
    assumed: list[str] = field(default_factory=list)
    first_row: int = 0
    """For a chunk of a file, how many rows of data come before it."""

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


class RawFile(NamedTuple):
    """A file that can be read a chunk at a time, any number of times."""

    header: RawTable
    """It has no rows."""
    size: int
    """The bytes of data, unpacked."""
    read: Callable[[], Generator[pa.Table, None, None]]


def size_limit() -> int:
    return backend_of(None).free_memory() // _MEMORY_PER_BYTE


def check_size(path: Path, size: int) -> None:
    if size > (limit := size_limit()):
        raise MemoryError(
            f"{path} holds over {limit / 1e9:.2f} GB of data, the most that the free memory allows. "
            "`gpuimb predict` scores CSV and Parquet of any size, `gpuimb fit` learns from Parquet of any size, and "
            "Dask resamples a folder of Parquet files."
        )


def holds_any(row: Sequence[str], expected: Sequence[str]) -> bool:
    return bool(expected) and not set(map(name_key, expected)).isdisjoint(map(name_key, row))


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
    if full and full[0] - 1 in filled and len(rows[full[0]]) == 2 and _is_data(rows[full[0]], rows):
        full.insert(0, full[0] - 1)  # Two columns, of which one has no name, as when pandas writes its index.
    candidates = full + [i for i in filled if len(rows[i]) < width]
    # A label, typed where its column's name was wanted, must not make a header of the first row that holds it.
    holding = (i for i in candidates if holds_any(rows[i], expected))
    return next((i for i in holding if not (full and i > full[0] and _is_data(rows[i], rows))), candidates[0])


def _is_data(row: list[str], rows: list[list[str]]) -> bool:
    """Whether most of a row's cells start as numbers and dates do, or are found in other rows."""
    others = {cell for other in rows if other != row and len(other) >= len(row) for cell in other}
    return 2 * sum(cell in others or bool(re.match(r"\W*\d", cell)) for cell in row) > len(row)
