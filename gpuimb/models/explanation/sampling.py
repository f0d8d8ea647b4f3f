"""Shapley values of any estimator, from its scores alone, along a fixed sample of orders of the columns.

A path starts at a made-up ordinary row, and takes the row's own values one column at a time. Each column is credited
with the change that it makes. The result is exact for a model that adds up a term for each column.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuimb.backends import Array, to_host
from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import slices
from gpuimb.errors import InputError
from gpuimb.models.columns import UntouchedRows
from gpuimb.models.explanation.attribution import Attribution
from gpuimb.models.explanation.frames import as_pandas
from gpuimb.models.fold_model import FoldModel
from gpuimb.models.predictors.base import PROBABILITY_FLOOR, sigmoid
from gpuimb.models.rows import Rows, values_under
from gpuimb.tables import Column, Encoded, Table, open_table

if TYPE_CHECKING:
    import pandas as pd

MAX_PREDICTORS = 2_000
"""The work for each row grows as their square."""
_BATCH_CELLS = 2**21
_FEW_COLUMNS = 16
"""Up to this many, each ordinary row starts two paths, in opposite orders."""

_Mixer = Callable[[np.ndarray, np.ndarray], Rows]
"""Makes rows from the row that each explains, and a position for each cell: among those rows, and then the values."""


class SampledShapley:
    """Its outputs are the model's margins or, where it is not calibrated, the logarithms of its odds."""

    def __init__(self, model: FoldModel, column_values: list[list[Any]], as_margins: bool) -> None:
        self._model = model
        self._column_values = column_values
        self._as_margins = as_margins
        # An estimator with no decision function, such as a forest, may give exact zeros.
        self._floor = 1e-15 if model.uses_decision_function else PROBABILITY_FLOOR
        n_columns = len(column_values)
        if n_columns > MAX_PREDICTORS:
            raise InputError(
                f"This model can be explained only by sampling, whose limit is {MAX_PREDICTORS:,} predictors, and it "
                f"has {n_columns:,}. Trees and linear models have no such limit, outside a pipeline."
            )
        n_starts = len(column_values[0])
        counters = np.arange(n_starts * n_columns).reshape(n_starts, n_columns)
        self._starts = np.argsort(Draws(0).bits(counters), axis=0)  # A Latin hypercube.
        if n_columns <= _FEW_COLUMNS:
            self._starts = np.tile(self._starts, (2, 1))
        # For each path, the step at which each column is taken. Each order is also followed backward.
        forward = np.argsort(Draws(1).bits(counters[: len(self._starts) // 2]), axis=1)
        self._turns = np.concatenate([forward, n_columns - 1 - forward])

    def __call__(self, rows: Rows, scores: Array) -> Attribution:
        """`scores` are the model's own for these rows."""
        n_paths, n_columns = self._turns.shape
        is_untouched = isinstance(self._model.preprocessor, UntouchedRows)
        n_rows = rows.table.n_rows
        own = self._outputs_from(scores)
        mixer = (_mixer_of_tables if is_untouched else _mixer_of_encoded)(self._model, rows, self._column_values)
        totals = np.zeros((n_rows, 1 + n_columns, own.shape[1]))
        # A batch of the pairs of a row and a path, each with all its steps but the last, which is the row itself.
        for batch in slices(n_rows * n_paths, max(1, _BATCH_CELLS // n_columns**2)):
            row, path = np.divmod(np.arange(batch.start, batch.stop), n_paths)
            is_taken = self._turns[path, None, :] < np.arange(n_columns)[:, None]
            positions = np.where(is_taken, row[:, None, None], n_rows + self._starts[path, None, :])
            mixed = mixer(row.repeat(n_columns), positions.reshape(-1, n_columns))
            steps = self._outputs_of_mixed(mixed).reshape(len(row), n_columns, -1)
            changes = np.diff(steps, axis=1, append=own[row, None])
            by_column = np.take_along_axis(changes, self._turns[path, :, None], axis=1)
            np.add.at(totals, row, np.concatenate([steps[:, :1], by_column], axis=1) / n_paths)
        move = rows.table.backend.asarray
        return Attribution(move(totals[:, 0]), move(totals[:, 1:].transpose(2, 0, 1)))

    def _outputs_from(self, scores: Array) -> np.ndarray:
        scores = to_host(scores)
        if self._as_margins:
            return scores
        logs = np.log(scores + self._floor)
        return logs - np.log(1 - scores + self._floor) if scores.shape[1] == 1 else logs

    def _outputs_of_mixed(self, rows: Rows) -> np.ndarray:
        try:
            return self._outputs_from(self._model.scores(rows, self._as_margins))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{type(self._model.estimator).__name__} is explained by scoring rows in which some values are "
                f"replaced by ordinary ones, and it refused those: {error}. A column with no frequent value gets an "
                "empty one, so an encoder must take categories that it has not seen."
            ) from error

    def scores_from(self, outputs: Array) -> Array:
        if self._as_margins:
            return outputs
        if outputs.shape[1] == 1:
            return ((1 + 2 * self._floor) * sigmoid(outputs) - self._floor).clip(0, 1)
        return (np.e**outputs - self._floor).clip(0, 1)


def _mixer_of_encoded(model: FoldModel, rows: Rows, column_values: list[list[Any]]) -> _Mixer:
    schema = model.preprocessor.schema
    assert schema is not None
    cells = np.concatenate([to_host(values_under(schema, rows.encoded)), np.array(column_values, np.float64).T])
    return lambda own, positions: Rows(Encoded(np.take_along_axis(cells, positions, axis=0), schema), _no_table)


def _no_table() -> Table:
    raise AssertionError("Only a pipeline and the features of auto read the table itself.")


def _mixer_of_tables(model: FoldModel, rows: Rows, column_values: list[list[Any]]) -> _Mixer:
    """Columns that are not predictors keep the row's own values."""
    import pandas as pd

    schema = model.preprocessor.schema
    assert schema is not None
    table = rows.table
    frame = as_pandas(table)
    predictors = schema.positions(table)
    found = zip(predictors, schema.measured, column_values, strict=True)
    extended = [_followed_by(frame.iloc[:, j], values, column) for j, column, values in found]
    given = {column.name for column in schema.columns}
    kept = [j for j, name in enumerate(table.names) if name in given or not (schema.named and table.named)]

    def mix(own: np.ndarray, positions: np.ndarray) -> Rows:
        columns = {j: cells.iloc[taken] for j, cells, taken in zip(predictors, extended, positions.T, strict=True)}
        in_order = (columns[j] if j in columns else frame.iloc[own, j] for j in kept)
        mixed = pd.concat([cells.reset_index(drop=True) for cells in in_order], axis=1)
        return Rows.of(open_table(mixed if table.named else mixed.to_numpy()), None)

    return mix


def _followed_by(cells: "pd.Series", values: list[Any], column: Column) -> "pd.Series":
    """A column, and then these values in its own type, unless they would lose by it."""
    import pandas as pd

    added = pd.Series(values, name=cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        new = [value for value in dict.fromkeys(values) if value not in (None, "", *cells.cat.categories)]
        cells = cells.cat.add_categories(new)
        added = added.where(added != "")
    elif column.storage == "time":
        added = _times_like(cells, values)
    elif not _holds(cells.dtype, values, column):
        cells = cells.astype(np.float64)
    elif cells.dtype.kind == "f" and column.storage in ("text", "ordered", "boolean") and cells.isna().all():
        cells = cells.astype(object)
    return pd.concat([cells, added.astype(cells.dtype)])


def _holds(dtype: Any, values: list[Any], column: Column) -> bool:
    """Integers hold no fractions, NumPy's hold no missing values, and decimals do not mix with floats."""
    if dtype.kind not in "biu":
        return dtype.kind != "O" or column.storage != "number"
    return all(not isinstance(dtype, np.dtype) if value is None else value % 1 == 0 for value in values)


def _times_like(cells: "pd.Series", nanoseconds: list[int | None]) -> "pd.Series":
    import pandas as pd

    spans = pd.Series(pd.to_timedelta(nanoseconds), name=cells.name)
    if cells.dtype.kind == "m":
        return spans
    times = spans + pd.Timestamp(0, tz=getattr(cells.dtype, "tz", None))
    held_as = pd.api.types.infer_dtype(cells)
    return getattr(times.dt, held_as) if held_as in ("date", "time") else times
