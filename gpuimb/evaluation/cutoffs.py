"""Choosing the best of many cutoffs, under constraints."""

from collections.abc import Callable
from math import inf
from numbers import Real
from typing import NamedTuple

from gpuimb.backends import Array, backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.batches import map_batches
from gpuimb.evaluation.measures import HIGHER, LOWER, NEITHER, Measure, find_measure
from gpuimb.evaluation.point import Point

ROUNDING = 2.0**-50
"""Values this close, relatively, are equal but for rounding: 0.7 - 0.2 against 0.6 - 0.1."""

_CONSTRAINTS = {
    "min_recall": ("recall", HIGHER),
    "min_precision": ("precision", HIGHER),
    "min_specificity": ("specificity", HIGHER),
    "max_flagged": ("flagged", LOWER),
    "max_share_flagged": ("share_flagged", LOWER),
}


class Constraint(NamedTuple):
    """A floor or a cap on a measure. None of them is helped by a further false alarm."""

    name: str
    measure: Measure
    direction: int
    limit: float

    def holds(self, points: Point) -> Array:
        return self.direction * (self.measure(points) - self.limit) >= -ROUNDING * self.limit

    def __str__(self) -> str:
        return f"{self.name}={self.limit:g}"


def read_criterion(criterion: str | Measure) -> Measure:
    """The measure to choose a cutoff by. It must be better high or better low."""
    measure = find_measure(criterion)
    if measure.direction == NEITHER:
        raise InputError(f"{measure.name} is neither better high nor better low, so it has no best cutoff.")
    return measure


def read_constraints(**limits: float | None) -> list[Constraint]:
    """The constraints that were given, but for floors of 0, which even an undefined precision meets."""
    constraints = []
    for name, limit in limits.items():
        if limit is None:
            continue
        measure, direction = _CONSTRAINTS[name]
        if name == "max_flagged" and not (isinstance(limit, Real) and (limit == 0 or limit >= 1)):
            raise InputError(
                Parameter(name),
                f" is a number of rows, not {limit!r}. For a share use ",
                Parameter("max_share_flagged"),
                ".",
            )
        if name != "max_flagged" and not (isinstance(limit, Real) and 0 <= limit <= 1):
            raise InputError(Parameter(name), f" must lie between 0 and 1, not {limit!r}.")
        if limit or direction == LOWER:
            constraints.append(Constraint(name, find_measure(measure), direction, float(limit)))
    return constraints


def choose(
    candidates: Point, value: Callable[[Point], Array], direction: int, constraints: list[Constraint], scale: float = 1
) -> int:
    """The position of the first candidate with the best value among those that meet the constraints.

    `scale` is the least size of the terms that `value` is computed from, which sets how close counts as equal.
    """
    backend = backend_of(candidates.tp)

    def leaders(batch: slice) -> tuple[float, slice]:
        return float(merits(batch).max()), batch

    def merits(batch: slice) -> Array:
        points = candidates[batch]
        merit = backend.xp.fmax(value(points) * float(direction), _UNDEFINED)
        for constraint in constraints:
            merit = backend.xp.where(constraint.holds(points), merit, -inf)
        return merit

    batches = map_batches(backend, leaders, len(candidates.tp))
    best = max(merit for merit, _ in batches)
    if best == -inf:
        raise ValueError(_explain(candidates, constraints))
    level = best - ROUNDING * max(abs(best), scale)
    first = next(batch for merit, batch in batches if merit >= level)
    return first.start + int((merits(first) >= level).argmax())


_UNDEFINED = -1e300
"""The merit of a NaN: below any value, yet above a broken constraint."""


def _explain(candidates: Point, constraints: list[Constraint]) -> str:
    """Say how near each constraint can be approached while the others hold."""
    offers = []
    for constraint in constraints:
        others = [other for other in constraints if other is not constraint]
        allowed = backend_of(candidates.tp).xp.ones(len(candidates.tp), dtype=bool)
        for other in others:
            allowed &= other.holds(candidates)
        if bool(allowed.any()):
            point = candidates[choose(candidates, constraint.measure, constraint.direction, others)]
            value, given = point.measure(constraint.measure), f"With {_listed(others)}, the" if others else "The"
            extreme = "highest" if constraint.direction == HIGHER else "lowest"
            if value == value:
                offers.append(
                    f"{given} {extreme} {constraint.measure.name} is {value:.6g}, at threshold {point.threshold!r}."
                )
    if not offers:  # Dropping one constraint is not enough, so the rest conflict among themselves.
        return _explain(candidates, constraints[:-1])
    return " ".join([f"No cutoff meets {_listed(constraints)}.", *offers])


def _listed(constraints: list[Constraint]) -> str:
    return " and ".join(map(str, constraints))
