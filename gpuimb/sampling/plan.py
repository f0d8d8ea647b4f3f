"""What a sampler decides, apart from any table: how often each row appears, and how new rows are made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of


class Recipes(NamedTuple):
    """New rows: each lies `step` of the way from its source row to its neighbour, and has its source's class."""

    source: Array
    neighbor: Array
    step: Array
    """Shape (rows, 1), or (rows, encoded columns) for a step of its own in each."""
    voters: Array | None = None
    """Shape (rows, nominal columns): the rows that give those values. If None, the nearer parent does."""

    def take(self, which: Array | slice) -> "Recipes":
        return Recipes(*(None if part is None else part[which] for part in self))

    @classmethod
    def join(cls, parts: Sequence["Recipes"]) -> "Recipes | None":
        if len(parts) < 2:
            return parts[0] if parts else None
        xp = backend_of(parts[0].source).xp
        return cls(*(None if same[0] is None else xp.concatenate(same) for same in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Plan:
    """A resampling. Its output is the kept real rows in their order, then their further copies, then the new rows."""

    counts: Array
    """Int32: how many times each real row, and then each row of `made`, is in the output."""
    made: Recipes | None = None
    class_weights: np.ndarray | None = None
    variants: dict[str, Array] = field(default_factory=dict)
    """Other `counts` that the same work gives, by name."""
    details: dict[str, dict[str, Array]] = field(default_factory=dict)
    """Intermediate tables, by name, as columns."""
    fitted: dict[str, Any] = field(default_factory=dict)
    """Attributes for the sampler."""

    @classmethod
    def keeping_all(cls, xp: Any, n_rows: int, made: Recipes | None = None, **rest: Any) -> "Plan":
        return cls(xp.ones(n_rows + (0 if made is None else len(made.source)), dtype=np.int32), made, **rest)

    @property
    def n_real(self) -> int:
        return len(self.counts) - (0 if self.made is None else len(self.made.source))

    @cached_property
    def kept(self) -> Array:
        """The real rows that stay."""
        return backend_of(self.counts).xp.flatnonzero(self.counts[: self.n_real] > 0)

    @cached_property
    def real(self) -> Array:
        """The real rows of the output: those that stay, then their copies."""
        xp, counts = backend_of(self.counts).xp, self.counts[: self.n_real]
        if int(counts.max()) <= 1:
            return self.kept
        return xp.concatenate([self.kept, repeat_positions(xp.maximum(counts - 1, 0))])

    @cached_property
    def new(self) -> Recipes | None:
        """The new rows that stay."""
        if self.made is None:
            return None
        stays = self.counts[self.n_real :] > 0
        return self.made if bool(stays.all()) else self.made.take(stays) if bool(stays.any()) else None

    @property
    def sources(self) -> Array:
        """For each output row, the real row that gives its class and weight."""
        return self.real if self.new is None else backend_of(self.counts).xp.concatenate([self.real, self.new.source])

    def then(self, later: "Plan") -> "Plan":
        """This plan, which keeps each row once, followed by one that drops some of its output."""
        if later.made is not None or len(later.counts) != len(self.counts):
            raise ValueError("Only a plan that adds no rows can follow one that drops none.")
        return replace(later, made=self.made, details=self.details | later.details)


def repeat_positions(counts: Array) -> Array:
    """Each position, as many times as its count."""
    xp = backend_of(counts).xp
    ends = xp.cumsum(counts)
    total = int(ends[-1])
    return xp.cumsum(xp.bincount(ends, minlength=total + 1)[:total])
