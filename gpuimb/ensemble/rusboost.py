"""Seiffert and others' RUSBoost."""

import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import field
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from gpuimb.arguments import one_of
from gpuimb.backends import Array, backend_of
from gpuimb.ensemble.base import Fitted, UndersampledEnsemble, mean_importances, weighing_codes
from gpuimb.errors import InputError, Parameter
from gpuimb.models.balanced.boosting import as_decisions, as_probabilities, vote_values
from gpuimb.models.balanced.exporting import vote_of
from gpuimb.models.balanced.members import predicted_codes
from gpuimb.models.balanced.methods import rusboost
from gpuimb.models.balanced.training import TrainingRows
from gpuimb.models.balanced.trees import is_tree
from gpuimb.models.predictors import BoostedTrees
from gpuimb.sampling.base import parameters
from gpuimb.tables import Labels
from gpuimb.tables.opening import on_host


@parameters
class RUSBoostClassifier(UndersampledEnsemble):
    """AdaBoost in which each round learns from a fresh undersample.

    Boosting ends at a round that is no better than chance on all the rows.

    Parameters
    ----------
    estimator : classifier that takes sample weights, optional
        By default a tree of one split.
    n_estimators : int, default 50
        The most rounds.
    learning_rate : float, default 1.0
    balanced_error : bool, default True
        Whether the classes count alike in a round's error, as they do in its sample. With False, as in
        imbalanced-learn, a rare class ends the boosting after a few rounds.
    algorithm : deprecated
        It is always SAMME.
    sampling_strategy : str, float, dict or callable, default "auto"
    replacement : bool, default False
        As for `RandomUnderSampler`.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_
    estimator_, estimators_, base_sampler_, samplers_, pipelines_, feature_importances_
        As for `BalancedRandomForestClassifier`.
    estimator_weights_, estimator_errors_ : ndarray
        For each round. One that was not reached has the weight 0 and the error 1.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[1], [2], [3], [4], [5], [6], [20], [21]], [0, 0, 0, 0, 0, 0, 1, 1]
    >>> gi.RUSBoostClassifier(random_state=0).fit(X, y).predict([[2], [22]])
    array([0, 1])
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0
    balanced_error: bool = True
    algorithm: str = "deprecated"
    sampling_strategy: Any = "auto"
    replacement: bool = False
    random_state: Any = None

    def member_template(self) -> Any:
        return DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator

    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < inf):
            raise InputError(Parameter("learning_rate"), f" must be a number above 0, not {self.learning_rate!r}.")
        if one_of(self.algorithm, "algorithm", "deprecated", "SAMME", "SAMME.R") != "deprecated":
            warnings.warn("`algorithm` is deprecated, and does nothing: it is always SAMME.", FutureWarning, 3)
        template = weighing_codes(template, labels)
        boosted = rusboost(
            template, data, self._undersampling(labels, y), seeds, self.learning_rate, self.balanced_error
        )
        self.hold(fitted._replace(members=boosted.members, weights=boosted.weights))
        self.estimator_errors_ = boosted.errors

    @property
    def estimator_weights_(self) -> np.ndarray:
        check_is_fitted(self)
        assert self._fitted.weights is not None
        return self._fitted.weights

    def _export(self) -> BoostedTrees | None:
        if not all(map(is_tree, self.estimators_)):
            return None
        shares = self.estimator_weights_ / self.estimator_weights_.sum()
        return vote_of(self._members, shares, self._fitted.reader.width, self.n_classes_)

    @property
    def feature_importances_(self) -> np.ndarray:
        return mean_importances(self.estimators_, self.estimator_weights_[: len(self._members)])

    def _log_odds_by_round(self, rows: Any) -> Iterator[np.ndarray]:
        values = vote_values(self.n_classes_)
        total = np.zeros(1)
        for i, estimator in enumerate(self.estimators_):
            total = total + self.estimator_weights_[i] * values[predicted_codes(estimator, rows)]
            yield total / self.estimator_weights_[: i + 1].sum()

    def _log_odds(self, X: Any) -> Array:
        def by_arrays(rows: Array) -> Array:
            assert self.predictor_ is not None
            return self.predictor_.margins(rows)

        return self._scores(X, by_arrays, lambda rows: deque(self._log_odds_by_round(rows), maxlen=1)[0])

    def _staged_log_odds(self, X: Any) -> Iterator[Array]:
        rows = self._read(X)
        backend = backend_of(rows)
        return map(backend.asarray, self._log_odds_by_round(on_host(rows)))

    def decision_function(self, X: Any) -> Array:
        """The rounds' weighted vote, as in scikit-learn's `AdaBoostClassifier`."""
        return as_decisions(self._log_odds(X))

    def predict_proba(self, X: Any) -> Array:
        """The vote as probabilities, which stay near even odds. `ImbalancedClassifier` calibrates them."""
        return as_probabilities(self._log_odds(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return map(as_decisions, self._staged_log_odds(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return map(as_probabilities, self._staged_log_odds(X))

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """`predict` after each round."""
        return (self._labels_of(probabilities.argmax(axis=1)) for probabilities in self.staged_predict_proba(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        return (accuracy_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))
