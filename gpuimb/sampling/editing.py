"""Remove rows that their neighbours disagree with (Wilson, 1972; Tomek, 1976; Laurikkala, 2001)."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, Neighbours
from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, Parameter
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.neighbourhoods import winning_class
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import CLEAN, resolve


def contradicted(data: Dataset, present: Array, classes: Collection[int], k: int, rule: str) -> Array:
    """The rows of these classes that their k nearest `present` rows disagree with: any one, or by a vote."""
    xp, codes = data.xp, data.labels.codes
    rows = data.members(*(code for code in classes if code != data.majority))
    rows = rows[present[rows]]
    settled = xp.arange(0)
    in_majority = codes == data.majority
    majority, others = xp.flatnonzero(present & in_majority), xp.flatnonzero(present & ~in_majority)
    if data.majority in classes and len(majority) and len(others):
        # Few rows of the majority have another class among their neighbours. To rule that out, it is enough to meet k
        # rows that are closer than the nearest row of another class, which takes a small part of a search.
        nearest_other = Neighbours(*(found[:, 0] for found in data.among(others).nearest(majority, 1)))
        exposed = majority[data.among(majority).count_closer(majority, k, nearest_other) < k]
        if rule == "all":
            settled = exposed
        else:
            rows = xp.concatenate([rows, exposed])
    if not len(rows):
        return settled
    votes = codes[data.among(xp.flatnonzero(present)).nearest(rows, k).rows]
    differs = (votes != codes[rows][:, None]).any(axis=1) if rule == "all" else winning_class(votes) != codes[rows]
    return xp.concatenate([settled, rows[differs]])


@parameters
class EditedNearestNeighbours(SearchingSampler):
    """Remove the rows whose class their nearest neighbours contradict.

    Parameters
    ----------
    sampling_strategy : str, list or callable, default "auto"
        The classes to clean; "auto" is all but the smallest.
    n_neighbors : int or search object, default 3
    kind_sel : {"all", "mode"}, default "all"
        A row stays if all its neighbours share its class, or if that is their commonest class.
    metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.EditedNearestNeighbours(n_neighbors=1).fit_resample([[0], [1], [9], [10]], [0, 0, 0, 1])
    ([[0], [1], [10]], [0, 0, 1])
    """

    n_neighbors: Any = 3
    kind_sel: str = "all"

    _sampling_type = CLEAN

    def _rounds(self, k: int) -> Iterable[int]:
        """The number of neighbours in each round of editing."""
        return [k]

    def _is_done(self, before: np.ndarray, after: np.ndarray, outnumbered: bool) -> bool:
        return outnumbered

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        xp, labels = data.xp, data.labels
        rule = self._choice("kind_sel", "all", "mode")
        removed_in = xp.zeros(data.n_rows, dtype=np.int32)
        counts = labels.counts
        number = 0
        for k in self._rounds(self._neighbour_count("n_neighbors", data)):
            if k >= counts.sum():
                break
            if number and isinstance(self.sampling_strategy, str):
                # Which class is smallest may have changed, but a tie must not turn the editing on the minority.
                standing = 2 * counts - (np.arange(len(counts)) == data.rarest)
                targets = resolve(self.sampling_strategy, replace(labels, counts=standing), CLEAN, None)
            number += 1
            before = counts
            rows = contradicted(data, removed_in == 0, targets, k, rule)
            removed_in[rows] = number
            if len(rows):
                counts = counts - data.backend.to_host(xp.bincount(labels.codes[rows], minlength=len(counts)))
            outnumbered = bool((np.delete(counts, data.rarest) < labels.counts[data.rarest]).any())
            if not counts.all() or self._is_done(before, counts, outnumbered):
                break
        removed = xp.flatnonzero(removed_in)
        details = {"removed": {"row": removed, "round": removed_in[removed]}}
        fitted: dict[str, Any] = {"n_iter_": number}
        if type(self) is not EditedNearestNeighbours:
            settings = {name: getattr(self, name) for name in EditedNearestNeighbours().get_params()}
            fitted["enn_"] = EditedNearestNeighbours(**settings)
        return Plan((removed_in == 0).astype(np.int32), details=details, fitted=fitted)


@parameters
class RepeatedEditedNearestNeighbours(EditedNearestNeighbours):
    """Edit again and again, until nothing changes, a class is gone, or one has fewer rows than the smallest had.

    Parameters
    ----------
    max_iter : int, default 100
    sampling_strategy, n_neighbors, kind_sel, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `EditedNearestNeighbours`.

    Attributes
    ----------
    n_iter_ : int
    enn_ : EditedNearestNeighbours
        One round, unfitted.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0], [1], [7], [9], [10]], [0, 0, 0, 0, 1]
    >>> gi.RepeatedEditedNearestNeighbours(n_neighbors=1).fit_resample(X, y)[0]
    [[0], [1], [10]]
    """

    max_iter: int = 100

    def _rounds(self, k: int) -> Iterable[int]:
        return (k for _ in range(whole_number(self.max_iter, "max_iter")))

    def _is_done(self, before: np.ndarray, after: np.ndarray, outnumbered: bool) -> bool:
        return outnumbered or bool((before == after).all())


@parameters
class AllKNN(EditedNearestNeighbours):
    """Edit with 1 neighbour, then 2, and so on up to `n_neighbors`.

    Parameters
    ----------
    allow_minority : bool, default False
        Go on even when a class has come to have fewer rows than the smallest had.
    sampling_strategy, n_neighbors, kind_sel, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `EditedNearestNeighbours`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.AllKNN(n_neighbors=2).fit_resample([[0], [1], [2], [7], [9], [10]], [0, 0, 0, 0, 0, 1])[0]
    [[0], [1], [2], [10]]
    """

    allow_minority: bool = False

    def _rounds(self, k: int) -> Iterable[int]:
        return range(1, k + 1)

    def _is_done(self, before: np.ndarray, after: np.ndarray, outnumbered: bool) -> bool:
        return outnumbered and not self.allow_minority


@parameters
class NeighbourhoodCleaningRule(SearchingSampler):
    """Edit by a vote, and also remove the neighbours of each minority row that is outvoted.

    As in imbalanced-learn, the vote on a minority row is cast by the row itself and its `n_neighbors - 1` nearest.

    Parameters
    ----------
    n_neighbors : int or search object, default 3
    threshold_cleaning : float, default 0.5
        The second step spares classes that have no more than this many rows for each minority row.
    edited_nearest_neighbours : EditedNearestNeighbours, optional
        The first step. By default it has `kind_sel="mode"`.
    sampling_strategy, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `EditedNearestNeighbours`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0], [1], [2], [3], [20], [21], [22], [23]], [0, 0, 0, 0, 0, 1, 0, 0]
    >>> gi.NeighbourhoodCleaningRule().fit_resample(X, y)[0]
    [[0], [1], [2], [3], [21]]
    """

    n_neighbors: Any = 3
    threshold_cleaning: float = 0.5
    edited_nearest_neighbours: Any = None

    _sampling_type = CLEAN

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        xp, codes, counts = data.xp, data.labels.codes, data.labels.counts
        k = self._neighbour_count("n_neighbors", data)
        if not isinstance(self.threshold_cleaning, Real) or not self.threshold_cleaning >= 0:
            raise InputError(
                Parameter("threshold_cleaning"), f" must be a number, 0 or more, not {self.threshold_cleaning!r}."
            )
        default = EditedNearestNeighbours(
            sampling_strategy=[data.labels.name_of(code) for code in targets], n_neighbors=k, kind_sel="mode"
        )
        edited = self._step("edited_nearest_neighbours", default)._plan_as_step(data, draws)
        minority = data.members(data.rarest)
        around = data.among().nearest(minority, k).rows
        outvoted = winning_class(codes[xp.concatenate([minority[:, None], around[:, :-1]], axis=1)]) != data.rarest
        cleaned = np.isin(np.arange(len(counts)), list(targets)) & (counts > counts.min() * self.threshold_cleaning)
        outvoting = around[outvoted].ravel()
        outvoting = xp.unique(outvoting[data.backend.asarray(cleaned)[codes[outvoting]]])
        kept = edited.counts.copy()
        kept[outvoting] = 0
        details = {"edited": {"row": xp.flatnonzero(edited.counts == 0)}, "cleaned": {"row": outvoting}}
        return Plan(kept, details=details, fitted={"classes_to_clean_": data.labels.classes[cleaned].tolist()})
