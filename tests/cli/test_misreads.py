"""Files that could be read wrongly without a word."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpuimb.cli import main
from tests.cli.conftest import rows_of

OVERSAMPLE = ("--method", "oversample", "--out", "b.csv")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, random, rare = tmp_path_factory.mktemp("trained"), np.random.default_rng(0), np.arange(400) % 8 == 3
    table = {
        "level": [f"{x:.3f}".replace(".", ",") for x in random.gamma(1, 1, 400) + 2 * rare],
        "age": np.where(np.arange(400) % 5 == 0, -999, random.integers(20, 60, 400) + 15 * rare),
        "day": (pd.Timestamp("2024-02-01") + pd.to_timedelta(np.arange(400) % 40, "D")).strftime("%d/%m/%Y"),
        "rate": [f"{n}%" for n in random.integers(1, 30, 400)],
        "mass": [f"{n} kg" for n in random.integers(50, 90, 400)],
        "code": random.choice(["1.1", "1.10", "3"], 400),
        "y": np.where(rare, "=rare", "common"),
    }
    pd.DataFrame(table).to_csv(folder / "a.csv", index=False, sep=";")
    flags = ["--target", "y", "--missing", "-999", "--kind", "code=nominal", "--models", "logistic"]
    assert main(["compare", str(folder / "a.csv"), *flags, "--techniques", "none", "--out", str(folder)]) == 0
    return folder


def score(run, trained, row, *flags, status=0):
    Path("new.csv").write_text(f"level;age;day;rate;mass;code\n{row}\n")
    said = run("predict", trained / "model.gpuimb", "new.csv", *flags, "--out", "b.csv", status=status).err
    return said if status or "Warning" in said else float(rows_of("b.csv", ";")[1][-2].replace(",", "."))


def test_predict_reads_one_row_as_the_training_file_was_read(run, trained):
    plain = score(run, trained, "1.2340;;2024-02-03;12%;70;3")
    assert score(run, trained, "1,234;-999;03/02/2024;12 %;70 kg;3.0") == plain
    assert score(run, trained, "1,234;-999;03/02/2024;12%;70;3", "--not-missing=-999") != plain
    assert score(run, trained, "1,234;;03/02/2024;12%;70;3", "--date-order", "mdy") != plain


def test_predict_refuses_another_unit(run, trained):
    assert "are in 'lb', but in training they were in 'kg'" in score(run, trained, "1;1;;1%;9 lb;3", status=1)
    assert "are plain numbers, but in training they were in '%'" in score(run, trained, "1;1;;0.12;9;3", status=1)


def test_nominal_codes_are_not_merged_as_numbers(run, trained):
    assert score(run, trained, "1;30;;1%;60;1.1") != score(run, trained, "1;30;;1%;60;1.10")
    assert "not trained on" in score(run, trained, "1;30;;1%;60;V45")


def test_a_predicted_label_is_no_formula(run, trained):
    run("predict", trained / "model.gpuimb", trained / "a.csv", "--out", "b.csv")
    assert {row[-1] for row in rows_of("b.csv", ";")[1:]} == {"'=rare", "common"}


@pytest.mark.parametrize(
    "rows", ["1,ok\n2,ok\n3,fraud\n4,ok\n5,fraud\n", "p,ok\nq,fraud\nq,ok\np,fraud\n", "1,ok\n2,fraud\n3,fraud\n"]
)
def test_a_label_typed_as_the_target_does_not_move_the_header(run, rows):
    Path("a.csv").write_text("x,Class\n" + rows)
    assert "Its columns are 'x', 'Class'" in run("resample", "a.csv", "--target", "fraud", *OVERSAMPLE, status=1).err


def test_text_from_a_workbook_or_parquet_stays_text_in_csv(run):
    cells = ["=1+é", "@SUM(A1)", "-5", "-"]
    pq.write_table(pa.table({"=n": cells, "y": list("abab")}), "a.parquet")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in zip(["=n", *cells], "yabab", strict=True):
        book.active.append(row)
    for cell in book.active["A"]:
        cell.data_type = "s"
    book.save("a.xlsx")
    for file in ("a.parquet", "a.xlsx"):
        assert "apostrophe" in run("resample", file, "--target", "y", *OVERSAMPLE).err
        assert [row[0] for row in rows_of("b.csv")] == ["'=n", "'=1+é", "'@SUM(A1)", "-5", "-"]
    assert Path("b.csv").read_bytes().startswith("\ufeff".encode())


def test_a_page_is_not_written_over_a_table_or_model(run, trained):
    for command in (
        ("report", trained / "results.gpuimb", "--out", trained / "model.gpuimb"),
        ("explore", trained / "a.csv", "--truth", "y", "--score", "age", "--out", "scored.csv"),
    ):
        assert "must end in .html" in run(*command, status=1).err


@pytest.mark.parametrize("labels", [("False", "True"), ("0.0", "1.0"), ("-1", "+1")])
def test_a_prediction_is_spelled_as_the_labels_were(run, labels):
    rare = np.arange(200) % 4 == 0
    x = np.random.default_rng(0).random(200) + 0.9 * rare
    pd.DataFrame({"x": x, "y": np.where(rare, *labels[::-1])}).to_csv("a.csv", index=False)
    run("compare", "a.csv", "--target", "y", "--models", "logistic", "--techniques", "none", "--out", ".")
    run("predict", "model.gpuimb", "a.csv", "--out", "b.csv")
    assert np.mean([row[1] == row[-1] for row in rows_of("b.csv")[1:]]) > 0.9


def test_codes_that_are_carried_to_parquet_are_kept(run):
    Path("a.csv").write_text("phone,part,n,y\n+4917,2E3,1,a\n+4918,1E5,2,b\n")
    run("resample", "a.csv", "--target", "y", "--method", "oversample", "--out", "b.parquet")
    assert pq.read_table("b.parquet").to_pylist()[0] == {"phone": "+4917", "part": "2E3", "n": 1, "y": "a"}
