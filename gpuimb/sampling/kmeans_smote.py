"""k-means SMOTE: new rows within the clusters where the minority is at home (Douzas, Bacao and Last, 2018)."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from gpuimb.arguments import finite_number, whole_number
from gpuimb.backends import Array, Neighbours, to_host
from gpuimb.backends.draws import Draws
from gpuimb.errors import InputRuntimeError, InputTypeError, InputWarning, Parameter, Technique
from gpuimb.sampling.base import parameters
from gpuimb.sampling.coordinates import coordinates, fit_on_points
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.inputs import require_in_memory
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.smote import Interpolator, Sources
from gpuimb.sampling.sparse_cells import sparse_form

_CLUSTERS = 8
_FITTED_ROWS_PER_CLUSTER = 1_000
_MEASURED_ROWS = 256
_GREATEST_WEIGHT = 2**16


@parameters
class KMeansSMOTE(Interpolator):
    """SMOTE within the k-means clusters that hold enough of the minority, and most where it is sparse.

    A cluster's share of the new rows is in proportion to its sparsity: the mean distance between its minority rows, to
    the power of `density_exponent`, over their number. A cluster needs more than `k_neighbors` of them.

    Parameters
    ----------
    k_neighbors : int or search object, default 2
    kmeans_estimator : int or clusterer, optional
        How many clusters `MiniBatchKMeans` finds (8 by default), or a clusterer of your own. It gets standardised
        numbers and one-hot columns, or under a `metric` other than "gower" the numbers as they are.
    cluster_balance_threshold : "auto" or float, default "auto"
        The least share of a cluster's rows that must be of the class. "auto" is the class's share of the table, and
        with no such cluster, warns and does plain SMOTE. With a number, no such cluster is an error.
    density_exponent : "auto" or float, default "auto"
        "auto" is the number of columns.
    sampling_strategy, interpolation, categorical, random_state, metric, column_kinds, column_weights, missing, device
        As in `SMOTE`; so is `n_jobs`.

    Attributes
    ----------
    kmeans_estimator_ : clusterer
    cluster_balance_threshold_ : float
        For the smallest class.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(5000, random_state=0)
    >>> X, y = gi.KMeansSMOTE(random_state=0).fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    k_neighbors: Any = 2
    kmeans_estimator: Any = None
    cluster_balance_threshold: Any = "auto"
    density_exponent: Any = "auto"

    _distributed = False
    _fits_models = True

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        if self.density_exponent == "auto":
            encoded = sparse_form(data)
            exponent = float(len(data.schema.measured if encoded is None else encoded.fill))
        else:
            exponent = finite_number(self.density_exponent, "density_exponent")
        fitted: dict[str, Any] = {"cluster_balance_threshold_": self._threshold(data, data.rarest)}
        points = coordinates(require_in_memory(data, type(self).__name__))
        fitted["kmeans_estimator_"], cluster = self._cluster(points, draws)

        def sources(data: Dataset, code: int, k: int) -> Sources:
            return self._sources_in_clusters(data, code, k, points, cluster, exponent)

        plan = self._interpolate(data, targets, draws, sources)
        plan.details["clusters"] = {"row": np.arange(data.n_rows), "cluster": cluster}
        plan.fitted.update(fitted)
        return plan

    def _threshold(self, data: Dataset, code: int) -> float:
        if self.cluster_balance_threshold == "auto":
            return float(data.labels.counts[code] / data.n_rows)
        return finite_number(self.cluster_balance_threshold, "cluster_balance_threshold")

    def _cluster(self, points: Array, draws: Draws) -> tuple[Any, np.ndarray]:
        """The fitted clusterer, and each row's cluster: from 0, or -1 for none."""
        from sklearn.cluster import MiniBatchKMeans

        from gpuimb.models.concurrency import single_threaded
        from gpuimb.models.estimators import clone_with

        given = self.kmeans_estimator
        n_rows = points.shape[0]
        if given is None or isinstance(given, Integral):
            n_clusters = min(n_rows, _CLUSTERS if given is None else whole_number(given, "kmeans_estimator"))
            sample = draws.choose(np.arange(n_rows), min(n_rows, n_clusters * _FITTED_ROWS_PER_CLUSTER))
            estimator = MiniBatchKMeans(n_clusters, max_no_improvement=3, compute_labels=False, random_state=draws.seed)
            with single_threaded():
                return estimator, estimator.fit(points[sample]).predict(points)
        if not hasattr(given, "fit_predict"):
            raise InputTypeError(
                Parameter("kmeans_estimator"), f" must be a number of clusters, or a clusterer, not {given!r}."
            )
        estimator = fit_on_points(clone_with(given, random_state=draws.seed), points)
        with single_threaded():
            return estimator, to_host(estimator.labels_ if hasattr(estimator, "labels_") else estimator.predict(points))

    def _sources_in_clusters(
        self, data: Dataset, code: int, k: int, points: Array, cluster: np.ndarray, exponent: float
    ) -> Sources:
        members = to_host(data.members(code))
        sizes = np.bincount(cluster[cluster >= 0], minlength=1)
        own_cluster = cluster[members]
        own_sizes = np.bincount(own_cluster[own_cluster >= 0], minlength=len(sizes))
        chosen = np.flatnonzero((own_sizes > k) & (own_sizes / np.maximum(sizes, 1) >= self._threshold(data, code)))
        neighbours = Neighbours(*(found.copy() for found in data.class_neighbours(code, k)))
        if not len(chosen):
            self._report_no_cluster(data, code, k)
            return Sources(data.xp.ones(len(members), dtype=np.int64), neighbours)
        log_weights = np.full(len(members), -np.inf)
        for label in chosen:
            within = np.flatnonzero(own_cluster == label)
            log_sparsity = exponent * math.log(_mean_distance(points, members[within])) - math.log(len(within))
            log_weights[within] = log_sparsity - math.log(len(within))
            places, rows = data.backend.asarray(within), data.backend.asarray(members[within])
            neighbours.distances[places], neighbours.rows[places] = data.among(rows).nearest(rows, k)
        weights = np.rint(_GREATEST_WEIGHT * np.exp(log_weights - log_weights.max())).astype(np.int64)
        return Sources(data.backend.asarray(weights // np.gcd.reduce(weights)), neighbours)

    def _report_no_cluster(self, data: Dataset, code: int, k: int) -> None:
        found = (
            f"No cluster has {k + 1} or more rows of class {data.labels.name_of(code)!r} that make up "
            f"{100 * self._threshold(data, code):.3g}% of it"
        )
        if self.cluster_balance_threshold != "auto":
            advice = ". Lower ", Parameter("cluster_balance_threshold"), ", or change ", Parameter("kmeans_estimator")
            raise InputRuntimeError(found, *advice, ".")
        warning = InputWarning(found, ", so its new rows are made as ", Technique("SMOTE"), " makes them.")
        warnings.warn(warning, stacklevel=2)


def _mean_distance(points: Array, rows: np.ndarray) -> float:
    """Between these rows, or a sample of them. It is never quite 0, so that it has a logarithm."""
    from sklearn.metrics import euclidean_distances

    sample = points[Draws(0).choose(rows, min(len(rows), _MEASURED_ROWS))].astype(np.float64)
    n_pairs = sample.shape[0] * (sample.shape[0] - 1)
    return max(float(euclidean_distances(sample).sum()) / n_pairs, np.finfo(np.float64).tiny)
