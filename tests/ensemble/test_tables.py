import pickle
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder

import gpuimb as gi
from gpuimb.backends import backend_of, to_host
from gpuimb.models.balanced.named import METHODS
from tests.mixed_tables import FRAME_TYPES, as_frame

ENSEMBLES = [
    gi.BalancedRandomForestClassifier(12, random_state=0),
    gi.BalancedBaggingClassifier(max_features=0.8, random_state=0),
    gi.EasyEnsembleClassifier(2, AdaBoostClassifier(n_estimators=10), random_state=0),
    gi.RUSBoostClassifier(n_estimators=15, learning_rate=0.3, random_state=0),
    gi.SelfPacedEnsembleClassifier(n_estimators=10, random_state=0),
]
each_ensemble = pytest.mark.parametrize("model", ENSEMBLES, ids=lambda model: type(model).__name__)
TABLE = gi.make_transactions(2_400, fraud_rate=0.1, random_state=0).drop(columns="transaction_id")
LABELS = np.where(TABLE.pop("fraud"), "fraud", "ok")
X, Y = make_classification(400, 6, n_informative=4, weights=[0.85], random_state=0)


@each_ensemble
def test_a_raw_table_gives_one_model_in_any_frame_type_and_on_any_threads(model):
    found = []
    for frame_type, n_jobs in zip(FRAME_TYPES, [1, 2, 3], strict=True):
        own = clone(model).set_params(**{"n_jobs": n_jobs} if hasattr(model, "n_jobs") else {})
        own.fit(as_frame(TABLE[::2], frame_type), LABELS[::2])
        found.append(pickle.loads(pickle.dumps(own)).predict_proba(as_frame(TABLE[1::2].iloc[:, ::-1], frame_type)))
    assert_array_equal(found[1:], found[:-1])
    assert roc_auc_score(LABELS[1::2], found[0][:, 1]) > 0.68
    assert set(own.predict(TABLE)) == {"fraud", "ok"}


@each_ensemble
def test_device_rows_are_scored_on_the_device(model, gpu):
    rows = np.where(X > 2, np.nan, X)
    fitted = clone(model).fit(gpu.asarray(rows), gpu.asarray(Y))
    assert backend_of(fitted.predict(gpu.asarray(X))).name == "gpu"
    assert_allclose(to_host(fitted.predict_proba(gpu.asarray(rows))), clone(model).fit(rows, Y).predict_proba(rows))


def test_a_cudf_frame_gives_the_model_of_its_pandas_twin(cudf):
    table = TABLE[["amount", "distance_km", "category", "abroad"]]
    found = clone(ENSEMBLES[0]).fit(cudf.from_pandas(table), LABELS).predict_proba(cudf.from_pandas(table))
    assert_allclose(to_host(found), clone(ENSEMBLES[0]).fit(table, LABELS).predict_proba(table))


@each_ensemble
@pytest.mark.parametrize("n_empty", [0, 80])
def test_sparse_rows_score_as_dense_ones_do(model, n_empty):
    rows = sparse.csr_array(np.pad(np.maximum(X, 0), ((0, 0), (0, n_empty))))
    fitted = clone(model).fit(rows, Y)
    frame = pd.DataFrame(rows.toarray()).astype(pd.SparseDtype(float, 0))
    for same in (rows.toarray(), rows.tocoo(), frame):
        assert_allclose(fitted.predict_proba(same), fitted.predict_proba(rows), atol=1e-12)
    assert roc_auc_score(Y, fitted.predict_proba(rows)[:, 1]) > 0.7


def test_a_frame_may_mix_sparse_and_dense_columns():
    dense = pd.get_dummies(TABLE, columns=["category"])
    mixed = pd.get_dummies(TABLE, columns=["category"], sparse=True)
    found = [clone(ENSEMBLES[0]).fit(table, LABELS).predict_proba(table) for table in (dense, mixed)]
    assert_array_equal(*found)
    numbers = ["category_fuel", "amount", "category_travel", "abroad"]
    model = clone(ENSEMBLES[0]).fit(mixed[numbers], LABELS)
    assert_allclose(model.predict_proba(mixed[numbers[::-1]]), model.predict_proba(dense))


def test_a_balanced_error_keeps_rusboost_going_on_a_very_rare_class():
    rows, y = make_classification(4_000, 6, n_informative=4, weights=[0.99], flip_y=0, random_state=0)
    plain = gi.RUSBoostClassifier(balanced_error=False, random_state=0).fit(rows, y)
    balanced = gi.RUSBoostClassifier(random_state=0).fit(rows, y)
    assert len(plain) < len(balanced)
    assert roc_auc_score(y, balanced.decision_function(rows)) > roc_auc_score(y, plain.decision_function(rows))


@pytest.mark.parametrize("name", METHODS)
def test_a_named_ensemble_takes_sparse_rows(name):
    rows = sparse.csr_array(np.maximum(X, 0))
    model = gi.ImbalancedClassifier(name, cv=0.25, random_state=0).fit(rows, Y)
    assert roc_auc_score(Y, model.positive_probability(rows)) > 0.8


def test_a_very_wide_sparse_matrix_is_fitted():
    y = np.arange(30_000) % 100 == 0
    rows = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), np.where(y, 399_999, np.arange(len(y))))))
    assert gi.BalancedBaggingClassifier(n_estimators=2, random_state=0).fit(rows, y).score(rows, y) == 1


def test_trees_learn_from_a_missing_value_and_take_a_new_one_as_usual():
    rows = np.column_stack([np.where(Y, np.nan, X[:, 0]), X[:, 1]])
    assert gi.RUSBoostClassifier(random_state=0).fit(rows, Y).score(rows, Y) == 1
    extremes = np.arange(400.0)[:, None]
    model = gi.BalancedRandomForestClassifier(5, random_state=0).fit(extremes, abs(extremes[:, 0] - 200) > 180)
    assert model.predict([[0], [np.nan], [399]]).tolist() == [True, False, True]


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=5),
        gi.make_pipeline(
            make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["category", "channel"])),
            LogisticRegression(),
        ),
    ],
)
def test_other_members_get_a_raw_table_as_they_take_it(estimator):
    model = gi.BalancedBaggingClassifier(estimator, 2, sampling_strategy={"ok": 300}, random_state=0).fit(TABLE, LABELS)
    assert roc_auc_score(LABELS, model.predict_proba(TABLE)[:, 1]) > 0.68


@each_ensemble
def test_the_classifier_saves_it_as_arrays_that_score_as_it_does(model, tmp_path):
    fitted = gi.ImbalancedClassifier(model, cv=0.25, random_state=0).fit(TABLE, LABELS)
    fold = fitted.model_.ensemble.models[0]
    rows = fold.preprocessor.transform(fitted.model_.read(TABLE))
    assert_array_equal(fold.predictor.margins(rows)[:, 0] > 1e-9, fold.estimator.predict_proba(rows)[:, 0] > 0.5 + 1e-9)
    assert fold.predictor.covers is not None  # Explanations are exact only with these.
    fitted.save(tmp_path / "model")
    assert not [name for name in ZipFile(tmp_path / "model").namelist() if name.endswith(".skops")]
    assert_array_equal(
        gi.ImbalancedClassifier.load(tmp_path / "model").predict_proba(TABLE), fitted.predict_proba(TABLE)
    )


@pytest.mark.parametrize(
    "model",
    [
        gi.make_pipeline(make_column_transformer((OneHotEncoder(), ["category", "channel"])), ENSEMBLES[3]),
        gi.make_pipeline(gi.RandomUnderSampler(sampling_strategy=0.5), ENSEMBLES[0]),
        gi.BalancedBaggingClassifier(KNeighborsClassifier(), 2, max_features=0.5, sampler=gi.SMOTE()),
    ],
)
def test_within_a_pipeline_or_with_other_members_it_is_saved_too(model, tmp_path):
    fitted = gi.ImbalancedClassifier(model, cv=0.25, random_state=0).fit(TABLE, LABELS)
    fitted.save(tmp_path / "model")
    assert_array_equal(
        gi.ImbalancedClassifier.load(tmp_path / "model").predict_proba(TABLE), fitted.predict_proba(TABLE)
    )


@pytest.mark.parametrize("model", ENSEMBLES[:3], ids=lambda model: type(model).__name__)
def test_a_warm_start_gives_the_members_of_a_fresh_fit(model):
    grown = clone(model).set_params(n_estimators=1, warm_start=True).fit(X, Y).set_params(n_estimators=3).fit(X, Y)
    assert_array_equal(grown.predict_proba(X), clone(model).set_params(n_estimators=3).fit(X, Y).predict_proba(X))


@each_ensemble
def test_one_rare_row_and_useless_columns_still_give_a_model(model):
    assert_allclose(clone(model).fit(np.ones((50, 2)), np.arange(50) == 7).predict_proba([[1, 1]]).sum(), 1)


@pytest.mark.parametrize(
    ("model", "rows", "weights", "problem"),
    [
        (gi.BalancedRandomForestClassifier(max_depth=0), X, None, "max_depth"),
        (gi.BalancedRandomForestClassifier(oob_score=True, replacement=False), X, None, "oob_score needs"),
        (gi.BalancedRandomForestClassifier(), X * [1, 1e60, 1, 1, 1, 1], None, "Column 1 .* too large for trees"),
        (gi.BalancedBaggingClassifier(max_samples=1), X, None, "only one class in a bag"),
        (gi.BalancedBaggingClassifier(max_features=7), X, None, "at most the 6"),
        (gi.BalancedBaggingClassifier(KNeighborsClassifier()), X, np.ones(400), "takes no sample_weight"),
        (gi.EasyEnsembleClassifier(sampling_strategy={0: 999}), X, None, "asks for 999 rows"),
        (gi.BalancedRandomForestClassifier(sampling_strategy={0: 0, 1: 0}), X, None, "no rows to learn from"),
        (gi.RUSBoostClassifier(learning_rate=0), X, None, "learning_rate"),
        (gi.SelfPacedEnsembleClassifier(), np.where(X > 2, np.inf, X), None, "inf"),
    ],
)
def test_bad_input_names_its_cause(model, rows, weights, problem):
    with pytest.raises(ValueError, match=problem):
        model.fit(rows, Y, weights)
