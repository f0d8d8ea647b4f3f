"""Carry out a plan: on an encoded matrix, and on the user's own table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.backends.fusion import copy_into, fused
from gpuimb.backends.subnormals import convert, has_tiny, without_subnormals
from gpuimb.sampling.interpolations import Interpolations
from gpuimb.tables import Encoded, Schema, Table
from gpuimb.tables.arrays import gather_rows
from gpuimb.tables.schema import with_bounds
from gpuimb.tables.table import Copied, NewCells

_MAY_UNDERFLOW = 2.0**-60
"""A step from a number smaller than this may land on one that a GPU takes for 0 in float32."""


def nominal_columns(schema: Schema) -> list[int]:
    """The encoded columns whose values are taken from a row, not interpolated."""
    return [j for j, column in enumerate(schema.measured) if column.kind in ("nominal", "asymmetric")]


def _nominal_mask(schema: Schema) -> np.ndarray:
    mask = np.zeros(len(schema.measured), bool)
    mask[nominal_columns(schema)] = True
    return mask


def _rounding(encoded: Encoded) -> Callable[[Array, Array, Array], None]:
    """A function that rounds float64 rows, in place, to what their columns can hold, between two other rows."""
    bounds, columns = encoded.bounds, encoded.schema.measured
    backend = backend_of(encoded.values)
    xp = backend.xp
    nominal = _nominal_mask(encoded.schema)

    def positions(chosen: Any) -> Array | None:
        return backend.asarray(np.flatnonzero(chosen & ~nominal)) if (chosen & ~nominal).any() else None

    whole = positions(bounds.whole)
    decimals = {
        digits: positions(np.array([column.digits == digits for column in columns]))
        for digits in {column.digits for column in columns if column.digits is not None}
    }
    narrower = {
        f"float{bits}": positions(np.array([column.bits == bits for column in columns]) & ~bounds.whole)
        for bits in {column.bits for column in columns}
        if bits < 8 * encoded.values.itemsize
    }
    local_times = {j: column for j, column in enumerate(columns) if column.rounds_locally}

    def round_rows(rows: Array, first: Array, second: Array) -> None:
        if whole is not None:
            rows[:, whole] = xp.rint(rows[:, whole]) + 0.0  # Adding zero turns -0.0 into 0.0.
        for j, column in local_times.items():
            rounded = backend.asarray(column.round_locally(backend.to_host(rows[:, j])))
            ends = first[:, j], second[:, j]
            rows[:, j] = xp.minimum(xp.maximum(rounded, xp.minimum(*ends)), xp.maximum(*ends))
        for digits, which in decimals.items():
            rows[:, which] = xp.rint(rows[:, which] * 10.0**digits) / 10.0**digits
        for dtype, which in narrower.items():
            if which is not None:
                rows[:, which] = without_subnormals(convert(rows[:, which], dtype))

    return round_rows


def _rounding_within_range(encoded: Encoded) -> Callable[[Array], None]:
    """As `_rounding`, for rows that may have left their columns' ranges, and are brought back to the ends."""
    backend = backend_of(encoded.values)
    round_rows = _rounding(encoded)
    bounds = encoded.bounds
    low, high = (backend.asarray(np.where(bounds.low > bounds.high, 0, end)[None]) for end in (bounds.low, bounds.high))

    def clip_and_round(rows: Array) -> None:
        backend.xp.maximum(rows, low, out=rows)
        backend.xp.minimum(rows, high, out=rows)
        round_rows(rows, low, high)

    return clip_and_round


def _stepped(values: Array, source: Array, neighbor: Array, step: Array) -> tuple[Array, Array, Array]:
    """The values of the sources and of their neighbours, and in float64 those `step` of the way between."""
    first = values.take(source, axis=0)
    second = values.take(neighbor, axis=0)
    rows = np.subtract(second, first, dtype=np.float64)
    rows *= step
    rows += first
    return first, second, rows


def interpolate(encoded: Encoded, new: Interpolations, out: Array) -> Array:
    """Fill `out` with the new rows' encoded values, exactly as they would be if the finished rows were encoded."""
    if new.values is not None:
        out[...] = new.values
        return out
    values = encoded.values
    backend = backend_of(values)
    has_float32 = any(column.bits == 32 and column.levels is None for column in encoded.schema.measured)
    if has_float32 and has_tiny(values, _MAY_UNDERFLOW):
        on_host = with_bounds(to_host(values), encoded.schema, encoded.bounds)
        out[...] = backend.asarray(interpolate(on_host, new.map(to_host), np.empty(out.shape, out.dtype)))
        return out
    xp = backend.xp
    nominal = _nominal_mask(encoded.schema)
    copied = backend.asarray(nominal)
    voted = backend.asarray(np.flatnonzero(nominal))
    some_copied = bool(nominal.any() or encoded.bounds.has_missing.any())
    round_rows = _rounding(encoded)
    clip_and_round = _rounding_within_range(encoded) if new.leads_away else None

    def make(batch: slice) -> None:
        first, second, rows = fused(_stepped, values, new.source[batch], new.neighbor[batch], new.step[batch])
        if clip_and_round is None:
            round_rows(rows, first, second)
        else:
            clip_and_round(rows)
        if some_copied:
            rows = xp.where(xp.isnan(rows) | copied, xp.where(new.step[batch] < 0.5, first, second), rows)
        if new.donors is not None:
            rows[:, voted] = values[new.donors[batch], voted]
        copy_into(out[batch], rows)

    backend.for_batches(make, len(out), 8 * values.shape[1])
    return out


def place_rows(encoded: Encoded, source: Array, position: Callable[[slice, Array], Array]) -> Interpolations:
    """New rows with one parent each. `position` gives a batch of them, in float64, from its sources' values.

    Nominal values, flags of 0 and 1, and missing values stay those of the source.
    """
    values, bounds = encoded.values, encoded.bounds
    backend = backend_of(values)
    xp = backend.xp
    unmoved = _nominal_mask(encoded.schema) | bounds.is_flag
    some_copied = bool(unmoved.any() or bounds.has_missing.any())
    copied = backend.asarray(unmoved)
    clip_and_round = _rounding_within_range(encoded)
    out = xp.empty((len(source), values.shape[1]), dtype=values.dtype)

    def make(batch: slice) -> None:
        parents = without_subnormals(values.take(source[batch], axis=0))
        rows = position(batch, parents)
        clip_and_round(rows)
        out[batch] = convert(xp.where(xp.isnan(parents) | copied, parents, rows) if some_copied else rows, out.dtype)

    backend.for_batches(make, len(out), 8 * values.shape[1])
    return Interpolations(source, source, xp.zeros((len(source), 1)), values=out)


def build_matrix(encoded: Encoded, real: Array, new: Interpolations) -> Array:
    """The encoded real rows, then the new ones."""
    values = encoded.values
    backend = backend_of(encoded.values)
    out = backend.xp.empty((len(real) + len(new.source), values.shape[1]), dtype=values.dtype)
    gather_rows(backend, values, real, out[: len(real)])
    interpolate(encoded, new, out[len(real) :])
    return out


def build_table(table: Table, encoded: Encoded, real: Array, n_kept: int, new: Interpolations) -> Any:
    """The table's real rows, then the new ones, in its own type and dtypes."""
    schema, values, xp = encoded.schema, encoded.values, table.backend.xp
    if table.matrix is not None and schema.is_plain:
        return table.from_matrix(build_matrix(encoded, real, new), real[:n_kept])
    made = interpolate(encoded, new, xp.empty((len(new.source), values.shape[1]), dtype=values.dtype, order="F"))
    nominal = {j: place for place, j in enumerate(nominal_columns(schema))}
    nearer = xp.where(new.step[:, 0] < 0.5, new.source, new.neighbor)
    leaves_parents = new.leaves_parents

    def limits(j: int) -> tuple[Array, Array]:
        """For each new row, two rows whose values it lies between."""
        if not leaves_parents:
            return new.source, new.neighbor
        lowest, highest = (int((values[:, j] == end[j]).argmax()) for end in (encoded.bounds.low, encoded.bounds.high))
        return xp.full(len(made), lowest), xp.full(len(made), highest)

    def new_cells(position: int, j: int) -> NewCells:
        column = schema.columns[position]
        if column.kind == "ignore" or table.storage(position) == "empty" or position in table.parsed:
            return Copied(new.source)
        if j not in nominal:
            return column.decode(table, position, made[:, j], limits(j))
        if new.donors is not None:
            return Copied(new.donors[:, nominal[j]])
        return Copied(nearer if new.step.shape[1] == 1 else xp.where(new.step[:, j] < 0.5, new.source, new.neighbor))

    encoded_position = np.cumsum([column.kind != "ignore" for column in schema.columns]) - 1
    return table.extend(real, n_kept, lambda position: new_cells(position, int(encoded_position[position])))
