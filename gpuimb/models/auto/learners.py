"""The learners that "auto" blends, which depend on the size of the table."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from gpuimb.models.auto.boosting import Booster, Boosting, fit_booster, on_gpu
from gpuimb.models.auto.network import QuickNetwork
from gpuimb.models.built_in import Specification

MEDIUM_ROWS = 3_000
LARGE_ROWS = 15_000
"""From here boosted trees do nearly all the good, and deep trees or wide networks would only slow the scoring."""


class Learner(NamedTuple):
    specification: Specification
    prior: float
    """Its relative weight in the blend, before the held-out rows have their say."""
    max_rows: int
    """Beyond this it gets a sample of the larger classes, weighted up."""


def _booster(settings: Boosting) -> Specification:
    return Specification(
        lambda size: Booster(settings),
        "xgboost",
        lambda xgboost, size: on_gpu(xgboost, settings),
        fit_watching=fit_booster,
    )


def _on_cpu(estimator: Any) -> Specification:
    return Specification(lambda size: estimator)


def learners_for(class_counts: np.ndarray, n_features: int) -> dict[str, Learner]:
    n_rows = int(class_counts.sum())
    minority = n_rows - int(class_counts.max())
    steps = int(np.clip(min(n_rows / 4, 200 + 2.4 * minority), 100, 2_000))
    logistic = LogisticRegression(C=np.clip(minority / (5 * n_features), 0.02, 3), max_iter=1_000, tol=1e-3)
    randomised = Boosting(leaves=31, learning_rate=0.1, column_share=0.8, min_leaf=5, l2=2, random_thresholds=True)
    if n_rows >= LARGE_ROWS:
        large = Boosting(leaves=31, learning_rate=0.05, column_share=0.5, min_leaf=20, l2=5, rounds=1_500, patience=30)
        small = Boosting(leaves=6, learning_rate=0.15, column_share=0.5, min_leaf=20, l2=5, rounds=500)
        return {
            "large_trees": Learner(_booster(large), 2, max(300_000, 5 * minority)),
            "randomised_trees": Learner(_booster(randomised), 1, 200_000),
            "small_trees": Learner(_booster(small), 1, 100_000),
            "network": Learner(_on_cpu(QuickNetwork((32,), steps)), 1, 200_000),
            "logistic": Learner(_on_cpu(logistic), 0.25, 30_000),
        }
    leaves = int(np.clip(minority**0.5 * 0.7, 6, 31))
    trees = Boosting(leaves, learning_rate=0.08, column_share=0.5, min_leaf=int(np.clip(n_rows // 20, 2, 10)), l2=3)
    forest = ExtraTreesClassifier(20 if n_rows >= MEDIUM_ROWS else 12, criterion="entropy", max_features=0.5)
    learners = {
        "trees": Learner(_booster(trees), 1, 2 * LARGE_ROWS),
        "extra_trees": Learner(_on_cpu(forest), 1, LARGE_ROWS),
        "network": Learner(_on_cpu(QuickNetwork((128,), steps)), 1, 2 * LARGE_ROWS),
        "logistic": Learner(_on_cpu(logistic), 0.7, LARGE_ROWS),
    }
    if n_rows >= MEDIUM_ROWS:
        deep = QuickNetwork((48, 32, 32), steps, learning_rate=0.02, weight_decay=0.1)
        learners["deep_network"] = Learner(_on_cpu(deep), 0.7, 2 * LARGE_ROWS)
        learners["randomised_trees"] = Learner(_booster(randomised), 0.5, 2 * LARGE_ROWS)
    return learners
