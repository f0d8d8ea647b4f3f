"""Polars and Arrow frames of plain numbers go through NumPy, and come back as they would column by column."""

import numpy as np
import pyarrow as pa
import pytest

import gpuimb as gi
from gpuimb.tables.frames import FrameTable

pl = pytest.importorskip("polars")
VALUES = np.random.default_rng(0).random((3, 40))
EXTRA = {
    "floats": VALUES[2],
    "NaN": np.where(VALUES[2] < 0.3, np.nan, VALUES[2]),
    "nulls": pa.array(VALUES[2], mask=VALUES[2] < 0.3),
    "nulls in a later chunk": pa.chunked_array([VALUES[2, :39], [None]], pa.float64()),
    "a slice": pa.array(np.tile(VALUES[2], 2))[7:47],
    "float32": VALUES[2].astype(np.float32),
    "bytes": (VALUES[2] * 200).astype(np.uint8),
    "long integers": (VALUES[2] * 100).astype(np.int64) + 2**60,
    "chunks": pa.chunked_array([VALUES[2, :9], VALUES[2, 9:]]),
}


@pytest.mark.parametrize("extra", EXTRA)
@pytest.mark.parametrize("form", [pa.table, pl.from_arrow])
def test_new_rows_are_those_of_the_general_way(form, extra, monkeypatch):
    X = form(pa.table({"a": VALUES[0], "b": VALUES[1], "c": EXTRA[extra]}))

    def resampled():
        rows = gi.SMOTE(random_state=0).fit_resample(X, np.arange(40) < 10)[0]
        assert rows.schema == X.schema
        return repr(pa.table(rows).to_pydict())

    quick = resampled()
    monkeypatch.setattr(FrameTable, "matrix", None)
    monkeypatch.setattr(FrameTable, "_array", lambda *_: None)
    assert quick == resampled()


@pytest.mark.parametrize("form", [pa.table, pl.from_arrow])
@pytest.mark.parametrize("sampler", [gi.SMOTE, gi.RandomOverSampler])
def test_a_single_column_stays_a_column(form, sampler):
    X = form(pa.table({"a": VALUES[0]}))
    rows = sampler(random_state=0).fit_resample(X, np.arange(40) < 10)[0]
    assert rows.schema == X.schema
    assert len(rows) == 60


@pytest.mark.parametrize("form", [pa.table, pl.from_arrow])
@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_frame_of_one_float_type_goes_to_a_matrix_and_back(form, n_rows, dtype):
    values = VALUES.astype(dtype)
    X = form(pa.table(list(values), names=["a", "*", "^a.*$"]))[40 - n_rows :]
    table = FrameTable(X)
    assert table.matrix.dtype == dtype
    assert np.array_equal(table.matrix, values.T[40 - n_rows :])
    assert table.from_matrix(table.matrix, np.arange(n_rows)).equals(X)
