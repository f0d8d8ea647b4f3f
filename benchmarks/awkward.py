"""Inputs that nobody tunes for: real tables, odd shapes, ties and outliers.

The search is for 20,000 rows of the table, fit included. faiss compares every pair, so its time for 100 of the queries
is scaled up to them all. Those 100 are also checked, bit for bit, against a full matrix of distances.
"""

import faiss
import numpy as np
import pandas as pd

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import header, measure, row, seconds, verdict, wanted

N, QUERIES, CHECKED = 100_000, 20_000, 100


def plain(change=lambda X: X, n=N, width=30, minority=0.01):
    X, y = inputs.classification(n, width, minority)
    return pd.DataFrame(change(X.copy())), y


def nominal(levels, width, numeric=0):
    rng = np.random.default_rng(0)
    columns = {f"c{j}": rng.integers(0, levels, N).astype(str) for j in range(width)}
    return pd.DataFrame(columns | {f"x{j}": rng.normal(size=N) for j in range(numeric)}), inputs.rare(N)


def with_outlier(X):
    X[7] = 1e12
    return X


def half_identical(X):
    X[::2] = np.median(X, axis=0)
    return X


def sorted_rows():
    X, y = plain()
    order = np.lexsort([X[0], y])
    return X.take(order), y[order]


CASES = {
    "Plain 100,000 x 30": plain,
    **{name: lambda name=name: inputs.public(name) for name in ("mammography", "adult", "fars", "flights")},
    "Transactions with an ID column": lambda: ((t := gi.make_transactions(N, random_state=0)).iloc[:, :-1], t["fraud"]),
    "2 columns": lambda: plain(n=10 * N, width=2),
    "1,000 columns": lambda: plain(n=N // 5, width=1000),
    "All nominal, 20 columns of 5 levels": lambda: nominal(5, 20),
    "All nominal, 3 columns of 100,000 levels": lambda: nominal(N, 3),
    "100,000 levels beside 10 numbers": lambda: nominal(N, 1, numeric=10),
    "100,000 levels beside 3 small counts": lambda: (
        nominal(N, 1)[0].join(plain()[0][[0, 1, 2]].clip(0, 3).round()),
        inputs.rare(N),
    ),
    "200 one-hot columns": lambda: (pd.get_dummies(nominal(40, 5)[0], dtype=float), inputs.rare(N)),
    "Half of the cells missing": lambda: (inputs.mixed(N, gaps=0.5), inputs.rare(N)),
    "0.01% minority": lambda: plain(n=10 * N, minority=0.0001),
    "40% minority": lambda: plain(minority=0.4),
    "Sorted rows": sorted_rows,
    "One huge outlier": lambda: plain(with_outlier),
    "A column far from zero": lambda: plain(lambda X: X + np.eye(30)[0] * 1e12),
    "Heavy tails": lambda: plain(lambda X: np.exp(2 * X)),
    "Half of the rows identical": lambda: plain(half_identical, n=10 * N),
}


def is_exact(found, table, queries):
    for start in range(0, CHECKED, 10):
        matrix = gi.gower_distances(queries[start : start + 10], table)
        rows = np.argsort(matrix, axis=1, kind="stable")[:, :5]
        expected = np.take_along_axis(matrix, rows, axis=1), rows
        if not all(
            np.array_equal(a[start : start + 10], b, equal_nan=True) for a, b in zip(found, expected, strict=True)
        ):
            return False
    return True


def run(name, table, y):
    queries = table.sample(min(QUERIES, len(table)), random_state=0)
    search = measure(lambda: gi.NearestNeighbors().fit(table).kneighbors(queries), budget=0)
    numbers = table.apply(lambda c: c.astype("int64") if c.dtype.kind in "Mb" else c)
    numbers = numbers.astype(dict.fromkeys(numbers.select_dtypes(exclude="number"), "category"))
    rows = inputs.for_faiss(numbers, numbers)
    peer = measure(lambda: faiss.knn(rows[:CHECKED], rows, 5, metric=faiss.METRIC_GOWER), budget=0)
    ratio = peer.seconds * len(queries) / CHECKED / search.seconds
    both = measure(lambda: gi.SMOTETomek(random_state=0).fit_resample(table, y), budget=0)
    shape, exact = "{:,} x {:,}".format(*table.shape), verdict(name, is_exact(search.result, table, queries))
    row(name, shape, seconds(search.seconds), f"{ratio:,.0f}x", exact, seconds(both.seconds))


def main():
    header("Input", "Shape", "Gower kNN", "Against faiss", "Exact", "SMOTE + Tomek")
    for name, make in CASES.items():
        if wanted(name) and (made := make()) is not None:
            run(name, *made)
