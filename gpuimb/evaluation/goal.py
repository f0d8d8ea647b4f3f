"""What a model's cutoff is to serve."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.cutoffs import read_constraints, read_criterion
from gpuimb.evaluation.intervals import Interval
from gpuimb.evaluation.point import Point
from gpuimb.tables import Table, read_numbers

_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Goal:
    criterion: Any
    """A measure, or "cost"."""
    limits: dict[str, Any]
    costs: Costs | None
    """With any costs per row for the whole table, on the host."""
    confidence: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of the table that holds each cost per row, where one does."""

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
        if costs is None:
            return cls(criterion, given, None, confidence)
        if costs.review is not None and (given or criterion != "cost"):
            other = Parameter(next(iter(given))) if given else Parameter("objective", criterion)
            raise InputError(
                "With ", Parameter("review"), " each row gets its cheapest action, so there is no cutoff for ", other,
                " to set. Leave out one of the two.",
            )  # fmt: skip
        named = {name: cost for name, cost in costs.prices.items() if isinstance(cost, str)}
        costs = costs.read_from(table)
        costs = replace(costs, **costs.on(backend_of(None), table.n_rows))
        vectors = {name: cost for name, cost in costs.prices.items() if np.ndim(cost) and name not in named}
        found = {name: column for name, cost in vectors.items() if (column := _column_holding(cost, table))}
        return cls(criterion, given, costs, confidence, named | found)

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

    def cutoff_range(self, sweep: Sweep, rows: Array, groups: Array | None, chosen: float) -> Interval | None:
        """The cutoffs that are as good as the chosen one. None where there are limits, or reviews."""
        if self.limits or (self.costs is not None and self.costs.review is not None):
            return None
        low, high = sweep.cutoff_range(self.criterion, costs=self.costs_of(rows), groups=groups)
        return Interval(min(low, chosen), high)

    def outcome_costs(self, truth: np.ndarray) -> list[str]:
        """The costs per row that are only filled in for one class, such as a loss that is 0 unless it was fraud.

        Nobody knows them when a row is decided, and deciding by them would leak its label.
        """
        prices = {} if self.costs is None else self.costs.prices
        vectors = {name: cost for name, cost in prices.items() if np.ndim(cost) and cost.min() < cost.max()}
        return [
            name
            for name, cost in vectors.items()
            if _gives_away(cost[truth], cost[~truth]) or _gives_away(cost[~truth], cost[truth])
        ]

    def notes(self, truth: np.ndarray) -> list[str]:
        """What the user should know of how their costs are taken."""
        return [
            f"The {name} cost is the same in every row of one class, so it seems to be known only after the outcome. "
            "Rows are decided by its mean, as its own value would give away their labels."
            for name in self.outcome_costs(truth)
        ]

    def known_costs(self, truth: np.ndarray) -> Costs | None:
        """The costs as they are known when a row is decided: `outcome_costs` are replaced by their means."""
        if self.costs is None:
            return None
        means = mean_costs(self.costs, truth)
        return replace(self.costs, **{name: means[name] for name in self.outcome_costs(truth)})

    def is_by_row(self, truth: np.ndarray, is_calibrated: bool = True) -> bool:
        """Whether each row is to get the action of least expected cost, in place of one cutoff for all."""
        known = self.known_costs(truth)
        if known is None or self.criterion != "cost" or self.limits:
            return False
        return known.review is not None or (known.per_row and is_calibrated)

    def rule(self, truth: np.ndarray, is_calibrated: bool = True) -> BinaryRule:
        """What a model keeps in order to decide new rows. Of costs per row, that is only their columns and means."""
        keeps_cutoff = any(name != "min_recall" for name in self.limits)
        known = self.known_costs(truth)
        if known is None:
            return BinaryRule(keeps_cutoff=keeps_cutoff)
        typical = replace(known, **mean_costs(known, truth))
        columns = {name: column for name, column in self.columns.items() if np.ndim(known.prices[name])}
        by_row = self.is_by_row(truth, is_calibrated) and (bool(columns) or known.review is not None)
        return BinaryRule(typical, columns, by_row, keeps_cutoff)


def _column_holding(cost: np.ndarray, table: Table) -> str | None:
    """A vector of costs is mostly one of the table's own columns, in which new rows have their costs too."""
    for j, name in enumerate(table.names):
        if isinstance(name, str) and table.storage(j) == "number":
            values = read_numbers(table.column(name), name)
            if float(values[0]) == cost[0] and np.array_equal(to_host(values), cost):
                return name
    return None


def _gives_away(varied: np.ndarray, constant: np.ndarray) -> bool:
    """Whether all of one class have one value, and too few of the other do for that to be chance."""
    if constant.min() < constant.max():
        return False
    share = ((varied == constant[0]).sum() + 1) / (len(varied) + 2)
    return bool(share < 0.5 and share ** len(constant) < _CHANCE)


def mean_costs(costs: Costs, truth: np.ndarray) -> dict[str, float]:
    """Each cost's mean over the rows that it applies to."""
    rows = {"tp": truth, "fn": truth, "fp": ~truth, "tn": ~truth, "review": np.full(len(truth), True)}
    return {name: float(cost[rows[name]].mean()) if np.ndim(cost) else cost for name, cost in costs.prices.items()}
