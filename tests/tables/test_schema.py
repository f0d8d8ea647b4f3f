import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.models.columns import UntouchedRows
from gpuimb.persistence.preprocessing import pack_preprocessor, unpack_preprocessor
from gpuimb.tables import Schema, open_table
from tests.mixed_tables import FRAME_TYPES, as_frame, awkward_columns, cells, mixed_table, rare_labels


def encode(frame):
    table = open_table(frame)
    return Schema.fit(table).encode(table)


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
def test_kinds_are_inferred_from_types(frame_type):
    kinds = [column.kind for column in encode(as_frame(mixed_table(30), frame_type)).schema.columns]
    assert kinds == ["numeric"] * 3 + ["nominal", "nominal", "ordinal", "nominal", "numeric"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_float_array_is_its_own_encoding(dtype):
    X = np.ones((5, 2), dtype)
    assert encode(X).values is X


def test_bounds_are_read_across_batches():
    X = np.random.default_rng(0).integers(0, 9, (100_003, 4)).astype(float)
    X[-1, 0], X[50_000, 1], X[:, 2], X[-2, 3] = 0.5, np.nan, np.nan, 99
    low, high, gaps, whole = encode(X).bounds
    assert (low.tolist(), high.tolist()) == ([0, 0, np.inf, 0], [8, 8, -np.inf, 99])
    assert (gaps.tolist(), whole.tolist()) == ([False, True, True, False], [False, True, True, True])


@pytest.mark.parametrize("frame", [mixed_table(50), pa.table(awkward_columns(50))])
def test_a_saved_schema_encodes_as_the_original(frame):
    encoded = encode(frame)
    loaded = unpack_preprocessor(json.loads(json.dumps(pack_preprocessor(UntouchedRows(encoded.schema))))).schema
    assert_array_equal(loaded.encode(open_table(frame)).values, encoded.values)


def test_chunked_arrow_columns_with_dictionaries_of_their_own():
    table = mixed_table(80).astype({"city": "category"}).drop(columns="grade")
    halves = [half.assign(city=half["city"].cat.remove_unused_categories()) for half in (table[:2], table[2:])]
    arrow = pa.concat_tables(as_frame(half, "arrow") for half in halves)
    arrow = arrow.append_column("view", pa.array(["a", "b"] * 40, pa.string_view()))
    X, _ = gi.SMOTE(random_state=0).fit_resample(arrow, rare_labels(80))
    assert X.schema == arrow.schema
    assert cells(X) == cells(
        gi.SMOTE(random_state=0).fit_resample(table.assign(view=["a", "b"] * 40), rare_labels(80))[0]
    )


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
def test_columns_are_added_by_position_and_never_overwritten(frame_type):
    table = open_table(as_frame(pd.DataFrame({"x": [1, 2]}, index=[9, 3]), frame_type))
    assert cells(table.with_columns({"y": pd.Series(["a", "b"]), "z": np.ones(2)})) == {
        "x": [1, 2],
        "y": ["a", "b"],
        "z": [1, 1],
    }
    with pytest.raises(ValueError, match="already has a column 'x'"):
        table.with_columns({"x": np.ones(2)})


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "2 columns named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "2 columns named 'a'"),
        (pa.table({"tags": [[1], [2]]}), TypeError, "'tags' holds lists.*ignore"),
        (pd.DataFrame({"z": [1j]}), TypeError, "'z' holds"),
        ([[1, 2], [3]], ValueError, "differ in length"),
        ("table.csv", TypeError, "not str"),
        ({"a": [1]}, TypeError, "not dict"),
    ],
)
def test_tables_that_cannot_be_read_are_named(data, error, message):
    with pytest.raises(error, match=message):
        encode(data)


@pytest.mark.parametrize("dtype", [pa.decimal32(5, 0), pa.decimal64(9, 2), pa.decimal256(50, 3)])
def test_every_width_of_decimal_is_read_and_made(dtype):
    table = pa.table({"x": pa.array(range(60), dtype)})
    X, _ = gi.SMOTE(random_state=0).fit_resample(table, rare_labels(60))
    assert (X.schema, len(X)) == (table.schema, 96)
    assert gi.gower_distances(table, column_kinds=["nominal"]).sum() == 60 * 59
