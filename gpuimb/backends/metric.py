"""The definition of a distance, to the last bit, which every backend must reproduce.

In float64, with no fused multiply-add, over the columns from first to last, for a query value a and a row value b:

    gower       total += weight * difference; counted += weight; the distance is total / counted (NaN if none counted)
                  NUMERIC      difference = abs(a - b) / span
                  NOMINAL      difference = (a != b)
                  ASYMMETRIC   as NOMINAL, but the column is passed over when a and b are both 0
                  NaN          passes the column over if `skip_missing`; else differs by 0 from NaN, and 1 from a value
    manhattan   total += weight * abs(a - b); the distance is total
    euclidean   total += weight * ((a - b) * (a - b)); the distance is sqrt(total)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

NUMERIC, NOMINAL, ASYMMETRIC = 0, 1, 2
FUSED_METRICS = ("gower", "manhattan", "euclidean")


@dataclass(frozen=True)
class Metric:
    """A distance between rows. The arrays are on the host, with an entry per column."""

    name: str
    kinds: np.ndarray
    """Int8: NUMERIC, NOMINAL or ASYMMETRIC."""
    weights: np.ndarray
    """Float64, none negative and not all zero."""
    low: np.ndarray
    high: np.ndarray
    """Float64 bounds on the reference rows' values; both 0 for a column with none. Queries may lie outside."""
    has_missing: np.ndarray
    """Whether the reference rows may hold NaN."""
    whole: np.ndarray
    """Whether the reference rows hold only whole numbers."""
    skip_missing: bool

    @cached_property
    def span(self) -> np.ndarray:
        """Gower's divisor. It is infinite for a constant column, which therefore adds 0."""
        return np.where(self.high > self.low, self.high - self.low, np.inf)
