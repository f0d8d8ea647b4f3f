"""Slow, plain distances and neighbours, written from the definitions."""

import math

import numpy as np

from gpuimb.backends import ASYMMETRIC, NUMERIC, Metric


def metric_for(values, name="gower", kinds=None, weights=None, skip_missing=True):
    """The Metric that a matrix of reference rows gives."""
    columns = [column[~np.isnan(column)].astype(np.float64) for column in values.T]
    return Metric(
        name=name,
        kinds=np.array([NUMERIC] * len(columns) if kinds is None else kinds, dtype=np.int8),
        weights=np.ones(len(columns)) if weights is None else np.array(weights, dtype=np.float64),
        low=np.array([column.min() if len(column) else 0.0 for column in columns]),
        high=np.array([column.max() if len(column) else 0.0 for column in columns]),
        has_missing=np.isnan(values).any(axis=0),
        whole=np.array([(column == np.floor(column)).all() for column in columns]),
        skip_missing=skip_missing,
    )


def distances(queries, values, metric):
    total = np.zeros((len(queries), len(values)))
    counted = np.zeros_like(total)
    for j, weight in enumerate(metric.weights):
        a, b = queries[:, j, None].astype(np.float64), values[None, :, j].astype(np.float64)
        if metric.name == "euclidean":
            total += weight * ((a - b) * (a - b))
        elif metric.name == "manhattan":
            total += weight * abs(a - b)
        else:
            span = metric.high[j] - metric.low[j] or math.inf
            difference = abs(a - b) / span if metric.kinds[j] == NUMERIC else 1.0 * (a != b)
            missing = np.isnan(a) | np.isnan(b)
            difference = np.where(missing, 1.0 * (np.isnan(a) != np.isnan(b)), difference)
            left_out = (missing & metric.skip_missing) | ((metric.kinds[j] == ASYMMETRIC) & (a == 0) & (b == 0))
            total += np.where(left_out, 0, weight * difference)
            counted += np.where(left_out, 0, weight)
    if metric.name == "gower":
        with np.errstate(invalid="ignore"):
            return total / counted
    return np.sqrt(total) if metric.name == "euclidean" else total


def ranked(row_of_distances, candidates, farthest=False):
    """The candidates, best first: NaN last, and ties to the lower row number."""
    candidates = np.sort(np.asarray(candidates, dtype=np.int64))
    keys = row_of_distances[candidates]
    return candidates[np.argsort(-keys if farthest else keys, kind="stable")]


def neighbours(matrix, k, among=None, exclude=None, farthest=False):
    """Distances and row numbers from a full matrix, padded with NaN and -1."""
    among = np.arange(matrix.shape[1]) if among is None else np.asarray(among)
    found, rows = np.full((len(matrix), k), np.nan), np.full((len(matrix), k), -1)
    for i, row in enumerate(matrix):
        best = ranked(row, among if exclude is None else among[among != exclude[i]], farthest)[:k]
        found[i, : len(best)], rows[i, : len(best)] = row[best], best
    return found, rows
