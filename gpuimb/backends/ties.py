"""Keys: row numbers that carry their priority among equal distances.

A search gives a tie to the lower key. A key's low bits are the row's number, and its high bits are a priority, so a
plain row number is a key too, and leaves ties to the lower row. No row moves for the order to change.
"""

import numpy as np

from gpuimb.backends.protocol import Array

ROW_BITS = 36
ROW_MASK = (1 << ROW_BITS) - 1
LAST_KEY = int(np.iinfo(np.int64).max)


def row_of(keys: Array) -> Array:
    """The row numbers. An empty place, -1, stays so."""
    return (keys & ROW_MASK) | (keys >> 63)


def renumbered(keys: Array, rows: Array) -> Array:
    """The same priorities for other row numbers. Keys keep their order if the numbers do, and -1 stays so."""
    return (keys & ~ROW_MASK) | rows | (keys >> 63)
