"""The estimators of format version 1, which kept even built-in models as their libraries' objects."""

import json
from types import SimpleNamespace
from typing import Any

from gpuimb.models.predictors import Predictor, conversion
from gpuimb.persistence.estimators.records import check_width, malformed_as_value_error
from gpuimb.persistence.estimators.schema import SkopsFile
from gpuimb.persistence.estimators.versions import loading_from, require


def load_version_1(form: str, data: bytes, n_features: int | None, built_in: bool, *, warn: bool = True) -> Any:
    """A predictor for a built-in model, and for a like estimator from another scikit-learn. Else the estimator.

    Errors and warnings are as for `load_estimator`.
    """
    with malformed_as_value_error():
        if form == "xgboost":
            estimator = conversion.from_xgboost(data) if built_in else _load_xgboost(data, warn)
        elif form == "skops":
            estimator = _load_skops(data, built_in, warn)
        else:
            raise ValueError(f"there is no form of estimator called {form!r}")
        return check_width(estimator, n_features)


def _load_xgboost(data: bytes, warn: bool) -> Any:
    with loading_from({"xgboost": ".".join(map(str, json.loads(data)["version"]))}, warn):
        estimator = require("xgboost").XGBClassifier()
        estimator.load_model(bytearray(data))
    return estimator


def _load_skops(data: bytes, built_in: bool, warn: bool) -> Any:
    file = SkopsFile(data)
    saved_version = file.sklearn_version()
    if built_in or saved_version != require("scikit-learn", saved_version).__version__:
        predictor = _convert(file.type_name, file.attributes())
        if predictor is not None:
            return predictor
    from gpuimb.persistence.estimators.objects import load_object

    libraries = {"skops": file.skops_version}
    if saved_version is not None:
        libraries["scikit-learn"] = saved_version
    return load_object(data, {}, libraries, warn)


def _convert(type_name: str, model: Any) -> Predictor | None:
    """The predictor that scores as the saved estimator did, if there is one. The names are those of the file."""
    match type_name:
        case "gpuimb.modelling.svm.NystroemSVM":
            return conversion.from_nystroem(model)
        case "sklearn.linear_model._logistic.LogisticRegression" if _is_plain_logistic(model):
            return conversion.from_logistic(model)
        case "sklearn.naive_bayes.GaussianNB":
            return conversion.from_naive_bayes(model.theta_, model.var_, model.class_prior_)
        case "sklearn.neural_network._multilayer_perceptron.MLPClassifier":
            return conversion.from_network(model)
        case "sklearn.tree._classes.DecisionTreeClassifier" | "sklearn.tree._classes.ExtraTreeClassifier":
            return conversion.from_forest([_tree(model.tree_)], int(model.n_features_in_))
        case "sklearn.ensemble._forest.RandomForestClassifier" | "sklearn.ensemble._forest.ExtraTreesClassifier":
            return conversion.from_forest([_tree(tree.tree_) for tree in model.estimators_], int(model.n_features_in_))
        case "sklearn.ensemble._hist_gradient_boosting.gradient_boosting.HistGradientBoostingClassifier" if (
            model.is_categorical_ is None
        ):
            n_features = int(model.n_features_in_)
            return conversion.from_histogram_boosting(model._predictors, model._baseline_prediction, n_features)
        case "sklearn.svm._classes.SVC" if _is_plain_svc(model):
            model.n_support_ = model._n_support
            return conversion.from_svc(model, model._gamma)
    return None


def _is_plain_logistic(model: Any) -> bool:
    """Whether its probabilities are the sigmoid of one column, or the softmax of several."""
    multi_class = getattr(model, "multi_class", "auto")
    if len(model.classes_) == 2:
        return multi_class != "multinomial"
    return multi_class != "ovr" and model.solver != "liblinear"


def _is_plain_svc(model: Any) -> bool:
    has_probabilities = model.probability not in (False, "deprecated")
    one_vs_rest = len(model.classes_) == 2 or model.decision_function_shape == "ovr"
    return model.kernel == "rbf" and one_vs_rest and not has_probabilities


def _tree(state: Any) -> Any:
    """The public attributes of scikit-learn's Tree, from its saved state."""
    return SimpleNamespace(
        children_left=state.nodes["left_child"],
        children_right=state.nodes["right_child"],
        feature=state.nodes["feature"],
        threshold=state.nodes["threshold"],
        value=state.values,
        n_node_samples=state.nodes["n_node_samples"],
        weighted_n_node_samples=state.nodes["weighted_n_node_samples"],
    )
