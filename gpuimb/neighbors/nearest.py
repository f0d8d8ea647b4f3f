"""NearestNeighbors."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, Device, backend_of, select_backend
from gpuimb.backends.threads import thread_limit
from gpuimb.errors import InputError, Parameter
from gpuimb.neighbors.search import Queries, Searcher
from gpuimb.neighbors.space import Space
from gpuimb.tables import Schema, open_table
from gpuimb.tables.table import record_feature_names


class NearestNeighbors(BaseEstimator):
    """Exact nearest neighbours in a table of any column types.

    The result is that of a float64 brute force, with ties going to the lower row number, on any device.

    Parameters
    ----------
    n_neighbors : int, default 5
    metric : str, default "gower"
        "gower" takes any table, and learns each column's range in `fit`. "euclidean" and "manhattan" take complete
        numeric tables, unscaled. Any other name goes to scikit-learn, or to cuML on a GPU.
    column_kinds, column_weights, missing
        As in `gower_distances`.
    device : {"auto", "cpu", "gpu"}, default "auto"
    n_jobs : int, optional
        CPU threads. The default is every core.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
    device_ : str
        Where the last search ran.

    Examples
    --------
    >>> import gpuimb as gi, pandas as pd
    >>> people = pd.DataFrame({"age": [20, 30, 60], "city": ["Oslo", "Oslo", "Lima"]})
    >>> distances, indices = gi.NearestNeighbors(n_neighbors=1).fit(people).kneighbors()
    >>> distances.ravel().tolist(), indices.ravel().tolist()
    ([0.125, 0.125, 0.875], [1, 0, 1])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "gower",
        column_kinds: Any = None,
        column_weights: Any = None,
        missing: str = "skip",
        device: Device = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.column_kinds = column_kinds
        self.column_weights = column_weights
        self.missing = missing
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn the reference rows. A float array is held, not copied: do not change it while this is in use."""
        whole_number(self.n_neighbors, "n_neighbors")
        table = open_table(X)
        select_backend(self.device)
        with thread_limit(self.n_jobs):
            self._schema = Schema.fit(table, self.column_kinds)
            encoded = self._schema.encode(table)
            self._space = Space.fit([encoded], self.metric, self.column_weights, self.missing)
        rows = table.backend.xp.arange(table.n_rows)
        values = self._space.place(encoded)
        # Frames are taken to be safe to edit afterwards.
        values = table.backend.xp.copy(values) if table.named and values is table.matrix else values
        self._searcher = Searcher(values, rows, self._space.metric, self.device)
        self.n_samples_fit_ = table.n_rows
        record_feature_names(self, table.names)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self.metric == "gower"
        return tags

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True, *, farthest: bool = False
    ) -> tuple[Array, Array] | Array:
        """Find each query's neighbours among the fitted rows.

        Parameters
        ----------
        X : table, optional
            The queries; a frame's columns are matched by name. By default the fitted rows, each left out of its own
            neighbours.
        n_neighbors : int, optional
        return_distance : bool, default True
        farthest : bool, default False
            Find the farthest rows instead, farthest first.

        Returns
        -------
        distances, indices : arrays of shape (queries, n_neighbors)
            On the queries' device. Indices are row positions. A pair with no column in common is NaN, and last.
        """
        check_is_fitted(self)
        k = whole_number(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        searcher = self._searcher
        available = self.n_samples_fit_ - (X is None)
        if k > available:
            raise InputError(
                Parameter("n_neighbors", k), f" was asked for, but each query has only {available} rows to choose from."
            )
        back = home = backend_of(searcher.values)
        queries = Queries(searcher.values, exclude=searcher.keys)
        with thread_limit(self.n_jobs):
            if X is not None:
                table = open_table(X)
                queries = Queries(home.asarray(self._space.place(self._schema.encode(table))))
                back = table.backend
            distances, indices = searcher.search(queries, k, farthest)
        self.device_ = searcher.ran_on
        return (back.asarray(distances), back.asarray(indices)) if return_distance else back.asarray(indices)
