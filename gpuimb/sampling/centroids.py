"""Cluster centroids: replace a class by the centres of its k-means clusters."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.draws import Draws
from gpuimb.backends.memory import require_memory
from gpuimb.errors import InputRuntimeError, InputTypeError, Parameter
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.coordinates import coordinates, fit_on_points
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.interpolations import Interpolations
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.sparse_cells import mean_rows, rows_of_cells, sparse_form
from gpuimb.sampling.strategy import UNDER
from gpuimb.sampling.synthesis import place_rows

_SMALL_JOB = 10**6
"""Rows times clusters. Past this, k-means++ and the last iterations take most of the time, and gain very little."""
_MOST_SPARSE_COLUMNS = 1_000


@parameters
class ClusterCentroids(Sampler):
    """Undersample a class to the centres of as many k-means clusters as rows are to be kept.

    A centre has its cluster's mean in each column of numbers or dates, rounded as in `SMOTE`. Its nominal values,
    flags and missing values are those of its source: the row of the cluster that is nearest to it.

    Parameters
    ----------
    sampling_strategy : str, float, dict or callable, default "auto"
        How many to keep; "auto" cuts every class to the size of the smallest.
    estimator : clusterer, optional
        It needs `n_clusters` and `cluster_centers_`. By default `KMeans`, which a large class gets region by region,
        from random rows and for 15 iterations. It gets standardised numbers and one-hot columns, or under a `metric`
        other than "gower" the numbers as they are.
    voting : {"auto", "soft", "hard"}, default "auto"
        "hard" keeps the sources themselves. "auto" is "hard" for sparse input, and otherwise "soft".
    random_state, metric, column_kinds, column_weights, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    estimator_ : clusterer
        As it was fitted on the last class.
    voting_ : str

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0.5], [1.5], [6.0], [7.0], [20.0], [21.0]], [0, 0, 0, 0, 1, 1]
    >>> sorted(gi.ClusterCentroids(random_state=0).fit_resample(X, y)[0])
    [[1.0], [6.5], [20.0], [21.0]]
    """

    sampling_strategy: Any = "auto"
    estimator: Any = None
    voting: str = "auto"
    random_state: Any = None
    metric: str | None = None
    column_kinds: Any = None
    column_weights: Any = None
    n_jobs: int | None = None

    _sampling_type = UNDER
    _makes_rows = True
    _distributed = False

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        assert isinstance(data, LocalDataset)
        xp = data.xp
        voting = self._choice("voting", "auto", "soft", "hard")
        if voting == "auto":
            voting = "soft" if sparse_form(data) is None else "hard"
        estimator = self._clusterer(0, 1, draws.seed)
        points = coordinates(data)
        if sparse.issparse(points) and self.estimator is None:
            points = _most_stored_columns(points)
        counts = xp.ones(data.n_rows, dtype=np.int32)
        source_of = np.full(data.n_rows, -1)
        sources = []
        for code, count in targets.items():
            members = data.members(code)
            if count < len(members):
                counts[members] = 0
            if 0 < count < len(members):
                rows = to_host(members)
                stream = draws.for_class(members)
                estimator = self._clusterer(len(rows), count, stream.seed)
                cluster, nearest = _clusters(estimator, points[rows], count, stream)
                source_of[rows] = rows[nearest][cluster]
                sources += rows[nearest].tolist()
        rows = np.flatnonzero(source_of >= 0)
        details = {"clusters": {"row": rows, "source": source_of[rows]}}
        plan = Plan(counts, details=details, fitted={"estimator_": estimator, "voting_": voting})
        if voting == "hard" or not sources:
            counts[data.backend.asarray(sources, np.int64)] = 1
            return plan
        cluster_of_source = np.zeros(data.n_rows, dtype=np.int64)
        cluster_of_source[sources] = np.arange(len(sources))
        centres = _centres(data, np.array(sources), rows, cluster_of_source[source_of[rows]])
        return replace(plan, counts=xp.concatenate([counts, xp.ones(len(sources), dtype=np.int32)]), placed=centres)

    def _clusterer(self, n_rows: int, n_clusters: int, seed: int) -> Any:
        from sklearn.cluster import KMeans

        from gpuimb.models.estimators import clone_with, parameters
        from gpuimb.sampling.two_level_kmeans import TwoLevelKMeans

        if self.estimator is None:
            return (TwoLevelKMeans if n_rows * n_clusters > _SMALL_JOB else KMeans)(n_clusters, random_state=seed)
        if "n_clusters" not in parameters(self.estimator):
            raise InputTypeError(
                Parameter("estimator"), f" must be a clusterer with n_clusters, such as KMeans, not {self.estimator!r}."
            )
        return clone_with(self.estimator, random_state=seed).set_params(n_clusters=n_clusters)


def _clusters(estimator: Any, points: Array, count: int, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Each point's cluster, and each cluster's point that is nearest to its centre. No cluster is empty."""
    from sklearn.metrics import pairwise_distances_argmin

    from gpuimb.models.concurrency import single_threaded

    size = 4 * count * points.shape[1] * points.dtype.itemsize  # KMeans holds several sets of centres.
    require_memory(backend_of(None), size, f"{count:,} centres of {points.shape[1]:,} columns", "Keep fewer rows.")
    if not hasattr(fit_on_points(estimator, points), "cluster_centers_"):
        raise InputRuntimeError(Parameter("estimator"), f" must set cluster_centers_, and {estimator!r} does not.")
    centres = to_host(estimator.cluster_centers_).astype(points.dtype, copy=False)
    if hasattr(estimator, "labels_"):
        cluster = to_host(estimator.labels_).astype(np.int64)
    else:
        with single_threaded():
            cluster = pairwise_distances_argmin(points, centres)
    distances = _squared_distances(points, centres, cluster)
    least = np.full(len(centres), np.inf)
    np.minimum.at(least, cluster, distances)
    # Both rows of a pair are as near to its centre, and rounding must not choose between them.
    order = np.flatnonzero(distances <= 1.001 * least[cluster] + 1e-12 * distances.max())
    filled, first = np.unique(cluster[order], return_index=True)
    nearest = np.empty(len(centres), dtype=np.int64)
    nearest[filled] = order[first]
    # With fewer distinct rows than clusters some are empty. Each takes a row, so that the count is exact.
    empty = np.delete(np.arange(len(centres)), filled)
    nearest[empty] = draws.choose(np.delete(np.arange(len(cluster)), order[first]), len(empty))
    cluster[nearest[empty]] = empty
    return cluster, nearest


def _squared_distances(points: Any, centres: np.ndarray, cluster: np.ndarray) -> np.ndarray:
    """From each point to its own cluster's centre."""
    if not sparse.issparse(points):
        differences = points - centres[cluster]
        return np.einsum("ij,ij->i", differences, differences, dtype=np.float64)
    rows = rows_of_cells(points)
    terms = points.data * (points.data - 2 * centres[cluster[rows], points.indices])
    return np.maximum(np.einsum("ij,ij->i", centres, centres)[cluster] + np.bincount(rows, terms, len(cluster)), 0)


def _most_stored_columns(points: Any) -> Any:
    """Centres are dense, so each column costs as much as any other, though a rare one says little of any cluster."""
    stored = np.bincount(points.indices, minlength=points.shape[1])
    return points[:, np.sort(np.argsort(-stored, kind="stable")[:_MOST_SPARSE_COLUMNS])]


def _centres(data: LocalDataset, source: np.ndarray, rows: np.ndarray, cluster: np.ndarray) -> Interpolations:
    """Each cluster's mean of the values that are present, summed on the host, as a GPU's order of addition varies."""
    if (encoded := sparse_form(data)) is not None:
        return mean_rows(encoded, source, rows, cluster)
    values = to_host(data.values(data.backend.asarray(rows)))
    means = np.empty((len(source), values.shape[1]))
    for j, column in enumerate(values.T):
        present = ~np.isnan(column)
        means[:, j] = np.bincount(cluster, np.where(present, column, 0)) / np.maximum(np.bincount(cluster, present), 1)
    centres = data.backend.asarray(means)
    return place_rows(data.encoded, data.backend.asarray(source), lambda batch, _: centres[batch])
