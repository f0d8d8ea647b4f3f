"""Which rows to act on, when there is room for only so many.

Each row takes one place, so the greatest total saving comes from the rows that save most.
"""

from numbers import Real
from typing import Any, NamedTuple

from gpuimb.backends import Array, backend_of
from gpuimb.backends.counting import bincount
from gpuimb.errors import InputError, Parameter


def read_capacity(capacity: Any, per: Any) -> int | None:
    if capacity is None:
        if per is not None:
            raise InputError(Parameter("per"), " needs ", Parameter("capacity"), ": the most rows for each value.")
        return None
    is_number = isinstance(capacity, Real) and not isinstance(capacity, bool)
    if not (is_number and 0 <= capacity < 2**62 and capacity % 1 == 0):
        raise InputError(Parameter("capacity"), f" is a whole number of rows, 0 or more, not {capacity!r}.")
    return int(capacity)


class Choices(NamedTuple):
    """What each row would get with a place in the capacity, and without one. Actions are codes."""

    probability: Array
    saving: Array
    """What a place is expected to save. NaN if there are no costs."""
    priority: Array
    """Rows rank by this, and those that are worth a place come first."""
    with_place: Array
    """The same as `without_place` for a row that is not worth one."""
    without_place: Array

    def actions(self, has_place: Array) -> Array:
        return backend_of(self.priority).xp.where(has_place, self.with_place, self.without_place)


def ranks(priority: Array, periods: Array | None, weights: Array | None = None) -> Array:
    """Each row's place in its period, from 1 for the highest priority. The earlier row wins a tie.

    With weights, it is the weight of the rows down to and including that one.
    """
    xp = backend_of(priority).xp
    order = xp.argsort(-priority, kind="stable")
    if periods is not None:
        order = order[xp.argsort(periods[order], kind="stable")]
    running = xp.arange(1, len(order) + 1) if weights is None else xp.cumsum(weights[order])
    taken = xp.empty_like(running)
    taken[order] = running
    del order, running
    if periods is not None and len(periods):
        sizes = bincount(periods, weights)
        taken -= (xp.cumsum(sizes) - sizes)[periods]
    return taken
