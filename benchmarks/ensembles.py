"""The ensembles, the pipeline and the metrics beside imbalanced-learn: speed, and with --data accuracy too."""

from functools import partial
from pathlib import Path

import imblearn.datasets
import imblearn.ensemble
import imblearn.metrics
import imblearn.metrics.pairwise
import imblearn.model_selection
import imblearn.over_sampling
import imblearn.pipeline
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from benchmarks import harness
from benchmarks.harness import header, race, race_header, row, wanted

ENSEMBLES = [
    ("BalancedRandomForestClassifier", {}),
    ("BalancedBaggingClassifier", {}),
    ("EasyEnsembleClassifier", {}),
    ("RUSBoostClassifier", {}),
    ("RUSBoostClassifier", {"learning_rate": 0.1, "estimator": DecisionTreeClassifier(max_depth=3)}),
]
METRICS = [name for name in imblearn.metrics.__all__ if name != "make_index_balanced_accuracy"]
TABLES = ["mammography.csv", "satimage.csv", "yeast5.csv", "abalone19.csv", "bank.csv"]
BUDGET = 0.5


def label(name, settings):
    return name + "".join(f", {key}={value}" for key, value in settings.items())


def ensembles(X, y):
    """The peer is the faster of imbalanced-learn on one core, its default, and on all."""
    for name, settings in ENSEMBLES:
        if not wanted(title := label(name, settings)):
            continue
        ours = getattr(gi, name)(random_state=0, **settings)
        if name == "RUSBoostClassifier":
            ours.set_params(balanced_error=False)  # So that both stop by the same rule.
        peers = {"imbalanced-learn": getattr(imblearn.ensemble, name)(random_state=0, **settings)}
        if hasattr(ours, "n_jobs"):
            peers["imbalanced-learn, n_jobs=-1"] = clone(peers["imbalanced-learn"]).set_params(n_jobs=-1)
        fits = {key: partial(peer.fit, X, y) for key, peer in peers.items()}
        race(f"{title}: fit", partial(ours.fit, X, y), fits, 3, budget=BUDGET)
        scores = {key: partial(peer.predict_proba, X) for key, peer in peers.items()}
        race(f"{title}: score", partial(ours.predict_proba, X), scores, 10, budget=BUDGET)


def sparse_forest(X, y):
    """On a matrix that is filled enough for our own kernel, and on a wide one, where both use scikit-learn's trees."""
    narrow = sparse.csr_matrix(np.where(X > 2, X, 0))
    wide = sparse.hstack([narrow, sparse.random(len(y), 5_000, 0.002, random_state=np.random.default_rng(0))]).tocsr()
    for rows in (narrow, wide):
        if wanted(title := f"A forest of 30 trees, sparse, {rows.shape[1]:,} columns"):
            ours, peer = (library.ensemble.BalancedRandomForestClassifier(30) for library in (gi, imblearn))
            for method, arguments in {"fit": (rows, y), "predict_proba": (rows,)}.items():
                theirs = {"imbalanced-learn": partial(getattr(peer, method), *arguments)}
                race(f"{title}: {method}", partial(getattr(ours, method), *arguments), theirs, 2, budget=BUDGET)


def same_numbers(ours, theirs):
    return ours == theirs if isinstance(ours, str) else np.allclose(ours, theirs)


def others(X, y):
    predicted = np.where(X[:, 0] > 4, 1 - y, y)
    codes = (abs(X) * 2).astype(np.int32)

    def fit_pipeline(library):
        steps = StandardScaler(), library.over_sampling.SMOTE(random_state=0), GaussianNB()
        return library.pipeline.make_pipeline(*steps).fit(X, y)

    def index_balanced(library):
        return library.metrics.make_index_balanced_accuracy()(library.metrics.geometric_mean_score)(y, predicted)

    def value_difference(library):
        return library.metrics.pairwise.ValueDifferenceMetric().fit(codes, y).pairwise(codes[:1_000])

    def folds(library):
        return [test for _, test in library.model_selection.InstanceHardnessCV(LogisticRegression()).split(X, y)]

    def imbalance(library):
        return library.datasets.make_imbalance(X, y, sampling_strategy={0: 50_000, 1: 100}, random_state=0)

    def measure(name, library):
        return getattr(library.metrics, name)(y, predicted)

    jobs = {name: (partial(measure, name), same_numbers) for name in METRICS} | {
        "make_index_balanced_accuracy": (index_balanced, same_numbers),
        "ValueDifferenceMetric": (value_difference, same_numbers),
        "InstanceHardnessCV": (folds, same_numbers),
        "make_imbalance": (imbalance, None),
        "Pipeline of a scaler, SMOTE and naive Bayes": (fit_pipeline, None),
    }
    for name, (job, same) in jobs.items():
        if wanted(name):
            race(name, partial(job, gi), {"imbalanced-learn": partial(job, imblearn)}, 2, same, BUDGET / 2)


def held_out_figures(model, X, y):
    found = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        try:
            scores = clone(model).fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
        except ValueError:  # imbalanced-learn's RUSBoost, if its first round is no better than chance.
            return "fails"
        found.append((average_precision_score(y[test], scores), balanced_accuracy_score(y[test], scores > 0.5)))
    return "{:.3f} / {:.3f}".format(*np.mean(found, axis=0))


def accuracy(folder):
    """Average precision and balanced accuracy over three folds. Ours gets the raw table, and the peer indicators."""
    header("Table", "Ensemble", "gpuimb", "imbalanced-learn")
    for file in TABLES:
        X = pd.read_csv(Path(folder) / file, sep=None, engine="python")
        target = X.pop(X.columns[-1])
        y = (target == target.value_counts().idxmin()).to_numpy()
        for name, settings in [*ENSEMBLES, ("SelfPacedEnsembleClassifier", {})]:
            ours = held_out_figures(getattr(gi, name)(random_state=0, **settings), X, y)
            peer = getattr(imblearn.ensemble, name, None)
            theirs = held_out_figures(peer(random_state=0, **settings), pd.get_dummies(X), y) if peer else ""
            row(file, label(name, settings), ours, theirs)


def main():
    X, y = make_classification(100_000, 30, n_informative=10, weights=[0.99], flip_y=0, random_state=0)
    race_header()
    ensembles(X, y)
    sparse_forest(X, y)
    others(X, y)
    if harness.OPTIONS.data and wanted("accuracy of the ensembles"):
        print()
        accuracy(harness.OPTIONS.data)
