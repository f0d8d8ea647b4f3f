"""Keep the majority rows that a nearest-neighbour rule needs (Hart, 1968; Kubat and Matwin, 1997)."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, Neighbours
from gpuimb.backends.draws import Draws, shuffled_keys
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import CLEAN
from gpuimb.sampling.tomek import find_links

_BLOCK_ROWS = 128


class Store(NamedTuple):
    """The rows by which a nearest-neighbour rule tells one class from the smallest, given by position."""

    classes_: np.ndarray
    n_neighbors: int
    sample_indices_: Array


def _at_rank(found: Neighbours, rank: int) -> Neighbours:
    return Neighbours(found.distances[:, rank - 1].copy(), found.rows[:, rank - 1].copy())


class _Pending(NamedTuple):
    """Rows of one class that the store misclassifies, in ascending order."""

    rows: Array
    rival: Neighbours
    """The minority row that would deny each a majority of its k votes."""
    votes_needed: Array
    """How many more rows of its own class must be stored closer than that."""

    def take(self, which: Array | slice) -> "_Pending":
        rival = Neighbours(self.rival.distances[which], self.rival.rows[which])
        return _Pending(self.rows[which], rival, self.votes_needed[which])

    def after_storing(self, data: Dataset, stored: Array) -> "_Pending":
        if not len(self.rows):
            return self
        votes = data.among(stored).count_closer(self.rows, int(self.votes_needed.max()), self.rival)
        return self._replace(votes_needed=self.votes_needed - votes).take(votes < self.votes_needed)


def _condense(data: Dataset, pending: _Pending) -> Array:
    """The rows that are still misclassified when their turn comes, each of which is stored at once.

    Storing a row can only help the others of its class, so one search can count all that the first half stored.
    """
    if len(pending.rows) <= _BLOCK_ROWS:
        return _condense_block(data, pending)
    half = len(pending.rows) // 2
    stored = _condense(data, pending.take(slice(half)))
    rest = pending.take(slice(half, None)).after_storing(data, stored)
    return data.xp.concatenate([stored, _condense(data, rest)])


def _condense_block(data: Dataset, pending: _Pending) -> Array:
    xp = data.xp
    rows, rival, votes_needed = pending
    if len(rows) < 2:
        return rows
    distances, neighbours = data.among(rows).nearest(rows, len(rows) - 1)
    distances = xp.where(xp.isnan(distances), np.inf, distances)
    limit = xp.where(xp.isnan(rival.distances), np.inf, rival.distances)[:, None]
    wins_tie = shuffled_keys(neighbours.ravel()).reshape(neighbours.shape) < shuffled_keys(rival.rows)[:, None]
    can_vote = (neighbours < rows[:, None]) & ((distances < limit) | ((distances == limit) & wins_tie))
    voters = xp.searchsorted(rows, xp.ascontiguousarray(neighbours))
    # A row's fate depends only on earlier rows, so each round settles at least one more.
    stored = xp.ones(len(rows), dtype=bool)
    while True:
        misclassified = (can_vote & stored[voters]).sum(axis=1) < votes_needed
        if bool((misclassified == stored).all()):
            return rows[stored]
        stored = misclassified


@parameters
class Condenser(SearchingSampler):
    """Start a store with the smallest class and a few rows of another, and add the rows that it misclassifies."""

    n_neighbors: Any = None
    n_seeds_S: int = 1
    random_state: Any = None

    _sampling_type = CLEAN
    _search_counts_row = False

    @abstractmethod
    def _misclassified(self, data: Dataset, rows: Array, seeds: Array, own_votes: int, rival_votes: int) -> Array:
        """The rows to store. A row is right if `own_votes` of its class are closer than `rival_votes` minority rows."""

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        xp = data.xp
        k = 1 if self.n_neighbors is None else self._neighbour_count("n_neighbors", data, data.rarest, itself=False)
        n_seeds = whole_number(self.n_seeds_S, "n_seeds_S")
        own_votes = k // 2 + 1
        counts = xp.ones(data.n_rows, dtype=np.int32)
        stores = []
        for code in (code for code in targets if code != data.rarest):
            members = data.members(code)
            seeds = draws.for_class(members).choose(members, min(n_seeds, len(members)))
            counts[members] = 0
            counts[seeds] = 1
            others = members[counts[members] == 0]
            if len(others):
                counts[self._misclassified(data, others, seeds, own_votes, k - own_votes + 1)] = 1
            pair = data.members(data.rarest, code)
            stores.append(Store(data.labels.classes[sorted([data.rarest, code])], k, pair[counts[pair] > 0]))
        return Plan(counts, fitted={"estimators_": stores})


@parameters
class CondensedNearestNeighbour(Condenser):
    """Keep the smallest class, and just enough other rows for a nearest-neighbour rule to get the rest right.

    A store starts with the smallest class and a random row of another. That class's rows are then taken in their
    order, and each is stored if the store so far misclassifies it. A tied vote counts as a mistake.

    Parameters
    ----------
    sampling_strategy : str, list or callable, default "auto"
        The classes to condense. The smallest is always kept whole.
    n_neighbors : int or search object, optional
        How many stored rows vote; one by default. An object, such as `KNeighborsClassifier`, also sets the metric.
    n_seeds_S : int, default 1
        How many rows of the class the store starts with.
    random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    estimators_ : list
        For each condensed class, its store: `classes_`, `n_neighbors`, and the rows' positions, `sample_indices_`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0], [0], [8], [0], [10], [11]], [0, 0, 0, 0, 1, 1]
    >>> gi.CondensedNearestNeighbour(random_state=0).fit_resample(X, y)[0]
    [[8], [0], [10], [11]]
    """

    _distributed = False

    def _misclassified(self, data: Dataset, rows: Array, seeds: Array, own_votes: int, rival_votes: int) -> Array:
        rival = _at_rank(data.among(data.members(data.rarest)).nearest(rows, rival_votes), rival_votes)
        pending = _Pending(rows, rival, data.xp.full(len(rows), own_votes, dtype=np.int64))
        return _condense(data, pending.after_storing(data, seeds))


@parameters
class OneSidedSelection(Condenser):
    """Drop the majority rows that are far from the border, and then those in Tomek links.

    A store starts as in `CondensedNearestNeighbour`, and every row that this first store misclassifies is added.

    Parameters
    ----------
    sampling_strategy : str, list or callable, default "auto"
        The classes that lose rows. The smallest loses only its members of links, and only if it is named.
    n_neighbors, n_seeds_S, random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `CondensedNearestNeighbour`.

    Attributes
    ----------
    estimators_ : list
        As in `CondensedNearestNeighbour`, before the links are removed.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0], [0], [7], [0], [9], [10], [12]], [0, 0, 0, 0, 0, 1, 1]
    >>> gi.OneSidedSelection(random_state=0).fit_resample(X, y)[0]
    [[7], [0], [10], [12]]
    """

    def _misclassified(self, data: Dataset, rows: Array, seeds: Array, own_votes: int, rival_votes: int) -> Array:
        if len(seeds) < own_votes:
            return rows
        deciding_seed = _at_rank(data.among(seeds).nearest(rows, own_votes), own_votes)
        votes = data.among(data.members(data.rarest)).count_closer(rows, rival_votes, deciding_seed)
        return rows[votes == rival_votes]

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        plan = super()._plan(data, targets, draws)
        pairs, distances = find_links(data, data.xp.flatnonzero(plan.counts))
        linked = pairs.ravel()
        is_targeted = data.backend.asarray(np.isin(np.arange(len(data.labels.counts)), list(targets)))
        plan.counts[linked[is_targeted[data.labels.codes[linked]]]] = 0
        plan.details["links"] = {"first": pairs[:, 0], "second": pairs[:, 1], "distance": distances}
        return plan
