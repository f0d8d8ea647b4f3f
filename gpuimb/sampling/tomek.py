"""Tomek links: two rows of different classes, each the other's nearest (Tomek, 1976)."""

from typing import Any

import numpy as np

from gpuimb.backends import Array, Neighbours
from gpuimb.backends.draws import Draws
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import CLEAN


def find_links(data: Dataset, among: Array | None = None) -> tuple[Array, Array]:
    """The pairs, lower row first and in order, and their distances; `among` these ascending rows, or all.

    Each link has a member outside the largest class, so only those rows are searched for, and only the rows that they
    point at are checked for anything closer.
    """
    xp = data.xp
    codes = data.labels.codes
    everyone = data.among(among)
    rows = xp.flatnonzero(codes != data.majority) if among is None else among[codes[among] != data.majority]
    distances, partners = (found[:, 0] for found in everyone.nearest(rows, 1))
    # A pair within the searched classes is met from both ends, and one will do.
    facing = (codes[partners] != codes[rows]) & ((codes[partners] == data.majority) | (rows < partners))
    facing &= ~xp.isnan(distances)
    rows, partners, distances = rows[facing], partners[facing], distances[facing]
    mutual = everyone.count_closer(partners, 1, Neighbours(distances, rows)) == 0
    pairs = xp.stack([xp.minimum(rows, partners), xp.maximum(rows, partners)], axis=1)[mutual]
    order = xp.argsort(pairs[:, 0])
    return pairs[order], distances[mutual][order]


@parameters
class TomekLinks(SearchingSampler):
    """Remove rows that are in a Tomek link: a pair of different classes, each the other's nearest row.

    Parameters
    ----------
    sampling_strategy : str, list or callable, default "auto"
        The classes that lose their members of a link: "auto" for all but the smallest, "all" for both members.
    metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    links_ : array of shape (links, 2)
        The positions of each link's rows.

    Examples
    --------
    >>> import gpuimb as gi
    >>> sampler = gi.TomekLinks()
    >>> sampler.fit_resample([[0], [2], [9], [10]], [0, 0, 0, 1])
    ([[0], [2], [10]], [0, 0, 1])
    >>> sampler.links_
    array([[2, 3]])
    """

    _sampling_type = CLEAN

    @staticmethod
    def is_tomek(y: Any, nn_index: Any, class_type: Any) -> np.ndarray:
        """Which rows of the classes in `class_type` are in a link, given each row's nearest, `nn_index`."""
        labels = np.asarray(y)
        nearest = np.asarray(nn_index)
        linked = (nearest[nearest] == np.arange(len(labels))) & (labels[nearest] != labels)
        return linked & np.isin(labels, class_type if np.isscalar(class_type) else list(class_type))

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        pairs, distances = find_links(data)
        linked = pairs.ravel()
        classes = np.arange(len(data.labels.counts))

        def without_members_of(removable: np.ndarray) -> Array:
            counts = data.xp.ones(data.n_rows, dtype=np.int32)
            counts[linked[data.backend.asarray(removable)[data.labels.codes[linked]]]] = 0
            return counts

        return Plan(
            without_members_of(np.isin(classes, list(targets))),
            variants={"majority": without_members_of(classes != data.rarest), "both": without_members_of(classes >= 0)},
            details={"links": {"first": pairs[:, 0], "second": pairs[:, 1], "distance": distances}},
            fitted={"links_": pairs},
        )
