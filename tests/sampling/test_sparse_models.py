"""The samplers that cluster, add noise or set kinds, on sparse input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone

import gpuimb as gi
from gpuimb.sampling.coordinates import coordinates
from gpuimb.sampling.dataset import Distance
from gpuimb.sampling.inputs import open_inputs
from tests.mixed_tables import rare_labels

pytestmark = pytest.mark.filterwarnings("ignore::gpuimb.errors.InputWarning")

RNG = np.random.default_rng(0)
Y = rare_labels(120, (0.3,))
DENSE = pd.DataFrame(RNG.normal(size=(120, 6)) * (RNG.random((120, 6)) < 0.4)).assign(
    level=RNG.integers(0, 4, 120) * 1.0,
    flag=(RNG.random(120) < 0.2) * 1.0,
    count=RNG.poisson(0.7, 120) * 1.0,
    amount=RNG.normal(5, 1, 120),
)
DENSE.columns = DENSE.columns.astype(str)
DENSE[["0", "level"]] = DENSE[["0", "level"]].mask(RNG.random((120, 2)) < 0.1)
KINDS = {6: "nominal", 1: "rank"}
FORMS = {
    "scipy": sparse.csr_array(DENSE.to_numpy()),
    "filled with NaN": DENSE.astype(pd.SparseDtype(float)),
    "partly dense": DENSE.astype(dict.fromkeys(["0", "2", "level", "flag"], pd.SparseDtype(float, 1.0))),
}


def cells(rows):
    return rows.toarray() if sparse.issparse(rows) else rows.to_numpy(float)


@pytest.mark.parametrize("form", FORMS)
def test_coordinates_keep_the_distances_of_the_dense_form(form):
    distance = Distance(column_weights={2: 3, 6: 2})
    found, expected = (coordinates(open_inputs(X, Y, None, KINDS, distance, None).data) for X in (FORMS[form], DENSE))
    assert_allclose(pdist(found.toarray()), pdist(expected), atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "sampler",
    [gi.KMeansSMOTE(), gi.SVMSMOTE(), gi.ClusterCentroids(voting="soft"), gi.SMOTENC([6, 8]), gi.SMOTEN()],
    ids=repr,
)
def test_the_rows_are_those_of_the_dense_form(sampler, form):
    sampler = clone(sampler).set_params(column_kinds=KINDS, random_state=0)
    found, expected = (sampler.fit_resample(X, Y)[0] for X in (FORMS[form], DENSE))
    assert type(found) is type(FORMS[form])
    assert_allclose(cells(found), cells(expected), atol=1e-12)


def test_smotenc_reads_the_levels_and_deviations_of_sparse_columns():
    found, expected = (gi.SMOTENC([6]).fit(X, Y) for X in (FORMS["scipy"], DENSE))
    assert found.categorical_encoder_.categories_[0].tolist() == [0, 1, 2, 3]
    assert found.median_std_ == pytest.approx(expected.median_std_)


def test_shrinkage_moves_only_stored_numbers_and_by_the_bandwidth():
    sampler = gi.RandomOverSampler(sampling_strategy={1: 3036}, shrinkage=0.1, column_kinds=KINDS, random_state=0)
    rows = sampler.fit_resample(FORMS["scipy"], Y)[0].toarray()[120:]
    sources = DENSE.to_numpy()[sampler.sample_indices_[120:]]
    assert not rows[sources == 0].any()
    assert_array_equal(rows[:, 6:8], sources[:, 6:8])
    bandwidth = 0.1 * (4 / (12 * 120)) ** (1 / 14)
    assert (rows - sources)[:, 9].std() == pytest.approx(bandwidth * DENSE["amount"][Y == 1].std(ddof=0), rel=0.05)
