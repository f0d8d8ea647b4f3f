"""The learners that "auto" blends, which depend on the size of the table."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from gpuimb.models.auto.boosting import Booster, Boosting, fit_booster, on_gpu
from gpuimb.models.auto.network import QuickNetwork
from gpuimb.models.built_in import Specification, penalised_logistic

PILOT = "trees"
_MANY_ROUNDS = 180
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


def _logistic(strength: float) -> Specification:
    def fit(model: LogisticRegression, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> None:
        model.fit(X.astype(np.float64), y, sample_weight=weights)  # In float32, BLAS raises false warnings.

    return Specification(lambda size: penalised_logistic(strength, max_iter=1_000, tol=1e-3), fit=fit)


def _network(layers: tuple[int, ...], steps: int) -> Specification:
    if len(layers) == 1:
        return _on_cpu(QuickNetwork(layers, steps, learning_rate=0.04, weight_decay=0.03))
    return _on_cpu(QuickNetwork(layers, steps, learning_rate=0.02, weight_decay=0.1))


def learners_for(class_counts: np.ndarray, n_features: int, rounds: int = 0) -> dict[str, Learner]:
    """`PILOT` is fitted first, and `rounds` are those that it kept. If they are few, the others need less time too."""
    n_rows = int(class_counts.sum())
    minority = n_rows - int(class_counts.max())
    effort = float(np.clip(rounds / _MANY_ROUNDS, 0.25, 1))
    steps = int(np.clip(n_rows / 4, 100, 200 + effort * min(2.4 * minority, 1_800)))
    logistic = _logistic(float(np.clip(5 * n_features / minority, 0.3, 50)))
    randomised = Boosting(leaves=31, learning_rate=0.1, column_share=0.8, min_leaf=5, l2=2, random_thresholds=True)
    if n_rows >= LARGE_ROWS:
        trees = Boosting(leaves=31, learning_rate=0.05, column_share=0.5, min_leaf=20, l2=5, rounds=1_500, patience=30)
        return {
            PILOT: Learner(_booster(trees), 2, max(300_000, 5 * minority)),
            "randomised_trees": Learner(_booster(randomised), 1, 200_000),
            "network": Learner(_network((48, 32), max(steps, min(n_rows // 25, 8_000))), 1, 200_000),
            "logistic": Learner(logistic, 0.25, 30_000),
        }
    # Only a table on which boosting goes on long repays many trees, or a long-trained network.
    smoothness = effort**2
    leaves = int(np.clip(0.7 * minority**0.5, 6, 31))
    trees = Boosting(leaves, learning_rate=0.08, column_share=0.5, min_leaf=int(np.clip(n_rows // 20, 2, 10)), l2=3)
    forest = ExtraTreesClassifier(round(8 + 42 * smoothness), criterion="entropy", max_features=0.5)
    learners = {
        PILOT: Learner(_booster(trees), 1, 2 * LARGE_ROWS),
        "extra_trees": Learner(_on_cpu(forest), 1, int(effort * LARGE_ROWS)),
        "network": Learner(_network((128,), steps), 1, 2 * LARGE_ROWS),
        "logistic": Learner(logistic, 0.7, LARGE_ROWS),
    }
    if n_rows >= MEDIUM_ROWS:
        randomised = randomised._replace(leaves=min(31, 3 * leaves // 2), learning_rate=0.12, patience=15)
        deep = QuickNetwork((64, 64, 64), int((0.15 + 1.6 * smoothness) * steps), learning_rate=0.01, weight_decay=0.2)
        learners["network"] = Learner(_network((128,), min(steps, 600)), 0.7, 2 * LARGE_ROWS)
        learners["deep_network"] = Learner(_on_cpu(deep), 1, 2 * LARGE_ROWS)
        learners["randomised_trees"] = Learner(_booster(randomised), 0.7, 2 * LARGE_ROWS)
    return learners
