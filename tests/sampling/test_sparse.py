"""Sparse input gives the rows that its dense form gives, in its own type."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

import gpuimb as gi
from gpuimb.neighbors import sparse as sparse_search
from gpuimb.sampling import SAMPLERS, training
from tests.mixed_tables import mixed_table, rare_labels

pytestmark = pytest.mark.filterwarnings("ignore::gpuimb.errors.InputWarning")

N = 150
Y = rare_labels(N, (0.25, 0.1))
SEARCHING = ["smote", "borderline", "adasyn", "tomek", "nearmiss", "enn", "cleaning_rule", "smote_tomek", "smote_enn"]
VARIANTS = {name: SAMPLERS[name]() for name in [*SEARCHING, "undersample", "oversample", "weighting", "all_knn"]} | {
    "box vote": gi.SMOTE(interpolation="box", categorical="vote"),
    "under": gi.SMOTE(over=200, under=300),
    "borderline-2": gi.BorderlineSMOTE(kind="borderline-2"),
    "nearmiss-2": gi.NearMiss(version=2),
    "nearmiss-3": gi.NearMiss(version=3),
    "condensed": gi.CondensedNearestNeighbour(),
    "one-sided": gi.OneSidedSelection(),
}


def tables():
    rng = np.random.default_rng(0)
    stored = rng.random((N, 12)) < 0.3
    one_hot = np.hstack([np.eye(levels)[rng.integers(levels, size=N)] for levels in (2, 3, 7)])
    numbers = stored * rng.normal(size=stored.shape)
    return {
        "one-hot": one_hot,
        "one-hot and numbers": np.hstack([numbers[:, :2] + 1e6, one_hot]),
        "float32": numbers.astype(np.float32),
        "counts": stored * rng.integers(1, 4, stored.shape),
        "flags": stored,
        "missing": np.where(rng.random(stored.shape) < 0.1, np.nan, numbers),
    }


TABLES = tables()


def configured(sampler, **options):
    options = {name: value for name, value in options.items() if name in sampler.get_params()}
    return clone(sampler).set_params(**options)


def assert_as_dense(sampler, dense, rows=None):
    sampler = configured(sampler, random_state=0)
    expected = clone(sampler).resample(dense, Y)
    found = sampler.resample(sparse.csr_array(dense) if rows is None else rows, Y)
    assert found.origin.equals(expected.origin)
    assert_array_equal(found.X.toarray(), expected.X, strict=True)
    for name, table in expected.details().items():
        pd.testing.assert_frame_equal(found.details()[name], table, check_exact=True)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(sparse_search, "_FIRST_PART", 16)
    monkeypatch.setattr(sparse_search, "_PART_PAIRS", 1)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_rows_and_distances_are_those_of_the_dense_form(variant, table):
    assert_as_dense(VARIANTS[variant], TABLES[table])


@pytest.mark.parametrize("variant", ["smote_enn", "nearmiss-2"])
@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("one-hot", {"metric": "euclidean"}),
        ("one-hot and numbers", {"metric": "euclidean"}),
        ("counts", {"metric": "manhattan", "column_weights": {0: 3, 1: 0}}),
        ("float32", {"metric": "euclidean", "column_weights": {0: 0.3}}),
        ("missing", {"missing": "skip"}),
        ("missing", {"column_kinds": {0: "rank", 1: "ignore"}}),
        ("counts", {"column_kinds": {0: "nominal", 1: "asymmetric", 2: "rank", 3: "ignore"}}),
        ("flags", {"column_kinds": ["asymmetric"] * 12}),
    ],
)
def test_distance_settings_keep_their_meaning(variant, table, options):
    assert_as_dense(configured(VARIANTS[variant], **options), TABLES[table])


def test_another_library_searches_sparse_rows():
    dense = TABLES["float32"].astype(np.float64) + np.eye(12)[0] * np.arange(N)[:, None] / 50
    for sampler in gi.SMOTE(metric="cosine"), gi.SMOTE(k_neighbors=NearestNeighbors(metric="cosine")):
        sampler.set_params(random_state=0)
        assert sampler.resample(sparse.csr_array(dense), Y).origin.equals(sampler.resample(dense, Y).origin)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("family", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("variant", ["smote", "tomek"])
def test_each_format_comes_back(variant, layout, family):
    rows = getattr(sparse, f"{layout}_{family}")(TABLES["counts"])
    assert_as_dense(VARIANTS[variant], TABLES["counts"], rows)
    returned = getattr(sparse, f"{'csr' if layout == 'dia' else layout}_{family}")
    assert type(clone(VARIANTS[variant]).fit_resample(rows, Y)[0]) is returned


@pytest.mark.parametrize("repeats", [1, 2])
def test_unsorted_and_repeated_cells_are_read_and_left_alone(repeats):
    dense = TABLES["one-hot and numbers"]
    columns = np.tile(np.arange(dense.shape[1])[::-1], N * repeats)
    cells = np.tile(dense[:, ::-1] / repeats, repeats).ravel()
    rows = sparse.csr_array((cells.copy(), columns.copy(), np.arange(N + 1) * dense.shape[1] * repeats))
    assert_as_dense(gi.SMOTETomek(), dense, rows)
    assert_array_equal(rows.indices, columns)
    assert_array_equal(rows.data, cells)


@pytest.mark.parametrize("variant", ["smote_tomek", "box vote", "enn", "oversample"])
@pytest.mark.parametrize("with_dense", [False, True])
def test_a_frame_keeps_its_sparse_and_dense_columns(variant, with_dense):
    dtypes = {
        "set": pd.SparseDtype(bool, False),
        "tally": pd.SparseDtype(np.int16, 1),
        "single": pd.SparseDtype(np.float32, 0),
        "mostly missing": pd.SparseDtype(float),
        "past float64": pd.SparseDtype(np.int64, 0),
    }
    columns = [TABLES[name][:, 0] for name in ("flags", "counts", "float32", "missing")]
    dense = pd.DataFrame(dict(zip(dtypes, [*columns, TABLES["counts"][:, 1] + 2**60], strict=True)))
    dense = dense.astype({"tally": np.int16})
    if with_dense:
        dense = pd.concat([dense, mixed_table(N)], axis=1).sample(frac=1, axis=1, random_state=0)
    dense.index = [f"row {i}" for i in range(N)]
    frame = dense.astype(dtypes)
    sampler = configured(VARIANTS[variant], random_state=0)
    found = clone(sampler).fit_resample(frame, Y)[0]
    pd.testing.assert_series_equal(found.dtypes, frame.dtypes)
    made_dense = found.assign(**{name: found[name].sparse.to_dense() for name in dtypes})
    pd.testing.assert_frame_equal(made_dense, sampler.fit_resample(dense, Y)[0], check_exact=True)


@pytest.mark.parametrize("fill", [np.nan, 0.5, 1, -1e17])
@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_the_fill_of_a_frame_changes_nothing(fill, metric):
    dense = pd.DataFrame(TABLES["one-hot"])
    sampler = gi.SMOTEENN(metric=metric, random_state=0)
    found = sampler.fit_resample(dense.astype(pd.SparseDtype(float, fill)), Y)[0]
    assert_array_equal(found.sparse.to_dense(), sampler.fit_resample(dense, Y)[0])


def test_an_annotated_frame_stays_sparse():
    dense = pd.DataFrame(TABLES["counts"], index=np.arange(N) // 2)
    sampler = gi.SMOTE(random_state=0)
    found = sampler.resample(dense.astype(pd.SparseDtype(np.int64, 0)), Y).annotated()
    assert found.dtypes[0] == pd.SparseDtype(np.int64, 0)
    assert found.to_numpy().tolist() == sampler.resample(dense, Y).annotated().to_numpy().tolist()


def test_a_wide_matrix_is_never_dense():
    rng = np.random.default_rng(0)
    cells = rng.random(40_000), (np.repeat(np.arange(2_000), 20), rng.integers(400_000, size=40_000))
    rows = sparse.csr_array(cells, shape=(2_000, 400_000))
    labels = np.arange(2_000) % 10 == 0
    gi.SMOTETomek().fit_resample(rows[:100], labels[:100])  # Loads the kernels.
    tracemalloc.start()
    try:
        X, _ = gi.SMOTETomek(random_state=0).fit_resample(rows, labels)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    assert X.shape[0] > 3_000


@pytest.mark.parametrize("small", [True, False])
@pytest.mark.parametrize("name", ["hardness", "greedy", "hybrid"])
def test_a_model_judges_sparse_rows(name, small, monkeypatch):
    sampler = configured(SAMPLERS[name](), n_subsets=4, cv=2, random_state=0)
    if small:
        assert_as_dense(sampler, TABLES["counts"])
        return
    monkeypatch.setattr(training, "_SMALL_CELLS", 0)
    X, y = sampler.fit_resample(sparse.csr_array(np.column_stack([TABLES["counts"], Y])), Y)
    assert_array_equal(X.toarray()[:, -1], y)
    assert getattr(sampler, "score_", 1) == 1


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (np.inf, {}, "Column 2 holds an infinite value at position 7"),
        (np.nan, {"metric": "euclidean"}, "column 2 has missing values"),
        (1, {"column_kinds": {2: "ordinal"}}, "sparse column 2 the kind 'ordinal'"),
        (1, {"missing": "drop"}, "is not a rule"),
    ],
)
def test_bad_input_is_named(cell, options, message):
    dense = TABLES["float32"].copy()
    dense[7, 2] = cell
    with pytest.raises(gi.InputError, match=message):
        gi.SMOTE(**options).fit_resample(sparse.csr_array(dense), Y)
