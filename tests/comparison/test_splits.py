import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from tests.classifier.made_up import Spy, claims

TABLE = claims()
WORDS = np.array(["Training", " train", "VALIDATION", "test"])[np.arange(len(TABLE)) % 4]


def compare(table=TABLE, **options):
    Spy.seen.clear()
    return gi.compare(table, "outcome", **{"models": [Spy()], "techniques": ["none"]} | options)


def test_proportions_are_settable():
    counts = compare(split=(0.5, 0.1, 0.4)).findings.class_counts
    assert counts[["positives", "negatives"]].values.tolist() == [[45, 705], [9, 141], [36, 564]]


@pytest.mark.parametrize(("out_of_fold", "sizes"), [(None, [800] * 3), (False, [900])])
def test_few_positives_are_scored_out_of_fold_unless_told_otherwise(out_of_fold, sizes):
    c = compare(out_of_fold=out_of_fold)
    assert [len(rows) for rows, _, _ in Spy.seen] == sizes
    assert c.predictions["Spy + none"].notna().all()


def test_the_users_split_is_followed_and_is_no_predictor():
    c = compare(TABLE.assign(part=WORDS), split="part")
    assert c.predictions["split"].tolist() == ["train", "train", "validation", "test"] * 375
    assert [len(rows) for rows, _, _ in Spy.seen] == [750]
    assert "part" not in c.classifier().feature_names_in_


def test_a_split_column_with_no_validation_rows_gets_some():
    c = compare(TABLE.assign(part=np.where(WORDS == "test", 2, 0)), split="part")
    assert c.predictions["split"].value_counts()[["test", "validation"]].tolist() == [375, pytest.approx(281, abs=1)]


def test_a_group_stays_in_one_split_and_one_inner_fold():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(300), 5)
    table = pd.DataFrame(
        {"x": random.normal(size=300)[person] + random.normal(0, 1e-4, 1_500), "who": person, "outcome": person < 60}
    )
    c = compare(table, group="who", models=["random_forest"])
    assert c.predictions.groupby(person)["split"].nunique().max() == 1
    assert c.summary["validation_average_precision"][0] < 0.4
    assert compare(table, drop="who", models=["random_forest"]).summary["validation_average_precision"][0] > 0.7


def test_time_runs_from_train_to_test():
    days = TABLE["day"].groupby(compare(time="day").predictions["split"], observed=True)
    assert days.max()["train"] < days.min()["validation"] <= days.max()["validation"] < days.min()["test"]
    np.testing.assert_allclose(days.size(), [900, 300, 300], atol=12)
    assert len(Spy.seen) == 1


def test_k_fold_tests_each_row_once_a_repeat_and_gives_mean_and_spread():
    c = compare(folds=3, repeats=2, techniques=["none", "undersample"])
    assert c.predictions["row"].value_counts().tolist() == [2] * len(TABLE)
    for row in c.summary.itertuples():
        areas = [gi.sweep(fold["truth"], fold[row.fit]).roc_auc for _, fold in c.predictions.groupby("fold")]
        assert (row.roc_auc, row.roc_auc_std) == pytest.approx((np.mean(areas), np.std(areas, ddof=1)))
    paired = c.summary.set_index("technique").loc["undersample"]
    assert paired["gain_low"] < paired["gain"] < paired["gain_high"]
    assert "means over 6 folds" in c.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 50}, "Class 'fraud' has 90 rows, .* leaves 1 of them in the test rows of fold"),
        ({"split": (0.4, 0.2, 0.2, 0.2)}, "shares of train, validation and test"),
        ({"split": 0.2}, "shares of train, validation and test"),
        ({"split": TABLE["channel"]}, "the name of a column"),
        ({"split": (0.6, 0.3, 0.3)}, "add up to 1"),
        ({"split": "channel"}, "The split column 'channel' holds 'web' at position 0"),
        ({"time": "channel"}, "holds text values"),
        ({"time": "age"}, "'age' is missing in"),
        ({"group": "age"}, "'age' is missing in"),
        ({"group": "channel"}, "leaves 0 of them"),
        ({"time": "day", "folds": 3}, "just one split"),
        ({"split": "channel", "group": "day"}, "A split column leaves no use for group or time"),
        ({"repeats": 10**6}, "the limit is 1,000"),
    ],
)
def test_a_bad_split_is_refused_before_any_fit(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**options)
    assert not Spy.seen
