"""The rows that models are fitted on and score. They are encoded once, and picked by position from then on."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuimb.backends import Array, Backend, backend_of, to_host
from gpuimb.backends.threads import slices
from gpuimb.io.parsed import ParsedTable, parse_text
from gpuimb.models.memo import Memo
from gpuimb.tables import Column, Encoded, Labels, Schema, Table
from gpuimb.tables.opaque import open_rows
from gpuimb.tables.schema import per_column

_BATCH_CELLS = {"cpu": 2**21, "gpu": 2**25}
_LEAST_BATCH_ROWS = 4_096
"""With fewer, the calls that a batch makes for each column would take longer than its cells."""


def _reopen(native: Any, formats: Any) -> Table:
    table = open_rows(native, allow_no_rows=True)
    return parse_text(table, formats=formats) if formats else table


def open_like(native: Any, table: Table) -> Table:
    """Open rows that came from a table, reading their text as that table's is read."""
    return _reopen(native, getattr(table, "formats", None))


class Rows:
    """Rows in encoded form, and in the user's own type, which is built only if their estimator or sampler asks."""

    shared_features: Memo | None = None
    """Where their features are kept, if many built-in models are to score them."""

    def __init__(self, encoded: Encoded | None, build: Callable[[], Table]) -> None:
        self._encoded = encoded
        self._build = build

    @classmethod
    def of(cls, table: Table, encoded: Encoded | None) -> "Rows":
        """`encoded` is None for rows that only a user's pipeline can read."""
        return cls(encoded, lambda: table)

    @property
    def is_encoded(self) -> bool:
        return self._encoded is not None

    @property
    def encoded(self) -> Encoded:
        assert self._encoded is not None
        return self._encoded

    @cached_property
    def table(self) -> Table:
        return self._build()

    @property
    def schema(self) -> Schema:
        """Like `backend` and `n_rows`, it is that of encoded rows, and is known without building deferred ones."""
        assert self._encoded is not None
        return self._encoded.schema

    @property
    def backend(self) -> Backend:
        assert self._encoded is not None
        return backend_of(self._encoded.values)

    @property
    def n_rows(self) -> int:
        return len(self.encoded.values)

    def take(self, positions: Array) -> "Rows":
        return Rows(self._encoded_at(positions) if self.is_encoded else None, partial(self._table_at, positions))

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """An encoded matrix that holds the rows at these positions, and their positions in it."""
        return self.encoded.values, self.backend.asarray(positions)

    def _encoded_at(self, positions: Array) -> Encoded:
        values, positions = self.locate(positions)
        return Encoded(values.take(positions, axis=0), self.schema)

    def _table_at(self, positions: Array | slice) -> Table:
        positions = np.arange(positions.start, positions.stop) if isinstance(positions, slice) else positions
        return open_like(self.table.take(positions), self.table)

    def batches(self, width: int) -> Iterator["Rows"]:
        """Encoded rows, in batches that are small in memory if each row takes so many numbers."""
        size = max(_LEAST_BATCH_ROWS, _BATCH_CELLS[self.backend.name] // width)
        batches = slices(self.n_rows, size) or [slice(0, 0)]
        for batch, encoded in zip(batches, self._encoded_batches(batches), strict=True):
            yield Rows(encoded, partial(self._table_at, batch))

    def _encoded_batches(self, batches: list[slice]) -> Iterator[Encoded]:
        return (Encoded(self.encoded.values[batch], self.schema) for batch in batches)

    def release(self) -> None:
        """Let go of any encoded values that can be built again."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker is sent the user's own rows only if they have been asked for here."""
        table = vars(self).get("table")
        encoded = self.encoded if self.is_encoded else None
        return _received, (encoded, table and table.native, getattr(table, "formats", None))


class DeferredRows(Rows):
    """Encoded rows that are made from others, a batch at a time. They are built whole only if someone asks for that."""

    def __init__(self, source: Rows, n_rows: int, build: Callable[[], Table]) -> None:
        super().__init__(source._encoded, build)
        self._source = source
        self._n_rows = n_rows

    @property
    def n_rows(self) -> int:
        return self._n_rows

    @cached_property
    def encoded(self) -> Encoded:
        return next(self._encoded_batches([slice(0, self._n_rows)]))

    def release(self) -> None:
        vars(self).pop("encoded", None)


class PickedRows(DeferredRows):
    """Rows of a table, by their positions."""

    def __init__(self, source: Rows, positions: Array) -> None:
        super().__init__(source, len(positions), partial(source._table_at, positions))
        self._positions = source.backend.asarray(positions)

    def locate(self, positions: Array) -> tuple[Array, Array]:
        return self._source.locate(self._positions[self.backend.asarray(positions)])

    def _encoded_batches(self, batches: list[slice]) -> Iterator[Encoded]:
        return (self._source._encoded_at(self._positions[batch]) for batch in batches)


def _received(encoded: Encoded | None, native: Any, formats: Any) -> Rows:
    rows = Rows(encoded, partial(_reopen, native, formats))
    if native is not None:
        _ = rows.table  # So that they are sent on in turn.
    return rows


def read_text_columns(table: Table, column_kinds: Any, skip: Sequence[Hashable] = ()) -> ParsedTable:
    """Read numbers and dates that are held as text, but in columns whose kind the user says is another."""
    kinds = zip(table.names, per_column(column_kinds, table.names, "column_kinds"), strict=True)
    given = {name: kind if isinstance(kind, str) else "levels" for name, kind in kinds if kind is not None}
    return parse_text(table, [*skip, *(name for name in given if given[name] not in ("numeric", "ordinal", "rank"))])


def encode_table(table: Table, column_kinds: Any) -> Rows:
    """Encode a whole table, before any split, so that an error about a cell gives its position in the user's own.

    This gives each level a code, and reads numbers and dates that are held as text. It learns no statistic.
    """
    if not isinstance(table, ParsedTable):
        table = read_text_columns(table, column_kinds)
    schema = Schema.fit(table, column_kinds)
    columns = tuple(_with_usual_origin(table, j, column) for j, column in enumerate(schema.columns))
    encoded = replace(schema, columns=columns).encode(table)
    _ = encoded.bounds  # Refuses infinite values.
    return Rows.of(table, encoded)


def _with_usual_origin(table: Table, j: int, column: Column) -> Column:
    """Huge integers count from the lowest. If that is a placeholder, the ordinary ones would be rounded together."""
    if column.storage != "number" or column.origin is None:
        return column
    values = table.numbers(j).values
    is_ordinary = abs(values.astype(np.float64)) < 2**53
    return replace(column, origin=None) if len(table.backend.xp.unique(values[is_ordinary])) > 1 else column


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Rows with their labels and weights, on the table's device, and their group codes, on the host."""

    rows: Rows
    labels: Labels
    weights: Array | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels.codes)

    def take(self, positions: Array) -> "LabelledRows":
        return self.following(positions, self.rows.take(positions))

    def pick(self, positions: Array) -> "LabelledRows":
        """As `take`, but the values are copied only while they are in use."""
        rows = self.rows
        return self.following(positions, PickedRows(rows, positions) if rows.is_encoded else rows.take(positions))

    def following(self, sources: Array, rows: Rows) -> "LabelledRows":
        """Other rows, each with the label, weight and group of its source among these."""
        weights = None if self.weights is None else self.weights[backend_of(self.weights).asarray(sources)]
        groups = None if self.groups is None else self.groups[to_host(sources)]
        return LabelledRows(rows, self.labels.take(sources), weights, groups)


def values_under(schema: Schema, encoded: Encoded) -> Array:
    """Encoded rows, as `schema` would have encoded them. A model's schema knows fewer levels than the table's."""
    values = encoded.values
    for j, (target, source) in enumerate(zip(schema.measured, encoded.schema.measured, strict=True)):
        if encodes_alike(source, target):
            continue
        if values is encoded.values:
            values = values.copy()
        if target.levels is None:
            values = values.astype(np.float64, copy=False)
        values[:, j] = recoder(source, target)(values[:, j])
    return values


def encodes_alike(source: Column, target: Column) -> bool:
    return target.levels is source.levels and (target.origin, target.grain) == (source.origin, source.grain)


def recoder(source: Column, target: Column) -> Callable[[Array], Array]:
    """The function from cells as `source` encodes them to cells as `target` does."""
    if source.levels is None and target.levels is None:
        shift = float((source.origin or 0) - (target.origin or 0))
        return lambda cells: (cells * source.grain + shift) / target.grain
    if source.levels is None:  # The model saw only missing values here.
        return lambda cells: cells * 0
    # After the source's levels come its unknown level, and then a missing value.
    if target.levels is None:
        lookup = np.array([*source.levels.values, np.nan, np.nan], dtype=np.float64)
    else:
        lookup = np.full(len(source.levels) + 2, len(target.levels), dtype=np.float64)
        lookup[source.levels.codes_of(target.levels)] = np.arange(len(target.levels))
        lookup[-2:] = len(target.levels), np.nan
    return lambda cells: look_up(backend_of(cells).asarray(lookup), cells)


def look_up(lookup: Array, codes: Array) -> Array:
    """The entry of each code, where a missing code takes the last."""
    return lookup.take(backend_of(codes).xp.fmin(codes, len(lookup) - 1).astype(np.int64), axis=0)


def evenly_spaced(n_rows: int, most: int) -> np.ndarray:
    """The positions of all the rows, or of `most` of them."""
    size = min(n_rows, most)
    return np.arange(size) * n_rows // size
