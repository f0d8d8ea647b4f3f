"""The model that is handed over learns from every row."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from tests.classifier.made_up import Spy, claims

TABLE = claims()


def drifting(n_rows, seed, start=0.0):
    """A new way to commit fraud appears in the last fifth of the time."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"when": random.uniform(start, 1, n_rows), "old": random.normal(size=n_rows)})
    table["new"] = 6 * ((table["when"] > 0.8) & (random.random(n_rows) < 0.1))
    return table.assign(fraud=(table["old"] > 1.8) | (table["new"] > 4))


def test_refit_trains_the_recommended_fit_on_every_row_with_the_comparisons_settings():
    table = TABLE.assign(w=1.0 + TABLE.index % 2, claim_id=TABLE.index)
    options = {"costs": gi.Costs(fp=20, fn="amount"), "drop": "amount", "sample_weight": "w"}
    c = gi.compare(table, "outcome", models=[Spy()], techniques=["none", "undersample"], **options)
    Spy.seen.clear()
    model = c.refit(table)
    assert (model.sampler is None) == (c.recommended[1] == "none")
    assert model.feature_names_in_.tolist() == ["age", "channel", "day"]
    assert model.objective == options["costs"]
    Spy.seen.clear()
    c.refit(table, technique="none")
    assert [len(rows) for rows, _, _ in Spy.seen] == [1_200] * 5
    assert set(Spy.seen[0][2]) == {1, 2}


def test_under_time_the_latest_rows_count():
    table, future = drifting(6_000, 0), drifting(3_000, 1, start=0.8)
    c = gi.compare(table, "fraud", models=["boosted_trees"], techniques=["none"], time="when")
    measured, final = (
        gi.sweep(future["fraud"], m.positive_probability(future)) for m in (c.classifier(), c.refit(table))
    )
    assert measured.average_precision < 0.7
    assert final.average_precision > 0.95


@pytest.mark.parametrize("as_name", [True, False])
def test_with_time_each_fold_is_one_period(as_name):
    Spy.seen.clear()
    rows = TABLE[["day"]]
    gi.ImbalancedClassifier(Spy()).fit(rows, TABLE["outcome"], time="day" if as_name else rows["day"].astype(str))
    assert len(Spy.seen) == 5
    for trained, _, _ in Spy.seen[1:-1]:
        days = np.unique(trained[:, 0])
        assert np.diff(days).max() > 20 * np.diff(days).min()


def test_a_comparison_can_be_pickled_and_then_refitted():
    c = pickle.loads(pickle.dumps(gi.compare(TABLE, "outcome", models=["logistic"], techniques=["smote"])))
    assert gi.sweep(TABLE["outcome"], c.refit(TABLE).positive_probability(TABLE)).roc_auc > 0.8


def test_a_vector_of_weights_is_not_applied_to_other_rows():
    c = gi.compare(TABLE, "outcome", models=["logistic"], techniques=["none"], sample_weight=1 + TABLE.index % 2)
    assert c.refit(TABLE).threshold_ > 0
    with pytest.raises(ValueError, match="the same rows in the same order"):
        c.refit(TABLE[::-1])


def test_a_results_file_cannot_be_refitted(tmp_path):
    gi.compare(TABLE, "outcome", models=["logistic"], techniques=["none"]).save(tmp_path / "results")
    with pytest.raises(ValueError, match="holds no models to fit again"):
        gi.load(tmp_path / "results").refit(TABLE)
