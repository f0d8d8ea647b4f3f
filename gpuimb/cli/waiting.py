"""Scored rows that wait on disk until the whole file is ranked. Only their priorities and periods stay in memory."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gpuimb.evaluation.capacity import ranks
from gpuimb.evaluation.periods import Periods, period_values
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawTable
from gpuimb.io.schema import parse_cells
from gpuimb.tables import open_table


def read_period_values(chunk: RawTable, per: str, options: ReadOptions) -> Any:
    name = chunk.find(per)
    cells = parse_cells(chunk, {name: "text"}, options)[name].values if chunk.is_text else chunk.column(name)
    return period_values(open_table(pa.table({name: cells})), name)


class WaitingRows:
    def __init__(self, file: IO[bytes], per: str | None) -> None:
        self._file = file
        self._per = per
        self._periods = Periods()
        self._codes: list[np.ndarray] = []
        self._priorities: list[np.ndarray] = []

    def add(self, table: pa.Table, priority: np.ndarray, periods: Any) -> None:
        """Put aside one chunk."""
        with pa.ipc.new_stream(self._file, table.schema) as stream:
            stream.write_table(table)
        self._priorities.append(priority)
        if periods is not None:
            self._codes.append(self._periods.add(periods))

    def ranked(self) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each chunk again, with the ranks of its rows."""
        self._periods.warn_if_distinct(self._per)
        ends = np.cumsum([len(priority) for priority in self._priorities])
        rank = ranks(_joined(self._priorities), _joined(self._codes) if self._codes else None)
        self._file.seek(0)
        for own in np.split(rank, ends[:-1]):
            yield pa.ipc.open_stream(self._file).read_all(), own


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """The parts are let go of."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole
