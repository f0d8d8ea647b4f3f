"""Parse a file a chunk at a time, with the result of parsing it whole.

How a column is read can hang on a single cell: the one fraction, or the one date that is past the 12th. Most chunks
agree. Where one reads a column otherwise than those before it, its cells of that column are kept as evidence, with the
first chunk's, and every chunk is from then on parsed together with them. If that changes the reading, the file must be
gone through again. A reading changes only a few times, so the evidence does not grow with the file.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.errors import Part, Row
from gpuimb.io.inference import ParsedColumn
from gpuimb.io.raw import RawTable

Parsed: TypeAlias = dict[str, ParsedColumn]


class _Evidence(NamedTuple):
    """Cells of one column of one chunk, and their rows in the file. Text that repeats is kept once."""

    cells: pa.ChunkedArray
    rows: np.ndarray

    @classmethod
    def of(cls, chunk: RawTable, name: str) -> "_Evidence":
        cells = chunk.column(name)
        if cells.type not in (pa.string(), pa.large_string()):
            return cls(cells, chunk.first_row + np.arange(len(cells)))
        distinct = cells.unique().drop_null()
        return cls(pa.chunked_array([distinct]), chunk.first_row + pc.index_in(distinct, cells).to_numpy().astype(int))


class ChunkParser:
    """Applies `parse` to chunks.

    Attributes
    ----------
    whole : dict
        What holds of each column in all the chunks since `rewind`: its format, markers, note and problem. Its values
        are only the first chunk's.
    is_revised : bool
        Whether some of those chunks were read in a way that a later one has ruled out.
    """

    def __init__(self, parse: Callable[[RawTable], Parsed]) -> None:
        self._parse = parse
        self._first: RawTable | None = None
        self._readings: dict[str, Any] = {}
        self._evidence: dict[str, dict[int, _Evidence]] = {}
        self.whole: Parsed = {}
        self.is_revised = False

    def rewind(self) -> None:
        """Start on the file again, with the evidence that was found."""
        self.whole = {}
        self.is_revised = False

    def parse(self, chunk: RawTable) -> Parsed:
        parsed = self._parse_with_evidence(chunk)
        if self._first is None:
            self._first = chunk
            self._readings = _readings_of(parsed)
        kept_any = False
        while names := self._disputed(chunk, parsed):
            for name in names:
                evidence = self._evidence.setdefault(name, {})
                evidence |= {source.first_row: _Evidence.of(source, name) for source in (self._first, chunk)}
            kept_any = True
            parsed = self._parse_with_evidence(chunk)
        if kept_any and (readings := _readings_of(parsed)) != self._readings:
            self._readings = readings
            self.is_revised = True
        self.whole = {name: _merged(self.whole.get(name, column), column) for name, column in parsed.items()}
        return parsed

    def _disputed(self, chunk: RawTable, parsed: Parsed) -> list[str]:
        """The columns that this chunk reads in another way, and is not yet evidence for."""
        differing = [name for name, reading in _readings_of(parsed).items() if reading != self._readings[name]]
        return [name for name in differing if chunk.first_row not in self._evidence.get(name, {})]

    def _parse_with_evidence(self, chunk: RawTable) -> Parsed:
        """Each column's evidence is put above its cells, and filled up to one length with missing values."""
        evidence = {name: [found[row] for row in sorted(found)] for name, found in self._evidence.items()}
        n_above = max((sum(len(part.rows) for part in found) for found in evidence.values()), default=0)
        table = chunk.cells
        if n_above:
            columns = [_below(evidence.get(name, []), n_above, chunk.column(name)) for name in chunk.names]
            table = pa.table(columns, schema=table.schema)
        parsed = self._parse(replace(chunk, cells=table))

        def in_file(name: str, position: int) -> int:
            if position >= n_above:
                return chunk.first_row + position - n_above
            return int(np.concatenate([part.rows for part in evidence[name]])[position])

        def located(name: str, parts: Iterable[Part]) -> tuple[Part, ...]:
            return tuple(Row(in_file(name, part.position)) if isinstance(part, Row) else part for part in parts)

        return {
            name: replace(
                column,
                values=column.values[n_above:],
                note=located(name, column.note),
                problem=located(name, column.problem),
            )
            for name, column in parsed.items()
        }


def _below(evidence: list[_Evidence], n_above: int, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    above = [part for found in evidence for part in found.cells.chunks]
    filler = pa.nulls(n_above - sum(map(len, above)), cells.type)
    return pa.chunked_array([*above, filler, *cells.chunks], cells.type)


def _readings_of(parsed: Parsed) -> dict[str, Any]:
    return {name: _reading(column) for name, column in parsed.items()}


def _reading(column: ParsedColumn) -> tuple[Any, ...]:
    """All about a column that must be the same in every chunk."""
    dtype = column.values.type
    if pa.types.is_dictionary(dtype):
        dtype = dtype.value_type
    found = column.format
    written = found and (found.name, found.unit, found.convention, found.padded and found.write_sql)
    return dtype, written, column.note, column.problem


def _merged(earlier: ParsedColumn, later: ParsedColumn) -> ParsedColumn:
    kept = later if later.problem and not earlier.problem else earlier
    return replace(kept, markers=earlier.markers | later.markers)
