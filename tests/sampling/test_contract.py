"""What holds for every sampler."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import gpuimb as gi
from gpuimb.backends import backend_of, to_host
from gpuimb.backends.cpu import backend as cpu_backend
from gpuimb.neighbors import search
from gpuimb.sampling import SAMPLERS
from tests.mixed_tables import FRAME_TYPES, as_frame, cells, mixed_table, rare_labels

pytestmark = pytest.mark.filterwarnings("ignore:.*(borderline|shortlisted)")

VARIANTS = {name: kind() for name, kind in SAMPLERS.items()} | {
    "smote box vote": gi.SMOTE(interpolation="box", categorical="vote"),
    "smote percent": gi.SMOTE(over=200, under=300),
    "borderline-2": gi.BorderlineSMOTE(kind="borderline-2"),
    "shrinkage": gi.RandomOverSampler(shrinkage=0.7),
    "hybrid percent": gi.HybridSMOTE(smote=gi.SMOTE(over=200, under=300)),
    "nearmiss-2": gi.NearMiss(version=2),
    "nearmiss-3": gi.NearMiss(version=3),
    "undersample with replacement": gi.RandomUnderSampler(replacement=True),
}
TABLE, Y = mixed_table(160), rare_labels(160, (0.25, 0.1))


def configured(sampler, **options):
    return clone(sampler).set_params(**{name: value for name, value in options.items() if name in sampler.get_params()})


@pytest.fixture(params=VARIANTS)
def sampler(request):
    return configured(VARIANTS[request.param], random_state=0, n_subsets=6, cv=2)


def floats(n=160, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 4))


def test_real_rows_come_back_whole_with_their_labels_and_weights(sampler):
    table = TABLE.set_axis(pd.Index([f"row {i}" for i in range(len(TABLE))], name="key"))
    y, weights = pd.Series(np.array(["no", "maybe", "yes"])[Y], table.index, name="answer"), np.arange(1.0, 161)
    before = table.copy(deep=True), y.copy(), weights.copy()
    result = sampler.resample(table, y, weights)
    origin, real = result.origin, ~result.origin["synthetic"].to_numpy()
    pd.testing.assert_series_equal(result.X.dtypes, table.dtypes)
    assert cells(result.X[real]) == cells(table.take(origin["source"][real]))
    assert result.y.tolist() == y.take(origin["source"]).tolist()
    assert (result.y.name, result.y.dtype) == ("answer", y.dtype)
    first = real & ~origin["source"].duplicated().to_numpy()
    assert result.X.index[first].equals(table.index[origin["source"][first]])
    assert result.X.index.is_unique
    assert not result.X.index[~first].isin(table.index).any()
    assert result.X.index.equals(result.y.index)
    if not isinstance(sampler, gi.Weighting):
        assert_array_equal(result.sample_weight, weights[origin["source"]])
    assert table.equals(before[0])
    assert y.equals(before[1])
    assert_array_equal(weights, before[2])


@pytest.mark.parametrize("frame_type", FRAME_TYPES[1:])
def test_the_frame_type_changes_nothing(sampler, frame_type):
    frame, labels = as_frame(TABLE, frame_type), as_frame(pd.DataFrame({"y": Y}), frame_type)["y"]
    X, y = clone(sampler).fit_resample(frame, labels)
    expected = sampler.resample(TABLE, Y)
    assert (type(X), X.schema, type(y)) == (type(frame), frame.schema, type(labels))
    assert cells(X) == cells(expected.X)
    assert_array_equal(np.asarray(y), expected.y)


def test_every_backend_gives_the_same_rows(sampler, backend):
    X = floats()
    X[:, 2], X[:, 3], X[::7, 1] = np.rint(X[:, 2]), X[:, 3] > 0, np.nan
    sampler = configured(sampler, column_kinds={3: "nominal", 0: "rank"})
    expected = clone(sampler).resample(X, Y, np.arange(160.0))
    result = sampler.resample(backend.asarray(X), backend.asarray(Y), backend.asarray(np.arange(160.0)))
    for name in ("X", "y", "sample_weight"):
        assert backend_of(getattr(result, name)).name == backend.name
        assert_array_equal(to_host(getattr(result, name)), getattr(expected, name))
    assert result.origin.equals(expected.origin)
    assert result.device == sampler.device_ == backend.name
    pd.testing.assert_frame_equal(result.summary(), expected.summary())
    pd.testing.assert_frame_equal(result.annotated(), expected.annotated())


def test_threads_and_batch_sizes_change_nothing(sampler, monkeypatch):
    expected = configured(sampler, n_jobs=1).resample(TABLE, Y)
    monkeypatch.setattr(cpu_backend, "BATCH_BYTES", 700)
    monkeypatch.setattr(search, "_BATCH_BYTES", {"cpu": 1})
    assert configured(sampler, n_jobs=3).resample(TABLE, Y).X.equals(expected.X)


def test_a_change_of_units_changes_no_choice(sampler):
    X = floats()
    rescaled = clone(sampler).resample(X * [1000, 0.001, 1, 7] + [0, 5, -1e4, 0], Y)
    assert rescaled.origin.equals(sampler.resample(X, Y).origin)


def test_the_names_of_two_classes_change_nothing(sampler):
    if "kind_sel" in sampler.get_params() or isinstance(sampler, gi.NeighbourhoodCleaningRule):
        sampler.set_params(n_neighbors=3)  # An odd number of votes cannot tie.
    renamed = clone(sampler).resample(TABLE, np.where(Y == 1, "a", "b"))
    assert renamed.origin.equals(sampler.resample(TABLE, Y == 1).origin)


def test_annotation_drops_nothing_and_its_weights_give_the_resampled_table(sampler):
    result = sampler.resample(TABLE, pd.Series(Y, name="label"))
    annotated = result.annotated()
    assert annotated[TABLE.columns][: len(TABLE)].equals(TABLE)
    assert annotated["resample_source"].tolist() == ["real"] * len(TABLE) + ["synthetic"] * (
        len(annotated) - len(TABLE)
    )
    if isinstance(sampler, gi.Weighting):
        assert_array_equal(annotated["resample_weight"], result.sample_weight)
        return
    rebuilt = annotated.loc[annotated.index.repeat(annotated["resample_weight"]), [*TABLE.columns, "label"]]
    assert sorted(map(str, rebuilt.to_numpy().tolist())) == sorted(
        map(str, result.X.assign(label=result.y).to_numpy().tolist())
    )


def test_it_clones_and_pickles_and_keeps_none_of_the_data(sampler):
    X = floats()
    expected = sampler.fit_resample(X, Y)[0]
    saved = pickle.dumps(sampler)
    assert not any(value.tobytes() in saved for value in X[:, 0])
    assert_array_equal(pickle.loads(saved).fit_resample(X, Y)[0], expected)
    assert repr(clone(sampler)) == repr(sampler)


@pytest.mark.parametrize(
    ("X", "y", "error", "message"),
    [
        (floats(), np.zeros(160), ValueError, "only one class"),
        (floats(), Y[:-1], ValueError, "160 rows, but y has 159"),
        (floats(), np.where(np.arange(160) == 7, np.nan, Y), ValueError, "1 missing label .* position 7"),
        (floats(), floats()[:, 0], ValueError, "continuous"),
        (floats()[:, 0], Y, ValueError, "rows and columns"),
        (floats()[:0], Y[:0], ValueError, "empty"),
        (sparse.csr_matrix(floats() * 1j), Y, ValueError, "Complex"),
        (sparse.csr_matrix((160, 0)), Y, ValueError, "empty"),
        (floats(), None, ValueError, "requires y"),
    ],
)
def test_bad_input_is_named(sampler, X, y, error, message):
    with pytest.raises(error, match=message):
        sampler.fit_resample(X, y)
