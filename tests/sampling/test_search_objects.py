"""A search object in place of a number of neighbours, and the attributes that imbalanced-learn's users read."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.neighbors.foreign import as_numbers
from gpuimb.neighbors.space import Space
from gpuimb.tables import Schema, open_table
from tests.mixed_tables import mixed_table, rare_labels

X, Y = make_classification(300, 5, weights=[0.8], flip_y=0.1, random_state=0)
X *= [1, 10, 1, 0.1, 3]


class BruteForce:
    """No more of a search than a sampler needs."""

    def __init__(self, n_neighbors):
        self.n_neighbors = n_neighbors

    def fit(self, X):
        self.rows = X

    def kneighbors(self, X, n_neighbors):
        distances = pairwise_distances(X, self.rows, metric="chebyshev")
        return np.sort(distances)[:, :n_neighbors], np.argsort(distances)[:, :n_neighbors]


@pytest.mark.parametrize(
    ("kind", "parameter", "asked"),
    [
        (gi.SMOTE, "k_neighbors", 5),
        (gi.ADASYN, "n_neighbors", 5),
        (gi.BorderlineSMOTE, "k_neighbors", 5),
        (gi.AllKNN, "n_neighbors", 5),
        (gi.NeighbourhoodCleaningRule, "n_neighbors", 5),
        (gi.NearMiss, "n_neighbors", 4),
    ],
)
@pytest.mark.parametrize(
    ("make", "metric"),
    [
        (lambda k: NearestNeighbors(n_neighbors=k), "euclidean"),
        (lambda k: NearestNeighbors(n_neighbors=k, metric="cosine"), "cosine"),
        (lambda k: gi.NearestNeighbors(k, metric="manhattan"), "manhattan"),
        (BruteForce, "chebyshev"),
    ],
)
def test_an_object_gives_the_count_and_the_metric(kind, parameter, asked, make, metric):
    seed = {"random_state": 0} if "random_state" in kind().get_params() else {}
    search = make(asked)
    found = kind(**{parameter: search}, **seed).resample(X, Y)
    assert found.origin.equals(kind(**{parameter: 4}, metric=metric, **seed).resample(X, Y).origin)
    assert not hasattr(search, "n_samples_fit_")


def test_an_object_searches_rows_on_any_device(backend):
    sampler = gi.SMOTE(k_neighbors=BruteForce(4), random_state=0)
    assert_array_equal(to_host(sampler.fit_resample(backend.asarray(X), Y)[0]), sampler.fit_resample(X, Y)[0])


def test_each_parameter_has_its_own_object():
    sampler = gi.BorderlineSMOTE(k_neighbors=NearestNeighbors(n_neighbors=4), m_neighbors=BruteForce(8)).fit(X, Y)
    assert sampler.status_.equals(gi.BorderlineSMOTE(m_neighbors=7, metric="chebyshev").fit(X, Y).status_)
    assert (sampler.nn_k_.n_neighbors, sampler.nn_m_.n_neighbors) == (4, 8)
    assert_array_equal(sampler.in_danger_indices[1], sampler.status_.index[sampler.status_ == "borderline"])


def test_an_object_measures_a_mixed_table_on_gowers_scale():
    frame = pd.DataFrame({"size": [1.0, 4, 9, 2], "city": ["a", "b", None, "a"], "new": [True, False, True, True]})
    table = open_table(frame)
    encoded = Schema.fit(table).encode(table)
    numbers = as_numbers(encoded.values, Space.fit([encoded], "gower", None, "distinct").metric)
    assert_allclose(pairwise_distances(numbers, metric="l1") / 3, gi.gower_distances(frame, missing="distinct"))
    sampler = gi.SMOTE(k_neighbors=NearestNeighbors(n_neighbors=3))
    assert len(set(np.bincount(sampler.fit_resample(mixed_table(80), rare_labels(80, (0.25,)))[1]))) == 1


def test_a_search_for_the_row_alone_is_refused():
    with pytest.raises(gi.InputError, match="the row itself"):
        gi.SMOTE(k_neighbors=NearestNeighbors(n_neighbors=1)).fit(X, Y)


def test_a_strategy_function_gets_classes_for_one_hot_labels():
    sampler = gi.RandomUnderSampler(sampling_strategy=lambda y: {0: int((y == 1).sum()) + 1})
    assert sampler.fit_resample(X, np.eye(2)[Y])[1].sum(axis=0).tolist() == [Y.sum() + 1, Y.sum()]


def test_cleaning_reports_the_size_of_the_smallest_class():
    assert gi.TomekLinks().fit(X, Y).sampling_strategy_ == {0: Y.sum()}


def test_is_tomek_marks_the_rows_that_the_sampler_removes():
    nearest = gi.NearestNeighbors(1).fit(X).kneighbors(return_distance=False)[:, 0]
    assert_array_equal(
        np.flatnonzero(~gi.TomekLinks.is_tomek(Y, nearest, [0])), gi.TomekLinks().fit(X, Y).sample_indices_
    )
