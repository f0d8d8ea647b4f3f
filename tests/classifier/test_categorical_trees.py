"""From scikit-learn 1.10 a tree may split on a set of categories, which no threshold can stand for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi

if "categorical_features" not in DecisionTreeClassifier().get_params():
    pytest.skip("needs scikit-learn 1.10", allow_module_level=True)

RANDOM = np.random.default_rng(0)
SHOP = RANDOM.integers(12, size=1_500)
Y = SHOP % 4 == 1
X = pd.DataFrame({"shop": SHOP, "noise": RANDOM.normal(size=len(SHOP))})
NAMED = X.assign(shop=X["shop"].map("shop {}".format))
each_setting = pytest.mark.parametrize(("rows", "setting"), [(X, [0]), (NAMED, [0]), (NAMED, "from_dtype")])


@each_setting
@pytest.mark.parametrize("ensemble", [gi.BalancedBaggingClassifier, gi.RUSBoostClassifier])
def test_an_ensemble_keeps_its_members_sets_of_categories(ensemble, rows, setting, tmp_path):
    stump = DecisionTreeClassifier(max_depth=1, categorical_features=setting)
    model = ensemble(stump, n_estimators=1, random_state=0).fit(rows, Y)
    assert (model.predict(rows) == Y).all()
    gi.ImbalancedClassifier(model, random_state=0).fit(rows, Y).save(tmp_path / "model")
    assert (gi.load(tmp_path / "model").predict(rows) == Y).all()


@each_setting
def test_a_forest_is_explained_by_the_column_that_it_splits_on(rows, setting):
    forest = RandomForestClassifier(5, max_depth=1, max_features=None, categorical_features=setting, random_state=0)
    model = gi.ImbalancedClassifier(forest, random_state=0).fit(rows, Y)
    assert (model.predict(rows) == Y).all()
    found = model.explain(rows[:40])
    assert_allclose(found["base"] + found["shop"], logit(model.positive_probability(rows[:40])), atol=1e-6)
