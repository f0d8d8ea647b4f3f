"""The ensembles' definitions, over rows that are a matrix already."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from math import pi, tan
from typing import Any

import numpy as np

from gpuimb.backends.draws import Draws
from gpuimb.models.balanced.boosting import Boosted, boost
from gpuimb.models.balanced.members import Member, fit_member, member_probabilities, predicted_codes
from gpuimb.models.balanced.training import TrainingRows, Undersampling
from gpuimb.models.balanced.trees import is_tree

_LEAST_HARDNESS = 1e-12


def undersampled_member(template: Any, data: TrainingRows, sampling: Undersampling, seed: int) -> Member:
    """One tree of Chen, Liaw and Breiman's balanced forest, or one booster of Liu, Wu and Zhou's EasyEnsemble."""
    rows = sampling.rows(data, seed)
    return Member(fit_member(template, data.take(rows), seed), seed, rows)


def _in_float32(template: Any, data: TrainingRows) -> TrainingRows:
    """Trees read float32, so rows that every round will score are converted once."""
    is_dense = is_tree(template) and isinstance(data.X, np.ndarray)
    return replace(data, X=np.ascontiguousarray(data.X, np.float32)) if is_dense else data


def rusboost(
    template: Any,
    data: TrainingRows,
    sampling: Undersampling,
    seeds: list[int],
    learning_rate: float,
    balanced_error: bool = False,
) -> Boosted:
    """Seiffert and others' RUSBoost: each round learns from an undersample, and is judged on every row.

    With `balanced_error`, the classes count alike in that judgement, as they do in the sample. Without it, a round on a
    very rare class is soon no better than chance, which ends the boosting.
    """
    data = _in_float32(template, data)
    scales = np.bincount(data.y) if balanced_error else np.ones(data.n_classes)

    def fit_round(weights: np.ndarray, seed: int) -> tuple[Member, np.ndarray]:
        rows = sampling.rows(data, seed)
        estimator = fit_member(template, replace(data.take(rows), weights=weights[rows] * scales[data.y[rows]]), seed)
        return Member(estimator, seed, rows), predicted_codes(estimator, data.X)

    weights = (1 if data.weights is None else data.weights) / scales[data.y]
    return boost(fit_round, data.y, data.n_classes, weights, seeds, learning_rate)


def self_paced(
    template: Any, data: TrainingRows, sampling: Undersampling, seeds: list[int], n_bins: int
) -> list[Member]:
    """Liu and others' self-paced ensemble. The first seed's member only gives the first hardness, and is not kept."""
    data = _in_float32(template, data)
    members = [undersampled_member(template, data, sampling, seeds[0])]
    own_class = np.arange(len(data.y)) * data.n_classes + data.y
    total_error = np.zeros(len(data.y))
    for i, seed in enumerate(seeds[1:], 1):
        total_error += 1 - member_probabilities(members[-1], data.X, data.n_classes).take(own_class)
        pace = tan(pi / 2 * i / (len(seeds) - 1))
        drawn = [
            draw_by_hardness(rows, total_error[rows] / i, sampling.targets[code], n_bins, pace, sampling, seed)
            if code in sampling.targets
            else rows
            for code, rows in enumerate(data.by_class)
        ]
        rows = np.sort(np.concatenate(drawn))
        members.append(Member(fit_member(template, data.take(rows), seed), seed, rows))
    return members[1:]


def draw_by_hardness(
    rows: np.ndarray, hardness: np.ndarray, total: int, n_bins: int, pace: float, sampling: Undersampling, seed: int
) -> np.ndarray:
    """Cut the range of hardness into equal bins. Each gives a share in proportion to 1 / (mean hardness + pace)."""
    span = max(float(np.ptp(hardness)), _LEAST_HARDNESS)
    bins = np.minimum((hardness - hardness.min()) * (n_bins / span), n_bins - 1).astype(np.min_scalar_type(n_bins))
    sizes = np.bincount(bins)
    means = np.bincount(bins, hardness) / sizes.clip(min=1)
    shares = {int(b): 1 / (means[b] + pace) for b in np.flatnonzero(sizes)}
    quotas = _quotas(shares, np.full(len(sizes), total) if sampling.replacement else sizes, total)
    by_bin = rows[bins.argsort(kind="stable")]
    drawn = [rows[:0]]
    for b, (start, stop) in enumerate(pairwise([0, *sizes.cumsum()])):
        draws = Draws.seeded(seed).for_class(rows).fork(b)
        members = by_bin[start:stop]
        count = quotas.get(b, 0)
        is_replaced = sampling.replacement
        drawn.append(
            members[draws.below(np.arange(count), len(members))] if is_replaced else draws.choose(members, count)
        )
    return np.concatenate(drawn)


def _quotas(shares: Mapping[int, float], capacities: np.ndarray, total: int) -> dict[int, int]:
    """Whole numbers in proportion to the shares. What a bin has no rows for goes to the others."""
    order = sorted(shares, key=lambda b: capacities[b] / shares[b])
    quotas = {}
    for position, b in enumerate(order):
        due = total * shares[b] / sum(shares[later] for later in order[position:])
        quotas[b] = min(int(capacities[b]), round(due))
        total -= quotas[b]
    return quotas
