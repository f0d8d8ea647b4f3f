import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import gpuimb as gi
from gpuimb.classifier import MODELS
from gpuimb.persistence.archive import Archive
from tests.classifier.made_up import Spy, claims, split_off

io = pytest.importorskip("skops.io")
X, y = split_off(claims(600, 0.1))


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.gpuimb"
    gi.ImbalancedClassifier(random_state=0).fit(X, y).save(path)
    return path


def rewrite(path, **parts):
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist()} | parts
    with zipfile.ZipFile(path, "w") as file:
        for name, data in parts.items():
            file.writestr(name, data)


@pytest.mark.parametrize(("name", "n_rows"), [*((name, 600) for name in MODELS), ("svm", 4_000)])
def test_each_model_comes_back_with_the_same_answers(tmp_path, name, n_rows):
    model = gi.ImbalancedClassifier(name, sampler="weighting", objective=gi.Costs(fp=9, fn="amount"), random_state=0)
    model.fit(*split_off(claims(n_rows, 0.1))).save(tmp_path / "m")
    loaded = gi.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.get_params() == model.get_params()


def test_xgboost_is_saved_in_its_own_format(tmp_path):
    model = gi.ImbalancedClassifier(pytest.importorskip("xgboost").XGBClassifier(n_estimators=5)).fit(X, y)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(gi.load(tmp_path / "m").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("labels", [y == "fraud", (y == "ok") * 7, np.arange(600) % 3], ids=["bool", "int", "three"])
def test_labels_keep_their_type(tmp_path, labels):
    model = gi.ImbalancedClassifier().fit(X, labels)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(gi.load(tmp_path / "m").predict(X), model.predict(X), strict=True)


def test_a_fitted_sampler_and_per_row_costs_stay_out_of_the_file(tmp_path):
    sampler = gi.RandomUnderSampler()
    sampler.fit_resample(X, y)
    gi.ImbalancedClassifier(sampler=sampler, objective=gi.Costs(fp=1, fn=X["amount"])).fit(X, y).save(tmp_path / "m")
    settings = Archive.read(tmp_path / "m").content["settings"]
    assert (settings["sampler"], settings["objective"]) == ("RandomUnderSampler()", "Costs(fp=1, fn=<600 rows>)")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_version_1_file_still_predicts_the_same():
    model = gi.ImbalancedClassifier.load(Path(__file__).parent / "data" / "model-v1.gpuimb")
    expected = json.loads((Path(__file__).parent / "data" / "model-v1.json").read_text())
    rows = pd.DataFrame(expected["rows"]).astype({"day": "datetime64[s]"})
    np.testing.assert_allclose(model.positive_probability(rows), expected["probabilities"], rtol=1e-9)
    assert model.predict(rows).tolist() == expected["predictions"]


def test_column_names_that_json_would_change_are_refused(path):
    with pytest.raises(TypeError, match=r"must be text or numbers, and \('a', 'amount'\) is not"):
        gi.ImbalancedClassifier().fit(pd.concat({"a": X}, axis=1), y).save(path)


def test_what_could_not_be_loaded_is_not_saved_and_the_earlier_file_stays(path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="Spy cannot be saved without pickle"):
        gi.ImbalancedClassifier(Spy()).fit(X, y).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "not a gpuimb file: it is empty"),
        (lambda data: pickle.dumps([1]), "not a gpuimb file: it is not a zip"),
        (lambda data: io.dumps([1]), "not a gpuimb file: it is a zip with no gpuimb.json"),
        (lambda data: data[: len(data) // 2], "damaged or cut short"),
        (lambda data: data[:200] + bytes(20) + data[220:], "damaged or cut short"),
    ],
)
def test_a_foreign_or_damaged_file_is_named_as_such(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"model.gpuimb is {message}"):
        gi.load(path)


def test_a_newer_file_and_the_wrong_kind_are_refused(path):
    with pytest.raises(ValueError, match="holds a model, not the results of a comparison"):
        gi.Comparison.load(path)
    rewrite(path, **{"gpuimb.json": json.dumps({"format_version": 2})})
    with pytest.raises(ValueError, match=r"format version 2, from a newer gpuimb.*Upgrade"):
        gi.load(path)


def test_a_file_that_names_a_function_is_refused(path):
    rewrite(path, estimator0=io.dumps(FunctionTransformer(json.dumps)))
    with pytest.raises(ValueError, match=r"holds json\.dumps, which gpuimb does not trust"):
        gi.load(path)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("tree", lambda e: e.tree_.children_left.put(0, 10**6), "point outside"),
        ("random_forest", lambda e: e.estimators_[3].tree_.children_right.put(0, 0), "point outside"),
        ("random_forest", lambda e: e.estimators_[3].tree_.feature.put(0, 99), "feature that does not exist"),
        ("boosted_trees", lambda e: e._predictors[1][0].nodes["left"].put(0, 10**6), "point outside"),
        ("svm", lambda e: setattr(e, "_dual_coef_", e._dual_coef_[:, :1]), "disagree in size"),
    ],
)
def test_arrays_that_would_be_read_out_of_bounds_are_refused(path, name, spoil, message):
    model = gi.ImbalancedClassifier(name, cv=0.25, random_state=0).fit(X, y)
    model.save(path)
    spoil(model.estimators_[0])
    with pytest.raises(TypeError, match=f"loading would refuse it: .*{message}"):
        model.save(path)
    rewrite(path, estimator0=io.dumps(model.estimators_[0]))
    with pytest.raises(ValueError, match=message):
        gi.load(path)


@pytest.mark.parametrize("threshold", [np.inf, np.float32(0.3), 0.1 + 0.2])
def test_any_cutoff_is_kept_exactly_in_strict_json(tmp_path, threshold):
    model = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    model.threshold_ = threshold
    model.save(tmp_path / "model")
    json.loads(zipfile.ZipFile(tmp_path / "model").read("gpuimb.json"), parse_constant=pytest.fail)
    assert gi.load(tmp_path / "model").threshold_ == float(threshold)
