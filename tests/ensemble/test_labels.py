"""Settings and errors go by the user's labels and columns, though members know both by position."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi

X, Y = make_classification(400, 5, weights=[0.85], class_sep=0.6, random_state=0)
WORDS = np.array(["fine", "fraud"])


@pytest.mark.parametrize(
    "kind",
    [gi.RUSBoostClassifier, gi.SelfPacedEnsembleClassifier, gi.BalancedBaggingClassifier, gi.EasyEnsembleClassifier],
)
@pytest.mark.parametrize("names", [WORDS, np.array([1, 2])])
def test_a_members_class_weight_names_the_users_labels(kind, names):
    def scores(names):
        tree = DecisionTreeClassifier(max_depth=2, class_weight=dict(zip(names.tolist(), [1, 4], strict=True)))
        return kind(estimator=tree, n_estimators=3, random_state=0).fit(X, names[Y]).predict_proba(X)

    assert_array_equal(scores(names), scores(np.arange(2)))


@pytest.mark.parametrize(
    "options", [{"sampler": gi.SMOTE(k_neighbors=200)}, {"sampling_strategy": {"fraud": 200}}], ids=["k", "count"]
)
def test_an_error_in_a_bag_names_the_users_label(options):
    with pytest.raises(ValueError, match="lass 'fraud'"):
        gi.BalancedBaggingClassifier(**options).fit(X, WORDS[Y])


def test_a_function_gives_the_out_of_bag_score():
    def recall(true, predicted):
        return recall_score(true, predicted, pos_label="fraud")

    forest = gi.BalancedRandomForestClassifier(40, oob_score=recall, random_state=0).fit(X, WORDS[Y])
    assert forest.oob_score_ == recall_score(Y, forest.oob_decision_function_.argmax(axis=1))


@pytest.mark.parametrize("code", ["code", 5])
def test_a_bags_sampler_finds_the_tables_columns_though_members_read_only_some(code):
    table = pd.DataFrame(X).add_prefix("x").assign(code=np.arange(400) % 3 * 10.0)
    model = gi.BalancedBaggingClassifier(sampler=gi.SMOTENC([code]), max_features=3, random_state=0).fit(table, Y)
    assert [member["sampler"].categorical_features_.tolist() for member in model] == [[5]] * 10
    assert [member["classifier"].n_features_in_ for member in model] == [3] * 10
