import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.evaluation import Confusion
from tests.evaluation.reference import DATA, on

TABLE = pd.read_csv(DATA / "multiclass.csv")
TRUTH, SCORES = TABLE["truth"].to_numpy(str), TABLE[list("abcd")].to_numpy(copy=True)
COSTS = np.array([[0, 1, 2, 1], [3, 0, 1, 1], [1, 1, -1, 4], [9, 5, 5, 0]])


def test_aucs_match_proc(backend):
    expected = json.loads((DATA / "multiclass_expected.json").read_text())
    m = gi.multiclass_sweep(TRUTH, backend.asarray(SCORES))
    assert m.device == backend.name
    assert m.table()["roc_auc"].to_dict() == pytest.approx(expected["one_vs_rest"], abs=1e-12)
    means = [expected[name] for name in ("hand_till", "one_vs_rest_macro", "one_vs_rest_weighted")]
    assert [m.hand_till_auc, m.roc_auc, m.weighted_roc_auc] == pytest.approx(means, abs=1e-12)


def test_weights_count_in_every_result(backend):
    weights = np.random.default_rng(0).integers(0, 5, len(TRUTH)) / 3
    m = gi.multiclass_sweep(TRUTH, *on(backend, SCORES), sample_weight=weights)
    pairs = []
    for (column, own), (_, other) in permutations(enumerate("abcd"), 2):
        rows = np.isin(TRUTH, [own, other])
        pairs.append(metrics.roc_auc_score(TRUTH[rows] == own, SCORES[rows, column], sample_weight=weights[rows]))
    assert m.hand_till_auc == pytest.approx(np.mean(pairs), abs=1e-12)
    matrix = metrics.confusion_matrix(TRUTH, m.classes[SCORES.argmax(axis=1)].astype(str), sample_weight=weights)
    np.testing.assert_allclose(m.confusion_matrix(), matrix)
    assert m.cba == pytest.approx(np.mean(matrix.diagonal() / np.maximum(matrix.sum(0), matrix.sum(1))))


def test_decisions_have_the_least_expected_cost_and_the_first_wins_a_tie(backend):
    expected = ((SCORES * 100).round().astype(int) @ COSTS).argmin(axis=1)
    assert to_host(gi.least_cost_classes(*on(backend, SCORES, COSTS))).tolist() == expected.tolist()
    m = gi.multiclass_sweep(TRUTH, backend.asarray(SCORES))
    assert m.decide(COSTS).tolist() == ["abcd"[code] for code in expected]
    assert m.cost(COSTS) == COSTS[np.searchsorted(list("abcd"), TRUTH), expected].sum()
    assert m.cost(pd.DataFrame(COSTS, list("abcd"), list("abcd")).iloc[::-1]) == m.cost(COSTS)


def test_columns_are_matched_to_classes_by_name_or_as_told():
    expected = gi.multiclass_sweep(TRUTH, SCORES).hand_till_auc
    assert gi.multiclass_sweep(TRUTH, TABLE[list("cadb")]).hand_till_auc == pytest.approx(expected)
    assert gi.multiclass_sweep(TRUTH, SCORES[:, [2, 0, 3, 1]], list("cadb")).hand_till_auc == pytest.approx(expected)


def test_cba_passes_over_a_class_that_never_appears():
    assert Confusion.count(np.array([0, 0, 2]), np.array([0, 2, 2]), 3).cba == 0.5


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: gi.multiclass_sweep(TRUTH, SCORES[:, :3]), "3 columns, but the classes"),
        (lambda: gi.multiclass_sweep(TRUTH, SCORES[1:]), "60 rows, but probabilities has 59"),
        (lambda: gi.multiclass_sweep(TRUTH, SCORES, list("abcc")), "each class of y_true once"),
        (lambda: gi.multiclass_sweep(TRUTH, TABLE[list("abcd")].assign(b=np.nan)), "Column 'b' .* is missing"),
        (lambda: gi.multiclass_sweep(TRUTH, SCORES).cost(COSTS[1:]), "4 x 4 matrix"),
        (lambda: gi.least_cost_classes(SCORES - 1, COSTS), "need probabilities"),
    ],
)
def test_bad_input_is_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
