"""Columns that would make a comparison lie: identifiers, and those that give the answer away."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import host_generator
from gpuimb.evaluation import sweep
from gpuimb.models.categories import FEW_LEVELS
from gpuimb.models.features import is_nominal
from gpuimb.tables import Encoded, Table

LEAK_AUC = 0.98
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|nbr)$|^id[\W_]|^(index|row|unnamed: 0)$)|[a-z](Id|ID)$")
_PERSON = "customer|cust|client|patient|user|member|person|subject|account|acct|card|policy|borrower|employee|household"
_PERSON_NAME = re.compile(rf"^(({_PERSON})[\W_]?(id|no|nr|nbr|num|number|key|code|ref|hash)?|mrn)$", re.IGNORECASE)
_CATEGORY_LEVELS = 100
"""A column such as shop_id with no more values than this, and many rows to each, is a category."""
_SAMPLE = 5_000
_MIN_MISSING = 20
_MIN_FLAGGED = 5
_PERMUTATIONS = 199


def is_identifier(table: Table, name: Hashable) -> bool:
    """Whether a column names its rows, or whose they are, rather than describes them. The target plays no part."""
    j, xp = table.position(name), table.backend.xp
    storage, named_so = table.storage(j), has_identifier_name(name)
    if storage == "number":
        values, missing, _, _ = table.numbers(j)
        values = values[values == values] if missing is None else values[~missing]
        if not len(values) or (values.dtype.kind == "f" and not bool((values == xp.floor(values)).all())):
            return False
        # Distinct whole numbers may be amounts. Those that count the rows off are not.
        span = float(values.max()) - float(values.min())
        if not (named_so or len(values) / 2 <= span < 2 * len(values)):
            return False
    elif storage != "text":
        return False
    counts = xp.bincount(table.factors(j).codes.astype(np.int64) + 1)[1:]
    distinct, present = int(xp.count_nonzero(counts)), int(counts.sum())
    if distinct <= FEW_LEVELS:
        return False
    if named_so:
        return distinct > _CATEGORY_LEVELS or distinct >= present / 10 or bool(_PERSON_NAME.match(str(name)))
    return distinct >= (0.9 if storage == "text" else 0.99) * present


def has_identifier_name(name: Hashable) -> bool:
    return bool(_ID_NAME.search(str(name)) or _PERSON_NAME.match(str(name)))


def labels_cluster(groups: np.ndarray, truth: np.ndarray, seed: int) -> bool:
    """Whether positives share a group more often than they would at random: a permutation test at the 1% level."""
    if groups.max() + 1 == len(groups):
        return False
    random, positives = host_generator(seed), np.flatnonzero(truth)
    size = min(len(positives), _SAMPLE * 4)

    def pairs(rows: np.ndarray) -> int:
        return int((np.unique(groups[rows], return_counts=True)[1] ** 2).sum())

    observed, as_many = pairs(random.choice(positives, size, replace=False)), 0
    for _ in range(_PERMUTATIONS):
        as_many += pairs(random.choice(len(groups), size, replace=False)) >= observed
        if as_many > 1:
            return False
    return True


def find_leaks(encoded: Encoded, names: Sequence[Hashable], truth: np.ndarray, seed: int) -> list[str]:
    """A note for each column that alone tells the classes apart, judged on a sample of each class."""
    random, backend = host_generator(seed), backend_of(encoded.values)
    rows = np.concatenate([random.permutation(np.flatnonzero(truth == side))[:_SAMPLE] for side in (True, False)])
    sample, sampled_truth = to_host(encoded.values[backend.asarray(rows)]), truth[rows]
    positive, notes = backend.asarray(truth), []
    for j, (name, column, values) in enumerate(zip(names, encoded.schema.measured, sample.T, strict=True)):
        missing = np.isnan(values)
        auc = _held_out_auc(values, sampled_truth, ordered=not is_nominal(column))
        if auc >= LEAK_AUC:
            found = f"alone it predicts the target almost perfectly (ROC AUC {auc:.3f})"
        elif missing.sum() >= _MIN_MISSING and sampled_truth[missing].all():
            found = (
                f"it is missing in {missing[sampled_truth].mean():.0%} of the positive rows, and in hardly any others"
            )
        elif share := _flag_on_positives(encoded.values[:, j], positive, values, sampled_truth):
            found = f"in {share:.0%} of the positive rows it has a value that hardly any other row has"
        else:
            continue
        notes.append(
            f"Column {name!r} is a likely leak: {found}. If it is not known when the prediction is needed, "
            "drop it and run again."
        )
    return notes


def _flag_on_positives(column: Array, positive: Array, sample: np.ndarray, sampled_truth: np.ndarray) -> float:
    """The share of positives on which a flag is set, if it is set on hardly any other row; or else 0.

    A flag is one value of a column with few, or any departure from the one value that the negatives have.
    """
    # Missing values count as one more value.
    sample = np.nan_to_num(sample, nan=np.inf)
    usual = np.unique(sample[~sampled_truth])
    unusual, counts = np.unique(sample[sampled_truth & ~np.isin(sample, usual)], return_counts=True)
    if counts.sum() < _MIN_FLAGGED or len(usual) > FEW_LEVELS:
        return 0.0
    xp = backend_of(column).xp
    column = xp.where(xp.isnan(column), np.inf, column)
    flagged = column != float(usual[0]) if len(usual) == 1 else column == float(unusual[counts.argmax()])
    hits, n_flagged, n_positive = int((flagged & positive).sum()), int(flagged.sum()), int(positive.sum())
    by_chance = (n_positive / len(column)) ** hits
    telling = hits >= max(_MIN_FLAGGED, 0.01 * n_positive, 0.99 * n_flagged) and by_chance < 1e-5
    return hits / n_positive if telling else 0.0


def _held_out_auc(values: np.ndarray, truth: np.ndarray, ordered: bool) -> float:
    """The AUC of the column's order, or of each level's or bin's rate in the other half of the rows."""
    missing = np.isnan(values)
    best = 0.5
    if ordered and not missing.all():
        if not missing.any():
            best = 0.5 + abs(sweep(truth, values, True, warn=False).roc_auc - 0.5)
        sides = [np.sort(values[~missing & (truth == side)]) for side in (True, False)]
        edges = np.unique(np.concatenate([side[:: max(5, len(side) // 16)] for side in sides]))
        values = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    codes = np.where(missing, 0, values + 1).astype(np.int64)
    half = np.arange(len(values)) % 2
    rates = np.empty(len(values))
    for own in (half == 0, half == 1):
        hits, rows = (np.bincount(codes[~own], w, minlength=codes.max() + 1) for w in (truth[~own], None))
        rates[own] = ((hits + truth.mean()) / (rows + 1))[codes[own]]
    return max(best, sweep(truth, rates, True, warn=False).roc_auc)
