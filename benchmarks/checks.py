"""How often `check` raises an alarm on fresh rows of public tables, and how often on broken ones.

    python -m benchmarks.checks FOLDER [--models auto logistic tree] [--draws 20]

FOLDER is that of `benchmarks.quality`. Each table is halved: a model is fitted to one half, and samples of the
other are checked, with their labels.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd

import gpuimb as gi
from benchmarks.quality import TABLES, read

SIZES = (1, 10, 100, 1_000, 10_000, 30_000)
MAX_ROWS = 60_000


def faults(X, y, random, whole):
    """The same rows with one thing wrong, in a numeric column that is chosen at random."""
    name = random.choice([name for name in X if X[name].dtype.kind in "if" and whole[name].nunique() > 10])
    yield "fresh", X, y
    yield "a column goes blank", X.assign(**{name: np.nan}), y
    yield "a column sticks at its median", X.assign(**{name: X[name].median()}), y
    yield "a column is multiplied by 100", X.assign(**{name: X[name] * 100}), y
    yield "a column is multiplied by 1.6", X.assign(**{name: X[name] * 1.609}), y
    kept = (y == 1) | (random.random(len(y)) < 0.5)
    if kept.any():
        yield "half the negatives are gone", X[kept], y[kept]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--models", nargs="+", default=["auto", "logistic", "tree"])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    random, alarms = np.random.default_rng(0), defaultdict(list)
    for table in options.tables:
        X, y = read(options.folder, table)
        train, rest = np.array_split(random.permutation(len(y))[:MAX_ROWS], 2)
        for name in options.models:
            model = gi.ImbalancedClassifier(name, objective=gi.Costs(fp=1, fn=10), pos_label=1, random_state=0)
            model.fit(X.iloc[train], y[train])
            for size in (size for size in SIZES if size <= len(rest)):
                for draw in range(min(options.draws, len(rest) // size)):
                    rows = rest[draw * size : (draw + 1) * size]
                    for fault, new, truth in faults(X.iloc[rows], y[rows], random, X):
                        check = model.check(new, truth)
                        alarms[fault, size].append(check.needs_action)
                        if fault == "fresh" and check.needs_action:
                            print(table, name, size, check.verdict, flush=True)
                        if draw > 1:
                            break
    found = pd.Series({key: f"{sum(own)} of {len(own)}" for key, own in alarms.items()})
    print(found.unstack(sort=False).to_string())


if __name__ == "__main__":
    main()
