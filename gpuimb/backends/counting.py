"""Counting codes that may take as many values as there are rows."""

import numpy as np

from gpuimb.backends import Array, backend_of

MAX_HISTOGRAM_BINS = 1 << 14
"""CuPy's unweighted `bincount` keeps a histogram for each thread block, so millions of bins take gigabytes."""


def bincount(codes: Array, weights: Array | None = None, minlength: int = 0) -> Array:
    """As `bincount`. Use it wherever the codes number rows, groups or levels, and not classes."""
    xp = backend_of(codes).xp
    if xp is np or weights is not None or not len(codes) or max(minlength, int(codes.max()) + 1) <= MAX_HISTOGRAM_BINS:
        return xp.bincount(codes, weights, minlength)
    # With weights it adds into the result itself.
    return xp.bincount(codes, xp.ones(len(codes)), minlength).astype(np.int64)
