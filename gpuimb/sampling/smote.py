"""SMOTE: new minority rows on the way from a real one to one of its neighbours (Chawla et al., 2002)."""

from abc import abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, Neighbours
from gpuimb.backends.draws import Draws
from gpuimb.sampling.base import SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.interpolations import SyntheticRows
from gpuimb.sampling.neighbourhoods import commonest, join_tables, neighbour_table
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.random import undersample
from gpuimb.sampling.strategy import OVER, Percent, resolve
from gpuimb.sampling.synthesis import nominal_columns


class Sources(NamedTuple):
    """For each member of a class: its claim to new rows, as an integer, and the rows that they may step toward."""

    claims: Array
    neighbours: Neighbours
    facts: dict[str, Array] | None = None
    """Columns for the "sources" table."""


@parameters
class Interpolator(SearchingSampler):
    """SMOTE and its variants, which differ only in their `_sources`."""

    interpolation: str = "line"
    categorical: str = "nearer"
    random_state: Any = None

    _sampling_type = OVER
    _makes_rows = True
    _k_parameter = "k_neighbors"

    @abstractmethod
    def _sources(self, data: Dataset, code: int, k: int) -> Sources: ...

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        whole_number(getattr(self, self._k_parameter), self._k_parameter)
        self._choice("interpolation", "line", "box")
        self._choice("categorical", "nearer", "vote")
        data.require_room(sum(targets.values()))
        ks = {code: self._neighbour_count(self._k_parameter, data, code) for code, count in targets.items() if count}
        synthetic, neighbours, facts = [], [], []
        for code, k in ks.items():
            members, sources = data.members(code), self._sources(data, code, k)
            shares = data.xp.zeros(len(members), dtype=np.int64)
            if bool(sources.claims.any()):
                stream = draws.for_class(members)
                shares = stream.fork(0).apportion(sources.claims, targets[code])
                synthetic.append(self._synthetic_rows(data, code, members, sources.neighbours.rows, shares, stream))
            neighbours.append(neighbour_table(members, sources.neighbours))
            facts.append({"row": members, "new_rows": shares} | (sources.facts or {}))
        details = {"neighbors": join_tables(neighbours), "sources": join_tables(facts)} if ks else {}
        return Plan.keeping_all(data.xp, data.n_rows, synthetic, details=details)

    def _synthetic_rows(
        self, data: Dataset, code: int, members: Array, toward: Array, shares: Array, draws: Draws
    ) -> SyntheticRows:
        other_class = data.labels.codes[toward] != code
        return SyntheticRows(
            members,
            shares,
            data.xp.ascontiguousarray(toward),
            reach=data.xp.where(other_class, 0.5, 1.0) if bool(other_class.any()) else None,
            donors=self._donors(data, code, members, toward.shape[1]) if self.categorical == "vote" else None,
            width=len(data.schema.measured) if self.interpolation == "box" else 1,
            draws=draws,
        )

    def _donors(self, data: Dataset, code: int, members: Array, k: int) -> Array | None:
        """For each member and nominal column, its nearest neighbour that has the neighbours' commonest value."""
        xp, nominal = data.xp, nominal_columns(data.schema)
        if not nominal:
            return None
        rows, values = data.class_neighbours(code, k).rows, data.values(members)
        within, each = xp.searchsorted(members, xp.ascontiguousarray(rows)), xp.arange(len(members))
        return xp.stack([rows[each, commonest(values[:, j][within])] for j in nominal], axis=1)


@parameters
class SMOTE(Interpolator):
    """Add minority rows between real ones and their nearest neighbours in the class, in a table of any column types.

    Every real row is the source of the same number of new rows, give or take one. Numbers and dates are interpolated,
    and whole numbers and ordinals then rounded. A nominal value, or one that a parent lacks, comes from the nearer
    parent.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many rows to reach; "auto" raises every class to the size of the largest.
    k_neighbors : int, default 5
    replications : int, optional
        Make this many new rows for each real row of the targeted classes, instead.
    over : float, optional
        The same as a percentage: 200 makes two new rows for each real one.
    under : float, optional
        Also undersample the other classes: 200 keeps two of their rows for each new row. Rows are drawn with
        replacement only if there are too few.
    interpolation : {"line", "box"}, default "line"
        One step for the whole row, or one for each column.
    categorical : {"nearer", "vote"}, default "nearer"
        With "vote", a nominal value is the commonest among the source's k neighbours.
    random_state : int, RandomState or Generator, optional
    metric, column_kinds, column_weights, missing, device, n_jobs
        As in `NearestNeighbors`, but that `missing` defaults to "distinct".

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.SMOTE(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    k_neighbors: int = 5
    replications: int | None = None
    over: float | None = None
    under: float | None = None

    def _sources(self, data: Dataset, code: int, k: int) -> Sources:
        neighbours = data.class_neighbours(code, k)
        return Sources(data.xp.ones(len(neighbours.rows), dtype=np.int64), neighbours)

    def _percentage(self, parameter: str) -> float:
        value = getattr(self, parameter)
        if not isinstance(value, Real) or not 0 < float(value) < np.inf:
            raise ValueError(f"{parameter} must be a percentage above 0, such as 200, not {value!r}.")
        return float(value)

    def _targets(self, data: Dataset, y: Any) -> dict[int, int]:
        targets = resolve(self.sampling_strategy, data.labels, OVER, y)
        if self.replications is None and self.over is None:
            return targets
        names_classes = isinstance(self.sampling_strategy, str) and self.sampling_strategy.replace(" ", "").isalpha()
        if not names_classes or (self.replications is not None and self.over is not None):
            raise ValueError("Give the amount once: as sampling_strategy, as replications or as over.")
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
            raise ValueError("under keeps rows of the other classes for each new row, and here that leaves none.")
        data.require_room(total + sum(targets.values()))
        plan = super()._plan(data, targets, draws)
        counts = plan.counts.copy()
        undersample(data, counts, others, total, total > len(others), draws)
        return replace(plan, counts=counts)
