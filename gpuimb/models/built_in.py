"""The built-in models, on the CPU and on a GPU, each set up for the size of its training set."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from gpuimb.backends import Array, optional, select_backend
from gpuimb.backends.estimates import LARGE_JOB
from gpuimb.models.balanced.named import METHODS, BalancedTrees
from gpuimb.models.learners.boosting import GradientBoosting
from gpuimb.models.learners.classical import fit_logistic, fit_naive_bayes
from gpuimb.models.learners.forest import RandomForest
from gpuimb.models.learners.network import NeuralNet
from gpuimb.models.svm import NystroemSVM
from gpuimb.tables import Table

EXACT_SVM_ROWS = 2_000
EXACT_SVM_ROWS_GPU = 50_000
GPU_ROWS = 100_000
"""From this size "auto" moves a host table. It is fixed, and not timed, as the two forms of a model differ."""
_SMOOTHING = 1e-2
"""Added to naive Bayes' variances: an indicator that is constant in one class would otherwise decide alone."""


class Size(NamedTuple):
    """The training rows before and after resampling, the folds that each get a model, and the classes."""

    real: int
    rows: int
    folds: int = 1
    classes: int = 2
    copies: float = 1
    """About how many of a table's rows each common row is weighted to stand for."""


class Validation(NamedTuple):
    """Held-out rows as features, with their columns of scores and their weights."""

    X: Array
    y: Array
    weights: Array


def penalised_logistic(strength: float, **settings: Any) -> LogisticRegression:
    """The penalty is `alpha` from scikit-learn 1.10, which warns of `C`, its inverse."""
    penalty = {"alpha": strength} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / strength}
    return LogisticRegression(**penalty, **settings)


def _min_leaf(size: Size) -> int:
    return int(np.clip(size.real // 8_000, 2, 5))


def _rows_per_tree(size: Size) -> int:
    """A falling share as the table grows, which keeps a forest's time in bounds."""
    return min(size.rows, size.real, int(70 * size.real**0.5))


def _forest(size: Size) -> RandomForest:
    trees = 100 if size.folds == 1 else max(25, 75 // size.folds)
    return RandomForest(trees, _rows_per_tree(size), _min_leaf(size))


def _cuml_forest(ensemble: Any, size: Size) -> Any:
    return ensemble.RandomForestClassifier(
        split_criterion="entropy",
        min_samples_leaf=_min_leaf(size),
        max_samples=min(1.0, 4 * _rows_per_tree(size) / size.rows),
        max_depth=20,
        n_streams=1,  # With more, a seed does not fix the forest.
    )


def _balanced_trees(method: str, size: Size) -> Any:
    return BalancedTrees(method, _rows_per_tree(size))


def _boosted_trees(size: Size) -> GradientBoosting:
    few = size.folds > 1  # Few positives are fitted as well by few small trees.
    noise = (1 + size.copies) / 2  # Sampling multiplies the variance of an evenly mixed leaf's gradient by this.
    return GradientBoosting(
        rounds=40 if few else 100,
        learning_rate=0.18 if few else 0.1,
        leaves=12 if few else 31,
        l2=noise * (3 if few else 10),
        column_share=1.0 if few else 0.5,
        bins=63 if few else 255,
        min_leaf=int(np.clip(size.rows // 50, 2, 20)),
        rows_per_tree=max(20_000, int(140 * size.real**0.5)),
    )


def gpu_booster(xgboost: Any, **settings: Any) -> Any:
    """Trees that grow leaf by leaf, as those on the CPU do. None if this build of XGBoost lacks CUDA."""
    if not xgboost.build_info()["USE_CUDA"]:
        return None
    return xgboost.XGBClassifier(max_depth=0, grow_policy="lossguide", device="cuda", **settings)


def _xgboost(xgboost: Any, size: Size) -> Any:
    like = _boosted_trees(size)
    return gpu_booster(
        xgboost,
        n_estimators=like.rounds,
        learning_rate=like.learning_rate,
        max_leaves=like.leaves,
        reg_lambda=like.l2,
        colsample_bynode=like.column_share,
        max_bin=like.bins,
    )


def _neural_net(size: Size) -> NeuralNet:
    """The same number of steps whatever the technique."""
    steps = int(np.clip(size.real // 40, 200, 3_000))
    batch = min(size.rows, int(np.clip(size.rows // 20, 64, 1024)))
    return NeuralNet(steps, batch, learning_rate=max(0.015, 6 / steps), l2=2e-4)


def _svm(size: Size) -> Any:
    return SVC() if size.real <= EXACT_SVM_ROWS else NystroemSVM(landmarks=int(np.clip(size.real // 100, 100, 300)))


def _cuml_svm(svm: Any, size: Size) -> Any:
    """cuML does not give the arrays of an exact SVM of several classes."""
    if size.real <= EXACT_SVM_ROWS_GPU and size.classes == 2:
        return svm.SVC()
    return NystroemSVM(svm.LinearSVC(), landmarks=400, max_rows=500_000)


def _fit(estimator: Any, X: Array, y: Array, weights: Array | None) -> None:
    estimator.fit(X, y, sample_weight=weights)


def _fit_svm(svm: Any, X: Array, y: Array, weights: Array | None) -> None:
    if not isinstance(svm, NystroemSVM):
        # The value of "scale", which a fitted SVC does not publish.
        svm.set_params(gamma=1 / (X.shape[1] * float(X.var()) or 1))
    svm.fit(X, y, sample_weight=weights)


class Specification(NamedTuple):
    cpu: Callable[[Size], Any]
    gpu_module: str | None = None
    gpu: Callable[[Any, Size], Any] | None = None
    """From that module, the GPU form, or None."""
    one_hot: bool = True
    """Whether nominal columns are one-hot encoded. If not, they are target encoded."""
    has_probabilities: bool = True
    fit: Callable[[Any, Array, Array, Array | None], None] = _fit
    fit_watching: Callable[[Any, Array, Array, Array | None, Validation | None], None] | None = None
    """Takes the place of `fit`, for a model that stops early."""
    is_blend: bool = False
    """Whether `fit_ensemble` blends several learners in its place."""

    def make(self, size: Size, gpu: bool) -> Any:
        """The unfitted estimator. It is the CPU's where the model has no GPU form, or its library is missing."""
        module = optional(self.gpu_module) if gpu and self.gpu_module else None
        estimator = self.gpu(module, size) if module and self.gpu else None
        return self.cpu(size) if estimator is None else estimator


MODELS = {
    "logistic": Specification(
        lambda size: LogisticRegression(max_iter=300),
        "cuml.linear_model",
        lambda linear_model, size: linear_model.LogisticRegression(max_iter=300),
        fit=fit_logistic,
    ),
    "naive_bayes": Specification(
        lambda size: GaussianNB(var_smoothing=_SMOOTHING),
        "cuml.naive_bayes",
        lambda naive_bayes, size: naive_bayes.GaussianNB(var_smoothing=_SMOOTHING),
        fit=fit_naive_bayes,
    ),
    "neural_net": Specification(_neural_net),
    "random_forest": Specification(_forest, "cuml.ensemble", _cuml_forest, one_hot=False),
    "boosted_trees": Specification(_boosted_trees, "xgboost", _xgboost, one_hot=False),
    "svm": Specification(_svm, "cuml.svm", _cuml_svm, has_probabilities=False, fit=_fit_svm),
    "tree": Specification(
        lambda size: DecisionTreeClassifier(min_samples_leaf=5 * _min_leaf(size), max_depth=16), one_hot=False
    ),
    **{method: Specification(partial(_balanced_trees, method), one_hot=False) for method in METHODS},
    # Where one quick fit must stand for it, as in a sampler that judges rows by a model, it is boosted trees.
    "auto": Specification(_boosted_trees, "xgboost", _xgboost, one_hot=False, is_blend=True),
}


def runs_on_gpu(device: str, table: Table) -> bool:
    """Whether built-in models should take their GPU form for this table."""
    moves = table.backend.name == "cpu" and table.n_rows >= GPU_ROWS
    return select_backend(device, table.backend.xp.empty(0), LARGE_JOB if moves else None).name == "gpu"
