"""Score a file with a trained model, a chunk at a time, into another file."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuimb.backends.threads import read_ahead
from gpuimb.cli.scorer import Scorer, Scores
from gpuimb.cli.waiting import WaitingRows, read_period_values
from gpuimb.errors import InputError, Row
from gpuimb.io.chunks import read_chunks
from gpuimb.io.columns import refuse_problems
from gpuimb.io.raw import RawFile, RawTable
from gpuimb.io.schema import parse_carried
from gpuimb.io.streaming import ChunkParser, Parsed
from gpuimb.io.writing import TableFile, TableWriter, is_text_name
from gpuimb.models.profile import Drift


class Outcome(NamedTuple):
    last_chunk: RawTable
    parsed: Parsed
    """The model's columns, as they were read in the whole file."""
    predicted: np.ndarray
    """How many rows were predicted to be of each class."""
    actions: np.ndarray
    """How many rows got each action."""
    saving: float
    """What the rows that got a place in the capacity are expected to save."""
    n_left_out: int
    """How many more were worth a place."""
    escaped: list[str]


def score_file(scorer: Scorer, file: RawFile, out: Path) -> Outcome:
    """Write the file's rows with their scores, whole or not at all, and warn of how they differ from training."""

    def parse(chunk: RawTable) -> Parsed:
        parsed = scorer.parse(chunk)
        if is_text_name(out) or not chunk.is_text:
            return parsed
        # Parquet needs a type for every column.
        carried = parse_carried(chunk, [name for name in chunk.names if name not in parsed], scorer.options)
        return parsed | {name: replace(column, note=()) for name, column in carried.items()}

    parser = ChunkParser(parse)
    while True:
        with suppress(_ReadAgainError):
            return _Pass(scorer, parser, out).run(file)
        parser.rewind()


class _ReadAgainError(Exception):
    """A late chunk showed that earlier ones were misread."""


class _Scored(NamedTuple):
    table: pa.Table
    """The rows as they are to be written, and then the columns of their `scores`."""
    scores: Scores
    periods: Any


class _Pass:
    """One pass over the file. Reading, parsing, scoring and writing each have a thread."""

    def __init__(self, scorer: Scorer, parser: ChunkParser, out: Path) -> None:
        self._scorer = scorer
        self._parser = parser
        self._out = out
        self._drift = Drift(scorer.trained.schema, scorer.model.table.profiles)
        self._predicted = np.zeros(len(scorer.model.classes), np.int64)
        self._actions = np.zeros(len(scorer.decider.action_names), np.int64)
        self._saving = 0.0
        self._n_left_out = 0
        self._failure: Exception | None = None

    def run(self, file: RawFile) -> Outcome:
        with ExitStack() as stack:
            chunks = stack.enter_context(read_ahead(stack.enter_context(closing(read_chunks(file)))))
            parsed = stack.enter_context(read_ahead((chunk, self._parser.parse(chunk)) for chunk in chunks))
            waiting = self._open_waiting_rows(stack)
            output = None
            for chunk, scored in stack.enter_context(read_ahead(self._scored(parsed))):
                output = output or stack.enter_context(TableFile(self._out, chunk))
                if scored is None:
                    continue
                table, (_, predicted, choices), periods = scored
                if waiting is None or choices is None:
                    actions = None if choices is None else choices.with_place
                    output.append(self._finished(table, len(chunk.names), predicted, actions, None))
                    continue
                for values in (predicted, choices.saving, choices.with_place, choices.without_place):
                    table = table.append_column("", pa.array(values))
                waiting.add(table, choices.priority, periods)
            if self._parser.is_revised:
                raise _ReadAgainError
            refuse_problems(self._parser.whole)
            if self._failure is not None:
                raise self._failure
            self._drift.warn()
            assert output is not None
            for table, rank in () if waiting is None else waiting.ranked():
                output.append(self._within_capacity(table, len(chunk.names), rank))
        whole = self._scorer.predictors(self._parser.whole)
        return Outcome(chunk, whole, self._predicted, self._actions, self._saving, self._n_left_out, output.escaped)

    def _open_waiting_rows(self, stack: ExitStack) -> WaitingRows | None:
        """Beside the output, as the usual folder for scratch files may be held in memory."""
        if self._scorer.capacity is None:
            return None
        folder = next(place for place in self._out.resolve().parents if place.exists())
        return WaitingRows(stack.enter_context(TemporaryFile(dir=folder)), self._scorer.per)

    def _scored(self, chunks: Iterator[tuple[RawTable, Parsed]]) -> Iterator[tuple[RawTable, _Scored | None]]:
        """Once the output is in doubt, the chunks are only parsed: a later one may settle it, or add to the error."""
        for chunk, parsed in chunks:
            scored = None
            if not (self._parser.is_revised or self._failure or any(column.problem for column in parsed.values())):
                try:
                    scored = self._score(chunk, parsed)
                except (ValueError, TypeError) as error:
                    self._failure = _in_file(error, chunk.first_row)
            yield chunk, scored

    def _score(self, chunk: RawTable, parsed: Parsed) -> _Scored:
        scorer = self._scorer
        periods = None if scorer.per is None else read_period_values(chunk, scorer.per, scorer.options)
        scores = scorer.score(chunk, parsed, self._drift)
        writer = TableWriter(chunk, parsed, self._out, scorer.options)
        writer.add(scores.columns)
        return _Scored(writer.table, scores, periods)

    def _within_capacity(self, table: pa.Table, n_own: int, rank: np.ndarray) -> pa.Table:
        """A chunk that has waited, whose last columns hold its choices."""
        predicted, saving, with_place, without_place = (cells.to_numpy() for cells in table.columns[-4:])
        is_worth = with_place != without_place
        has_place = is_worth & (rank <= self._scorer.capacity)
        self._saving += saving[has_place].sum()
        self._n_left_out += int((is_worth & ~has_place).sum())
        actions = np.where(has_place, with_place, without_place)
        table = table.select(range(table.num_columns - 4))
        return self._finished(table, n_own, self._scorer.decider.classes_of(actions, predicted), actions, rank)

    def _finished(
        self, table: pa.Table, n_own: int, predicted: np.ndarray, actions: np.ndarray | None, rank: np.ndarray | None
    ) -> pa.Table:
        """The file's own columns, and all the new ones in their order."""
        self._predicted += np.bincount(predicted, minlength=len(self._predicted))
        if actions is not None:
            self._actions += np.bincount(actions, minlength=len(self._actions))
        columns = dict(zip(table.column_names[n_own:], table.columns[n_own:], strict=True))
        columns |= self._scorer.decision_columns(predicted, actions, rank, is_text_name(self._out))
        table = table.select(range(n_own))
        for name, cells in self._scorer.in_order(columns).items():
            table = table.append_column(name, cells)
        return table


def _in_file(error: Exception, first_row: int) -> Exception:
    """An error about a chunk, with its rows counted from the start of the file."""
    if not isinstance(error, InputError):
        return error
    parts = (Row(first_row + part.position) if isinstance(part, Row) else part for part in error.args)
    return type(error)(*parts, column=error.column)
