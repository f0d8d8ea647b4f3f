"""A table as one matrix of floats, and the range of each of its columns."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuimb.backends import Array, Backend, backend_of
from gpuimb.errors import InputError, Row

if TYPE_CHECKING:
    from gpuimb.tables.schema import Schema

LARGEST_VALUE = 1e150
"""Beyond this, the square of a difference overflows float64."""
SMALLEST_RANGE = 1e-300
"""Below this, one over a range overflows it."""
_FOLD = 16


class Bounds(NamedTuple):
    """Facts about each column, on the host. A column of gaps has the empty range, from +inf to -inf."""

    low: np.ndarray
    high: np.ndarray
    gaps: np.ndarray
    whole: np.ndarray

    def merge(self, other: "Bounds") -> "Bounds":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Bounds(low, high, self.gaps | other.gaps, self.whole & other.whole)


def _bounds_of_batch(backend: Backend, values: Array) -> Bounds:
    xp, width = backend.xp, values.shape[1]
    # NumPy reduces long rows far faster than short ones.
    fold = _FOLD if len(values) % _FOLD == 0 else 1

    def extreme(matrix: Array, name: str) -> np.ndarray:
        folded = backend.to_host(getattr(matrix.reshape(-1, fold * width), name)(axis=0))
        return getattr(folded.reshape(fold, width), name)(axis=0).astype(np.float64)

    low, high = extreme(values, "min"), extreme(values, "max")
    gaps = np.isnan(low)
    if gaps.any():
        missing = xp.isnan(values)
        low, high = (
            extreme(xp.where(missing, np.inf, values), "min"),
            extreme(xp.where(missing, -np.inf, values), "max"),
        )
    whole = (low == np.floor(low)) & (high == np.floor(high))
    if whole.any():
        whole = ~extreme(values > xp.floor(values), "max").astype(bool)
    return Bounds(low, high, gaps, whole)


def find_bounds(values: Array) -> Bounds:
    """Read the bounds of a C-contiguous matrix in one pass."""
    backend, width = backend_of(values), values.shape[1]
    parts = [Bounds(np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, bool), np.ones(width, bool))]

    def read(groups: slice) -> None:
        parts.append(_bounds_of_batch(backend, values[groups.start * _FOLD : groups.stop * _FOLD]))

    backend.for_batches(read, -(-len(values) // _FOLD), _FOLD * width * values.itemsize // 4)
    return reduce(Bounds.merge, parts)


@dataclass(frozen=True, eq=False)
class Encoded:
    """A C-contiguous float matrix with a column for each of `schema.measured`: numbers, codes, and NaN for gaps.

    Numbers are not scaled, so a float array is its own encoding, with no copy. Never write to `values`.
    """

    values: Array
    schema: "Schema"

    @cached_property
    def bounds(self) -> Bounds:
        """Each column's range. Reading it refuses infinite values."""
        bounds = find_bounds(self.values)
        for j in np.flatnonzero((bounds.low < -LARGEST_VALUE) | (bounds.high > LARGEST_VALUE)):
            row = int((abs(self.values[:, j].astype(np.float64)) > LARGEST_VALUE).argmax())
            value = float(self.values[row, j])
            found = "an infinite value" if np.isinf(value) else f"{value:g}, past the limit of {LARGEST_VALUE:g},"
            name, advice = self.schema.measured[j].name, "Replace it with a number, or with a missing value."
            raise InputError(f"Column {name!r} holds {found} ", Row(row), f". {advice}", column=name)
        for j in np.flatnonzero((bounds.high > bounds.low) & (bounds.high < bounds.low + SMALLEST_RANGE)):
            name = self.schema.measured[j].name
            raise ValueError(f"The values of column {name!r} differ by less than the limit of {SMALLEST_RANGE:g}.")
        return bounds


def with_bounds(values: Array, schema: "Schema", bounds: Bounds) -> Encoded:
    """Rows of a table whose bounds are known, and are therefore not read again."""
    encoded = Encoded(values, schema)
    vars(encoded)["bounds"] = bounds
    return encoded
