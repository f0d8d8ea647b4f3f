"""From the probabilities of several classes to an action, under a cost matrix or for a measure of all the classes.

The best rule for each of these measures is to weight each class's probability and take the greatest (Narasimhan et
al., 2015). That is a cost matrix too, with the weights as gains on its diagonal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.capacity import Choices
from gpuimb.evaluation.cost_matrix import CostMatrix, is_cost_matrix

_STEPS = np.linspace(-3, 3, 61)
"""The changes to the logarithm of a class's weight that are tried."""
_SMOOTHING = np.exp(-0.5 * ((_STEPS[:, None] - _STEPS) / 0.2) ** 2)
"""Each change is judged together with its neighbours, so that a lucky row or two does not decide."""
_ROUNDS = 3
_TINY = 1e-300


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Over the classes, on the last axis, whose denominator is not 0."""
    denominators = np.broadcast_to(denominators, numerators.shape)
    return (numerators / np.maximum(denominators, _TINY)).sum(axis=-1) / (denominators > 0).sum(axis=-1)


CLASS_MEASURES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "accuracy": lambda right, true, predicted: right.sum(axis=-1) / true.sum(axis=-1),
    "balanced_accuracy": lambda right, true, predicted: _mean_ratio(right, true),
    "cba": lambda right, true, predicted: _mean_ratio(right, np.maximum(true, predicted)),
    "macro_f1": lambda right, true, predicted: _mean_ratio(2 * right, true + predicted),
}
"""Each from the rows of every class that are rightly predicted, that are truly of it, and that are predicted as it."""
_ALIASES = {"f1_macro": "macro_f1", "f1": "macro_f1", "class_balance_accuracy": "cba", "errors": "accuracy"}


def class_measure(name: str, confusion: np.ndarray) -> np.ndarray:
    """One of CLASS_MEASURES, of a confusion matrix with the truth in rows, or of each of a stack of them."""
    right = np.diagonal(confusion, axis1=-2, axis2=-1)
    return CLASS_MEASURES[name](right, confusion.sum(axis=-1), confusion.sum(axis=-2))


@dataclass(frozen=True, eq=False)
class ClassRule:
    """Take the action of least expected cost."""

    matrix: CostMatrix
    criterion: str
    """The name of the measure that it serves, or "cost" where the matrix holds real costs."""
    commonest: int = 0
    """The code of the commonest class."""

    @classmethod
    def likeliest(cls, classes: list[Any]) -> "ClassRule":
        return cls(CostMatrix(-np.eye(len(classes)), classes, list(range(len(classes)))), "accuracy")

    def actions(self, probabilities: Array) -> Array:
        """Each row's action, by its position in `matrix.actions`."""
        return self.matrix.cheapest(probabilities)[0]

    def classes(self, probabilities: Array) -> Array:
        """The code of the class whose action costs least, or of the likeliest if classes share their actions."""
        own = self.matrix.class_actions
        if self.criterion == "accuracy" or len(set(own)) < len(own):
            return probabilities.argmax(axis=1)
        return self.matrix.cheapest(probabilities, own)[0]

    def merits(self, probabilities: Array) -> Array:
        """A score for each class, which is highest for the one that `classes` gives."""
        backend = backend_of(probabilities)
        own = self.matrix.class_actions
        if self.criterion == "accuracy" or len(set(own)) < len(own):
            return backend.xp.log(probabilities + _TINY)
        gains = -(probabilities @ backend.asarray(self.matrix.values[:, own]))
        return gains if self.criterion == "cost" else backend.xp.log(gains + _TINY)

    def threshold(self, positive: int) -> float:
        """For two classes, the probability of the positive one from which `classes` gives it."""
        is_shared = len(set(self.matrix.class_actions)) < 2
        return 0.5 if is_shared else self.matrix.between_classes(positive).threshold()

    def choices(self, probabilities: Array) -> Choices:
        """A capacity bounds the actions that decide for no class, or else all but that of the commonest class."""
        backend = backend_of(probabilities)
        xp = backend.xp
        every = range(len(self.matrix.actions))
        free = sorted(set(self.matrix.class_actions))
        if len(free) == len(every):
            free = [self.matrix.class_actions[self.commonest]]
        bounded = [action for action in every if action not in free]
        best_free, free_cost = self.matrix.cheapest(probabilities, free)
        best_bounded, bounded_cost = self.matrix.cheapest(probabilities, bounded)
        gain = free_cost - bounded_cost
        without_place = backend.asarray(np.array(free))[best_free]
        with_place = xp.where(gain > 0, backend.asarray(np.array(bounded))[best_bounded], without_place)
        probability = probabilities[xp.arange(len(gain)), self.classes(probabilities)]
        saving = gain if self.criterion == "cost" else xp.full(len(gain), np.nan)
        return Choices(probability, saving, gain, with_place, without_place)


@dataclass(frozen=True, eq=False)
class ClassGoal:
    """What the choice among classes is to serve."""

    criterion: str
    """One of CLASS_MEASURES, or "cost"."""
    classes: list[Any]
    matrix: CostMatrix | None = None

    @classmethod
    def read(cls, objective: Any, classes: Sequence[Any] | np.ndarray) -> "ClassGoal":
        """From a cost matrix or a measure's name. With neither it is accuracy, which takes the likeliest class."""
        classes = classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
        if is_cost_matrix(objective):
            return cls("cost", classes, CostMatrix.read(objective, classes))
        name = "accuracy" if objective is None else str(objective).lower().replace(" ", "_").replace("-", "_")
        name = _ALIASES.get(name, name)
        if name not in CLASS_MEASURES:
            raise InputError(
                f"{objective!r} needs two classes, and there are {len(classes)}. For those, ",
                Parameter("objective"),
                f" is a cost matrix or one of {', '.join(CLASS_MEASURES)}.",
            )
        return cls(name, classes)

    def __str__(self) -> str:
        return self.criterion

    @property
    def actions(self) -> list[Any]:
        return self.classes if self.matrix is None else self.matrix.actions

    @property
    def fixed_rule(self) -> ClassRule | None:
        """The rule, if it takes no held-out rows to find."""
        if self.matrix is not None:
            return ClassRule(self.matrix, "cost")
        return ClassRule.likeliest(self.classes) if self.criterion == "accuracy" else None

    def best(self, codes: Array, probabilities: Array, weights: Array | None = None) -> ClassRule:
        """The rule, from the codes of held-out rows' classes and their calibrated probabilities."""
        if rule := self.fixed_rule:
            return rule
        search = _WeightSearch(CLASS_MEASURES[self.criterion], probabilities, codes, weights)
        return self._weighted(search.balancing if self.criterion == "balanced_accuracy" else search.best())

    def _weighted(self, log_weights: np.ndarray) -> ClassRule:
        return ClassRule(CostMatrix.read(-np.diag(np.exp(log_weights)), self.classes), self.criterion)


class _WeightSearch:
    """Coordinate ascent on the logarithms of the classes' weights."""

    def __init__(self, measure: Callable, probabilities: Array, codes: Array, weights: Array | None) -> None:
        self._backend = backend_of(probabilities)
        self._measure = measure
        self._probabilities = probabilities
        self._codes = self._backend.asarray(codes).astype(np.int64)
        self._weights = self._backend.xp.ones(len(codes)) if weights is None else self._backend.asarray(weights)
        self._n_classes = probabilities.shape[1]
        self._true = self._totals(self._codes, self._weights)[0]

    def _totals(self, cells: Array, weights: Array, n_rows: int = 1) -> np.ndarray:
        """The weight in each cell of a table that has a column for each class."""
        sums = self._backend.xp.bincount(cells, weights, n_rows * self._n_classes)
        return to_host(sums).reshape(n_rows, self._n_classes)

    @property
    def balancing(self) -> np.ndarray:
        """One over each class's size, which is Bayes' rule for balanced accuracy."""
        sizes = np.maximum(self._true, self._true[self._true > 0].min())
        return np.log(sizes.max() / sizes)

    def best(self) -> np.ndarray:
        xp = self._backend.xp
        logs = xp.log(self._probabilities + _TINY)
        starts = [power * self.balancing for power in np.linspace(0, 1, 6)]
        log_weights = max(starts, key=lambda start: self._value((logs + self._backend.asarray(start)).argmax(axis=1)))
        scores = logs + self._backend.asarray(log_weights)
        chosen = scores.argmax(axis=1)
        for code in np.argsort(self._true, kind="stable").tolist() * _ROUNDS:
            rivals = self._rivals(scores, chosen, code)
            deficit = scores[xp.arange(len(scores)), rivals] - scores[:, code]
            step = self._best_step(code, rivals, deficit)
            log_weights[code] += step
            scores[:, code] += step
            chosen = xp.where(deficit < step, code, rivals)
        return log_weights

    def _value(self, chosen: Array) -> float:
        right = self._totals(chosen, self._weights * (chosen == self._codes))
        return float(self._measure(right, self._true, self._totals(chosen, self._weights))[0])

    def _rivals(self, scores: Array, chosen: Array, code: int) -> Array:
        """The class that each row would get if this one were ruled out."""
        rivals = chosen.copy()
        own = self._backend.xp.flatnonzero(chosen == code)
        if len(own):
            others = scores[own]
            others[:, code] = -np.inf
            rivals[own] = others.argmax(axis=1)
        return rivals

    def _best_step(self, code: int, rivals: Array, deficit: Array) -> float:
        """A row passes from its rival to this class at the first step that makes up its deficit."""
        first = self._backend.xp.searchsorted(self._backend.asarray(_STEPS), deficit, "right")
        cells = first * self._n_classes + rivals
        passed, rival_right, own_right = (
            self._totals(cells, weights, len(_STEPS) + 1).cumsum(axis=0)
            for weights in (
                self._weights,
                self._weights * (self._codes == rivals),
                self._weights * (self._codes == code),
            )
        )
        predicted = passed[-1] - passed[:-1]
        predicted[:, code] = passed[:-1].sum(axis=1)
        right = rival_right[-1] - rival_right[:-1]
        right[:, code] = own_right[:-1].sum(axis=1)
        values = _SMOOTHING @ self._measure(right, self._true, predicted) / _SMOOTHING.sum(axis=1)
        return float(_STEPS[(values - 1e-9 * abs(_STEPS)).argmax()])  # The shortest step wins a tie.
