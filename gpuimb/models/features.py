"""From encoded rows to the complete, scaled matrix that a model takes. It is array code, so it stays on a GPU."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.models.categories import FEW_LEVELS, CategoryEncoding, best_told_class, fit_category
from gpuimb.models.rows import LabelledRows, Rows, encodes_alike, evenly_spaced, look_up, recoder, values_under
from gpuimb.models.scaling import Scaling, fit_scalings, standardise
from gpuimb.tables import Column, Encoded, Schema

INDICATOR_BUDGET = 256
_SAMPLE_ROWS = 10_000
_BATCH_COPIES = 4
"""Resampled rows are built a batch at a time, from several arrays of its size."""
_CELL_BYTES = 2
"""What a feature counts for in a batch. In smaller batches, threads would mostly wait for the GIL."""


def is_nominal(column: Column) -> bool:
    return column.kind in ("nominal", "asymmetric")


def as_number(column: Column) -> Column:
    """A column whose levels are numbers or times, as those: a value that the table lacks then still has its place."""
    return Column(column.name, "numeric", column.storage, origin=0 if column.storage == "time" else None)


def with_measured(schema: Schema, measured: list[Column]) -> Schema:
    """A schema with other columns in place of those that are not ignored."""
    others = iter(measured)
    return replace(schema, columns=tuple(c if c.kind == "ignore" else next(others) for c in schema.columns))


class _Identity:
    """A key that equals only itself. Dask refuses a model that holds a bare `object`."""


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
    _identity: _Identity = field(default_factory=_Identity, compare=False, repr=False)

    @classmethod
    def fit(cls, train: LabelledRows) -> "Features":
        encoded, labels = train.rows.encoded, train.labels
        backend = backend_of(encoded.values)
        rare = labels.is_positive if labels.positives else None
        weights = backend.xp.ones(len(train)) if train.weights is None else train.weights
        columns = [
            as_number(column) if column.kind == "ordinal" and column.storage in ("number", "time") else column
            for column in encoded.schema.measured
        ]
        numeric, nominal = _numeric_and_nominal(encoded.schema)
        numbers = values_under(with_measured(encoded.schema, columns), encoded)
        bounds = encoded.bounds if numbers is encoded.values else Encoded(numbers, encoded.schema).bounds
        rows = backend.asarray(evenly_spaced(len(train), _SAMPLE_ROWS))
        sample = to_host(numbers[rows][:, backend.asarray(numeric, np.int64)])
        spans = np.maximum(bounds.high - bounds.low, 0)
        scalings = fit_scalings(sample, to_host(weights[rows]), bounds.has_missing[numeric], spans[numeric])
        for i, j in enumerate(numeric):
            if columns[j].storage == "time" and spans[j]:
                scalings[i] = replace(scalings[i], limits=[float(bounds.low[j]), float(bounds.high[j])])

        n_indicators = int(np.clip(INDICATOR_BUDGET // max(1, len(nominal)), 4, FEW_LEVELS))
        encodings = []
        for j in nominal:
            levels = columns[j].levels
            assert levels is not None
            codes = encoded.values[:, j]
            if not labels.positives:
                rare = labels.codes == best_told_class(codes, len(levels), labels.codes, len(labels.classes), weights)
            known, encoding = fit_category(levels, codes, rare, weights, n_indicators)
            columns[j] = replace(columns[j], levels=known)
            encodings.append(encoding)
        dtype = "float64" if encoded.values.size <= 2**14 else "float32"
        return cls(with_measured(encoded.schema, columns), scalings, encodings, dtype)

    @property
    def key(self) -> Hashable:
        """The same for the forms of one fit that give the same features."""
        return self._identity, self.one_hot and bool(self.encodings or self._placeholders)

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

    @cached_property
    def _positions(self) -> tuple[list[int], list[int]]:
        return _numeric_and_nominal(self.schema)

    def transform(self, rows: Rows) -> Array:
        """The features, on the rows' device."""
        out = rows.backend.xp.empty((rows.n_rows, self.width), dtype=self.dtype)
        start = 0
        for batch in rows.batches(_BATCH_COPIES * len(self.schema.measured)):
            self._write(batch.encoded, out[start : start + batch.n_rows])
            start += batch.n_rows
        return out

    def _write(self, encoded: Encoded, out: Array) -> None:
        values = encoded.values
        backend = backend_of(values)
        xp = backend.xp
        numeric, nominal = self._positions
        recoders, lookups = self._reading(encoded.schema)
        lookups = [backend.asarray(lookup) for lookup in lookups]
        last_codes = backend.asarray([len(lookup) - 1 for lookup in lookups], np.float64)[:, None]
        incomplete = [i for i, scaling in enumerate(self.scalings) if scaling.has_missing]
        numeric, nominal, incomplete = (backend.asarray(kept, np.int64) for kept in (numeric, nominal, incomplete))

        def fill(batch: slice) -> None:
            # Each column is made a row, as array code is far quicker along a long axis.
            columns = values[batch].T.astype(np.float64, order="C")
            for j, recode in recoders.items():
                columns[j] = recode(columns[j])
            numbers = columns[numeric]
            scores = standardise(numbers.T, self.scalings).T
            missing = xp.isnan(scores)
            scores[missing] = 0
            blocks = [scores, missing[incomplete]]
            for i, placeholder in self._placeholders:
                blocks.append(numbers[i : i + 1] == placeholder)
                scores[i] *= ~blocks[-1][0]
            codes = xp.fmin(columns[nominal], last_codes).astype(np.int64)
            blocks += [lookup.take(codes[i], axis=0).T for i, lookup in enumerate(lookups)]
            out[batch] = xp.concatenate(blocks, dtype=self.dtype).T

        backend.for_batches(fill, len(values), self.width * (_CELL_BYTES if backend.name == "cpu" else 64))

    def _reading(self, schema: Schema) -> tuple[dict[int, Callable[[Array], Array]], list[np.ndarray]]:
        """For rows encoded by another schema: how to recode its columns, and the features of each nominal's codes."""
        pairs = enumerate(zip(schema.measured, self.schema.measured, strict=True))
        recoders = {j: recoder(source, target) for j, (source, target) in pairs if not encodes_alike(source, target)}
        lookups = []
        for j, lookup in zip(self._positions[1], self._lookups, strict=True):
            levels = schema.measured[j].levels
            if j in recoders and levels is not None:
                # The codes are recoded once, and not in every row.
                codes = np.array([*range(len(levels) + 1), np.nan])
                lookup = look_up(lookup, recoders.pop(j)(codes))
            lookups.append(lookup)
        return recoders, lookups


def _numeric_and_nominal(schema: Schema) -> tuple[list[int], list[int]]:
    """The positions of each kind of column in an encoded matrix."""
    nominal = np.array([is_nominal(column) for column in schema.measured])
    return np.flatnonzero(~nominal).tolist(), np.flatnonzero(nominal).tolist()
