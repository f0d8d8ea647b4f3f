"""Learn a partitioned table's schema and ranges by a reduction."""

from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpuimb.distributed.cluster import fold, run, shared, task
from gpuimb.errors import InputError
from gpuimb.tables import Bounds, Schema, open_table


class Statistics(NamedTuple):
    """What is known of a table's columns."""

    schema: Schema
    bounds: Bounds


def _of_partition(part: Any, column_kinds: Any) -> Statistics | None:
    if not len(part):
        return None
    table = open_table(part)
    schema = Schema.fit(table, column_kinds)
    bounds = schema.encode(table).bounds
    # A partition's share of a text column may be all NaN, and so look like numbers.
    blank = {column.name for column, low in zip(schema.measured, bounds.low, strict=True) if low == np.inf}
    columns = (replace(c, storage="empty") if c.name in blank and c.storage == "number" else c for c in schema.columns)
    return Statistics(replace(schema, columns=tuple(columns)), bounds)


def _merge(*parts: Statistics | None) -> Statistics | None:
    found = [part for part in parts if part is not None]
    if not found:
        return None
    return Statistics(reduce(Schema.merge, (s.schema for s in found)), reduce(Bounds.merge, (s.bounds for s in found)))


def _bounds(part: Any, schema: Schema) -> Statistics | None:
    return Statistics(Schema((), True), schema.encode(open_table(part)).bounds) if len(part) else None


def read_statistics(parts: list[Any], column_kinds: Any) -> Statistics:
    [(schema, bounds)] = run([fold(_merge, [task(_of_partition, part, column_kinds) for part in parts])])
    for column in schema.measured:
        if column.kind == "rank":
            raise InputError(
                f"Column {column.name!r} cannot be ranked on a Dask frame. Transform it first, as by a log.",
                column=column.name,
            )
    if any(column.origin is not None or column.kind == "ordinal" for column in schema.measured):
        # Each partition counted these from an origin, or by levels, of its own.
        whole = shared(schema)
        [(_, bounds)] = run([fold(_merge, [task(_bounds, part, whole) for part in parts])])
        return Statistics(schema, bounds)
    last_code = np.array([-np.inf if column.levels is None else len(column.levels) - 1 for column in schema.measured])
    low = np.where(last_code >= 0, 0, bounds.low)
    return Statistics(schema, bounds._replace(low=low, high=np.maximum(bounds.high, last_code)))
