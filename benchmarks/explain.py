"""Explanations beside LightGBM's `pred_contrib`, and importance beside scikit-learn's `permutation_importance`."""

from functools import partial

import lightgbm
import numpy as np
from sklearn.datasets import make_classification
from sklearn.inspection import permutation_importance

import gpuimb as gi
from benchmarks.harness import header, measure, race, race_header, row, wanted

TRAIN_ROWS = 30_000
EXPLAINED_ROWS = 5_000
HELD_OUT_ROWS = 300_000
SIMULATIONS = 200


def transactions(n_rows, seed):
    table = gi.make_transactions(n_rows, random_state=seed).drop(columns="transaction_id")
    return table.drop(columns="fraud"), table["fraud"]


def agree(ours, theirs):
    return np.allclose(ours, np.roll(theirs, 1, axis=1), atol=1e-6)


def tree_shap(name, X, y):
    """The same 100 trees on both sides. Making the rows that LightGBM takes is not timed for it."""
    model = gi.ImbalancedClassifier(lightgbm.LGBMClassifier(reg_lambda=10, verbose=-1), calibrate=False).fit(X, y)
    rows = X[:EXPLAINED_ROWS]
    given = model.model_.ensemble.models[0].preprocessor.transform(model.model_.read(rows))
    peers = {"LightGBM pred_contrib": partial(model.estimators_[0].booster_.predict, given, pred_contrib=True)}
    model.explain(rows[:1])  # Compiles the kernel.
    race(f"explain, LightGBM, {name}", partial(model.explain, rows), peers, 10, agree)
    built_in = gi.ImbalancedClassifier("boosted_trees", cv=0.25, random_state=0).fit(X, y)
    race(f"explain, boosted_trees, {name}", partial(built_in.explain, rows), peers, 10)


def importance(X, y):
    model = gi.ImbalancedClassifier("boosted_trees", cv=0.25, random_state=0).fit(X, y)
    X, y = transactions(HELD_OUT_ROWS, 1)
    peer = partial(permutation_importance, model, X, y, scoring="average_precision", n_repeats=2, random_state=0)

    def leads_alike(ours, theirs):
        return ours.loc[0, "column"] == X.columns[theirs.importances_mean.argmax()]

    peers = {"scikit-learn, 2 shuffles": peer}
    race(f"importance, {HELD_OUT_ROWS:,} rows", partial(model.importance, X, y), peers, None, leads_alike)


def other_models(X, y):
    print()
    header("Model", "explain, µs a row", "reasons, µs a row")
    rows = X[:EXPLAINED_ROWS]
    for name in ("logistic", "neural_net", "random_forest", "auto"):
        model = gi.ImbalancedClassifier(name, random_state=0).fit(X, y)
        timings = (measure(partial(method, rows), budget=0.5) for method in (model.explain, model.reasons))
        row(name, *(f"{1e6 * timing.seconds / len(rows):.3g}" for timing in timings))


def logistic_rows(n_rows, seed):
    """Three useful columns, and two useless ones. About 2% of the rows are positive."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    return X, X[:, :3] @ [2, 1, 0.4] + random.logistic(size=n_rows) > 6


def coverage():
    """The true importance is read from two million rows."""
    print()
    header("Model", "Rows", "max_rows", "95% intervals that cover: useful columns", "Useless columns")
    for name, n_rows, max_rows in (
        ("logistic", 1500, 7500),
        ("boosted_trees", 2000, 10_000),
        ("logistic", 30_000, 3000),
    ):
        model = gi.ImbalancedClassifier(name, cv=0.25, random_state=0).fit(*logistic_rows(4000, 0))
        found = model.importance(*logistic_rows(2_000_000, 1), max_rows=400_000).sort_values("column")
        truth = found["importance"].to_numpy() * [1, 1, 1, 0, 0]
        covered = []
        for seed in range(2, 2 + SIMULATIONS):
            found = model.importance(*logistic_rows(n_rows, seed), max_rows=max_rows, random_state=seed)
            found = found.sort_values("column")
            covered.append((found["low"] <= truth) & (truth <= found["high"]))
        shares = [f"{share:.0%}" for share in np.mean(covered, axis=0)]
        row(name, f"{n_rows:,}", f"{max_rows:,}", ", ".join(shares[:3]), ", ".join(shares[3:]))


def main():
    X, y = transactions(TRAIN_ROWS, 0)
    race_header()
    if wanted("explain"):
        tree_shap("10 mixed columns", X, y)
        tree_shap("30 numbers", *make_classification(TRAIN_ROWS, 30, n_informative=15, weights=[0.95], random_state=0))
    if wanted("importance"):
        importance(X, y)
    if wanted("other models"):
        other_models(X, y)
    if wanted("coverage"):
        coverage()
