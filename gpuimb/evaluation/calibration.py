"""Whether scores can be read as probabilities."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from gpuimb.backends import Array
from gpuimb.evaluation.intervals import critical_value
from gpuimb.evaluation.measures import PRECISION, Counts, ratio
from gpuimb.evaluation.proportions import measure_interval
from gpuimb.evaluation.ranking import SortedScores, score_range

if TYPE_CHECKING:
    import pandas as pd


def _check_probabilities(*sides: SortedScores) -> None:
    low, high = score_range(*sides)
    if low < 0 or high > 1:
        raise ValueError(f"Calibration needs probabilities, but the scores run from {low:g} to {high:g}.")


def brier_score(positives: SortedScores, negatives: SortedScores) -> float:
    """The mean squared difference between probability and outcome."""
    _check_probabilities(positives, negatives)

    def squared_error(side: SortedScores, outcome: int) -> float:
        errors = (side.values.astype(np.float64) - outcome) ** 2
        return float((errors if side.weights is None else errors * side.weights).sum())

    return ratio(squared_error(positives, 1) + squared_error(negatives, 0), positives.total + negatives.total)


def calibration_table(
    positives: SortedScores, negatives: SortedScores, bins: int, strategy: str, alpha: float
) -> "pd.DataFrame":
    """The mean score and the share of positives in each bin that holds a row. A bin includes its upper edge."""
    import pandas as pd

    _check_probabilities(positives, negatives)
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= 10_000:
        raise ValueError(f"bins must be a whole number from 1 to 10,000, not {bins!r}.")
    if strategy not in ("quantile", "uniform"):
        raise ValueError(f"strategy must be 'quantile' or 'uniform', not {strategy!r}.")
    backend = positives.backend
    sides = (positives, negatives)
    xp = backend.xp
    edges = np.linspace(0, 1, bins + 1)
    if strategy == "quantile" and positives.total + negatives.total:
        edges = _quantiles(positives, negatives, edges)

    def sums(side: SortedScores, terms: Array | None) -> np.ndarray:
        """Per bin: the number of rows, or the sum of a term per row."""
        inner = backend.to_host(xp.searchsorted(side.values.astype(np.float64), backend.asarray(edges[1:-1]), "right"))
        cuts = [0, *inner.tolist(), len(side.values)]
        if terms is None:
            return np.diff(cuts)
        return backend.to_host(xp.stack([terms[a:b].sum(dtype=np.float64) for a, b in pairwise(cuts)]))

    def counts(power: int) -> Counts:
        tp, fp = (sums(side, None if side.weights is None else side.weights**power) for side in sides)
        return Counts(tp, fp, tp.sum(), fp.sum())

    within = counts(1)
    rows = within.tp + within.fp
    score = sum(sums(side, side.values if side.weights is None else side.values * side.weights) for side in sides)
    low, high = measure_interval(
        PRECISION, within, None if positives.weights is None else counts(2), critical_value(alpha)
    )
    columns = {"score_low": edges[:-1], "score_high": edges[1:], "rows": rows, "positives": within.tp}
    columns |= {"predicted": ratio(score, rows), "observed": PRECISION(within), "observed_low": low}
    return pd.DataFrame(columns | {"observed_high": high})[rows > 0].reset_index(drop=True)


def _quantiles(positives: SortedScores, negatives: SortedScores, shares: np.ndarray) -> np.ndarray:
    """For each share, the lowest score with at least that share of all weight at or below it."""
    backend = positives.backend
    sides = (positives, negatives)
    xp = backend.xp
    total = positives.total + negatives.total
    scores = xp.sort(xp.concatenate([side.values for side in sides]))
    allowed = backend.asarray(total * (1 - shares + 1e-12))
    low, high = xp.zeros(len(shares), np.int64), xp.full(len(shares), len(scores) - 1, np.int64)
    for _ in range(len(scores).bit_length()):
        middle = (low + high) // 2
        enough = positives.tally(scores[middle]).above + negatives.tally(scores[middle]).above <= allowed
        low, high = xp.where(enough, low, middle + 1), xp.where(enough, middle, high)
    return backend.to_host(scores[high]).astype(np.float64)
