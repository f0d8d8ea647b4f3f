"""What a model-risk review asks for, against plain sums over the test rows."""

import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from gpuimb.report.tested import read_tested
from tests.comparison.made_up import COSTS, parts

TABLE = gi.make_transactions(3_000, fraud_rate=0.05, random_state=0).drop(columns="transaction_id")
QUICK = {"models": ["logistic"], "techniques": ["none"]}
FIT = "logistic + none"
GOALS = {
    "no costs": {},
    "flat": {"costs": gi.Costs(fp=5, fn=120, tp=2)},
    "per row": {"costs": gi.Costs(fp=5, fn="amount")},
    "reviews": {"costs": gi.Costs(fp=30, fn="amount", review=4)},
    "capacity": {"costs": gi.Costs(fp=5, fn="amount"), "capacity": 50},
    "prevalence": {"costs": gi.Costs(fp=1, fn=300, prevalence=0.005)},
    "weights": {"costs": gi.Costs(fp=5, fn=120), "sample_weight": np.resize([0.5, 1, 4], len(TABLE))},
}


@pytest.mark.parametrize("goal", GOALS)
def test_the_review_agrees_with_the_summary(goal):
    c = gi.compare(TABLE, "fraud", by="channel", **QUICK, **GOALS[goal])
    best = c.summary.iloc[0]
    overall = c.segments.iloc[0]
    test = c.predictions.query("split == 'test'")
    for name in ("recall", "precision", "brier"):
        assert overall[name] == pytest.approx(best[name])
    assert c.segments["rows"][1:].sum() == overall["rows"] == len(test)
    reported = c.savings.iloc[-1]
    if goal == "no costs":
        assert (reported["reviews"], reported["saving"]) == (best["tp"] + best["fp"], best["tp"])
        return
    assert overall["cost"] * np.sum(test.get("weight", np.ones(len(test)))) == pytest.approx(best["cost"])
    if goal == "reviews":
        assert reported["reviews"] == best["reviewed"]
    else:
        nobody = c.sweep().at(np.inf, c.findings.costs_of(test.index.to_numpy())).cost
        assert reported["saving"] == pytest.approx(nobody - best["cost"])
    at_reported = c.savings.query("order == 'expected saving' and reviews == @reported.reviews")
    assert at_reported["saving"].item() == pytest.approx(reported["saving"])


def test_segments_savings_and_calibration_are_those_of_the_test_rows(tmp_path):
    c = gi.compare(TABLE, "fraud", costs=gi.Costs(fp=5, fn="amount"), by=["channel", "time"], **QUICK)
    rows = TABLE.assign(p=c.predictions[FIT], flagged=c.decisions[FIT] == "flag")[c.predictions["split"] == "test"]
    for by, keys in (("channel", rows["channel"]), ("time", rows["time"].dt.strftime("%Y-%m"))):
        found = c.segments[c.segments["by"] == by].set_index("segment")
        assert found["in_time"].eq(by == "time").all()
        assert found["positives"].to_dict() == rows.groupby(keys, observed=True)["fraud"].sum().to_dict()
        recalls = rows[rows["fraud"] == 1].groupby(keys, observed=True)["flagged"].mean()
        assert found["recall"].dropna().to_dict() == pytest.approx(recalls.to_dict())

    saved = np.where(rows["fraud"], rows["amount"], -5)
    orders = {"probability": rows["p"], "expected saving": rows["p"] * rows["amount"] - (1 - rows["p"]) * 5}
    for order, priority in orders.items():
        curve = c.savings[c.savings["order"] == order]
        totals = np.append(0, saved[np.argsort(-priority.to_numpy())].cumsum())
        assert curve["saving"].to_numpy() == pytest.approx(totals[curve["reviews"].astype(int)])

    tested = read_tested(c.findings, FIT)
    lowest = rows[rows["p"].between(0.03, 0.1, "left")]
    found = tested.scored.reliability(0, tested.sample)[4]
    assert (found["predicted"], found["observed"]) == pytest.approx((lowest["p"].mean(), lowest["fraud"].mean()))

    c.save(tmp_path / "results.gpuimb")
    assert gi.load(tmp_path / "results.gpuimb").to_html() == c.to_html()


def test_a_segment_where_the_model_fails_is_named():
    table = gi.make_transactions(12_000, fraud_rate=0.1, random_state=0).drop(columns="transaction_id")
    table["branch"] = np.resize(["east", "west", "north", "south"], len(table))
    is_south = table["branch"] == "south"
    table.loc[is_south, "fraud"] = np.random.default_rng(0).permutation(table.loc[is_south, "fraud"])
    c = gi.compare(table, "fraud", by="branch", drop="branch", **QUICK)
    assert c.segments.query("differs != ''")["segment"].tolist() == ["south"]
    assert "branch south" in " ".join(repr(c).split())


def test_with_no_column_named_there_is_no_segment_and_an_unknown_one_is_refused():
    c = gi.compare(TABLE, "fraud", **QUICK)
    assert c.segments["by"].tolist() == ["all"]
    assert "No column was named" in c.to_html()
    with pytest.raises((KeyError, ValueError), match="chanel"):
        gi.compare(TABLE, "fraud", by="chanel", **QUICK)


def test_many_classes_have_segments_and_savings():
    c = gi.compare(parts(), "state", costs=COSTS, by="line", **QUICK)
    overall = c.segments.query("by == 'all'")
    assert overall["cost"].to_numpy() * overall["rows"].to_numpy() == pytest.approx(c.summary["cost"][0])
    assert len(c.segments) == 3 * 3
    assert c.savings["reviews"].iloc[-1] == (c.findings.rows_of("test")[FIT] == "inspect").sum()


def test_validation_costs_are_on_the_scale_of_the_test_rows():
    costs = gi.Costs(fp=5, fn=120)
    c = gi.compare(TABLE, "fraud", costs=costs, **QUICK)
    assert c.findings.out_of_fold
    assert c.summary["validation_cost"][0] == pytest.approx(c.sweep(split="validation").best(costs).cost / 4)
    assert "Costs: a false alarm 5, a miss 120." in " ".join(repr(c).split())


def test_the_settings_have_the_real_shares_of_a_split_in_time():
    table = TABLE.assign(year=np.repeat([1, 2, 3], [1_200, 1_020, 780]))
    c = gi.compare(table, "fraud", time="year", split=(0.45, 0.3, 0.25), **QUICK)
    assert c.findings.settings["split"] == "40/34/26, in order of 'year'"
    assert c.segments["segment"].tolist() == ["all", "3"]


@pytest.mark.parametrize(
    ("split", "word", "other"), [({"repeats": 2}, "repeat", "fold"), ({"folds": 3}, "fold", "repeat")]
)
def test_folds_and_repeats_go_by_their_names_and_keep_their_own_cutoffs(split, word, other):
    c = gi.compare(TABLE, "fraud", costs=gi.Costs(fp=5, fn=120), **QUICK, **split)
    for text in (c.verdict, c.to_html()):
        assert f"over the {word}s" in text
        assert f"over the {other}s" not in text
    caught = pd.Series((c.findings.actions_of(FIT) > 0) & c.predictions["truth"])
    assert caught.groupby(c.predictions["fold"]).sum().mean() == c.summary["tp"][0]


@pytest.mark.parametrize("kind", ["polars", "pyarrow"])
def test_each_frame_type_gives_the_same_segments(kind):
    library = pytest.importorskip(kind)
    check_same_segments(library.Table.from_pandas(TABLE) if kind == "pyarrow" else library.from_pandas(TABLE))


def test_a_frame_on_a_gpu_gives_the_same_segments(cudf):
    check_same_segments(cudf.from_pandas(TABLE))


def check_same_segments(table):
    options = {"by": ["channel", "time", "distance_km"], "costs": gi.Costs(fp=5, fn="amount"), **QUICK}
    found, expected = (gi.compare(own, "fraud", **options).segments for own in (table, TABLE))
    counts = ["by", "segment", "rows", "positives"]
    pd.testing.assert_frame_equal(found[counts], expected[counts])
