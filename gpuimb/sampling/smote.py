"""SMOTE: new minority rows on the way from a real one to one of its neighbours (Chawla et al., 2002)."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, Neighbours, backend_of
from gpuimb.backends.draws import Draws
from gpuimb.backends.fusion import count_true, fused
from gpuimb.backends.memory import require_memory
from gpuimb.errors import InputError, Parameter, message
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.interpolations import SyntheticRows
from gpuimb.sampling.neighbourhoods import commonest, join_tables, neighbour_table
from gpuimb.sampling.one_hot import one_hot_groups
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.random import undersample
from gpuimb.sampling.strategy import OVER, Percent, resolve
from gpuimb.sampling.synthesis import nominal_columns


class Sources(NamedTuple):
    """For each member of a class: its integer weight as a source, and the rows that it may step toward."""

    weights: Array
    neighbours: Neighbours
    facts: dict[str, Array] | None = None
    """Columns for the "sources" table."""
    max_step: Array | None = None
    """How much of the way each may go, if not all. Below 0, it steps away from its neighbours."""


@parameters
class Interpolator(SearchingSampler):
    """SMOTE and its variants, which differ only in their `_sources`."""

    interpolation: str = "line"
    categorical: str = "nearer"
    random_state: Any = None

    _sampling_type = OVER
    _makes_rows = True
    _k_parameter = "k_neighbors"

    def _sources(self, data: Dataset, code: int, k: int) -> Sources:
        neighbours = data.class_neighbours(code, k)
        return Sources(data.xp.ones(len(neighbours.rows), dtype=np.int64), neighbours)

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        return self._interpolate(data, targets, draws, self._sources)

    def _interpolate(
        self, data: Dataset, targets: dict[int, int], draws: Draws, sources_of: Callable[[Dataset, int, int], Sources]
    ) -> Plan:
        self._choice("interpolation", "line", "box")
        self._choice("categorical", "nearer", "vote")
        data.require_room(sum(targets.values()))
        ks = {code: self._neighbour_count(self._k_parameter, data, code) for code, count in targets.items() if count}
        synthetic = []
        neighbours = []
        facts = []
        for code, k in ks.items():
            members = data.members(code)
            sources = sources_of(data, code, k)
            counts = data.xp.zeros(len(members), dtype=np.int64)
            if int(sources.weights.max()):
                stream = draws.for_class(members)
                counts = stream.fork(0).apportion(sources.weights, targets[code])
                synthetic.append(self._synthetic_rows(data, code, members, sources, counts, stream))
            neighbours.append(neighbour_table(members, sources.neighbours))
            facts.append({"row": members, "new_rows": counts} | (sources.facts or {}))
        details = {"neighbors": join_tables(neighbours), "sources": join_tables(facts)} if ks else {}
        return Plan.keeping_all(data.xp, data.n_rows, synthetic, details=details)

    def _synthetic_rows(
        self, data: Dataset, code: int, members: Array, sources: Sources, counts: Array, draws: Draws
    ) -> SyntheticRows:
        xp = data.xp
        neighbours = sources.neighbours.rows
        box = self.interpolation == "box"
        nominal = nominal_columns(data.schema) if self.categorical == "vote" else []
        other_class = fused(lambda codes, rows: codes[rows] != code, data.labels.codes, neighbours)
        step_draws = np.arange(len(data.schema.measured) if box else 1)
        donors = None
        unvoted = {}
        if box or nominal:
            n_new = int(counts.sum())
            size = 8 * n_new * (len(step_draws) + len(nominal))
            advice = message(
                "Ask for fewer, or use ",
                Parameter("interpolation", "line"),
                " and ",
                Parameter("categorical", "nearer"),
                ".",
            )
            require_memory(data.backend, size, f"A choice for each column of {n_new:,} new rows", advice)
            parents = xp.unique(xp.concatenate([members, neighbours[other_class]]))
            values = data.values(parents)
            groups = one_hot_groups(data.schema, values)
            for group in groups if box else ():
                step_draws[group] = group[0]
        if nominal:
            voters = data.class_neighbours(code, neighbours.shape[1]).rows
            donors = _vote(values, parents, voters, nominal, groups)
            # Numbers are not voted on, so a group that has some follows them.
            mixed = {j for group in groups if not set(group) <= set(nominal) for j in group}
            unvoted = {place: j if box else 0 for place, j in enumerate(nominal) if j in mixed}
        max_step = xp.where(other_class, 0.5, 1.0) if count_true(lambda other: other, other_class) else None
        if sources.max_step is not None:
            max_step = sources.max_step[:, None] * xp.ones(neighbours.shape)
        neighbours = xp.ascontiguousarray(neighbours)
        n_new = int(counts.sum())
        return SyntheticRows(members, counts, neighbours, max_step, step_draws, donors, unvoted, draws, n_new)


def _vote(values: Array, rows: Array, voters: Array, nominal: list[int], groups: list[list[int]]) -> Array:
    """For each row of `voters` and each nominal column, the nearest voter that has the voters' commonest value.

    `values` are those of the ascending `rows`. A one-hot group has one vote, on all its columns together.
    """
    xp = backend_of(values).xp
    within = xp.searchsorted(rows, xp.ascontiguousarray(voters))
    each = xp.arange(len(voters))
    winners: dict[int, Array] = {}
    for group in groups:
        patterns = xp.zeros(len(rows), dtype=np.uint64)
        for j in group:
            patterns = Draws(j).bits(patterns + xp.where(xp.isnan(values[:, j]), 2, values[:, j]).astype(np.uint64))
        winners |= dict.fromkeys(group, commonest(patterns[within]))
    places = [winners[j] if j in winners else commonest(values[:, j][within]) for j in nominal]
    return xp.stack([voters[each, place] for place in places], axis=1)


@parameters
class SMOTE(Interpolator):
    """Add minority rows between real ones and their nearest neighbours in the class, in a table of any column types.

    Every real row is the source of the same number of new rows, give or take one. Numbers and dates are interpolated,
    and whole numbers and ordinals then rounded. A nominal value, or one that a parent lacks, comes from the nearer
    parent. One-hot columns stay one-hot.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many rows to reach; "auto" raises every class to the size of the largest.
    k_neighbors : int or search object, default 5
        An object, such as scikit-learn's `NearestNeighbors`, finds the neighbours by its own metric. Its `n_neighbors`
        counts the row itself.
    replications : int, optional
        Make this many new rows for each real row of the targeted classes, instead.
    over : float, optional
        The same as a percentage: 200 makes two new rows for each real one.
    under : float, optional
        Also undersample the other classes: 200 keeps two of their rows for each new row. Rows are drawn with
        replacement only if there are too few.
    interpolation : {"line", "box"}, default "line"
        One step for the whole row, or one for each column or one-hot group.
    categorical : {"nearer", "vote"}, default "nearer"
        With "vote", a nominal value is the commonest among the source's k neighbours.
    random_state : int, RandomState or Generator, optional
    metric, column_kinds, column_weights, missing, device, n_jobs
        As in `NearestNeighbors`. Left at None, `metric` is "gower", or for word weights such as TF-IDF "euclidean";
        `missing` is "distinct" and `device` is "auto";
        but a step of another sampler takes that sampler's setting.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.SMOTE(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    k_neighbors: Any = 5
    replications: int | None = None
    over: float | None = None
    under: float | None = None

    def _percentage(self, parameter: str) -> float:
        value = getattr(self, parameter)
        if not isinstance(value, Real) or not 0 < float(value) < np.inf:
            raise InputError(Parameter(parameter), f" must be a percentage above 0, such as 200, not {value!r}.")
        return float(value)

    def _targets(self, data: Dataset, y: Any) -> dict[int, int]:
        targets = resolve(self.sampling_strategy, data.labels, OVER, y)
        if self.replications is None and self.over is None:
            return targets
        names_classes = isinstance(self.sampling_strategy, str) and self.sampling_strategy.replace(" ", "").isalpha()
        if not names_classes or (self.replications is not None and self.over is not None):
            raise InputError(
                "Give the amount once: as ",
                Parameter("sampling_strategy"),
                ", as ",
                Parameter("replications"),
                " or as ",
                Parameter("over"),
                ".",
            )
        percent = (
            self._percentage("over") if self.over is not None else 100 * whole_number(self.replications, "replications")
        )
        return Percent(percent).of(data.labels, targets)

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        if self.under is None:
            return super()._plan(data, targets, draws)
        total = round(sum(targets.values()) * self._percentage("under") / 100)
        others = data.members(*(code for code in range(len(data.labels.counts)) if code not in targets))
        if not total or not len(others):
            raise InputError(
                Parameter("under"), " keeps rows of the other classes for each new row, and here that leaves none."
            )
        data.require_room(total + sum(targets.values()))
        plan = super()._plan(data, targets, draws)
        counts = plan.counts.copy()
        undersample(data, counts, others, total, total > len(others), draws)
        return replace(plan, counts=counts)
