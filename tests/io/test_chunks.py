import os
from threading import Thread

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuimb.errors import InputError
from gpuimb.io import delimited, engine, writing
from gpuimb.io.columns import _PLAIN_NUMBER, _as_floats
from gpuimb.io.formats import FORMATS
from gpuimb.io.options import ReadOptions
from gpuimb.io.reading import read_raw

LINES = [
    *("1,a,no", "2,,yes", " 3 , b ,no", "", "  ", ",,", "x,name,y", "4,c,no,,", "5,Total,no"),
    *('6,"two\nlines",no', '7,"a\n\n""b"",\n",no', '8,5" pipe,no', '9,"a, b",yes'),
]
LAST_LINES = [
    "",
    ",Total,\n",
    "Total,3,1\n",
    "1,a\n1,b,no\n",
    '1,"open,no\n2,b,no\n',
    '1,"a \\"b\\" c",no\n',
    "1,a,no,x",
]


def outcome(path):
    try:
        raw = read_raw(path, ["y"], ReadOptions(separator=","))
    except InputError as error:
        return str(error)
    return raw.cells.to_pydict(), raw.assumed


def refuse(*_):
    raise pa.ArrowInvalid


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=10), st.sampled_from(LAST_LINES), st.integers(1, 30))
def test_chunks_of_any_size_read_as_one_does_through_duckdb(tmp_path_factory, lines, last, size):
    path = tmp_path_factory.mktemp("chunks") / "a.csv"
    path.write_text("\n".join(["Title", "x,name,y", *lines, last]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_split_plain", refuse)
        expected = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_CHARACTERS", size)
        patch.setattr(delimited, "COLUMN_CHARACTERS", 0)
        assert outcome(path) == expected


def test_a_column_with_no_name_is_kept_if_only_a_late_chunk_fills_it(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(delimited, "COLUMN_CHARACTERS", 0)
    assert read(",,y\n" + ",,a\n" * 9 + ",7,b\n") == {"column 1": [None] * 9 + [7], "y": ["a"] * 9 + ["b"]}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "a.csv")
    Thread(target=(tmp_path / "a.csv").write_text, args=["x,y\n1,a\n"], daemon=True).start()
    assert outcome(tmp_path / "a.csv")[0] == {"x": ["1"], "y": ["a"]}


@pytest.mark.parametrize(
    "cell", ["1", "+1", "-0", "1.", ".5", "1e3", "1E+400", "inf", "NaN", " 1", "1_0", "0x1F", "0.1"]
)
def test_the_quick_way_to_numbers_agrees_with_duckdb(cell):
    cells = pa.chunked_array([[cell, None]])
    assert _as_floats({"a": cells})["a"].equals(engine.evaluate(_PLAIN_NUMBER, [cells])[0])


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-02-29", "2023-02-29", "2024-01-31 10:30", "2024-01-31T10:30:59", "2024-01-31 10:30:59.123456"),
        *("2024-01-31T10+01", "2024-01-31 10", "2024-01-31 24:00:00", "2024-01-31 10:30:60", "0001-01-01"),
        *("2024-01-31 10:30:59.12Z", "2024-01-31 10:30+01"),
    ],
)
def test_the_quick_way_to_times_agrees_with_duckdb(cell):
    parse = FORMATS["ISO 8601"].parse
    assert parse(pa.array([cell])).equals(parse(pa.array([cell, "no date"]))[:1])


@pytest.mark.parametrize("separator", [",", ";", "\t", "."])
def test_lines_are_written_as_duckdb_writes_them(tmp_path, separator):
    text = ["x", "", None, "a#b", " s ", "a\rb", 'q"q', "a;b,c\td", "é\n"]
    table = pa.table(
        {
            "text": text,
            "coded": pa.array(text).dictionary_encode(),
            "float": [1.5, 1e-7, 1e22, None, float("nan"), 1.0, 2, 3, 4],
            "int": [*range(-4, 4), None],
            "time": pa.array(range(9), pa.timestamp("s", "UTC")),
            "list": [[1, 2]] * 9,
            "flag": [True, False, None] * 3,
        }
    )[1:]
    with engine.connect() as connection:
        connection.register("cells", table)
        query = "COPY cells TO $1 (FORMAT csv, HEADER false, DELIMITER $2)"
        connection.execute(query, [str(tmp_path / "a.csv"), separator])
    assert writing._lines(table.columns, separator) == (tmp_path / "a.csv").read_bytes()
