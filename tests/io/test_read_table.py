import json

import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from gpuimb.cli import main

TEXT = """Sales

id;zip;price;day;open;Is Fraud
1152921504606846977;01234;1.234,5 €;31/01/2024;true;TRUE
;10115;?;01/02/2024;;FALSE
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT, encoding="utf-8")
    return tmp_path / "a.csv"


def test_columns_come_as_pandas_types_that_lose_nothing(path):
    expected = {
        "id": pd.array([2**60 + 1, None], "Int64"),
        "zip": pd.Categorical(["01234", "10115"]),
        "price": [1234.5, np.nan],
        "day": np.array(["2024-01-31", "2024-02-01"], "M8[ms]"),
        "open": pd.array([True, None], "boolean"),
        "Is Fraud": [True, False],
    }
    pd.testing.assert_frame_equal(gi.read_table(str(path), "is_fraud"), pd.DataFrame(expected))


def test_what_was_assumed_comes_with_the_table_and_is_not_printed(path, capsys):
    attrs = gi.read_table(path, "is_fraud", missing=-999).attrs
    assert capsys.readouterr() == ("", "")
    assert attrs["notes"] == [
        f"Read {path}: 2 rows, 6 columns (utf-8; separator ';'; names in row 3; decimal comma; day first; "
        "'?' as missing)",
        "Column 'zip' has leading zeros, so it is read as codes.",
    ]
    assert json.loads(json.dumps(attrs["source_format"])) == {
        "missing": ["-999"],
        "not_missing": [],
        "separator": ";",
        "conventions": [",", "dmy"],
        "units": {"price": "€"},
        "labels": {"True": "TRUE", "False": "FALSE"},
    }


def test_kinds_decide_the_types(path):
    table = gi.read_table(path, column_kinds={"zip": "numeric", "day": "nominal", "price": "ignore"})
    assert (table["zip"][0], table["day"][0], table["price"][0]) == (1234, "31/01/2024", 1234.5)


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"separator": "ab"}, "separator"),
        ({"decimal": "comma"}, "decimal"),
        ({"date_order": "day"}, "date_order"),
        ({"encoding": "ascii"}, "encoding"),
        ({"header_row": 2}, "header_row"),
        ({"column_kinds": {"zip": "word"}}, "column_kinds"),
    ],
)
def test_an_error_names_its_parameter_and_no_flag(path, options, parameter):
    with pytest.raises(gi.InputError) as caught:
        gi.read_table(path, **options)
    assert caught.value.parameter == parameter
    assert "--" not in str(caught.value)


def test_python_reads_and_scores_as_the_command_line_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, rare = np.random.default_rng(0), np.arange(300) % 6 == 0
    table = {
        "level": [f"{x:.3f}".replace(".", ",") for x in random.gamma(1, 1, 300) + 2 * rare],
        "age": np.where(np.arange(300) % 5 == 0, -999, random.integers(20, 60, 300)),
        "day": (pd.Timestamp("2024-02-01") + pd.to_timedelta(np.arange(300) % 40, "D")).strftime("%d/%m/%Y"),
        "zip": random.choice(["01234", "10115"], 300),
        "y": np.where(rare, "yes", "no"),
    }
    pd.DataFrame(table).to_csv("a.csv", index=False, sep=";")
    flags = ["--target", "y", "--missing", "-999", "--models", "logistic", "--techniques", "none", "--out", "."]
    assert main(["compare", "a.csv", *flags]) == 0
    frame = gi.read_table("a.csv", "y", missing=[-999])
    ours = gi.compare(frame, "y", models=["logistic"], techniques=["none"], random_state=0)
    pd.testing.assert_frame_equal(ours.summary, gi.load("results.gpuimb").summary)

    gi.load("model.gpuimb").save("again.gpuimb")
    model = gi.load("again.gpuimb")
    assert model.source_format_ == frame.attrs["source_format"]
    pd.DataFrame({"note": ["+49"], "LEVEL": "1,234", "age": -999, "day": "03/02/2024", "zip": 1234}).to_csv(
        "new.csv", index=False, sep=";"
    )
    new = gi.read_table("new.csv", like=model)
    assert new.drop(columns="age").to_dict("records") == [
        {"note": "+49", "level": 1.234, "day": pd.Timestamp("2024-02-03"), "zip": "01234"}
    ]
    assert main(["predict", "again.gpuimb", "new.csv", "--out", "b.parquet"]) == 0
    np.testing.assert_array_equal(model.positive_probability(new), pd.read_parquet("b.parquet")["probability"])


def test_text_that_a_model_parsed_for_itself_is_read_in_a_file_as_it_was_then(tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(90), "D")
    X = pd.DataFrame({"sent": days.strftime("%m/%d/%Y"), "paid": days.strftime("%d/%m/%Y")})
    X["rate"] = [f"{i},5%" for i in range(90)]
    model = gi.ImbalancedClassifier(random_state=0).fit(X, np.arange(90) % 3 == 0)
    path = tmp_path / "a.csv"
    path.write_text('sent,paid,rate\n03/02/2024,03/02/2024,"1,250%"\n')
    assert gi.read_table(path, like=model).iloc[0].tolist() == [
        pd.Timestamp("2024-03-02"),
        pd.Timestamp("2024-02-03"),
        1.25,
    ]
    assert gi.read_table(path, like=model, date_order="dmy")["sent"][0] == pd.Timestamp("2024-02-03")
    path.write_text("sent,paid,rate\n2024-03-02,2024-02-03,0.12\n")
    with pytest.raises(
        gi.InputError, match="'rate' has values that are plain numbers, but in training they were in '%'"
    ):
        gi.read_table(path, like=model)


def test_all_that_is_wrong_with_new_rows_is_said_at_once(tmp_path):
    model = gi.ImbalancedClassifier().fit(pd.DataFrame({"a": range(60), "b": range(60)}), np.arange(60) % 3 == 0)
    for text, problem in (("x,y\n1,2\n", "lacks the columns 'a', 'b'"), ("a,b\np,q\n", "2 columns are in doubt")):
        (tmp_path / "a.csv").write_text(text)
        with pytest.raises(gi.InputError, match=problem):
            gi.read_table(tmp_path / "a.csv", like=model)
