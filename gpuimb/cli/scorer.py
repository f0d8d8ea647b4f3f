"""The columns that `gpuimb predict` adds to some rows of a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpuimb.cli.outputs import check_new_names
from gpuimb.evaluation.capacity import Choices
from gpuimb.io.columns import refuse_problems
from gpuimb.io.names import matching_names
from gpuimb.io.options import ReadOptions
from gpuimb.io.raw import RawTable
from gpuimb.io.streaming import Parsed
from gpuimb.io.trained import TrainedColumns
from gpuimb.models.decisions import Decider
from gpuimb.models.profile import Drift
from gpuimb.models.trained import TrainedModel
from gpuimb.tables import open_table


class Scores(NamedTuple):
    """All that can be said of some rows without seeing the others."""

    columns: dict[str, pa.Array]
    """The probabilities, any expected saving, and any reasons."""
    predicted: np.ndarray
    """Each row's class, by its position."""
    choices: Choices | None
    """None if the class says it all."""


@dataclass(frozen=True)
class Scorer:
    model: TrainedModel
    options: ReadOptions
    prefix: str
    n_reasons: int = 0
    capacity: int | None = None
    per: str | None = None

    @cached_property
    def trained(self) -> TrainedColumns:
        return TrainedColumns.of(self.model, self.model.table.source_format)

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.model, self.capacity is not None)

    @property
    def has_actions(self) -> bool:
        return self.capacity is not None or self.decider.has_other_actions

    @cached_property
    def _names(self) -> list[str]:
        names = [*self._probability_names, "prediction"]
        if self.has_actions and self.decider.has_costs:
            names.append("expected_saving")
        if self.capacity is not None:
            names.append("rank")
        if self.has_actions:
            names.append("action")
        return [*names, *self._reason_names]

    @property
    def new_names(self) -> list[str]:
        return [self.prefix + name for name in self._names]

    @property
    def _probability_names(self) -> list[str]:
        if self.model.positive is not None:
            return ["probability"]
        return [f"probability_{label}" for label in self.model.classes]

    @property
    def _reason_names(self) -> list[str]:
        if not self.n_reasons:
            return []
        from gpuimb.models.explanation.reasons import reason_names

        return reason_names(self.n_reasons, self.model.ensemble)

    def parse(self, raw: RawTable) -> Parsed:
        """The model's columns, and then any others that hold costs."""
        parsed = self.trained.parse(raw, self.options)
        others = [name for name in self._cost_columns(raw).values() if name not in parsed]
        return parsed | self.trained.parse_others(raw, dict.fromkeys(others, "number"), self.options)

    def _cost_columns(self, raw: RawTable) -> dict[str, str]:
        """The file's name for each that it has."""
        wanted = self.decider.cost_columns
        return {name: raw.find(name) for name in wanted if name in raw.names or matching_names(name, raw.names)}

    def reads_costs(self, raw: RawTable) -> bool:
        """Whether the model decides by costs per row, and the file has them."""
        return 0 < len(self._cost_columns(raw)) == len(self.decider.cost_columns)

    def predictors(self, parsed: Parsed) -> Parsed:
        return dict(list(parsed.items())[: len(self.trained.columns)])

    def score(self, raw: RawTable, parsed: Parsed, drift: Drift | None = None) -> Scores:
        check_new_names(raw.names, self.new_names, raw.path, "--prefix")
        rows = self.trained.table(self.predictors(parsed))
        probabilities = self.model.probabilities(rows, drift)
        costs = {name: parsed[own].values for name, own in self._cost_columns(raw).items()}
        table = open_table(pa.table(costs) if costs else rows, allow_no_rows=True)
        columns = dict(zip(self._probability_names, map(pa.array, probabilities.T), strict=True))
        choices = self.decider.choices(probabilities, table) if self.has_actions else None
        if choices is not None and self.decider.has_costs:
            columns["expected_saving"] = pa.array(choices.saving)
        if self.n_reasons:
            from gpuimb.models.explanation.reasons import give_reasons

            reasons = give_reasons(self.model, self.model.read(rows, warn=False), self.n_reasons, None, table)
            columns |= zip(self._reason_names, reasons, strict=True)
        return Scores(columns, self.decider.predicted(probabilities, table), choices)

    def decision_columns(
        self, predicted: np.ndarray, actions: np.ndarray | None, rank: np.ndarray | None, as_text: bool
    ) -> dict[str, pa.Array]:
        """The prediction, and any rank and action. As text, labels are written as they were in training."""
        labels = pa.array(self.model.classes)
        if as_text and self.trained.source.labels:
            labels = pa.array(self.trained.source.write_labels(self.model.classes.tolist()))
        columns = {"prediction": _labelled(predicted, labels, as_text)}
        if rank is not None:
            columns["rank"] = pa.array(rank)
        if actions is not None:
            columns["action"] = _labelled(actions, pa.array(self.decider.action_names), as_text)
        return columns

    def in_order(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """All the new columns, under the names that they are written with."""
        return {self.prefix + name: columns[name] for name in self._names}

    def score_partition(self, part: Any, folder: Path) -> Any:
        """A partition of a Dask frame, with the new columns."""
        import pandas as pd

        raw = RawTable(folder, pa.Table.from_pandas(part, preserve_index=False), is_text=False)
        parsed = self.parse(raw)
        refuse_problems(parsed)
        columns, predicted, choices = self.score(raw, parsed)
        actions = None if choices is None else choices.with_place
        columns = self.in_order(columns | self.decision_columns(predicted, actions, None, as_text=False))
        return part.assign(**{name: pd.arrays.ArrowExtensionArray(cells) for name, cells in columns.items()})


def _labelled(codes: np.ndarray, labels: pa.Array, as_text: bool) -> pa.Array:
    """Text is quickest to write from codes."""
    if as_text and labels.type == pa.string():
        return pa.DictionaryArray.from_arrays(codes.astype(np.int32), labels)
    return labels.take(codes)
