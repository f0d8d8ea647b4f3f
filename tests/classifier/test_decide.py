import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, f1_score

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.errors import InputWarning
from tests.classifier.made_up import claims, split_off

X, y = split_off(claims().drop(columns="day"))
NEW_X, NEW_Y = split_off(claims(seed=1))
NEW_X = NEW_X.assign(day=NEW_X["day"].dt.month).set_axis(np.arange(len(NEW_X))[::-1] * 2)
BY_AMOUNT = gi.Costs(fp=20, fn="amount")
WITH_REVIEW = gi.Costs(fp=30, fn="amount", tp=1, review=3)
MATRIX = [[0, 1, 1, 0.2], [5, 0, 5, 0.2], [1, 1, 0, 0.2]]


def fitted(objective, labels=y, **settings):
    return gi.ImbalancedClassifier(objective=objective, random_state=0, **settings).fit(X, labels)


@pytest.fixture(scope="module")
def model():
    return fitted(BY_AMOUNT)


@pytest.fixture(scope="module")
def reviewer():
    return fitted(WITH_REVIEW)


def expected_cost(costs, amount, p, action):
    fn = amount if costs.fn == "amount" else costs.fn
    if action == "review":
        return costs.review + p * costs.tp
    return p * costs.tp + (1 - p) * costs.fp if action == "flag" else p * fn


@pytest.mark.parametrize("costs", [BY_AMOUNT, WITH_REVIEW, gi.Costs(fp=1, fn=9)], ids=repr)
@pytest.mark.parametrize(("capacity", "per"), [(0, None), (2, None), (7, None), (1, "channel")])
def test_no_choice_within_the_capacity_costs_less(model, costs, capacity, per):
    rows = NEW_X.iloc[np.argsort(-model.positive_probability(NEW_X))[:280:40]]
    decided = model.decide(rows, capacity, per, costs=costs)
    bounded = "flag" if costs.review is None else "review"
    periods = rows[per].tolist() if per else [0] * len(rows)
    known = list(zip(rows["amount"], decided["probability"], strict=True))

    def total(actions):
        places = [period for period, action in zip(periods, actions, strict=True) if action == bounded]
        if any(places.count(period) > capacity for period in places):
            return np.inf
        return sum(expected_cost(costs, *row, action) for row, action in zip(known, actions, strict=True))

    least = min(map(total, itertools.product({"pass", "flag", bounded}, repeat=len(rows))))
    assert total(decided["action"].tolist()) == pytest.approx(least)


def test_costs_per_row_decide_each_row_everywhere(model):
    p = model.positive_probability(NEW_X)
    saving = p * NEW_X["amount"] - (1 - p) * 20
    decided = model.decide(NEW_X)
    assert list(decided) == ["probability", "expected_saving", "rank", "action"]
    assert decided.index.equals(NEW_X.index)
    np.testing.assert_allclose(decided["expected_saving"], saving, atol=1e-9)
    assert decided["rank"].tolist() == saving.rank(ascending=False).tolist()
    for flags in (decided["action"] == "flag", model.predict(NEW_X) == "fraud", model.decision_function(NEW_X) < 0):
        np.testing.assert_array_equal(flags, saving > 0)
    assert (model.decide(NEW_X, capacity=10**6)["action"] == decided["action"]).all()


def test_a_vector_of_costs_is_traced_to_its_column(model):
    assert fitted(gi.Costs(fp=20, fn=X["amount"].to_numpy())).decide(NEW_X).equals(model.decide(NEW_X))
    untraced = fitted(gi.Costs(fp=20, fn=2 * X["amount"]))
    np.testing.assert_array_equal(
        untraced.predict(NEW_X) == "fraud", untraced.positive_probability(NEW_X) >= untraced.threshold_
    )


def test_a_limit_or_a_cutoff_that_was_set_decides_in_place_of_the_costs(model):
    floored = fitted(BY_AMOUNT, min_precision=0.8)
    above = floored.positive_probability(NEW_X) >= floored.threshold_
    np.testing.assert_array_equal(floored.predict(NEW_X) == "fraud", above)
    assert not (floored.decide(NEW_X, capacity=1000)["action"] == "flag")[~above].any()
    assert floored.threshold_range_ is None
    moved = gi.ImbalancedClassifier.from_trained(model.model_)
    moved.threshold_ = 0.9
    np.testing.assert_array_equal(moved.predict(NEW_X) == "fraud", moved.positive_probability(NEW_X) >= 0.9)


def test_a_cost_that_only_follows_the_outcome_decides_nothing():
    with pytest.warns(InputWarning, match="known only after the outcome"):
        leaky = gi.ImbalancedClassifier(objective=gi.Costs(fp=20, fn="loss"), column_kinds={"loss": "ignore"}).fit(
            X.assign(loss=X["amount"] * (y == "fraud")), y
        )
    flags = leaky.predict(NEW_X.assign(loss=0.0)) == "fraud"
    assert flags.any()
    np.testing.assert_array_equal(flags, leaky.positive_probability(NEW_X) >= leaky.threshold_)


def test_a_missing_cost_is_its_mean_and_an_absent_column_leaves_the_cutoff():
    ignoring = fitted(BY_AMOUNT, column_kinds={"amount": "ignore"})
    decided = ignoring.decide(NEW_X.assign(amount=np.nan))
    p = decided["probability"]
    np.testing.assert_allclose(decided["expected_saving"], p * X["amount"][y == "fraud"].mean() - (1 - p) * 20)
    with pytest.warns(InputWarning, match="no column 'amount'"):
        np.testing.assert_array_equal(
            ignoring.predict(NEW_X.drop(columns="amount")) == "fraud", p >= ignoring.threshold_
        )
    with pytest.raises(gi.InputError, match="no column 'amount'"):
        ignoring.decide(NEW_X.drop(columns="amount"))


def test_without_costs_a_capacity_takes_the_likeliest_rows():
    plain = fitted("f1")
    assert plain.threshold_range_[0] < plain.threshold_ < plain.threshold_range_[1]
    np.testing.assert_array_equal(plain.decide(NEW_X)["action"] == "flag", plain.predict(NEW_X) == "fraud")
    decided = plain.decide(NEW_X, capacity=400)
    assert decided["expected_saving"].isna().all()
    assert set(decided.index[decided["action"] == "flag"]) == set(decided["probability"].nlargest(400).index)


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


@pytest.mark.parametrize("kind", ["polars", "arrow", "dask", "array"])
def test_each_type_of_table_gets_the_same_decisions(reviewer, kind):
    expected = reviewer.decide(NEW_X, capacity=5, per="day")
    assert set(expected["action"]) == {"pass", "review", "flag"}
    if kind == "array":
        found = reviewer.decide(NEW_X[list(X)].to_numpy(), capacity=5, per=NEW_X["day"].to_numpy())
    elif kind == "dask":
        parts = pytest.importorskip("dask.dataframe").from_pandas(NEW_X, npartitions=3, sort=False)
        found = reviewer.decide(parts, capacity=5, per="day").compute()
        assert found.index.equals(NEW_X.index)
    else:
        rows = pa.Table.from_pandas(NEW_X, preserve_index=False)
        rows = rows if kind == "arrow" else pytest.importorskip("polars").from_arrow(rows)
        found = reviewer.decide(rows, capacity=5, per="day")
        assert type(found) is type(rows)
    assert as_pandas(found).to_dict("list") == expected.to_dict("list")


def test_device_rows_are_decided_on_the_device(reviewer, cudf):
    rows = NEW_X.assign(day=pd.to_datetime(NEW_X["day"] * 9, unit="h"))
    found = reviewer.decide(cudf.from_pandas(rows), capacity=5, per="day")
    assert isinstance(found, cudf.DataFrame)
    pd.testing.assert_frame_equal(found.to_pandas(), reviewer.decide(rows, capacity=5, per="day"), check_dtype=False)
    assert (reviewer.predict(cudf.from_pandas(rows)) == reviewer.predict(rows)).all()


def test_no_rows_get_no_decisions(reviewer):
    assert reviewer.decide(NEW_X[:0], capacity=3, per="day").shape == (0, 4)


GRADES = y.where((y == "fraud") | (X["age"].fillna(0) < 55), "old")


@pytest.mark.parametrize(
    ("objective", "labels"),
    [
        (BY_AMOUNT, y),
        (WITH_REVIEW, y),
        ([[0, 9], [1, 0]], y),
        ([[0, 0.5, 9], [2, 0.5, 0]], y),
        (MATRIX, GRADES),
        ("cba", GRADES),
    ],
)
def test_a_saved_model_decides_the_same(objective, labels, tmp_path):
    model = fitted(objective, labels)
    model.save(tmp_path / "model.gpuimb")
    loaded = gi.load(tmp_path / "model.gpuimb")
    assert loaded.threshold_range_ == model.threshold_range_
    for other in (loaded, clone(loaded).fit(X, labels)):
        assert other.decide(NEW_X, 5, "day").equals(model.decide(NEW_X, 5, "day"))
        assert (other.predict(NEW_X) == model.predict(NEW_X)).all()


def test_a_cost_matrix_gives_each_row_its_cheapest_action():
    model = fitted(MATRIX, GRADES)
    expected = model.predict_proba(NEW_X) @ MATRIX
    assert model.decide(NEW_X)["action"].tolist() == np.array([*model.classes_, "review"])[expected.argmin(1)].tolist()
    assert (model.predict(NEW_X) == model.classes_[expected[:, :3].argmin(axis=1)]).all()
    assert (model.predict(NEW_X) == model.classes_[model.decision_function(NEW_X).argmax(axis=1)]).all()
    reviewed = np.flatnonzero(model.decide(NEW_X, capacity=9)["action"] == "review")
    assert set(reviewed) == set(np.argsort(expected[:, 3] - expected[:, :3].min(axis=1))[:9])


@pytest.mark.parametrize(
    ("objective", "measure"),
    [("balanced_accuracy", balanced_accuracy_score), ("macro_f1", lambda *both: f1_score(*both, average="macro"))],
)
def test_a_measure_of_all_classes_beats_the_likeliest_class(backend, objective, measure):
    random = np.random.default_rng(0)
    labels = random.choice(3, 6000, p=[0.9, 0.07, 0.03])
    rows = backend.asarray(random.normal(size=(6000, 3)) + np.eye(3)[labels])
    model = gi.ImbalancedClassifier(objective=objective, random_state=0).fit(rows[:3000], labels[:3000])
    likeliest = to_host(model.predict_proba(rows[3000:])).argmax(axis=1)
    assert measure(labels[3000:], to_host(model.predict(rows[3000:]))) > measure(labels[3000:], likeliest) + 0.04


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"capacity": -1}, "whole number of rows"),
        ({"capacity": 0.05}, "whole number of rows"),
        ({"capacity": True}, "whole number of rows"),
        ({"per": "day"}, "per needs capacity"),
        ({"capacity": 1, "per": "week"}, "no column 'week'"),
        ({"capacity": 1, "per": "age"}, "per='age' has missing values, the first at position"),
        ({"capacity": 1, "per": [1, 2]}, "per has 2 values"),
        ({"costs": gi.Costs(fp=1, fn=2, prevalence=0.5)}, "Give it in the objective"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(gi.InputError, match=message):
        model.decide(NEW_X, **arguments)


def test_a_review_leaves_no_cutoff_to_limit():
    with pytest.raises(gi.InputError, match=r"no cutoff for min_recall"):
        fitted(WITH_REVIEW, min_recall=0.5)
    with pytest.raises(gi.InputError, match="cannot be below 0"):
        gi.Costs(fp=1, fn=2, review=-1)


def test_a_tiny_class_does_not_hide_what_a_column_tells_of_the_others(backend):
    random = np.random.default_rng(0)
    shop = random.integers(200, size=6000)
    labels = (random.random(6000) < np.where(random.random(200) < 0.5, 0.05, 0.9)[shop]).astype(int)
    labels[:6] = 2
    rows = backend.asarray(shop[:, None].astype(float))
    model = gi.ImbalancedClassifier("tree", column_kinds=["nominal"], random_state=0).fit(rows[:5000], labels[:5000])
    assert (to_host(model.predict(rows[5000:])) == labels[5000:]).mean() > 0.85
