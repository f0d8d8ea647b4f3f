import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import gpuimb as gi
from gpuimb.persistence.archive import Archive
from tests.classifier.made_up import claims

VERSION_1 = Path(__file__).parent / "data" / "results-v1.gpuimb"


@pytest.fixture(scope="module")
def c():
    models = {"=1+1": "logistic", "<b>near</b>": KNeighborsClassifier()}
    return gi.compare(claims(), "outcome", models=models, techniques=["none", "weighting"], costs=gi.Costs(fp=1, fn=9))


def test_a_results_file_gives_back_every_finding(c, tmp_path):
    c.save(tmp_path / "r")
    loaded = gi.load(tmp_path / "r")
    for name, value in vars(c.findings).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded.findings, name), value, check_exact=True)
        else:
            assert getattr(loaded.findings, name) == value
    assert repr(loaded) == repr(c)
    assert {Path(name).suffix for name in zipfile.ZipFile(tmp_path / "r").namelist()} == {".json", ".parquet"}
    with pytest.raises(ValueError, match="holds no models"):
        loaded.classifier()


def test_a_version_1_file_still_loads():
    old = gi.load(VERSION_1)
    assert (len(old.summary), len(old.predictions), old.findings.positive) == (4, 400, "fraud")
    assert old.sweep().average_precision == pytest.approx(old.summary["average_precision"][0])
    assert old.findings.verdict[0] in repr(old).replace("\n", " ")


def test_a_version_2_file_still_loads():
    old = gi.load(VERSION_1.with_name("results-v2.gpuimb"))
    assert (len(old.summary), len(old.predictions), old.recommended) == (4, 1000, ("logistic", "none"))
    assert old.summary.loc[0, ["cost", "tp", "fp", "fn", "tn"]].tolist() == [405, 11, 61, 1, 127]
    assert old.sweep().average_precision == pytest.approx(0.422156, abs=1e-6)
    assert "logistic + none is recommended" in old.verdict


def test_a_results_file_with_a_part_amiss_is_called_damaged(tmp_path):
    archive = Archive.read(VERSION_1)
    parts = {name: archive.parts["summary.parquet"] for name in archive.parts if name.endswith(".parquet")}
    archive._replace(parts=parts).write(tmp_path / "r")
    with pytest.raises(ValueError, match=r"is damaged.*lack the columns"):
        gi.load(tmp_path / "r")


def test_a_formula_in_a_name_stays_text_in_the_csv(c, tmp_path):
    c.to_csv(tmp_path / "summary.csv")
    written = pd.read_csv(tmp_path / "summary.csv")
    assert set(written["model"]) == {"'=1+1", "<b>near</b>"}
    assert written["roc_auc"].tolist() == pytest.approx(c.summary["roc_auc"].tolist(), nan_ok=True)


def test_one_name_picks_its_best_fit(c):
    assert c.classifier("<b>near</b>").sampler is None
    with pytest.raises(ValueError, match=r"The technique 'smote' was not compared\. These were: none, weighting"):
        c.sweep(technique="smote")


def test_the_page_the_charts_and_the_explorer_come_from_the_findings(c, tmp_path):
    pytest.importorskip("altair")
    page = c.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page
    assert "<b>near</b>" not in page
    assert c._repr_html_().startswith("<iframe")
    assert "=1+1" in c.chart("roc").to_json()
    assert c.explore().threshold == c.summary["threshold"][0]
    assert "logistic" in gi.load(VERSION_1).to_html()
