"""What a trained model does with rows that it has scored: their predicted classes, and their choices of action."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.errors import InputError, InputTypeError, InputWarning, PythonOnly
from gpuimb.evaluation.binary_rule import ACTIONS, FLAG, PASS, REVIEW, BinaryRule
from gpuimb.evaluation.capacity import Choices
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.evaluation.costs import Costs
from gpuimb.io.parsed import parse_text
from gpuimb.models.predictors.base import every_class
from gpuimb.models.trained import TrainedModel
from gpuimb.tables import Table, read_numbers

_TINY = np.finfo(np.float64).tiny


def in_class_order(probabilities: Array, positive: int | None) -> Array:
    """A column for each class, from what `TrainedModel.probabilities` gives."""
    found = every_class(probabilities)
    return found[:, ::-1].copy() if positive == 0 else found


@dataclass(frozen=True, eq=False)
class Decider:
    """Its methods take what `TrainedModel.probabilities` gave, and the table, which may hold costs."""

    model: TrainedModel
    has_capacity: bool = False
    costs: Costs | None = None
    """To decide by, in place of the model's own."""

    @property
    def _rule(self) -> BinaryRule | ClassRule:
        return self.model.rule if self.costs is None else BinaryRule.for_costs(self.costs)

    @property
    def action_names(self) -> list[str]:
        rule = self._rule
        return list(ACTIONS if isinstance(rule, BinaryRule) else map(str, rule.matrix.actions))

    @property
    def has_costs(self) -> bool:
        rule = self._rule
        return rule.typical is not None if isinstance(rule, BinaryRule) else rule.criterion == "cost"

    @property
    def has_other_actions(self) -> bool:
        """Whether a row's action says more than its predicted class."""
        rule = self._rule
        return rule.has_review if isinstance(rule, BinaryRule) else rule.matrix.actions != self.model.classes.tolist()

    @property
    def cost_columns(self) -> list[str]:
        """Those that it reads."""
        rule = self._rule
        if isinstance(rule, ClassRule) or not (rule.by_row or self.has_capacity):
            return []
        return list(dict.fromkeys(rule.columns.values()))

    def log_odds_over_cutoff(self, probabilities: Array, table: Table) -> Array:
        """For two classes: the log-odds of the second, less those from which `predicted` gives it."""
        xp = backend_of(probabilities).xp
        assert self.model.threshold is not None
        costs = self._costs_to_predict(table)
        cutoff = xp.asarray(self.model.threshold if costs is None else costs.threshold())
        lead = _log_odds(probabilities[:, 0]) - _log_odds(xp.clip(cutoff, 0, 1))
        flags = self._flags(probabilities, costs)
        lead = xp.where(flags, xp.maximum(lead, _TINY), xp.minimum(lead, -_TINY))
        return lead if self.model.positive else -lead

    def _flags(self, probabilities: Array, costs: Costs | None) -> Array:
        rule = self._rule if isinstance(self._rule, BinaryRule) else BinaryRule()
        assert self.model.threshold is not None
        return rule.flags(probabilities[:, 0], self.model.threshold, costs)

    def predicted(self, probabilities: Array, table: Table) -> Array:
        """The code of each row's class."""
        if isinstance(self._rule, ClassRule) and self.model.positive is None:
            return self._rule.classes(probabilities)
        flags = self._flags(probabilities, self._costs_to_predict(table))
        return (flags == bool(self.model.positive)).astype(np.int64)

    def choices(self, probabilities: Array, table: Table) -> Choices:
        rule = self._rule
        if isinstance(rule, ClassRule):
            choices = rule.choices(in_class_order(probabilities, self.model.positive))
            return choices if self.model.positive is None else choices._replace(probability=probabilities[:, 0])
        assert self.model.threshold is not None
        return rule.choices(probabilities[:, 0], self.model.threshold, self._costs(rule, table), self.has_capacity)

    def classes_of(self, actions: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The class that each action decides for. A row whose action decides for none keeps its predicted class."""
        rule = self._rule
        if isinstance(rule, BinaryRule):
            return np.where(actions == REVIEW, predicted, (actions == FLAG) == bool(self.model.positive))
        own = rule.matrix.class_actions
        codes = np.array([own.index(j) if own.count(j) == 1 else -1 for j in range(len(rule.matrix.actions))])[actions]
        return np.where(codes < 0, predicted, codes)

    def costs_in(self, table: Table) -> Costs | None:
        """The costs of these rows, if the model has two classes and costs."""
        return self._costs(self._rule, table) if isinstance(self._rule, BinaryRule) else None

    def cost_values(self, table: Table) -> dict[Hashable, Array]:
        """Each column that the model's costs are in, with NaN where a value is missing."""
        names = self._rule.columns.values() if isinstance(self._rule, BinaryRule) else ()
        return {name: self._cost_column(table, name) for name in names}

    def acts_on(self, probabilities: Array, table: Table) -> Array:
        """For two classes: whether each row gets another action than a pass, where there is no capacity."""
        rule = self._rule
        if isinstance(rule, ClassRule):
            passing = rule.matrix.class_actions[int(not self.model.positive)]
            return rule.actions(in_class_order(probabilities, self.model.positive)) != passing
        assert self.model.threshold is not None
        has_costs = all(self._position(table, name) is not None for name in rule.columns.values())
        costs = self._costs(rule, table) if rule.by_row and has_costs else None
        return rule.choices(probabilities[:, 0], self.model.threshold, costs, has_capacity=False).with_place != PASS

    def _costs_to_predict(self, table: Table) -> Costs | None:
        """None where the cutoff decides, as it does for rows that come without their costs."""
        rule = self._rule
        if isinstance(rule, ClassRule) or not rule.by_row:
            return None
        for name in self.cost_columns:
            if self._position(table, name) is None:
                found = f"There is no column {name!r} to read costs from, so every row gets the same cutoff."
                warnings.warn(InputWarning(found, column=name), stacklevel=4)
                return None
        return self._costs(rule, table)

    def _costs(self, rule: BinaryRule, table: Table) -> Costs | None:
        """A cost that is missing is taken to be its mean in training."""
        if self.costs is not None:
            return self.costs.read_from(table)
        if rule.typical is None or not rule.columns:
            return rule.typical
        found = {}
        for cell, name in rule.columns.items():
            values = self._cost_column(table, name)
            xp = backend_of(values).xp
            mean = rule.typical.prices[cell]
            found[cell] = values if isinstance(mean, str) else xp.where(xp.isnan(values), mean, values)
        return replace(rule.typical, **found)

    def _position(self, table: Table, name: str) -> int | None:
        """An array has the columns of training, in their order."""
        schema = self.model.ensemble.schema
        names = table.names if table.named or schema is None else [column.name for column in schema.columns]
        return names.index(name) if name in names else None

    def _cost_column(self, table: Table, name: str) -> Array:
        j = self._position(table, name)
        if j is None:
            advice = PythonOnly(" Add it, or give `decide` other costs=.")
            raise InputError(f"There is no column {name!r} to read costs from.", advice, column=name)
        if table.storage(j) == "text":
            table = parse_text(table, skip=[other for other in table.names if other != table.names[j]])
        if table.storage(j) not in ("number", "boolean", "empty"):
            raise InputTypeError(f"Cost column {name!r} must hold numbers, not {table.storage(j)} values.", column=name)
        if j not in table.parsed:
            return read_numbers(table.column(table.names[j]), name).astype(np.float64)
        values, missing, _, _ = table.numbers(j)
        return values.astype(np.float64) if missing is None else table.backend.xp.where(missing, np.nan, values)


def _log_odds(probability: Array) -> Array:
    xp = backend_of(probability).xp
    return xp.log(probability + _TINY) - xp.log(1 - probability + _TINY)
