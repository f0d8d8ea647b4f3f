"""SMOTE, followed by a step that drops rows (Batista, Prati and Monard, 2004)."""

from abc import abstractmethod
from typing import Any

from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, Parameter, Technique
from gpuimb.sampling.base import Sampler, SearchingSampler, parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.editing import EditedNearestNeighbours
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.smote import SMOTE, Interpolator
from gpuimb.sampling.strategy import OVER
from gpuimb.sampling.tomek import TomekLinks


@parameters
class SMOTEThen(SearchingSampler):
    """SMOTE, then a step that drops some of the real and new rows."""

    k_neighbors: Any = 5
    smote: Any = None
    random_state: Any = None

    _sampling_type = OVER
    _makes_rows = True

    def _searched(self, data: Dataset) -> Dataset:
        return data  # A search object in `k_neighbors` is for the first step alone.

    def _plan_smote(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        totals = {data.labels.name_of(code): int(data.labels.counts[code]) + count for code, count in targets.items()}
        smote = self._step("smote", SMOTE(sampling_strategy=totals, k_neighbors=self.k_neighbors))
        if not isinstance(smote, Interpolator):
            raise InputError(Parameter("smote"), " must be SMOTE or one of its variants.")
        plan = smote._plan_as_step(data, draws)
        self.sampling_strategy_ = smote.sampling_strategy_
        return plan


class SMOTEThenClean(SMOTEThen):
    """SMOTE, then `_cleaner` over the real and new rows as they will be returned."""

    @abstractmethod
    def _cleaner(self) -> Sampler: ...

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        if getattr(self.smote, "under", None) is not None:
            raise InputError(
                Parameter("smote"), " must not undersample here. It may in ", Technique("HybridSMOTE"), "."
            )
        cleaner = self._cleaner()
        first = self._plan_smote(data, targets, draws)
        return first.then(cleaner._plan_as_step(data.with_new_rows(first), draws))


@parameters
class SMOTETomek(SMOTEThenClean):
    """SMOTE, then remove both members of every Tomek link among the real and new rows.

    Parameters
    ----------
    sampling_strategy, k_neighbors, random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.
    smote : SMOTE, optional
        The first step, which then has its own amount and k. A variant such as `BorderlineSMOTE` will do.
    tomek : TomekLinks, optional
        The second step. By default it has `sampling_strategy="all"`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.SMOTETomek(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    tomek: Any = None

    def _cleaner(self) -> Sampler:
        return self._step("tomek", TomekLinks(sampling_strategy="all"))


@parameters
class SMOTEENN(SMOTEThenClean):
    """SMOTE, then remove the rows of any class that their neighbours contradict.

    Parameters
    ----------
    enn : EditedNearestNeighbours, optional
        The second step. By default it has `sampling_strategy="all"`.
    smote, sampling_strategy, k_neighbors, random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTETomek`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.SMOTEENN(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> bool(0.45 < y.mean() < 0.6)
    True
    """

    enn: Any = None

    def _cleaner(self) -> Sampler:
        return self._step("enn", EditedNearestNeighbours(sampling_strategy="all"))
