"""A capacity beside pandas, many classes beside balanced LightGBM, and the coverage of the range of a cutoff."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

import gpuimb as gi
from benchmarks import harness
from benchmarks.harness import header, measure, once, race, race_header, row, seconds, wanted
from gpuimb.evaluation.measures import Counts, find_measure

RUNS = 200
NEGATIVES = 20
"""For each positive."""
POSITIVES = (10, 50, 400)


def capacity():
    table = gi.make_transactions(1_000_000, random_state=0).drop(columns="transaction_id")
    X, y = table.drop(columns="fraud"), table["fraud"]
    model = gi.ImbalancedClassifier(objective=gi.Costs(fp=5, fn="amount"), random_state=0).fit(X[::20], y[::20])

    def by_hand():
        p = model.positive_probability(X)
        saving = p * X["amount"] - (1 - p) * 5
        rank = saving.groupby(X["time"].dt.date).rank("first", ascending=False)
        return (rank <= 200) & (saving > 0)

    race_header()
    race(
        "decide, 200 a day of 1,000,000 rows",
        lambda: model.decide(X, capacity=200, per="time"),
        {"our scores, and pandas": by_hand},
        None,
        lambda ours, theirs: ((ours["action"] == "flag") == theirs).all(),
    )
    print()
    header("gpuimb predict", "Plain", "--capacity 200 --per time", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.gpuimb"))
        for n_rows in (1, len(X)):
            X[:n_rows].to_csv(Path(folder, "rows.csv"), index=False)
            plain, bounded = (_predict(folder, *flags) for flags in ([], ["--capacity", "200", "--per", "time"]))
            row(f"{n_rows:,} rows", seconds(plain), seconds(bounded), f"{bounded / plain:.2f}")
    print()


def _predict(folder, *flags):
    files = [str(Path(folder, name)) for name in ("model.gpuimb", "rows.csv", "out.csv")]
    command = [sys.executable, "-m", "gpuimb", "predict", *files[:2], "--out", files[2], *flags]
    return measure(lambda: subprocess.run(command, check=True, capture_output=True)).seconds


def many_classes():
    from lightgbm import LGBMClassifier

    if harness.OPTIONS.data is None or not (path := Path(harness.OPTIONS.data) / "fars.csv.gz").exists():
        print("(fars is left out: pass --data with a folder that holds fars.csv.gz)")
        return
    table = gi.read_table(path, target="INJURY_SEVERITY")
    y = table.pop("INJURY_SEVERITY")
    X = table.astype({name: "category" for name in table if table[name].dtype.kind not in "if"})
    X.columns = [f"x{j}" for j in range(X.shape[1])]  # LightGBM refuses the brackets in the names.
    train, test, train_y, test_y = train_test_split(X, y, test_size=0.25, stratify=y, random_state=0)
    models = {"balanced LightGBM": LGBMClassifier(class_weight="balanced", verbose=-1)}
    for name in "boosted_trees", "auto":
        models[name] = gi.ImbalancedClassifier(name, objective="balanced_accuracy", random_state=0)
    header("Model, on fars", "Balanced accuracy", "Time")
    for name, model in models.items():
        if wanted(f"fars {name}"):
            timing = once(lambda model=model: model.fit(train, train_y).predict(test))
            row(name, f"{balanced_accuracy_score(test_y, timing.result):.3f}", seconds(timing.seconds))
    print()


def _true_best(criterion, separation):
    grid = np.linspace(-3, 8, 5000)
    counts = Counts(norm.sf(grid - separation), NEGATIVES * norm.sf(grid), 1.0, float(NEGATIVES))
    if criterion.startswith("cost"):
        return grid[(NEGATIVES * counts.tp - counts.fp).argmax()]
    found = find_measure(criterion)
    return grid[np.nanargmax(found.direction * found(counts))]


def _covered(criterion, separation, n_positives, random):
    best = _true_best(criterion, separation)
    truth = np.arange((NEGATIVES + 1) * n_positives) < n_positives
    hits = 0
    for _ in range(RUNS):
        miss = NEGATIVES * (random.lognormal(-0.5, 1, len(truth)) if criterion == "cost per row" else 1)
        goal = gi.Costs(fp=1, fn=miss) if criterion.startswith("cost") else criterion
        low, high = gi.sweep(truth, random.normal(separation * truth), warn=False).cutoff_range(goal)
        hits += low <= best <= high
    return f"{100 * hits / RUNS:.0f}"


def coverage():
    random = np.random.default_rng(0)
    header("% of runs", *(f"{count} positives" for count in POSITIVES))
    for criterion in "cost", "cost per row", "f1", "mcc", "youden", "top_left":
        cells = ([_covered(criterion, separation, count, random) for separation in (1, 2.6)] for count in POSITIVES)
        row(criterion, *map(" / ".join, cells))


def main():
    if wanted("capacity"):
        capacity()
    if wanted("fars boosted_trees") or wanted("fars auto") or wanted("fars balanced LightGBM"):
        many_classes()
    if wanted("coverage"):
        coverage()
