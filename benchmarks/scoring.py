"""Scoring new rows with a fitted model, beside LightGBM: in memory, one row at a time, and from file to file.

If daal4py is installed, oneDAL is timed too. Set GPUIMB_RELEASED to a folder that holds an earlier gpuimb,
to time one row at the command line against that.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pyarrow as pa
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold

import gpuimb as gi
from benchmarks.harness import header, race, race_header, row, seconds, size, wanted

TRAIN_ROWS = 50_000
NEW_ROWS = 1_000_000
FEWER_ROWS = 200_000
"""For the jobs whose peers are slow."""
CATEGORIES = ["category", "channel", "device", "card_tier"]

PEER_SCRIPT = f"""
import sys, lightgbm, polars as pl
booster = lightgbm.Booster(model_file="booster.txt")
levels = dict(zip({CATEGORIES}, booster.pandas_categorical))
table = pl.read_csv(sys.argv[1], try_parse_dates=True)
features = table.with_columns(
    *(pl.col(name).cast(pl.Enum(levels[name])).to_physical() for name in levels), pl.col("time").dt.epoch("s")
).select(pl.col(booster.feature_name()).cast(pl.Float64))
probability = booster.predict(features.to_numpy())
table.with_columns(probability=probability, prediction=(probability >= 0.5).astype(int)).write_csv("peer.csv")
"""
FIT_SCRIPT = f"""
import gpuimb as gi
table = gi.make_transactions({TRAIN_ROWS}, random_state=1).drop(columns="transaction_id")
model = gi.ImbalancedClassifier("boosted_trees", random_state=0).fit(table.drop(columns="fraud"), table["fraud"])
model.save("released.gpuimb")
"""
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def for_lightgbm(X):
    """The frame as LightGBM takes it. Making it is not timed."""
    return X.assign(time=X["time"].astype("datetime64[s]").astype("int64")).astype(
        dict.fromkeys(CATEGORIES, "category")
    )


def as_matrix(X):
    frame = for_lightgbm(X)
    return np.ascontiguousarray(frame.assign(**{name: frame[name].cat.codes for name in CATEGORIES}), np.float32)


def ours(name, X, y, **settings):
    return gi.ImbalancedClassifier(name, random_state=0, **settings).fit(X, y)


def booster_for(X, y, **settings):
    return lightgbm.LGBMClassifier(verbose=-1, random_state=0, **settings).fit(X, y).booster_


def bagged_boosters(X, y):
    """What a practised user writes: five boosters, each stopped early on its own fold."""
    boosters = []
    for train, held in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y):
        model = lightgbm.LGBMClassifier(
            n_estimators=2000, learning_rate=0.04, colsample_bytree=0.7, subsample=0.8, subsample_freq=1,
            reg_lambda=5, cat_smooth=50, verbose=-1,
        )  # fmt: skip
        stop = [lightgbm.early_stopping(50, verbose=False)]
        with warnings.catch_warnings(action="ignore"):
            model.fit(X.iloc[train], y[train], eval_set=[(X.iloc[held], y[held])], callbacks=stop)
        boosters.append(model.booster_)
    return boosters


def mean_of(boosters, X):
    return np.mean([booster.predict(X) for booster in boosters], axis=0)


def job(name, model, rows, peer, work, goal=None):
    if wanted(name):
        race(name, partial(model.predict_proba, rows), {peer: work}, goal, budget=1)


def boosted_trees(model, booster, X, y, new):
    frame = for_lightgbm(new)
    kinds = {"pandas": new, "Polars": pl.from_pandas(new), "Arrow": pa.table(new)}
    for kind, rows in kinds.items():
        job(f"boosted_trees, 1M rows, {kind}", model, rows, "LightGBM", partial(booster.predict, frame), 10)
    for kind, rows in kinds.items():
        job(f"boosted_trees, one row, {kind}", model, rows[:1], "LightGBM", partial(booster.predict, frame[:1]), 3)

    train, matrix = as_matrix(X), as_matrix(new)
    of_numbers = ours("boosted_trees", train, y)
    peer = lightgbm.LGBMClassifier(verbose=-1, random_state=0).fit(train, y)
    job("boosted_trees, 1M rows, NumPy", of_numbers, matrix, "LightGBM", partial(peer.predict_proba, matrix), 10)
    one = matrix[:1]
    job("boosted_trees, one row, NumPy", of_numbers, one, "LightGBM", partial(peer.predict_proba, one), 3)
    job("boosted_trees, one row, NumPy", of_numbers, one, "its bare Booster", partial(peer.booster_.predict, one))
    if find_spec("daal4py"):
        import daal4py

        converted = partial(daal4py.mb.convert_model(peer).predict_proba, matrix)
        job("boosted_trees, 1M rows, pandas", model, new, "oneDAL, given a float32 matrix", converted, 2)


def other_models(X, y, new):
    train, frame = for_lightgbm(X), for_lightgbm(new)
    if wanted(name := "boosted_trees, three folds, 200k rows"):
        boosters = [booster_for(train, y, n_estimators=40, num_leaves=12)] * 3
        job(name, ours("boosted_trees", X, y, cv=3), new, "LightGBM", partial(mean_of, boosters, frame))
    if wanted(name := "boosted_trees, three classes, 200k rows"):
        classes = np.where(y, 2, np.random.default_rng(0).random(len(y)) < X["amount"].rank(pct=True))
        booster = booster_for(train, classes)
        job(name, ours("boosted_trees", X, classes), new, "LightGBM", partial(booster.predict, frame))
    if wanted(name := "random_forest, 200k rows"):
        model = ours("random_forest", X, y)
        own = model.estimators_[0]
        settings = {"max_samples": min(own.rows_per_tree, len(X)), "min_samples_leaf": own.min_leaf, "n_jobs": -1}
        forest = RandomForestClassifier(own.trees, criterion="entropy", **settings).fit(as_matrix(X), y)
        job(name, model, new, "scikit-learn", partial(forest.predict_proba, as_matrix(new)))
    if wanted("auto, 200k rows") or wanted("auto, one row"):
        model, boosters = ours("auto", X, y), bagged_boosters(train, y)
        job("auto, 200k rows", model, new, "five boosters", partial(mean_of, boosters, frame), 5)
        job("auto, one row", model, new[:1], "five boosters", partial(mean_of, boosters, frame[:1]), 3)


def launch(folder, *arguments, repeats=2, package=Path(gi.__file__).parent.parent):
    """The least seconds and peak bytes of a new Python process."""
    command = [sys.executable, "-c", LAUNCHER, *arguments]
    environment = os.environ | {"PYTHONPATH": str(package)}
    runs = [subprocess.check_output(command, cwd=folder, env=environment).split() for _ in range(repeats)]
    took, peak = np.array(runs, dtype=float).min(axis=0)
    return took, peak * (1 if sys.platform == "darwin" else 1024)


def predict(file, model="model.gpuimb", out="scored.csv"):
    return "-m", "gpuimb", "predict", model, file, "--out", out


def report(name, mine, peer="", theirs=None, goal=None):
    if theirs is None:
        row(name, seconds(mine[0]), "", "", "", "", size(mine[1]))
        return
    ratio = theirs[0] / mine[0]
    target = "" if goal is None else f"{goal}x{' (missed)' if ratio < goal else ''}"
    row(
        name,
        seconds(mine[0]),
        peer,
        seconds(theirs[0]),
        f"{ratio:.1f}x",
        target,
        f"{size(mine[1])} / {size(theirs[1])}",
    )


def command_line(model, booster, table, folder):
    model.save(folder / "model.gpuimb")
    booster.save_model(folder / "booster.txt")
    frame = pl.from_pandas(table)
    for name, rows, quoting in (
        ("one", frame[:1], "necessary"),
        ("new", frame, "necessary"),
        ("quoted", frame, "always"),
    ):
        rows.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S", quote_style=quoting)
    frame.write_parquet(folder / "new.parquet")
    with open(folder / "long.csv", "wb") as long:
        for copy in range(4):
            with open(folder / "new.csv", "rb") as new:
                if copy:
                    new.readline()
                shutil.copyfileobj(new, long)
    time.sleep(0.2)

    script = "Polars and LightGBM"
    header("Job", "gpuimb", "Peer", "Its time", "Ratio", "Goal", "Peak memory, ours / peer's")
    mine, theirs = (
        launch(folder, *predict("new.csv"), repeats=3),
        launch(folder, "-c", PEER_SCRIPT, "new.csv", repeats=3),
    )
    report("predict, a CSV of 1M rows", mine, script, theirs, 2)
    report("predict, the same with every cell quoted", launch(folder, *predict("quoted.csv")))
    report("predict, a CSV of 4M rows", launch(folder, *predict("long.csv"), repeats=1))
    report("predict, Parquet of 1M rows", launch(folder, *predict("new.parquet", out="scored.parquet")))
    mine = launch(folder, *predict("one.csv"), repeats=3)
    report("predict, one row", mine, script, launch(folder, "-c", PEER_SCRIPT, "one.csv", repeats=3))
    if released := os.environ.get("GPUIMB_RELEASED"):
        launch(folder, "-c", FIT_SCRIPT, repeats=1, package=released)
        theirs = launch(folder, *predict("one.csv", "released.gpuimb"), repeats=3, package=released)
        report("predict, one row", mine, "the earlier gpuimb", theirs, 2)


def main():
    train = gi.make_transactions(TRAIN_ROWS, random_state=1).drop(columns="transaction_id")
    X, y = train.drop(columns="fraud"), train["fraud"].to_numpy()
    table = gi.make_transactions(NEW_ROWS, random_state=0).drop(columns="fraud")
    new = table.drop(columns="transaction_id")
    model, booster = ours("boosted_trees", X, y), booster_for(for_lightgbm(X), y)
    race_header()
    boosted_trees(model, booster, X, y, new)
    other_models(X, y, new[:: NEW_ROWS // FEWER_ROWS].copy())
    if wanted("predict"):
        print()
        with tempfile.TemporaryDirectory() as folder:
            command_line(model, booster, table, Path(folder))
