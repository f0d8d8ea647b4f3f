import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from tests.classifier.made_up import claims, split_off
from tests.cli.test_predict import use_small_chunks

X, y = split_off(claims().drop(columns="day"))
NEW = claims(120, rate=0.3, seed=1).round({"amount": 2, "age": 2}).drop(columns="outcome")
NEW["day"] = pd.Timestamp("2024-03-11") + pd.to_timedelta(np.random.default_rng(0).integers(72, size=120), "h")


def saved(objective, labels=y, **settings):
    model = gi.ImbalancedClassifier(objective=objective, random_state=0, **settings).fit(X, labels)
    model.save("model.gpuimb")
    return model


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("costs", [gi.Costs(fp=5, fn="amount"), gi.Costs(fp=30, fn="amount", review=2)], ids=repr)
def test_a_capacity_spans_the_chunks_of_a_file(run, monkeypatch, costs, out, tmp_path):
    use_small_chunks(monkeypatch)
    expected = saved(costs, column_kinds={"amount": "ignore"}).decide(NEW, capacity=4, per="day")
    NEW.to_csv("new.csv", index=False, date_format="%d/%m/%Y %H:%M")
    said = run("predict", "model.gpuimb", "new.csv", "--capacity", 4, "--per", "Day", "--out", out).out
    found = pd.read_csv(out) if out.endswith(".csv") else pd.read_parquet(out)
    assert list(found) == [*NEW, "probability", "prediction", "expected_saving", "rank", "action"]
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False)
    decided = found[found["action"] != "review"]
    assert (decided["prediction"] == "fraud").equals(decided["action"] == "flag")
    placed = found[found["action"] == ("flag" if costs.review is None else "review")]
    assert len(placed) == 12
    assert float(said.split("to save ")[1].split(". ")[0]) == pytest.approx(placed["expected_saving"].sum(), rel=0.01)
    assert {path.name for path in tmp_path.iterdir()} == {"model.gpuimb", "new.csv", out}


def test_costs_per_row_decide_each_row_of_a_file(run):
    model = saved(gi.Costs(fp=5, fn="amount"), column_kinds={"amount": "ignore"})
    NEW.to_parquet("new.parquet")
    assert "each by its own expected cost" in run("predict", "model.gpuimb", "new.parquet", "--out", "out.csv").out
    assert pd.read_csv("out.csv")["prediction"].tolist() == model.predict(NEW).tolist()
    NEW.drop(columns="amount").to_csv("bare.csv", index=False)
    said = run("predict", "model.gpuimb", "bare.csv", "--out", "out.csv")
    assert "no column 'amount'" in said.err
    assert "at the cutoff" in said.out
    assert (
        "no column 'amount'"
        in run("predict", "model.gpuimb", "bare.csv", "--out", "o.csv", "--capacity", 3, status=1).err
    )


def test_further_actions_of_a_cost_matrix_are_written(run):
    model = saved([[0, 1, 1, 0.2], [5, 0, 5, 0.2], [1, 1, 0, 0.2]], y.where(X["age"].fillna(0) < 55, "old"))
    NEW.to_csv("new.csv", index=False)
    run("predict", "model.gpuimb", "new.csv", "--out", "out.csv")
    found = pd.read_csv("out.csv")
    assert found["action"].tolist() == model.decide(NEW)["action"].tolist()
    assert found["prediction"].tolist() == model.predict(NEW).tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--per", "day"], "--per needs --capacity"),
        (["--capacity=-1"], "--capacity is a whole number"),
        (["--capacity", 1, "--per", "week"], "week"),
        (["--capacity", 1, "--per", "day"], "--per day has missing values, the first in data row 101"),
    ],
)
def test_a_bad_capacity_is_refused(run, monkeypatch, flags, message, tmp_path):
    use_small_chunks(monkeypatch)
    saved("f1")
    NEW.assign(day=NEW["day"].mask(NEW.index == 100)).to_csv("new.csv", index=False)
    assert message in run("predict", "model.gpuimb", "new.csv", "--out", "out.csv", *flags, status=1).err
    assert not (tmp_path / "out.csv").exists()


def test_from_a_comparison_to_the_page_of_a_days_actions(run):
    claims(2_000, rate=0.2).to_csv("claims.csv", index=False)
    costs = ["--cost-fp", 30, "--cost-fn", "amount", "--cost-review", 3]
    fits = ["--models", "logistic", "--techniques", "none", "--drop", "day"]
    bound = ["--capacity", 2, "--per", "day"]
    said = " ".join(
        run("compare", "claims.csv", "--target", "outcome", *costs, *fits, *bound, "--out", ".").out.split()
    )
    assert "The capacity is 2 per 'day'" in said
    assert "pass, review or flag each row" in said
    run("predict", "model.gpuimb", "claims.csv", *bound, "--out", "scored.csv")
    scored = pd.read_csv("scored.csv")
    assert scored.query("action == 'review'")["day"].value_counts().max() == 2
    exploring = ["explore", "scored.csv", "--truth", "outcome", "--score", "probability", *costs, "--out", "page.html"]
    assert "needs --action" in run(*exploring, status=1).err
    wrong = scored.query("action != 'review' and prediction != outcome")
    total = wrong["amount"].where(wrong["outcome"] == "fraud", 30).sum() + 3 * (scored["action"] == "review").sum()
    shown = run(*exploring, "--action", "action").out.split("\n\nWrote")[0].split()[-1]
    assert float(shown.replace(",", "")) == pytest.approx(total)


def test_explore_can_flag_strictly_above_the_cutoff(run):
    pd.DataFrame({"y": [0, 0, 1, 1], "s": [1, 2, 2, 3]}).to_csv("scores.csv", index=False)
    exploring = ["explore", "scores.csv", "--truth", "y", "--score", "s", "--threshold", 2, "--out", "page.html"]
    for flags, flagged in ([], 3), (["--strict"], 1):
        run(*exploring, *flags, "--classified", "out.csv")
        assert pd.read_csv("out.csv")["flagged"].sum() == flagged


def test_fit_says_how_sure_the_cutoff_is(run):
    claims().drop(columns="day").to_csv("claims.csv", index=False)
    said = run("fit", "claims.csv", "--target", "outcome", "--model", "logistic", "--out", "model.gpuimb").out
    low, high = gi.load("model.gpuimb").threshold_range_
    assert f"Any cutoff from {low:.3g} to {high:.3g} may be as good" in said
