"""Random undersampling and oversampling."""

from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.backends.draws import Draws
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import OVER, UNDER


def draw_counts(data: Dataset, members: Array, total: int, draws: Draws) -> Array:
    """How often each member comes up in `total` draws with replacement."""
    if not total:
        return data.xp.zeros(len(members), dtype=np.int32)
    picks = draws.for_class(members).below(data.xp.arange(total), len(members))
    return data.xp.bincount(picks, minlength=len(members)).astype(np.int32)


def undersample(data: Dataset, counts: Array, members: Array, total: int, replacement: bool, draws: Draws) -> None:
    """Set `counts` so that `total` of the members stay."""
    if replacement:
        counts[members] = draw_counts(data, members, total, draws)
    else:
        counts[members] = 0
        counts[draws.for_class(members).choose(members, total)] = 1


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
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.RandomOverSampler(random_state=0).fit_resample([[1], [2], [3], [4]], [0, 0, 0, 1])
    ([[1], [2], [3], [4], [4], [4]], [0, 0, 0, 1, 1, 1])
    """

    sampling_strategy: Any = "auto"
    random_state: Any = None
    n_jobs: int | None = None

    _sampling_type = OVER

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        data.require_room(sum(targets.values()))
        plan = Plan.keeping_all(data.xp, data.n_rows)
        for code, n_copies in targets.items():
            members = data.members(code)
            plan.counts[members] = 1 + draw_counts(data, members, n_copies, draws)
        return plan
