"""Some rows of a column of mixed codes are encoded as they are among the rest, however they were read."""

import datetime
import io
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.tables import Schema, open_table


def objects(cells):
    return pd.DataFrame({"code": pd.Series(cells, dtype=object)})


def encode(schema, frame):
    return schema.encode(open_table(frame)).values[:, 0]


def subsets(n):
    return [list(rows) for size in (1, 2) for rows in combinations(range(n), size)]


def test_any_objects():
    cells = ["ICU", 1, 2.5, "1", None, 2**70, Decimal("0.1"), datetime.date(2020, 1, 2), False, pd.Timestamp("2021")]
    whole = objects(cells)
    schema = Schema.fit(open_table(whole))
    expected = encode(schema, whole)
    assert len(np.unique(expected)) == len(cells)
    for rows in subsets(len(cells)):
        assert_array_equal(encode(schema, whole.iloc[rows]), expected[rows])


READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "pandas text": lambda text: pd.read_csv(io.StringIO(text), dtype={"code": str}),
    "categories": lambda text: pd.read_csv(io.StringIO(text)).astype({"code": "category"}),
    "arrow": lambda text: pa.table(pd.read_csv(io.StringIO(text))),
    "polars": lambda text: pytest.importorskip("polars").read_csv(io.StringIO(text)),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("trained_on", ["objects", "text"])
def test_any_reader(reader, trained_on):
    written = ["ICU", "1", "2", "250.83", "007", "true", ""]
    whole = objects(["ICU", 1, 2, 250.83, 7, "true", None] if trained_on == "objects" else [*written[:-1], None])
    whole = whole.assign(x=0.5)
    schema = Schema.fit(open_table(whole))
    expected = encode(schema, whole)
    for rows in subsets(len(written)):
        if not (trained_on == "objects" and 5 in rows):  # Python takes True for 1.
            frame = READERS[reader]("code,x\n" + "".join(f"{written[row]},0.5\n" for row in rows))
            assert_array_equal(encode(schema, frame), expected[rows], err_msg=str(rows))


def test_a_new_code_alone_is_unknown_as_it_is_among_others():
    schema = Schema.fit(open_table(objects(["ICU", "1", "2"])))
    assert (
        encode(schema, pd.DataFrame({"code": [3]})).tolist() == encode(schema, objects(["ICU", 3]))[1:].tolist() == [3]
    )


def test_different_spellings_in_text_stay_apart():
    schema = Schema.fit(open_table(objects(["01", "1", "02", "002"])))
    assert encode(schema, objects(["01", "1", "2"])).tolist() == [0, 1, 4]
    assert encode(schema, pd.DataFrame({"code": [1, 2]})).tolist() == [1, 4]


@pytest.mark.parametrize("frame", [pd.DataFrame({"code": [0, 1]}), objects([0, 1]), pa.table({"code": [0.5]})])
def test_words_that_have_become_numbers_are_an_error(frame):
    with pytest.raises(gi.InputError, match="held text values before, and now holds number") as raised:
        encode(Schema.fit(open_table(objects(["web", "till"]))), frame)
    assert raised.value.column == "code"


def test_distances_between_some_rows_and_the_whole():
    whole = objects([1, 2, "ICU"])
    assert_array_equal(gi.gower_distances(whole[:2], whole), gi.gower_distances(whole)[:2])
    assert_array_equal(gi.gower_distances(whole, whole[:2]), gi.gower_distances(whole)[:, :2])
