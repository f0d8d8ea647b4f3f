"""Any table in, and the same type out."""

from gpuimb.tables.bounds import Bounds
from gpuimb.tables.column import KINDS, Column
from gpuimb.tables.opening import Vector, open_table, open_vector
from gpuimb.tables.schema import Encoded, Schema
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
