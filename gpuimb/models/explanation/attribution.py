"""A model's outputs as a base and contributions, and how those pass through a function."""

from collections.abc import Callable
from typing import NamedTuple

from gpuimb.backends import Array, backend_of

LEAST_STEP = 1e-8
"""The slope of a secant that is shorter than this would be mostly rounding error."""


class Attribution(NamedTuple):
    base: Array
    """A column for each output, and one row, or a row for each row."""
    contributions: Array
    """Its axes are outputs, rows and players."""

    @property
    def outputs(self) -> Array:
        return self.base + self.contributions.sum(axis=2).T

    def through(self, function: Callable[[Array], Array]) -> "Attribution":
        """The same for a function of each output: the contributions share out its change, in proportion."""
        slopes = secant_slopes(function, self.base, self.outputs)
        return Attribution(function(self.base), self.contributions * slopes.T[:, :, None])


def at_least_a_step(changes: Array) -> Array:
    return backend_of(changes).xp.where(abs(changes) < LEAST_STEP, LEAST_STEP, changes)


def secant_slopes(function: Callable[[Array], Array], start: Array, end: Array) -> Array:
    """For a function of each element."""
    steps = at_least_a_step(end - start)
    return (function(start + steps) - function(start)) / steps
