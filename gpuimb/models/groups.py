"""Groups of rows, as codes from 0 on the host."""

from typing import Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.errors import InputError, Row
from gpuimb.tables import open_vector


def read_groups(groups: Any, name: str, n_rows: int) -> np.ndarray:
    """Codes from 0, on the host."""
    codes = to_host(open_vector(groups, name).table.factors(0).codes).astype(np.int64)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes):,} values, but there are {n_rows:,} rows.")
    if (missing := np.flatnonzero(codes < 0)).size:
        found = f"{name} is missing in {len(missing):,} rows, first "
        raise InputError(found, Row(int(missing[0])), ". Fill in or drop them.")
    return renumber(codes)


def renumber(codes: np.ndarray) -> np.ndarray:
    """Number groups as they first appear, so that a split does not depend on the type of the table."""
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def join_groups(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that divide none of either kind."""
    if first is None or second is None:
        return second if first is None else first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), dtype=bool), (first, first.max() + 1 + second)), shape=(size, size))
    return renumber(connected_components(links, directed=False)[1][first])
