"""Tables of numbers, made small enough for a page. `unpack` in templates/page.js is the way back."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Columns: TypeAlias = dict[str, np.ndarray]
"""A table of numbers, by column."""


def stack(tables: Sequence[Columns], key: str) -> Columns:
    """One table after another, with each row's table numbered in the column `key`."""
    sizes = [len(next(iter(table.values()))) for table in tables]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {key: np.repeat(np.arange(len(tables)), sizes), **joined}


def plain(values: np.ndarray) -> list[float | None]:
    """Numbers as JSON has them: None where they are not finite."""
    listed = values.astype(object)
    listed[~np.isfinite(values)] = None
    return listed.tolist()


def records(table: Columns) -> list[dict[str, float | None]]:
    """A table as the rows that a chart takes."""
    return [dict(zip(table, row, strict=True)) for row in zip(*map(plain, table.values()), strict=True)]


def pack(tables: dict[str, Columns], **facts: Any) -> str:
    """Tables and other JSON values as compressed text, without loss."""
    text = json.dumps(
        {"tables": {name: _coded(table) for name, table in tables.items()}, **facts}, separators=(",", ":")
    )
    return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


def _coded(table: Columns) -> dict[str, Any]:
    # Measures creep from one threshold to the next, so steps through the sorted values are small and compress well.
    cells = np.array(list(table.values()), dtype=np.float64)
    values, codes = np.unique(cells, return_inverse=True)
    steps = np.diff(codes.reshape(cells.shape), prepend=0)
    return {"values": plain(values), "steps": dict(zip(table, steps.tolist(), strict=True))}
