import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpuimb as gi
from gpuimb.io.parsed import parse_text
from gpuimb.tables import Schema, open_table

TEXT = {
    "day": ["31/01/2024", "03/04/2024", None, "05/04/2024"],
    "amount": ["1.234,5 €", "?", "7,25 €", "0 €"],
    "count": ["1", "20", "NA", " 3"],
    "zip": ["01234", "10115", "80331", "10115"],
    "city": ["Bern", "Köln", "Bern", "Basel"],
}
TYPED = TEXT | {
    "day": pd.to_datetime(["2024-01-31", "2024-04-03", None, "2024-04-05"]),
    "amount": [1234.5, None, 7.25, 0],
    "count": [1, 20, None, 3],
}
HOSTS = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "arrow": pa.table,
    "polars": lambda columns: pytest.importorskip("polars").DataFrame(columns),
    "array": lambda columns: pd.DataFrame(columns, dtype=object).to_numpy(),
}


def encoded(table):
    return table.backend.to_host(Schema.fit(table).encode(table).values)


def parse(columns, **options):
    return parse_text(open_table(pd.DataFrame(columns)), **options)


@pytest.mark.parametrize("make", HOSTS.values(), ids=HOSTS)
def test_text_is_encoded_as_the_values_that_it_holds(make):
    opened = open_table(make(TEXT))
    table = parse_text(opened)
    assert table.native is opened.native
    assert [table.storage(j) for j in range(5)] == ["time", "number", "number", "text", "text"]
    np.testing.assert_array_equal(encoded(table), encoded(open_table(pd.DataFrame(TYPED))))


def test_a_table_on_a_gpu_is_parsed_there(cudf):
    table = parse_text(open_table(cudf.from_pandas(pd.DataFrame(TEXT))))
    assert table.backend.name == "gpu"
    np.testing.assert_array_equal(encoded(table), encoded(open_table(pd.DataFrame(TYPED))))


@pytest.mark.parametrize("make", HOSTS.values(), ids=HOSTS)
def test_each_row_alone_is_read_as_in_training(make):
    trained = parse(TEXT)
    schema, formats = Schema.fit(trained), json.loads(json.dumps(trained.formats))
    for row, expected in enumerate(encoded(trained)):
        one = open_table(make({name: cells[row : row + 1] for name, cells in TEXT.items()}))
        np.testing.assert_array_equal(schema.encode(parse_text(one, formats=formats)).values[0], expected)


@pytest.mark.parametrize("change", [TYPED, {"day": ["2024-01-31", pd.Timestamp("2024-04-03"), None, "05/04/2024"]}])
def test_real_values_pass_at_scoring(change):
    trained = parse(TEXT)
    later = parse(TEXT | change, formats=trained.formats)
    np.testing.assert_array_equal(Schema.fit(trained).encode(later).values, encoded(trained))


def test_a_cell_in_another_format_is_an_error_at_scoring():
    with pytest.raises(gi.InputError, match="'01/31/2024' at position 2, where a date") as caught:
        parse({"day": [None, "01/02/2024", "01/31/2024"]}, formats=parse(TEXT).formats)
    assert (caught.value.column, caught.value.row) == ("day", 2)


def test_nothing_is_inferred_at_scoring():
    assert parse(TEXT, formats={}).storage(0) == "text"


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        (["01/02/2024", "03/04/2024"], "could be 2024-02-01 or 2024-01-02"),
        (["1.5", "2", "2", "twelve"], "'twelve' at position 3"),
        (["428", "250.83", "428", "V57", "V57"], "read as codes"),
        (["007", "010"], "leading zeros"),
        ([f"{n:02}" for n in range(30)], None),
        ([str(2**60), str(2**60 + 1)], None),
        (["01/01/2024", "02/02/2024"], None),
        (["true", "false"], None),
        (pd.Categorical(["1", "2"]), None),
        (pd.array(["1", "2"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))), None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubtful_and_declared_columns_stay_text(cells, note):
    table = parse({"x": cells})
    assert (table.storage(0), table.formats) == ("text", {})
    assert [note in said for said in table.notes] == ([True] if note else [])


def test_skipped_columns_stay_text():
    assert list(parse(TEXT, skip=["day", "count"]).formats) == ["amount"]


def test_many_levels_in_few_rows_are_found():
    cells = [None] * 50_000 + [f"{n}.5" for n in range(300)]
    assert parse({"x": cells}).numbers(0).values[-1] == 299.5


def test_new_rows_take_a_parents_own_cell():
    days = pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y")
    frame = pd.DataFrame({"day": days, "x": np.arange(60.0)})
    result = gi.SMOTE(random_state=0).resample(parse(frame), np.arange(60) % 6 == 0)
    assert result.X["day"].dtype == frame["day"].dtype
    assert result.X["day"].tolist() == days[result.origin["source"]].tolist()
    assert len(result.X) == 100


def test_ordinary_text_does_not_load_duckdb():
    code = (
        "import sys, pandas as pd; from gpuimb.io.parsed import parse_text; from gpuimb.tables import open_table\n"
        "frame = pd.DataFrame({'city': ['Bern', 'Basel'] * 200, 'id': [f'c{i}' for i in range(400)], 'x': 1})\n"
        "assert not parse_text(open_table(frame)).formats and 'duckdb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
