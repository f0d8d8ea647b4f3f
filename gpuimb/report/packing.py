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
    coded = {name: {column: _coded(values) for column, values in table.items()} for name, table in tables.items()}
    text = json.dumps({"tables": coded, **facts}, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


def _coded(values: np.ndarray) -> dict[str, Any]:
    """Measures creep from one threshold to the next, so short decimals go as whole steps of their last place."""
    known = np.isfinite(values)
    numbers = values[known]
    for scale in (1.0, 1e3, 1e4, 1e5, 1e6, 1e8, 1e10) if abs(numbers).max(initial=0) < 2**51 else ():
        whole = (numbers * scale).round()
        if (whole / scale == numbers).all() and abs(whole).max(initial=0) < 2**51:
            steps = np.full(len(values), None)
            steps[known] = np.diff(whole.astype(np.int64), prepend=0)
            return {"scale": scale, "cells": steps.tolist()}
    return {"cells": plain(values)}
