import numpy as np
import pandas as pd
import pytest

import gpuimb as gi


def payments(seed):
    table = gi.make_transactions(3_000, fraud_rate=0.05, random_state=seed)
    return table.assign(fraud=np.where(table["fraud"], "Yes", "No"), region=np.where(table["abroad"], "=1+1", "home"))


@pytest.fixture
def trained(run):
    payments(0).drop(columns="region").to_csv("old.csv", index=False)
    run(
        "fit",
        "old.csv",
        "--target",
        "fraud",
        "--model",
        "logistic",
        "--cost-fp",
        5,
        "--cost-fn",
        "amount",
        "--out",
        "m.gpuimb",
    )
    return gi.load("m.gpuimb")


def test_the_exit_status_says_whether_to_act(run, trained, tmp_path):
    table = payments(1)
    table.to_csv("new.csv", index=False)
    assert "No action is needed" in run("check", "m.gpuimb", "new.csv", "--truth", "fraud").out
    table.assign(distance_km=None).to_csv("dead.csv", index=False)
    assert "'distance_km' is missing in 100%" in run("check", "m.gpuimb", "dead.csv", "--out", "c.html", status=3).out
    assert "distance_km" in (tmp_path / "c.html").read_text(encoding="utf-8")
    table.drop(columns="amount").to_csv("short.csv", index=False)
    assert "amount" in run("check", "m.gpuimb", "short.csv", status=1).err


def test_a_file_as_a_spreadsheet_saves_it_gives_the_figures_of_python(run, trained):
    table = payments(1)
    table.loc[:99, "fraud"] = None
    messy = table.assign(fraud=table["fraud"].str.upper(), time=table["time"].dt.strftime("%d.%m.%Y %H:%M:%S"))
    messy.rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    run("check", "m.gpuimb", "new.csv", "--truth", "fraud", "--by", "region", "--time", "time", "--table", "all.csv")
    found, expected = pd.read_csv("all.csv"), trained.check(table, "fraud", by="region", time="time").table
    np.testing.assert_allclose(found["value"], expected["value"])
    assert "'=1+1" in found["segment"].tolist()


def test_an_unknown_label_is_refused_by_its_row_and_nothing_is_written(run, trained, tmp_path):
    table = payments(1)
    table.loc[6, "fraud"] = "Maybe"
    table.to_csv("new.csv", index=False)
    assert (
        "'Maybe' in data row 7"
        in run("check", "m.gpuimb", "new.csv", "--truth", "fraud", "--out", "c.html", status=1).err
    )
    assert not (tmp_path / "c.html").exists()


def test_a_dead_time_or_cost_column_is_named(run):
    payments(0).to_csv("old.csv", index=False)
    costs = ["--cost-fp", 5, "--cost-fn", "amount", "--drop", "amount"]
    run("fit", "old.csv", "--target", "fraud", "--model", "logistic", *costs, "--out", "m.gpuimb")
    table = payments(1).rename(columns={"amount": "Amount"})
    for column in ("time", "Amount"):
        table.assign(**{column: table[column].where(table.index % 2 == 0)}).to_csv("new.csv", index=False)
        found = run("check", "m.gpuimb", "new.csv", "--time", "time", status=3).out
        assert f"'{column.lower()}' is missing in 50%" in found
