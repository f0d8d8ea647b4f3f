"""TreeSHAP against the definition of a Shapley value, and against LightGBM's and XGBoost's own."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.models.explanation.fold_explainer import FoldExplainer
from gpuimb.models.explanation.inner_features import InnerFeature, Players
from gpuimb.models.explanation.tree_shap import TreeShap
from gpuimb.models.predictors import BoostedTrees, export


def expectation(trees, row, known):
    """The outputs when only these features are known, and the others go as the training rows went."""
    total = trees.intercepts.copy() if isinstance(trees, BoostedTrees) else np.zeros(trees.n_classes)
    first = 0
    for tree, size in enumerate(trees.sizes):

        def visit(node, first=first, tree=tree):
            if node < 0:
                return trees.leaves[first + tree + ~node], trees.covers[first + tree + ~node]
            (left, n_left), (right, n_right) = map(visit, trees.children[first + node])
            feature = trees.features[first + node]
            if feature in known:
                return right if row[feature] > trees.thresholds[first + node] else left, n_left + n_right
            return (left * n_left + right * n_right) / (n_left + n_right), n_left + n_right

        value = visit(0 if size else -1)[0]
        if isinstance(trees, BoostedTrees):
            total[tree % trees.n_columns] += value[0]
        else:
            total += value / len(trees.sizes)
        first += size
    return total[-trees.n_columns :]


def shapley_values(trees, row, owners):
    n = max(owners) + 1
    subsets = [frozenset(subset) for size in range(n + 1) for subset in combinations(range(n), size)]
    worth = {s: expectation(trees, row, {j for j, owner in enumerate(owners) if owner in s}) for s in subsets}
    gains = [[(worth[s | {i}] - worth[s]) / (n * comb(n - 1, len(s))) for s in subsets if i not in s] for i in range(n)]
    return worth[frozenset()], np.sum(gains, axis=1).T


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("owners", [(0, 1, 2, 3, 4), (0, 1, 0, 2, 1)])
@pytest.mark.parametrize(
    "estimator",
    [ExtraTreesClassifier(2, random_state=0), HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5)],
    ids=["deep forest", "boosted"],
)
def test_the_values_are_those_of_the_definition(estimator, owners, n_classes, backend):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 5))
    y = (2 * X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=300)).astype(int) % n_classes
    trees = export(estimator.fit(X, y))
    players = Players([InnerFeature("", (owner,)) for owner in owners], max(owners) + 1)
    base, contributions = map(to_host, TreeShap(trees, players)(backend.asarray(X)))
    for row in (0, 299):
        expected_base, expected = shapley_values(trees, X[row], owners)
        np.testing.assert_allclose(base[0], expected_base, atol=1e-12)
        np.testing.assert_allclose(contributions[:, row], expected, atol=1e-12)


def test_trees_of_one_leaf_and_leaves_that_no_row_reached():
    trees = BoostedTrees(
        n_features=2,
        n_classes=2,
        sizes=np.array([0, 2], np.int32),
        features=np.array([0, 1], np.int32),
        thresholds=np.zeros(2),
        children=np.array([[-1, 1], [-2, -3]], np.int32),
        leaves=np.array([[5.0], [1], [2], [4]]),
        covers=np.array([9.0, 9, 0, 0]),
        intercepts=np.array([0.5]),
        floored=False,
    )
    X = np.array([[-1.0, 1], [1, -1], [1, 1]])
    found = TreeShap(trees, Players([InnerFeature("a", (0,)), InnerFeature("b", (1,))], 2))(X)
    assert found.base.tolist() == [[6.5]]
    np.testing.assert_allclose(found.outputs, trees.margins(X))


@pytest.fixture(scope="module")
def table():
    """With missing values and categories that matter, and a column that is missing only in new rows."""
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(1500, 12))).add_prefix("x")
    X["shop"] = pd.Categorical.from_codes(random.integers(-1, 40, 1500), [f"s{i}" for i in range(40)])
    X.loc[random.random(1500) < 0.2, "x0"] = np.nan
    risk = X["x0"].fillna(2) + X["x1"] * X["x2"] + X["x3"] + 2 * (X["shop"].cat.codes % 3 == 2)
    y = risk + random.normal(size=1500) > 3
    new = X[:300].copy()
    new.loc[::7, "x3"] = np.nan
    return X, y, new


def as_given(model, rows):
    trained = model.model_
    return trained.ensemble.models[0].preprocessor.transform(trained.read(rows))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_lightgbm_model_gets_lightgbms_own_values(table, frozen):
    lightgbm = pytest.importorskip("lightgbm")
    X, y, new = table
    booster = lightgbm.LGBMClassifier(n_estimators=20, min_child_samples=3, min_data_per_group=5, n_jobs=1, verbose=-1)
    estimator = FrozenEstimator(booster.fit(X, y)) if frozen else booster
    model = gi.ImbalancedClassifier(estimator, calibrate=False).fit(X, y)
    new = new.assign(shop=new["shop"].cat.reorder_categories(new["shop"].cat.categories[::-1]))
    expected = model.estimators_[0].booster_.predict(as_given(model, new), pred_contrib=True)
    np.testing.assert_allclose(model.explain(new), np.roll(expected, 1, axis=1), atol=1e-7)


def test_an_xgboost_model_gets_xgboosts_own_values(table):
    xgboost = pytest.importorskip("xgboost")
    X, y, new = table
    booster = xgboost.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1)
    model = gi.ImbalancedClassifier(booster, calibrate=False).fit(X, y)
    rows = xgboost.DMatrix(as_given(model, new), enable_categorical=True)
    expected = model.estimators_[0].get_booster().predict(rows, pred_contribs=True)
    np.testing.assert_allclose(model.explain(new), np.roll(expected, 1, axis=1), atol=1e-4)


def test_calibration_scales_all_of_a_rows_values_alike(table):
    lightgbm = pytest.importorskip("lightgbm")
    X, y, new = table
    model = gi.ImbalancedClassifier(lightgbm.LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1), cv=0.25).fit(X, y)
    own = model.estimators_[0].predict(as_given(model, new), pred_contrib=True)[:, :-1]
    found = model.explain(new).to_numpy()[:, 1:]
    scales = found.sum(axis=1) / own.sum(axis=1)
    assert (scales > 0).all()
    np.testing.assert_allclose(found, own * scales[:, None], atol=1e-7)


@pytest.mark.parametrize(
    ("settings", "is_sampled"),
    [
        ({}, False),
        ({"boosting_type": "dart"}, False),
        ({"min_child_samples": 1000}, False),
        ({"zero_as_missing": True}, True),
        ({"linear_tree": True}, True),
    ],
    ids=str,
)
def test_lightgbm_of_three_classes_adds_up_under_any_setting(table, settings, is_sampled, monkeypatch):
    lightgbm = pytest.importorskip("lightgbm")
    X, y, new = table
    booster = lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1, **settings)
    model = gi.ImbalancedClassifier(booster, calibrate=False).fit(X, np.where(y, "a", np.where(X["x4"] > 0, "b", "c")))
    if not is_sampled:
        monkeypatch.delattr(FoldExplainer, "_by_sampling")
    found = model.explain(new[:5], label="b")
    np.testing.assert_allclose(found.sum(axis=1), logit(model.predict_proba(new[:5])[:, 1]), atol=1e-9)
    assert (np.sign(found["x4"]) == np.sign(new["x4"][:5])).all() or "min_child_samples" in settings
