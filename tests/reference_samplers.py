"""Slow, plain samplers over a full matrix of distances, written from the definitions."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd


@cache
def priority(row):
    """A row's place among ties: the top 27 bits of SplitMix64 at its number, and then the number."""
    state = (int(row) * 0x9E3779B97F4A7C15 + 1) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return (state ^ state >> 31) >> 37, row


def gower(table, missing="distinct"):
    """Gower's distance between the rows of a pandas frame, from its cells."""
    total, counted = np.zeros((2, len(table), len(table)))
    for _, column in table.items():
        absent = column.isna().to_numpy()
        column = ordered_as_numbers(column)
        if column.dtype.kind in "iuf":
            x = column.to_numpy(dtype=float, na_value=np.nan)
            difference = abs(x[:, None] - x) / ((np.nanmax(x) - np.nanmin(x)) or np.inf)
        else:
            x = column.astype(str).to_numpy(dtype=object)
            difference = 1.0 * (x[:, None] != x)
        either = absent[:, None] | absent
        total += np.where(either, (absent[:, None] != absent) & (missing == "distinct"), difference)
        counted += ~either | (missing == "distinct")
    with np.errstate(invalid="ignore"):
        return total / counted


def nearest(matrix, row, k, among=None, farthest=False):
    among = range(len(matrix)) if among is None else among
    others = np.array(sorted((other for other in among if other != row), key=priority), dtype=int)
    return others[np.argsort(-matrix[row, others] if farthest else matrix[row, others], kind="stable")[:k]]


def mode(labels):
    counts = Counter(labels)
    return min(label for label in counts if counts[label] == max(counts.values()))


def rarest(y):
    return int(np.bincount(y).argmin())


def tomek_links(matrix, y):
    partner = [nearest(matrix, row, 1)[0] for row in range(len(y))]
    return [[a, b] for a, b in enumerate(partner) if a < b and partner[b] == a and y[a] != y[b]]


def edit(matrix, y, rows, k, rule, classes):
    def agrees(row):
        labels = y[nearest(matrix, row, k, rows)]
        return (labels == y[row]).all() if rule == "all" else mode(labels) == y[row]

    return [row for row in rows if y[row] not in classes or agrees(row)]


def edit_in_rounds(matrix, y, ks, rule, stop_when_still):
    rows, start = list(range(len(y))), np.bincount(y)
    for k in ks:
        before = rows
        rows = edit(matrix, y, rows, k, rule, set(y) - {rarest(y)})
        counts = np.bincount(y[rows], minlength=len(start))
        if (np.delete(counts, rarest(y)) < start.min()).any() or (stop_when_still and rows == before):
            break
    return rows


def cleaning_rule(matrix, y, k, threshold=0.5):
    minority, counts = rarest(y), np.bincount(y)
    rows = set(edit(matrix, y, range(len(y)), k, "mode", set(y) - {minority}))
    for row in np.flatnonzero(y == minority):
        around = nearest(matrix, row, k)
        if mode([minority, *y[around[:-1]]]) != minority:
            rows -= {other for other in around if y[other] != minority and counts[y[other]] > threshold * counts.min()}
    return sorted(rows)


def near_miss(matrix, y, version, k=3):
    minority = np.flatnonzero(y == rarest(y))
    kept = list(minority)
    for label in set(y) - {rarest(y)}:
        rows = np.flatnonzero(y == label)
        if version == 3:
            rows = sorted({other for row in minority for other in nearest(matrix, row, 3, rows)})
        score = {row: sum(matrix[row, nearest(matrix, row, k, minority, version == 2)]) for row in rows}
        kept += sorted(rows, key=lambda row: (-score[row] if version == 3 else score[row], priority(row)))[
            : len(minority)
        ]
    return sorted(kept)


def other_class_count(matrix, y, row, k):
    return int((y[nearest(matrix, row, k)] != y[row]).sum())


def smote_cell(column, source, neighbor, step):
    """The value that a new row should have in a pandas column."""
    a, b = column.iloc[source], column.iloc[neighbor]
    if pd.isna(a) or pd.isna(b) or not (column.dtype.kind in "iufM" or getattr(column.dtype, "ordered", False)):
        return a if step < 0.5 else b
    if column.dtype.kind == "M":
        return a + pd.Timedelta(days=round(step * (b - a).days))
    if column.dtype.kind == "O":
        a, b = column.cat.codes.iloc[[source, neighbor]]
        return column.cat.categories[round(a + step * (b - a))]
    value = float(a) + step * (float(b) - float(a))
    return round(value) if column.dtype.kind in "iu" else column.dtype.type(value)


def is_misclassified(matrix, y, row, store, k):
    """Whether the row's class lacks a majority of k votes."""
    return 2 * (y[nearest(matrix, row, k, store)] == y[row]).sum() <= k


def condensed(matrix, y, seeds, k, at_once=False):
    """`seeds` has the first rows of each class's store. `at_once` judges every row by that first store."""
    kept = set(np.flatnonzero(y == rarest(y)))
    for label, first in seeds.items():
        start = [*np.flatnonzero(y == rarest(y)), *first]
        store = list(start)
        for row in np.flatnonzero(y == label):
            if row not in start and is_misclassified(matrix, y, row, start if at_once else store, k):
                store.append(row)
        kept |= set(store)
    return sorted(kept)


def one_sided(matrix, y, seeds, k):
    rows = condensed(matrix, y, seeds, k, at_once=True)
    partner = {row: nearest(matrix, row, 1, rows)[0] for row in rows}
    linked = {row for row in rows if partner[partner[row]] == row and y[partner[row]] != y[row]}
    return [row for row in rows if row not in linked or y[row] == rarest(y)]


def coordinates(table):
    """Standard scores with indicators of missing values, and one-hot levels, of a pandas frame."""
    columns = []
    for _, column in table.items():
        absent = column.isna().to_numpy()
        column = ordered_as_numbers(column)
        if column.dtype.kind in "iuf":
            x = column.to_numpy(dtype=float, na_value=np.nan)
            columns += [np.nan_to_num((x - np.nanmean(x)) / max(np.nanstd(x), np.ptp(x[~absent]) / 10)), absent]
        else:
            columns += list(pd.get_dummies(column, dummy_na=True).to_numpy().T)
    return np.column_stack(columns).astype(float)


def cluster_shares(points, y, cluster, k, threshold, exponent):
    """Each cluster's share of class 1's new rows, in k-means SMOTE."""
    sparsity = {}
    for label in set(cluster):
        rows = np.flatnonzero((cluster == label) & (y == 1))
        if len(rows) > k and len(rows) / (cluster == label).sum() >= threshold:
            distances = [np.linalg.norm(points[a] - points[b]) for a in rows for b in rows if a != b]
            sparsity[label] = np.mean(distances) ** exponent / len(rows)
    return {label: value / sum(sparsity.values()) for label, value in sparsity.items()}


def centroid_cell(column, rows, source):
    """The value that a cluster's centre should have in a pandas column."""
    if pd.isna(column.iloc[source]) or not (column.dtype.kind in "iufM" or getattr(column.dtype, "ordered", False)):
        return column.iloc[source]
    present = column.iloc[rows].dropna()
    if column.dtype.kind == "M":
        return column.min() + pd.Timedelta(days=round((present - column.min()).dt.days.mean()))
    if column.dtype.kind == "O":
        return column.cat.categories[round(present.cat.codes.mean())]
    mean = present.astype(float).mean()
    return round(mean) if column.dtype.kind in "iu" else mean


def easiest(probability, y):
    """Each class's rows with the highest probability of their class, as many as the smallest class has."""
    kept = []
    for label in set(y):
        rows = sorted(np.flatnonzero(y == label), key=lambda row: (-probability[row], priority(row)))
        kept += rows[: np.bincount(y).min()]
    return sorted(kept)


def ordered_as_numbers(column):
    """Ordered categories as their codes, and dates as days. Any other column as it is."""
    if getattr(column.dtype, "ordered", False):
        return column.cat.codes.where(column.notna())
    return (column - column.min()).dt.days if column.dtype.kind == "M" else column
