from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuimb as gi

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def address():
    """A scheduler on loopback."""
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def folder(tmp_path):
    """Three files, the first empty, with long integers that have missing values."""
    table = pa.Table.from_pandas(gi.make_transactions(900, fraud_rate=0.1, random_state=0)).replace_schema_metadata()
    table = table.append_column("card_id", pa.array(2**60 + np.arange(900), mask=np.arange(900) % 50 == 0))
    (tmp_path / "parts").mkdir()
    for i, part in enumerate((table[:0], table[:500], table[500:])):
        pq.write_table(part, tmp_path / "parts" / f"part.{i}.parquet")
    return "parts"


def rows(path):
    return pq.read_table(path).to_pylist()


@pytest.mark.parametrize("method", ["smote_tomek", "undersample", "weighting"])
def test_resample_gives_the_rows_that_it_gives_in_memory(run, folder, address, method):
    flags = ("resample", folder, "--target", "Fraud", "--method", method)
    run(*flags, "--out", "one.parquet")
    run(*flags, "--scheduler", address, "--out", "many")
    assert rows("many") == rows("one.parquet")


def test_compare_on_a_cluster_then_predict_by_partition(run, folder, address):
    flags = ("compare", folder, "--target", "fraud", "--models", "logistic", "--techniques", "none,undersample")
    run(*flags, "--out", "here")
    run(*flags, "--scheduler", address, "--out", "there")
    pd.testing.assert_frame_equal(pd.read_csv("there/summary.csv"), pd.read_csv("here/summary.csv"))
    run("predict", "there/model.gpuimb", folder, "--out", "one.parquet")
    run("predict", "there/model.gpuimb", folder, "--scheduler", address, "--out", "many")
    many, one = pq.read_table("many"), pq.read_table("one.parquet")
    assert many.drop_columns(["probability", "prediction"]).to_pylist() == rows(folder)
    assert many["prediction"].to_pylist() == one["prediction"].to_pylist()
    np.testing.assert_allclose(many["probability"], one["probability"], rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method smote --out parts", "is the input"),
        ("--method smote --out parts/new", "lies inside the input"),
        ("--method smote --out new.csv", "--out names a folder"),
        ("--method smote --out new --annotate", "need the rows in memory"),
        ("--method greedy --out new", "does not run on a cluster"),
        ("--method smote --out .", "holds other files"),
    ],
)
def test_refusals_leave_everything_as_it_was(run, folder, address, flags, message):
    before = sorted(Path().rglob("*"))
    assert message in run("resample", folder, "--target", "fraud", "--scheduler", address, *flags.split(), status=1).err
    assert sorted(Path().rglob("*")) == before


def test_a_small_first_file_does_not_make_an_identifier_of_a_category(run, address):
    rows = np.arange(600)
    table = pa.table({"shop": [f"s{i % 60}" for i in rows], "x": np.sin(rows), "y": rows % 7 == 0})
    Path("shops").mkdir()
    for i, part in enumerate((table[:60], table[60:])):
        pq.write_table(part, f"shops/part.{i}.parquet")
    said = run("resample", "shops", "--target", "y", "--method", "smote", "--scheduler", address, "--out", "b").err
    assert "identifier" not in said
