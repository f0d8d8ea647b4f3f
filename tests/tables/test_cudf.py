"""A cuDF frame gives what the same pandas frame does, as cuDF, and its rows stay on the device."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.backends import backend_of, to_host
from gpuimb.sampling import SAMPLERS
from tests.mixed_tables import GRADES, awkward_columns, cells, mixed_table, rare_labels


def make(technique, **options):
    sampler = SAMPLERS[technique]()
    return sampler.set_params(**{k: v for k, v in ({"random_state": 0} | options).items() if k in sampler.get_params()})


def labelled_table(n, seed=0):
    X = mixed_table(n, seed).set_axis(pd.Index(np.arange(n)[::-1] * 3, name="id"))
    return X, pd.Series(np.where(rare_labels(n), "fraud", "fine"), X.index, name="outcome")


def assert_same(found, expected):
    found = found.to_pandas()
    assert cells(found) == cells(expected)
    assert (found.index.tolist(), found.index.names) == (expected.index.tolist(), expected.index.names)


@pytest.mark.parametrize("technique", SAMPLERS)
def test_every_sampler_gives_the_rows_that_it_gives_for_pandas(cudf, technique):
    X, y = labelled_table(150)
    weights = pd.Series(np.arange(1.0, 151))
    expected = make(technique).resample(X, y, weights)
    given = cudf.from_pandas(X)
    found = make(technique).resample(given, cudf.from_pandas(y), cudf.from_pandas(weights))
    assert (type(found.X), type(found.y), found.y.name, found.device) == (cudf.DataFrame, cudf.Series, "outcome", "gpu")
    assert_same(found.X, expected.X)
    assert_same(found.y.to_frame("y"), expected.y.to_frame("y"))
    assert [found.X[name].dtype for name in X] == [given[name].dtype for name in X]
    assert_array_equal(found.sample_weight.get(), expected.sample_weight)
    assert_same(found.annotated(), expected.annotated())
    assert_same(given, X)


@pytest.mark.parametrize(
    "options",
    [
        {"categorical": "vote"},
        {"column_kinds": {"city": ["Oslo", "Rome", "Lima", "Pune", "=1+1"], "grade": GRADES[::-1], "day": "ignore"}},
        {"column_kinds": {"visits": "nominal", "flag": "asymmetric", "amount": "rank", "day": "ordinal"}},
    ],
)
def test_column_kinds_and_votes(cudf, options):
    X, y = labelled_table(150)
    found = make("smote", **options).resample(cudf.from_pandas(X), cudf.from_pandas(y))
    expected = make("smote", **options).resample(X, y)
    assert_same(found.X, expected.X)
    pd.testing.assert_frame_equal(found.summary(), expected.summary())


@pytest.mark.parametrize(
    "name",
    ["id near 2^60", "unsigned hash", "int8", "nanoseconds", "zoned", "duration", "decimal", "flag", "no numbers"],
)
def test_awkward_columns_keep_their_type_and_their_nulls(cudf, name):
    columns, y = {"x": pa.array(np.arange(60.0)), name: awkward_columns(60)[name]}, rare_labels(60)
    given = cudf.DataFrame({key: cudf.Series(column) for key, column in columns.items()})
    found, expected = (make("smote").fit_resample(table, y)[0] for table in (given, pa.table(columns)))
    assert found[name].dtype == given[name].dtype
    assert found[name].to_arrow().equals(expected[name].combine_chunks())


@pytest.mark.parametrize("nan_as_null", [False, True])
def test_gaps_in_floats_are_written_as_the_column_writes_them(cudf, nan_as_null):
    X = cudf.from_pandas(mixed_table(100, gaps=0.5)[["amount", "narrow"]], nan_as_null=nan_as_null)
    amount = make("smote").fit_resample(X, rare_labels(100))[0]["amount"]
    gaps = np.isnan(amount.to_pandas().to_numpy())
    assert gaps[100:].any()
    assert amount.null_count == gaps.sum() * nan_as_null


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(88, 128, dtype=np.int8)),
        pd.Index(np.arange(40) / 2, name="x"),
        pd.Index([f"synthetic_{i}" for i in range(40)], name="key"),
        pd.date_range("2024-01-01", periods=40, tz="UTC", name="when"),
        pd.CategoricalIndex([f"row {i}" for i in range(40)]),
        pd.MultiIndex.from_product([["a", "b"], range(20)], names=["shop", "sale"]),
    ],
    ids=lambda index: f"{type(index).__name__} of {index.dtype}",
)
def test_real_rows_keep_their_labels_and_new_ones_cannot_collide(cudf, index):
    X = cudf.from_pandas(pd.DataFrame({0: np.arange(40.0)}, index))
    found = make("smote").fit_resample(X, rare_labels(40))[0].to_pandas()
    assert (found.index[:40].tolist(), found.index.names, len(found)) == (index.tolist(), index.names, 64)
    assert found.index.is_unique
    assert found.columns.tolist() == [0]


def test_a_column_of_lists_is_named_or_carried_along(cudf):
    X = cudf.DataFrame({"x": cudf.Series(np.arange(40.0)), "tags": cudf.Series(pa.array([[i] for i in range(40)]))})
    with pytest.raises(TypeError, match="'tags' holds lists"):
        make("smote").fit_resample(X, rare_labels(40))
    result = make("smote", column_kinds={"tags": "ignore"}).resample(X, rare_labels(40))
    assert result.X["tags"].to_arrow().to_pylist() == [[source] for source in result.origin["source"]]


def test_distances_and_neighbours_are_device_arrays_equal_to_those_of_pandas(cudf):
    X, Q = mixed_table(150), mixed_table(20, seed=1).iloc[:, ::-1]
    on_device = cudf.from_pandas(X), cudf.from_pandas(Q)
    found = [gi.gower_distances(*on_device), *gi.NearestNeighbors().fit(on_device[0]).kneighbors(on_device[1])]
    expected = [gi.gower_distances(X, Q), *gi.NearestNeighbors().fit(X).kneighbors(Q)]
    for ours, theirs in zip(found, expected, strict=True):
        assert backend_of(ours).name == "gpu"
        assert_array_equal(to_host(ours), theirs)


def test_a_sweep_reads_series(cudf):
    X, y = labelled_table(150)
    scores = X["narrow"].fillna(0)
    found, expected = gi.sweep(cudf.from_pandas(y), cudf.from_pandas(scores)), gi.sweep(y, scores)
    assert (found.roc_auc, found.best("f1").threshold) == (expected.roc_auc, expected.best("f1").threshold)


FIT_ON_THE_HOST = ("greedy", "hybrid", "kmeans_smote", "svm_smote", "centroids", "hardness")
COPIES_GROW = (*FIT_ON_THE_HOST, "condensed", "smoten", "shrinkage")
"""Condensing makes more searches, SMOTEN reads each number as a level, and shrinkage measures its class on the host."""


@pytest.mark.parametrize("technique", [name for name in SAMPLERS if name not in COPIES_GROW])
def test_no_host_copy_grows_with_the_rows(emulated_cudf, transfers, technique):
    """The table has an ID in text, which has as many levels as it has rows."""
    copied = []
    for n in (310, 1240):
        X, y = labelled_table(n)
        X, y = (emulated_cudf.from_pandas(part) for part in (X.assign(key=X.index.astype(str)), y))
        transfers.reset()
        make(technique, max_iter=2).fit_resample(X, y)
        copied.append(np.array([transfers.to_host, transfers.to_device]))
    assert (copied[1] - copied[0] < 500).all()  # One byte a row would add 930.


def test_local_midnights_are_those_of_pandas(cudf):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300, tz="Europe/Oslo")})
    sampler, y = gi.SMOTE(random_state=0), rare_labels(300)
    found = sampler.fit_resample(cudf.from_pandas(table), y)[0].to_pandas()["day"]
    assert found.tolist() == sampler.fit_resample(table, y)[0]["day"].tolist()
    assert (found.dt.hour == 0).all()
