"""Liu and others' self-paced ensemble (2020)."""

from dataclasses import field
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from gpuimb.arguments import whole_number
from gpuimb.backends.draws import Draws
from gpuimb.ensemble.base import BalancedEnsemble, Fitted, mean_importances, weighing_codes
from gpuimb.models.balanced.methods import self_paced
from gpuimb.models.balanced.training import TrainingRows
from gpuimb.sampling.base import parameters
from gpuimb.tables import Labels


@parameters
class SelfPacedEnsembleClassifier(BalancedEnsemble):
    """The mean of members that each learn from an undersample, drawn by how hard the earlier ones find each row.

    A row's hardness is the members' mean error in the probability of its class. The larger classes' rows are put in
    bins by hardness. The first samples come mostly from the easy bins, and the last from all bins alike, so that the
    few hard rows count for more and more, and yet noise never takes over.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree. A pipeline gets the table untouched.
    n_estimators : int, default 50
    k_bins : int, default 20
    sampling_strategy : str, float, dict or callable, default "auto"
    replacement : bool, default False
        As for `RandomUnderSampler`.
    n_jobs : int, optional
        The threads for scoring. Members are fitted in turn.
    random_state : int, RandomState or Generator, optional
    verbose : int, default 0

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_
    estimator_, estimators_, feature_importances_
        As for `BalancedRandomForestClassifier`.
    estimators_samples_ : list of ndarray
        The positions of each member's rows.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[1], [2], [3], [4], [5], [6], [20], [21]], [0, 0, 0, 0, 0, 0, 1, 1]
    >>> gi.SelfPacedEnsembleClassifier(random_state=0).fit(X, y).predict([[2], [22]])
    array([0, 1])
    """

    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=50, kw_only=False)
    k_bins: int = 20
    sampling_strategy: Any = "auto"
    replacement: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def member_template(self) -> Any:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _fit(self, fitted: Fitted, template: Any, data: TrainingRows, labels: Labels, y: Any, seeds: list[int]) -> None:
        n_bins = whole_number(self.k_bins, "k_bins")
        first_seed = Draws.seeded(seeds[0]).fork(0).seed
        template = weighing_codes(template, labels)
        members = self_paced(template, data, self._undersampling(labels, y), [first_seed, *seeds], n_bins)
        self.hold(fitted._replace(members=members))

    @property
    def estimators_samples_(self) -> list[Any]:
        return [member.rows for member in self._members]

    @property
    def feature_importances_(self) -> np.ndarray:
        return mean_importances(self.estimators_)
