"""The estimators of format version 1, read as data."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from gpuimb.models.predictors import BoostedTrees, Predictor, export
from gpuimb.persistence.estimators import load_version_1
from tests.models.test_predictors import MODELS, made_up

skops = pytest.importorskip("skops.io")
from tests.persistence.test_estimators import edited  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
DATA = Path(__file__).parent / "data" / "v1"
X, y = made_up(3, n_rows=200)


def as_version_1(estimator, version=sklearn.__version__):
    data = edited(skops.dumps(estimator), "gpuimb.models.svm", "gpuimb.modelling.svm")
    return edited(data, f'\\"{sklearn.__version__}\\"', f'\\"{version}\\"')


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_built_in_model_becomes_the_predictor_that_it_exports(name, n_classes):
    fitted = clone(MODELS[name]).fit(*made_up(n_classes, n_rows=200))
    loaded = load_version_1("skops", as_version_1(fitted), 5, built_in=True)
    assert_array_equal(loaded.margins(X), export(fitted).margins(X))


def test_saved_files_become_predictors_without_scikit_learn_or_skops():
    paths = [str(path) for path in DATA.rglob("*-sklearn-*.gpuimb") if not path.name.startswith("own_")]
    assert len(paths) == 11
    program = (
        "import sys, zipfile; sys.modules.update(sklearn=None, skops=None)\n"
        "from gpuimb.persistence.estimators import load_version_1\n"
        "for path in sys.argv[1:]: load_version_1('skops', zipfile.ZipFile(path).read('estimator0'), None, True)"
    )
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program, *paths], check=True)


@pytest.mark.parametrize("estimator", [ExtraTreesClassifier(3), SVC(gamma="auto")], ids=repr)
def test_a_users_estimator_is_converted_only_if_another_scikit_learn_saved_it(estimator):
    fitted = estimator.fit(X, y)
    assert type(load_version_1("skops", as_version_1(fitted), 5, built_in=False)) is type(fitted)
    converted = load_version_1("skops", as_version_1(fitted, "1.5.9"), 5, built_in=False)
    assert isinstance(converted, Predictor)
    method = "predict_proba" if hasattr(fitted, "predict_proba") else "decision_function"
    assert_allclose(getattr(converted, method)(X), getattr(fitted, method)(X), atol=1e-12)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(kernel="poly"),
        SVC(decision_function_shape="ovo"),
        HistGradientBoostingClassifier(max_iter=2, categorical_features=[4]),
    ],
    ids=repr,
)
def test_a_users_estimator_that_arrays_would_score_otherwise_stays_itself(estimator):
    rows = np.column_stack([X[:, :4], np.zeros(len(X))])
    fitted = estimator.fit(rows, y)
    with pytest.warns(UserWarning, match=r"saved with scikit-learn 1\.5\.9") as caught:
        loaded = load_version_1("skops", as_version_1(fitted, "1.5.9"), 5, built_in=False)
    assert len(caught) == 1
    assert_array_equal(loaded.decision_function(rows), fitted.decision_function(rows))


@pytest.mark.skipif(sklearn.__version__ == "1.6.1", reason="needs another version than the file's")
def test_a_users_pipeline_from_another_scikit_learn_loads_with_one_warning():
    data = zipfile.ZipFile(DATA / "three_classes" / "own_pipeline-sklearn-1.6.1.gpuimb").read("estimator0")
    with pytest.warns(UserWarning, match=rf"scikit-learn 1\.6\.1, .* scikit-learn {sklearn.__version__}") as caught:
        assert isinstance(load_version_1("skops", data, None, built_in=False), Pipeline)
    assert len(caught) == 1


def test_xgboost_becomes_arrays_if_it_is_built_in():
    xgboost = pytest.importorskip("xgboost")
    fitted = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, y)
    data = bytes(fitted.get_booster().save_raw("json"))
    for built_in, kind in ((True, BoostedTrees), (False, xgboost.XGBClassifier)):
        loaded = load_version_1("xgboost", data, 5, built_in)
        assert type(loaded) is kind
        assert_allclose(loaded.predict_proba(X), fitted.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("tree", lambda e: e.tree_.children_left.put(0, 10**6), "point outside"),
        ("forest", lambda e: e.estimators_[3].tree_.children_right.put(0, 0), "point outside"),
        ("forest", lambda e: e.estimators_[3].tree_.feature.put(0, 99), "feature that does not exist"),
        ("boosting", lambda e: e._predictors[1][0].nodes["left"].put(0, 10**6), "point outside"),
        ("logistic", lambda e: setattr(e, "coef_", e.coef_[:, :4]), "takes 4 features"),
        ("svc", lambda e: setattr(e, "intercept_", e.intercept_[:1]), "disagree in size"),
        ("svc", lambda e: delattr(e, "dual_coef_"), "cannot be read"),
        ("svc", lambda e: vars(e).update(kernel=json.dumps), r"holds json\.dumps, which gpuimb does not trust"),
    ],
)
def test_a_damaged_estimator_is_refused(name, spoil, message):
    fitted = clone(MODELS[name]).fit(X, y)
    spoil(fitted)
    with pytest.raises(ValueError, match=message):
        load_version_1("skops", as_version_1(fitted, "1.5.9"), 5, built_in=True)
