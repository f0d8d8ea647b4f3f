"""SMOTE-NC and SMOTE-N (Chawla et al., 2002): the one SMOTE, with columns declared nominal."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

from gpuimb.backends.draws import Draws
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.sampling.base import parameters
from gpuimb.sampling.dataset import Dataset
from gpuimb.sampling.moments import class_deviations
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.smote import SMOTE
from gpuimb.sampling.sparse_cells import sparse_form
from gpuimb.tables import Column
from gpuimb.tables.levels import Levels
from gpuimb.tables.schema import per_column

_FEATURES = Parameter("categorical_features")


@dataclass(frozen=True)
class _NominalKinds:
    """Column kinds as a function of the columns' names: `given`, and nominal for the rest of those `chosen`."""

    chosen: tuple[Any, ...] | None
    """Names, positions or a mask. None for every column."""
    given: Any

    def __call__(self, names: Sequence[Hashable]) -> list[Any]:
        kinds = per_column(self.given, names, "column_kinds")
        for j in range(len(names)) if self.chosen is None else _positions(self.chosen, list(names)):
            kinds[j] = "nominal" if kinds[j] is None else kinds[j]
        return kinds


def _positions(chosen: tuple[Any, ...], names: list[Hashable]) -> list[int]:
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != len(names):
            raise InputError(_FEATURES, f" is a mask of {len(chosen)} columns, but the table has {len(names)}.")
        return np.flatnonzero(chosen).tolist()
    positions = []
    for item in chosen:
        if isinstance(item, int | np.integer) and -len(names) <= item < len(names):
            positions.append(int(item))
        elif item in names:
            positions.append(names.index(item))
        else:
            raise InputError(_FEATURES, f" has {item!r}, but the {len(names)} columns are {names}.", column=item)
    return positions


def _is_categorical(column: Column) -> bool:
    return column.levels is not None or column.kind in ("nominal", "asymmetric")


def _levels(data: Dataset) -> list[Levels]:
    """Those of each categorical column. A sparse one is not encoded, so its levels are read from its cells."""
    categorical = {j: column.levels for j, column in enumerate(data.schema.measured) if _is_categorical(column)}
    if (encoded := sparse_form(data)) is not None and categorical:
        by_column = encoded.values.tocsc()
        for j in [j for j, levels in categorical.items() if levels is None]:
            cells = by_column.data[by_column.indptr[j] : by_column.indptr[j + 1]]
            cells = cells if len(cells) == data.n_rows else np.append(cells, encoded.fill[j])
            categorical[j] = Levels.of(np.unique(cells[~np.isnan(cells)]).tolist())
    return [levels for levels in categorical.values() if levels is not None]


@parameters
class _NominalSMOTE(SMOTE):
    categorical_encoder: Any = None

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        if self.categorical_encoder is not None and not hasattr(self.categorical_encoder, "fit"):
            raise InputTypeError(
                Parameter("categorical_encoder"), f" must be an encoder or None, not {self.categorical_encoder!r}."
            )
        plan = super()._plan(data, targets, draws)
        self._levels = _levels(data)  # Last, as it is slow on a wide table that the plan may refuse.
        return plan

    def _fitted_encoder(self, default: Any) -> Any:
        """An encoder that knows each categorical column's levels. Distances need none, so it is fitted on request."""
        encoder = default if self.categorical_encoder is None else clone(self.categorical_encoder)
        columns = [levels.keys or [np.nan] for levels in self._levels]
        if not columns:
            return encoder
        height = max(map(len, columns))
        return encoder.fit(np.column_stack([np.resize(np.array(keys, dtype=object), height) for keys in columns]))


@parameters
class SMOTENC(_NominalSMOTE):
    """`SMOTE`, with the columns of `categorical_features` taken as nominal.

    Text and categories are nominal in any case, so this is for codes that are stored as numbers.

    Parameters
    ----------
    categorical_features : "auto" or list, default "auto"
        Names, positions or a mask. "auto" goes by the columns' types.
    categorical_encoder : encoder, optional
        It has no effect on the rows: levels are compared as they are.
    sampling_strategy, k_neighbors, replications, over, under, interpolation, categorical, random_state, metric
        As in `SMOTE`; so are `column_kinds`, `column_weights`, `missing`, `device` and `n_jobs`.

    Attributes
    ----------
    categorical_features_, continuous_features_ : array of int
        The positions of the columns that have levels, and of those that hold numbers or dates.
    categorical_encoder_ : encoder
        A copy of `categorical_encoder`, or a `OneHotEncoder`, fitted on the levels.
    median_std_ : dict
        For each oversampled class, the median of the continuous columns' standard deviations.
    n_features_ : int

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[0.5, 10], [1.5, 30], [7.0, 20], [8.0, 20], [9.0, 20]], [1, 1, 0, 0, 0]
    >>> gi.SMOTENC([1], k_neighbors=1, random_state=0).fit_resample(X, y)[0][-1][1] in (10, 30)
    True
    """

    categorical_features: Any = field(default="auto", kw_only=False)

    def shared_column_kinds(self) -> Any:
        chosen = self.categorical_features
        if isinstance(chosen, str) and chosen == "auto":
            return self.column_kinds
        if isinstance(chosen, str) or not hasattr(chosen, "__iter__"):
            raise InputTypeError(_FEATURES, f" must be 'auto', or a list of names or positions, not {chosen!r}.")
        return _NominalKinds(tuple(chosen), self.column_kinds)

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        plan = super()._plan(data, targets, draws)
        schema = data.schema
        measured = np.flatnonzero([column.kind != "ignore" for column in schema.columns])
        continuous = np.array([not _is_categorical(column) for column in schema.measured])
        plan.fitted.update(
            categorical_features_=measured[~continuous],
            continuous_features_=measured[continuous],
            median_std_={data.labels.name_of(code): _median_std(data, code, continuous) for code in targets},
            n_features_=len(schema.columns),
        )
        return plan

    @property
    def categorical_encoder_(self) -> Any:
        from sklearn.preprocessing import OneHotEncoder

        return self._fitted_encoder(OneHotEncoder(handle_unknown="ignore"))


def _median_std(data: Dataset, code: int, continuous: np.ndarray) -> float:
    deviations = class_deviations(data, code)[continuous]
    return float(np.median(deviations)) if len(deviations) else np.nan


@parameters
class SMOTEN(_NominalSMOTE):
    """`SMOTE`, with every column taken as nominal, and each new value the commonest among the source's neighbours.

    Parameters
    ----------
    categorical_encoder : encoder, optional
        It has no effect on the rows: levels are compared as they are.
    categorical : {"vote", "nearer"}, default "vote"
        With "nearer", a new row is a copy of one parent, or with `interpolation="box"` a mixture of the two.
    sampling_strategy, k_neighbors, replications, over, under, interpolation, random_state, metric, column_kinds
        As in `SMOTE`; so are `column_weights`, `missing`, `device` and `n_jobs`.

    Attributes
    ----------
    categorical_encoder_ : encoder
        A copy of `categorical_encoder`, or an `OrdinalEncoder`, fitted on the levels.

    Examples
    --------
    >>> import gpuimb as gi
    >>> X, y = [[1], [1], [1], [9], [5], [5], [5], [5], [5]], [1, 1, 1, 1, 0, 0, 0, 0, 0]
    >>> gi.SMOTEN(k_neighbors=3, random_state=0).fit_resample(X, y)[0][-1]
    [1]
    """

    categorical_encoder: Any = field(default=None, kw_only=False)
    categorical: str = "vote"

    def shared_column_kinds(self) -> Any:
        return _NominalKinds(None, self.column_kinds)

    @property
    def categorical_encoder_(self) -> Any:
        from sklearn.preprocessing import OrdinalEncoder

        return self._fitted_encoder(OrdinalEncoder(dtype=np.int32))
