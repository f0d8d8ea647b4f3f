"""`gpuimb predict --reasons`."""

import subprocess
import sys

import pandas as pd
import pytest

import gpuimb as gi
from tests.classifier.made_up import claims, split_off
from tests.cli.test_predict import use_small_chunks
from tests.mixed_tables import cells

X, y = split_off(claims(600, rate=0.15))
X = X.assign(channel=X["channel"].replace({"web": 'web, "new"'})).rename(columns={"amount": "=amount"})
REASONS = ["reason_1", "reason_2"]


@pytest.fixture
def model(run):
    fitted = gi.ImbalancedClassifier(random_state=0).fit(X, y)
    fitted.save("model.gpuimb")
    X[:40].to_csv("new.csv", index=False)
    return fitted


def test_a_file_in_chunks_gets_the_words_that_python_gives(run, model, monkeypatch):
    use_small_chunks(monkeypatch)
    run("predict", "model.gpuimb", "new.csv", "--out", "scored.parquet", "--reasons", 2)
    scored = pd.read_parquet("scored.parquet")
    assert list(scored.columns[-4:]) == ["probability", "prediction", *REASONS]
    assert cells(scored[REASONS]) == cells(model.reasons(X[:40], 2))


def test_a_reason_stays_text_in_a_spreadsheet(run, model):
    run("predict", "model.gpuimb", "new.csv", "--out", "scored.csv", "--reasons", 2, "--prefix", "m_")
    expected = model.reasons(X[:40], 2).replace("^=", "'=", regex=True).add_prefix("m_")
    assert expected["m_reason_1"].str.startswith("'=amount is ").any()
    assert cells(pd.read_csv("scored.csv")[expected.columns]) == cells(expected)


def test_a_negative_count_is_refused(run, model):
    outcome = run("predict", "model.gpuimb", "new.csv", "--out", "scored.csv", "--reasons", -1, status=1)
    assert "--reasons must be a whole number" in outcome.err


def test_nothing_of_explanations_is_imported_without_the_flag(model):
    script = (
        "import sys; from gpuimb.cli import main; assert not main('predict model.gpuimb new.csv --out s.csv'.split()); "
        "assert 'gpuimb.models.explanation' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
