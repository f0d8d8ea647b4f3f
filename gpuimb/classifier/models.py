"""The built-in models, on the CPU and on a GPU, each set up for the size of its training set."""

from collections.abc import Callable
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from gpuimb.backends import optional, select_backend
from gpuimb.models.svm import NystroemSVM
from gpuimb.tables import Table

EXACT_SVM_ROWS = 2_000
EXACT_SVM_ROWS_GPU = 50_000
GPU_ROWS = 100_000
"""From this size "auto" moves a host table. It is fixed, and not timed, as the two forms of a model differ."""
_SMOOTHING = 1e-2
"""Added to naive Bayes' variances: an indicator that is constant in one class would otherwise decide alone."""


class Size(NamedTuple):
    """The rows before and after resampling, and how many models are fitted on folds to vote together."""

    real: int
    rows: int
    members: int


def _leaf(size: Size) -> int:
    return int(np.clip(size.real // 8_000, 2, 5))


def _draws(size: Size) -> int:
    """The rows for each tree of a forest: a falling share as the table grows, which keeps its time in bounds."""
    return min(size.rows, size.real, int(70 * size.real**0.5))


def _forest(size: Size) -> Any:
    trees = 100 if size.members == 1 else max(25, 75 // size.members)
    return RandomForestClassifier(trees, criterion="entropy", min_samples_leaf=_leaf(size), max_samples=_draws(size))


def _boosting(size: Size) -> tuple[int, float, int, float, float, int]:
    """Rounds, rate, leaves, penalty, share of columns and bins. Few positives are fitted as well by few small trees."""
    return (40, 0.18, 12, 3, 1.0, 63) if size.members > 1 else (100, 0.1, 31, 10, 0.5, 255)


def _boosted_trees(size: Size) -> Any:
    names = ("max_iter", "learning_rate", "max_leaf_nodes", "l2_regularization", "max_features", "max_bins")
    shape = dict(zip(names, _boosting(size), strict=True))
    # Early stopping would watch resampled rows, whose twins it has trained on.
    return HistGradientBoostingClassifier(
        **shape, min_samples_leaf=int(np.clip(size.rows // 50, 2, 20)), early_stopping=False
    )


def _neural_net(size: Size) -> Any:
    """About the same number of steps whatever the technique, each on a batch large enough to be worth its overhead."""
    batch = min(size.rows, int(np.clip(size.rows // 20, 64, 1024)))
    steps = int(np.clip(size.real // 40, 200, 3_000))
    return MLPClassifier(
        (32,),
        batch_size=batch,
        max_iter=ceil(steps * batch / size.rows),
        learning_rate_init=max(0.01, 6 / steps),
        beta_2=0.95,
        alpha=batch / 5_000,
    )


def _svm(size: Size) -> Any:
    return SVC() if size.real <= EXACT_SVM_ROWS else NystroemSVM(landmarks=int(np.clip(size.real // 100, 100, 300)))


_ON_CPU: dict[str, Callable[[Size], Any]] = {
    "logistic": lambda size: LogisticRegression(max_iter=300),
    "naive_bayes": lambda size: GaussianNB(var_smoothing=_SMOOTHING),
    "neural_net": _neural_net,
    "random_forest": _forest,
    "boosted_trees": _boosted_trees,
    "svm": _svm,
    "tree": lambda size: DecisionTreeClassifier(min_samples_leaf=5 * _leaf(size), max_depth=16),
}
MODELS = tuple(_ON_CPU)


def _on_gpu(name: str, size: Size) -> Any:
    """The GPU form, or None if the model has none or its library is missing."""
    if name == "boosted_trees" and (xgboost := optional("xgboost")) and xgboost.build_info()["USE_CUDA"]:
        names = ("n_estimators", "learning_rate", "max_leaves", "reg_lambda", "colsample_bynode", "max_bin")
        shape = dict(zip(names, _boosting(size), strict=True))
        return xgboost.XGBClassifier(**shape, max_depth=0, grow_policy="lossguide", device="cuda")
    if name == "logistic" and (module := optional("cuml.linear_model")):
        return module.LogisticRegression(max_iter=300)
    if name == "naive_bayes" and (module := optional("cuml.naive_bayes")):
        return module.GaussianNB(var_smoothing=_SMOOTHING)
    if name == "random_forest" and (module := optional("cuml.ensemble")):
        # With more than one stream, a seed does not fix the forest.
        return module.RandomForestClassifier(
            split_criterion="entropy",
            min_samples_leaf=_leaf(size),
            max_samples=min(1.0, 4 * _draws(size) / size.rows),
            max_depth=20,
            n_streams=1,
        )
    if name == "svm" and (module := optional("cuml.svm")):
        exact = size.real <= EXACT_SVM_ROWS_GPU
        return module.SVC() if exact else NystroemSVM(module.LinearSVC(), landmarks=400, max_rows=500_000)
    return None


def runs_on_gpu(device: str, table: Table) -> bool:
    """Whether built-in models should take their GPU form for this table."""
    work = inf if table.n_rows >= GPU_ROWS else 0
    return select_backend(device, table.backend.xp.empty(0), work).name == "gpu"


def make_model(name: str, size: Size, gpu: bool) -> Any:
    """An unfitted built-in model."""
    model = _on_gpu(name, size) if gpu else None
    return _ON_CPU[name](size) if model is None else model


def gives_probabilities(model: Any) -> bool:
    """Whether a model, or a built-in model's name, gives probabilities without calibration."""
    return model != "svm" if isinstance(model, str) else hasattr(model, "predict_proba")


def check_model(model: Any) -> None:
    """Refuse what is neither a built-in model's name nor a classifier that gives scores."""
    if isinstance(model, str):
        if model not in MODELS:
            raise ValueError(f"There is no model {model!r}. The models are {', '.join(MODELS)}.")
    elif isinstance(model, type):
        raise TypeError(f"A model must be an instance, not a class. Use {model.__name__}().")
    elif not hasattr(model, "fit") or not (hasattr(model, "predict_proba") or hasattr(model, "decision_function")):
        raise TypeError(f"A model needs fit, and predict_proba or decision_function, which {model!r} lacks.")
