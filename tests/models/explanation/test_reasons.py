"""The leading contributions in words."""

import re
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gpuimb as gi
from gpuimb.models.explanation.reasons import _effect_words, _written
from tests.classifier.made_up import claims, split_off
from tests.mixed_tables import awkward_columns

X, y = split_off(claims(600, rate=0.15))


@pytest.mark.parametrize("objective", [None, gi.Costs(fp=1, fn=100)])
def test_reasons_are_the_largest_contributions_on_the_rows_side(objective):
    model = gi.ImbalancedClassifier(objective=objective, random_state=0).fit(X, y)
    values, reasons = model.explain(X).drop(columns="base"), model.reasons(X, 9)
    assert list(reasons.columns) == ["reason_1", "reason_2", "reason_3", "reason_4"]
    is_high = (values.sum(axis=1) >= 0) | (model.predict(X) == "fraud")
    for i in range(100):
        own = (values.loc[i] * (1 if is_high[i] else -1)).sort_values(ascending=False)
        words = reasons.loc[i].dropna()
        assert [text.split()[0] for text in words] == own.index[own >= 0.005].tolist()
        assert all(("raises" if is_high[i] else "lowers") in text for text in words)


@pytest.mark.parametrize(
    "objective",
    [gi.Costs(fp=5, fn="loss"), gi.Costs(fp=50, fn="loss", review=2), [[0, 50, 1], [100, 0, 1]]],
    ids=["per row", "review", "matrix"],
)
def test_a_row_that_is_acted_on_gets_what_raises_its_odds(objective):
    table = X.assign(loss=np.random.default_rng(0).lognormal(3, 2, len(X)))
    model = gi.ImbalancedClassifier(objective=objective, column_kinds={"loss": "ignore"}, random_state=0).fit(table, y)
    is_acted_on = model.decide(table)["action"].isin(["flag", "review", "fraud"])
    is_below_base = model.explain(table).drop(columns="base").sum(axis=1) < 0
    assert (is_acted_on & is_below_base).any()
    lowers = model.reasons(table, 1)["reason_1"].str.contains("lowers", na=False)
    assert lowers.tolist() == (is_below_base & ~is_acted_on).tolist()
    assert len(model.reasons(X)) == len(X)


def test_reasons_follow_a_cutoff_that_was_set_later():
    model = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    model.threshold_ = 0.0
    assert not model.reasons(X, 1)["reason_1"].str.contains("lowers", na=False).any()


def test_among_several_classes_a_reason_names_its_class():
    kinds = np.where(y == "fraud", "fraud", np.where(X["amount"] > X["amount"].median(), "large", "small"))
    model = gi.ImbalancedClassifier(random_state=0).fit(X, kinds)
    for label, expected in [(None, model.predict(X)), ("large", np.full(len(X), "large"))]:
        named = model.reasons(X, 1, label)["reason_1"].str.extract(r"the odds of '(\w+)' ")[0].dropna()
        assert len(named) > 500
        assert named.tolist() == expected[named.index].tolist()


def test_a_reason_gives_the_rows_own_value():
    model = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    row = pd.DataFrame({"amount": [1234.5], "age": [np.nan], "channel": ["web"], "day": X["day"][:1]})
    words = [text.partition(" (")[0] for text in model.reasons(row).loc[0]]
    assert words[:2] == ["amount is 1234.5", "channel is web"]
    unnamed = gi.ImbalancedClassifier(random_state=0).fit(X[["amount"]].to_numpy(), y)
    assert unnamed.reasons(np.array([[300]])).loc[0, "reason_1"].startswith("column 0 is 300 (raises")
    with pytest.raises(gi.InputError, match="n_reasons"):
        model.reasons(row, 0)


def test_effects_read_as_percentages_or_factors():
    assert _effect_words(np.log([1.4, 0.75, 3.54, 1 / 25.2, 1e30]), pa.repeat("the odds", 5)).to_pylist() == [
        " (raises the odds by 40%)",
        " (lowers the odds by 25%)",
        " (raises the odds 3.5-fold)",
        " (lowers the odds 25-fold)",
        " (raises the odds 1000000-fold)",
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([0.1 + 0.2, 1234567.891, 0.00012345678, 12.0], ["0.3", "1234567.89", "0.000123457", "12"]),
        (np.array([0.1, np.nan, -np.inf], np.float32), ["0.1", "missing", "-inf"]),
        ([2**62 + 1, None], [str(2**62 + 1), "missing"]),
        (["a\r\n\tb ", "", "x" * 99], ["a b", "empty", "x" * 60 + "..."]),
        (np.array(["2024-03-01", "2024-03-01T09:30"], "M8[ns]"), ["2024-03-01", "2024-03-01 09:30:00"]),
        (pd.to_timedelta([90], "m"), ["0 days 01:30:00"]),
    ],
)
def test_values_are_short_and_on_one_line(cells, expected):
    assert _written(pa.array(cells)).to_pylist() == expected


def hashed(table):
    frame = table.to_pandas()
    return np.array(
        [[0 if pd.isna(cell) else crc32(str(cell).encode()) / 2**32 for cell in row] for row in frame.to_numpy(object)]
    )


@pytest.mark.parametrize("name", awkward_columns(1))
@pytest.mark.parametrize("own", [False, True])
def test_a_column_of_any_type_can_be_a_reason(name, own):
    table = pa.table({name: awkward_columns(60)[name], "row": range(60)})
    labels = hashed(table).sum(axis=1) > 0.8
    estimator = make_pipeline(FunctionTransformer(hashed), LogisticRegression()) if own else "logistic"
    model = gi.ImbalancedClassifier(estimator, calibrate=False).fit(table, labels)
    words = model.reasons(table[:8]).to_pandas().stack().dropna()
    assert words.str.fullmatch(rf"({re.escape(name)}|row) is .+ \((raises|lowers) the odds .+\)").all()
