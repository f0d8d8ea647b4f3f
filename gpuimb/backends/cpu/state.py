"""What the compiled scan is handed."""

from typing import NamedTuple

import numpy as np

from gpuimb.backends.cpu.exact import Rule
from gpuimb.backends.cpu.tree import Tree
from gpuimb.backends.ties import LAST_KEY

GROUP = 4
"""Queries that share each load of a tile's column."""
NO_ROW = LAST_KEY

STATE = np.dtype(
    [
        ("limit", np.float32),  # On a lane's score.
        ("tie_limit", np.float32),  # The same, for rows numbered above the worst, which a tie does not admit.
        ("reach", np.float32),  # On a box's bound.
        ("tie_reach", np.float32),
        ("floor", np.float32),  # The present round visits the leaves whose bounds are above this, up to the ceiling.
        ("ceiling", np.float32),
        ("worst_row", np.int64),
        ("exclude", np.int64),
        ("home", np.int64),  # The leaf that is scanned first.
        ("wanted", np.int64),  # The scan ends once this many rows have entered the heap.
        ("margin", np.float64),
        ("divisor", np.float64),  # The most that Gower's can be for this query, or 1.
        ("on_lattice", np.bool_),
    ],
    align=True,
)


WALK = np.dtype(
    [
        ("housed", np.int64),  # Queries that have been to their home leaves.
        ("rounds", np.int64),  # Still to start.
        ("height", np.int64),  # Of the stack.
        ("credit", np.int64),  # Above 0 while it pays to look at a tile's sums early.
        ("begun", np.bool_),
    ],
    align=True,
)


class Form(NamedTuple):
    """How to screen a batch: see `Screen` and `Projection`. `cap` is padded as the boxes are."""

    columns: np.ndarray
    n_plain: int
    n_fixed: int
    cap: np.ndarray
    weight: np.ndarray
    floor: np.ndarray
    fixed_weight: float
    unit: float
    slack: float
    farthest: bool
    counting: bool
    one: float = 1.0
    """A 1 that the compiler cannot see."""


class Batch(NamedTuple):
    queries: np.ndarray
    coordinates: np.ndarray
    state: np.ndarray
    keys: np.ndarray
    rows: np.ndarray


class Scratch(NamedTuple):
    scores: np.ndarray
    """(GROUP, WIDE)"""
    active: np.ndarray
    stack: np.ndarray
    """(height, 3): a node, the slot that lists its queries, and their count."""
    waiting: np.ndarray
    """For each slot, its queries."""
    bounds: np.ndarray
    """For each slot, its queries' bounds."""
    walk: np.ndarray
    """One WALK, at first all zero."""


class Search(NamedTuple):
    values: np.ndarray
    rule: Rule
    tree: Tree
    form: Form
    batch: Batch
    scratch: Scratch
