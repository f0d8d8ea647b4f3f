"""From an encoded table and the user's settings to the metric, and the matrix, that a backend measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuimb.backends import ASYMMETRIC, NOMINAL, NUMERIC, Array, Metric, backend_of, to_host
from gpuimb.backends.metric import FUSED_METRICS
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.tables import Bounds, Encoded, Schema
from gpuimb.tables.schema import per_column

_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean"}
_KINDS = {"nominal": NOMINAL, "asymmetric": ASYMMETRIC}
_WEIGHT_LIMIT = 1e6


def _weights(schema: Schema, column_weights: Any) -> np.ndarray:
    if column_weights is None:
        return np.ones(len(schema.measured))
    given = per_column(column_weights, [column.name for column in schema.columns], "column_weights")
    weights = []
    for column, weight in zip(schema.columns, given, strict=True):
        weight = 1.0 if weight is None else weight
        if not isinstance(weight, int | float | np.number) or not 0 <= weight <= _WEIGHT_LIMIT:
            raise InputError(
                f"The weight of column {column.name!r} must be from 0 to 1,000,000, not {weight!r}.", column=column.name
            )
        if column.kind != "ignore":
            weights.append(float(weight))
    if not any(weights):
        raise InputError(Parameter("column_weights"), " are all zero, which leaves nothing to measure.")
    return np.array(weights)


def mid_ranks(ordered: Array, values: Array) -> Array:
    xp = backend_of(values).xp
    ranks = (xp.searchsorted(ordered, values, "left") + xp.searchsorted(ordered, values, "right")) / 2
    return xp.where(xp.isnan(values), np.nan, ranks)


def rank_columns(schema: Schema) -> list[int]:
    return [j for j, column in enumerate(schema.measured) if column.kind == "rank"]


@dataclass(frozen=True)
class Space:
    """A distance with its ranges, and its ranks, learned from reference rows."""

    metric: Metric
    ranked: dict[int, Array]
    """The sorted reference values of each rank column."""

    @classmethod
    def fit(cls, tables: list[Encoded], metric: str, column_weights: Any, missing: str) -> "Space":
        """Learn from all the rows of tables that share a schema."""
        backend = backend_of(tables[0].values)
        schema = tables[0].schema
        bounds = tables[0].bounds if len(tables) == 1 else tables[0].bounds.merge(tables[1].bounds)
        columns = {
            j: backend.xp.concatenate([backend.asarray(table.values[:, j], np.float64) for table in tables])
            for j in rank_columns(schema)
        }
        return cls.of(schema, bounds, columns, metric, column_weights, missing)

    @classmethod
    def of(
        cls, schema: Schema, bounds: Bounds, to_rank: dict[int, Array], metric: str, column_weights: Any, missing: str
    ) -> "Space":
        """Build from what is known of the reference rows: their bounds, and the values of the rank columns."""
        if missing not in ("skip", "distinct"):
            raise InputError(Parameter("missing", missing), " is not a rule: missing must be 'skip' or 'distinct'.")
        if not isinstance(metric, str):
            raise InputTypeError(
                Parameter("metric"), f" must be a name, such as 'gower' or 'euclidean', not {metric!r}."
            )
        name = _ALIASES.get(metric, metric)
        empty = bounds.low > bounds.high
        weights = _weights(schema, column_weights)
        if name not in FUSED_METRICS and (weights != 1).any():
            raise InputError(
                Parameter("column_weights"), f" apply to the metrics {', '.join(FUSED_METRICS)}, not to {name!r}."
            )
        _require_measurable(name, schema, bounds)
        low = np.where(empty, 0, bounds.low)
        high = np.where(empty, 0, bounds.high)
        whole = bounds.whole.copy()
        ranked = {}
        for j, column in to_rank.items():
            xp = backend_of(column).xp
            ranked[j] = xp.sort(column[~xp.isnan(column)])
            whole[j] = False
            if len(ranked[j]):
                low[j], high[j] = to_host(mid_ranks(ranked[j], xp.concatenate([ranked[j][:1], ranked[j][-1:]])))
        kinds = np.array([_KINDS.get(column.kind, NUMERIC) for column in schema.measured], dtype=np.int8)
        if name != "gower":
            kinds[:] = NUMERIC
        return cls(Metric(name, kinds, weights, low, high, bounds.has_missing, whole, missing == "skip"), ranked)

    def place(self, table: Encoded) -> Array:
        """The matrix to measure: the table's own, unless some columns are to be ranked."""
        _require_measurable(self.metric.name, table.schema, table.bounds)
        if not self.ranked:
            return table.values
        values = table.values.astype(np.float64)
        for j, ordered in self.ranked.items():
            values[:, j] = mid_ranks(backend_of(values).asarray(ordered), values[:, j].copy())
        return values


def _require_measurable(metric: str, schema: Schema, bounds: Bounds) -> None:
    if metric == "gower":
        return
    for column, has_missing in zip(schema.measured, bounds.has_missing, strict=True):
        if has_missing:
            fault = "has missing values (NaN)"
        elif column.storage == "time":
            fault = "holds times"
        elif column.kind != "numeric" and (column.kind, column.storage) != ("nominal", "boolean"):
            fault = f"is {column.kind}"
        else:
            continue
        raise InputError(
            Parameter("metric", metric),
            f" needs a complete table of numbers, but column {column.name!r} {fault}. Use ",
            Parameter("metric", "gower"),
            ", which takes any table.",
            column=column.name,
        )
