"""Score a file with a trained model, a chunk at a time, into another file."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuimb.backends.threads import read_ahead
from gpuimb.cli.outputs import check_new_names
from gpuimb.errors import InputError, Row
from gpuimb.io.chunks import read_chunks
from gpuimb.io.columns import refuse_problems
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawFile, RawTable
from gpuimb.io.schema import parse_carried
from gpuimb.io.streaming import ChunkParser, Parsed
from gpuimb.io.trained import TrainedColumns
from gpuimb.io.writing import TableFile, TableWriter, is_text_name
from gpuimb.models.profile import Drift
from gpuimb.models.trained import TrainedModel


@dataclass(frozen=True)
class Scorer:
    model: TrainedModel
    options: ReadOptions
    prefix: str
    n_reasons: int = 0

    @cached_property
    def trained(self) -> TrainedColumns:
        return TrainedColumns.of(self.model, self.model.table.source_format)

    @property
    def new_names(self) -> list[str]:
        """The probabilities, the prediction, and then any reasons."""
        names = [f"probability_{label}" for label in self.model.classes]
        if self.model.threshold is not None:
            names = ["probability"]
        return [self.prefix + name for name in (*names, "prediction", *self._reason_names)]

    @property
    def _reason_names(self) -> list[str]:
        if not self.n_reasons:
            return []
        from gpuimb.models.explanation.reasons import reason_names

        return reason_names(self.n_reasons, self.model.ensemble)

    def reasons(self, parsed: Parsed) -> list[pa.Array]:
        if not self.n_reasons:
            return []
        from gpuimb.models.explanation.reasons import give_reasons

        return give_reasons(self.model, self.model.read(self.trained.table(parsed), warn=False), self.n_reasons, None)

    def score(self, parsed: Parsed, drift: Drift | None = None) -> tuple[list[pa.Array], np.ndarray]:
        """The columns of probabilities, and each row's predicted class by its position."""
        probabilities = self.model.probabilities(self.trained.table(parsed), drift)
        if self.model.threshold is None:
            predicted = probabilities.argmax(axis=1)
        else:
            predicted = (probabilities[:, 0] >= self.model.threshold) == bool(self.model.positive)
        return [pa.array(column) for column in probabilities.T], predicted.astype(np.int32)

    def score_partition(self, part: Any, folder: Path) -> Any:
        """A partition of a Dask frame, with the new columns."""
        import pandas as pd

        raw = RawTable(folder, pa.Table.from_pandas(part, preserve_index=False), is_text=False)
        parsed = self.trained.parse(raw, self.options)
        refuse_problems(parsed)
        check_new_names(raw.names, self.new_names, folder, "--prefix")
        probabilities, predicted = self.score(parsed)
        predictions = pa.array(self.model.classes).take(predicted)
        columns = map(pd.arrays.ArrowExtensionArray, [*probabilities, predictions, *self.reasons(parsed)])
        return part.assign(**dict(zip(self.new_names, columns, strict=True)))


class Outcome(NamedTuple):
    last_chunk: RawTable
    parsed: Parsed
    """The model's columns, as they were read in the whole file."""
    predicted: np.ndarray
    """How many rows were predicted to be of each class."""
    escaped: list[str]


def score_file(scorer: Scorer, file: RawFile, out: Path) -> Outcome:
    """Write the file's rows with their scores, whole or not at all, and warn of how they differ from training."""

    def parse(chunk: RawTable) -> Parsed:
        parsed = scorer.trained.parse(chunk, scorer.options)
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


class _Pass:
    """One pass over the file. Reading, parsing, scoring and writing each have a thread."""

    def __init__(self, scorer: Scorer, parser: ChunkParser, out: Path) -> None:
        self._scorer = scorer
        self._parser = parser
        self._out = out
        self._drift = Drift(scorer.trained.schema, scorer.model.table.profiles)
        self._predicted = np.zeros(len(scorer.model.classes), np.int64)
        self._failure: Exception | None = None

    def run(self, file: RawFile) -> Outcome:
        with ExitStack() as stack:
            chunks = stack.enter_context(read_ahead(stack.enter_context(closing(read_chunks(file)))))
            parsed = stack.enter_context(read_ahead((chunk, self._parser.parse(chunk)) for chunk in chunks))
            scored = stack.enter_context(read_ahead(self._scored(parsed)))
            output = None
            for chunk, table in scored:
                output = output or stack.enter_context(TableFile(self._out, chunk))
                if table is not None:
                    output.append(table)
            if self._parser.is_revised:
                raise _ReadAgainError
            refuse_problems(self._parser.whole)
            if self._failure is not None:
                raise self._failure
            self._drift.warn()
        assert output is not None
        return Outcome(chunk, self._trained_only(self._parser.whole), self._predicted, output.escaped)

    def _trained_only(self, parsed: Parsed) -> Parsed:
        return dict(list(parsed.items())[: len(self._scorer.trained.columns)])

    def _scored(self, chunks: Iterator[tuple[RawTable, Parsed]]) -> Iterator[tuple[RawTable, pa.Table | None]]:
        """Once the output is in doubt, the chunks are only parsed: a later one may settle it, or add to the error."""
        for chunk, parsed in chunks:
            table = None
            if not (self._parser.is_revised or self._failure or any(column.problem for column in parsed.values())):
                try:
                    table = self._with_scores(chunk, parsed)
                except (ValueError, TypeError) as error:
                    self._failure = _in_file(error, chunk.first_row)
            yield chunk, table

    def _with_scores(self, chunk: RawTable, parsed: Parsed) -> pa.Table:
        scorer = self._scorer
        probabilities, predicted = scorer.score(self._trained_only(parsed), self._drift)
        check_new_names(chunk.names, scorer.new_names, chunk.path, "--prefix")
        self._predicted += np.bincount(predicted, minlength=len(self._predicted))
        writer = TableWriter(chunk, parsed, self._out, scorer.options)
        labels = pa.array(scorer.model.classes)
        if writer.as_text and scorer.trained.source.labels:
            labels = pa.array(scorer.trained.source.write_labels(scorer.model.classes.tolist()))
        as_codes = writer.as_text and labels.type == pa.string()
        predictions = pa.DictionaryArray.from_arrays(predicted, labels) if as_codes else labels.take(predicted)
        reasons = scorer.reasons(self._trained_only(parsed))
        writer.add(dict(zip(scorer.new_names, [*probabilities, predictions, *reasons], strict=True)))
        return writer.table


def _in_file(error: Exception, first_row: int) -> Exception:
    """An error about a chunk, with its rows counted from the start of the file."""
    if not isinstance(error, InputError):
        return error
    parts = (Row(first_row + part.position) if isinstance(part, Row) else part for part in error.args)
    return type(error)(*parts, column=error.column)
