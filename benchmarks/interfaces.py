"""The same jobs through each type of input, and through the command line."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from imblearn import over_sampling
from sklearn import metrics

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import header, measure, race, race_header, row, seconds, wanted

SCRIPT = """
import sys, pandas as pd
from imblearn.over_sampling import SMOTENC
table = pd.read_csv(sys.argv[1])
X, y = SMOTENC(list(range(12, 20)), random_state=0).fit_resample(table.drop(columns="y"), table["y"])
X.assign(y=y).to_csv(sys.argv[2], index=False)
"""


def forms(table):
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    numeric = len(table.select_dtypes("number").columns) == table.shape[1]
    return {
        "NumPy": np.ascontiguousarray(table) if numeric else None,
        "pandas": table.copy(),
        "Polars": pl.from_arrow(arrow),
        "Arrow": arrow,
    }


def across(name, table, work, peer):
    """The peer is timed once, on NumPy or pandas input."""
    if wanted(name):
        given = forms(table)
        theirs = measure(lambda: peer(table if given["NumPy"] is None else given["NumPy"])).seconds
        times = [
            None if form is None else measure(lambda form=form: work(form), 0.7).seconds for form in given.values()
        ]
        row(
            name, seconds(theirs), *("" if time is None else f"{seconds(time)}, {theirs / time:.1f}x" for time in times)
        )


def smote(name, table, y, peer):
    across(name, table, lambda X: gi.SMOTE(random_state=0).fit_resample(X, y), lambda X: peer.fit_resample(X, y))


def column(table, j):
    return table[:, j] if isinstance(table, np.ndarray) else table[["y", "score"][j]]


def sweep(name, y, score):
    def ours(table):
        found = gi.sweep(column(table, 0), column(table, 1))
        return found.roc_auc, found.average_precision

    def theirs(table):
        return metrics.roc_auc_score(*table.T), metrics.average_precision_score(*table.T)

    across(name, pd.DataFrame({"y": y, "score": score}), ours, theirs)


def command_line(n, folder):
    inputs.mixed(n).assign(y=inputs.rare(n)).to_csv(source := folder / "in.csv", index=False)
    ours = [
        sys.executable,
        "-m",
        "gpuimb",
        "resample",
        source,
        "--target",
        "y",
        "--method",
        "smote",
        "--out",
        folder / "a.csv",
    ]
    theirs = [sys.executable, "-c", SCRIPT, source, folder / "b.csv"]
    peers = {"a pandas and SMOTENC script": lambda: subprocess.run(theirs, check=True, capture_output=True)}
    race(
        f"gpuimb resample, CSV of {n:,} x 21",
        lambda: subprocess.run(ours, check=True, capture_output=True),
        peers,
        None,
    )


def main():
    header("Job", "Peer", "NumPy", "pandas", "Polars", "Arrow")
    for n in 2000, 500_000:
        X, y = inputs.classification(n, 24, 0.02)
        smote(f"SMOTE, {n:,} x 24 floats", pd.DataFrame(X).add_prefix("x"), y, over_sampling.SMOTE())
        table = inputs.mixed(n := min(n, 100_000)).astype({f"c{j}": str for j in range(8)})
        smote(f"SMOTE, {n:,} x 20 with text", table, inputs.rare(n, 0.02), over_sampling.SMOTENC(list(range(12, 20))))
    for n in 2000, 3_000_000:
        y, score = inputs.scores(n, 0.1)
        sweep(f"AUC and average precision, {n:,} scores", y, score)
    sweep(f"AUC and average precision, {n:,} scores of ten values", y, np.floor(score * 10))
    print()
    race_header()
    for n in (2000, 100_000) if wanted("gpuimb resample") else ():
        with tempfile.TemporaryDirectory() as folder:
            command_line(n, Path(folder))
