"""ADASYN: more new rows where the minority is harder to learn (He, Bai, Garcia and Li, 2008)."""

import warnings
from typing import Any

from gpuimb.errors import InputWarning, Technique
from gpuimb.sampling.base import parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.smote import Interpolator, Sources


@parameters
class ADASYN(Interpolator):
    """SMOTE with each source's share in proportion to the rows of other classes among its neighbours.

    The count of new rows is exact. If no row of a class has such a neighbour, all get the same share, with a warning.

    Parameters
    ----------
    n_neighbors : int or search object, default 5
    sampling_strategy, interpolation, categorical, random_state, metric, column_kinds, column_weights, missing, device
        As in `SMOTE`; so is `n_jobs`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.ADASYN(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    n_neighbors: Any = 5

    _k_parameter = "n_neighbors"

    def _sources(self, data: Dataset, code: int, k: int) -> Sources:
        others = (data.labels.codes[data.class_neighbours(code, k, any_class=True).rows] != code).sum(axis=1)
        separate = not bool(others.any())
        if separate:
            warning = InputWarning(
                f"No row of class {data.labels.name_of(code)!r} has another class among its {k} neighbours, so its new "
                "rows are spread evenly, as ",
                Technique("SMOTE"),
                " spreads them.",
            )
            warnings.warn(warning, stacklevel=2)
        weights = data.xp.ones_like(others) if separate else others
        return Sources(weights, data.class_neighbours(code, k), {"other_class_neighbors": others})
