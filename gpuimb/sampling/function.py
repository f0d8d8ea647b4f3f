"""A sampler made of a user's function."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags

from gpuimb.arguments import one_of
from gpuimb.errors import InputTypeError, Parameter
from gpuimb.sampling.base import sampler_tags
from gpuimb.sampling.inputs import is_one_hot, open_labelled
from gpuimb.sampling.strategy import NONE
from gpuimb.tables import Table, Vector
from gpuimb.tables.opening import is_instance, is_sparse
from gpuimb.tables.table import record_feature_names


class FunctionSampler(OneToOneFeatureMixin, BaseEstimator):
    """Resample with a function of your own, such as one that drops outliers, as a step of a pipeline.

    Parameters
    ----------
    func : callable, optional
        Takes `X`, `y` and `kw_args`, and returns the new `X` and `y`. By default the rows stay as they are.
    accept_sparse : bool, default True
    kw_args : dict, optional
    validate : bool, default True
        Check that `y` gives each row a class. The function then gets NumPy arrays for lists and for host frames of
        numbers, and its result is put back into their types. If False, anything goes in and out untouched.

    Examples
    --------
    >>> import gpuimb as gi
    >>> def drop_large(X, y, limit):
    ...     return X[X[:, 0] < limit], y[X[:, 0] < limit]
    >>> gi.FunctionSampler(func=drop_large, kw_args={"limit": 10}).fit_resample([[1], [2], [99]], [0, 1, 0])
    ([[1], [2]], [0, 1])
    """

    _sampling_type = NONE

    def __init__(
        self,
        *,
        func: Callable[..., tuple[Any, Any]] | None = None,
        accept_sparse: bool = True,
        kw_args: Mapping[str, Any] | None = None,
        validate: bool = True,
    ) -> None:
        self.func = func
        self.accept_sparse = accept_sparse
        self.kw_args = kw_args
        self.validate = validate

    def fit(self, X: Any, y: Any) -> Self:
        """Check the settings and the rows. The function is not called."""
        self._open(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Call the function, and return its `X` and `y`."""
        opened = self._open(X, y)
        if self.func is None:
            return X, y
        arguments = self.kw_args or {}
        if opened is None:
            return self.func(X, y, **arguments)
        table, target = opened
        if table.backend.name != "cpu":
            return self.func(X, y, **arguments)
        given = np.asarray(target.table.native)
        one_hot = is_one_hot(y)
        converts = not is_sparse(X) and (not table.named or _holds_only_numbers(table))
        rows, labels = self.func(
            np.array(X) if converts else X, given.argmax(axis=1) if one_hot else given[:, 0].copy(), **arguments
        )
        if converts:
            rows = np.asarray(rows).tolist() if isinstance(X, list) else _in_type_of(table, rows)
        labels = np.asarray(labels)
        labels = np.eye(given.shape[1], dtype=given.dtype)[labels] if one_hot else labels.reshape(-1, 1)
        labels = target.restore(_in_type_of(target.table, labels))
        if is_instance(rows, "pandas", "DataFrame") and is_instance(labels, "pandas", "Series", "DataFrame"):
            labels = labels.set_axis(rows.index)
        return rows, labels

    def _open(self, X: Any, y: Any) -> tuple[Table, Vector] | None:
        if not (self.func is None or callable(self.func)):
            raise InputTypeError(Parameter("func"), f" must be a function of X and y, not {self.func!r}.")
        if not isinstance(self.kw_args, Mapping | None):
            raise InputTypeError(Parameter("kw_args"), f" must be a dict, not {self.kw_args!r}.")
        one_of(self.accept_sparse, "accept_sparse", True, False)
        self.sampling_strategy_ = "auto"
        if not one_of(self.validate, "validate", True, False):
            return None
        if is_sparse(X) and not self.accept_sparse:
            raise InputTypeError("X is sparse, but dense data is required by ", Parameter("accept_sparse", False), ".")
        table, target, _ = open_labelled(X, y)
        record_feature_names(self, table.names)
        return table, target

    def __sklearn_tags__(self) -> Tags:
        tags = sampler_tags(super().__sklearn_tags__(), any_table=True, sample_indices=False)
        tags.input_tags.sparse = self.accept_sparse
        tags.no_validation = not self.validate
        return tags


def _holds_only_numbers(table: Table) -> bool:
    return all(table.storage(j) == "number" for j in range(len(table.names)))


def _in_type_of(table: Table, rows: Any) -> Any:
    """A matrix as a frame like the table, if that is one. An integer column that gained fractions becomes floats."""
    if not (table.named and isinstance(rows, np.ndarray) and rows.shape[1:] == (len(table.names),)):
        return rows
    like = nw.from_native(table.native, eager_only=True)
    columns = dict(zip(table.names, rows.T, strict=True))
    frame = nw.from_dict(columns, backend=like.implementation)  # type: ignore[arg-type]
    fractional = (rows != np.trunc(rows)).any(axis=0) if rows.dtype.kind == "f" else np.zeros(rows.shape[1], bool)
    dtypes = zip(like.schema.items(), fractional, strict=True)
    restored = {name: dtype for (name, dtype), changed in dtypes if not (changed and dtype.is_integer())}
    if is_instance(table.native, "pandas", "DataFrame"):
        return frame.to_native().astype({name: table.native[name].dtype for name in restored})
    return frame.with_columns(nw.col(name).cast(dtype) for name, dtype in restored.items()).to_native()
