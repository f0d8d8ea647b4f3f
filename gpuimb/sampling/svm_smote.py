"""SVM-SMOTE: new rows from the minority's support vectors (Nguyen, Cooper and Kamei, 2011)."""

from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.arguments import finite_number
from gpuimb.backends import to_host
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.backends.threads import thread_count
from gpuimb.errors import InputError, InputRuntimeError, InputTypeError, Parameter, Technique
from gpuimb.sampling.base import parameters
from gpuimb.sampling.coordinates import coordinates, fit_on_points
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.inputs import require_in_memory
from gpuimb.sampling.moments import dense_moments, sparse_moments
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.smote import Interpolator, Sources

_DISTANT_ROWS = 2_000
"""How many rows the default SVM gets besides the oversampled classes and their neighbours."""
_MOST_ROWS = 5_000
"""An SVM takes the square of its rows in time, so more than this are shared among several."""


@parameters
class SVMSMOTE(Interpolator):
    """SMOTE from the minority rows that are an SVM's support vectors, and outward where there is room.

    A support vector whose `m_neighbors` nearest rows are all of other classes is noise, and is passed over. The rest
    get equal shares. If half or more are, it steps toward a neighbour in its class; if fewer, away from one. No new
    value leaves its column's range.

    Parameters
    ----------
    k_neighbors : int or search object, default 5
    m_neighbors : int or search object, default 10
    svm_estimator : classifier, optional
        It needs `support_`, and is fitted on every row: on standardised numbers and one-hot columns, or under a
        `metric` other than "gower" on the numbers as they are. The default is `SVC()`, fitted on the oversampled
        classes, their `m_neighbors` nearest rows, and up to 2,000 others. If those are more than 5,000, they are shared
        at random among several SVMs.
    out_step : float, default 0.5
        The longest step away from a neighbour, as a share of the distance to it.
    sampling_strategy, interpolation, categorical, random_state, metric, column_kinds, column_weights, missing, device
        As in `SMOTE`; so is `n_jobs`.

    Attributes
    ----------
    svm_estimator_ : classifier
        The first, if there were several.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(2000, fraud_rate=0.1, random_state=0)
    >>> X, y = gi.SVMSMOTE(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    k_neighbors: Any = 5
    m_neighbors: Any = 10
    svm_estimator: Any = None
    out_step: float = 0.5

    _distributed = False
    _fits_models = True

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        data = require_in_memory(data, type(self).__name__)
        out_step = finite_number(self.out_step, "out_step", least=0)
        m = self._neighbour_count("m_neighbors", data)
        searched = self._searching_by("m_neighbors", data)
        classes = [code for code, count in targets.items() if count]
        around = {code: searched.class_neighbours(code, m, any_class=True).rows for code in classes}
        svm, support = self._support_vectors(data, around, draws)
        is_support = data.backend.asarray(np.bincount(support, minlength=data.n_rows) > 0)

        def sources(data: Dataset, code: int, k: int) -> Sources:
            others = (data.labels.codes[around[code]] != code).sum(axis=1)
            supports = is_support[data.members(code)]
            usable = supports & (others < m)
            if not bool(usable.any()):
                raise self._all_noise(data, code, m)
            facts = {"other_class_neighbors": others, "support_vector": supports}
            max_step = data.xp.where(2 * others >= m, 1.0, -out_step)
            return Sources(usable.astype(np.int64), data.class_neighbours(code, k), facts, max_step)

        plan = self._interpolate(data, targets, draws, sources)
        plan.fitted["svm_estimator_"] = svm
        return plan

    def _support_vectors(self, data: LocalDataset, around: dict[int, Any], draws: Draws) -> tuple[Any, np.ndarray]:
        """The fitted SVM, and the rows of its support vectors. `around` has each oversampled class's neighbours."""
        from sklearn.svm import SVC

        from gpuimb.models.estimators import clone_with

        if self.svm_estimator is not None and not hasattr(self.svm_estimator, "fit"):
            raise InputTypeError(Parameter("svm_estimator"), f" must be a classifier, not {self.svm_estimator!r}.")
        if self.svm_estimator is None:
            svm = SVC(random_state=draws.seed)
        else:
            svm = clone_with(self.svm_estimator, random_state=draws.seed)
        if not around:
            return svm, np.arange(0)
        points = coordinates(data)
        codes = to_host(data.labels.codes)
        if self.svm_estimator is None:
            rows = _near_boundary(codes, around, draws)
            points = points[rows]
            if data.distance.metric == "gower":
                svm.set_params(gamma=1 / (_total_variance(points) or 1))
            svm, support = _fit_in_parts(svm, points, codes[rows], draws)
            return svm, rows[support]
        if not hasattr(fit_on_points(svm, points, data.labels.classes[codes]), "support_"):
            raise InputRuntimeError(Parameter("svm_estimator"), f" must set support_, as SVC does. {svm!r} does not.")
        return svm, to_host(svm.support_)

    def _all_noise(self, data: Dataset, code: int, m: int) -> InputError:
        return InputError(
            f"Every support vector of class {data.labels.name_of(code)!r} is noise: none has a row of its class among "
            f"its {m} neighbours. Use ",
            Technique("SMOTE"),
            ", or a larger ",
            Parameter("m_neighbors"),
            ".",
        )


def _near_boundary(codes: np.ndarray, around: dict[int, Any], draws: Draws) -> np.ndarray:
    """The rows of the oversampled classes, their neighbours, and a sample of the rest."""
    near = np.isin(codes, list(around))
    for neighbours in around.values():
        near[to_host(neighbours)] = True
    distant = np.flatnonzero(~near)
    near[draws.choose(distant, min(len(distant), _DISTANT_ROWS))] = True
    return np.flatnonzero(near)


def _fit_in_parts(svm: Any, points: Any, codes: np.ndarray, draws: Draws) -> tuple[Any, np.ndarray]:
    """The first part's SVM, and the support vectors of them all. Each part needs two classes."""
    from sklearn import clone, config_context

    from gpuimb.models.concurrency import run_fits
    from gpuimb.models.splits import stratified_folds

    n_parts = min(-(-len(codes) // _MOST_ROWS), int(np.sort(np.bincount(codes))[-2]))
    part_of = stratified_folds(codes, np.full(n_parts, 1 / n_parts), host_generator(draws.seed))
    svms = [svm, *(clone(svm) for _ in range(1, n_parts))]
    is_support = np.zeros(len(codes), dtype=bool)

    def fit(part: int) -> None:
        rows = np.flatnonzero(part_of == part)
        with config_context(skip_parameter_validation=True):
            fitted = fit_on_points(svms[part], points[rows], codes[rows])
        is_support[rows[fitted.support_]] = True

    run_fits(fit, range(n_parts), thread_count(None))
    return svm, np.flatnonzero(is_support)


def _total_variance(points: Any) -> float:
    """What SVC's gamma="scale" divides by if the columns are centred, which sparse ones cannot be."""
    moments = sparse_moments(points, np.zeros(points.shape[1])) if sparse.issparse(points) else dense_moments(points)
    return float((moments.deviation**2).sum())
