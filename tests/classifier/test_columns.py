"""Columns as users really have them, in training and at scoring."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuimb as gi
from gpuimb.classifier import MODELS
from tests.classifier.made_up import claims, split_off

X, y = split_off(claims())
RANDOM = np.random.default_rng(0)
SIGNAL, NOISE, CHANCE = RANDOM.normal(size=6_000), RANDOM.normal(size=6_000), RANDOM.random(6_000)
RARE = SIGNAL + RANDOM.normal(0, 0.5, 6_000) > 1.8


def auc(model, column):
    rows = np.c_[column, NOISE]
    fitted = gi.ImbalancedClassifier(model, cv=0.25, random_state=0).fit(rows[:4_000], RARE[:4_000])
    clean = CHANCE[4_000:] > 0.6
    return gi.sweep(RARE[4_000:][clean], fitted.positive_probability(rows[4_000:])[clean], True).roc_auc


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "spoiled",
    [
        np.where(CHANCE < 0.01, 999_999_999, SIGNAL),
        np.where(CHANCE < 0.05, -999, np.where(CHANCE < 0.1, 99, SIGNAL)),
        np.where(CHANCE < 0.6, 1e15, SIGNAL),
        np.where(CHANCE < 0.02, 1e9 * CHANCE, SIGNAL),
        np.exp(12 * SIGNAL),
        1e-12 * SIGNAL,
    ],
    ids=["placeholder", "two placeholders", "mostly placeholder", "outliers", "heavy tail", "tiny"],
)
def test_no_placeholder_outlier_or_scale_erases_a_column(model, spoiled):
    assert auc(model, spoiled) > auc(model, SIGNAL) - 0.03


@pytest.mark.parametrize("sampler", [None, "smote"])
def test_dates_and_numbers_held_as_text_give_the_typed_tables_model(sampler, tmp_path):
    typed = X.assign(amount=X["amount"].round(2))
    text = typed.assign(day=X["day"].dt.strftime("%d/%m/%Y"), amount=typed["amount"].map("${:,.2f}".format))
    expected, found = (gi.ImbalancedClassifier(sampler=sampler, random_state=0).fit(t, y) for t in (typed, text))
    found.save(tmp_path / "model")
    found = gi.load(tmp_path / "model")
    assert_allclose(found.predict_proba(text), expected.predict_proba(typed), atol=1e-9)
    assert_array_equal(found.predict_proba(pa.Table.from_pandas(typed)), found.predict_proba(text))
    either_way = np.flatnonzero((X["day"].dt.day <= 12) & (X["day"].dt.day != X["day"].dt.month))[:1]
    assert_allclose(found.predict_proba(text.iloc[either_way]), expected.predict_proba(typed.iloc[either_way]))


def test_compare_splits_in_time_by_dates_held_as_text():
    quick = {"models": ["logistic"], "techniques": ["none"], "time": "day"}
    text = claims().assign(day=X["day"].dt.strftime("%m/%d/%Y"))
    pd.testing.assert_frame_equal(*(gi.compare(table, "outcome", **quick).summary for table in (text, claims())))


@pytest.mark.parametrize("estimator", ["logistic", "pipeline"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": np.nan}, "'age' is missing in 100% of these rows, against (9|10|11)% in training"),
        ({"channel": None}, "'channel' is missing in 100%"),
        ({"amount": X["amount"] * 1_000}, "'amount' lies outside its training range"),
    ],
)
def test_a_column_that_went_blank_or_left_its_range_is_named(estimator, change, message, tmp_path):
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline

    if estimator == "pipeline":
        estimator = make_pipeline(make_column_transformer(("passthrough", ["age"])), RandomForestClassifier(3))
    gi.ImbalancedClassifier(estimator).fit(X, y).save(tmp_path / "model")
    model = gi.load(tmp_path / "model")
    with pytest.warns(UserWarning, match=message) as said:
        model.predict(X.assign(**change))
    assert [warning.message.column for warning in said] == list(change)
    with warnings.catch_warnings(action="error"):
        model.predict(split_off(claims(seed=1))[0])
        model.predict(X[:1].assign(age=np.nan))


@pytest.mark.parametrize("model", ["random_forest", "boosted_trees"])
def test_the_folds_pooled_probabilities_average_to_the_prevalence(model):
    new = split_off(claims(10_000, 0.04, seed=99))[0]
    means = [
        gi.ImbalancedClassifier(model, sampler="undersample", random_state=seed)
        .fit(*split_off(claims(2_000, 0.04, seed)))
        .positive_probability(new)
        .mean()
        for seed in range(8)
    ]
    assert np.mean(means) == pytest.approx(0.04, rel=0.05)


def test_probabilities_floors_and_decisions_follow_the_prevalence_in_use():
    def draw(n_rows, rate):
        positive = RANDOM.random(n_rows) < rate
        return RANDOM.normal(size=(n_rows, 2)) + 1.5 * positive[:, None], positive

    costs, (new, truth) = gi.Costs(fp=1, fn=10, prevalence=0.02), draw(100_000, 0.02)
    model = gi.ImbalancedClassifier(objective=costs, random_state=0).fit(*draw(30_000, 0.2))
    assert model.positive_probability(new).mean() == pytest.approx(0.02, rel=0.1)
    assert (costs.flag(model.positive_probability(new)) == model.predict(new)).mean() > 0.98
    model.set_params(min_precision=0.5).fit(*draw(30_000, 0.2))
    assert truth[model.predict(new)].mean() == pytest.approx(0.5, abs=0.07)


def test_a_mistyped_value_in_training_does_not_hide_a_change_of_unit():
    celsius = pd.DataFrame({"temperature": np.r_[370, 37 + SIGNAL[1:]]}).mask(
        CHANCE[:, None] < 0.6 * np.sign(range(6_000))[:, None]
    )
    model = gi.ImbalancedClassifier().fit(celsius, RARE)
    with pytest.warns(UserWarning, match="'temperature' lies outside its training range in 100% of its values"):
        model.predict(celsius * 1.8 + 32)


def test_the_lowest_integer_as_a_placeholder_does_not_erase_a_column():
    rows = pd.DataFrame({"n": np.where(CHANCE < 0.01, np.iinfo(np.int64).min, (10 * SIGNAL).astype(np.int64))})
    assert gi.sweep(RARE, gi.ImbalancedClassifier().fit(rows, RARE).positive_probability(rows)).roc_auc > 0.94


def test_numbers_and_dates_may_come_as_text_when_scoring():
    model = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    as_text = X.astype({"amount": str, "day": str})
    assert_allclose(model.predict_proba(as_text), model.predict_proba(X))
    with pytest.raises(TypeError, match="'amount' held number values before"):
        model.predict(X.assign(amount="high"))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("lowest", [0, 2**60])
def test_numbers_may_come_as_categories_when_scoring(lowest, ordered):
    rows = pd.DataFrame({"grade": pd.array(lowest + (3 * SIGNAL).astype(np.int64), "Int64")}).mask(
        CHANCE[:, None] < 0.1
    )
    model = gi.ImbalancedClassifier("logistic", random_state=0).fit(rows, RARE)
    as_categories = rows.astype(pd.CategoricalDtype(rows["grade"].dropna().unique(), ordered))
    assert_array_equal(model.predict_proba(as_categories), model.predict_proba(rows))
    assert model.reasons(as_categories).equals(model.reasons(rows))


@pytest.mark.parametrize("estimator", ["logistic", "neural_net"])
def test_a_later_date_scores_as_the_last_of_training_does(estimator, tmp_path):
    table = gi.make_transactions(1_500, fraud_rate=0.1, random_state=0)
    X = table[["time", "amount"]]
    gi.ImbalancedClassifier(estimator, random_state=0).fit(X, table["fraud"]).save(tmp_path / "model.gpuimb")
    model = gi.load(tmp_path / "model.gpuimb")
    last, later = (X.assign(time=X["time"].max() + pd.Timedelta(days=days)) for days in (0, 900))
    np.testing.assert_array_equal(model.positive_probability(later), model.positive_probability(last))
    assert (model.positive_probability(X) != model.positive_probability(last)).any()
