"""The model "auto" against five bagged, early-stopped boosters, on public tables that it has not seen.

    python -m benchmarks.quality FOLDER [--splits 3] [--max-rows N] [--flaml] [--tables NAME ...]

FOLDER holds the files named in `TABLES`. Times are CPU seconds, so other work on the machine changes them little.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

import gpuimb as gi

TEST_SHARE = 0.3


class Source(NamedTuple):
    file: str
    target: str
    positives: tuple
    set_aside: bool = False
    """Whether it was kept out of sight while "auto" was tuned."""


TABLES = {
    "abalone19": Source("abalone19.csv", "Class", ("positive",)),
    "bank": Source("bank.csv", "y", ("yes",)),
    "bank-full": Source("bank-full.csv.gz", "y", ("yes",)),
    "fars": Source("fars.csv.gz", "INJURY_SEVERITY", ("Possible_Injury",)),
    "flights": Source("flights.csv.gz", "two_hours_late", (True,)),
    "hypothyroid": Source(
        "hypothyroid.csv", "Class", ("compensated_hypothyroid", "primary_hypothyroid", "secondary_hypothyroid")
    ),
    "mammography": Source("mammography.csv", "class", ("'1'",)),
    "phoneme": Source("phoneme.csv", "class", (1,)),
    "pima": Source("pima.csv", "class", (1,)),
    "satimage": Source("satimage.csv", "class", (4,)),
    "adult": Source("adult_train.csv.gz", "income", (">50K",), set_aside=True),
    "german_credit": Source("german_credit.csv", "class", (2,), set_aside=True),
    "page_blocks": Source("page_blocks.csv", "Class", (2, 3, 4, 5), set_aside=True),
    "yeast5": Source("yeast5.csv", "Class", ("positive",), set_aside=True),
}


def read(folder, name):
    """A table's predictors, and its labels as 0 and 1."""
    source = TABLES[name]
    separator = ";" if name.startswith("bank") else ","
    table = pd.read_csv(Path(folder) / source.file, sep=separator, na_values="?", skipinitialspace=True)
    if name == "flights":
        table = table[table["arr_delay"].notna()]
        table = table.assign(two_hours_late=table["arr_delay"] >= 120, time_hour=pd.to_datetime(table["time_hour"]))
        table = table.drop(columns=["dep_time", "dep_delay", "arr_time", "arr_delay", "air_time"])
    return table.drop(columns=source.target), table[source.target].isin(source.positives).to_numpy(int)


def split(X, y, seed, max_rows=None):
    """Training predictors, test predictors, training labels and test labels."""
    if max_rows and len(y) > max_rows:
        X, _, y, _ = train_test_split(X, y, train_size=max_rows, stratify=y, random_state=seed)
    return train_test_split(X, y, test_size=TEST_SHARE, stratify=y, random_state=seed)


def as_lightgbm_takes(X, like):
    """Dates as seconds, and text as the categories of the table `like`."""
    columns = {}
    for j, name in enumerate(X.columns):
        column = X[name]
        if column.dtype.kind == "M":
            column = (column - like[name].min()).dt.total_seconds()
        elif column.dtype.kind not in "biuf":
            levels = pd.Index(like[name].dropna().unique()).sort_values()
            column = pd.Categorical.from_codes(levels.get_indexer(column), levels)
        columns[f"column_{j}"] = column
    return pd.DataFrame(columns)


def fit_baseline(X, y, seed):
    settings = {"objective": "binary", "learning_rate": 0.04, "feature_fraction": 0.7, "bagging_fraction": 0.8}
    settings |= {"bagging_freq": 1, "lambda_l2": 5, "cat_smooth": 50, "verbosity": -1}
    table = as_lightgbm_takes(X, X)
    boosters = []
    for train, held in StratifiedKFold(5, shuffle=True, random_state=seed).split(table, y):
        rows = lightgbm.Dataset(table.iloc[train], y[train])
        watched = [rows.create_valid(table.iloc[held], y[held])]
        stop = lightgbm.early_stopping(50, verbose=False)
        boosters.append(lightgbm.train(settings, rows, 2000, watched, callbacks=[stop]))

    def score(new):
        new = as_lightgbm_takes(new, X)
        return np.mean([booster.predict(new) for booster in boosters], axis=0)

    return score


def fit_auto(X, y, seed):
    return gi.ImbalancedClassifier("auto", pos_label=1, random_state=seed).fit(X, y).positive_probability


def fit_flaml(X, y, seed, seconds):
    from flaml import AutoML

    search = AutoML()
    search.fit(as_lightgbm_takes(X, X), y, metric="ap", time_budget=seconds, seed=seed, verbose=0)
    return lambda new: search.predict_proba(as_lightgbm_takes(new, X))[:, 1]


def measure(fit, parts, *settings):
    X, new, y, truth = parts
    clock = time.perf_counter()
    cpu = time.process_time()
    score = fit(X, y, *settings)
    times = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - clock}
    probabilities = score(new)
    return times | {
        "ap": average_precision_score(truth, probabilities),
        "brier": brier_score_loss(truth, probabilities),
        "mean": probabilities.mean() / truth.mean(),
    }


def summarise(runs):
    """A row for each table, from a row for each table, split and model."""
    means = runs.pivot_table(["ap", "brier", "mean", "cpu"], "table", "model", sort=False)
    summary = means["ap"].assign(gain=means["ap", "auto"] - means["ap", "baseline"])
    summary["brier_ratio"] = means["brier", "auto"] / means["brier", "baseline"]
    summary["mean_over_prevalence"] = means["mean", "auto"]
    summary["cpu_ratio"] = means["cpu", "auto"] / means["cpu", "baseline"]
    set_aside = np.array([TABLES[name].set_aside for name in summary.index])
    groups = {"mean, tuned on": summary[~set_aside], "mean, set aside": summary[set_aside], "mean": summary}
    return pd.concat([summary, pd.DataFrame({name: rows.mean() for name, rows in groups.items()}).T])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--max-rows", type=int, help="take a stratified sample of larger tables")
    parser.add_argument("--flaml", action="store_true", help='also run FLAML, for as long as "auto" took')
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()

    warm_up = split(*read(options.folder, "phoneme"), seed=0)
    for fit in fit_baseline, fit_auto:
        measure(fit, warm_up, 0)
    runs = []
    for name in options.tables:
        X, y = read(options.folder, name)
        for seed in range(options.splits):
            parts = split(X, y, seed, options.max_rows)
            found = {"baseline": measure(fit_baseline, parts, seed), "auto": measure(fit_auto, parts, seed)}
            if options.flaml:
                found["flaml"] = measure(fit_flaml, parts, seed, found["auto"]["wall"])
            for model, figures in found.items():
                runs.append({"table": name, "model": model} | figures)
                print(name, seed, model, *(f"{key}={value:.5f}" for key, value in figures.items()), flush=True)
    print(summarise(pd.DataFrame(runs)).round(3).to_string())


if __name__ == "__main__":
    main()
