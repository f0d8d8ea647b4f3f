"""From a row's probability and its costs to an action: pass, review or flag."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.evaluation.capacity import Choices
from gpuimb.evaluation.costs import Costs

ACTIONS = ("pass", "review", "flag")
PASS, REVIEW, FLAG = range(3)


@dataclass(frozen=True, eq=False)
class BinaryRule:
    """How a model of two classes decides, besides its cutoff."""

    typical: Costs | None = None
    """The costs as single numbers: the mean, for one that differs by row. Earlier files have only its column."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column that holds each cost that differs by row."""
    by_row: bool = False
    """Whether each row gets the action of least expected cost, and the cutoff plays no part."""
    keeps_cutoff: bool = False
    """Whether the cutoff meets a limit, such as on precision, that flagging more rows would break."""

    @classmethod
    def for_costs(cls, costs: Costs) -> "BinaryRule":
        """Deciding by the costs of these very rows."""
        return cls(costs, by_row=True)

    @property
    def has_review(self) -> bool:
        return self.typical is not None and self.typical.review is not None

    def flags(self, probability: Array, threshold: float, costs: Costs | None) -> Array:
        """Whether each row is flagged, where the only other action is to pass it. `costs` are these rows'."""
        if not self.by_row or costs is None:
            return probability >= threshold
        expected = costs.expected(probability)
        return expected["flag"] < expected["pass"]

    def choices(self, probability: Array, threshold: float, costs: Costs | None, has_capacity: bool) -> Choices:
        """A place in the capacity is a review if that has a cost, and otherwise a flag.

        With no capacity, the rows that are worth a flag are those of `flags`.
        """
        xp = backend_of(probability).xp
        flags = self.flags(probability, threshold, costs)
        passed = xp.full(len(probability), PASS, np.int8)
        if costs is None:
            saving, priority = xp.full(len(probability), np.nan), probability
            is_worth = flags if self.keeps_cutoff or not has_capacity else xp.ones_like(flags)
            return Choices(probability, saving, priority, _where(is_worth, FLAG, passed), passed)
        expected = costs.expected(probability)
        if costs.review is not None:
            saving = xp.minimum(expected["pass"], expected["flag"]) - expected["review"]
            unreviewed = _where(flags, FLAG, passed)
            return Choices(probability, saving, saving, _where(saving > 0, REVIEW, unreviewed), unreviewed)
        saving = expected["pass"] - expected["flag"]
        priority = xp.where(flags, saving, xp.minimum(saving, 0)) if self.keeps_cutoff else saving
        is_worth = priority > 0 if has_capacity else flags
        return Choices(probability, saving, priority, _where(is_worth, FLAG, passed), passed)


def _where(condition: Array, action: int, otherwise: Array) -> Array:
    return backend_of(condition).xp.where(condition, np.int8(action), otherwise)
