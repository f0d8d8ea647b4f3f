"""More than two classes, and a plain split, from the command line."""

import pandas as pd
import pytest

import gpuimb as gi
from tests.comparison.made_up import COSTS, parts

TABLE = parts()
QUICK = ("--target", "state", "--models", "logistic", "--techniques", "none,undersample")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("parts.csv", index=False)
    COSTS.rename(index=str.upper).to_csv("costs.csv", sep=";", decimal=",")


def test_compare_and_fit_take_a_cost_matrix(run, files):
    said = run("compare", "parts.csv", *QUICK, "--cost-matrix", "costs.csv", "--out", "out").out
    assert "Each class against the rest" in said
    expected = gi.compare(TABLE, "state", models="logistic", techniques=["none", "undersample"], costs=COSTS).summary
    assert pd.read_csv("out/summary.csv")["cost"].tolist() == pytest.approx(expected["cost"].tolist())
    run("report", "out/results.gpuimb", "--out", "again.html")
    run("fit", "parts.csv", "--target", "state", "--model", "logistic", "--cost-matrix", "costs.csv", "--out", "model")
    for model in ("model", "out/model.gpuimb"):
        assert set(gi.load(model).decide(TABLE)["action"]) == set(COSTS.columns)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("true,clean,dented\nclean,0,1\ndented,1,0\n", (), "no row for the class 'cracked'"),
        ("true,clean,dented\nclean,0,1\nClean,1,0\n", (), "must name each true class once"),
        ("true,clean,dented\nclean,0,1\ndented,much,0\ncracked,1,1\n", (), "much"),
        ("true,clean,dented\nclean,0,1\ndented,,0\ncracked,1,1\n", (), "finite numbers"),
        ("true,clean,dented\nclean,0,1\n", ("--cost-fp", 1, "--cost-fn", 2), "takes no other cost flag"),
    ],
)
def test_a_bad_cost_matrix_names_its_fault(run, files, tmp_path, text, flags, message):
    (tmp_path / "bad.csv").write_text(text)
    said = run("compare", "parts.csv", *QUICK, "--cost-matrix", "bad.csv", *flags, "--out", "out", status=1).err
    assert message in said


def test_a_plain_split_ranked_by_the_precision_at_a_recall(run, files):
    flags = ("--positive", "cracked", "--split", "80/20", "--precision-at-recall", 0.8)
    assert "precision at 80% recall" in run("compare", "parts.csv", *QUICK, *flags, "--out", "out").out
    summary = pd.read_csv("out/summary.csv")
    assert summary["precision_at_recall"].is_monotonic_decreasing
    assert set(summary["threshold"]) == {0.5}
    assert not gi.load("out/model.gpuimb").calibrate
