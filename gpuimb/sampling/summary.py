"""Set what a sampler returns beside the real rows, so that distortion shows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.counting import bincount
from gpuimb.errors import Parameter, message
from gpuimb.sampling.dataset import LocalDataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.synthesis import interpolate
from gpuimb.tables import Column

_LEVELS_SHOWN = 5
_MUTED_BELOW = 0.02
"""The share of its range that the middle 80% of a column spans. A normal column of a million rows has 0.26."""


def summarise(data: LocalDataset, plan: Plan) -> pd.DataFrame:
    encoded, codes, xp = data.encoded, data.labels.codes, data.xp
    rows = []
    notes = [_heavy_tail_note(data, j) for j in range(len(encoded.schema.measured))]
    for code in range(len(data.labels.classes)):
        members = data.members(code)
        made = None if plan.new is None else plan.new.take(codes[plan.new.source] == code)
        if made is not None and len(made.source):
            new = interpolate(encoded, made, xp.empty((len(made.source), len(notes)), dtype=encoded.values.dtype))
        elif bool((plan.counts[members] != 1).any()) or (plan.new is None and code == data.rarest):
            new = encoded.values[plan.real[codes[plan.real] == code]]
        else:
            continue
        real = encoded.values[members]
        for j, column in enumerate(encoded.schema.measured):
            for statistic, before, after in _compare(column, real[:, j], new[:, j]):
                rows.append((data.labels.name_of(code), column.name, column.kind, statistic, before, after, notes[j]))
    return pd.DataFrame(rows, columns=["class", "column", "kind", "statistic", "real", "new", "note"])


def _present(values: Array) -> Array:
    return values[~backend_of(values).xp.isnan(values)].astype(np.float64)


def _compare(column: Column, real: Array, new: Array) -> Iterator[tuple[str, Any, Any]]:
    present = (_present(real), _present(new))
    if column.levels is not None and len(present[0]):
        counts = to_host(bincount(present[0].astype(np.int64)))
        for level in np.argsort(-counts, kind="stable")[: min(_LEVELS_SHOWN, np.count_nonzero(counts))]:
            shares = (float((part == int(level)).mean()) if len(part) else np.nan for part in present)
            yield f"share {_level_name(column, level)}", next(shares), next(shares)
    elif column.levels is None:
        for name in ("mean", "std", "min", "max"):
            before, after = (_in_units(column, name, part) for part in present)
            yield f"{name} (days)" if column.storage == "time" else name, before, after
    if len(present[0]) < len(real) or len(present[1]) < len(new):
        yield "share missing", 1 - len(present[0]) / len(real), 1 - len(present[1]) / len(new) if len(new) else np.nan


def _level_name(column: Column, level: int) -> Any:
    value = column.levels.values[level] if column.levels else None
    return value if column.storage != "time" else f"{value} ns"


def _in_units(column: Column, statistic: str, values: Array) -> float:
    """Times are given in days, which for dates count from 1970."""
    if not len(values):
        return np.nan
    value = float(getattr(values, statistic)()) * column.grain + (0 if statistic == "std" else column.origin or 0)
    return value / 86_400e9 if column.storage == "time" else value


def _heavy_tail_note(data: LocalDataset, j: int) -> str:
    column = data.schema.measured[j]
    bounds = data.encoded.bounds
    span = bounds.high[j] - bounds.low[j]
    if data.distance.metric != "gower" or column.kind != "numeric" or not span > 0 or (bounds.whole[j] and span == 1):
        return ""
    low, high = to_host(data.xp.percentile(_present(data.encoded.values[:, j]), data.backend.asarray([10.0, 90.0])))
    if not 0 < high - low < _MUTED_BELOW * span:
        return ""
    return message(
        f"muted by a heavy tail: 80% of rows lie within {(high - low) / span:.2%} of its range; try ",
        Parameter("column_kinds", {column.name: "rank"}),
    )
