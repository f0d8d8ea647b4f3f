"""NearMiss: keep the majority rows that lie near the minority (Mani and Zhang, 2003)."""

import warnings
from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.backends.draws import Draws, shuffled_keys
from gpuimb.backends.ties import row_of
from gpuimb.errors import InputWarning, Parameter
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.neighbourhoods import join_tables
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import UNDER


def least_scored(data: Dataset, rows: Array, scores: Array, count: int) -> Array:
    """The `count` rows with the least scores, with ties broken as in a search, and NaN last."""
    xp = data.xp
    if count >= len(rows) or not count:
        return rows[:count]
    scores = xp.where(xp.isnan(scores), np.inf, scores)
    edge = xp.partition(scores, count - 1)[count - 1]
    below = rows[scores < edge]
    tied = row_of(xp.sort(shuffled_keys(rows[scores == edge])))
    return xp.concatenate([below, tied[: count - len(below)]])


@parameters
class NearMiss(SearchingSampler):
    """Undersample by distance to the smallest class.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many to keep; "auto" cuts every class to the size of the smallest.
    version : {1, 2, 3}, default 1
        1 keeps the rows with the least mean distance to their `n_neighbors` nearest minority rows, and 2 to their
        farthest. 3 shortlists each minority row's `n_neighbors_ver3` nearest rows of the class, and keeps those with
        the greatest mean distance to their nearest minority rows; it warns if the shortlist is too short.
    n_neighbors, n_neighbors_ver3 : int or search object, default 3
    keep_shortlist : bool, default False
        For version 3, keep the whole shortlist, however long.
    metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.NearMiss(n_neighbors=1).fit_resample([[0], [5], [9], [10]], [0, 0, 0, 1])
    ([[9], [10]], [0, 1])
    """

    version: int = 1
    n_neighbors: Any = 3
    n_neighbors_ver3: Any = 3
    keep_shortlist: bool = False

    _sampling_type = UNDER
    _search_counts_row = False

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        version = self._choice("version", 1, 2, 3)
        minority = data.members(data.rarest)
        candidates = data.among(minority)
        plan = Plan.keeping_all(data.xp, data.n_rows)
        tables = []
        for code, count in targets.items():
            rows = data.members(code)
            if count == len(rows) and (version != 3 or code == data.rarest):
                continue
            k = self._neighbour_count("n_neighbors", data, data.rarest, itself=code == data.rarest)
            plan.counts[rows] = 0
            if version == 3:
                rows, count = self._shortlist(data, code, minority, count)
            distances = candidates.nearest(rows, k, farthest=version == 2).distances
            total = sum(distances[:, j] for j in range(k))  # In one order, so that every device gets the same sum.
            plan.counts[least_scored(data, rows, -total if version == 3 else total, count)] = 1
            tables.append({"row": rows, "mean_distance": total / k})
        if tables:
            plan.details["distances"] = join_tables(tables)
        return plan

    def _shortlist(self, data: Dataset, code: int, minority: Array, count: int) -> tuple[Array, int]:
        k = self._neighbour_count("n_neighbors_ver3", data, code, itself=code == data.rarest)
        candidates = self._searching_by("n_neighbors_ver3", data).among(data.members(code))
        rows = data.xp.unique(candidates.nearest(minority, k).rows)
        if len(rows) < count and not self.keep_shortlist:
            warning = InputWarning(
                f"NearMiss-3 shortlisted {len(rows)} rows of class {data.labels.name_of(code)!r}, fewer than the "
                f"{count} asked for, and keeps them all. Raise ",
                Parameter("n_neighbors_ver3"),
                " for more.",
            )
            warnings.warn(warning, stacklevel=2)
        return rows, len(rows) if self.keep_shortlist else count
