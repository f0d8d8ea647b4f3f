"""From encoded rows to the complete, scaled matrix that a model takes. It is array code, so it stays on a GPU."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.models.categories import FEW_LEVELS, CategoryEncoding, fit_category
from gpuimb.models.rows import LabelledRows, Rows, evenly_spaced, look_up, values_under
from gpuimb.models.scaling import Scaling, fit_scalings, standardise
from gpuimb.tables import Column, Encoded, Schema

INDICATOR_BUDGET = 256
_SAMPLE_ROWS = 10_000
_BATCH_CELLS = 2**18


def is_nominal(column: Column) -> bool:
    return column.kind in ("nominal", "asymmetric")


def as_number(column: Column) -> Column:
    """A column whose levels are numbers or times, as those: a value that the table lacks then still has its place."""
    return Column(column.name, "numeric", column.storage, origin=0 if column.storage == "time" else None)


def with_measured(schema: Schema, measured: list[Column]) -> Schema:
    """A schema with other columns in place of those that are not ignored."""
    others = iter(measured)
    return replace(schema, columns=tuple(c if c.kind == "ignore" else next(others) for c in schema.columns))


@dataclass(frozen=True)
class Features:
    """What was learned of the training rows in order to turn any rows into features.

    Numbers are standardised, and missing ones imputed by the mean and marked by an indicator. A nominal column is
    one-hot encoded, within a budget, or for trees target encoded.
    """

    schema: Schema
    scalings: list[Scaling]
    encodings: list[CategoryEncoding]
    dtype: str
    one_hot: bool = True

    @classmethod
    def fit(cls, train: LabelledRows) -> "Features":
        encoded, labels = train.rows.encoded, train.labels
        backend = backend_of(encoded.values)
        rare = labels.is_positive if labels.positives else labels.codes == int(labels.counts.argmin())
        weights = backend.xp.ones(len(train)) if train.weights is None else train.weights
        columns = [
            as_number(column) if column.kind == "ordinal" and column.storage in ("number", "time") else column
            for column in encoded.schema.measured
        ]
        numeric, nominal = _positions(encoded.schema)
        numbers = values_under(with_measured(encoded.schema, columns), encoded)
        bounds = encoded.bounds if numbers is encoded.values else Encoded(numbers, encoded.schema).bounds
        rows = backend.asarray(evenly_spaced(len(train), _SAMPLE_ROWS))
        sample = to_host(numbers[rows][:, backend.asarray(numeric, np.int64)])
        spans = np.maximum(bounds.high - bounds.low, 0)
        scalings = fit_scalings(sample, to_host(weights[rows]), bounds.has_missing[numeric], spans[numeric])

        n_indicators = int(np.clip(INDICATOR_BUDGET // max(1, len(nominal)), 4, FEW_LEVELS))
        encodings = []
        for j in nominal:
            levels = columns[j].levels
            assert levels is not None
            known, encoding = fit_category(levels, encoded.values[:, j], rare, weights, n_indicators)
            columns[j] = replace(columns[j], levels=known)
            encodings.append(encoding)
        dtype = "float64" if encoded.values.size <= 2**14 and backend.name == "cpu" else "float32"
        return cls(with_measured(encoded.schema, columns), scalings, encodings, dtype)

    @cached_property
    def _placeholders(self) -> list[tuple[int, float]]:
        """A tree can split them off. Other models take them as missing values, each with its own indicator."""
        found = [(j, value) for j, scaling in enumerate(self.scalings) for value in scaling.placeholders]
        return found if self.one_hot else []

    @cached_property
    def _lookups(self) -> list[np.ndarray]:
        return [encoding.lookup(self.one_hot).astype(self.dtype) for encoding in self.encodings]

    @cached_property
    def width(self) -> int:
        indicators = sum(scaling.has_missing for scaling in self.scalings) + len(self._placeholders)
        return len(self.scalings) + indicators + sum(lookup.shape[1] for lookup in self._lookups)

    def transform(self, rows: Rows) -> Array:
        """The features, on the rows' device."""
        values = values_under(self.schema, rows.encoded)
        backend = backend_of(values)
        xp = backend.xp
        numeric, nominal = _positions(self.schema)
        numeric = backend.asarray(numeric, np.int64)
        incomplete = backend.asarray([j for j, scaling in enumerate(self.scalings) if scaling.has_missing], np.int64)
        lookups = [backend.asarray(lookup) for lookup in self._lookups]
        out = xp.empty((len(values), self.width), dtype=self.dtype)
        step = max(64, _BATCH_CELLS // max(1, self.width)) * (1 if backend.name == "cpu" else 256)
        for start in range(0, len(values), step):
            batch = values[start : start + step]
            numbers = batch[:, numeric]
            scores = standardise(numbers, self.scalings)
            missing = xp.isnan(scores)
            blocks = [xp.where(missing, 0, scores), missing[:, incomplete]]
            for j, placeholder in self._placeholders:
                blocks.append(numbers[:, j : j + 1] == placeholder)
                blocks[0][:, j] *= ~blocks[-1][:, 0]
            blocks += [look_up(lookup, batch[:, j]) for j, lookup in zip(nominal, lookups, strict=True)]
            out[start : start + step] = xp.concatenate([b.astype(self.dtype, copy=False) for b in blocks], axis=1)
        return out


def _positions(schema: Schema) -> tuple[list[int], list[int]]:
    """Those of the numeric and of the nominal columns in an encoded matrix."""
    nominal = np.array([is_nominal(column) for column in schema.measured])
    return np.flatnonzero(~nominal).tolist(), np.flatnonzero(nominal).tolist()
