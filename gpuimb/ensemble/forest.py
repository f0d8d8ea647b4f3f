"""Chen, Liaw and Breiman's balanced random forest."""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from gpuimb.arguments import one_of
from gpuimb.backends import to_host
from gpuimb.backends.draws import Draws
from gpuimb.ensemble.base import Fitted, UndersampledEnsemble, mean_importances, share_or_count
from gpuimb.errors import InputError, Parameter
from gpuimb.models.balanced.members import Member, fit_each, fit_member
from gpuimb.models.balanced.training import TrainingRows, Undersampling
from gpuimb.sampling.base import parameters
from gpuimb.tables import Labels

_TREE_SETTINGS = (
    *("criterion", "max_depth", "min_samples_split", "min_samples_leaf", "min_weight_fraction_leaf", "max_features"),
    *("max_leaf_nodes", "min_impurity_decrease", "ccp_alpha", "monotonic_cst"),
)


@parameters
class BalancedRandomForestClassifier(UndersampledEnsemble):
    """A random forest in which each tree learns from as many rows of each class as the rarest has.

    Parameters
    ----------
    n_estimators : int, default 100
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, max_features
        As for scikit-learn's `RandomForestClassifier`.
    max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, class_weight
        Likewise.
    sampling_strategy : str, float, dict or callable, default "all"
        As for `RandomUnderSampler`: the rows to draw for each tree.
    replacement : bool, default True
    bootstrap : bool, default False
        Whether each tree then gets a bootstrap sample of those rows.
    max_samples : int or float, optional
        The size of that sample, at most that of the rows that were drawn.
    oob_score : bool or callable, default False
        Score each training row by the trees that did not learn from it: by accuracy, or by `f(y_true, y_pred)`.
    warm_start : bool, default False
        Keep the trees of the last fit, and add more.
    n_jobs : int, optional
        By default every core. The result does not depend on it.
    random_state : int, RandomState or Generator, optional
    verbose : int, default 0

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_
    estimator_, estimators_ : DecisionTreeClassifier, and a list of them
        They know the classes by position.
    base_sampler_, samplers_, pipelines_
        Each tree's `RandomUnderSampler`, and the two as a `Pipeline`.
    feature_importances_ : ndarray
        By impurity, for each column of the table.
    oob_score_, oob_decision_function_

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(2000, random_state=0)
    >>> forest = gi.BalancedRandomForestClassifier(20, random_state=0).fit(table.drop(columns="fraud"), table["fraud"])
    >>> forest.predict_proba(table[:3]).shape, len(forest.feature_importances_)
    ((3, 2), 11)
    """

    n_estimators: int = field(default=100, kw_only=False)
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: Any = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = False
    oob_score: bool = False
    sampling_strategy: Any = "all"
    replacement: bool = True
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    class_weight: Any = None
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: Any = None

    def member_template(self) -> Any:
        return DecisionTreeClassifier(**{name: getattr(self, name) for name in _TREE_SETTINGS})

    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        if self.oob_score and not (self.bootstrap or self.replacement):
            needs = Parameter("bootstrap", True), " or ", Parameter("replacement", True)
            raise InputError(Parameter("oob_score"), " needs ", *needs, ", or every tree learns from every rare row.")
        most = None if self.max_samples is None else share_or_count(self.max_samples, "max_samples", len(data.y))
        data = replace(data, weights=self._weights(data, labels))
        fit = partial(self._fit_tree, template, data, self._undersampling(labels, y), most)
        self.hold(fitted._replace(members=fitted.members + fit_each(fit, seeds, on_threads=True, n_jobs=None)))
        self.n_outputs_ = 1
        if self.oob_score:
            bags = (m.rows[self._bootstrap(len(m.rows), most, m.seed) > 0] for m in self._members if m.rows is not None)
            self._score_out_of_bag(data, bags)

    def _weights(self, data: TrainingRows, labels: Labels) -> np.ndarray | None:
        if isinstance(self.class_weight, Mapping):
            by_class = np.ones(data.n_classes)
            by_class[list(map(labels.code_of, self.class_weight))] = list(self.class_weight.values())
            if not ((by_class >= 0) & (by_class < np.inf)).all():
                raise InputError(Parameter("class_weight", self.class_weight), " must hold numbers from 0 up.")
        elif one_of(self.class_weight, "class_weight", None, "balanced", "balanced_subsample") == "balanced":
            by_class = len(data.y) / (data.n_classes * labels.counts)
        else:
            return data.weights
        return by_class[data.y] if data.weights is None else by_class[data.y] * data.weights

    def _bootstrap(self, n_rows: int, most: int | None, seed: int) -> np.ndarray:
        """How many times each of a tree's rows counts."""
        if not self.bootstrap:
            return np.ones(n_rows)
        picks = Draws.seeded(seed).below(np.arange(min(n_rows, most or n_rows)), n_rows)
        return np.bincount(picks, minlength=n_rows).astype(np.float64)

    def _fit_tree(self, tree: Any, data: TrainingRows, sampling: Undersampling, most: int | None, seed: int) -> Member:
        rows = sampling.rows(data, seed)
        sample = data.take(rows)
        weights = self._bootstrap(len(rows), most, seed)
        if self.class_weight == "balanced_subsample":
            totals = np.bincount(sample.y, weights)
            weights *= totals.sum() / (np.count_nonzero(totals) * totals.clip(min=1)[sample.y])
        if sample.weights is not None:
            weights *= sample.weights
        return Member(fit_member(tree, replace(sample, weights=weights), seed), seed, rows)

    @property
    def feature_importances_(self) -> np.ndarray:
        return mean_importances(self.estimators_)

    def _rows_for_trees(self, X: Any) -> Any:
        rows = self._read(X)
        return rows if sparse.issparse(rows) else to_host(rows).astype(np.float32)

    def apply(self, X: Any) -> np.ndarray:
        """The node at which each row ends, with a column for each tree."""
        rows = self._rows_for_trees(X)
        return np.column_stack([tree.apply(rows) for tree in self.estimators_])

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """A sparse matrix of the nodes that each row passes, and the column at which each tree's nodes start."""
        rows = self._rows_for_trees(X)
        paths = [tree.decision_path(rows) for tree in self.estimators_]
        return sparse.hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])
