"""`compare`, the classifier and other metrics, end to end over the stand-ins for cuDF, cuML and XGBoost."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuimb as gi

ON_GPU = ["logistic", "naive_bayes", "random_forest", "svm"]


@pytest.fixture(scope="module")
def table():
    return gi.make_transactions(1_500, fraud_rate=0.12, random_state=0).drop(columns="transaction_id")


def devices(comparison):
    assert not comparison.summary["error"].any()
    return dict(comparison.summary.groupby("model")["device"].agg(lambda found: " and ".join(set(found))))


def test_a_cudf_frame_is_compared_with_cuml_and_the_summary_says_where_each_model_ran(
    emulated_cudf, emulated_cuml, table
):
    options = {"techniques": ["none", "weighting", "smote_tomek"], "costs": gi.Costs(fp=5, fn="amount")}
    found = gi.compare(emulated_cudf.from_pandas(table), "fraud", **options)
    assert devices(found) == dict.fromkeys(ON_GPU, "gpu") | dict.fromkeys(
        ["neural_net", "boosted_trees", "auto"], "cpu"
    )
    expected = gi.compare(table, "fraud", models=["logistic"], **options)
    ours, theirs = (c.summary.query("model == 'logistic'").sort_values("technique") for c in (found, expected))
    assert_allclose(ours["roc_auc"], theirs["roc_auc"], atol=0.005)
    assert_array_equal(ours["train_rows"], theirs["train_rows"])


def test_without_cuml_the_models_run_on_the_cpu(emulated_cudf, table):
    found = gi.compare(emulated_cudf.from_pandas(table), "fraud", models=["logistic"], techniques=["smote"])
    assert devices(found) == {"logistic": "cpu"}


def test_a_small_host_table_moves_only_when_asked(emulated_gpu, emulated_cuml, table):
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
def test_a_cuml_model_predicts_on_the_device_and_is_saved_for_the_cpu(
    emulated_cudf, emulated_cuml, table, model, tmp_path
):
    check_saved_for_the_cpu(emulated_cudf, table, model, tmp_path / "model.gpuimb")


def test_boosting_runs_on_xgboost(emulated_cudf, emulated_xgboost, table, tmp_path):
    found = gi.compare(emulated_cudf.from_pandas(table), "fraud", models=["boosted_trees"], techniques=["weighting"])
    assert devices(found) == {"boosted_trees": "gpu"}
    check_saved_for_the_cpu(emulated_cudf, table, "boosted_trees", tmp_path / "model.gpuimb")


def test_compare_brings_labels_and_scores_to_the_host_but_not_the_rows(emulated_cudf, emulated_cuml, transfers):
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
def test_other_metrics_go_to_cuml(emulated_gpu, emulated_cuml, transfers, metric):
    X = np.random.default_rng(0).normal(size=(300, 4))
    on_device = emulated_gpu.asarray(X)
    distances, rows = gi.NearestNeighbors(metric=metric).fit(on_device).kneighbors()
    assert transfers.to_host < X.nbytes // 4
    expected = gi.NearestNeighbors(metric=metric).fit(X).kneighbors()
    assert_array_equal(rows.get(), expected[1])
    assert_allclose(distances.get(), expected[0], atol=1e-6)


def test_other_metrics_on_a_gpu_need_cuml(emulated_gpu):
    with pytest.raises(ValueError, match="needs cuML"):
        gi.NearestNeighbors(metric="cosine", device="gpu").fit(np.eye(9)).kneighbors()
