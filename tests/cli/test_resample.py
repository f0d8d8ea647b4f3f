"""`gpuimb resample`: its intermediate tables, and the methods that make rows without interpolating."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from tests.mixed_tables import rare_labels

RNG = np.random.default_rng(0)
X = pd.DataFrame({"amount": RNG.normal(50, 9, 150).round(2), "city": RNG.choice(["Oslo", "Lima"], 150)})
Y = rare_labels(150)


@pytest.fixture
def resample(run):
    X.assign(fraud=Y).to_csv("links.csv", index=False)
    return lambda *flags, **options: run("resample", "links.csv", "--target", "fraud", *flags, **options)


@pytest.mark.parametrize(("suffix", "read"), [(".csv", pd.read_csv), (".parquet", pd.read_parquet)])
def test_the_details_are_those_of_python(resample, suffix, read):
    resample("--method", "smote_tomek", "--out", f"out{suffix}", "--details", "steps")
    result = gi.SMOTETomek(random_state=0).resample(X, Y)
    expected = {"origin": result.origin, **result.details()}
    assert {path.name for path in Path("steps").iterdir()} == {name + suffix for name in expected}
    for name, table in expected.items():
        pd.testing.assert_frame_equal(read(f"steps/{name}{suffix}"), table)


@pytest.mark.parametrize(
    ("out", "details", "message"),
    [("out.csv", ".", "is the input"), ("out.csv", "links.csv", "needs a folder"), ("a/origin.csv", "a", "is --out")],
)
def test_details_never_overwrite_the_input_or_the_output(resample, out, details, message):
    assert message in resample("--method", "tomek", "--out", out, "--details", details, status=1).err
    assert [path.name for path in Path().iterdir()] == ["links.csv"]


@pytest.mark.parametrize(
    ("flags", "sampler"),
    [
        (("--method", "centroids"), gi.ClusterCentroids(random_state=0)),
        (("--method", "oversample", "--set", "shrinkage=0.5"), gi.RandomOverSampler(shrinkage=0.5, random_state=0)),
    ],
)
def test_rows_with_one_parent_are_those_of_python(resample, flags, sampler):
    resample(*flags, "--out", "out.csv")
    found, (rows, y) = pd.read_csv("out.csv"), sampler.fit_resample(X, Y)
    np.testing.assert_allclose(found["amount"], rows["amount"], atol=0.005)
    assert (found["city"].tolist(), found["fraud"].tolist()) == (rows["city"].tolist(), y.tolist())


def test_scipy_stats_is_imported_only_when_it_is_used(resample):
    script = """import sys; from gpuimb.cli import main
assert main(["resample", "links.csv", "--target", "fraud", "--method", "smote", "--out", "out.csv"]) == 0
assert not any(name.startswith("scipy.stats") for name in sys.modules)
from sklearn.neighbors import KNeighborsClassifier
assert KNeighborsClassifier(3, algorithm="kd_tree").fit([[0], [1], [2]], [4, 7, 7]).predict([[0]]) == 7"""
    subprocess.run([sys.executable, "-c", script], check=True)
