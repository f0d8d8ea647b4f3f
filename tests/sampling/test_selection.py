"""The samplers that judge by a classifier, and tuning."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, confusion_matrix, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from gpuimb.neighbors.search import Searcher
from tests.mixed_tables import mixed_table, rare_labels

X, Y = make_classification(400, 5, weights=[0.85], flip_y=0.05, random_state=0)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


def plain_score(scoring, rows_X, rows_y):
    model = TREE.fit(rows_X, rows_y)
    if scoring == "auc":
        return roc_auc_score(Y, model.predict_proba(X)[:, 1])
    matrix = confusion_matrix(Y, model.predict(X))
    cba = (matrix.diagonal() / np.maximum(matrix.sum(0), matrix.sum(1))).mean()
    return cba if scoring == "cba" else accuracy_score(Y, model.predict(X))


def plain_selection(rows_X, rows_y, subset, scoring, search):
    def score(subsets):
        return round(plain_score(scoring, rows_X[np.isin(subset, subsets)], rows_y[np.isin(subset, subsets)]), 12)

    chosen, others = [0], list(range(1, subset.max() + 1))
    while others:
        candidate = others[0] if search == "one_pass" else max(others, key=lambda other: score([*chosen, other]))
        others.remove(candidate)
        if score([*chosen, candidate]) > score(chosen):
            chosen.append(candidate)
        elif search == "best_first":
            break
    return np.flatnonzero(np.isin(subset, chosen))


@pytest.mark.parametrize("search", ["one_pass", "best_first"])
@pytest.mark.parametrize("scoring", ["auc", "cba", "accuracy"])
@pytest.mark.parametrize("kind", [gi.GreedySelection, gi.HybridSMOTE])
def test_selection_follows_its_definition_and_is_scored_on_real_rows(kind, scoring, search):
    result = kind(estimator=TREE, scoring=scoring, search=search, n_subsets=7, random_state=1).resample(X, Y)
    rows_X, rows_y = (X, Y) if kind is gi.GreedySelection else gi.SMOTE(random_state=1).fit_resample(X, Y)
    subset = result.details()["subsets"]["subset"].to_numpy()
    assert np.ptp(np.bincount(subset[rows_y == 1])) <= 1
    np.testing.assert_array_equal(result.X, rows_X[plain_selection(rows_X, rows_y, subset, scoring, search)])


@pytest.mark.parametrize("under", [150, 600], ids=["without replacement", "with replacement"])
def test_hybrid_selects_among_the_rows_that_an_undersampling_step_leaves(under):
    smote = gi.SMOTE(over=200, under=under, random_state=1)
    sampler = gi.HybridSMOTE(smote=smote, estimator=TREE, n_subsets=7, random_state=1)
    result = sampler.resample(X, Y)
    rows_X, rows_y = smote.fit_resample(X, Y)
    chosen = plain_selection(rows_X, rows_y, result.details()["subsets"]["subset"].to_numpy(), "auc", "one_pass")
    assert sorted(result.X.tolist()) == sorted(rows_X[chosen].tolist())
    assert sampler.score_ == pytest.approx(plain_score("auc", rows_X[chosen], rows_y[chosen]))
    assert result.annotated()["resample_weight"].sum() == len(chosen)


def test_selection_keeps_every_class_even_if_nothing_helps():
    y = rare_labels(300, (0.01, 0.004))
    sampler = gi.GreedySelection(estimator=LogisticRegression(), scoring=lambda *_: 0.5, random_state=0)
    assert np.bincount(sampler.fit_resample(mixed_table(300), y)[1]).tolist() == [3, 1, 1]


def test_tuning_finds_nothing_in_noise_where_resampling_first_would():
    noise = np.random.default_rng(0).normal(size=(600, 10))
    tuning = gi.tune_sampler(gi.SMOTE(), KNeighborsClassifier(), noise, rare_labels(600, (0.1,)), amounts=[100, 800])
    assert tuning.table["auc_mean"].between(0.38, 0.62).all()


@pytest.mark.parametrize(("sampler", "searches"), [(gi.SMOTE(over=50), 1), (gi.ADASYN(), 2)])
def test_tuning_searches_once_a_fold_and_prefers_the_smallest_level_amount(sampler, searches, monkeypatch):
    calls, search = [], Searcher.search
    monkeypatch.setattr(Searcher, "search", lambda *arguments: calls.append(1) or search(*arguments))
    tuning = gi.tune_sampler(sampler, GaussianNB(), X, Y, cv=4)
    table, best = tuning.table, tuning.table.loc[tuning.table["auc_mean"].idxmax()]
    assert (len(calls), len(table)) == (4 * searches, 30)
    assert table["level"].equals(table["auc_mean"] >= best["auc_mean"] - best["auc_std"] / 2)
    assert tuning.amount == table["amount"][table["level"]].min()
    assert tuning.k_neighbors == table.loc[table["auc_mean"][table["amount"] == tuning.amount].idxmax(), "k_neighbors"]
    assert tuning.sampler.fit_resample(X, Y)[1].sum() == Y.sum() * (1 + tuning.amount / 100)


def test_tuning_keeps_a_group_in_one_fold():
    """Each customer's rows lie together and share a random label, so only a leak can predict it."""
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(200), 4)
    rows = rng.normal(size=(200, 5))[customer] + rng.normal(0, 0.01, (800, 5))
    arguments = gi.SMOTE(), KNeighborsClassifier(3), rows, rare_labels(200)[customer]
    options = {"amounts": [100], "k_neighbors": [3], "cv": 5}
    names = [f"customer {number}" for number in customer]
    assert gi.tune_sampler(*arguments, **options).table["auc_mean"].item() > 0.95
    assert 0.35 < gi.tune_sampler(*arguments, **options, groups=names).table["auc_mean"].item() < 0.65
    with pytest.raises(ValueError, match="Class 1 has 160 rows in 40 groups, too few for cv=50"):
        gi.tune_sampler(*arguments, cv=50, groups=names)
    with pytest.raises(ValueError, match="groups has 799 values, but there are 800 rows"):
        gi.tune_sampler(*arguments, groups=names[1:])


def test_tuning_takes_any_table_and_repeats_on_any_number_of_threads():
    arguments = gi.SMOTETomek(), DecisionTreeClassifier(), mixed_table(200), rare_labels(200, (0.2, 0.1))
    first, second = (gi.tune_sampler(*arguments, amounts=[0, 200], cv=3, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert first.table.equals(second.table)
    with pytest.raises(ValueError, match="Class 2 has 20 rows, too few for cv=30"):
        gi.tune_sampler(*arguments, cv=30)
