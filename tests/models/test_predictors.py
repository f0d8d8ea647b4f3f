import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from gpuimb.backends import backend_of, optional, to_host
from gpuimb.backends.threads import thread_limit
from gpuimb.models import batches
from gpuimb.models.predictors import export, margins_from_probabilities, trees
from gpuimb.models.svm import NystroemSVM

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TREES = {
    "tree": DecisionTreeClassifier(random_state=0),
    "one_leaf": DecisionTreeClassifier(min_samples_leaf=400),
    "forest": RandomForestClassifier(7, min_samples_leaf=2, random_state=0),
    "small_forest": RandomForestClassifier(7, max_leaf_nodes=32, random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=6, max_leaf_nodes=32, min_samples_leaf=2),
    "deep_boosting": HistGradientBoostingClassifier(max_iter=4, max_leaf_nodes=33, min_samples_leaf=2),
}
MODELS = TREES | {
    "logistic": LogisticRegression(),
    "naive_bayes": GaussianNB(),
    "network": MLPClassifier((8,), max_iter=5, random_state=0),
    **{f"{name}_network": MLPClassifier((5, 4), name, max_iter=3, random_state=0) for name in ("tanh", "logistic")},
    "no_intercept": LogisticRegression(fit_intercept=False),
    "svc": SVC(gamma=0.3),
    "nystroem": NystroemSVM(random_state=0),
}


def made_up(n_classes, dtype=np.float64, n_rows=500, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows), [1, -1, -2][: n_classes - 1][::-1])
    return X.astype(dtype), y


def plain_margins(logs):
    rivals = [np.delete(logs, code, axis=1).max(axis=1) for code in range(logs.shape[1])]
    margins = logs - np.column_stack(rivals)
    return margins[:, 1:] if logs.shape[1] == 2 else margins


def check_scores(estimator, X, tolerance, given=None):
    """The predictor scores `X` as the estimator scores the same rows, which it is `given` on its own device."""
    predictor = pickle.loads(pickle.dumps(export(estimator)))

    def theirs(method):
        return to_host(getattr(estimator, method)(X if given is None else given)).astype(np.float64)

    def check(ours, expected):
        assert backend_of(ours).name == backend_of(X).name
        assert_allclose(to_host(ours), expected, rtol=tolerance, atol=tolerance, strict=True)

    if hasattr(estimator, "decision_function"):
        check(predictor.decision_function(X), theirs("decision_function"))
        check(predictor.margins(X), theirs("decision_function").reshape(len(X), -1))
    elif hasattr(estimator, "theta_"):
        check(predictor.margins(X), plain_margins(theirs("predict_log_proba")))
    else:
        check(predictor.margins(X), plain_margins(np.log(theirs("predict_proba") + 1e-3)))
    assert hasattr(predictor, "predict_proba") == hasattr(estimator, "predict_proba")
    if hasattr(estimator, "predict_proba"):
        check(predictor.predict_proba(X), theirs("predict_proba"))
        check(predictor.probabilities(X), theirs("predict_proba")[:, -predictor.n_columns :])
    assert predictor.margins(X[:0]).shape == (0, predictor.n_columns)


@pytest.mark.parametrize(("n_classes", "dtype"), [(2, np.float64), (2, np.float32), (4, np.float64)])
@pytest.mark.parametrize("name", MODELS)
def test_a_predictor_scores_as_its_estimator_does(backend, monkeypatch, name, n_classes, dtype):
    monkeypatch.setattr(batches, "_HOST_BATCH_CELLS", 2_000)
    estimator = clone(MODELS[name]).fit(*made_up(n_classes, dtype))
    X, _ = made_up(n_classes, dtype, seed=1)
    check_scores(estimator, backend.asarray(X), 1e-10 if dtype == np.float64 else 2e-5, given=X)


def at_the_thresholds(predictor, dtype):
    """Rows whose values are thresholds, the float32 values nearest them, and the neighbours of both."""
    random = np.random.default_rng(0)
    columns = []
    for feature in range(predictor.n_features):
        exact = np.r_[0, predictor.thresholds[predictor.features == feature]]
        near = [np.nextafter(v, v + way) for v in (exact, exact.astype(np.float32)) for way in (-1, 0, 1)]
        columns.append(random.choice(np.concatenate(near), 4_500))
    return np.column_stack(columns).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", TREES)
def test_trees_give_the_same_bits_on_every_path_and_in_any_company(backend, monkeypatch, name, n_classes, dtype):
    estimator = clone(TREES[name]).fit(*made_up(n_classes))
    predictor = export(estimator)
    X = at_the_thresholds(predictor, dtype)
    method = "decision_function" if hasattr(estimator, "decision_function") else "predict_proba"
    expected = getattr(estimator, method)(X).reshape(len(X), -1)[:, -predictor.n_columns :]
    score = predictor.margins if method == "decision_function" else predictor.probabilities
    if method == "predict_proba":
        assert_array_equal(predictor.margins(X), margins_from_probabilities(estimator.predict_proba(X)))
    for walks in (0, np.inf):
        monkeypatch.setattr(trees, "KERNEL_WALKS", walks)
        monkeypatch.setattr(trees, "KERNEL_WALKS_TO_IMPORT", walks)
        for rows in (slice(None), slice(7, 8), slice(None, None, -13)):
            assert_array_equal(to_host(score(backend.asarray(X)[rows])), expected[rows])


@pytest.mark.parametrize(
    ("leaves", "n_trees", "n_values"),
    [(2, 1, 9), (9, 7, 3), (200, 5, 200), (256, 2, 9_000), (257, 3, 9), (700, 2, 9_000)],
)
def test_trees_of_any_size_score_as_their_library_does_on_any_number_of_threads(leaves, n_trees, n_values):
    rng = np.random.default_rng(leaves)
    X = rng.integers(0, n_values, (45_000, 4)).astype(np.float32) / 2
    forest = RandomForestClassifier(n_trees, max_leaf_nodes=leaves, random_state=0)
    forest.fit(X[:3_000] * 2 // 2, rng.integers(0, 3, 3_000))
    for threads in (1, 3):
        with thread_limit(threads):
            assert_array_equal(export(forest).probabilities(X), forest.predict_proba(X))


def test_trees_are_pickled_without_their_compiled_layout():
    X, y = made_up(2)
    predictor = export(RandomForestClassifier(200, max_depth=2, random_state=0).fit(X, y))
    before = pickle.dumps(predictor)
    expected = predictor.probabilities(np.tile(X, (30, 1)))
    assert pickle.dumps(predictor) == before
    assert_array_equal(pickle.loads(before).probabilities(X[:1]), expected[:1])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("stops_early", [False, True])
def test_xgboost_is_read_from_its_json(backend, n_classes, stops_early):
    xgboost = pytest.importorskip("xgboost")
    estimator = xgboost.XGBClassifier(n_estimators=20, max_leaves=12, max_depth=0, grow_policy="lossguide", n_jobs=1)
    estimator.set_params(learning_rate=0.8, early_stopping_rounds=2 if stops_early else None)
    estimator.fit(*made_up(n_classes), eval_set=[made_up(n_classes, seed=1)], verbose=False)
    X = at_the_thresholds(export(estimator), np.float64)
    check_scores(estimator, backend.asarray(X), 1e-4, given=X)


@pytest.mark.parametrize(
    ("module", "name", "settings", "n_classes"),
    [
        ("linear_model", "LogisticRegression", {}, 3),
        ("naive_bayes", "GaussianNB", {}, 3),
        ("ensemble", "RandomForestClassifier", {"random_state": 0}, 3),
        ("svm", "SVC", {"gamma": 0.3}, 2),
    ],
)
def test_cuml_models_are_exported(emulated_gpu, emulated_cuml, module, name, settings, n_classes):
    X, y = map(emulated_gpu.asarray, made_up(n_classes))
    check_scores(getattr(optional(f"cuml.{module}"), name)(**settings).fit(X, y), X, 1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_margin_is_the_floored_lead_over_the_best_other_class(backend, n_classes):
    probabilities = np.r_[np.eye(n_classes), np.random.default_rng(0).dirichlet(np.ones(n_classes), 20)]
    probabilities[-1] = 1 / n_classes
    found = margins_from_probabilities(backend.asarray(probabilities))
    assert_allclose(to_host(found), plain_margins(np.log(probabilities + 1e-3)), atol=1e-12)


def test_boosted_trees_that_scikit_learn_reads_otherwise_are_refused(monkeypatch):
    estimator = clone(TREES["boosting"]).fit(*made_up(2))
    decide = estimator.decision_function
    monkeypatch.setattr(estimator, "decision_function", lambda X: decide(np.nextafter(X, np.inf)))
    with pytest.raises(RuntimeError, match="cannot read the boosted trees of scikit-learn"):
        export(estimator)
    del estimator._predictors
    with pytest.raises(RuntimeError, match="Upgrade gpuimb"):
        export(estimator)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), SVC(), SVC(kernel="linear", gamma=1)], ids=repr)
def test_other_estimators_are_refused(estimator):
    with pytest.raises(TypeError, match="kept as arrays"):
        export(estimator.fit(*made_up(2)))


def test_rows_of_another_width_or_with_missing_values_are_refused():
    predictor = export(clone(TREES["tree"]).fit(*made_up(2)))
    with pytest.raises(ValueError, match=r"rows of 5 features, but X has shape \(2, 4\)"):
        predictor.margins(np.zeros((2, 4)))
    with pytest.raises(ValueError, match="no missing values"):
        predictor.predict([[0, 1, np.nan, 0, 0]])


@pytest.mark.parametrize(
    ("field", "place", "value", "message"),
    [
        ("children", (0, 0), 0, "point outside"),
        ("children", (0, 0), 10**6, "point outside"),
        ("children", (0, 1), -(2**31), "point outside"),
        ("children", (0, 0), -1, "two parents"),
        ("features", 3, 5, "feature that does not exist"),
        ("features", 3, -1, "feature that does not exist"),
        ("sizes", 0, 2**31 - 1, "disagree in size"),
        ("sizes", 0, -1, "negative size"),
        ("thresholds", 0, np.nan, "hold NaN"),
    ],
)
def test_trees_that_a_kernel_could_not_follow_cannot_be_made(field, place, value, message):
    predictor = export(clone(TREES["forest"]).fit(*made_up(2)))
    spoiled = getattr(predictor, field).copy()
    spoiled[place] = value
    with pytest.raises(ValueError, match=message):
        replace(predictor, **{field: spoiled})


def test_scoring_a_few_rows_imports_neither_scikit_learn_nor_numba():
    predictor = export(clone(TREES["forest"]).fit(*made_up(2)))
    program = (
        "import pickle, sys; pickle.load(sys.stdin.buffer).margins([[0.0] * 5] * 1000);"
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(predictor), check=True)
