"""The model "auto", through the classifier."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import gpuimb as gi
from gpuimb.backends import libraries
from gpuimb.backends.threads import thread_limit
from gpuimb.models.auto import learners
from gpuimb.models.ensemble import fit_ensemble
from gpuimb.models.folds import PreparedFold
from gpuimb.models.model import Model
from gpuimb.models.rows import LabelledRows, encode_table
from gpuimb.models.splits import hold_out
from gpuimb.tables import open_table, read_labels


def auto(**settings):
    return gi.ImbalancedClassifier("auto", random_state=0, **settings)


def mixed(n_rows, seed=0):
    """A table with every kind of column, its labels, and their true probabilities."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(100, size=n_rows)
    urgent = rng.random(n_rows) < 0.2
    X = pd.DataFrame(
        {
            "amount": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "channel": rng.choice(["web", "till", "phone", None], n_rows),
            "shop": [f"S{code}" for code in shop],
            "note": [f"{'Urgent!' if flag else 'later,'} from person{seed}x{i}" for i, flag in enumerate(urgent)],
            "paid": pd.to_datetime(rng.integers(10**9, 10**9 + 10**7, n_rows), unit="s", utc=True),
        }
    )
    X["paid"] = X["paid"].dt.tz_convert("Asia/Tokyo")
    truth = expit(-4 + X["amount"].fillna(0) + 2.5 * (shop % 5 == 0) + 2 * urgent + 1.5 * (X["paid"].dt.hour < 6))
    return X, (rng.random(n_rows) < truth).astype(int).to_numpy(), truth.to_numpy()


@pytest.fixture(scope="module")
def fitted():
    return auto().fit(*mixed(2_500)[:2])


def test_new_rows_get_nearly_their_true_probabilities(fitted):
    X, y, truth = mixed(5_000, seed=1)
    found = fitted.positive_probability(X)
    assert roc_auc_score(y, found) > roc_auc_score(y, truth) - 0.03
    assert found.mean() == pytest.approx(truth.mean(), rel=0.1)


def test_a_saved_model_scores_alike_and_holds_no_rare_text(fitted, tmp_path):
    X = mixed(300, seed=1)[0]
    fitted.save(tmp_path / "model.gpuimb")
    assert_array_equal(gi.load(tmp_path / "model.gpuimb").predict_proba(X), fitted.predict_proba(X))
    with zipfile.ZipFile(tmp_path / "model.gpuimb") as file:
        assert all(name.endswith((".json", ".npy")) for name in file.namelist())
        assert b"urgent" in file.read("gpuimb.json")
        assert b"person" not in file.read("gpuimb.json")


def test_a_row_scores_the_same_alone_and_in_any_frame_type(fitted):
    X = mixed(40, seed=1)[0]
    X.loc[0, ["note", "paid", "shop"]] = None
    expected = fitted.positive_probability(X)
    assert_allclose([fitted.positive_probability(X[i : i + 1])[0] for i in range(4)], expected[:4], rtol=1e-9)
    assert_allclose(fitted.positive_probability(pytest.importorskip("polars").from_pandas(X)), expected, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:Column 'paid'")
def test_a_trend_is_not_followed_beyond_the_training_dates(fitted):
    X = mixed(100, seed=1)[0]
    soon, much_later = (X.assign(paid=X["paid"] + pd.Timedelta(days=cycles * 10_227)) for cycles in (1, 2))
    assert_allclose(fitted.positive_probability(soon), fitted.positive_probability(much_later))  # 28 years apart.


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_no_deprecated_setting_is_used(form):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] > 1
    assert roc_auc_score(y, auto().fit(form(X), y).positive_probability(form(X))) > 0.95


def test_threads_change_nothing():
    X, y, _ = mixed(600)
    found = []
    for threads in 1, 12:
        with thread_limit(threads):
            found.append(auto().fit(X, y).predict_proba(X))
    assert_array_equal(*found)


@pytest.mark.parametrize("sampler", [None, "oversample"])
def test_held_out_rows_show_no_skill_on_noise(sampler):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"code{j}": rng.integers(15 * (j + 1), size=1_500).astype(str) for j in range(10)})
    y = rng.random(1_500) < 0.2
    rows = encode_table(open_table(X), dict.fromkeys(X, "nominal"))
    data = LabelledRows(rows, read_labels(y).with_positive(None, "y"))
    splits = hold_out(np.arange(1_500), y.astype(int), 3, rng)
    folds = [PreparedFold.from_split(data, split) for split in splits]
    if sampler:
        folds = [fold.resampled(fold.train.take(np.tile(np.arange(len(fold.train)), 2))) for fold in folds]
    held_out = fit_ensemble(Model.read("auto"), folds, 0).held_out[:, 0]
    assert roc_auc_score(y[np.concatenate([split.held for split in splits])], held_out) < 0.55


def test_identifiers_in_a_file_sorted_by_label_change_nothing():
    X, y, _ = mixed(600)
    order = np.argsort(y, kind="stable")
    X = X.iloc[order].reset_index(drop=True)
    named = X.assign(row=np.arange(600), key=[f"TX-{i:05d}" for i in range(600)])
    assert_array_equal(auto().fit(named, y[order]).predict_proba(named), auto().fit(X, y[order]).predict_proba(X))


@pytest.mark.parametrize("positives", [2, 3, 10])
@pytest.mark.parametrize("n_rows", [20, 300])
def test_a_few_positives_are_enough(positives, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    y = np.arange(n_rows) < positives
    X[y] += 4
    assert roc_auc_score(y, auto(pos_label=True).fit(X, y).positive_probability(X)) > 0.97


def test_with_nothing_to_learn_it_gives_the_prevalence():
    X = pd.DataFrame({"same": 1.0, "key": [f"k{i}" for i in range(400)]})
    assert_allclose(auto().fit(X, np.arange(400) < 80).positive_probability(X), 0.2, atol=0.01)


@pytest.mark.parametrize("calibrate", [True, False])
def test_several_classes_get_their_shares(calibrate):
    X, y, _ = mixed(1_000)
    labels = np.where(y, "fraud", np.where(X["channel"] == "web", "online", "other"))
    model = auto(calibrate=calibrate).fit(X, labels)
    assert_allclose(model.predict_proba(X).mean(axis=0), np.unique(labels, return_counts=True)[1] / 1_000, atol=0.02)
    assert (model.predict(X) == labels).mean() > 0.85


def test_weights_count_as_rows_whatever_their_unit():
    X, y, _ = mixed(1_000)
    weights = np.where(y, 3.0, 1.0)
    new, _, truth = mixed(3_000, seed=1)
    found = auto().fit(X, y, weights).positive_probability(new)
    assert found.mean() == pytest.approx(np.mean(3 * truth / (1 + 2 * truth)), rel=0.15)
    assert_allclose(auto().fit(X, y, weights / 1024).positive_probability(new), found, rtol=1e-6)


def test_a_column_that_only_names_the_group_is_not_trusted():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(200), 8)
    signal = rng.normal(size=200)
    y = (rng.random(200) < expit(2 * signal - 2))[patient]
    X = pd.DataFrame({"bed": [f"b{i}" for i in patient], "signal": signal[patient] + rng.normal(0, 0.3, 1_600)})
    new = pd.DataFrame({"bed": "another", "signal": [-2.0, 2.0]})
    low, high = auto().fit(X, y, groups=patient).positive_probability(new)
    assert low < 0.1 < 0.5 < high


@pytest.mark.parametrize("sampler", ["smote", "undersample", "weighting", SMOTE()])
def test_a_sampler_leaves_it_calibrated(sampler):
    X, y, truth = mixed(2_000, seed=1)
    found = auto(sampler=sampler, cv=2).fit(*mixed(1_000)[:2]).positive_probability(X)
    assert roc_auc_score(y, found) > 0.75
    assert found.mean() == pytest.approx(truth.mean(), rel=0.25)


def test_a_large_table_gets_no_deep_trees_and_its_samples_keep_the_prevalence(monkeypatch):
    monkeypatch.setattr(learners, "LARGE_ROWS", 1_000)
    sized = learners.learners_for
    monkeypatch.setattr(
        "gpuimb.models.auto.fitting.learners_for",
        lambda *size: {name: learner._replace(max_rows=600) for name, learner in sized(*size).items()},
    )
    model = auto(cv=0.25, calibrate=False).fit(*mixed(2_500)[:2])
    X, _, truth = mixed(3_000, seed=1)
    assert model.positive_probability(X).mean() == pytest.approx(truth.mean(), rel=0.15)
    assert all(member.sizes.max() < 32 for member in model.estimators_[0].members if hasattr(member, "sizes"))


def test_it_works_where_lightgbm_does_not_import(monkeypatch):
    monkeypatch.setattr(libraries, "_broken", {"lightgbm"})
    X, y, _ = mixed(2_000, seed=1)
    assert roc_auc_score(y, auto(cv=2).fit(*mixed(1_000)[:2]).positive_probability(X)) > 0.78


def test_on_a_gpu_table_the_boosters_train_there(emulated_cudf, emulated_xgboost, tmp_path):
    X, y, _ = mixed(1_500)
    on_device = emulated_cudf.from_pandas(X)
    model = auto(cv=2, sampler="oversample").fit(on_device, emulated_cudf.from_pandas(pd.Series(y)))
    assert model.model_.ensemble.models[0].device == "gpu"
    new, truth, _ = mixed(1_000, seed=1)
    found = model.positive_probability(emulated_cudf.from_pandas(new)).get()
    assert roc_auc_score(truth, found) > 0.78
    model.save(tmp_path / "model.gpuimb")
    assert_allclose(gi.load(tmp_path / "model.gpuimb").positive_probability(new), found, atol=1e-6)


def test_a_gpu_table_takes_several_classes_weights_and_groups(emulated_cudf, emulated_xgboost, monkeypatch):
    monkeypatch.setattr(learners, "LARGE_ROWS", 500)
    X, y, _ = mixed(800)
    labels = np.where(y, 2, X["channel"] == "web")
    on_device = emulated_cudf.from_pandas(X.assign(till=np.arange(800) % 100))
    model = auto(cv=2).fit(on_device, labels, sample_weight=1.0 + y, groups=np.arange(800) // 2)
    assert (model.predict(on_device).get() == labels).mean() > 0.8
