"""Learn a partitioned table's schema and ranges by a reduction."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpuimb.distributed.cluster import fold, run, shared, task
from gpuimb.tables import Bounds, Schema, open_table


class Survey(NamedTuple):
    schema: Schema
    bounds: Bounds


def _survey(part: Any, column_kinds: Any) -> Survey | None:
    if not len(part):
        return None
    table = open_table(part)
    schema = Schema.fit(table, column_kinds)
    return Survey(schema, schema.encode(table).bounds)


def _merge(*surveys: Survey | None) -> Survey | None:
    found = [survey for survey in surveys if survey is not None]
    if not found:
        return None
    return Survey(reduce(Schema.merge, (s.schema for s in found)), reduce(Bounds.merge, (s.bounds for s in found)))


def _bounds(part: Any, schema: Schema) -> Survey | None:
    return Survey(Schema((), True), schema.encode(open_table(part)).bounds) if len(part) else None


def survey(parts: list[Any], column_kinds: Any) -> Survey:
    [(schema, bounds)] = run([fold(_merge, [task(_survey, part, column_kinds) for part in parts])])
    for column in schema.measured:
        if column.kind == "rank":
            raise ValueError(
                f"Column {column.name!r} cannot be ranked on a Dask frame. Transform it first, as by a log."
            )
    if any(column.origin is not None or column.kind == "ordinal" for column in schema.measured):
        # Each partition counted these from an origin, or by levels, of its own.
        whole = shared(schema)
        [(_, bounds)] = run([fold(_merge, [task(_bounds, part, whole) for part in parts])])
        return Survey(schema, bounds)
    last_code = np.array([-np.inf if column.levels is None else len(column.levels) - 1 for column in schema.measured])
    low = np.where(last_code >= 0, 0, bounds.low)
    return Survey(schema, bounds._replace(low=low, high=np.maximum(bounds.high, last_code)))
