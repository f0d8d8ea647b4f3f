"""A plain train and test split, and ranking by the precision at a recall."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, precision_recall_curve, precision_score, recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from tests.classifier.made_up import Spy, claims

TABLE = claims(2_000, 0.1)
QUICK = {"models": ["logistic", "tree"], "techniques": ["none", "undersample"]}


def compare(table=TABLE, **options):
    return gi.compare(table, "outcome", **QUICK | options)


def test_two_shares_give_what_a_plain_loop_gives():
    table = TABLE[["amount", "age", "outcome"]].fillna(0)
    X, y = table[["amount", "age"]], table["outcome"] == "fraud"
    tree = DecisionTreeClassifier(min_samples_leaf=7, random_state=0)
    c = compare(table, models=[tree], techniques=["none"], split=(0.8, 0.2))
    test = (c.predictions["split"] == "test").to_numpy()
    assert c.predictions["split"].value_counts().to_dict() == {"train": 1_600, "validation": 0, "test": 400}
    probability = tree.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
    np.testing.assert_array_equal(c.predictions[c.summary["fit"][0]][test], probability)
    pair = y[test], probability >= 0.5
    cba = np.minimum(precision_score(*pair, average=None), recall_score(*pair, average=None)).mean()
    expected = [0.5, roc_auc_score(y[test], probability), cba, accuracy_score(*pair)]
    assert c.summary.loc[0, ["threshold", "roc_auc", "cba", "accuracy"]].tolist() == pytest.approx(expected)
    refitted = c.refit(table)
    assert refitted.threshold_ == 0.5
    np.testing.assert_array_equal(refitted.positive_probability(X), tree.fit(X, y).predict_proba(X)[:, 1])


def test_a_plain_split_ranks_on_test_rows_and_says_so(tmp_path):
    c = compare(split=(80, 20), repeats=3, objective="cba")
    assert c.summary["cba"].is_monotonic_decreasing
    assert {"cba_std", "accuracy_std"} <= set(c.summary)
    assert c.summary.filter(like="validation").empty
    assert "Ranks come from the test rows" in c.verdict
    c.save(tmp_path / "results")
    loaded = gi.load(tmp_path / "results")
    assert repr(loaded) == repr(c)
    assert "Ranked and scored on test rows" in loaded.to_html()
    assert loaded.explore().threshold == 0.5


@pytest.mark.parametrize(
    ("options", "is_plain"),
    [
        ({"split": "part"}, True),
        ({"split": (0.8, 0, 0.2)}, True),
        ({"split": (0.8, 0.2), "time": "day"}, True),
        ({}, False),
    ],
)
def test_an_uncalibrated_fit_is_one_model(options, is_plain):
    Spy.seen.clear()
    table = TABLE.assign(part=np.where(TABLE.index % 4, "train", "test"))
    c = compare(table, models=[Spy()], techniques=["none"], calibrate=False, **options)
    assert len(Spy.seen) == 1
    assert c.findings.is_plain == is_plain == (c.summary["threshold"][0] == 0.5)
    assert not c.classifier().model_.ensemble.calibrations


def test_with_costs_a_plain_split_decides_by_expected_cost():
    c = compare(split=(0.8, 0.2), costs=gi.Costs(fp=1, fn=9))
    assert c.summary["cost"].is_monotonic_increasing
    assert [c.summary["threshold"][0], c.refit(TABLE).threshold_] == pytest.approx([0.1, 0.1])


def test_the_default_models_of_a_plain_split_are_those_with_probabilities():
    c = compare(TABLE[:400], models=None, techniques=["none"], split=(0.8, 0.2))
    assert len(c.summary) == 6
    assert not c.summary["error"].any()


@pytest.mark.parametrize("split", [(0.6, 0.2, 0.2), (0.8, 0.2)])
def test_fits_rank_by_the_precision_at_a_recall(split, tmp_path):
    c = compare(precision_at_recall=0.7, split=split)
    test = c.predictions[c.predictions["split"] == "test"]
    for row in c.summary.itertuples():
        precision, recall, _ = precision_recall_curve(test["truth"], test[row.fit])
        assert row.precision_at_recall == pytest.approx(precision[recall >= 0.7][-1])
    assert c.summary.get("validation_precision_at_recall", c.summary["precision_at_recall"]).is_monotonic_decreasing
    if len(split) == 3:
        assert c.sweep(split="validation").at(c.classifier().threshold_).recall >= 0.7
    assert "Its precision at 70% recall is" in c.verdict
    c.save(tmp_path / "results")
    assert "Precision at 70% recall" in gi.load(tmp_path / "results").to_html()
    pd.testing.assert_frame_equal(gi.load(tmp_path / "results").summary, c.summary)


def test_the_resampled_precision_at_a_recall_is_that_of_the_sweep(backend):
    random = np.random.default_rng(0)
    truth = np.arange(3_000) < 600
    scores = (random.normal(size=3_000) + 2 * truth).round(2)
    weights = random.uniform(0.5, 2, 3_000)
    bootstrap = gi.Bootstrap(backend.asarray(truth), sample_weight=backend.asarray(weights), n_resamples=200)
    found = bootstrap.precision_at_recall(backend.asarray(scores), 0.8, prevalence=0.05)
    point = gi.sweep(truth, scores, sample_weight=weights).at_recall(0.8)
    assert found.estimate == pytest.approx(point.at_prevalence(0.05).precision)
    assert abs(np.median(found.draws) - found.estimate) < found.standard_error


@pytest.mark.parametrize("n_positives", [10, 100])
def test_equal_models_rarely_differ_clearly_in_the_precision_at_a_recall(n_positives):
    random = np.random.default_rng(0)
    truth = np.arange(1_000) < n_positives
    bootstrap = gi.Bootstrap(truth, n_resamples=200)
    clear = 0
    for _ in range(100):
        shared = random.normal(size=1_000) + 2.5 * truth
        ours, theirs = (bootstrap.precision_at_recall(shared + random.normal(0, 0.6, 1_000), 0.8) for _ in range(2))
        clear += ours.minus(theirs).significant
    assert clear <= 8
    if n_positives == 100:
        assert ours.minus(bootstrap.precision_at_recall(random.normal(size=1_000) + truth, 0.8)).low > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": (0.8, 0.2), "min_recall": 0.9}, "min_recall needs validation rows"),
        ({"split": (0.8, 0.2), "models": ["svm"]}, "svm has no probabilities of its own, so it needs calibrate=True"),
        ({"calibrate": "no"}, "calibrate must be True or False"),
        ({"precision_at_recall": 80}, "precision_at_recall must be a recall"),
    ],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(gi.InputError, match=message):
        compare(**options)
