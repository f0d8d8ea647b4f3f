"""Slow, plain versions of the definitions, and the inputs that they are compared on."""

from math import inf, nan, sqrt
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

DATA = Path(__file__).parent / "data"


def read(name):
    return np.genfromtxt(DATA / name, delimiter=",", names=True)


@st.composite
def samples(draw, weighted=None):
    """Labels, scores and weights or None: both classes, many ties or none, some weights zero."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(4, 40))
    y = rng.random(n) < draw(st.sampled_from([0.1, 0.5, 0.8]))
    y[:4] = True, False, True, False
    score = (rng.normal(size=n) + y * draw(st.sampled_from([-1, 0, 1, 5]))).round(draw(st.sampled_from([0, 1, 9])))
    weights = None
    if draw(st.booleans()) if weighted is None else weighted:
        weights = rng.integers(0, 9, n) / 4
        weights[:4] += 0.25
    return y, score.astype(draw(st.sampled_from([np.float32, np.float64]))), weights


def on(backend, *arrays):
    return [None if array is None else backend.asarray(array) for array in arrays]


def candidates(score, weights=None):
    kept = score if weights is None else score[weights > 0]
    return [inf, *sorted(set(kept.tolist()), reverse=True)]


def cells(y, flagged, weights=None):
    w = np.ones(len(y)) if weights is None else weights
    masks = {"tp": y & flagged, "fp": ~y & flagged, "tn": ~y & ~flagged, "fn": y & ~flagged}
    return {name: float(w[mask].sum()) for name, mask in masks.items()}


def over(a, b):
    return a / b if b else nan


def measures(tp, fp, tn, fn):
    n, recall, specificity = tp + fp + tn + fn, tp / (tp + fn), tn / (tn + fp)
    spread = sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return {
        "flagged": tp + fp,
        "errors": fp + fn,
        "prevalence": (tp + fn) / n,
        "share_flagged": (tp + fp) / n,
        "recall": recall,
        "specificity": specificity,
        "fpr": 1 - specificity,
        "fnr": 1 - recall,
        "precision": over(tp, tp + fp),
        "npv": over(tn, tn + fn),
        "lr_plus": over(recall, 1 - specificity),
        "lr_minus": over(1 - recall, specificity),
        "accuracy": (tp + tn) / n,
        "error_rate": (fp + fn) / n,
        "balanced_accuracy": (recall + specificity) / 2,
        "cba": (tp / max(tp + fn, tp + fp) + tn / max(tn + fp, tn + fn)) / 2,
        "mcc": (tp * tn - fp * fn) / spread if spread else 0.0,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "f2": 5 * tp / (5 * tp + fp + 4 * fn),
        "g_mean": sqrt(recall * specificity),
        "youden": recall + specificity - 1,
        "ks": abs(recall + specificity - 1),
        "top_left": sqrt((1 - recall) ** 2 + (1 - specificity) ** 2),
        "lift": over(tp, tp + fp) * n / (tp + fn),
    }


def outcome(y, score, threshold, weights=None):
    counts = cells(y, score.astype(float) >= threshold, weights)
    return counts | measures(**counts)


def total_cost(y, flagged, weights, tp, fp, tn, fn, prevalence=None):
    w = np.ones(len(y)) if weights is None else weights
    if prevalence is not None:
        w = w * w.sum() * np.where(y, prevalence / w[y].sum(), (1 - prevalence) / w[~y].sum())
    return float((w * np.where(y, np.where(flagged, tp, fn), np.where(flagged, fp, tn))).sum())


def first_best(values):
    """The position of the first greatest value, NaN counting least."""
    values = np.nan_to_num(np.array(values, dtype=float), nan=-1e300, neginf=-inf)
    return int(np.argmax(values >= values.max() - 1e-11))


def delong_variance(y, weights, score, minus=None):
    """From the matrix of all pairs: of one AUC, or of its difference from another's."""
    w = np.ones(len(y)) if weights is None else weights

    def wins(s):
        return (s[y][:, None] > s[~y]) + 0.5 * (s[y][:, None] == s[~y])

    pairs = wins(score) - (0 if minus is None else wins(minus))
    variance = 0
    for placements, own in ((pairs @ w[~y] / w[~y].sum(), w[y]), (w[y] @ pairs / w[y].sum(), w[~y])):
        spread = np.average((placements - np.average(placements, weights=own)) ** 2, weights=own)
        variance += spread / (own.sum() ** 2 / (own**2).sum() - 1)
    return variance
