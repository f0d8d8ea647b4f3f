"""What each action costs for each true class, and the action of least expected cost."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.cutoffs import ROUNDING
from gpuimb.evaluation.measures import LARGEST


def is_cost_matrix(costs: Any) -> bool:
    """Whether costs are given as rows and columns, with labels or without."""
    return isinstance(costs, CostMatrix | Mapping | list | tuple) or getattr(costs, "ndim", 0) == 2


@dataclass(frozen=True, eq=False)
class CostMatrix:
    values: np.ndarray
    """A row for each true class, and a column for each action."""
    actions: list[Any]
    """Their names. An action that decides for a class has the label of that class."""
    class_actions: list[int]
    """For each class, the position of the action that decides for it."""

    @classmethod
    def read(cls, costs: Any, classes: Sequence[Any]) -> "CostMatrix":
        """From nested lists or an array in the order of `classes`, or by label from a pandas table or nested dicts."""
        if isinstance(costs, CostMatrix):
            return costs
        classes = list(classes)
        rows, columns, cells = _labels_and_cells(costs)
        values = _numbers(cells, len(classes if rows is None else rows))
        if rows is not None:
            values = values[_positions_of(classes, rows)]
        if columns is None:
            return cls._unlabelled(values, classes)
        spelled = [_class_spelled(name, classes) for name in columns]
        actions = [name if code is None else classes[code] for name, code in zip(columns, spelled, strict=True)]
        name, count = Counter(map(str, actions)).most_common(1)[0]
        if count > 1:
            raise InputError(f"The cost matrix has {count} columns for the action {name!r}.")
        if not set(range(len(classes))) <= set(spelled):
            return cls(values, actions, values.argmin(axis=1).tolist())
        order = [spelled.index(code) for code in range(len(classes))]
        order += [j for j, code in enumerate(spelled) if code is None]
        return cls(values[:, order], [actions[j] for j in order], list(range(len(classes))))

    @classmethod
    def _unlabelled(cls, values: np.ndarray, classes: list[Any]) -> "CostMatrix":
        """Of more actions than classes, a class has its cheapest. If two would share one, the classes come first."""
        n_classes, n_actions = values.shape
        if n_actions < n_classes:
            raise InputError(f"The cost matrix has {n_actions} columns for {n_classes} classes. Name its actions.")
        own = values.argmin(axis=1).tolist()
        if n_actions == n_classes or len(set(own)) < n_classes:
            own = list(range(n_classes))
        actions: list[Any] = ["review" if n_actions == n_classes + 1 else f"action_{j}" for j in range(n_actions)]
        for label, j in zip(classes, own, strict=True):
            actions[j] = label
        return cls(values, actions, own)

    def to_dict(self, classes: Sequence[Any]) -> dict[Any, dict[Any, float]]:
        """The cost of each action for each class, which `read` takes too."""
        rows = zip(classes, self.values.tolist(), strict=True)
        return {label: dict(zip(self.actions, row, strict=True)) for label, row in rows}

    def as_costs(self, positive: int) -> Costs | None:
        """For two classes: the same as `Costs`, if there is just an action for each."""
        if len(self.actions) > 2 or len(set(self.class_actions)) < 2:
            return None
        return self.between_classes(positive)

    def between_classes(self, positive: int) -> Costs:
        """For two classes: the costs of their own actions."""
        order = [1 - positive, positive]
        (tn, fp), (fn, tp) = self.values[order][:, [self.class_actions[code] for code in order]]
        return Costs(fp=fp, fn=fn, tp=tp, tn=tn)

    def cheapest(self, probabilities: Array, among: Sequence[int] | None = None) -> tuple[Array, Array]:
        """Each row's cheapest action, by its position in `among` (default: all), and its expected cost.

        The first wins a tie.
        """
        backend = backend_of(probabilities)
        xp = backend.xp
        matrix = backend.asarray(self.values if among is None else self.values[:, list(among)])
        chosen = xp.empty(len(probabilities), np.int64)
        cost = xp.empty(len(probabilities))

        def choose(batch: slice) -> None:
            expected = probabilities[batch].astype(np.float64) @ matrix
            least = expected.min(axis=1, keepdims=True)
            chosen[batch] = (expected <= least + ROUNDING * len(matrix) * xp.abs(least)).argmax(axis=1)
            cost[batch] = least[:, 0]

        backend.for_batches(choose, len(chosen), 8 * max(matrix.shape))
        return chosen, cost

    def incurred(self, codes: Array, actions: Array) -> Array:
        """What each row's action costs, given the code of its true class."""
        return backend_of(actions).asarray(self.values)[codes.astype(np.int64), actions]


def _labels_and_cells(costs: Any) -> tuple[list[Any] | None, list[Any] | None, Any]:
    """The labels of the rows and of the columns, each None where there are only positions."""
    if isinstance(costs, Mapping):
        rows = list(costs.values())
        if not any(isinstance(row, Mapping) for row in rows):
            return list(costs), None, rows
        if not all(isinstance(row, Mapping) and set(row) == set(rows[0]) for row in rows):
            raise InputError("Each class in the cost matrix needs a cost for the same actions.")
        return list(costs), list(rows[0]), [[row[action] for action in rows[0]] for row in rows]
    if hasattr(costs, "loc"):
        index, columns = (
            None if type(labels).__name__ == "RangeIndex" else labels.tolist()
            for labels in (costs.index, costs.columns)
        )
        return index, columns, costs.to_numpy()
    return None, None, costs


def _numbers(cells: Any, n_classes: int) -> np.ndarray:
    try:
        values = to_host(cells).astype(np.float64)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2 or len(values) != n_classes or values.shape[1] < 2 or not (abs(values) <= LARGEST).all():
        raise InputError(
            f"The costs must be a {n_classes} x {n_classes} matrix of finite numbers, with a row for each true class. "
            "Further actions may have columns of their own."
        )
    return values


def _class_spelled(name: Any, classes: list[Any]) -> int | None:
    """The code of the class that a label names, as itself or as text."""
    if name in classes:
        return classes.index(name)
    texts = [str(label) for label in classes]
    return texts.index(str(name)) if str(name) in texts else None


def _positions_of(classes: list[Any], rows: list[Any]) -> list[int]:
    spelled = [_class_spelled(name, classes) for name in rows]
    for code, label in enumerate(classes):
        if code not in spelled:
            raise InputError(f"The cost matrix has no row for the class {label!r}. Its rows are {rows}.")
    return [spelled.index(code) for code in range(len(classes))]
