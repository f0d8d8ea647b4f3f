"""A row's leading contributions, in words."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.backends import to_host
from gpuimb.models.decisions import Decider
from gpuimb.models.explanation.contributions import Contributions, explain_batches, predictor_names, require_schema
from gpuimb.models.fold_ensemble import FoldEnsemble
from gpuimb.models.rows import Rows
from gpuimb.models.trained import TrainedModel
from gpuimb.tables import Table, open_table
from gpuimb.tables.arrow import array_of

_LEAST_CONTRIBUTION = 0.005
"""A smaller one would read as 0%."""
_DIGITS = 6
_MAX_CHARACTERS = 60
_LARGEST_FACTOR = 10**6


def reason_names(n_reasons: int, ensemble: FoldEnsemble) -> list[str]:
    """There are no more reasons than predictors."""
    return [f"reason_{rank + 1}" for rank in range(min(n_reasons, len(predictor_names(ensemble))))]


def give_reasons(model: TrainedModel, rows: Rows, n_reasons: int, target: int | None, costs: Table) -> list[pa.Array]:
    """A column of text for each rank, which is null where a row has no more reasons. `costs` holds any of the rows'."""
    ensemble = model.ensemble
    table = rows.table
    n_reasons = len(reason_names(n_reasons, ensemble))
    columns = np.empty((table.n_rows, n_reasons), np.int64)
    effects = np.empty(columns.shape)
    if not table.n_rows:
        return [pa.nulls(0, pa.string()) for _ in range(n_reasons)]
    is_chosen, subjects = _decisions(model, rows, target, costs)
    for batch, found in explain_batches(model, rows, target):
        columns[batch], effects[batch] = _leading(found, n_reasons, is_chosen[batch])
    columns[abs(effects) < _LEAST_CONTRIBUTION] = -1
    if (columns < 0).all():
        return [pa.nulls(table.n_rows, pa.string()) for _ in range(n_reasons)]

    schema = require_schema(ensemble)
    names = [name if schema.named else f"column {name}" for name in predictor_names(ensemble)]
    positions = schema.positions(table)
    phrases: list[pa.Array] = []
    places = np.zeros(columns.shape, np.int64)
    for j in np.unique(columns[columns >= 0]).tolist():
        chosen, ranks = np.nonzero(columns == j)
        places[chosen, ranks] = sum(len(earlier) for earlier in phrases) + np.arange(len(chosen))
        values = _written(_cells(table, table.names[positions[j]], chosen))
        words = _effect_words(effects[chosen, ranks], subjects.take(chosen))
        phrases.append(_joined(f"{names[j]} is ", values, words))
    every_phrase = pa.concat_arrays(phrases)
    return [every_phrase.take(pa.array(places[:, rank], mask=columns[:, rank] < 0)) for rank in range(n_reasons)]


def _decisions(model: TrainedModel, rows: Rows, target: int | None, costs: Table) -> tuple[np.ndarray, pa.Array]:
    """Whether each row is acted on, or gets the class that is explained; and what its odds are called."""
    probabilities = rows.table.backend.asarray(model.ensemble.probabilities(rows))
    decider = Decider(model)
    if model.positive is not None:
        return to_host(decider.acts_on(probabilities, costs)), pa.repeat("the odds", len(probabilities))
    predicted = to_host(decider.predicted(probabilities, costs))
    explained = predicted if target is None else np.full(len(predicted), target)
    labels = _written(pa.array(map(str, model.classes.tolist())))
    return predicted == explained, _joined("the odds of '", labels, "'").take(explained)


def _leading(found: Contributions, n_reasons: int, is_chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The predictors that raise each row most, or lower one that is below the base and not chosen, and by how much."""
    values = to_host(found.values)
    is_low = (values.sum(axis=1) < 0) & ~is_chosen
    sides = np.where(is_low, -1, 1)[:, None]
    strengths = np.maximum(values * sides, 0)
    columns = np.argsort(-strengths, axis=1, kind="stable")[:, :n_reasons]
    return columns, sides * np.take_along_axis(strengths, columns, axis=1)


def _joined(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _effect_words(effects: np.ndarray, subjects: pa.Array) -> pa.Array:
    """Such as " (raises the odds by 40%)" or " (lowers the odds 3.5-fold)"."""
    factors = np.exp(np.minimum(abs(effects), np.log(_LARGEST_FACTOR)))
    percents = np.rint(100 * np.where(effects > 0, factors - 1, 1 - 1 / factors))
    folds = np.where(factors < 10, factors.round(1), factors.round())
    sizes = pc.if_else(
        factors < 2,
        _joined("by ", pa.array(percents).cast("string"), "%"),
        _joined(pa.array(folds).cast("string"), "-fold"),
    )
    return _joined(pc.if_else(effects > 0, " (raises ", " (lowers "), subjects, " ", sizes, ")")


def _cells(table: Table, name: Hashable, chosen: np.ndarray) -> pa.Array:
    """Some cells of a column, on the host."""
    vector = open_table(open_table(table.select([name])).take(chosen))
    cells = vector.column(vector.names[0])
    try:
        found = array_of(cells)
    except (pa.ArrowException, OverflowError):  # Objects of several types.
        found = pa.array(cells.astype("string"))
    found = found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found
    return found.dictionary_decode() if pa.types.is_dictionary(found.type) else found


def _written(cells: pa.Array) -> pa.Array:
    """Short enough to read, and on one line."""
    if pa.types.is_floating(cells.type):
        return _rounded(cells).cast("string").fill_null("missing")
    if pa.types.is_duration(cells.type) or pa.types.is_binary(cells.type) or isinstance(cells.type, pa.ExtensionType):
        cells = pa.array(cells.to_pandas().astype("string"))
    text = cells.cast("string")
    if pa.types.is_temporal(cells.type):
        text = pc.replace_substring_regex(text, r"\.0+(\D|$)", r"\1")
        text = pc.replace_substring_regex(text, " 00:00:00$", "")
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"[\s\pZ\pC]+", " "))
    shortened = _joined(pc.utf8_slice_codeunits(text, 0, _MAX_CHARACTERS), "...")
    text = pc.if_else(pc.greater(pc.utf8_length(text), _MAX_CHARACTERS), shortened, text)
    return pc.if_else(pc.equal(text, ""), "empty", text).fill_null("missing")


def _rounded(cells: pa.Array) -> pa.Array:
    """To six significant digits, but never to fewer than two places. NaN becomes null."""
    values = cells.to_numpy(zero_copy_only=False)
    exact = values.astype(np.float64)
    is_ordinary = (abs(exact) > 1e-15) & (abs(exact) < 1e13)
    ordinary = np.where(is_ordinary, exact, 1)
    scales = 10 ** np.maximum(2, _DIGITS - 1 - np.floor(np.log10(abs(ordinary))))
    rounded = np.where(is_ordinary, np.rint(ordinary * scales) / scales, exact)
    return pa.array(rounded.astype(np.promote_types(values.dtype, np.float32)), from_pandas=True)
