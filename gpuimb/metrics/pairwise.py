"""Stanfill and Waltz's distance between rows of categories."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.counting import bincount
from gpuimb.errors import InputError, Parameter
from gpuimb.tables import Schema, open_table, read_labels
from gpuimb.tables.table import record_feature_names

__all__ = ["ValueDifferenceMetric"]


def _read_codes(X: Any, name: str = "X") -> Array:
    """A row for each column."""
    table = open_table(X, name)
    values = X
    if not hasattr(values, "dtype"):
        values = Schema.fit(table, ["numeric"] * len(table.names)).encode(table).values
    if values.dtype.kind not in "iuf":
        values = values.astype(np.float64)
    low = float(values.min())
    high = float(values.max())
    if not -(2**31) < low <= high < 2**31:
        raise ValueError("Each cell must be the code of a category, but some are NaN, inf or too large.")
    if low < 0:
        raise ValueError("Negative values in data: each cell must be the code of a category, as OrdinalEncoder gives.")
    return values.T.astype(np.int32, order="C")


class ValueDifferenceMetric(BaseEstimator):
    """A distance between rows of category codes, by which two categories are close if their classes are alike.

    Within a column, it is the Minkowski distance of order `k` between the two categories' shares of each class. The
    rows' distance is the sum of those, each to the power `r`.

    Parameters
    ----------
    n_categories : "auto" or list of int
        Each column's number of categories. By default one more than its highest code.
    k : float, default 1
    r : float, default 2

    Attributes
    ----------
    n_categories_ : ndarray
    proba_per_class_ : list of ndarray
        For each column, a row for each category with its share of each class. Zeros if it does not occur.

    Examples
    --------
    >>> from gpuimb.metrics.pairwise import ValueDifferenceMetric
    >>> ValueDifferenceMetric().fit([[0], [0], [1], [1]], ["a", "a", "a", "b"]).pairwise([[0], [1]])
    array([[0., 1.],
           [1., 0.]])
    """

    def __init__(self, *, n_categories: Any = "auto", k: float = 1, r: float = 2) -> None:
        self.n_categories = n_categories
        self.k = k
        self.r = r

    def fit(self, X: Any, y: Any) -> Self:
        """Count the classes of each category."""
        for name, power in {"k": self.k, "r": self.r}.items():
            if not (isinstance(power, Real) and float(power) > 0):
                raise InputError(Parameter(name), f" must be a number above 0, not {power!r}.")
        table = open_table(X)
        columns = _read_codes(X)
        labels = read_labels(y)
        if len(labels.codes) != table.n_rows:
            raise ValueError(f"X has {table.n_rows:,} rows, but y has {len(labels.codes):,}.")
        needed = to_host(columns.max(axis=1)) + 1
        sizes = needed if isinstance(self.n_categories, str) and self.n_categories == "auto" else self.n_categories
        if np.shape(sizes) != needed.shape:
            raise InputError(
                "The length of ", Parameter("n_categories"), " is not consistent with the number of columns: ",
                f"it must be 'auto' or {len(needed)} counts, not {sizes!r}.",
            )  # fmt: skip
        self.n_categories_ = np.asarray(sizes)
        self._require_known(columns)
        record_feature_names(self, table.names)
        n_classes = len(labels.classes)
        classes = table.backend.asarray(labels.codes, np.int64)
        self.proba_per_class_ = []
        for codes, size in zip(columns, self.n_categories_.tolist(), strict=True):
            counts = to_host(bincount(classes * size + codes, minlength=size * n_classes))
            counts = counts.reshape(n_classes, size).T
            self.proba_per_class_.append(counts / counts.sum(axis=1, keepdims=True).clip(min=1))
        return self

    def pairwise(self, X: Any, Y: Any = None) -> Array:
        """The distance from each row of `X` to each of `Y`, or of `X`, on the device of `X`."""
        check_is_fitted(self)
        first = _read_codes(X)
        backend = backend_of(first)
        second = first if Y is None else backend.asarray(_read_codes(Y, "Y"))
        self._require_known(first)
        self._require_known(second)
        shares = [backend.asarray(shares) for shares in self.proba_per_class_]
        distances = backend.xp.zeros((first.shape[1], second.shape[1]))

        def fill(batch: slice) -> None:
            for own, rows, others in zip(shares, first[:, batch], second, strict=True):
                # Measured once to each category, and then spread over the rows that have it.
                differences = abs(own[rows][:, None] - own) ** self.k
                distances[batch] += (differences.sum(axis=2) ** (self.r / self.k)).take(others, axis=1)

        backend.for_batches(fill, len(distances), 2 * max(second.shape[1], *(own.size for own in shares)))
        return distances

    def _require_known(self, columns: Array) -> None:
        if len(columns) != len(self.n_categories_):
            raise ValueError(f"The rows have {len(columns)} columns, but {len(self.n_categories_)} are expected.")
        highest = to_host(columns.max(axis=1))
        for j in np.flatnonzero(highest >= self.n_categories_).tolist():
            found = f"Column {j} has the code {highest[j]}, but only {self.n_categories_[j]} categories. Raise "
            raise InputError(found, Parameter("n_categories"), ".", column=j)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
