import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuimb as gi
from gpuimb.cli import main, scoring
from gpuimb.io import delimited, parquet
from gpuimb.models.fold_model import FoldModel

N_ROWS = 40
USUAL = {"amount": "12", "day": "2024-02-03", "paid": "2024-02-03", "shop": "a", "note": "7"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 400), "D")
    X = pd.DataFrame({"amount": rng.uniform(0, 2_000, 400), "day": days, "paid": days[::-1]})
    X["shop"] = rng.choice(["a", "b", "NA"], 400)
    y = np.where(X["amount"] / 2_000 + days.month / 12 + rng.random(400) > 2, "=yes", "no")
    path = tmp_path_factory.mktemp("model") / "model.gpuimb"
    gi.ImbalancedClassifier("boosted_trees", random_state=0).fit(X, y).save(path)
    return path


def use_small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 250)
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 9)


def table_of(changes):
    """Each change is a column's usual cell, and its cells in some rows."""
    table = pd.DataFrame({name: [cell] * N_ROWS for name, cell in USUAL.items()})
    for name, (usual, cells) in changes.items():
        table[name] = [cells.get(row, usual) for row in range(N_ROWS)]
    return table


def predict(capsys, model, file, out):
    status = main(["predict", str(model), file, "--out", out])
    written = None
    if Path(out).exists():
        written = pq.read_table(out) if out.endswith(".parquet") else Path(out).read_bytes()
        Path(out).unlink()
    assert [path.name for path in Path().iterdir()] == [file]
    return status, *capsys.readouterr(), written


CASES = {
    "nothing": ({}, "40 rows, 5 columns"),
    "a late fraction": ({"amount": ("12", {35: "1.5", 20: "?"})}, "decimal point; '?' as missing"),
    "an early fraction": ({"amount": ("12", {1: "1.5"})}, "decimal point"),
    "blank at first": ({"amount": ("", {39: "3"}), "shop": ("", {30: "NA"})}, "'amount' is missing in 98%"),
    "a late day": ({"day": ("01/02/2024", {33: "13/02/2024"})}, "day first"),
    "an early day": ({"day": ("01/02/2024", {0: "02/13/2024"})}, "month first"),
    "another column's day": ({"day": ("01/02/2024", {}), "paid": ("01/01/2024", {25: "02/13/2024"})}, "month first"),
    "a late comma": ({"amount": ("1.234", {38: "1,5"})}, "decimal comma"),
    "a late clock": ({"day": ("2024-02-03", {31: "2024-02-03 10:30:00"})}, "40 rows"),
    "carried words": ({"note": ("7", {12: "7.5", 29: "+49"})}, "40 rows"),
    "carried zeros": ({"note": ("123", {37: "012"})}, "40 rows"),
    "new shops": (
        {"shop": ("a", {2: "x", 17: "x", 22: "w", 30: "z", 39: "v"})},
        "5 of 40 rows, such as 'x', 'w', 'z'.",
    ),
    "out of range": ({"amount": ("9000", dict.fromkeys(range(10), "1"))}, "training range in 75%"),
    "never settled": ({"day": ("01/01/2024", {21: "01/02/2024", 35: "03/04/2024"})}, "data row 22, which could be"),
    "both orders": ({"day": ("13/02/2024", {2: "14/02/2024", 34: "02/13/2024"})}, "'02/13/2024' in data row 35"),
    "words": (
        {"amount": ("1", {36: "many", 39: "few"}), "paid": ("2024-02-03", {15: "soon"})},
        "2 columns are in doubt",
    ),
    "infinite": ({"amount": ("1", {27: "inf"})}, "an infinite value in data row 28"),
    "infinite, then a word": ({"amount": ("1", {3: "inf", 30: "x"})}, "'x' in data row 31"),
    "a unit": ({"amount": ("5 kg", {33: "5 lb"})}, "where a number is needed"),
}


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(("file", "out"), [("a.csv", "b.csv"), ("a.csv.gz", "b.parquet"), ("a.parquet", "b.tsv.gz")])
def test_a_file_in_chunks_gives_what_it_gives_whole(run, capsys, monkeypatch, model, file, out, changes, expected):
    if file.endswith(".parquet"):
        table_of(changes).replace("", None).to_parquet(file, row_group_size=7)
    else:
        table_of(changes).to_csv(file, index=False, sep=";")
    whole = predict(capsys, model, file, out)
    assert expected in whole[2]
    assert (whole[3] is None) == bool(whole[0])
    use_small_chunks(monkeypatch)
    assert predict(capsys, model, file, out) == whole


def test_a_file_is_gone_through_again_only_if_its_reading_changes(run, monkeypatch, model):
    use_small_chunks(monkeypatch)
    passes = []
    read_chunks = scoring.read_chunks
    monkeypatch.setattr(scoring, "read_chunks", lambda file: passes.append(file) or read_chunks(file))
    for case, expected in (("nothing", 1), ("an early day", 1), ("a late day", 2)):
        passes.clear()
        table_of(CASES[case][0]).to_csv("a.csv", index=False)
        run("predict", model, "a.csv", "--out", "b.csv")
        assert len(passes) == expected


@pytest.mark.filterwarnings("always")
def test_what_an_estimator_says_of_every_chunk_is_shown_once(run, monkeypatch, model):
    use_small_chunks(monkeypatch)
    scores_of = FoldModel.scores_of
    monkeypatch.setattr(FoldModel, "scores_of", lambda *given: warnings.warn("Old.", stacklevel=1) or scores_of(*given))
    table_of({}).to_csv("a.csv", index=False)
    assert run("predict", model, "a.csv", "--out", "b.csv").err.count("Warning: Old.") == 1


def test_a_bad_last_line_leaves_the_earlier_output(run, monkeypatch, model):
    use_small_chunks(monkeypatch)
    Path("a.csv").write_text(table_of({}).to_csv(index=False) + "1,2\n")
    Path("b.csv").write_text("earlier")
    assert "Line 42 of a.csv has fewer cells" in run("predict", model, "a.csv", "--out", "b.csv", status=1).err
    assert {path.name: path.read_text()[:7] for path in Path().iterdir()} == {"a.csv": "amount,", "b.csv": "earlier"}


def test_a_few_rows_are_scored_without_the_libraries_that_fit_or_compile(run, model):
    table_of({}).to_csv("a.csv", index=False)
    script = f"""import sys; from gpuimb.cli import main
assert main(["predict", {str(model)!r}, "a.csv", "--out", "b.csv"]) == 0
assert not {{"sklearn", "scipy", "numba"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_model_of_rows_that_were_no_table_is_refused(run):
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    fitted = gi.ImbalancedClassifier(pipeline).fit(["win cash", "see you", "hello there"] * 20, [1, 0, 0] * 20)
    fitted.save("model.gpuimb")
    Path("a.csv").write_text("text\nwin cash\n")
    assert "rows that were not a table" in run("predict", "model.gpuimb", "a.csv", "--out", "b.csv", status=1).err
    with pytest.raises(gi.InputError, match="rows that were not a table"):
        gi.read_table("a.csv", like=fitted)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_gets_from_a_file_the_types_that_it_was_fitted_on(run, monkeypatch, library):
    rows = np.arange(60)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows, "D")
    X = pd.DataFrame({"price": rows / 2, "count": rows, "narrow": rows.astype("float32"), "flag": rows % 2 == 0})
    X = X.assign(day=days, zoned=days.tz_localize("Europe/Paris"), day_text=days.strftime("%d/%m/%Y"))
    X = X.assign(
        zip=[f"{row % 3:05}" for row in rows], id=[f"r{row}" for row in rows], rare=np.where(rows, 1.5, np.nan)
    )
    X["shop"] = pd.Categorical.from_codes(rows % 2, ["b", "a"])
    X["size"] = pd.Categorical.from_codes(rows % 2, ["S", "L"], ordered=True)
    X["floor"] = pd.Categorical(rows % 3)
    X[:1].to_csv("a.csv", index=False)
    if library == "polars":
        X = pytest.importorskip("polars").from_pandas(X.drop(columns=["size", "floor"]))
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["price"])), LogisticRegression())
    fitted = gi.ImbalancedClassifier(pipeline, column_kinds={"id": "ignore"}, random_state=0).fit(X, rows % 3 == 0)
    fitted.save("model.gpuimb")
    given = []
    scores_of = FoldModel.scores_of
    monkeypatch.setattr(FoldModel, "scores_of", lambda self, X, *rest: given.append(X) or scores_of(self, X, *rest))
    run("predict", "model.gpuimb", "a.csv", "--out", "b.parquet")
    np.testing.assert_allclose(pd.read_parquet("b.parquet")["probability"], fitted.positive_probability(X[:1]))
    if library == "polars":
        assert given[0].drop("rare").rows() == X[:1].drop("rare").rows()
        assert given[0].schema == X.schema
        return
    pd.testing.assert_frame_equal(given[0], X[:1])
    pd.testing.assert_frame_equal(gi.read_table("a.csv", like=fitted), X[:1])


@pytest.mark.parametrize(
    "estimator", ["logistic", make_pipeline(StandardScaler(), LogisticRegression())], ids=["ours", "own"]
)
@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_columns_that_were_numbered_are_found_by_their_numbers(run, kind, estimator):
    X = kind(np.random.default_rng(0).normal(size=(60, 2)))
    fitted = gi.ImbalancedClassifier(estimator, random_state=0).fit(X, np.arange(60) % 3 == 0)
    fitted.save("model.gpuimb")
    pd.DataFrame(X)[[1, 0]].to_csv("a.csv", index=False)
    run("predict", "model.gpuimb", "a.csv", "--out", "b.parquet")
    np.testing.assert_allclose(pd.read_parquet("b.parquet")["probability"], fitted.positive_probability(X))


@pytest.mark.parametrize("n_days", [8, 300])
def test_categories_of_dates_are_known_in_the_file_that_pandas_writes_of_them(n_days, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    day = np.arange(6 * n_days) % n_days
    X = pd.DataFrame({"day": pd.Categorical(pd.date_range("2024-01-01", periods=n_days)[day]), "x": day % 3})
    model = gi.ImbalancedClassifier(random_state=0).fit(X, day % 4 == 1)
    model.save("model.gpuimb")
    X.to_csv("rows.csv", index=False)
    assert main(["predict", "model.gpuimb", "rows.csv", "--out", "scored.csv"]) == 0
    found = pd.read_csv("scored.csv")["probability"]
    np.testing.assert_allclose(found, model.positive_probability(X), rtol=1e-4)
    assert gi.sweep(day % 4 == 1, found).roc_auc > 0.8  # Unknown categories would give a half.
