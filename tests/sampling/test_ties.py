"""Among equal distances, where a row stands in the table gives it no advantage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.backends.draws import shuffled_keys
from gpuimb.neighbors import search
from tests import reference_samplers as reference


def few_categories(n, width=5):
    """Nearly every neighbour is tied with many others."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abc"), (n, width)))
    return X, (rng.random(n) < np.where(X[0] == "a", 0.25, 0.03)).astype(int)


def class_counts(result):
    return np.bincount(result.y)


def other_class_neighbours(result):
    return result.details()["sources"]["other_class_neighbors"].mean()


@pytest.mark.parametrize(
    ("sampler", "figure"),
    [
        (gi.EditedNearestNeighbours(), class_counts),
        (gi.AllKNN(), class_counts),
        (gi.NeighbourhoodCleaningRule(), class_counts),
        (gi.SMOTEENN(random_state=0), class_counts),
        (gi.BorderlineSMOTE(), other_class_neighbours),
        (gi.ADASYN(), other_class_neighbours),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_a_table_sorted_by_label_gives_what_a_shuffled_one_does(sampler, figure):
    X, y = few_categories(8000, 7)
    shuffled = figure(sampler.resample(X, y))
    for order in np.argsort(y, kind="stable"), np.argsort(-y, kind="stable"):
        assert figure(sampler.resample(X.iloc[order], y[order])) == pytest.approx(shuffled, rel=0.2)


def test_another_librarys_ties_do_not_follow_position_either():
    X, y = np.zeros((2000, 1)), np.arange(2000) < 200
    others = other_class_neighbours(gi.ADASYN(n_neighbors=100, metric="hamming").resample(X, y))
    assert others == pytest.approx(90, abs=9)


def test_near_miss_and_smote_take_tied_rows_from_all_over_the_table():
    X, y = np.zeros((4000, 1)), np.arange(4000) % 10 == 0
    kept = gi.NearMiss().resample(X, y).origin["source"].to_numpy()
    assert kept[~y[kept]].mean() == pytest.approx(2000, rel=0.1)
    neighbours = gi.SMOTE(k_neighbors=100).resample(X, y).details()["neighbors"]["neighbor"]
    assert neighbours.mean() == pytest.approx(2000, rel=0.15)


def test_every_device_has_the_order_of_the_reference(backend):
    rows = np.r_[np.arange(500), 2**35 + np.arange(500)]
    order = np.argsort(to_host(shuffled_keys(backend.asarray(rows))))
    assert rows[order].tolist() == sorted(rows.tolist(), key=reference.priority)


def test_leaving_out_surplus_copies_loses_no_neighbour():
    X, y = np.random.default_rng(0).integers(0, 2, (9000, 2)), np.arange(9000) % 90 == 0
    found = gi.BorderlineSMOTE(kind="borderline-2", m_neighbors=60).resample(X, y).details()["neighbors"]
    for row in np.flatnonzero(y)[:20]:
        copies = set(np.flatnonzero((X[row] == X).all(axis=1))) - {row}
        assert found["neighbor"][found["row"] == row].tolist() == sorted(copies, key=reference.priority)[:5]


@pytest.mark.parametrize("sampler", [gi.EditedNearestNeighbours(), gi.TomekLinks(), gi.NearMiss(version=3)], ids=repr)
@pytest.mark.filterwarnings("ignore:.*shortlisted")
def test_a_host_table_that_goes_to_the_gpu_in_parts_has_the_same_ties(gpu, sampler, monkeypatch):
    X, y = few_categories(400)
    expected = sampler.resample(X, y).origin["source"]
    parts = search.Searcher._parts
    monkeypatch.setattr(search.Searcher, "_parts", lambda self, backend, k, _: parts(self, backend, k, 150))
    assert_array_equal(clone(sampler).set_params(device="gpu").resample(X, y).origin["source"], expected)
