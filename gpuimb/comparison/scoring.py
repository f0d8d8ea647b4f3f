"""What judging a fit takes, for two classes or more: choosing on validation rows, and measuring on test rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from gpuimb.evaluation import Difference, Sweep
from gpuimb.evaluation.clusters import ClassSize
from gpuimb.evaluation.findings import TOTALS
from gpuimb.evaluation.intervals import critical_value

ALPHA = 0.05
LARGE_TABLE_ROWS = 100_000
"""Past this, training rows are scored only if they are asked for, and probabilities are `shortened`."""


def shortened(probabilities: np.ndarray) -> np.ndarray:
    """With their last bytes cleared, so that they compress: 8 digits stay in float64, and 4 in float32.

    They are rounded down, so a cutoff that is one of them flags the same rows as it would of the exact ones. Those from
    a half up stay whole, as their last digits are all that tells the surest rows apart.
    """
    bits = probabilities.view(f"i{probabilities.itemsize}").copy()
    cleared = {4: 8, 8: 24}[probabilities.itemsize]
    np.bitwise_and(bits, -(1 << cleared), out=bits, where=probabilities < 0.5)
    return bits.view(probabilities.dtype)


class Ranking(NamedTuple):
    """What fits are ranked by: "average_precision", "precision_at_recall", "cost", or a measure of their decisions."""

    measure: str
    direction: int
    title: str
    """As it is written within a sentence."""
    recall: float | None = None
    """That at which the precision is read."""

    @property
    def is_total(self) -> bool:
        """Whether it grows with the number of rows."""
        return self.measure in TOTALS


class Predictions(NamedTuple):
    """What one fit says of some rows."""

    probabilities: np.ndarray
    """A vector for two classes, and else a column for each."""
    decisions: np.ndarray
    """For two classes, whether each row is flagged. For more, the position of its action."""

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.probabilities[rows], self.decisions[rows])

    @classmethod
    def join(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """One after another."""
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class Scored(NamedTuple):
    rule: Any
    """What turns probabilities into decisions: for two classes, the cutoff."""
    predictions: Predictions
    """For every row of the table, of which only the `measured` have a meaning."""
    figures: dict[str, Any]
    """Those of the summary."""
    cutoffs: dict[str, dict[str, float]]
    """What the cutoff of each criterion does on the test rows."""


class Uncertain(Protocol):
    """A fit's ranking measure on the test rows, with what it takes to set it against another fit's."""

    @property
    def standard_error(self) -> float: ...

    def minus(self, other: Self, alpha: float) -> Difference: ...


@dataclass(frozen=True, eq=False)
class FoldScorer(ABC):
    """One fold's labels and rows, on the host."""

    truth: np.ndarray
    """For two classes, whether each row is positive. For more, its class's code."""
    weights: np.ndarray | None
    groups: np.ndarray | None
    """Codes of the rows that are not independent: a customer's, or copies."""
    held: np.ndarray
    """The rows that choices are made on. A plain train and test split has none."""
    test: np.ndarray
    ranking: Ranking

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    @property
    def is_plain(self) -> bool:
        return not len(self.held)

    @property
    def is_large(self) -> bool:
        return len(self.truth) > LARGE_TABLE_ROWS

    @cached_property
    def measured(self) -> np.ndarray:
        """The held and test rows, in order."""
        return np.sort(np.concatenate([self.held, self.test]))

    @property
    def prevalence(self) -> float | None:
        """That in use, if it is not the sample's."""
        return None

    @property
    def ranked_figures(self) -> list[str]:
        """Those that the summary also gives for the validation rows."""
        priced = ["cost"] if self.has_costs else []
        return list(dict.fromkeys(["average_precision", *priced, self.ranking.measure]))

    def validation_figures(self, on_held: Mapping[str, float]) -> dict[str, float]:
        """Those of the summary. Totals are scaled to the size of the test rows, so that the two can be compared."""
        weights = self.weights
        scale = (
            len(self.test) / len(self.held) if weights is None else weights[self.test].sum() / weights[self.held].sum()
        )
        names = [name for name in self.ranked_figures if name in on_held]
        return {f"validation_{name}": on_held[name] * scale if name in TOTALS else on_held[name] for name in names}

    def beats_chance(self, scores: Sweep, is_positive: np.ndarray, alpha: float) -> bool:
        """Whether the test rows' ROC AUC is clearly above a half, by its interval or by Mann and Whitney's test.

        With under five positives, the interval reaches a half even if they all rank first. The test counts each group
        as one row.
        """
        if not scores.has_both_classes:
            return False
        groups = self.groups_of(self.test)
        if scores.roc_auc_interval(alpha, groups=groups).low > 0.5:
            return True
        groups = np.arange(len(self.test)) if groups is None else groups
        weights = np.ones(len(self.test)) if self.weights is None else self.weights[self.test]
        m, n = (ClassSize.of(groups[side], weights[side]).groups for side in (is_positive, ~is_positive))
        return bool(scores.roc_auc - 0.5 > critical_value(alpha) * np.sqrt((m + n + 1) / (12 * m * n)))

    @property
    @abstractmethod
    def has_costs(self) -> bool: ...

    @abstractmethod
    def score(self, probabilities: np.ndarray, n_models: int) -> Scored:
        """Judge a fit of so many models. Of its probabilities, a row for each of the table's, the `measured` count."""

    @abstractmethod
    def predict(self, rows: np.ndarray, probabilities: np.ndarray, rule: Any) -> Predictions:
        """What a fit with this rule says of some rows, which have these probabilities."""

    @abstractmethod
    def uncertainty(self, seed: int) -> Callable[[Predictions], Uncertain]:
        """A function of a fit's predictions for the test rows. Its results are paired with each other."""

    @abstractmethod
    def may_be_chance(self, test: Predictions) -> bool:
        """Whether scores that know nothing of the labels might have done as well."""

    @abstractmethod
    def truth_column(self, rows: np.ndarray) -> Any:
        """That of the table of predictions."""

    @abstractmethod
    def prediction_columns(self, fit: str, predictions: Predictions | None) -> dict[str, Any]:
        """A fit's columns in the table of predictions. One that failed has none to give."""

    @abstractmethod
    def class_counts(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """The `positives` and `negatives` in one split: once, or for each `class` against the rest."""
