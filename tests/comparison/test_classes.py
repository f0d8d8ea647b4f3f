"""Comparing on more than two classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import gpuimb as gi
from tests.comparison.made_up import COSTS, SIZES, parts

TABLE = parts()
CLASSES = sorted(SIZES)
QUICK = {"models": ["logistic", "tree"], "techniques": ["none", "undersample"]}
ONE = {"models": ["logistic"], "techniques": ["none"]}


def compare(table=TABLE, **options):
    return gi.compare(table, "state", **QUICK | options)


def rows_for_test(c):
    return c.predictions[c.predictions["split"] == "test"]


@pytest.fixture(scope="module")
def default():
    return compare()


@pytest.mark.parametrize("weights", [None, np.where(TABLE["line"] == "north", 3.0, 0.5)], ids=["plain", "weighted"])
def test_the_summary_is_what_scikit_learn_finds_in_the_predictions(weights):
    c = compare(sample_weight=weights)
    assert c.summary["validation_average_precision"].is_monotonic_decreasing
    test = rows_for_test(c)
    assert test["truth"].tolist() == TABLE["state"][test["row"]].tolist()
    one_hot = pd.get_dummies(test["truth"]).to_numpy()
    by_weight = {"sample_weight": test.get("weight")}
    for row in c.summary.to_dict("records"):
        probabilities = test[[f"{row['fit']}[{label}]" for label in CLASSES]].to_numpy()
        decided = test["truth"].astype(str), test[row["fit"]].astype(str)
        by_class = {
            "average_precision": metrics.average_precision_score(one_hot, probabilities, average=None, **by_weight),
            "roc_auc": metrics.roc_auc_score(one_hot, probabilities, average=None, **by_weight),
            "recall": metrics.recall_score(*decided, average=None, **by_weight),
            "precision": metrics.precision_score(*decided, average=None, **by_weight),
            "f1": metrics.f1_score(*decided, average=None, **by_weight),
        }
        for name, values in by_class.items():
            np.testing.assert_allclose([row[f"{name}[{label}]"] for label in CLASSES], values)
            np.testing.assert_allclose(c.by_class(row["model"], row["technique"])[name], values)
        expected = {
            "average_precision": by_class["average_precision"].mean(),
            "roc_auc": by_class["roc_auc"].mean(),
            "macro_f1": by_class["f1"].mean(),
            "balanced_accuracy": by_class["recall"].mean(),
            "cba": np.minimum(by_class["recall"], by_class["precision"]).mean(),
            "accuracy": metrics.accuracy_score(*decided, **by_weight),
            "brier": np.average(((probabilities - one_hot) ** 2).sum(axis=1), weights=test.get("weight")),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert c.sweep().average_precision == pytest.approx(c.summary["average_precision"][0])
    assert c.sweep(positive="dented").roc_auc == pytest.approx(c.summary["roc_auc[dented]"][0])


def test_each_classifier_decides_as_it_was_measured_also_once_saved(default, tmp_path):
    test = rows_for_test(default)
    for row in default.summary.itertuples():
        default.classifier(row.model, row.technique).save(tmp_path / "model")
        assert gi.load(tmp_path / "model").predict(TABLE.iloc[test["row"]]).tolist() == test[row.fit].tolist()


def test_test_rows_play_no_part_in_any_choice(default):
    spoiled = TABLE.copy()
    spoiled.loc[rows_for_test(default)["row"], list("abcd")] += 50
    found = compare(spoiled)
    chosen = ["fit", "validation_average_precision"]
    pd.testing.assert_frame_equal(found.summary[chosen], default.summary[chosen], check_exact=True)
    np.testing.assert_array_equal(found.classifier().predict(TABLE), default.classifier().predict(TABLE))


def test_a_cost_matrix_ranks_and_decides_with_actions_of_its_own():
    c = compare(costs=COSTS)
    assert c.summary["validation_cost"].is_monotonic_increasing
    test = rows_for_test(c)
    for row in c.summary.to_dict("records"):
        probabilities = test[[f"{row['fit']}[{label}]" for label in COSTS.index]].to_numpy()
        actions = COSTS.columns[(probabilities @ COSTS.to_numpy()).argmin(axis=1)]
        assert test[row["fit"]].tolist() == list(actions)
        assert row["cost"] == pytest.approx(sum(map(COSTS.at.__getitem__, zip(test["truth"], actions, strict=True))))
        assert row["share[inspect]"] == pytest.approx((actions == "inspect").mean())
    by_fit = c.summary.set_index("fit")
    saving = by_fit["cost"]["tree + none"] - by_fit["cost"]["tree + undersample"]
    assert by_fit["gain"]["tree + undersample"] == pytest.approx(saving)
    assert "it chooses 'inspect' for" in c.verdict
    assert c.classifier().decide(TABLE.iloc[test["row"]])["action"].tolist() == test[c.summary["fit"][0]].tolist()
    assert "inspect" in set(c.refit(TABLE).decide(TABLE)["action"])


def test_a_cost_matrix_of_two_classes_is_the_same_as_costs():
    table = TABLE[TABLE["state"] != "dented"]
    as_matrix = compare(table, costs=COSTS.loc[["cracked", "clean"], ["clean", "cracked"]], **ONE)
    pd.testing.assert_frame_equal(as_matrix.summary, compare(table, costs=gi.Costs(fp=3, fn=40), **ONE).summary)
    assert as_matrix.classifier().objective == gi.Costs(fp=3, fn=40)


@pytest.mark.parametrize("objective", ["balanced_accuracy", "cba", "macro_f1", "accuracy"])
def test_fits_rank_by_the_objective_which_the_refit_keeps(objective):
    c = compare(objective=objective)
    assert c.summary[f"validation_{objective}"].is_monotonic_decreasing
    paired = c.summary.dropna(subset="gain")
    assert ((paired["gain_low"] < paired["gain"]) & (paired["gain"] < paired["gain_high"])).all()
    refitted = c.refit(TABLE)
    assert (refitted.objective, refitted.classes_.tolist()) == (objective, CLASSES)


def test_the_verdict_tells_a_winner_from_noise():
    blind = gi.RandomUnderSampler(sampling_strategy=dict.fromkeys(SIZES, 12))
    c = compare(models=["tree"], techniques=["none", blind])
    assert c.verdict.startswith("tree + none is the winner.")
    assert "in macro average precision (95% interval" in c.verdict
    noise = TABLE.assign(state=np.random.default_rng(0).permutation(TABLE["state"]))
    assert "no better than chance" in compare(noise).verdict


@pytest.mark.parametrize(
    "options",
    [{"folds": 3}, {"repeats": 2}, {"group": "batch"}, {"time": "batch"}, {"split": "part"}, {"split": (0.8, 0.2)}],
)
def test_every_split_gives_results_that_save_and_draw(options, tmp_path):
    table = TABLE.assign(batch=TABLE.index // 5, part=np.where(TABLE.index % 4, "train", "test"))
    c = compare(table, models=["logistic"], **options)
    assert c.summary["average_precision"].min() > 0.75
    assert c.summary["gain_low"].notna().sum() == 1
    if "group" in options:
        assert c.predictions.groupby("group")["split"].nunique().max() == 1
    assert c.by_class()["test_rows"].sum() == pytest.approx(len(rows_for_test(c)) / (c.predictions["fold"].max() + 1))
    assert (c.refit(table).predict(table) == table["state"]).mean() > 0.85
    c.save(tmp_path / "results")
    loaded = gi.load(tmp_path / "results")
    pd.testing.assert_frame_equal(loaded.predictions, c.predictions)
    assert (repr(loaded), loaded.to_html()) == (repr(c), c.to_html())


def test_a_tiny_class_spoils_no_fit():
    table = parts(SIZES | {"melted": 2})
    c = compare(table, models=["logistic"], techniques=None)
    assert not c.summary["error"].any()
    assert c.summary["average_precision"].min() > 0.75
    assert c.summary["average_precision[melted]"].isna().all()
    assert "There is no test row of class 'melted'" in c.verdict
    assert c.notes == ("A fit warned: Class 'melted' has too few rows to resample, and is left as it is.",)
    assert c.summary.set_index("technique")["train_rows"]["undersample"] > 150
    assert "melted" in c.to_html()
    assert "melted" in c.refit(table).classes_


@pytest.mark.filterwarnings("error")
def test_many_classes_with_numbers_for_names():
    table = parts(dict.fromkeys(range(25), 20))
    c = compare(table, models=["naive_bayes"], techniques=["none"], out_of_fold=False)
    assert list(c.by_class().index) == list(map(str, range(25)))
    assert c.sweep(positive=3).average_precision == pytest.approx(c.summary["average_precision[3]"][0])
    assert c.classifier().classes_.tolist() == list(range(25))


def test_a_failed_fit_leaves_the_others_standing(tmp_path):
    compare(techniques=["none", gi.SMOTE(k_neighbors=900)]).save(tmp_path / "results")
    c = gi.load(tmp_path / "results")
    assert c.summary["rank"].tolist() == [1, 2, pd.NA, pd.NA]
    assert "Failed:" in c.to_html()


def test_one_class_can_be_drawn_and_explored(default):
    assert "class dented against the rest" in default.chart().to_dict()["title"]["subtitle"]
    assert "class cracked against" in default.chart("scores", positive="cracked").to_dict()["title"]["subtitle"]
    assert 0 < default.explore(positive="dented").threshold < 1
    with pytest.raises(gi.InputError, match="Name one class to set against the rest with positive"):
        default.explore()
    with pytest.raises(gi.InputError, match="positive is 'bent', but the classes are 'clean'"):
        default.sweep(positive="bent")


def test_a_results_file_that_lacks_a_class_is_refused(default, tmp_path):
    lacking = default.predictions.drop(columns="tree + none[dented]")
    gi.Comparison(replace(default.findings, predictions=lacking)).save(tmp_path / "results")
    with pytest.raises(ValueError, match="its predictions lack the columns"):
        gi.load(tmp_path / "results")


def test_the_type_of_table_and_the_threads_change_nothing(default):
    pd.testing.assert_frame_equal(compare(pa.table(TABLE), n_jobs=1).summary, default.summary, check_exact=True)


def test_an_array_is_compared_on_its_own_device(backend):
    rows = TABLE[list("abcd")].assign(state=TABLE["state"].factorize()[0]).to_numpy()
    c = gi.compare(backend.asarray(rows), 4, models=["tree"], techniques=["smote"], costs=1 - np.eye(3))
    assert c.summary["cost"][0] == pytest.approx((1 - c.summary["accuracy"][0]) * len(rows_for_test(c)))


def test_a_column_that_gives_one_class_away_is_named():
    c = compare(TABLE.assign(repair=np.where(TABLE["state"] == "cracked", 7.0, 0.0)), **ONE)
    assert c.notes[0].startswith("Column 'repair' is a likely leak: alone it predicts class 'cracked'")


def test_a_column_that_only_tells_much_of_a_small_class_is_no_leak():
    table = parts({"clean": 3_000, "dented": 300, "cracked": 30})
    table["c"] += 1.4 * (table["state"] == "cracked")
    table["new"] = (table["state"] == "clean") & (table.index % 10 == 0)
    assert compare(table, **ONE).notes == ()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"costs": gi.Costs(fp=1, fn=5)}, "costs can only be used with two classes.* positive.* matrix"),
        (TABLE, {"min_recall": 0.9}, "min_recall can only be used with two classes"),
        (TABLE, {"precision_at_recall": 0.9}, "precision_at_recall can only be used with two classes"),
        (TABLE, {"objective": "youden"}, "'youden' needs two classes"),
        (TABLE, {"objective": "cost"}, "needs a matrix of costs"),
        (TABLE, {"costs": COSTS, "objective": "cba"}, "leaves no use for objective"),
        (TABLE, {"costs": COSTS[:2]}, "no row for the class 'cracked'"),
        (TABLE[TABLE["state"] != "dented"], {"costs": COSTS}, "For two classes, a cost matrix needs"),
        (TABLE.assign(state=TABLE.index % 51), {}, "has 51 classes, and a comparison takes at most 50"),
        (TABLE.assign(state=TABLE.index % 3 / 2), {}, "is continuous"),
        (parts(SIZES | {"melted": 1}), {}, "Class 'melted' has 1 row, .* merge it with another class"),
    ],
)
def test_bad_input_names_its_cause(table, options, message):
    with pytest.raises(gi.InputError, match=message):
        compare(table, **options)
