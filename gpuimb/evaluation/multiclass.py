"""More than two classes: each against the rest, their mean AUCs, and decisions under a cost matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpuimb.backends import Array, Device, backend_of, select_backend, to_host
from gpuimb.backends.counting import bincount
from gpuimb.backends.subnormals import without_subnormals
from gpuimb.errors import PythonOnly
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.class_rule import class_measure
from gpuimb.evaluation.cost_matrix import CostMatrix
from gpuimb.evaluation.groups import summary_table
from gpuimb.evaluation.inputs import ClassMasks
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
    def count(
        cls, truth: Array, predicted: Array, n_classes: int, weights: Array | None = None, n_actions: int | None = None
    ) -> "Confusion":
        """Count pairs of codes, on their device. By default the actions are the classes."""
        width = n_actions or n_classes
        cells = bincount(truth.astype(np.int64) * width + predicted, weights, n_classes * width)
        return cls(to_host(cells).reshape(n_classes, width))

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    @property
    def cba(self) -> float:
        """Class balance accuracy, over the classes that occur or are predicted."""
        return float(class_measure("cba", self.matrix))


def least_cost_classes(probabilities: Any, costs: Any) -> Array:
    """For each row, the position of the class, or other action, with the least expected cost.

    Parameters
    ----------
    probabilities : table
        Calibrated, with a column per class.
    costs : matrix
        `costs[i][j]` is the cost of action j when the truth is class i. There may be more actions than classes, such as
        a review. The first wins a tie.

    Examples
    --------
    >>> import gpuimb as gi
    >>> costs = [[0, 1, 1], [1, 0, 1], [20, 20, 0]]  # Missing the third class costs most.
    >>> gi.least_cost_classes([[0.8, 0.1, 0.1], [0.8, 0.19, 0.01]], costs)
    array([2, 0])
    """
    columns = list(_read_columns(probabilities).values())
    cells = costs.to_numpy() if hasattr(costs, "loc") else costs
    return _least_cost(columns, CostMatrix.read(cells, range(len(columns))))


def _least_cost(columns: list[Array], matrix: CostMatrix) -> Array:
    if any(float(column.min()) < 0 or float(column.max()) > 1 for column in columns):
        raise ValueError("Expected costs need probabilities, but some scores lie outside 0 to 1.")
    return matrix.cheapest(backend_of(columns[0]).xp.stack(columns, axis=1))[0]


def _read_columns(probabilities: Any) -> dict[Any, Array]:
    table = open_table(probabilities, "probabilities")
    columns = {name: read_numbers(table.column(name), f"Column {name!r} of probabilities") for name in table.names}
    for name, column in columns.items():
        require_finite(column, f"Column {name!r} of probabilities")
    return columns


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
    backend = select_backend(device, first)
    weights = read_weights(sample_weight, n_rows)
    sweeps = MulticlassSweep(
        backend.asarray(np.argsort(codes))[backend.asarray(labels.codes)],
        [backend.asarray(column).copy() for column in columns.values()],
        labels.classes[codes],
        None if weights is None else backend.asarray(weights).copy(),
        may_move=device == "auto",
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

    def __init__(
        self, codes: Array, columns: list[Array], classes: np.ndarray, weights: Array | None, may_move: bool = False
    ) -> None:
        self._codes = codes
        self._columns = list(map(without_subnormals, columns))
        self._weights = weights
        self._backend = backend_of(codes)
        self.classes = classes
        self._sides = {
            label: ClassMasks(self._backend, codes == code, weights, (label,), may_move).rank(self._columns[code])
            for code, label in enumerate(classes.tolist())
        }
        self._sweeps = {label: Sweep(*sides, (label,)) for label, sides in self._sides.items()}
        self.device = "gpu" if any(own.device == "gpu" for own in self._sweeps.values()) else "cpu"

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
        n_actions = None if costs is None else len(self._costs(costs).actions)
        return Confusion.count(self._codes, self._decisions(costs), len(self), self._weights, n_actions)

    def _costs(self, costs: Any) -> CostMatrix:
        """A pandas table whose rows are not labelled by class is taken in the order of `classes`."""
        is_by_position = hasattr(costs, "loc") and not set(map(str, self)) <= set(map(str, costs.index))
        return CostMatrix.read(costs.to_numpy() if is_by_position else costs, list(self))

    def decide(self, costs: Any = None) -> np.ndarray:
        """Each row's likeliest class, or its action of least expected cost under a cost matrix, on the host."""
        actions = list(self) if costs is None else self._costs(costs).actions
        names = self.classes if actions == list(self) else np.array(actions, dtype=object)
        return names[to_host(self._decisions(costs))]

    def confusion_matrix(
        self, costs: Any = None, normalize: Literal["true", "pred", "all"] | None = None
    ) -> np.ndarray:
        """The truth (rows) against `decide(costs)` (columns), as counts or as shares."""
        return as_rates(self._confusion(costs).matrix, normalize)

    def cost(self, costs: Any) -> float:
        """The total cost of the least-expected-cost decisions."""
        return float((self._confusion(costs).matrix * self._costs(costs).values).sum())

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
