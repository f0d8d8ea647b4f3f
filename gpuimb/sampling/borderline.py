"""Borderline-SMOTE: new rows only where the classes meet (Han, Wang and Mao, 2005)."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuimb.backends import to_host
from gpuimb.backends.draws import Draws
from gpuimb.errors import InputWarning, Parameter, Technique
from gpuimb.sampling.base import parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.smote import Interpolator, Sources

if TYPE_CHECKING:
    import pandas as pd

STATUSES = ["safe", "borderline", "lost"]
_FEW_SOURCES = 5


@parameters
class BorderlineSMOTE(Interpolator):
    """SMOTE from the minority rows that lie on the border.

    A row is safe if fewer than half of its `m_neighbors` nearest rows are of another class, lost if all are, and
    borderline otherwise. Only borderline rows are sources. If a class has none it gains no rows, with a warning.

    Parameters
    ----------
    k_neighbors : int or search object, default 5
    m_neighbors : int or search object, default 10
    kind : {"borderline-1", "borderline-2"}, default "borderline-1"
        The first steps toward the k nearest rows of the class. The second steps toward the k nearest of any class,
        and less than halfway to those of another.
    sampling_strategy, interpolation, categorical, random_state, metric, column_kinds, column_weights, missing, device
        As in `SMOTE`; so is `n_jobs`.

    Attributes
    ----------
    status_ : pandas.Series
        "safe", "borderline" or "lost", by the position of each row of the oversampled classes.
    in_danger_indices : dict
        The positions of the borderline rows, for each class that has any.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, fraud_rate=0.1, random_state=0)
    >>> sampler = gi.BorderlineSMOTE(random_state=0)
    >>> X, y = sampler.fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> sampler.status_.cat.categories.tolist()
    ['safe', 'borderline', 'lost']
    """

    k_neighbors: Any = 5
    m_neighbors: Any = 10
    kind: str = "borderline-1"

    def _sources(self, data: Dataset, code: int, k: int) -> Sources:
        across = self._choice("kind", "borderline-1", "borderline-2") == "borderline-2"
        m = self._neighbour_count("m_neighbors", data)
        around = self._searching_by("m_neighbors", data).class_neighbours(code, m, any_class=True).rows
        others = (data.labels.codes[around] != code).sum(axis=1)
        status = (2 * others >= m).astype(np.int64) + (others == m)
        self._warn_if_few(data, code, data.backend.to_host(data.xp.bincount(status, minlength=3)))
        toward = data.class_neighbours(code, k, any_class=across)
        return Sources((status == 1).astype(np.int64), toward, {"other_class_neighbors": others, "status": status})

    def _warn_if_few(self, data: Dataset, code: int, counts: np.ndarray) -> None:
        safe, borderline, lost = counts
        if borderline < _FEW_SOURCES:
            outcome = f"all its new rows come from {borderline}" if borderline else "it gains no rows"
            warning = InputWarning(
                f"Class {data.labels.name_of(code)!r} has {borderline or 'no'} borderline rows ({safe} are safe and "
                f"{lost} lost), so {outcome}. Use ",
                Technique("SMOTE"),
                ", or a larger ",
                Parameter("m_neighbors"),
                ".",
            )
            warnings.warn(warning, stacklevel=2)

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        plan = super()._plan(data, targets, draws)
        sources = plan.details.get("sources", {"row": data.xp.arange(0), "status": data.xp.arange(0)})
        self._status = sources["row"], sources["status"]
        borderline = sources["row"][sources["status"] == 1]
        by_class = {data.labels.name_of(code): borderline[data.labels.codes[borderline] == code] for code in targets}
        plan.fitted["_in_danger"] = {label: rows for label, rows in by_class.items() if len(rows)}
        return plan

    @property
    def in_danger_indices(self) -> dict[Any, Any]:
        return self._in_danger

    @property
    def status_(self) -> "pd.Series":
        import pandas as pd

        rows, codes = map(to_host, self._status)
        return pd.Series(pd.Categorical.from_codes(codes, STATUSES), index=rows, name="status")
