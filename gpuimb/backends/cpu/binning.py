"""Replace a block of one feature's values by their bins among its thresholds, with no branch on the data."""

import numpy as np

from gpuimb.backends.cpu.compiling import inner

BLOCK = 1024
_COUNTED_THRESHOLDS = 64
"""Up to this many, comparing a value with each is quicker than a binary search."""


@inner
def bin_column(column: np.ndarray, edges: np.ndarray, cells: np.ndarray, counts: np.ndarray, bins: np.ndarray) -> None:
    """For each value, how many of the edges lie below it. `cells` and `counts` are a block's worth of scratch."""
    for i in range(len(column)):
        cells[i] = column[i]
    for i in range(BLOCK):
        counts[i] = 0
    left = len(edges)
    if left <= _COUNTED_THRESHOLDS:
        # Four to a pass over the cells, and then the rest.
        for first in range(0, left - 3, 4):
            a, b, c, d = edges[first], edges[first + 1], edges[first + 2], edges[first + 3]
            for i in range(BLOCK):
                cell = cells[i]
                counts[i] += np.uint32(cell > a) + np.uint32(cell > b) + np.uint32(cell > c) + np.uint32(cell > d)
        for edge in edges[left - left % 4 :]:
            for i in range(BLOCK):
                counts[i] += cells[i] > edge
    else:
        while left:
            half = (left + 1) // 2
            probes = edges[half - 1 :]
            step = np.uint32(left // 2 or 1)
            for i in range(BLOCK):
                counts[i] += step * (cells[i] > probes[counts[i]])
            left = half if left > 1 else 0
    for i in range(BLOCK):
        bins[i] = counts[i]
