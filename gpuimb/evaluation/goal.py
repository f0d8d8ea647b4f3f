"""What a model's cutoff is to serve."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpuimb.backends import Array, backend_of
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.cutoffs import read_constraints, read_criterion
from gpuimb.evaluation.point import Point
from gpuimb.tables import Table


@dataclass(frozen=True, eq=False)
class Goal:
    criterion: Any
    """A measure, or "cost"."""
    limits: dict[str, Any]
    costs: Costs | None
    """With any costs per row for the whole table, on the host."""
    confidence: float | None = None

    @classmethod
    def read(
        cls, criterion: Any, limits: Mapping[str, Any], costs: Costs | None, confidence: Any, table: Table
    ) -> "Goal":
        """Refuse a bad goal now, and not after the fitting. Costs that name a column are read from the table."""
        given = {name: limit for name, limit in limits.items() if limit is not None}
        read_constraints(confidence=confidence, **given)
        if criterion != "cost":
            read_criterion(criterion)
        elif costs is None:
            raise InputError("The objective 'cost' needs ", Parameter("costs"), ".")
        if confidence is not None and not given:
            raise InputError(Parameter("confidence"), " applies to a floor, such as ", Parameter("min_recall"), ".")
        if costs is not None:
            costs = costs.read_from(table)
            costs = replace(costs, **costs.on(backend_of(None), table.n_rows))
        return cls(criterion, given, costs, confidence)

    def __str__(self) -> str:
        given = self.limits if self.confidence is None else self.limits | {"confidence": self.confidence}
        return ", ".join([str(self.criterion), *(f"{name}={value:g}" for name, value in given.items())])

    @property
    def prevalence(self) -> float | None:
        return None if self.costs is None else self.costs.prevalence

    def costs_of(self, rows: Array) -> Costs | None:
        return None if self.costs is None else self.costs.take(rows)

    def best(self, sweep: Sweep, rows: Array, groups: Array | None) -> Point:
        """The best cutoff in a sweep of these rows, which are in these groups."""
        bound: dict[str, Any] = {} if self.confidence is None else {"confidence": self.confidence, "groups": groups}
        return sweep.best(self.criterion, costs=self.costs_of(rows), **bound, **self.limits)
