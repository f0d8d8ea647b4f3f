"""Columns that would make a comparison lie: identifiers, and those that give the answer away."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from gpuimb.backends import backend_of, to_host
from gpuimb.evaluation import sweep
from gpuimb.models.features import FEW_LEVELS
from gpuimb.tables import Encoded, Table

LEAK_AUC = 0.98
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row|unnamed: 0)$)|[a-z](Id|ID)$")
_SAMPLE = 5_000
_TELLING_GAPS = 20


def is_identifier(table: Table, name: Hashable) -> bool:
    """Whether a column names its rows rather than describes them. The target plays no part in this."""
    j, xp = table.position(name), table.backend.xp
    storage, called_so = table.storage(j), bool(_ID_NAME.search(str(name)))
    if storage == "number":
        values, missing, _, _ = table.numbers(j)
        values = values[values == values] if missing is None else values[~missing]
        if not len(values) or (values.dtype.kind == "f" and not bool((values == xp.floor(values)).all())):
            return False
        # Distinct whole numbers may be amounts. Those that count the rows off are not.
        span = float(values.max()) - float(values.min())
        if not (called_so or len(values) / 2 <= span < 2 * len(values)):
            return False
    elif storage != "text":
        return False
    codes = table.factors(j).codes
    counts = xp.bincount(codes.astype(np.int64) + 1)[1:]
    distinct, present = int(xp.count_nonzero(counts)), int(counts.sum())
    share = 0.1 if called_so else 0.9 if storage == "text" else 0.99
    return distinct > FEW_LEVELS and distinct >= share * present


def find_leaks(encoded: Encoded, names: Sequence[Hashable], truth: np.ndarray, seed: int) -> list[str]:
    """A note for each column that alone tells the classes apart, judged on a sample of each class."""
    random = np.random.default_rng(seed)
    rows = np.concatenate([random.permutation(np.flatnonzero(truth == side))[:_SAMPLE] for side in (True, False)])
    sample = to_host(encoded.values[backend_of(encoded.values).asarray(rows)])
    truth, notes = truth[rows], []
    for name, column, values in zip(names, encoded.schema.measured, sample.T, strict=True):
        gaps = np.isnan(values)
        auc = _held_out_auc(values, truth, ordered=column.kind not in ("nominal", "asymmetric"))
        if auc >= LEAK_AUC:
            found = f"alone it predicts the target almost perfectly (ROC AUC {auc:.3f})"
        elif gaps.sum() >= _TELLING_GAPS and truth[gaps].all():
            found = f"it is missing in {gaps[truth].mean():.0%} of the positive rows, and in hardly any others"
        else:
            continue
        notes.append(
            f"Column {name!r} is a likely leak: {found}. If it is not known when the prediction is needed, "
            "drop it and run again."
        )
    return notes


def _held_out_auc(values: np.ndarray, truth: np.ndarray, ordered: bool) -> float:
    """The AUC of the column's order, or of each level's or bin's rate in the other half of the rows."""
    gaps, best = np.isnan(values), 0.5
    if ordered and not gaps.all():
        if not gaps.any():
            best = 0.5 + abs(sweep(truth, values, True, warn=False).roc_auc - 0.5)
        sides = [np.sort(values[~gaps & (truth == side)]) for side in (True, False)]
        edges = np.unique(np.concatenate([side[:: max(5, len(side) // 16)] for side in sides]))
        values = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    codes, half = np.where(gaps, 0, values + 1).astype(np.int64), np.arange(len(values)) % 2
    rates = np.empty(len(values))
    for own in (half == 0, half == 1):
        hits, rows = (np.bincount(codes[~own], w, minlength=codes.max() + 1) for w in (truth[~own], None))
        rates[own] = ((hits + truth.mean()) / (rows + 1))[codes[own]]
    return max(best, sweep(truth, rates, True, warn=False).roc_auc)
