import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from tests.classifier.made_up import claims

TABLE = claims(1_000, 0.1)


@pytest.fixture
def file(tmp_path):
    TABLE.assign(claim_id=TABLE.index, w=1 + TABLE.index % 2).to_csv(tmp_path / "claims.csv", index=False, sep=";")
    return tmp_path / "claims.csv"


def test_fit_writes_a_model_that_predict_uses(run, file):
    said = run(
        "fit", file, "--target", "OUTCOME", "--weight", "w", "--cost-fp", 20, "--cost-fn", "amount", "--out", "m"
    )
    model = gi.load("m")
    assert (model.estimator, model.objective, model.pos_label_) == ("auto", gi.Costs(fp=20, fn="amount"), "fraud")
    assert model.feature_names_in_.tolist() == ["amount", "age", "channel", "day"]
    assert model.source_format_["separator"] == ";"
    assert "deciding each row by its own expected cost. That gives a recall of" in said.out
    assert "Set aside as an identifier: 'claim_id'" in said.out
    run("predict", "m", file, "--out", "scored.csv")
    scored = pd.read_csv("scored.csv", sep=";")
    np.testing.assert_allclose(scored["probability"], model.positive_probability(TABLE), rtol=1e-5)
    assert gi.sweep(scored["outcome"], scored["probability"]).roc_auc > 0.85


def test_fit_takes_a_model_a_technique_and_the_columns_to_split_by(run, file):
    flags = ["--model", "Random-Forest", "--technique", "smote", "--k", 3, "--time", "day", "--group", "claim_id"]
    run("fit", file, "--target", "outcome", *flags, "--min-recall", 0.8, "--confidence", 0.9, "--out", "m")
    model = gi.load("m")
    assert (model.estimator, model.min_recall, model.confidence) == ("random_forest", 0.8, 0.9)
    assert "k_neighbors=3" in model.sampler
    assert "day" not in model.feature_names_in_


def test_with_several_labels_fit_predicts_each_unless_one_is_named(run, tmp_path):
    TABLE.assign(outcome=TABLE["outcome"] + np.where(TABLE["age"] > 45, " old", "")).to_csv(tmp_path / "t.csv")
    quick = ["fit", "t.csv", "--target", "outcome", "--model", "logistic", "--out", "m"]
    run(*quick)
    assert len(gi.load("m").classes_) == 4
    run(*quick, "--positive", "fraud")
    assert gi.load("m").classes_.tolist() == ["fraud", "not fraud"]
    assert "Name the one to detect with --positive" in run(*quick, "--min-recall", 0.5, status=1).err


def test_compare_saves_the_recommended_fit_trained_on_every_row_and_says_so(run, file, tmp_path):
    said = run(
        "compare", file, "--target", "outcome", "--models", "logistic,tree", "--techniques", "none", "--out", "o"
    )
    model, results = gi.load("o/model.gpuimb"), gi.load("o/results.gpuimb")
    assert (model.estimator, len(model.estimators_)) == (results.recommended[0], 5)
    sentence = f"trained again on all 1,000 rows, with a cutoff of {model.threshold_:.6g} (any cutoff from"
    assert sentence in said.out.replace("\n", " ")
    assert sentence in (tmp_path / "o" / "report.html").read_text(encoding="utf-8")


def test_a_split_follows_an_identifier_that_is_dropped_and_says_how_to_stop_it(run, tmp_path):
    who = TABLE.index // 5
    TABLE.assign(customer_id=who, outcome=who % 8 == 0).to_csv(tmp_path / "t.csv", index=False)
    quick = ["fit", "t.csv", "--target", "outcome", "--model", "logistic", "--out", "m"]
    assert "To turn that off, use --kind customer_id=ignore" in run(*quick, "--drop", "customer_id").out
    assert "Note" not in run(*quick, "--kind", "customer_id=ignore").out


def test_free_text_reaches_auto_although_it_differs_in_every_row(run, tmp_path):
    words = np.where(TABLE["outcome"] == "fraud", "stolen", "usual")
    memos = pd.DataFrame({"memo": [f"card {word} at till n{i}" for i, word in enumerate(words)]})
    memos.assign(age=TABLE["age"], outcome=TABLE["outcome"]).to_csv(tmp_path / "t.csv", index=False)
    assert "ROC AUC of 1.000" in run("fit", "t.csv", "--target", "outcome", "--out", "m").out
