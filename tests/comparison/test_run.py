import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gpuimb as gi
from tests.classifier.made_up import Spy, claims

TABLE = claims()
LARGE = claims(4_000, 0.15)
QUICK = {"models": ["logistic", "tree"], "techniques": ["none", "smote"]}


def compare(table=TABLE, **options):
    return gi.compare(table, "outcome", **QUICK | options)


@pytest.fixture(scope="module")
def full():
    return gi.compare(TABLE, "outcome", n_jobs=3)


def test_the_default_is_43_fits_ranked_on_validation_rows(full):
    assert full.summary["rank"].tolist() == list(range(1, 44))
    assert full.summary["validation_average_precision"].is_monotonic_decreasing
    assert full.summary.groupby("model")["roc_auc"].median().min() > 0.8
    assert full.findings.class_counts[["positives", "negatives"]].values.tolist() == [[54, 846], [18, 282], [18, 282]]
    assert "18 positives in 300 test rows" in full.verdict
    assert full.notes == ()


def test_the_summary_is_what_the_predictions_give(full):
    test, held = (full.predictions[(full.predictions["split"] == "test") == side] for side in (True, False))
    for row in full.summary.itertuples():
        assert row.average_precision == pytest.approx(average_precision_score(test["truth"], test[row.fit]))
        assert row.roc_auc == pytest.approx(roc_auc_score(test["truth"], test[row.fit]))
        assert row.threshold == gi.sweep(held["truth"], held[row.fit]).best("f1").threshold
        assert row.tp == (test["truth"] & (test[row.fit] >= row.threshold)).sum()
    f1 = full.thresholds[full.thresholds["criterion"] == "f1"].reset_index(drop=True)
    pd.testing.assert_frame_equal(f1[["fit", "threshold", "fp"]], full.summary[["fit", "threshold", "fp"]])


def test_each_classifier_is_the_model_that_was_measured(full):
    test = full.predictions[full.predictions["split"] == "test"]
    for row in full.summary.itertuples():
        model = full.classifier(row.model, row.technique)
        np.testing.assert_allclose(model.positive_probability(TABLE.iloc[test["row"]]), test[row.fit], rtol=1e-9)
        assert (model.predict(TABLE.iloc[test["row"]]) == "fraud").sum() == row.tp + row.fp


def test_the_seed_fixes_the_summary_whatever_the_threads_and_the_type_of_table(full):
    again = gi.compare(pa.Table.from_pandas(TABLE), "outcome", techniques=["none", "smote_tomek"], n_jobs=1).summary
    expected = full.summary.set_index("fit").loc[again["fit"]].reset_index()
    pd.testing.assert_frame_equal(again.drop(columns="rank"), expected.drop(columns="rank"), check_exact=True)
    assert not compare().summary.equals(compare(random_state=1).summary)


@pytest.mark.parametrize("table", [TABLE, LARGE], ids=["out of fold", "one split"])
def test_test_rows_play_no_part_in_any_choice(table):
    first = compare(table)
    test = (first.predictions["split"] == "test").to_numpy()
    spoiled = table.copy()
    spoiled.loc[test, ["amount", "age", "channel"]] = [1e9, np.nan, "post"]
    second = compare(spoiled)
    chosen = ["fit", "threshold", "validation_average_precision"]
    pd.testing.assert_frame_equal(first.summary[chosen], second.summary[chosen], check_exact=True)
    pd.testing.assert_frame_equal(first.predictions[~test], second.predictions[~test], check_exact=True)


def test_nothing_is_learned_from_validation_rows():
    Spy.seen.clear()
    held = (compare(LARGE, models=[Spy()], techniques=["smote"]).predictions["split"] != "train").to_numpy()
    compare(LARGE.assign(amount=np.where(held, np.nan, LARGE["amount"])), models=[Spy()], techniques=["smote"])
    np.testing.assert_array_equal(Spy.seen[0][0], Spy.seen[1][0])


def test_pure_noise_gives_a_half_and_no_winner():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(4_000, 8))).assign(outcome=LARGE["outcome"])
    c = compare(noise, models=["tree", KNeighborsClassifier()])
    np.testing.assert_allclose(c.summary["roc_auc"], 0.5, atol=0.08)
    assert "no clear winner" in c.verdict
    assert "no better than chance" in c.verdict


def test_a_clear_winner_is_called_one():
    c = compare(
        LARGE, models=["tree"], techniques=["none", gi.RandomUnderSampler(sampling_strategy={"ok": 20, "fraud": 20})]
    )
    assert c.verdict.startswith("tree + none is the winner.")
    plain, starved = c.summary.itertuples()
    assert starved.gain == pytest.approx(starved.average_precision - plain.average_precision)
    assert starved.gain_low < starved.gain < starved.gain_high < 0


def test_a_technique_that_changes_nothing_is_not_fitted_again():
    Spy.seen.clear()
    c = compare(LARGE, models=[Spy()], techniques={"same": gi.SMOTE(sampling_strategy=0.01), "none": None})
    assert len(Spy.seen) == 1
    assert (c.winner, c.summary["gain"][1]) == (("Spy", "none"), 0)
    assert "no clear winner" in c.verdict


def test_costs_rank_the_fits_and_may_differ_by_row():
    c = compare(costs=gi.Costs(fp=10, fn="amount"), drop="amount")
    assert c.summary["validation_cost"].is_monotonic_increasing
    test, best = c.predictions[c.predictions["split"] == "test"], c.summary.iloc[0]
    missed = test["truth"] & (c.decisions[best["fit"]][test.index] == "pass")
    assert best["cost"] == pytest.approx(10 * best["fp"] + TABLE["amount"][test["row"][missed]].sum())
    cost = c.summary.set_index("fit")
    assert cost["gain"]["tree + smote"] == pytest.approx(cost["cost"]["tree + none"] - cost["cost"]["tree + smote"])


def test_a_floor_is_met_on_validation_rows():
    c = compare(LARGE, min_recall=0.95)
    assert c.sweep(split="validation").at(c.classifier().threshold_).recall >= 0.95


def test_a_failed_fit_is_a_row_with_its_reason_and_the_others_stand():
    c = compare(models=["logistic", KNeighborsClassifier()], techniques=["weighting", gi.SMOTE(k_neighbors=99)])
    assert c.summary["rank"].tolist() == [1, pd.NA, pd.NA, pd.NA]
    errors = c.summary.set_index("fit")["error"]
    assert "takes no sample weights" in errors["KNeighborsClassifier + weighting"]
    assert "Class 'fraud' has 48 rows" in errors["logistic + SMOTE"]
    assert c.predictions["logistic + SMOTE"].isna().all()
    assert "Failed: logistic + SMOTE, KNeighborsClassifier + SMOTE" in repr(c)
    with pytest.raises(ValueError, match=r"The fit logistic \+ SMOTE failed"):
        c.classifier("logistic", "SMOTE")


def test_options_reach_the_named_samplers():
    c = compare(LARGE, sampler_options={"sampling_strategy": 0.5})
    assert set(c.summary["train_rows"]) == {2_400, 2_040 + 1_020}


def test_imbalanced_learns_samplers_run_beside_ours():
    under_sampling = pytest.importorskip("imblearn.under_sampling")
    c = compare(techniques=["undersample", under_sampling.RandomUnderSampler()])
    assert set(c.summary["train_rows"]) == {96}
    pd.testing.assert_frame_equal(
        compare(techniques=["undersample", under_sampling.RandomUnderSampler()]).summary, c.summary
    )


def test_named_classes_are_set_against_the_rest():
    table = TABLE.assign(outcome=TABLE["outcome"] + np.where(TABLE.index % 2, "1", "2"))
    assert compare(table, positive=["fraud1", "fraud2"]).summary.equals(compare().summary)
    assert compare(table, positive="fraud1").classifier().classes_.tolist() == ["fraud1", "not fraud1"]


def test_an_array_is_compared_on_its_own_device(backend):
    rows = np.c_[TABLE[["amount", "age"]], TABLE["outcome"] == "fraud"]
    c = gi.compare(backend.asarray(rows), 2, models=["neural_net"], techniques=["smote"])
    assert c.summary["roc_auc"][0] > 0.8
    assert c.summary["device"][0] == "cpu"


def test_a_cluster_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        spread = compare(client=client, costs=gi.Costs(fp=10, fn="amount"))
        own = make_pipeline(make_column_transformer((OneHotEncoder(), ["channel"])), Spy())
        assert not compare(client=client, models=[own]).summary["error"].any()
        ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
    here = compare(costs=gi.Costs(fp=10, fn="amount"))
    assert sum(ran.values()) >= 4
    pd.testing.assert_frame_equal(spread.summary, here.summary, check_exact=True)
    np.testing.assert_array_equal(spread.classifier().predict(TABLE), here.classifier().predict(TABLE))


def test_a_cluster_is_refused_under_cudf_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf.pandas", SimpleNamespace(LOADED=True))
    with pytest.raises(ValueError, match=r"client cannot be used under cudf\.pandas"):
        compare(client=SimpleNamespace(submit=None))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop(columns="outcome"), {}, "no column 'outcome'"),
        (TABLE.assign(outcome="ok"), {}, "only one class"),
        (TABLE.assign(outcome=TABLE["outcome"].shift()), {}, "1 missing label"),
        (TABLE.assign(outcome=TABLE.index < 4), {}, "Class True has 4 rows, .* leaves 1 of them in the test rows"),
        (
            TABLE.assign(age=np.where(TABLE.index == 700, np.inf, 1)),
            {},
            "'age' holds an infinite value at position 700",
        ),
        (TABLE[["outcome"]], {}, "No column is left"),
        (TABLE, {"drop": ["Age"]}, "no column 'Age'"),
        (TABLE, {"drop": TABLE.columns}, "No column is left"),
        (TABLE, {"random_state": -1}, "random_state must be"),
        (TABLE, {"models": []}, "models is empty"),
        (TABLE, {"models": ["lasso"]}, "no model 'lasso'"),
        (TABLE, {"techniques": [object()]}, "needs fit_resample"),
        (TABLE, {"sampler_options": {"k": 3}}, "takes the option k="),
        (TABLE, {"costs": (1, 5)}, "costs must be Costs"),
        (TABLE, {"objective": "cost"}, "needs costs"),
        (TABLE, {"min_recall": 1, "min_precision": 1}, "Every fit failed.*No cutoff meets"),
        (TABLE, {"group": TABLE["age"]}, "group must be the name of one column of the table, not Series"),
        (TABLE, {"time": np.arange(len(TABLE))}, "time must be the name of one column"),
        (TABLE.assign(part=TABLE.index > 999), {"split": "part"}, "'part' has no test rows. Mark them 'test' or 2"),
        (TABLE, {"sampler_options": [3]}, "sampler_options must be a dict"),
        (TABLE, {"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_names_its_cause(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(table, **options)


def test_labels_in_place_of_the_targets_name_are_refused():
    with pytest.raises(TypeError, match="target must be the name of one column"):
        gi.compare(TABLE.drop(columns="outcome"), TABLE["outcome"])


def test_models_may_be_any_collection_and_an_ensemble_is_one_model():
    named = compare(models=np.array(["tree"]), techniques=pd.Index(["none"]))
    assert named.winner == ("tree", "none")
    assert compare(models=ExtraTreesClassifier(5), techniques="none").winner == ("ExtraTreesClassifier", "none")


def test_an_arrays_columns_are_named_by_their_place_in_the_users_array():
    truth, noise = TABLE["outcome"] == "fraud", np.random.default_rng(0).random((2, len(TABLE)))
    found = gi.compare(np.column_stack([truth, noise[0], truth + noise[1] / 2]), 0, **QUICK)
    assert found.notes[0].startswith("Column 2 is a likely leak")
    assert found.findings.settings["predictors"] == ["1", "2"]


def test_a_row_that_repeats_test_twice_is_swept_once():
    found = compare(folds=2, repeats=3, models="logistic", techniques="none")
    assert found.sweep().at(0.5).total == len(TABLE)
