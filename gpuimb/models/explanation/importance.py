"""Permutation importance: how much worse the model does on held-out rows when one column is shuffled among them."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuimb.backends import to_host
from gpuimb.backends.draws import Draws
from gpuimb.evaluation.influence import INFLUENCED_MEASURES, Influenced, mean_of
from gpuimb.models.columns import UntouchedRows
from gpuimb.models.explanation.contributions import predictor_names, require_schema
from gpuimb.models.fold_ensemble import FoldEnsemble
from gpuimb.models.predictors.base import every_class
from gpuimb.models.rows import Rows, open_like
from gpuimb.tables import Encoded, Table
from gpuimb.tables.table import Copied

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 50_000
_MAX_SHUFFLES = 5


class HeldOut(NamedTuple):
    """Rows that the model has not learned from. All but `rows` are on the host."""

    rows: Rows
    codes: np.ndarray
    """Each row's column of scores: of two classes, 1 is the positive."""
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None


def permutation_importance(
    ensemble: FoldEnsemble,
    held: HeldOut,
    measure: str = "average_precision",
    alpha: float = 0.05,
    max_rows: int = MAX_ROWS,
    seed: int = 0,
) -> "pd.DataFrame":
    """A row for each predictor, the most important first. About `max_rows` rows are scored for each, at most."""
    import pandas as pd

    names = predictor_names(ensemble)
    draws = Draws.seeded(seed)
    probabilities = _probabilities(ensemble, held.rows)
    weights = np.ones(len(held.codes)) if held.weights is None else held.weights
    usable = np.flatnonzero(weights > 0)
    chances = _chances(probabilities[usable], held.codes[usable], weights[usable], max_rows)
    is_chosen = draws.steps(usable) < chances
    chosen = usable[is_chosen]
    n_shuffles = int(np.clip(max_rows // len(chosen), 1, _MAX_SHUFFLES))
    donors = [_donors(usable, weights[usable], draws.fork(shuffle))[is_chosen] for shuffle in range(n_shuffles)]
    codes = held.codes[chosen]
    weights = weights[chosen] / chances[is_chosen]
    groups = None if held.groups is None else held.groups[chosen]

    measured = INFLUENCED_MEASURES[measure]
    before = measured(probabilities[chosen], codes, weights)
    both = held.rows.take(np.concatenate([np.tile(chosen, n_shuffles), *donors]))
    found = []
    for j in range(len(names)):
        shuffled = _probabilities(ensemble, _mixed(ensemble, both, n_shuffles * len(chosen), j))
        afters = [measured(own, codes, weights) for own in np.split(shuffled, n_shuffles)]
        loss = mean_of([Influenced(before.value - own.value, before.influences - own.influences) for own in afters])
        found.append((loss.value, *loss.interval(alpha, groups)))
    table = pd.DataFrame(found, columns=["importance", "low", "high"])
    table.insert(0, "column", pd.Series(names))
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _probabilities(ensemble: FoldEnsemble, rows: Rows) -> np.ndarray:
    return every_class(to_host(ensemble.probabilities(rows)))


def _chances(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Each row's chance of being scored. Small classes are kept whole, and large ones favour their doubtful rows."""
    if len(codes) <= most:
        return np.ones(len(codes))
    counts = np.bincount(codes)
    ranked = np.sort(counts)
    cap = ((most - np.cumsum(ranked) + ranked) // np.arange(len(ranked), 0, -1)).max()
    doubts = np.sqrt(np.maximum(1 - probabilities[np.arange(len(codes)), codes], 1e-12))
    chances = np.ones(len(codes))
    for code in np.flatnonzero(counts > cap):
        members = codes == code
        # Half is spread evenly, as a shuffle can lift any row to the top.
        appeal = weights[members] * (doubts[members] + doubts[members].mean())
        chances[members] = np.minimum(cap * appeal / appeal.sum(), 1)
    return chances


def _donors(rows: np.ndarray, weights: np.ndarray, draws: Draws) -> np.ndarray:
    """The rows shuffled, each as often as its weight calls for."""
    places = (np.argsort(draws.bits(rows)) + 0.5) * weights.mean()
    return rows[np.searchsorted(np.cumsum(weights), places).clip(max=len(rows) - 1)]


def _mixed(ensemble: FoldEnsemble, both: Rows, n_rows: int, j: int) -> Rows:
    """The first `n_rows` rows, with the next as many rows' cells of predictor `j`."""
    schema = require_schema(ensemble)

    def build() -> Table:
        table = both.table
        shuffled = schema.positions(table)[j]
        own = table.backend.xp.arange(n_rows)
        return open_like(table.extend(own[:0], 0, lambda k: Copied(own + n_rows if k == shuffled else own)), table)

    if not both.is_encoded or isinstance(ensemble.models[0].preprocessor, UntouchedRows):
        return Rows(None, build)
    values = both.encoded.values[:n_rows].copy()
    values[:, j] = both.encoded.values[n_rows:, j]
    return Rows(Encoded(values, both.encoded.schema), build)
