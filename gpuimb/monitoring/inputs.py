"""Reading the labels, segments and times that go with later rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.errors import InputError, Parameter, Row
from gpuimb.io.parsed import parse_text
from gpuimb.monitoring.slices import Slices, slice_rows
from gpuimb.tables import Table, open_table, open_vector
from gpuimb.tables.levels import Levels


def is_name(given: Any) -> bool:
    return bool(np.isscalar(given))


def open_column(given: Any, table: Table, parameter: str) -> Table:
    """A vector, or the table's column of this name, as a table of its own."""
    column = open_table(table.select([given])) if is_name(given) else open_vector(given, parameter).table
    if column.n_rows != table.n_rows:
        raise InputError(Parameter(parameter), f" has {column.n_rows:,} values, but there are {table.n_rows:,} rows.")
    if column.storage(0) == "other":
        raise InputError(Parameter(parameter), " must hold one number, date or text for each row.")
    return column


def read_classes(y: Any, table: Table, known: Mapping[Any, int]) -> np.ndarray:
    """Each row's class, by its position among the model's, or -1 where its label is missing."""
    column = open_column(y, table, "y")
    codes, levels = column.factors(0)
    codes = to_host(codes)
    lookup = np.append(np.array([*known.values(), -2])[Levels.of(list(known)).codes_of(levels)], -1)
    classes = lookup[codes]
    if (classes == -2).any():
        row = int(classes.argmin())
        listed = ", ".join(map(repr, list(known)[:20]))
        found = f"The label {levels.values[codes[row]]!r} "
        raise InputError(found, Row(row), f" is not one that the model was trained on. It knows {listed}.")
    return classes


def read_slicings(by: Any, time: Any, table: Table) -> list[tuple[str, Slices]]:
    """The periods, if there is a time, and then the segments of each column."""
    slicings = []
    if time is not None:
        slicings.append(("period", slice_rows(parse_text(open_column(time, table, "time")), 0, in_time=True)))
    for given in _each(by, table):
        column = open_column(given, table, "by")
        name = column.names[0] if hasattr(given, "columns") else getattr(given, "name", None) or "segment"
        slicings.append((str(given if is_name(given) else name), slice_rows(column, 0, in_time=False)))
    return slicings


def _each(by: Any, table: Table) -> list[Any]:
    if not isinstance(by, list | tuple):
        return [] if by is None else [by]
    is_one_vector = len(by) > len(table.names) or (
        len(by) == table.n_rows and is_name(by[0]) and by[0] not in table.names
    )
    return [by] if is_one_vector and is_name(by[0]) else list(by)


def read_ignored(ignore: Any, names: list[Hashable]) -> list[Hashable]:
    ignored = [] if ignore is None else [ignore] if is_name(ignore) else list(ignore)
    for name in ignored:
        if name not in names:
            found = f" names {name!r}, which is not one of the model's columns. They are {names[:30]}."
            raise InputError(Parameter("ignore"), found, column=name)
    return ignored
