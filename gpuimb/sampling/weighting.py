"""The two techniques that leave the rows as they are."""

from numbers import Real
from typing import Any

import numpy as np

from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, InputTypeError, Parameter, PythonOnly, Technique
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import read_ratio


class NoResampling(Sampler):
    """Return the rows as they are: the control for any comparison.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.NoResampling().fit_resample([[1], [2], [3]], [0, 0, 1])
    ([[1], [2], [3]], [0, 0, 1])
    """

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        return Plan.keeping_all(data.xp, data.n_rows)


@parameters
class Weighting(Sampler):
    """Weight the classes instead of changing the rows. The total weight stays as it was.

    Read the weights from `resample(...).sample_weight`, or from `sample_weight_` after `fit_resample`. gpuimb's
    `Pipeline` and `ImbalancedClassifier` pass them on to the model. imbalanced-learn's `Pipeline` does not.

    Parameters
    ----------
    sampling_strategy : "auto", float or str, default "auto"
        "auto" gives each class the same total weight. A ratio (0.5, "60:40", "10%") is each other class's total
        against the largest class's.
    costs : Costs or dict, optional
        Weight each class by what an error on it costs, instead: `Costs` for two classes, or a cost for each label.
    pos_label : optional
        The class that `Costs` calls positive. By default the rarer.
    n_jobs : int, optional

    Attributes
    ----------
    class_weight_ : dict

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.Weighting().resample([[1], [2], [3], [4], [5]], [0, 0, 0, 0, 1]).sample_weight
    array([0.625, 0.625, 0.625, 0.625, 2.5  ])
    """

    sampling_strategy: Any = "auto"
    costs: Any = None
    pos_label: Any = None
    n_jobs: int | None = None

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        totals = data.class_totals()
        if not totals.all():
            raise ValueError(f"Class {data.labels.name_of(int(totals.argmin()))!r} has no weight to scale up.")
        weights = self._shares(data) / totals if self.costs is None else self._error_costs(data)
        weights *= totals.sum() / (weights * totals).sum()
        by_label = {data.labels.name_of(code): float(weight) for code, weight in enumerate(weights)}
        return Plan.keeping_all(data.xp, data.n_rows, class_weights=weights, fitted={"class_weight_": by_label})

    def _shares(self, data: Dataset) -> np.ndarray:
        ratio = (1.0, 0) if self.sampling_strategy == "auto" else read_ratio(self.sampling_strategy)
        if ratio is None:
            raise InputError(
                Parameter("sampling_strategy"),
                " for ",
                Technique("Weighting"),
                f" must be 'auto' or a ratio (0.5, '60:40', '10%'), not {self.sampling_strategy!r}.",
            )
        return np.where(np.arange(len(data.labels.counts)) == data.majority, 1.0, ratio[0])

    def _error_costs(self, data: Dataset) -> np.ndarray:
        costs = self.costs
        n_classes = len(data.labels.counts)
        if isinstance(costs, dict):
            by_code = {data.labels.code_of(label): cost for label, cost in costs.items()}
            errors = [by_code.get(code, np.nan) for code in range(n_classes)]
        elif hasattr(costs, "fn") and all(isinstance(getattr(costs, cell), Real) for cell in ("tp", "tn", "fp", "fn")):
            positive = data.labels.with_positive(self.pos_label, "y").positives
            errors = [costs.fn - costs.tp if code in positive else costs.fp - costs.tn for code in range(n_classes)]
        else:
            raise InputTypeError(
                Technique("Weighting"),
                " takes one cost for each class",
                PythonOnly(": a dict by label, or Costs of single numbers"),
                ". Pass per-row costs as ",
                Parameter("sample_weight"),
                ".",
            )
        if not all(0 < error < np.inf for error in errors):
            raise ValueError(f"An error on each class must cost more than being right: {data.labels.describe()}.")
        return np.array(errors, dtype=np.float64)
