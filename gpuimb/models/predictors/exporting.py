"""A fitted built-in model, from any of the libraries that train them, as a predictor."""

import sys
from copy import copy
from typing import Any

import numpy as np

from gpuimb.backends import optional, to_host
from gpuimb.backends.draws import host_generator
from gpuimb.models.predictors import conversion
from gpuimb.models.predictors.base import Predictor
from gpuimb.models.predictors.trees import BoostedTrees
from gpuimb.tables.opening import is_instance

_PROBE_ROWS = 16


def export(estimator: Any) -> Predictor:
    """The predictor that scores as this estimator does. It was fitted on class codes and a matrix with no NaN."""
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    from gpuimb.models.svm import NystroemSVM

    if isinstance(getattr(estimator, "predictor_", None), Predictor):
        return estimator.predictor_
    if is_instance(estimator, "xgboost", "XGBModel"):
        return conversion.from_xgboost(bytes(estimator.get_booster().save_raw("json")))
    match model := scikit_learn_twin(estimator):
        case LogisticRegression():
            return conversion.from_logistic(model)
        case GaussianNB():
            return conversion.from_naive_bayes(model.theta_, model.var_, model.class_prior_)
        case MLPClassifier():
            return conversion.from_network(model)
        case RandomForestClassifier() | ExtraTreesClassifier():
            return conversion.from_forest([tree.tree_ for tree in model.estimators_], model.n_features_in_)
        case DecisionTreeClassifier():
            return conversion.from_forest([model.tree_], model.n_features_in_)
        case HistGradientBoostingClassifier():
            return _export_histogram_boosting(model)
        case NystroemSVM():
            return conversion.from_nystroem(model)
        case SVC():
            if model.kernel != "rbf" or isinstance(model.gamma, str):
                raise TypeError("An SVC can be kept as arrays only with an RBF kernel, and a number for gamma.")
            return conversion.from_svc(model, model.gamma)
    raise TypeError(f"{type(estimator).__name__} is not a built-in model, so it cannot be kept as arrays.")


def scikit_learn_twin(estimator: Any) -> Any:
    """One of cuML's estimators as scikit-learn's, which needs no GPU. Anything else is returned as it is."""
    if "cuml" not in sys.modules:
        return estimator
    if hasattr(type(estimator), "as_sklearn"):
        if hasattr(estimator, "_multiclass"):
            return _multiclass_svm_twin(estimator)
        return estimator.as_sklearn()
    module = optional("cuml.naive_bayes")
    if module is None or not isinstance(estimator, module.GaussianNB):
        return estimator
    from sklearn.naive_bayes import GaussianNB

    # The one model of ours that cuML cannot convert.
    twin = GaussianNB(var_smoothing=estimator.var_smoothing)
    if not hasattr(estimator, "theta_"):
        return twin
    arrays = conversion.from_naive_bayes(estimator.theta_, estimator.sigma_, estimator.class_prior_)
    twin.theta_ = arrays.means
    twin.var_ = arrays.variances
    twin.class_prior_ = arrays.priors
    twin.classes_ = to_host(estimator.classes_)
    twin.n_features_in_ = arrays.n_features
    return twin


def _multiclass_svm_twin(svm: Any) -> Any:
    """cuML converts only binary SVMs. One of several classes is scikit-learn's one-vs-one or one-vs-rest over those."""
    twin = copy(svm._multiclass.multiclass_estimator)
    twin.estimator = twin.estimator.as_sklearn()
    twin.estimators_ = [binary.as_sklearn() for binary in twin.estimators_]
    twin.classes_ = to_host(svm.classes_)  # It was fitted on their codes.
    if hasattr(svm, "feature_names_in_"):
        twin.feature_names_in_ = svm.feature_names_in_
    return twin


def _export_histogram_boosting(model: Any) -> BoostedTrees:
    """scikit-learn keeps these trees private, so the result is checked on rows that sit at their thresholds."""
    import sklearn

    if model.is_categorical_ is not None:
        raise TypeError("Boosted trees with categorical features cannot be kept as arrays.")
    problem = (
        f"gpuimb cannot read the boosted trees of scikit-learn {sklearn.__version__}. "
        "Upgrade gpuimb, or install an earlier scikit-learn."
    )
    try:
        trees = conversion.from_histogram_boosting(model._predictors, model._baseline_prediction, model.n_features_in_)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise RuntimeError(problem) from error
    rows = np.zeros((_PROBE_ROWS, trees.n_features))
    rows[host_generator(0).integers(_PROBE_ROWS, size=len(trees.features)), trees.features] = trees.thresholds
    if not np.allclose(trees.decision_function(rows), model.decision_function(rows), rtol=1e-9, atol=1e-9):
        raise RuntimeError(problem)
    return trees
