"""The verdict says no more than the figures show."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, f1_score

import gpuimb as gi
from tests.classifier.made_up import claims

TABLE, LARGE = claims(), claims(4_000, 0.15)
QUICK = {"models": ["logistic", "tree"], "techniques": ["none", "undersample"]}


class OneColumn(ClassifierMixin, BaseEstimator):
    def __init__(self, name="a"):
        self.name = name

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X[self.name]


def compare(table=LARGE, **options):
    return gi.compare(table, "outcome", **QUICK | options)


def of_columns(table, **options):
    models = {name: OneColumn(name) for name in table.columns if len(name) == 1}
    return gi.compare(table, "outcome", **{"models": models, "techniques": ["none"]} | options)


def level_with_logistic(seed, techniques):
    """One column holds all the signal. The model that reads only that is a little better than logistic regression."""
    truth = np.arange(4_000) < 600
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(4_000, 8)), columns=list("abcdefgh"))
    table = table.assign(a=table["a"] + 2 * truth, outcome=truth)
    return compare(table, models={"own": OneColumn(), "logistic": "logistic"}, techniques=techniques)


def test_a_winner_must_also_beat_the_runner_up():
    random, truth = np.random.default_rng(0), np.arange(4_000) < 600
    scores = random.normal(size=4_000) + 2 * truth
    table = pd.DataFrame({"a": scores, "b": scores + random.normal(0, 0.02, 4_000), "c": random.normal(size=4_000)})
    c = of_columns(table.assign(outcome=truth))
    assert "is the winner" not in c.verdict
    assert "It clearly beats 1 of the 2 other fits, among them every fit of c" in c.verdict
    assert of_columns(table.drop(columns="b").assign(outcome=truth)).verdict.startswith("a + none is the winner")


def test_the_simplest_of_the_tied_fits_is_recommended_but_never_a_poor_one(tmp_path):
    runs = (level_with_logistic(seed, ["weighting", "none"]) for seed in range(6))
    c = next(c for c in runs if c.winner[0] == "own")
    assert c.recommended == ("logistic", "none") != c.winner
    assert "the simplest is logistic + none, which is recommended" in c.verdict
    c.save(tmp_path / "results")
    assert gi.load(tmp_path / "results").recommended == c.recommended
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000, 2))).add_prefix("x")
    ring = rows.assign(outcome=(rows**2).sum(axis=1) < 0.1)
    assert compare(ring, models=["logistic", "random_forest"]).recommended[0] == "random_forest"


@pytest.mark.parametrize(
    ("options", "measure", "sign"),
    [
        ({"objective": "mcc"}, "mcc", 1),
        ({"objective": "errors"}, "errors", -1),
        ({"objective": "f2", "costs": gi.Costs(fp=1, fn=9)}, "f2", 1),
        ({"min_recall": 0.9}, "f1", 1),
        ({"objective": "recall", "min_precision": 0.5, "folds": 2}, "recall", 1),
    ],
)
def test_fits_rank_by_the_objective_or_the_floor(options, measure, sign):
    c = compare(**options)
    assert c.findings.ranked_by == measure
    assert (sign * c.summary[f"validation_{measure}"]).is_monotonic_decreasing
    by_fit = c.summary.set_index("fit")
    gain = sign * (by_fit[measure]["tree + undersample"] - by_fit[measure]["tree + none"])
    assert by_fit["gain"]["tree + undersample"] == pytest.approx(gain)
    if "folds" not in options:
        on_validation = c.sweep(split="validation").at(c.summary["threshold"][0]).measure(measure)
        assert c.summary[f"validation_{measure}"][0] == pytest.approx(on_validation)
    assert "val. " in repr(c)
    assert "Leaderboard" in c.to_html()


def test_the_verdict_gives_a_floor_on_test_rows_and_says_when_it_was_missed():
    fared = set()
    for seed in range(6):
        c = compare(models=["logistic"], techniques=["none"], min_recall=0.9, random_state=seed)
        pattern = r"floor of 90% on recall was (\w+) on test rows, where it is (\S+)% \(95% interval (\S+)% to (\S+)%"
        word, *figures = re.search(pattern, c.verdict).groups()
        value, low, high = map(float, figures)
        assert low < value == round(100 * c.summary["recall"][0], 1) < high
        assert (word == "met") == (value >= 90)
        fared.add(word)
    assert fared == {"met", "missed"}


def test_a_floor_with_a_confidence_level_keeps_a_margin():
    c = compare(min_recall=0.8, confidence=0.95)
    assert c.sweep(split="validation").at(c.classifier().threshold_).recall > 0.85


def test_rates_and_probabilities_are_at_the_prevalence_in_use():
    c = compare(models=["logistic"], techniques=["none"], costs=gi.Costs(fp=1, fn=20, prevalence=0.01))
    best = c.summary.iloc[0]
    caught, alarms = 0.01 * best["recall"], 0.99 * (1 - best["specificity"])
    assert best["precision"] == pytest.approx(caught / (caught + alarms))
    new = claims(20_000, 0.01, seed=3)
    assert c.classifier().positive_probability(new).mean() == pytest.approx(0.01, rel=0.2)
    assert best["brier"] < 0.01


def test_a_fold_that_flags_nobody_spoils_no_row():
    random = np.random.default_rng(1)
    truth = np.arange(2_000) < 100
    c = of_columns(
        pd.DataFrame({"a": random.normal(size=2_000) + 1.2 * truth, "outcome": truth}),
        folds=10,
        costs=gi.Costs(fp=40, fn=10),
    )
    best = c.summary.iloc[0]
    assert 0 < best["recall"] < 0.05
    assert np.isfinite([best["precision"], best["threshold"]]).all()
    assert best["threshold"] == c.classifier().threshold_


@pytest.mark.parametrize(("rows_per_customer", "is_clear"), [(1, True), (3, False)])
def test_three_positives_that_rank_first_beat_chance_unless_they_are_one_customers(rows_per_customer, is_clear):
    rows = np.arange(900)
    truth = rows < 15
    table = pd.DataFrame({"a": np.random.default_rng(0).normal(size=900) + 9 * truth, "outcome": truth})
    c = of_columns(table.assign(customer=rows // rows_per_customer), group="customer")
    assert "rest on 3 positives" in c.verdict
    assert c.summary["roc_auc"].item() == 1
    assert ("no better than chance" not in c.verdict) == is_clear


def test_with_folds_noise_is_rarely_taken_for_better_than_chance():
    def like_chance(seed):
        table = pd.DataFrame({"a": np.random.default_rng(seed).normal(size=600), "outcome": np.arange(600) < 60})
        return "no better than chance" in compare(table, models="logistic", techniques="none", folds=3).verdict

    assert sum(map(like_chance, range(20))) >= 19


def test_with_groups_equal_models_are_rarely_told_apart():
    who, declared = np.repeat(np.arange(400), 8), 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        scores = (random.normal(size=(400, 2)) + 1.5 * (np.arange(400) < 50)[:, None])[who]
        table = pd.DataFrame(scores + random.normal(0, 0.3, scores.shape), columns=["a", "b"])
        said = of_columns(table.assign(who=who, outcome=who < 50), group="who", random_state=seed).verdict
        declared += "is the winner" in said or "test rows favour" in said
    assert declared <= 3


@pytest.mark.parametrize("n_positives", [10, 100])
@pytest.mark.parametrize("measure", ["f1", "mcc"])
def test_equal_models_differ_clearly_in_a_measure_about_one_time_in_twenty(measure, n_positives):
    random, truth = np.random.default_rng(0), np.arange(1_000) < n_positives
    bootstrap, clear = gi.Bootstrap(truth, n_resamples=200), 0
    for _ in range(200):
        shared = random.normal(size=1_000) + 2.5 * truth
        ours, theirs = (bootstrap.measure(shared + random.normal(0, 0.6, 1_000) > 2, measure) for _ in range(2))
        clear += ours.minus(theirs).significant
    assert clear <= 16
    if n_positives == 100:
        assert ours.minus(bootstrap.measure(random.normal(size=1_000) + truth > 2, measure)).low > 0


def test_few_validation_positives_get_a_caution():
    assert "So few validation positives" in compare(TABLE, time="day").verdict
    assert "So few validation positives" not in compare(TABLE).verdict


def test_weights_count_in_training_and_in_every_figure():
    weights = np.where(LARGE["channel"] == "web", 5.0, 1.0)
    c = compare(LARGE.assign(w=weights), sample_weight="w")
    assert "w" not in c.findings.settings["predictors"]
    pd.testing.assert_frame_equal(c.summary, compare(sample_weight=weights).summary)
    test, best = c.predictions[c.predictions["split"] == "test"], c.summary.iloc[0]
    scored = {"y_true": test["truth"], "sample_weight": test["weight"]}
    assert best["average_precision"] == pytest.approx(average_precision_score(y_score=test[best["fit"]], **scored))
    assert best["f1"] == pytest.approx(f1_score(y_pred=test[best["fit"]] >= best["threshold"], **scored))
    assert c.sweep().average_precision == pytest.approx(best["average_precision"])
    assert np.average(test[best["fit"]] - test["truth"], weights=test["weight"]) == pytest.approx(0, abs=0.04)
    assert ", by weight" in c.to_html()
    assert c.explore().threshold == best["threshold"]


def test_the_figures_in_the_verdict_are_those_of_the_recommended_fit():
    differed = 0
    for seed in range(6):
        c = level_with_logistic(seed, ["none"])
        own = c.summary.set_index(["model", "technique"]).loc[c.recommended]
        figures = f"On test rows, {own['fit']} has an average precision of {own['average_precision']:.3f}"
        assert figures in c.verdict
        assert f"At its cutoff of {own['threshold']:.3g} it catches {own['tp']} of" in c.verdict
        assert f"(the runner-up), {c.summary['fit'][0]} " in c.verdict
        if c.recommended != c.winner:
            differed += 1
            assert f"which is recommended. {figures}" in c.verdict
    assert differed


@pytest.mark.parametrize("splits", [{"repeats": 2}, {"folds": 2}, {"folds": 2, "repeats": 3}], ids=str)
def test_with_few_splits_a_floor_has_an_interval_as_wide_as_its_rows_call_for(splits):
    truth = np.arange(1_000) < 200
    for seed in range(4):
        table = pd.DataFrame({"a": np.random.default_rng(seed).normal(size=1_000) + 2 * truth, "outcome": truth})
        c = of_columns(table, min_recall=0.7, objective="precision", random_state=seed, **splits)
        figures = re.search(r"together, where it is (\S+)% \(95% interval (\S+)% to (\S+)%", c.verdict).groups()
        value, low, high = map(float, figures)
        assert value == pytest.approx(100 * c.summary["recall"][0], abs=0.06)
        positives = c.predictions.query("truth")["row"].nunique()
        binomial = 2 * 1.96 * np.sqrt(value * (100 - value) / positives)
        assert high - low == pytest.approx(binomial, rel=0.2)


def test_two_repeats_do_not_take_a_good_model_for_chance():
    truth = np.arange(1_000) < 100
    for seed in range(8):
        table = pd.DataFrame({"a": np.random.default_rng(seed).normal(size=1_000) + 1.5 * truth, "outcome": truth})
        assert "no better than chance" not in of_columns(table, repeats=2, random_state=seed).verdict
