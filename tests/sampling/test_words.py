"""The default distance for the weights and counts of words."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import gpuimb as gi
from gpuimb.backends import to_host

RNG = np.random.default_rng(0)
Y = np.arange(300) % 4 == 0
COUNTS = RNG.poisson(RNG.uniform(0.05, 0.6, (300, 1)) * RNG.uniform(0.5, 1.5, (2, 150))[Y.astype(int)])
WEIGHTS = TfidfTransformer().fit_transform(COUNTS)


def kept(X, y=Y, **options):
    return to_host(gi.NearMiss(**options).fit(X, y).sample_indices_)


@pytest.mark.parametrize("X", [WEIGHTS, WEIGHTS.toarray(), sparse.csr_array(COUNTS)], ids=["tf-idf", "dense", "counts"])
def test_words_are_measured_by_euclidean_distance_unless_gower_is_asked_for(X):
    assert_array_equal(kept(X), kept(X, metric="euclidean"))
    assert not np.array_equal(kept(X), kept(X, metric="gower"))
    assert gi.SMOTEENN().fit(X, Y).enn_.nn_.metric == "euclidean"


def test_words_are_found_on_each_device_and_in_partitions(backend):
    dense = WEIGHTS.toarray()
    assert_array_equal(kept(backend.asarray(dense)), kept(WEIGHTS))
    frame = dd.from_pandas(pd.DataFrame(dense).add_prefix("w").assign(y=Y), npartitions=2)
    assert_array_equal(kept(frame.drop(columns="y"), frame["y"]), kept(WEIGHTS))


@pytest.mark.parametrize(
    "X",
    [
        sparse.hstack([sparse.csr_array(COUNTS > 0), COUNTS[:, :3] * 100.0], format="csr"),
        COUNTS * np.arange(1, 151),
        pd.DataFrame(WEIGHTS.toarray()).assign(channel=["web", "shop", "phone"] * 100),
        np.column_stack([WEIGHTS.toarray(), np.where(Y, np.nan, 1)]),
    ],
    ids=["flags", "units", "levels", "missing"],
)
def test_other_wide_tables_keep_gowers_distance(X):
    assert gi.SMOTE().fit(X, Y).nn_k_.metric == "gower"
