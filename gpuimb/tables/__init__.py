"""Any table in, and the same type out."""

from gpuimb.tables.column import KINDS, Column
from gpuimb.tables.encoded import Bounds, Encoded
from gpuimb.tables.opening import Vector, open_table, open_vector
from gpuimb.tables.schema import Schema
from gpuimb.tables.table import Table
from gpuimb.tables.vectors import Labels, read_labels, read_numbers, read_weights

__all__ = [
    "KINDS",
    "Bounds",
    "Column",
    "Encoded",
    "Labels",
    "Schema",
    "Table",
    "Vector",
    "open_table",
    "open_vector",
    "read_labels",
    "read_numbers",
    "read_weights",
]
