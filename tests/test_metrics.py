import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import metrics as theirs
from imblearn import model_selection
from imblearn.metrics.pairwise import ValueDifferenceMetric
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import gpuimb as gi
from gpuimb import metrics
from gpuimb.backends import to_host

ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 3)), min_size=1, max_size=20)


@given(ROWS, st.sampled_from([None, "micro", "macro", "weighted"]), st.sampled_from([None, [2, 0], [0, 1, 2, 3, 7]]))
def test_weighted_scores_are_those_of_imbalanced_learn_on_repeated_rows(rows, average, labels):
    truth, predicted, weights = zip(*rows, (0, 0, 1), (2, 1, 1), strict=True)

    def scores(module, truth, predicted, **options):
        balanced = module.make_index_balanced_accuracy(alpha=0.3)(module.geometric_mean_score)
        each = (module.sensitivity_score, module.specificity_score, module.geometric_mean_score, balanced)
        found = [score(truth, predicted, average=average, **options) for score in each]
        return np.append(found, module.geometric_mean_score(truth, predicted, correction=0.01, **options))

    with warnings.catch_warnings(action="ignore"):
        expected = scores(theirs, np.repeat(truth, weights), np.repeat(predicted, weights), labels=labels)
        assert_allclose(scores(metrics, truth, predicted, labels=labels, sample_weight=weights), expected, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": 4, "target_names": ["a name that is long", "b", "c"]}, {"labels": [2, 5, 0], "zero_division": 1}],
)
def test_the_report_is_that_of_imbalanced_learn(options):
    given = [0, 1, 2, 2, 2], [0, 0, 2, 2, 1]
    ours, expected = metrics.classification_report_imbalanced, theirs.classification_report_imbalanced
    assert ours(*given, **options) == expected(*given, **options)
    found = ours(*given, **options, output_dict=True)
    assert found == {key: pytest.approx(one) for key, one in expected(*given, **options, output_dict=True).items()}


def test_labels_come_in_any_vector(backend):
    truth, predicted = [0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]
    assert metrics.specificity_score(backend.asarray(truth), backend.asarray(predicted)) == 0.75
    names = np.array(["ok", "fraud"])
    text = pl.Series(names[truth]), pd.Series(names[predicted], dtype="category")
    assert metrics.sensitivity_score(*text, pos_label="fraud") == 0.5
    assert metrics.specificity_score(np.array(truth) == 1, np.array(predicted, float)) == 0.75


def test_the_macro_averaged_error_counts_only_true_classes():
    assert metrics.macro_averaged_mean_absolute_error([1, 1, 3], [1, 2, 5], sample_weight=[3, 1, 1]) == (0.25 + 2) / 2


def test_what_cannot_be_measured_is_said():
    with pytest.warns(UndefinedMetricWarning, match=r"Sensitivity is ill-defined for the classes \[1\]"):
        assert metrics.sensitivity_score([0, 0], [0, 1]) == 0
    for truth, predicted, problem in [
        ([0, 1], [0.2, 0.7], "continuous"),
        ([0, 1], ["0", "1"], "both as text"),
        ([0, 1], [0], "2 labels"),
        ([0, 1], [0, 2], "needs two classes"),
        (["a", "b"], ["a", "b"], "not a valid label"),
    ]:
        with pytest.raises(gi.InputError, match=problem):
            metrics.sensitivity_score(truth, predicted)
    with pytest.raises(TypeError, match="needs a measure of y_pred"):
        metrics.make_index_balanced_accuracy()(roc_auc_score)([0, 1], [0, 1])


@pytest.mark.parametrize(("k", "r"), [(1, 2), (2, 1), (3, 2)])
def test_the_value_difference_is_that_of_imbalanced_learn(k, r, backend):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, [2, 5, 30], (60, 3)), rng.integers(0, 3, 60)
    ours = metrics.pairwise.ValueDifferenceMetric(k=k, r=r).fit(backend.asarray(X), y)
    expected = ValueDifferenceMetric(k=k, r=r).fit(X, y).pairwise(X[:7], X)
    assert_allclose(to_host(ours.pairwise(backend.asarray(X[:7]), pd.DataFrame(X))), expected)
    with pytest.raises(ValueError, match="Column 0 has the code 2"):
        ours.pairwise([[2, 0, 0]])


@pytest.mark.parametrize("pos_label", [None, "a"])
def test_instance_hardness_folds_are_those_of_imbalanced_learn(pos_label):
    X, y = make_classification(103, weights=[0.8], random_state=0)
    y = np.array(["a", "b"])[y]
    ours, expected = (
        module.InstanceHardnessCV(LogisticRegression(), n_splits=3, pos_label=pos_label).split(X, y)
        for module in (gi.model_selection, model_selection)
    )
    for split, other in zip(ours, expected, strict=True):
        assert_array_equal(np.concatenate(split), np.concatenate(other))


def test_make_imbalance_keeps_the_counts_that_are_asked_for():
    table = pd.DataFrame({"row": range(30), "label": list("abc") * 10})
    X, y = gi.datasets.make_imbalance(table, table["label"], sampling_strategy=lambda y, n: {"a": n, "b": 5}, n=2)
    assert y.value_counts().to_dict() == {"c": 10, "b": 5, "a": 2}
    assert X["label"].equals(y)
    with pytest.raises(TypeError, match="must be a dict"):
        gi.datasets.make_imbalance(table, table["label"])
