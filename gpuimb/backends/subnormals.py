"""CuPy compiles with flush-to-zero: on a GPU, float32 numbers under 1.2e-38 become 0 in any arithmetic or conversion.

Copies keep them, and float64 is not affected. They are found here by their bits, and converted on the host.
"""

from functools import partial
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.backends.fusion import count_true

SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


def _tiny(values: Array, limit: float) -> Array:
    """A mask of the floats that are not 0, and are smaller in size than `limit`."""
    unsigned = np.dtype(f"u{values.itemsize}")
    one = unsigned.type(1)
    limit_bits = np.array(limit, values.dtype).view(unsigned)[()]
    # The shift drops the sign, and 0 wraps round to the largest number.
    return (values.view(unsigned) << one) - one < (limit_bits << one) - one


def has_tiny(values: Array, limit: float = SMALLEST_NORMAL) -> bool:
    """Whether an array is on a GPU and holds floats that are not 0, but are smaller in size than `limit`."""
    backend = backend_of(values)
    if backend.name != "gpu" or values.dtype not in (np.float32, np.float64) or not values.size:
        return False
    found = []

    def search(batch: slice) -> None:
        found.append(count_true(partial(_tiny, limit=limit), values[batch]))

    backend.for_batches(search, len(values), values.nbytes // len(values))
    return any(found)


def convert(values: Array, dtype: Any) -> Array:
    """`astype` with no needless copy, which gives on a GPU what it gives on the host."""
    converted = values.astype(dtype, copy=False)
    if {values.dtype, converted.dtype} == {np.dtype("f4"), np.dtype("f8")} and has_tiny(values):
        backend = backend_of(values)
        tiny = _tiny(values, SMALLEST_NORMAL)
        converted[tiny] = backend.asarray(backend.to_host(values[tiny]).astype(dtype))
    return converted


def without_subnormals(values: Array) -> Array:
    """The same numbers, in float64 if they are float32 and a GPU would take some of them for 0."""
    return convert(values, np.float64) if values.dtype == np.float32 and has_tiny(values) else values
