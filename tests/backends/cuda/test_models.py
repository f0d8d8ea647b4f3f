"""`compare`, the classifier and other metrics, end to end over cuDF, cuML and XGBoost, or their stand-ins."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuimb as gi
from gpuimb.backends import optional, to_host
from gpuimb.models.built_in import MODELS, Size
from gpuimb.models.predictors import export

ON_GPU = ["logistic", "naive_bayes", "random_forest", "svm"]


@pytest.fixture(scope="module")
def table():
    return gi.make_transactions(1_500, fraud_rate=0.12, random_state=0).drop(columns="transaction_id")


def devices(comparison):
    assert not comparison.summary["error"].any()
    return dict(comparison.summary.groupby("model")["device"].agg(lambda found: " and ".join(set(found))))


def test_a_cudf_frame_is_compared_with_cuml_and_the_summary_says_where_each_model_ran(cudf, cuml, table):
    options = {"techniques": ["none", "weighting", "smote_tomek"], "costs": gi.Costs(fp=5, fn="amount")}
    found = gi.compare(cudf.from_pandas(table), "fraud", models=[*ON_GPU, "neural_net"], **options)
    assert devices(found) == dict.fromkeys(ON_GPU, "gpu") | {"neural_net": "cpu"}
    expected = gi.compare(table, "fraud", models=["logistic"], **options)
    ours, theirs = (c.summary.query("model == 'logistic'").sort_values("technique") for c in (found, expected))
    assert_allclose(ours["roc_auc"], theirs["roc_auc"], atol=0.005)
    assert_array_equal(ours["train_rows"], theirs["train_rows"])


def test_without_cuml_the_models_run_on_the_cpu(emulated_cudf, table):
    found = gi.compare(emulated_cudf.from_pandas(table), "fraud", models=["logistic"], techniques=["smote"])
    assert devices(found) == {"logistic": "cpu"}


def test_a_small_host_table_moves_only_when_asked(cuml, table):
    for device, expected in (("auto", "cpu"), ("gpu", "gpu")):
        found = gi.compare(table, "fraud", models=["logistic"], techniques=["smote"], device=device)
        assert devices(found) == {"logistic": expected}


def check_saved_for_the_cpu(cudf, table, model, path):
    pytest.importorskip("skops")
    X, y = table.drop(columns="fraud"), table["fraud"]
    on_device = cudf.from_pandas(X)
    fitted = gi.ImbalancedClassifier(model, sampler="smote", random_state=0).fit(on_device, cudf.from_pandas(y))
    probabilities = fitted.predict_proba(on_device).get()
    assert gi.sweep(y, probabilities[:, 1]).roc_auc > 0.7
    assert_array_equal(fitted.predict(on_device).get(), probabilities[:, 1] >= fitted.threshold_)
    fitted.save(path)
    assert_allclose(gi.load(path).predict_proba(X), probabilities, atol=2e-3)


@pytest.mark.parametrize("model", ON_GPU)
def test_a_cuml_model_predicts_on_the_device_and_is_saved_for_the_cpu(cudf, cuml, table, model, tmp_path):
    check_saved_for_the_cpu(cudf, table, model, tmp_path / "model.gpuimb")


def test_boosting_runs_on_xgboost(cudf, gpu_xgboost, table, tmp_path):
    found = gi.compare(cudf.from_pandas(table), "fraud", models=["boosted_trees"], techniques=["weighting"])
    assert devices(found) == {"boosted_trees": "gpu"}
    check_saved_for_the_cpu(cudf, table, "boosted_trees", tmp_path / "model.gpuimb")


def test_auto_fits_its_boosters_with_xgboost(cudf, gpu_xgboost, table, tmp_path):
    check_saved_for_the_cpu(cudf, table[:600], "auto", tmp_path / "model.gpuimb")


def three_classes():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3
    return (rng.normal(size=(300, 3)) + 2 * np.eye(3)[y]).astype(np.float32), y.astype(np.int32)


def check_scores_as_its_library_does(gpu, name, n_classes):
    X, y = three_classes()
    X, y = gpu.asarray(X), gpu.asarray(y % n_classes)
    specification = MODELS[name]
    estimator = specification.make(Size(len(X), len(X), 1, n_classes), gpu=True)
    specification.fit(estimator, X, y, gpu.asarray(1.0 + np.arange(len(X)) % 2))
    if specification.has_probabilities:
        theirs, ours = estimator.predict_proba(X), export(estimator).probabilities(X)
    else:
        theirs, ours = estimator.decision_function(X), export(estimator).margins(X)
    assert_allclose(to_host(ours), to_host(theirs).reshape(len(X), -1)[:, -ours.shape[1] :], atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", ON_GPU)
def test_the_arrays_of_a_cuml_model_score_as_cuml_does(gpu, cuml, name, n_classes):
    check_scores_as_its_library_does(gpu, name, n_classes)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_arrays_of_a_booster_score_as_xgboost_does(gpu, gpu_xgboost, n_classes):
    check_scores_as_its_library_does(gpu, "boosted_trees", n_classes)


@pytest.mark.parametrize("shape", ["ovo", "ovr"])
def test_a_cuml_svm_of_several_classes_is_saved_for_the_cpu(gpu, cuml, shape, tmp_path):
    pytest.importorskip("skops")
    X, y = three_classes()
    svm = optional("cuml.svm").SVC(decision_function_shape=shape)
    fitted = gi.ImbalancedClassifier(svm, random_state=0).fit(gpu.asarray(X), gpu.asarray(10 * y + 5))
    fitted.save(tmp_path / "model.gpuimb")
    loaded = gi.load(tmp_path / "model.gpuimb")
    assert_allclose(loaded.predict_proba(X), to_host(fitted.predict_proba(gpu.asarray(X))), atol=2e-3)
    assert (loaded.predict(X) == 10 * y + 5).mean() > 0.8


def test_compare_brings_labels_and_scores_to_the_host_but_not_the_rows(
    emulated_cudf, emulated_cuml, transfers, monkeypatch
):
    monkeypatch.setattr("gpuimb.comparison.importance._ROWS", (100, 100))  # Its sample is at its bound in every run.

    def copied(n, width):
        rng = np.random.default_rng(0)
        frame = emulated_cudf.from_pandas(
            pd.DataFrame(rng.random((n, width))).add_prefix("x").assign(y=np.arange(n) % 9 == 0)
        )
        transfers.reset()
        assert devices(gi.compare(frame, "y", models=["logistic"], techniques=["undersample"])) == {"logistic": "gpu"}
        return transfers.to_host

    narrow, wide = (copied(80_000, width) - copied(60_000, width) for width in (1, 4))
    assert wide - narrow < 20_000  # The three columns would add 480,000 bytes.


@pytest.mark.parametrize("metric", ["cosine", "chebyshev"])
def test_other_metrics_go_to_cuml(gpu, cuml, metric):
    X = np.random.default_rng(0).normal(size=(300, 4))
    search = gi.NearestNeighbors(metric=metric).fit(gpu.asarray(X))
    distances, rows = search.kneighbors()
    expected = gi.NearestNeighbors(metric=metric).fit(X).kneighbors()
    assert search.device_ == "gpu"
    assert (rows.get() == expected[1]).mean() > 0.99  # cuML rounds to float32.
    assert_allclose(distances.get(), expected[0], atol=1e-5)


def test_a_search_by_cuml_leaves_the_rows_on_the_device(emulated_gpu, emulated_cuml, transfers):
    X = np.random.default_rng(0).normal(size=(300, 4))
    gi.NearestNeighbors(metric="cosine").fit(emulated_gpu.asarray(X)).kneighbors()
    assert transfers.to_host < X.nbytes // 4


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", ["hamming", "jaccard", "braycurtis"])
def test_a_metric_that_cuml_lacks_runs_on_the_cpu(gpu, cuml, metric):
    X = np.random.default_rng(0).integers(0, 3, (60, 12)).astype(np.float64)
    search = gi.NearestNeighbors(metric=metric).fit(gpu.asarray(X))
    assert_array_equal(to_host(search.kneighbors()[0]), gi.NearestNeighbors(metric=metric).fit(X).kneighbors()[0])
    assert search.device_ == "cpu"
    with pytest.raises(ValueError, match="not one that cuML searches by"):
        gi.NearestNeighbors(metric=metric, device="gpu").fit(X).kneighbors()


def test_other_metrics_on_a_gpu_need_cuml(emulated_gpu):
    with pytest.raises(ValueError, match="needs cuML"):
        gi.NearestNeighbors(metric="cosine", device="gpu").fit(np.eye(9)).kneighbors()
