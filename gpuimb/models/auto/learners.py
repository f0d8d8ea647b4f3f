"""The learners that "auto" blends, each set up for the size of its training set."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from gpuimb.models.auto.boosting import Booster, Boosting, fit_booster, on_gpu
from gpuimb.models.auto.network import QuickNetwork
from gpuimb.models.built_in import Size, Specification


class Learner(NamedTuple):
    specification: Specification
    prior: float
    """Its share of the blend, before the held-out rows have their say."""
    max_rows: int
    """Beyond this it gets a sample of the larger classes, weighted up."""
    one_hot: bool = False


def _booster(settings: Callable[[Size], Boosting]) -> Specification:
    return Specification(
        lambda size: Booster(settings(size)),
        "xgboost",
        lambda xgboost, size: on_gpu(xgboost, settings(size)),
        fit_watching=fit_booster,
    )


def _min_leaf(size: Size) -> int:
    return int(np.clip(size.rows // 50, 2, 20))


LEARNERS = {
    "large_trees": Learner(_booster(lambda size: Boosting(31, 0.06, 0.5, _min_leaf(size), 5)), 1, 300_000),
    "small_trees": Learner(_booster(lambda size: Boosting(6, 0.1, 0.5, _min_leaf(size), 5)), 1, 100_000),
    "extra_trees": Learner(
        Specification(lambda size: ExtraTreesClassifier(20, criterion="entropy", max_features=0.5, min_samples_leaf=2)),
        1,
        10_000,
    ),
    "network": Learner(Specification(lambda size: QuickNetwork()), 1, 100_000, one_hot=True),
    "logistic": Learner(
        Specification(lambda size: LogisticRegression(max_iter=300, tol=1e-3)), 1, 20_000, one_hot=True
    ),
}


def learners_for(n_rows: int) -> dict[str, Learner]:
    return LEARNERS
