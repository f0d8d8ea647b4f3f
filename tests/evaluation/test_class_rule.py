import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.evaluation.class_rule import ClassGoal, class_measure
from gpuimb.evaluation.cost_matrix import CostMatrix

CLASSES = ["a", "b", "c"]
WITH_REVIEW = [[0, 1, 1, 0.3], [1, 0, 1, 0.3], [9, 9, 0, 0.3]]


def calibrated(n_rows, seed):
    random = np.random.default_rng(seed)
    probabilities = random.dirichlet([5, 1, 0.2], n_rows)
    return (random.random((n_rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


def score(name, truth, predicted, weights=None):
    return class_measure(name, metrics.confusion_matrix(truth, predicted, sample_weight=weights))


def test_measures_match_scikit_learn():
    truth, probabilities = calibrated(500, 0)
    predicted = probabilities.argmax(axis=1)
    assert score("accuracy", truth, predicted) == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert score("macro_f1", truth, predicted) == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert score("balanced_accuracy", truth, predicted) == pytest.approx(
        metrics.balanced_accuracy_score(truth, predicted)
    )


@pytest.mark.parametrize("name", ["balanced_accuracy", "cba", "macro_f1"])
def test_class_weights_come_close_to_the_best_of_a_grid(backend, name):
    truth, probabilities = calibrated(20_000, 1)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(truth))
    rule = ClassGoal.read(name, CLASSES).best(*map(backend.asarray, (truth, probabilities, weights)))

    def value(predicted):
        return class_measure(name, np.bincount(3 * truth + predicted, weights, 9).reshape(3, 3))

    grid = itertools.product([0], np.linspace(0, 3, 13), np.linspace(0, 4, 17))
    best = max(value((probabilities * np.exp(logs)).argmax(axis=1)) for logs in grid)
    found = value(to_host(rule.actions(backend.asarray(probabilities))))
    assert found > best - 0.01
    assert found > value(probabilities.argmax(axis=1)) + 0.05


def test_there_may_be_more_actions_than_classes(backend):
    truth, probabilities = calibrated(300, 2)
    expected = (probabilities @ WITH_REVIEW).argmin(axis=1)
    assert 3 in expected
    assert to_host(gi.least_cost_classes(backend.asarray(probabilities), WITH_REVIEW)).tolist() == expected.tolist()
    swept = gi.multiclass_sweep(np.array(CLASSES)[truth], backend.asarray(probabilities))
    assert swept.decide(WITH_REVIEW).tolist() == [[*CLASSES, "review"][j] for j in expected]
    assert swept.confusion_matrix(WITH_REVIEW).shape == (3, 4)
    assert swept.cost(WITH_REVIEW) == pytest.approx(np.array(WITH_REVIEW)[truth, expected].sum())


def test_a_labelled_matrix_is_matched_by_its_labels():
    table = pd.DataFrame(WITH_REVIEW, index=["1", "2", "3"], columns=["1", "2", "3", "ask"])
    for given in (table.iloc[[2, 0, 1], [3, 1, 0, 2]], table.to_dict("index")):
        matrix = CostMatrix.read(given, [1, 2, 3])
        assert (matrix.values.tolist(), matrix.actions) == (WITH_REVIEW, [1, 2, 3, "ask"])


def test_an_unlabelled_action_that_suits_no_class_best_is_the_review():
    assert CostMatrix.read([[0, 4, 30], [100, 4, 0]], ["ok", "fraud"]).actions == ["ok", "review", "fraud"]


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ("youden", "needs two classes, and there are 3"),
        ([[0, 1], [1, 0]], "3 x 3 matrix"),
        ([[0, 1, np.nan]] * 3, "finite numbers"),
        ([[0, 1]] * 3, "2 columns for 3 classes"),
        ({"a": [0, 1, 1], "b": [1, 0, 1], "d": [1, 1, 0]}, "no row for the class 'c'"),
        ({"a": {"x": 0, "y": 1}, "b": {"x": 1}, "c": {"x": 1, "y": 0}}, "the same actions"),
    ],
)
def test_a_bad_objective_is_refused(objective, message):
    with pytest.raises(gi.InputError, match=message):
        ClassGoal.read(objective, CLASSES)
