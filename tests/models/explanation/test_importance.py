"""Permutation importance, and its intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gpuimb as gi
from gpuimb.evaluation.influence import INFLUENCED_MEASURES
from tests.classifier.made_up import claims, split_off
from tests.mixed_tables import FRAME_TYPES, as_frame

REFERENCES = {
    "average_precision": average_precision_score,
    "roc_auc": roc_auc_score,
    "log_loss": lambda *arguments, **options: -log_loss(*arguments, **options),
}


def draw(n_rows, seed, group_size=1):
    """The last column is useless."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows // group_size, 3))
    y = 2 * X[:, 0] + X[:, 1] + random.logistic(size=len(X)) > 5
    return X.repeat(group_size, axis=0), y.repeat(group_size)


@pytest.fixture(scope="module")
def model():
    return gi.ImbalancedClassifier(cv=0.25, random_state=0).fit(*draw(1000, 0))


def shuffled_by_hand(model, X, y, measure="average_precision", weights=None):
    def measured(rows):
        return REFERENCES[measure](y, model.positive_probability(rows), sample_weight=weights)

    donors = np.random.default_rng(0).permutation(X)
    return np.array([measured(X) - measured(np.where(np.arange(3) == j, donors, X)) for j in range(3)])


@pytest.mark.parametrize("measure", REFERENCES)
def test_an_influence_is_the_measures_slope_in_that_rows_weight(measure):
    random = np.random.default_rng(0)
    scores, weights = random.integers(1, 10, 30) / 10, random.random(30) + 0.5
    y = (random.random(30) < scores).astype(int)
    found = INFLUENCED_MEASURES[measure](np.column_stack([1 - scores, scores]), y, weights)
    nudged = [REFERENCES[measure](y, scores, sample_weight=weights * (1 + step)) for step in 1e-6 * np.eye(30)]
    assert found.value == pytest.approx(REFERENCES[measure](y, scores, sample_weight=weights))
    np.testing.assert_allclose(found.influences, (np.array(nudged) - found.value) / 1e-6, atol=1e-6)


@pytest.mark.parametrize("measure", REFERENCES)
def test_it_is_the_loss_from_shuffling_also_where_rows_are_sampled_and_weighted(model, measure):
    X, y = draw(40_000, 1)
    weights = np.where(y, 3.0, 1)
    weights[:100] = 0
    found = model.importance(X, y, weights, measure=measure, max_rows=8000, alpha=0.001)
    assert found["column"].tolist() == [0, 1, 2]
    repeated = np.repeat(np.arange(len(y)), weights.astype(int))
    expected = shuffled_by_hand(model, X[repeated], y[repeated], measure)
    assert ((found["low"] < expected) & (expected < found["high"])).all()
    assert found["high"][0] - found["low"][0] < 0.35 * expected[0]


@pytest.mark.parametrize(("n_rows", "max_rows", "group_size"), [(1000, 3000, 1), (6000, 1000, 1), (4000, 4000, 4)])
def test_the_intervals_cover(model, n_rows, max_rows, group_size):
    truth = shuffled_by_hand(model, *draw(200_000, 1)) * [1, 1, 0]
    groups = np.arange(n_rows) // group_size
    covered = []
    for seed in range(2, 82):
        found = model.importance(*draw(n_rows, seed, group_size), groups=groups, max_rows=max_rows, random_state=seed)
        found = found.sort_values("column")
        covered.append((found["low"] <= truth) & (truth <= found["high"]))
    assert (np.mean(covered, axis=0) >= 0.88).all()


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
@pytest.mark.parametrize("kind", ["tree", "pipeline"])
def test_every_frame_type_gives_the_same(kind, frame_type):
    steps = (OneHotEncoder(), ["channel"]), (StandardScaler(), ["amount"])
    estimator = make_pipeline(make_column_transformer(*steps), LogisticRegression()) if kind == "pipeline" else kind
    model = gi.ImbalancedClassifier(estimator, cv=0.25, random_state=0).fit(*split_off(claims(800, 0.15)))
    X, y = split_off(claims(800, 0.15, seed=1))
    found = model.importance(as_frame(X[X.columns[::-1]], frame_type), y)
    pd.testing.assert_frame_equal(found, model.importance(X, y))
    assert found.loc[0, "column"] == "amount"
    assert found.loc[0, "low"] > 0
    if kind == "pipeline":
        assert not found.set_index("column").loc[["age", "day"]].any(axis=None)


def test_rows_on_a_gpu_give_the_same(model, gpu, cudf):
    X, y = draw(500, 1)
    expected = model.importance(X, y)
    pd.testing.assert_frame_equal(model.importance(gpu.asarray(X), gpu.asarray(y)), expected)
    pd.testing.assert_frame_equal(model.importance(cudf.from_pandas(pd.DataFrame(X)), cudf.Series(y)), expected)


def test_several_classes_are_averaged():
    X, y = draw(3000, 1)
    y = np.where(y, "a", np.where(X[:, 1] < -1, "b", "c"))
    found = gi.ImbalancedClassifier(random_state=0).fit(X[:1500], y[:1500]).importance(X[1500:], y[1500:])
    assert found.loc[found["low"] > 0, "column"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([True] * 4, {}, "only one"),
        ([True, False, True, False], {"sample_weight": [1, 0, 1, 0]}, "only one"),
        (["yes", "no"] * 2, {}, "the model's classes are"),
        ([True, False], {}, "4 rows, but y has 2"),
        ([True, False] * 2, {"measure": "f1"}, "measure must be"),
        ([True, False] * 2, {"max_rows": 5}, "200 or more"),
    ],
)
def test_bad_input_is_refused(model, labels, options, message):
    with pytest.raises(gi.InputError, match=message):
        model.importance(np.zeros((4, 3)), labels, **options)


def test_labels_weights_and_groups_may_be_named():
    table = gi.make_transactions(1_500, fraud_rate=0.1, random_state=0).drop(columns="transaction_id")
    model = gi.ImbalancedClassifier(random_state=0).fit(table.drop(columns="fraud"), table["fraud"])
    by_vector = model.importance(table, table["fraud"], table["amount"], groups=table["category"])
    assert model.importance(table, "fraud", "amount", groups="category").equals(by_vector)
    with pytest.raises(gi.InputError, match="'label'"):
        model.importance(table, "label")
