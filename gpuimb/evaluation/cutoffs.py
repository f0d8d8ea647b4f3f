"""Choosing the best of many cutoffs, under constraints."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isnan
from numbers import Real
from typing import NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.errors import InputError, Parameter, Part, PythonOnly
from gpuimb.evaluation.batches import map_batches
from gpuimb.evaluation.clusters import ClassSize, Design, estimate_design
from gpuimb.evaluation.costs import Costs, Pricing
from gpuimb.evaluation.intervals import critical_value
from gpuimb.evaluation.measures import FLAGGED, HIGHER, LOWER, NEITHER, PRECISION, Counts, Measure, find_measure
from gpuimb.evaluation.point import Point, counts_in_use
from gpuimb.evaluation.proportions import classes_counted, typical_weight
from gpuimb.evaluation.ranking import SortedScores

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
    prevalence: float | None = None
    """The prevalence at which it is to hold, if not the sample's."""
    z: float | None = None
    """The critical value of the one-sided confidence bound that is to meet it, if the estimate is not enough."""

    def reached(self, points: Point) -> Array:
        """What is held against the limit: the measure, or its confidence bound."""
        if self.z is None:
            return self.measure(counts_in_use(points, self.prevalence))
        xp = backend_of(points.tp).xp
        # A continuity correction of half a row: the cutoff is a row's own score, which flatters it by that much.
        fp = xp.minimum(points.fp + typical_weight(points, points.squares, "negatives") / 2, points.negatives)
        tp = points.tp
        if self.direction == HIGHER:
            tp = xp.maximum(tp - typical_weight(points, points.squares, "positives") / 2, 0)
        worse = replace(points, tp=tp, fp=fp)
        worse = worse if self.prevalence is None else worse.at_prevalence(self.prevalence)
        low, high = worse.interval_at(self.proportion, self.z)
        bound = low if self.direction == HIGHER else high
        bound = bound * points.total if self.measure is FLAGGED else bound
        return xp.where(points.threshold == inf, self.measure(points), bound)  # Flagging nobody leaves no doubt.

    @property
    def proportion(self) -> Measure:
        """The measure whose interval gives the bound."""
        return find_measure("share_flagged") if self.measure is FLAGGED else self.measure

    def for_groups(
        self, candidates: Point, confidence: float, sides: tuple[SortedScores, SortedScores], groups: Array
    ) -> "Constraint":
        """Widen the bound by the design effect at the cutoff where the estimate comes nearest to the limit."""
        estimate = self._replace(z=None)
        nearest = choose(candidates, lambda points: abs(estimate.reached(points) - self.limit), LOWER, [])
        design = design_at_cutoff(self.proportion, candidates[nearest], self.prevalence, sides, groups)
        return self._replace(z=design.critical_value(2 * (1 - confidence)))

    def holds(self, points: Point) -> Array:
        return self.direction * (self.reached(points) - self.limit) >= -ROUNDING * self.limit

    @property
    def parameter(self) -> Parameter:
        return Parameter(self.name, int(self.limit) if self.limit.is_integer() else self.limit)


def design_at_cutoff(
    measure: Measure, point: Point, prevalence: float | None, sides: tuple[SortedScores, SortedScores], groups: Array
) -> Design:
    """The design of a measure at one cutoff. `value` gives the measure from the sample's point."""
    xp = backend_of(groups).xp
    step = 1e-6 * (min(point.positives, point.negatives) or 1)

    def change(tp: float, fp: float, positives: float, negatives: float) -> float:
        moved = Counts(point.tp + tp, point.fp + fp, point.positives + positives, point.negatives + negatives)
        return float(measure(counts_in_use(moved, prevalence)) - measure(counts_in_use(point, prevalence))) / step

    slopes = {
        "positives": (change(step, 0, step, 0), change(0, 0, step, 0)),
        "negatives": (change(0, step, 0, step), change(0, 0, 0, step)),
    }
    influence = xp.zeros(len(groups))
    sizes = []
    for side, (name, (if_flagged, if_passed)) in zip(sides, slopes.items(), strict=True):
        if name in classes_counted(measure):
            scores = side.values.astype(np.float64)
            flagged = scores > point.threshold if point.strict else scores >= point.threshold
            terms = xp.where(flagged, if_flagged, if_passed)
            influence[side.row_numbers] = terms if side.weights is None else terms * side.weights
            sizes.append(ClassSize.of(side.align(groups), side.weights))
    return estimate_design(influence, groups, min(sizes, key=lambda size: size.groups))


class Objective(NamedTuple):
    """What a cutoff is chosen for."""

    value: Callable[[Point], Array]
    direction: int
    monotone: bool
    scale: float = 1
    """The least size of the terms that `value` is computed from, which sets how close counts as equal."""


def read_objective(criterion: str | Measure | Costs, pricing: Pricing | None, prevalence: float | None) -> Objective:
    """The total cost, or a measure at the prevalence in use."""
    if isinstance(criterion, Costs) or criterion == "cost":
        if pricing is None:
            raise InputError("The least cost needs costs.", PythonOnly(" Use best(Costs(fp=..., fn=...))."))
        return Objective(pricing, LOWER, pricing.monotone, scale=0)
    measure = read_criterion(criterion)
    return Objective(lambda points: measure(counts_in_use(points, prevalence)), measure.direction, measure.monotone)


def read_criterion(criterion: str | Measure) -> Measure:
    """The measure to choose a cutoff by. It must be better high or better low."""
    measure = find_measure(criterion)
    if measure.direction == NEITHER:
        raise InputError(f"{measure.name} is neither better high nor better low, so it has no best cutoff.")
    return measure


def read_constraints(*, confidence: float | None = None, **limits: float | None) -> list[Constraint]:
    """The constraints that were given, but for floors of 0, which even an undefined precision meets."""
    if confidence is not None and not (isinstance(confidence, Real) and 0.5 < confidence < 1):
        raise InputError(Parameter("confidence"), f" must lie between 0.5 and 1, such as 0.9, not {confidence!r}.")
    z = None if confidence is None else critical_value(2 * (1 - confidence))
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
            constraints.append(Constraint(name, find_measure(measure), direction, float(limit), z=z))
    return constraints


def before_first_failure(candidates: Point, constraints: list[Constraint]) -> Point:
    """The candidates down to where a confidence bound on precision first fails, from its highest value on.

    Precision does not fall steadily, so among many lower cutoffs one would meet the bound by luck. Testing in a fixed
    sequence, and stopping at the first failure, keeps the level of a single test.
    """
    xp = backend_of(candidates.tp).xp
    for constraint in constraints:
        if constraint.z is not None and constraint.measure is PRECISION:
            bounds = xp.fmax(constraint.reached(candidates), 0.0)
            start = int(bounds.argmax())
            failed = bounds[start:] < constraint.limit
            if bool(failed.any()) and not bool(failed[0]):
                return candidates[: start + int(failed.argmax())]
    return candidates


def choose(
    candidates: Point, value: Callable[[Point], Array], direction: int, constraints: list[Constraint], scale: float = 1
) -> int:
    """The position of the first candidate with the best value among those that meet the constraints."""
    backend = backend_of(candidates.tp)

    def best_of(batch: slice) -> tuple[float, slice]:
        return float(merits(batch).max()), batch

    def merits(batch: slice) -> Array:
        points = candidates[batch]
        merit = backend.xp.fmax(value(points) * float(direction), _UNDEFINED)
        for constraint in constraints:
            merit = backend.xp.where(constraint.holds(points), merit, -inf)
        return merit

    batches = map_batches(backend, best_of, len(candidates.tp))
    best = max(merit for merit, _ in batches)
    if best == -inf:
        raise InputError(*_explain(candidates, constraints))
    level = best - ROUNDING * max(abs(best), scale)
    first = next(batch for merit, batch in batches if merit >= level)
    return first.start + int((merits(first) >= level).argmax())


_UNDEFINED = -1e300
"""The merit of a NaN: below any value, yet above a broken constraint."""


def _explain(candidates: Point, constraints: list[Constraint]) -> list[Part]:
    """Say how near each constraint can be approached while the others hold."""
    offers: list[Part] = []
    for constraint in constraints:
        others = [other for other in constraints if other is not constraint]
        allowed = backend_of(candidates.tp).xp.ones(len(candidates.tp), dtype=bool)
        for other in others:
            allowed &= other.holds(candidates)
        if not bool(allowed.any()):
            continue
        nearest = choose(candidates, constraint.reached, constraint.direction, others)
        value = float(constraint.reached(candidates[nearest : nearest + 1])[0])
        if not isnan(value):
            extreme = "highest" if constraint.direction == HIGHER else "lowest"
            what = constraint.measure.name
            what = what if constraint.z is None else f"confidence bound on {what}"
            what = what if constraint.prevalence is None else f"{what} at the prevalence in use"
            offers += [" With ", *_listed(others), ", the"] if others else [" The"]
            offers.append(f" {extreme} {what} is {value:.6g}, at threshold {candidates[nearest].threshold!r}.")
    if not offers and len(constraints) > 1:  # Dropping one is not enough, so the rest conflict among themselves.
        return _explain(candidates, constraints[:-1])
    return ["No cutoff meets ", *_listed(constraints), ".", *offers]


def _listed(constraints: list[Constraint]) -> list[Part]:
    parts: list[Part] = [constraints[0].parameter]
    for constraint in constraints[1:]:
        parts += [" and ", constraint.parameter]
    return parts
