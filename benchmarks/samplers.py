"""The samplers that cluster, condense or fit a model, and SMOTE's nominal forms, beside imbalanced-learn's.

Both sides get every core. Where imbalanced-learn would take minutes on 100,000 rows, the table is smaller.
"""

import numpy as np
from imblearn import over_sampling, under_sampling

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import race, race_header, wanted
from benchmarks.sparse import one_hot

CODED = list(range(20, 30))


def coded(X, columns):
    """These columns cut into five levels."""
    X = X.copy()
    X[:, columns] = np.clip(np.rint(X[:, columns] / X[:, columns].std(axis=0)), -2, 2) + 2
    return X


def same_counts(ours, theirs):
    return np.allclose(np.bincount(ours[1]), np.bincount(theirs[1]), rtol=0.02)


def jobs():
    """The class, its settings, the rows, the goal, and whether the classes' sizes must agree."""
    yield "RandomOverSampler", {"shrinkage": 1.0}, 100_000, 2, True
    # With its default threshold, imbalanced-learn finds no cluster in which 1% is enough.
    yield "KMeansSMOTE", {"cluster_balance_threshold": 0.01}, 100_000, 2, True
    yield "SVMSMOTE", {}, 100_000, 2, False
    yield "SMOTENC", {"categorical_features": CODED}, 100_000, 2, True
    yield "SMOTEN", {}, 100_000, 2, True
    yield "ClusterCentroids", {}, 100_000, 2, True
    yield "InstanceHardnessThreshold", {"n_jobs": -1}, 10_000, 2, False
    yield "OneSidedSelection", {"n_jobs": -1}, 100_000, 50, False
    yield "CondensedNearestNeighbour", {}, 20_000, 50, False


def sparse_jobs():
    """The same, on one-hot columns and three numbers, with 5% minority."""
    yield "RandomOverSampler", {"shrinkage": 1.0}, 2_000, 2, True
    yield "KMeansSMOTE", {"cluster_balance_threshold": 0.05}, 30_000, 2, True
    yield "SVMSMOTE", {}, 10_000, 2, False
    yield "ClusterCentroids", {}, 5_000, 2, True
    yield "InstanceHardnessThreshold", {"n_jobs": -1}, 3_000, 2, False


def run(name, kind, options, X, y, goal, counts_agree):
    ours = getattr(gi, kind)(random_state=0, **options)
    theirs = getattr(over_sampling if hasattr(over_sampling, kind) else under_sampling, kind)(random_state=0, **options)
    peer = {"imbalanced-learn": lambda: theirs.fit_resample(X, y)}
    race(name, lambda: ours.fit_resample(X, y), peer, goal, same_counts if counts_agree else None, budget=0.5)


def main():
    race_header()
    for kind, options, n_rows, goal, counts_agree in jobs():
        if wanted(name := f"{kind}, {n_rows:,} x 30"):
            X, y = inputs.classification(n_rows, 30)
            X = coded(X, {"SMOTENC": CODED, "SMOTEN": list(range(30))}.get(kind, []))
            run(name, kind, options, X, y, goal, counts_agree)
    for kind, options, n_rows, goal, counts_agree in sparse_jobs():
        if wanted(name := f"{kind}, sparse, {n_rows:,} rows"):
            y = inputs.rare(n_rows, 0.05)
            run(name, kind, options, one_hot(n_rows, y, np.random.default_rng(0)), y, goal, counts_agree)
