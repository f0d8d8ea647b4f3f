"""Random undersampling and oversampling."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuimb.arguments import finite_number
from gpuimb.backends import Array
from gpuimb.backends.counting import bincount
from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, Parameter
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.inputs import require_in_memory
from gpuimb.sampling.interpolations import Interpolations, repeat_positions
from gpuimb.sampling.moments import class_deviations
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.sparse_cells import noisy_rows, sparse_form
from gpuimb.sampling.strategy import OVER, UNDER
from gpuimb.sampling.synthesis import place_rows


def draw_counts(data: Dataset, members: Array, total: int, draws: Draws) -> Array:
    """How often each member comes up in `total` draws with replacement."""
    if not total:
        return data.xp.zeros(len(members), dtype=np.int32)
    picks = draws.for_class(members).below(data.xp.arange(total), len(members))
    return bincount(picks, minlength=len(members)).astype(np.int32)


def undersample(data: Dataset, counts: Array, members: Array, total: int, replacement: bool, draws: Draws) -> None:
    """Set `counts` so that `total` of the members stay."""
    if replacement:
        counts[members] = draw_counts(data, members, total, draws)
    else:
        counts[members] = 0
        counts[draws.for_class(members).choose(members, total)] = 1


def _smoothed(data: LocalDataset, source: Array, shrinkage: dict[int, float], draws: Draws) -> Interpolations:
    """The sources with Gaussian noise, at the bandwidth of Silverman's rule times each class's shrinkage."""
    deviations = [class_deviations(data, code, on_host=True) * factor for code, factor in shrinkage.items()]
    width = len(deviations[0])
    scales = data.backend.asarray(np.array(deviations) * (4 / ((width + 2) * data.n_rows)) ** (1 / (width + 4)))
    codes = data.xp.searchsorted(data.backend.asarray(list(shrinkage)), data.labels.codes[source])
    if (encoded := sparse_form(data)) is not None:
        return noisy_rows(encoded, source, codes, scales, draws)

    def position(batch: slice, parents: Array) -> Array:
        rows = scales.take(codes[batch], axis=0)
        rows *= draws.normals(data.xp.arange(batch.start, batch.stop), width)
        rows += parents
        return rows

    return place_rows(data.encoded, source, position)


@parameters
class RandomUnderSampler(Sampler):
    """Keep a random choice of the rows of the larger classes.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many to keep; "auto" cuts every class to the size of the smallest.
    replacement : bool, default False
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.RandomUnderSampler(random_state=0).fit_resample([[1], [2], [3], [4]], [0, 0, 0, 1])[1]
    [0, 1]
    """

    sampling_strategy: Any = "auto"
    replacement: bool = False
    random_state: Any = None
    n_jobs: int | None = None

    _sampling_type = UNDER

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        plan = Plan.keeping_all(data.xp, data.n_rows)
        for code, total in targets.items():
            undersample(data, plan.counts, data.members(code), total, self.replacement, draws)
        return plan


@parameters
class RandomOverSampler(Sampler):
    """Keep every row, and add copies of random rows of the smaller classes.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many to reach; "auto" raises every class to the size of the largest.
    shrinkage : float or dict by class, optional
        Make new rows in place of copies, by a smoothed bootstrap (Menardi and Torelli, 2014). Numbers and dates get
        Gaussian noise, in proportion to this and to their deviation in the class, and stay within their column's range.
        Nominal values, flags and missing values are the source's, and so are the empty cells of sparse rows.
    random_state : int, RandomState or Generator, optional
    column_kinds : dict or list, optional
        As in `SMOTE`. Only `shrinkage` looks at the columns.
    n_jobs : int, optional

    Attributes
    ----------
    shrinkage_ : dict or None
        By class.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.RandomOverSampler(random_state=0).fit_resample([[1], [2], [3], [4]], [0, 0, 0, 1])
    ([[1], [2], [3], [4], [4], [4]], [0, 0, 0, 1, 1, 1])
    """

    sampling_strategy: Any = "auto"
    shrinkage: Any = None
    random_state: Any = None
    column_kinds: Any = None
    n_jobs: int | None = None

    _sampling_type = OVER

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        xp = data.xp
        shrinkage = self._shrinkage_by_class(data, targets)
        by_label = {data.labels.name_of(code): factor for code, factor in shrinkage.items()}
        fitted = {"shrinkage_": None if self.shrinkage is None else by_label}
        data.require_room(sum(targets.values()))
        counts = xp.ones(data.n_rows, dtype=np.int32)
        for code, n_copies in targets.items():
            members = data.members(code)
            counts[members] = 1 + draw_counts(data, members, n_copies, draws)
        smoothed = {code: factor for code, factor in shrinkage.items() if factor and targets[code]}
        if not smoothed:
            if isinstance(data, LocalDataset) and self.column_kinds is not None:
                _ = data.schema  # Refuses kinds that do not fit the table.
            return Plan(counts, fitted=fitted)
        data = require_in_memory(data, type(self).__name__, " with ", Parameter("shrinkage"))
        members = data.members(*smoothed)
        source = members[repeat_positions(counts[members] - 1)]
        counts[members] = 1
        counts = xp.concatenate([counts, xp.ones(len(source), dtype=np.int32)])
        # No class's stream is keyed by a number as large as this.
        return Plan(counts, fitted=fitted, placed=_smoothed(data, source, smoothed, draws.fork(data.n_rows)))

    def _shrinkage_by_class(self, data: Dataset, targets: dict[int, int]) -> dict[int, float]:
        if not isinstance(self.shrinkage, Mapping):
            factor = 0.0 if self.shrinkage is None else finite_number(self.shrinkage, "shrinkage", least=0)
            return dict.fromkeys(targets, factor)
        given = {data.labels.code_of(label): factor for label, factor in self.shrinkage.items()}
        if absent := [data.labels.name_of(code) for code in targets if code not in given]:
            raise InputError(Parameter("shrinkage"), f" needs a factor for each oversampled class, and lacks {absent}.")
        return {code: finite_number(given[code], "shrinkage", least=0) for code in targets}


@parameters
class SmoothedBootstrap(RandomOverSampler):
    """The technique that is named "shrinkage": `RandomOverSampler(shrinkage=1)`."""

    shrinkage: Any = 1.0
