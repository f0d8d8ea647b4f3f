"""Random tables of every column type, and the same table as each type of frame."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

GRADES = ["poor", "fair", "unused", "good", "top"]
FRAME_TYPES = ["pandas", "polars", "arrow"]


def mixed_table(n, seed=0, gaps=0.1):
    """Numbers, text, categories, flags and times, with ties, repeated rows and gaps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": rng.normal(size=n),
            "narrow": rng.random(n).astype(np.float32),
            "visits": pd.array(rng.integers(0, 6, n), dtype="Int16"),
            "city": pd.array(rng.choice(["Oslo", "Lima", "Pune", "=1+1"], n), dtype="string"),
            "plan": pd.Categorical(rng.choice(["a", "b", "c"], n), categories=["c", "never", "a", "b"]),
            "grade": pd.Categorical(rng.choice(["poor", "fair", "good", "top"], n), GRADES, ordered=True),
            "flag": pd.array(rng.random(n) < 0.3, dtype="boolean"),
            "day": (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 400, n), "D")).as_unit("us"),
        }
    )
    table = table.mask(rng.random(table.shape) < gaps)
    rows = np.where(rng.random(n) < 0.1, rng.integers(0, n, n), np.arange(n))
    return table.take(rows).reset_index(drop=True)


def rare_labels(n, shares=(0.2,), seed=0):
    """Class 0, and a rarer class for each share."""
    counts = [round(n * share) for share in shares]
    return np.random.default_rng(seed + 1).permutation(np.repeat(range(len(counts) + 1), [n - sum(counts), *counts]))


def as_frame(table, frame_type):
    if frame_type == "pandas":
        return table
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    if frame_type == "arrow":
        return arrow
    pl = pytest.importorskip("polars")
    ordered = {name: pl.Enum(list(c.cat.categories)) for name, c in table.items() if getattr(c.dtype, "ordered", False)}
    return pl.from_arrow(arrow).cast(ordered)


def cells(frame):
    """Any frame as lists of Python values by column, with every gap as None."""
    if isinstance(frame, pd.DataFrame):
        frame = pa.Table.from_pandas(frame, preserve_index=False)
    columns = (frame if isinstance(frame, pa.Table) else frame.to_arrow()).to_pydict()
    return {name: [None if value != value else value for value in column] for name, column in columns.items()}


def awkward_columns(n, seed=0):
    """Arrow columns of the types that other libraries drop, corrupt or refuse."""
    rng = np.random.default_rng(seed)
    gaps, small = rng.random(n) < 0.15, rng.integers(0, 100, n)

    def column(values, dtype=None):
        return pa.array(values, dtype, mask=gaps)

    return {
        "id near 2^60": column(2**60 + rng.permutation(n)),
        "hash": column(rng.integers(-(2**63), 2**63 - 1, n)),
        "unsigned hash": column(rng.integers(0, 2**64 - 1, n, dtype=np.uint64)),
        "int8": column(rng.integers(-128, 128, n).astype(np.int8)),
        "nanoseconds": column(rng.integers(0, 2**60, n), pa.timestamp("ns")),
        "zoned": column(small * 3_600_000, pa.timestamp("ms", "Europe/Oslo")),
        "date": column([dt.date(1960, 1, 1) + dt.timedelta(int(days) * 300) for days in small]),
        "clock": column([dt.time(8, int(minute) % 60) for minute in small]),
        "duration": column(small * 1_000_001, pa.duration("us")),
        "decimal": column([Decimal(int(cents) * 7) / 100 for cents in small], pa.decimal128(9, 2)),
        "whole decimal": column([Decimal(int(value)) for value in small], pa.decimal128(5, 0)),
        "bytes": column([bytes([value % 3]) for value in small]),
        "flag": column(small < 30),
        "nothing": pa.nulls(n),
        "no numbers": pa.nulls(n, pa.int64()),
    }
