import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import pairwise_distances

import gpuimb as gi
from gpuimb.backends import backend_of, to_host
from gpuimb.backends.cpu import CpuBackend
from gpuimb.neighbors.duplicates import without_surplus_copies
from tests import reference_distances as reference
from tests.mixed_tables import FRAME_TYPES, as_frame, mixed_table
from tests.reference_samplers import gower

rng = np.random.default_rng(0)


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
@pytest.mark.parametrize("missing", ["skip", "distinct"])
def test_each_row_is_left_out_of_its_own_neighbours_by_number(frame_type, missing):
    table = mixed_table(600, gaps=0.3)
    found = gi.NearestNeighbors(4, missing=missing).fit(as_frame(table, frame_type)).kneighbors()
    assert_array_equal(found, reference.neighbours(gower(table, missing), 4, exclude=np.arange(600)))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "chebyshev"])
@pytest.mark.parametrize("farthest", [False, True])
def test_numeric_metrics_agree_with_scikit_learn(metric, farthest):
    X, queries = rng.normal(size=(300, 4)) * [1, 10, 100, 1], rng.normal(size=(20, 4))
    search = gi.NearestNeighbors(3, metric=metric).fit(X)
    for asked, exclude in (queries, None), (None, np.arange(300)):
        matrix = pairwise_distances(X if asked is None else asked, X, metric=metric)
        distances, rows = reference.neighbours(matrix, 3, exclude=exclude, farthest=farthest)
        assert_allclose(search.kneighbors(asked, farthest=farthest)[0], distances, rtol=1e-7)
        assert_array_equal(search.kneighbors(asked, return_distance=False, farthest=farthest), rows)


def test_a_sampler_takes_another_librarys_metric():
    X, y = rng.normal(size=(400, 3)), rng.random(400) < 0.3
    for kind in gi.TomekLinks, gi.EditedNearestNeighbours, gi.NearMiss:
        assert kind(metric="minkowski").resample(X, y).origin.equals(kind(metric="euclidean").resample(X, y).origin)


@pytest.mark.parametrize("device", ["auto", "cpu", "same"])
def test_results_are_on_the_device_of_the_queries(backend, device):
    X, queries = rng.random((150, 3)), rng.random((9, 3))
    expected = gi.NearestNeighbors(device="cpu").fit(X).kneighbors(queries)
    search = gi.NearestNeighbors(device=backend.name if device == "same" else device).fit(backend.asarray(X))
    for asked in queries, backend.asarray(queries):
        found = search.kneighbors(asked)
        assert {backend_of(part).name for part in found} == {backend_of(asked).name}
        assert_array_equal([to_host(part) for part in found], expected)
    assert search.device_ == ("cpu" if device == "cpu" else backend.name)


def test_an_outlier_among_the_queries_changes_no_other_answer_and_is_not_clipped():
    search = gi.NearestNeighbors(1).fit(pd.DataFrame({"x": [0, 10], "city": ["Oslo", "Lima"]}))
    distances, _ = search.kneighbors(pd.DataFrame({"city": ["Oslo", "Pune"], "x": [1, 1010]}))
    assert distances.ravel().tolist() == [0.05, 50.5]


@pytest.mark.parametrize("k", [3, 50])
def test_surplus_copies_of_a_row_are_left_out_with_no_effect(k):
    X = rng.integers(0, 3, (6000, 3)) + (rng.random((6000, 1)) < 0.3) * rng.random((6000, 3))
    X[X[:, 0] == 2, 1] = np.nan
    assert len(without_surplus_copies(CpuBackend(), X, np.arange(6000), np.ones(3), 4)) < 2000
    search = gi.NearestNeighbors(1).fit(X)
    search.kneighbors(X[:5])  # A later, wider search must not reuse this one's layout.
    some = np.arange(0, 6000, 17)
    expected = reference.neighbours(reference.distances(X[some], X, reference.metric_for(X)), k, exclude=some)
    assert_array_equal([part[some] for part in search.kneighbors(n_neighbors=k)], expected)


def test_it_pickles_after_use_and_takes_read_only_arrays():
    X = rng.random((50, 2))
    X.flags.writeable = False
    search = gi.NearestNeighbors().fit(X)
    expected = search.kneighbors(X)
    assert_array_equal(pickle.loads(pickle.dumps(search)).kneighbors(X), expected)


@pytest.mark.parametrize(
    ("column", "fault"),
    [("city", "is nominal"), ("day", "holds times"), ("grade", "is ordinal"), ("gappy", "has missing")],
)
def test_euclidean_points_to_gower_for_any_other_table(column, fault):
    table = mixed_table(20, gaps=0).assign(gappy=[np.nan] + [1.0] * 19)[["amount", column]]
    with pytest.raises(ValueError, match=f"column '{column}' {fault}.*gower"):
        gi.NearestNeighbors(metric="euclidean").fit(table)


def test_too_many_neighbours_and_gaps_in_euclidean_queries_are_named():
    search = gi.NearestNeighbors(3, metric="euclidean").fit(np.eye(3))
    with pytest.raises(ValueError, match="only 2 rows"):
        search.kneighbors()
    with pytest.raises(ValueError, match="column 1 has missing"):
        search.kneighbors([[0, np.nan, 0]])


def test_editing_a_frame_after_fit_changes_no_answer():
    table = pd.DataFrame({"x": [0.0, 1.0, 5.0]})
    search = gi.NearestNeighbors(1).fit(table)
    table.loc[2, "x"] = 0.1
    assert search.kneighbors(return_distance=False).ravel().tolist() == [1, 0, 1]
