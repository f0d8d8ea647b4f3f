"""What came of actions that no one cutoff describes: those taken row by row, or within a capacity."""

from dataclasses import replace
from math import nan
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.binary_rule import ACTIONS, FLAG, REVIEW
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.point import Point
from gpuimb.tables import read_labels


class ActionOutcome(NamedTuple):
    point: Point
    """A reviewed row counts as rightly decided, and the cost includes that of the reviews. It has no threshold."""
    reviewed: float
    review_cost: float

    @classmethod
    def of(cls, actions: Sweep, costs: Costs | None) -> "ActionOutcome":
        """From a sweep whose scores are the codes of the actions."""
        # A positive is caught from a review up, and a negative is a false alarm only if it is flagged.
        caught = actions.at(REVIEW, costs and replace(costs, fp=0, tn=0))
        alarms = actions.at(FLAG, costs and replace(costs, tp=0, fn=0))
        squares = caught.squares and alarms.squares and replace(caught.squares, fp=alarms.squares.fp)
        point = Point(caught.tp, alarms.fp, caught.positives, caught.negatives, nan, squares=squares)
        reviewed = caught.flagged - alarms.flagged
        if costs is None:
            return cls(point, reviewed, 0.0)
        fees = review_fees(costs)
        review_cost = actions.at(REVIEW, fees).cost - actions.at(FLAG, fees).cost
        return cls(replace(point, cost=caught.cost + alarms.cost + review_cost), reviewed, review_cost)

    def appended_to(self, points: Point) -> Point:
        """An array of points of the same rows, with this one at its end."""
        xp = backend_of(points.tp).xp

        def extended(counts: Any, own: Any, *names: str) -> Any:
            last = {name: xp.full(1, getattr(own, name)) for name in names}
            return replace(counts, **{name: xp.concatenate([getattr(counts, name), last[name]]) for name in names})

        points = extended(points, self.point, "threshold", "tp", "fp")
        if points.cost is not None:
            points = extended(points, replace(self.point, cost=nan) if self.point.cost is None else self.point, "cost")
        return replace(points, squares=points.squares and extended(points.squares, self.point.squares, "tp", "fp"))


def review_fees(costs: Costs) -> Costs:
    """Costs under which a "flag" is a review, and nothing else is paid for."""
    fee = 0 if costs.review is None else costs.review
    return Costs(tp=fee, fp=fee, fn=0, prevalence=costs.prevalence)


def read_actions(actions: Any, n_rows: int) -> Array:
    """The codes of a vector of the words in ACTIONS."""
    labels = read_labels(actions, "actions")
    names = labels.classes.tolist()
    if len(labels.codes) != n_rows or not set(names) <= set(ACTIONS):
        needed = f" needs one of {', '.join(map(repr, ACTIONS))} for each of {n_rows:,} rows, not {labels.describe()}."
        raise InputError(Parameter("actions"), needed)
    codes = np.array([ACTIONS.index(name) for name in names], np.float64)
    return backend_of(labels.codes).asarray(codes)[labels.codes]
