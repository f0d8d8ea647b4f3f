import json
import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from gpuimb.classifier import MODELS
from gpuimb.persistence.archive import Archive
from tests.classifier.made_up import Spy, claims, split_off

io = pytest.importorskip("skops.io")
DATA = Path(__file__).parent / "data"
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


def test_a_version_1_file_still_predicts_the_same():
    model = gi.ImbalancedClassifier.load(DATA / "v1" / "model-v1.gpuimb")
    expected = json.loads((DATA / "v1" / "model-v1.json").read_text())
    rows = pd.DataFrame(expected["rows"]).astype({"day": "datetime64[s]"})
    np.testing.assert_allclose(model.positive_probability(rows), expected["probabilities"], rtol=1e-6)
    assert model.predict(rows).tolist() == expected["predictions"]


@pytest.mark.parametrize("file", sorted(DATA.glob("v*/**/*-sklearn-*.gpuimb")), ids=lambda f: str(f.relative_to(DATA)))
def test_a_file_of_any_release_scores_as_it_did_and_can_be_saved_again(file, tmp_path):
    rows, expected = pd.read_parquet(DATA / "v1" / "rows.parquet"), pd.read_csv(file.with_name("probabilities.csv"))
    # A user's own pipeline depends on scikit-learn's version, and says so.
    with warnings.catch_warnings(
        action="ignore" if file.name.startswith("own_pipeline") else "error", category=UserWarning
    ):
        model = gi.load(file)
    if model.threshold_ is None:
        found, expected = model.predict_proba(rows), expected[[f"{file.name}:{label}" for label in model.classes_]]
    else:
        found, expected = model.positive_probability(rows), expected[file.name]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    model.save(tmp_path / "again")
    np.testing.assert_array_equal(gi.load(tmp_path / "again").predict_proba(rows), model.predict_proba(rows))


def test_a_version_2_file_with_every_optional_field_decides_explains_and_checks_as_it_did():
    model = gi.load(DATA / "v2" / "decisions.gpuimb")
    rows = pd.read_csv(DATA / "v2" / "decisions.csv", parse_dates=["time"])
    np.testing.assert_allclose(model.positive_probability(rows), rows["probability"], atol=1e-9)
    np.testing.assert_allclose(model.explain(rows)["amount"], rows["contribution"], atol=1e-9)
    assert model.decide(rows)["action"].tolist() == rows["action"].tolist()
    assert not model.check(rows, "fraud").needs_action
    assert model.check(rows.assign(amount=0.0)).drift.query("drifted")["column"].tolist() == ["amount"]


def test_an_estimator_that_gains_a_decision_function_scores_as_it_did(path, monkeypatch):
    model = gi.ImbalancedClassifier(DecisionTreeClassifier(max_depth=3), random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    model.save(path)
    monkeypatch.setattr(DecisionTreeClassifier, "decision_function", lambda _, rows: np.ones(len(rows)), raising=False)
    gi.load(path).save(path)
    np.testing.assert_array_equal(gi.load(path).predict_proba(X), expected)


def test_an_estimator_that_has_lost_its_decision_function_is_refused(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(DecisionTreeClassifier, "decision_function", DecisionTreeClassifier.predict_proba, raising=False)
        gi.ImbalancedClassifier(DecisionTreeClassifier(max_depth=3), random_state=0).fit(X, y).save(path)
    with pytest.raises(ImportError, match="calibrated on DecisionTreeClassifier's decision_function"):
        gi.load(path).predict_proba(X)


@pytest.mark.parametrize("name", MODELS)
def test_a_built_in_model_is_plain_arrays_that_name_no_library(path, name):
    gi.ImbalancedClassifier(name, random_state=0).fit(X, y).save(path)
    archive = Archive.read(path)
    assert {Path(part).suffix for part in archive.parts} == {".json", ".npy"}
    assert "sklearn" not in json.dumps(archive.content)


def test_how_the_file_was_read_survives_saving_again(path):
    table = X.copy()
    table.attrs["source_format"] = {"missing": ["-999"], "separator": ";"}
    gi.ImbalancedClassifier().fit(table, y).save(path)
    gi.load(path).save(path)
    assert gi.load(path).source_format_ == table.attrs["source_format"]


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
    rewrite(path, **{"gpuimb.json": json.dumps({"format_version": 3})})
    with pytest.raises(ValueError, match=r"format version 3, from a newer gpuimb.*Upgrade"):
        gi.load(path)


def test_a_part_that_does_not_fit_the_model_is_damage(path):
    part = next(name for name in Archive.read(path).parts if name.endswith(".npy"))
    rewrite(path, **{part: b"not an array"})
    with pytest.raises(ValueError, match=r"model\.gpuimb is damaged"):
        gi.load(path)


@pytest.mark.parametrize("threshold", [np.inf, np.float32(0.3), 0.1 + 0.2])
def test_any_cutoff_is_kept_exactly_in_strict_json(tmp_path, threshold):
    model = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    model.threshold_ = threshold
    model.save(tmp_path / "model")
    json.loads(zipfile.ZipFile(tmp_path / "model").read("gpuimb.json"), parse_constant=pytest.fail)
    assert gi.load(tmp_path / "model").threshold_ == float(threshold)
