"""More than two classes: each against the rest, their mean AUCs, and decisions under a cost matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpuimb.backends import Array, Device, backend_of, to_host
from gpuimb.errors import PythonOnly
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.cutoffs import ROUNDING
from gpuimb.evaluation.groups import summary_table
from gpuimb.evaluation.inputs import ClassMasks, backend_for
from gpuimb.evaluation.measures import class_balance_accuracy
from gpuimb.evaluation.point import as_rates, require_finite
from gpuimb.evaluation.reversal import warn_if_reversed
from gpuimb.tables import Labels, open_table, read_labels, read_numbers, read_weights

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Confusion:
    """A confusion matrix of any size, on the host, with the truth in rows."""

    matrix: np.ndarray

    @classmethod
    def count(cls, truth: Array, predicted: Array, n_classes: int, weights: Array | None = None) -> "Confusion":
        """Count pairs of class codes, on their device."""
        cells = backend_of(truth).xp.bincount(truth.astype(np.int64) * n_classes + predicted, weights, n_classes**2)
        return cls(to_host(cells).reshape(n_classes, n_classes))

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    @property
    def cba(self) -> float:
        """Class balance accuracy, over the classes that occur or are predicted."""
        counts = zip(self.matrix.diagonal(), self.matrix.sum(axis=1), self.matrix.sum(axis=0), strict=True)
        return float(class_balance_accuracy(triple for triple in counts if any(triple)))


def least_cost_classes(probabilities: Any, costs: Any) -> Array:
    """For each row, the position of the class with the least expected cost. The first wins a tie.

    Parameters
    ----------
    probabilities : table
        Calibrated, with a column per class.
    costs : K x K matrix
        `costs[i][j]` is the cost of deciding class j when the truth is class i.

    Examples
    --------
    >>> import gpuimb as gi
    >>> costs = [[0, 1, 1], [1, 0, 1], [20, 20, 0]]  # Missing the third class costs most.
    >>> gi.least_cost_classes([[0.8, 0.1, 0.1], [0.8, 0.19, 0.01]], costs)
    array([2, 0])
    """
    columns = list(_read_columns(probabilities).values())
    return _least_cost(columns, _read_matrix(costs, len(columns)))


def _least_cost(columns: list[Array], costs: np.ndarray) -> Array:
    backend = backend_of(columns[0])
    xp = backend.xp
    decisions = xp.zeros(len(columns[0]), np.int64)
    if any(float(column.min()) < 0 or float(column.max()) > 1 for column in columns):
        raise ValueError("Expected costs need probabilities, but some scores lie outside 0 to 1.")
    matrix = backend.asarray(costs)

    def decide(batch: slice) -> None:
        expected = xp.stack([column[batch] for column in columns], axis=1).astype(np.float64) @ matrix
        least = expected.min(axis=1, keepdims=True)
        decisions[batch] = (expected <= least + ROUNDING * len(columns) * xp.abs(least)).argmax(axis=1)

    backend.for_batches(decide, len(decisions), 8 * len(columns))
    return decisions


def _read_columns(probabilities: Any) -> dict[Any, Array]:
    table = open_table(probabilities, "probabilities")
    columns = {name: read_numbers(table.column(name), f"Column {name!r} of probabilities") for name in table.names}
    for name, column in columns.items():
        require_finite(column, f"Column {name!r} of probabilities")
    return columns


def _read_matrix(costs: Any, size: int) -> np.ndarray:
    try:
        matrix = to_host(costs).astype(np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (size, size) or not np.isfinite(matrix).all():
        raise ValueError(f"costs must be a {size} x {size} matrix of finite numbers, with the true class in rows.")
    return matrix


def multiclass_sweep(
    y_true: Any,
    probabilities: Any,
    classes: Any = None,
    sample_weight: Any = None,
    *,
    device: Device = "auto",
    warn: bool = True,
) -> "MulticlassSweep":
    """Evaluate a model that scores every class.

    Parameters
    ----------
    y_true : vector
    probabilities : table
        A column per class. Other scores serve too, except for decisions under costs.
    classes : list, optional
        The class of each column, such as a model's `classes_`. By default they are the column names if those are the
        labels, and otherwise the labels in sorted order. Each must occur in `y_true`.
    sample_weight, device, warn
        As for `sweep`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> probabilities = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.1, 0.2, 0.7], [0.3, 0.6, 0.1]]
    >>> m = gi.multiclass_sweep(["a", "b", "c", "a"], probabilities)
    >>> round(m.hand_till_auc, 4), m["c"].roc_auc, m.accuracy
    (0.9167, 1.0, 0.75)
    """
    labels = read_labels(y_true, "y_true")
    columns = _read_columns(probabilities)
    labels.require_two("y_true")
    codes = _column_codes(labels, classes, list(columns))
    n_rows = len(labels.codes)
    first = next(iter(columns.values()))
    if len(first) != n_rows:
        raise ValueError(f"y_true has {n_rows:,} rows, but probabilities has {len(first):,}.")
    backend = backend_for(device, first)
    weights = read_weights(sample_weight, n_rows)
    sweeps = MulticlassSweep(
        backend.asarray(np.argsort(codes))[backend.asarray(labels.codes)],
        [backend.asarray(column).copy() for column in columns.values()],
        labels.classes[codes],
        None if weights is None else backend.asarray(weights).copy(),
    )
    if warn:
        advice = PythonOnly(" Check that classes= gives the order of the columns.")
        warn_if_reversed({f"the scores of class {label!r}": own.ranked for label, own in sweeps.items()}, advice)
    return sweeps


def _column_codes(labels: Labels, classes: Any, names: list[Any]) -> list[int]:
    """The code of each column's class."""
    if len(names) != len(labels.classes):
        raise ValueError(f"probabilities has {len(names)} columns, but the classes of y_true are {labels.describe()}.")
    if classes is None:
        texts, headers = [str(label) for label in labels.classes.tolist()], [str(name) for name in names]
        by_name = sorted(texts) == sorted(headers) and len(set(texts)) == len(texts)
        return [texts.index(header) for header in headers] if by_name else list(range(len(names)))
    codes = [labels.code_of(label) for label in classes]
    if sorted(codes) != list(range(len(names))):
        raise ValueError(f"classes must name each class of y_true once: {labels.describe()}.")
    return codes


class MulticlassSweep(Mapping[Any, Sweep]):
    """A mapping from each class to its `Sweep` against the rest. Make one with `multiclass_sweep`.

    Attributes
    ----------
    classes : ndarray
        In the order of the columns, which is also that of confusion and cost matrices.
    device : {"cpu", "gpu"}
    """

    def __init__(self, codes: Array, columns: list[Array], classes: np.ndarray, weights: Array | None) -> None:
        self._codes = codes
        self._columns = columns
        self._weights = weights
        self._backend = backend_of(codes)
        self.classes = classes
        self.device = self._backend.name
        self._sides = {
            label: ClassMasks(self._backend, codes == code, weights, (label,)).rank(columns[code])
            for code, label in enumerate(classes.tolist())
        }
        self._sweeps = {label: Sweep(*sides, (label,)) for label, sides in self._sides.items()}

    def __getitem__(self, label: Any) -> Sweep:
        if label not in self._sweeps:
            raise KeyError(f"There is no class {label!r}. The classes are {list(self)}.")
        return self._sweeps[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sweeps)

    def __len__(self) -> int:
        return len(self._sweeps)

    @property
    def roc_auc(self) -> float:
        """The macro AUC: the plain mean of each class's AUC against the rest."""
        return fsum(s.roc_auc for s in self.values()) / len(self)

    @property
    def weighted_roc_auc(self) -> float:
        """The mean of each class's AUC against the rest, weighted by prevalence."""
        return fsum(s.roc_auc * s.prevalence for s in self.values())

    @property
    def average_precision(self) -> float:
        """The plain mean of each class's average precision against the rest."""
        return fsum(s.average_precision for s in self.values()) / len(self)

    @cached_property
    def hand_till_auc(self) -> float:
        """The mean AUC over ordered pairs of classes, which does not depend on their prevalences."""
        # Giving each other class a total weight of 1 makes one AUC against the rest the mean of the pairs' AUCs.
        shares = self._backend.asarray(np.array([1 / s.positives for s in self.values()]))[self._codes]
        balanced = (Sweep(own, rest.times(rest.align(shares)), ()) for own, rest in self._sides.values())
        return fsum(s.roc_auc for s in balanced) / len(self)

    @cached_property
    def _likeliest(self) -> Array:
        return self._backend.xp.stack(self._columns, axis=1).argmax(axis=1)

    def _decisions(self, costs: Any) -> Array:
        return self._likeliest if costs is None else _least_cost(self._columns, self._costs(costs))

    def _confusion(self, costs: Any = None) -> Confusion:
        return Confusion.count(self._codes, self._decisions(costs), len(self), self._weights)

    def _costs(self, costs: Any) -> np.ndarray:
        """The cost matrix in the order of `classes`. A pandas table labelled by class is matched by its labels."""
        if hasattr(costs, "loc") and set(costs.index) == set(costs.columns) == set(self):
            costs = costs.loc[list(self), list(self)]
        return _read_matrix(costs, len(self))

    def decide(self, costs: Any = None) -> np.ndarray:
        """Each row's likeliest class, or the one of least expected cost under a K x K matrix, on the host."""
        return self.classes[to_host(self._decisions(costs))]

    def confusion_matrix(
        self, costs: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> np.ndarray:
        """The truth (rows) against `decide(costs)` (columns), as counts or as shares."""
        return as_rates(self._confusion(costs).matrix, normalize)

    def cost(self, costs: Any) -> float:
        """The total cost of the least-expected-cost decisions."""
        return float((self._confusion(costs).matrix * self._costs(costs)).sum())

    @property
    def accuracy(self) -> float:
        """The share of rows whose likeliest class is right."""
        return self._confusion().accuracy

    @property
    def cba(self) -> float:
        """The class balance accuracy of the likeliest classes."""
        return self._confusion().cba

    def table(self, alpha: float = 0.05) -> "pd.DataFrame":
        """A pandas table with a row per class: its size, and its areas against the rest."""
        return summary_table(self, "class", alpha)

    def __repr__(self) -> str:
        return (
            f"MulticlassSweep(classes={list(self)}, roc_auc={self.roc_auc:.4f}, "
            f"weighted_roc_auc={self.weighted_roc_auc:.4f}, cba={self.cba:.4f})"
        )
