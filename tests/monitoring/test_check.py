import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_score, recall_score
from sklearn.pipeline import make_pipeline

import gpuimb as gi
from gpuimb.models.estimates import Estimate
from gpuimb.monitoring.performance import cost_interval

COSTS = gi.Costs(fp=5, fn="amount")


def payments(n_rows, seed, rate=0.04):
    """Independent rows, so that the count of frauds varies as it would."""
    pool = gi.make_transactions(max(4 * n_rows, 4_000), fraud_rate=rate, random_state=seed)
    return pool.sample(n_rows, random_state=seed).drop(columns="transaction_id").reset_index(drop=True)


def fit(table, estimator="logistic", target="fraud", fitting=None, **settings):
    model = gi.ImbalancedClassifier(estimator, random_state=0, **settings)
    return model.fit(table.drop(columns=target), table[target], **(fitting or {}))


@pytest.fixture(scope="module")
def model():
    return fit(payments(12_000, 0), objective=COSTS)


@pytest.fixture(scope="module")
def later():
    return payments(6_000, 1)


def drifted(check):
    return check.drift.query("drifted")["column"].tolist()


@pytest.mark.parametrize(("estimator", "n_train"), [("logistic", 400), ("tree", 2_000), ("boosted_trees", 12_000)])
def test_a_fresh_sample_raises_no_alarm_at_any_size(estimator, n_train):
    model, pool = fit(payments(n_train, 2), estimator, objective=COSTS), payments(60_000, 3)
    for seed, size in enumerate([1, 2, 3, 10, 30, 100, 300, 1_000, 5_000] * 3 + [60_000]):
        assert model.check(pool.sample(size, random_state=seed), "fraud").alarms == []


@pytest.mark.parametrize(
    ("column", "broken"),
    [
        ("amount", lambda values: values * 100),
        ("amount", lambda values: values * 0),
        ("distance_km", lambda values: values / 1.609),
        ("distance_km", lambda values: values * np.nan),
        ("distance_km", lambda values: values.fillna(-1)),
        ("account_age_days", lambda values: values.where(values.index % 5 > 0, 0)),
        ("account_age_days", lambda values: values * 0 + int(values.median())),
        ("purchases_last_day", lambda values: values * 7),
        ("abroad", lambda values: values & False),
        ("category", lambda values: values.str.upper()),
        ("category", lambda values: values.replace("gift cards", "vouchers")),
        ("device", lambda values: pd.Series([None] * len(values))),
        ("time", lambda values: values - (values - pd.Timestamp(0))),
    ],
)
def test_a_dead_feed_or_a_changed_unit_is_named_alone(model, later, column, broken):
    check = model.check(later.assign(**{column: broken(later[column])}))
    assert drifted(check) == [column]
    assert check.needs_action
    assert check.verdict.startswith("Act:")
    assert repr(column) in check.verdict


def test_a_dead_feed_shows_in_a_dozen_rows(model, later):
    assert drifted(model.check(later[:12].assign(amount=np.nan))) == ["amount"]


def test_a_change_is_given_in_the_column_s_own_values(model, later):
    change = model.check(later.assign(amount=later["amount"] * 100)).drift.set_index("column").loc["amount"]
    edge = float(change["change"].split()[2].replace(",", ""))
    expected = (payments(12_000, 0)["amount"] > edge).mean()
    assert change["shift"] == pytest.approx((later["amount"] * 100 > edge).mean() - expected, abs=1e-5)


@pytest.mark.parametrize("rate", [0.01, 0.09])
def test_a_shifted_prevalence_raises_an_alarm_with_labels_and_without(model, rate):
    table = payments(40_000, 4)
    odds = rate / (1 - rate) / (0.04 / 0.96)
    kept = np.where(table["fraud"], min(odds, 1), min(1 / odds, 1)) > np.random.default_rng(0).random(len(table))
    assert "prevalence" in model.check(table[kept], "fraud").performance["differs"][0]
    assert model.check(table[kept]).needs_action


def test_labels_that_no_longer_follow_the_columns_raise_an_alarm(model, later):
    check = model.check(later, np.roll(later["fraud"], 1))
    assert drifted(check) == []
    assert "recall" in check.performance["differs"][0]
    assert check.verdict.endswith("so train again.")


def test_later_dates_are_no_drift_nor_is_the_number_that_ordered_the_rows(later):
    table = payments(3_000, 5).assign(day=lambda own: own["time"].dt.day_of_year)
    next_year = later.assign(day=later["time"].dt.day_of_year + 365, time=later["time"] + pd.Timedelta(days=365))
    assert drifted(fit(table, fitting={"time": "day"}).check(next_year)) == []
    unaware = fit(table)
    assert drifted(unaware.check(next_year)) == ["day"]
    assert drifted(unaware.check(next_year, time="day")) == drifted(unaware.check(next_year, ignore="day")) == []


def test_the_figures_are_those_of_the_model_s_own_predictions(model, later):
    found = model.check(later, "fraud", by=["channel", "device"], time="time").performance
    rows = later.assign(flag=model.predict(later), probability=model.positive_probability(later))
    parts = {("all", "all"): rows}
    parts |= {("period", month): part for month, part in rows.groupby(rows["time"].dt.strftime("%Y-%m"))}
    parts |= {("channel", name): part for name, part in rows.groupby(rows["channel"].astype(str))}
    parts |= {("device", name): part for name, part in rows.groupby(rows["device"].fillna("(missing)"))}
    assert sorted(zip(found["by"], found["segment"], strict=True)) == sorted(parts)
    for record in found.itertuples():
        part = parts[record.by, record.segment]
        truth, flag = part["fraud"], part["flag"]
        assert (record.rows, record.positives, record.flagged) == (len(part), truth.sum(), flag.sum())
        assert record.recall == pytest.approx(recall_score(truth, flag))
        assert record.precision == pytest.approx(precision_score(truth, flag))
        assert record.brier == pytest.approx(brier_score_loss(truth, part["probability"]))
        assert record.calibration == pytest.approx(truth.sum() / part["probability"].sum())
        assert record.cost == pytest.approx((5 * flag * (1 - truth) + part["amount"] * truth * (1 - flag)).mean())


def test_the_intervals_cover(model):
    pool = payments(100_000, 6)
    truth = model.check(pool, "fraud").performance.iloc[0]
    slices = model.check(pool, "fraud", by=[f"part {i % 50}" for i in range(len(pool))]).performance[1:]
    for name in ("prevalence", "recall", "precision", "cost", "calibration", "brier"):
        assert ((slices[f"{name}_low"] <= truth[name]) & (truth[name] <= slices[f"{name}_high"])).mean() >= 0.88
        assert (slices[f"{name}_high"] - slices[f"{name}_low"]).mean() < 7 * slices[name].std()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_of_a_cost_covers_when_a_few_large_amounts_make_it_up(sign):
    random = np.random.default_rng(0)
    costs = (random.random((400, 500)) < 0.01) * sign * random.lognormal(4, 1.2, (400, 500))
    costs += (random.random(costs.shape) < 0.03) * 5
    expected = Estimate(costs.mean(), costs.var(), 5_000)
    intervals = np.array([cost_interval(own, expected) for own in costs])
    assert ((intervals[:, 0] <= costs.mean()) & (costs.mean() <= intervals[:, 1])).mean() >= 0.93


def test_rows_of_one_customer_are_not_taken_for_independent_evidence():
    def customers(seed):
        random = np.random.default_rng(seed)
        own = np.repeat(np.arange(60), 80)
        table = pd.DataFrame({f"trait {j}": random.normal(size=60)[own] for j in range(5)})
        return table.assign(fraud=random.random(len(own)) < 0.3 * random.random(60)[own] ** 2), own

    table, own = customers(0)
    grouped = fit(table, fitting={"groups": own})
    assert not any(grouped.check(customers(seed)[0], "fraud").needs_action for seed in range(1, 9))
    assert drifted(grouped.check(customers(1)[0].assign(**{"trait 0": 0.0}))) == ["trait 0"]


def test_with_weights_both_the_population_and_the_sample_pass():
    def sampled(table):
        return table[(table["fraud"] == 1) | (table.index % 10 == 0)]

    table, population = sampled(payments(30_000, 7)), payments(20_000, 8)
    weighted = fit(table, fitting={"sample_weight": np.where(table["fraud"], 1, 10)})
    assert weighted.check(population, "fraud").alarms == weighted.check(sampled(population), "fraud").alarms == []
    stated = fit(table, objective=gi.Costs(fp=1, fn=10, prevalence=0.04))
    assert stated.check(population, "fraud").alarms == []
    assert stated.check(sampled(population), "fraud").needs_action


def test_rows_without_a_label_are_left_out_of_the_results(model, later):
    partly = model.check(later, later["fraud"].where(later.index < 4_000))
    whole = model.check(later[:4_000], "fraud")
    assert partly.performance["recall"][0] == whole.performance["recall"][0]
    assert partly.scores["rows"][0] == 6_000
    assert any("2,000 of 6,000 rows have no label" in note for note in partly.notes)
    assert not model.check(later, [None] * len(later)).needs_action


def test_a_change_in_the_latest_period_alone_is_noted(model):
    table = payments(60_000, 9)
    table.loc[table["time"].dt.month == 12, "fraud"] = np.roll(table["fraud"], 1)[table["time"].dt.month == 12]
    check = model.check(table, "fraud", time="time")
    assert "The latest period (2025-12) differs" in check.notes[0]
    assert check.performance.query("differs != ''")["segment"].tolist() == ["2025-12"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_every_frame_type_and_a_loaded_model_give_the_same_check(model, later, convert, tmp_path):
    model.save(tmp_path / "model.gpuimb")
    found = gi.load(tmp_path / "model.gpuimb").check(convert(later), "fraud", by="channel", time="time")
    pd.testing.assert_frame_equal(found.table, model.check(later, "fraud", by="channel", time="time").table)


def test_arrays_on_either_device_and_of_either_width(backend):
    def numbers(seed):
        table = payments(2_000, seed)
        return np.c_[table["amount"], table["purchases_last_day"] / 10, table["distance_km"]], table["fraud"].to_numpy()

    (X, y), (new, truth) = numbers(10), numbers(11)
    model = gi.ImbalancedClassifier(random_state=0, device="cpu").fit(
        backend.asarray(X, np.float32), backend.asarray(y)
    )
    assert model.check(backend.asarray(new), backend.asarray(truth), by=backend.asarray(truth)).alarms == []
    assert drifted(model.check(backend.asarray(new * [1, 1, 5]))) == [2]


def test_each_of_several_classes_is_checked_against_the_rest():
    def graded(seed):
        table = payments(6_000, seed, rate=0.1)
        return table.assign(fraud=np.where(table["fraud"], np.where(table["abroad"], "far", "near"), "ok"))

    costs = pd.DataFrame([[0, 2, 9], [2, 0, 9], [1, 1, 0]], ["far", "near", "ok"], ["far", "near", "ok"])
    model, table = fit(graded(12), objective=costs), graded(13)
    check = model.check(table, "fraud", by="channel")
    overall, predicted = check.performance[:3], model.predict(table)
    assert check.alarms == []
    assert overall["class"].tolist() == ["far", "near", "ok"]
    np.testing.assert_allclose(overall["recall"], recall_score(table["fraud"], predicted, average=None))
    assert overall["cost"][0] == pytest.approx(
        np.mean([costs.loc[pair] for pair in zip(table["fraud"], predicted, strict=True)])
    )
    assert "'far'" in model.check(table, table["fraud"].replace("near", "far")).verdict


def test_a_review_counts_as_a_flag_and_costs_what_it_does(later):
    model = fit(payments(6_000, 14), objective=gi.Costs(fp=30, fn=100, review=4))
    action, truth = model.decide(later)["action"].astype(str), later["fraud"]
    cost = (
        4 * (action == "review") + 30 * ((action == "flag") & (truth == 0)) + 100 * ((action == "pass") & (truth == 1))
    )
    found = model.check(later, "fraud").performance.iloc[0]
    assert (found["flagged"], found["cost"]) == ((action != "pass").sum(), pytest.approx(cost.mean()))


@pytest.mark.parametrize("folds", [None, 2])
def test_models_from_a_comparison_take_the_labels_that_were_merged(later, tmp_path, folds):
    def three(table):
        return table.assign(fraud=np.where(table["fraud"], "stolen", np.where(table["abroad"], "away", "home")))

    table = three(payments(5_000, 15))
    result = gi.compare(table, "fraud", positive="stolen", models=["logistic"], techniques=["none"], folds=folds)
    result.refit(table).save(tmp_path / "model.gpuimb")
    for model in (result.classifier("logistic", "none"), gi.load(tmp_path / "model.gpuimb")):
        check = model.check(three(later), "fraud")
        assert check.alarms == []
        assert check.performance["positives"][0] == later["fraud"].sum()
        assert check.performance["recall_expected"].notna().all()
        assert len(model.importance(later[:500], three(later)["fraud"][:500])) == 10


def test_nothing_is_expected_at_a_cutoff_that_was_set_by_hand(later):
    model = fit(payments(4_000, 16), objective="f1")
    model.threshold_ = 0.01
    check = model.check(later, "fraud")
    assert check.performance["recall"][0] == recall_score(later["fraud"], model.predict(later))
    assert np.isnan(check.performance["recall_expected"][0])
    assert check.alarms == []


def test_a_model_of_texts_has_its_scores_checked():
    texts, y = ["win cash now", "see you soon", "lunch at noon", "call me later"] * 200, [1, 0, 0, 0] * 200
    model = gi.ImbalancedClassifier(make_pipeline(CountVectorizer(), LogisticRegression()), random_state=0).fit(
        texts, y
    )
    assert model.check(texts, y).drift.empty
    assert not model.check(texts, y).needs_action
    assert model.check(["win cash now"] * 100).needs_action


def test_the_profile_is_small_and_holds_no_row_s_value(tmp_path):
    random = np.random.default_rng(0)
    table = payments(3_000, 17).assign(
        salary=random.normal(5e4, 1e4, 3_000), who=[f"P{i % 500}x" for i in range(3_000)]
    )
    fit(table).save(tmp_path / "model.gpuimb")
    (saved,) = json.loads(zipfile.ZipFile(tmp_path / "model.gpuimb").read("gpuimb.json"))["content"]["references"]
    columns = {column["name"]: column for column in saved["columns"]}
    assert len(json.dumps(saved)) < 8_000
    assert columns["who"]["levels"] == []
    assert all(edge % 100 == 0 for edge in columns["salary"]["edges"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model, X: model.check(X[:0]), "no rows"),
        (lambda model, X: model.check(X, X["fraud"].replace(1, 2)), r"label 2 at position \d+ is not one"),
        (lambda model, X: model.check(X, X["fraud"][:5]), "y has 5 values"),
        (lambda model, X: model.check(X, by="region"), "no column 'region'"),
        (lambda model, X: model.check(X, ignore="month"), "'month', which is not one of the model's columns"),
        (lambda model, X: model.check(X.drop(columns="device")), "lacks the columns"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, later, call, words):
    with pytest.raises(gi.InputError, match=words):
        call(model, later)


def test_a_model_saved_without_a_profile_says_so():
    path = next((Path(__file__).parents[1] / "persistence/data/v2").glob("*logistic*.gpuimb"))
    with pytest.raises(gi.InputError, match="Train it again"):
        gi.load(path).check(payments(10, 0))


@pytest.mark.parametrize("column", ["time", "day"])
def test_the_column_of_the_time_may_move_on_but_not_go_missing(column):
    old, new = (payments(2_000, seed).assign(day=lambda rows: rows["time"].dt.day_of_year) for seed in (0, 1))
    model = fit(old.drop(columns="day") if column == "time" else old)
    new = new.assign(time=new["time"] + pd.Timedelta(days=365), day=new["day"] + 365)
    assert drifted(model.check(new, time=column)) == drifted(model.check(new, time=new[column])) == []
    new[column] = new[column].where(new.index % 2 == 0)
    assert drifted(model.check(new, time=column)) == [column]


def test_a_column_of_costs_is_watched_though_it_is_no_predictor(later, tmp_path):
    fit(payments(3_000, 0), objective=COSTS, column_kinds={"amount": "ignore"}).save(tmp_path / "m.gpuimb")
    model = gi.load(tmp_path / "m.gpuimb")
    assert model.check(later, "fraud").alarms == []
    for broken in (np.nan, later["amount"] * 100):
        assert drifted(model.check(later.assign(amount=broken))) == ["amount"]
    assert drifted(model.check(later.assign(amount=np.nan), ignore="amount")) == []
    assert model.check(later.assign(amount=later["amount"].astype(str))).alarms == []


def test_a_cudf_frame_is_checked_and_given_reasons_as_a_pandas_one_is(cudf):
    table = payments(1_000, 0, rate=0.08)
    on_device = cudf.from_pandas(table)
    costs = gi.Costs(fp=30, fn="amount", review=3)
    model = gi.ImbalancedClassifier(objective=costs, column_kinds={"amount": "ignore"}, device="cpu", random_state=0)
    model.fit(cudf.from_pandas(table.drop(columns="fraud")), on_device["fraud"])
    pd.testing.assert_frame_equal(model.check(on_device, "fraud").table, model.check(table, "fraud").table)
    assert model.reasons(on_device, 1).to_pandas()["reason_1"].tolist() == model.reasons(table, 1)["reason_1"].tolist()
