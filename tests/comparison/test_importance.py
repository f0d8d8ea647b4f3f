"""Column importance in a comparison."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gpuimb as gi
from gpuimb.comparison import importance
from tests.classifier.made_up import claims

TABLE = claims(1500, rate=0.15).rename(columns={"amount": "<b>amount"})


def compared(table=TABLE, models=("logistic",), **options):
    return gi.compare(table, "outcome", models=list(models), techniques=["none"], **options)


def test_it_is_that_of_the_recommended_fit_on_its_test_rows_and_is_saved_and_shown(tmp_path):
    comparison = compared(models=["tree", "logistic"])
    test = TABLE[(comparison.predictions["split"] == "test").to_numpy()]
    model = comparison.classifier(*comparison.recommended)
    expected = model.importance(test.drop(columns="outcome"), test["outcome"])
    pd.testing.assert_frame_equal(comparison.importance, expected)

    comparison.save(tmp_path / "results")
    loaded = gi.load(tmp_path / "results")
    pd.testing.assert_frame_equal(loaded.importance, expected)
    assert f"<b>amount {expected['importance'][0]:.3f}" in " ".join(repr(loaded).split())
    section = loaded.to_html().partition('<section id="importance">')[2].partition("</section>")[0]
    assert "&lt;b&gt;amount" in section
    assert f"{expected['low'][0]:.3f} to {expected['high'][0]:.3f}" in section


@pytest.mark.parametrize("options", [{"folds": 3}, {"split": (0.8, 0.2)}, {"group": "day"}], ids=str)
def test_any_split_has_it(options):
    found = compared(**options).importance
    assert found.loc[0, "column"] == "<b>amount"
    assert found.loc[0, "low"] > 0


def test_several_classes_have_it():
    table = TABLE.assign(outcome=TABLE["outcome"].mask(TABLE["age"] > 55, "old"))
    assert compared(table).importance.loc[0, "column"] == "age"


def test_a_table_that_is_too_wide_has_none(monkeypatch):
    monkeypatch.setattr(importance, "MAX_PREDICTORS", 3)
    comparison = compared()
    assert comparison.importance is None
    assert 'id="importance"' not in comparison.to_html()


def checked_order(frame):
    if (frame["low"] > frame["high"]).any():
        raise ValueError("low is above high")
    return frame


def test_a_pipeline_that_refuses_shuffled_rows_leaves_a_note():
    low = np.log(TABLE["<b>amount"])
    table = pd.DataFrame({"low": low, "high": low + 0.5, "outcome": TABLE["outcome"]})
    comparison = compared(table, [make_pipeline(FunctionTransformer(checked_order), LogisticRegression())])
    assert comparison.importance is None
    assert "low is above high" in comparison.notes[-1]
