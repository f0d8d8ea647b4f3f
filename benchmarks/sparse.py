"""The samplers on sparse input, beside imbalanced-learn's. Both have their default settings, and all cores."""

import numpy as np
from imblearn import combine, over_sampling, under_sampling
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder

import gpuimb as gi
from benchmarks.harness import race, race_header, wanted

# Each sampler, and its rows: 30,000, or as many as imbalanced-learn takes about a second for.
ROWS = {
    "RandomUnderSampler": 30_000,
    "RandomOverSampler": 30_000,
    "SMOTE": 30_000,
    "BorderlineSMOTE": 30_000,
    "ADASYN": 30_000,
    "NearMiss": 30_000,
    "TomekLinks": 6_000,
    "EditedNearestNeighbours": 6_000,
    "NeighbourhoodCleaningRule": 6_000,
    "OneSidedSelection": 6_000,
    "SMOTETomek": 3_000,
    "SMOTEENN": 3_000,
    "CondensedNearestNeighbour": 500,
}
SMALL = {"BorderlineSMOTE": 10_000, "NearMiss": 10_000, "SMOTEENN": 1_500}
"""Where the work for each of 400,000 columns counts most."""


def one_hot(n_rows, y, rng):
    """Twelve variables of 2 to 5,000 levels, whose frequencies fall as a power law, and three numbers."""
    levels = np.geomspace(2, 5_000, 12)
    codes = (levels * rng.random((n_rows, 12)) ** (3 - y[:, None])).astype(int)
    numbers = rng.normal(size=(n_rows, 3)) + y[:, None]
    return sparse.hstack([OneHotEncoder().fit_transform(codes), numbers], format="csr")


def tf_idf(n_rows, y, rng, n_words=400_000, length=60):
    """Documents whose words follow Zipf's law. A tenth of a rare one's come from a vocabulary of their own."""
    words = (n_words ** rng.random((n_rows, length))).astype(np.int32) - 1
    words[y == 1, : length // 10] = rng.integers(100, 2_000, (y.sum(), length // 10))
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    counts = sparse.csr_matrix((np.ones(words.size), (rows, words.ravel())), shape=(n_rows, n_words))
    return TfidfTransformer().fit_transform(counts)


def peer(name):
    kind = next(getattr(module, name) for module in (over_sampling, under_sampling, combine) if hasattr(module, name))
    options = {"n_jobs": -1, "random_state": 0}
    if name in ("SMOTE", "BorderlineSMOTE", "ADASYN"):  # These take `n_jobs` only through a search of their own.
        searches = {"k_neighbors": 6, "n_neighbors": 6, "m_neighbors": 11}
        options |= {key: NearestNeighbors(n_neighbors=k, n_jobs=-1) for key, k in searches.items()}
    return kind(**{key: value for key, value in options.items() if key in kind().get_params()})


def main():
    race_header()
    for form, make in ("one-hot", one_hot), ("TF-IDF", tf_idf):
        for name, n_rows in [*ROWS.items(), *SMALL.items()]:
            if wanted(job := f"{name}, {form}, {n_rows:,} rows"):
                rng = np.random.default_rng(0)
                y = (rng.random(n_rows) < 0.05).astype(int)
                race_samplers(job, getattr(gi, name)(), peer(name), make(n_rows, y, rng), y)


def race_samplers(job, ours, theirs, X, y):
    race(job, lambda: ours.fit_resample(X, y), {"imbalanced-learn": lambda: theirs.fit_resample(X, y)}, 2, budget=0.5)
