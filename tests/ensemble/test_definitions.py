import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from gpuimb.backends.cpu import decision_trees
from gpuimb.backends.draws import Draws
from gpuimb.models.balanced.members import fit_member, member_seeds
from gpuimb.models.balanced.methods import self_paced
from gpuimb.models.balanced.training import TrainingRows, Undersampling
from tests.ensemble import reference


def made_up(n_classes, n_rows=600):
    shares = {2: [0.85], 3: [0.7, 0.2]}[n_classes]
    return make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, weights=shares, random_state=1)


TREES = st.builds(
    DecisionTreeClassifier,
    criterion=st.sampled_from(["gini", "entropy"]),
    max_depth=st.sampled_from([None, 1, 3]),
    min_samples_split=st.sampled_from([2, 7]),
    min_samples_leaf=st.sampled_from([1, 3]),
    min_weight_fraction_leaf=st.sampled_from([0, 0.1]),
    min_impurity_decrease=st.sampled_from([0, 0.02]),
)


@given(TREES, st.integers(0, 10_000), st.integers(1, 40), st.integers(2, 4))
def test_every_node_takes_its_best_split_and_every_leaf_has_a_reason(template, seed, n_rows, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [1, 2, 5, 50], (n_rows, 4)).astype(float)
    y = rng.integers(0, n_classes, n_rows)
    weights = rng.uniform(0.1, 3, n_rows)
    fitted = fit_member(template, TrainingRows(X, y, n_classes, weights), seed)
    tree = fitted.tree_
    costs = tree.impurity * tree.weighted_n_node_samples
    for node, rows in enumerate(fitted.decision_path(X).toarray().T.astype(bool)):
        assert tree.n_node_samples[node] == rows.sum()
        assert_allclose(tree.value[node, 0], np.bincount(y[rows], weights[rows], n_classes) / weights[rows].sum())
        assert tree.impurity[node] == pytest.approx(reference.impurity(y[rows], weights[rows], template.criterion))
        best = reference.best_decrease(X[rows], y[rows], weights[rows], template, weights.sum())
        stops = (
            best is None
            or best < template.min_impurity_decrease * weights.sum() - 1e-9
            or len(set(y[rows])) == 1
            or rows.sum() < template.min_samples_split
            or tree.compute_node_depths()[node] - 1 == template.max_depth
        )
        assert (tree.children_left[node] == -1) == stops
        if not stops:
            decrease = costs[node] - costs[tree.children_left[node]] - costs[tree.children_right[node]]
            assert decrease == pytest.approx(best, abs=1e-9)


def test_a_node_tries_a_fair_choice_of_the_features():
    y = np.arange(20) % 2
    data = TrainingRows(y[:, None] * np.ones(4) + np.eye(20, 4) * [0, 2, 2, 2] * (1 - 2 * y[:, None]), y, 2)
    stump = DecisionTreeClassifier(max_features=2, max_depth=1)
    roots = [fit_member(stump, data, seed).tree_.feature[0] for seed in range(400)]
    assert np.mean(np.equal(roots, 0)) == pytest.approx(0.5, abs=0.08)  # The best feature wins whenever it is tried.


@pytest.mark.parametrize("n_classes", [2, 3])
def test_easy_ensemble_is_the_mean_of_scikit_learns_boosters_on_undersamples(n_classes):
    X, y = made_up(n_classes)
    booster = AdaBoostClassifier(n_estimators=8, learning_rate=0.5)
    model = gi.EasyEnsembleClassifier(3, booster, random_state=0).fit(X, y)
    samples = [reference.undersample(y, member["sampler"].random_state) for member in model]
    plain = [clone(booster).fit(X[rows], y[rows]) for rows in samples]
    assert_allclose(model.predict_proba(X), np.mean([one.predict_proba(X) for one in plain], axis=0))
    assert_allclose(
        model.decision_function(X), np.mean([one.decision_function(X) for one in plain], axis=0), atol=1e-12
    )
    assert_allclose(model[0].predict_proba(X), plain[0].predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("balanced_error", [True, False])
def test_rusboost_is_samme_on_undersamples(n_classes, balanced_error):
    X, y = made_up(n_classes)
    model = gi.RUSBoostClassifier(n_estimators=8, learning_rate=0.1, balanced_error=balanced_error, random_state=0).fit(
        X, y
    )
    alphas, votes = reference.rusboost(X, y, [sampler.random_state for sampler in model.samplers_], 0.1, balanced_error)
    assert_allclose(model.estimator_weights_[: len(model)], alphas)
    assert_array_equal(model.predict(X), votes.argmax(axis=1))
    twin = AdaBoostClassifier(n_estimators=1).fit(X, y)
    twin.estimators_, twin.estimator_weights_ = model.estimators_, model.estimator_weights_
    assert_allclose(model.predict_proba(X), twin.predict_proba(X))
    assert_allclose(list(model.staged_decision_function(X)), list(twin.staged_decision_function(X)), atol=1e-12)


@pytest.mark.parametrize(
    "settings", [{"sampling_strategy": "all", "replacement": True}, {"sampling_strategy": {0: 99}}]
)
def test_a_forest_is_the_mean_of_trees_on_its_samplers_rows(settings):
    X, y = made_up(3)
    settings = {"replacement": False} | settings
    model = gi.BalancedRandomForestClassifier(4, max_depth=2, max_features=None, class_weight={2: 3}, **settings)
    weights = np.linspace(1, 2, len(y))
    model.set_params(random_state=0).fit(X, y, weights)
    samples = [reference.undersample(y, sampler.random_state, **settings) for sampler in model.samplers_]
    assert_array_equal(samples, [sampler.sample_indices_ for sampler in model.samplers_])
    tree = DecisionTreeClassifier(max_depth=2, class_weight={0: 1, 1: 1, 2: 3})
    trees = [clone(tree).fit(X[rows], y[rows], weights[rows]) for rows in samples]
    assert_allclose(model.predict_proba(X), np.mean([one.predict_proba(X) for one in trees], axis=0), atol=1e-12)
    assert_allclose(model.feature_importances_, np.mean([one.feature_importances_ for one in trees], axis=0))


def test_out_of_bag_scores_come_from_the_trees_that_did_not_see_a_row():
    X, y = made_up(2)
    model = gi.BalancedRandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    unseen = np.array([~np.isin(np.arange(len(y)), sampler.sample_indices_) for sampler in model.samplers_])
    scores = np.array([tree.predict_proba(X)[:, 1] for tree in model])
    assert_allclose(model.oob_decision_function_[:, 1], np.average(scores, axis=0, weights=unseen))


@pytest.mark.parametrize("sampler", [None, gi.SMOTE()])
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(max_depth=2), LogisticRegression()])
def test_bagging_is_the_mean_of_pipelines_on_its_bags(estimator, sampler):
    X, y = made_up(3)
    model = gi.BalancedBaggingClassifier(estimator, 3, max_features=4, sampler=sampler, random_state=0).fit(X, y)
    bags = zip(model, model.estimators_samples_, model.estimators_features_, strict=True)
    plain = [clone(one).fit(X[rows][:, kept], y[rows]).predict_proba(X[:, kept]) for one, rows, kept in bags]
    assert_allclose(model.predict_proba(X), np.mean(plain, axis=0), atol=1e-9)


def test_self_paced_samples_follow_the_papers_quotas():
    X, y = made_up(2, 3_000)
    majority = np.flatnonzero(y == 0)
    seeds = member_seeds(Draws.seeded(0), 5)
    data = TrainingRows(X, y, 2)
    sampling = Undersampling({0: 100})
    members = self_paced(LogisticRegression(), data, sampling, seeds, 4)
    first = sampling.rows(data, seeds[0])
    models = [LogisticRegression().fit(X[first], y[first])]
    for i, member in enumerate(members, 1):
        hardness = np.mean([model.predict_proba(X[majority])[:, 1] for model in models], axis=0)
        bins, due = reference.self_paced_quotas(hardness, 4, np.tan(i * np.pi / 8), 100)
        drawn = np.bincount(bins[np.isin(majority, member.rows)], minlength=4)
        assert drawn.sum() == len(member.rows) - y.sum() == 100
        assert_allclose(drawn, due, atol=1)
        models.append(member.estimator)


@pytest.mark.parametrize("replacement", [False, True])
def test_self_paced_samples_are_balanced_though_hard_bins_run_out(replacement):
    X, y = made_up(3)
    model = gi.SelfPacedEnsembleClassifier(n_estimators=6, replacement=replacement, random_state=0).fit(X, y)
    for rows in model.estimators_samples_:
        assert set(np.bincount(y[rows])) == {np.bincount(y).min()}
        assert replacement or len(set(rows)) == len(rows)
    assert_allclose(model.predict_proba(X), np.mean([tree.predict_proba(X) for tree in model], axis=0), atol=1e-12)


@pytest.mark.parametrize(("n_classes", "n_trees", "n_rows"), [(2, 64, 40), (3, 7, 900), (2, 3, 5_000)])
def test_counting_votes_gives_the_mean_of_full_grown_trees(n_classes, n_trees, n_rows, monkeypatch):
    monkeypatch.setattr(decision_trees, "_LEAST_VOTING_SPLITS", 1)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    model = gi.BalancedRandomForestClassifier(n_trees, bootstrap=True, max_samples=2 if n_rows == 40 else None)
    model.set_params(random_state=0).fit(X, rng.integers(0, n_classes, n_rows))
    rows = np.vstack([rng.normal(size=(2_100, 3)), model.predictor_.thresholds[:300, None].repeat(3, axis=1)])
    assert_allclose(
        model.predict_proba(rows), np.mean([tree.predict_proba(rows) for tree in model], axis=0), atol=1e-15
    )
    assert model.predictor_._compiled[rows.dtype]._votes is not None
