"""From an encoded table to the complete, scaled matrix that a model takes. It is array code, so it stays on a GPU."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.tables import Column, Schema, Table
from gpuimb.tables.levels import Levels

FEW_LEVELS = 32
"""A column with no more levels than this keeps them all."""
MAX_LEVELS = 2_000
INDICATOR_BUDGET = 256
_EVIDENCE = 5
"""The rare-class rows, seen or expected, that one of many levels needs. With fewer, its rate would leak labels."""
_TAIL = 0.005
_SAMPLE_CELLS = 2**22
_FAR = 5.0
_BATCH_CELLS = 2**18


@dataclass(frozen=True)
class LevelCoding:
    """What each code of a nominal column becomes. After the known levels come "any other", and then a gap."""

    risk: list[float]
    """The log of the level's rate of the rare class over the overall rate, shrunk toward 0."""
    slot: list[int]
    """Which indicator column the level has, or -1."""
    complete: bool
    """Whether every level of the training rows is known."""

    def lookup(self, compact: bool) -> np.ndarray:
        """A row of features for each code."""
        risk, slot = np.array(self.risk)[:, None], np.array(self.slot)
        if compact:
            return risk
        indicators = slot[:, None] == np.arange(min(slot.max() + 1, FEW_LEVELS + 2))
        return np.hstack([indicators, risk]) if risk[slot < 0].any() else indicators


@dataclass(frozen=True)
class Features:
    """What was learned of the training rows in order to turn any rows into features.

    Numbers are standardised, with gaps at the mean and marked in a column of their own. A nominal column becomes a
    bounded number of indicators, or in the compact form, which suits trees, one column that orders its levels by risk.
    """

    schema: Schema
    centre: list[float]
    scale: list[float]
    gappy: list[int]
    """Positions among the numeric columns."""
    codings: list[LevelCoding]
    dtype: str

    @classmethod
    def fit(cls, table: Table, rare: Array, weights: Array | None, column_kinds: Any = None) -> "Features":
        """Learn from training rows, of which `rare` marks those of the rare class."""
        schema, xp = Schema.fit(table, column_kinds), table.backend.xp
        schema = replace(schema, columns=tuple(_as_number(table, j, c) for j, c in enumerate(schema.columns)))
        encoded = schema.encode(table)
        weights = xp.ones(table.n_rows) if weights is None else weights
        numeric, nominal = _positions(schema)
        slots = int(np.clip(INDICATOR_BUDGET // max(1, len(nominal)), 4, FEW_LEVELS))
        bounds, known, codings = encoded.bounds, {}, []
        for j in nominal:
            column = schema.measured[j]
            levels, coding = _code_levels(column.levels or Levels.of([]), encoded.values[:, j], rare, weights, slots)
            known[column.name] = replace(column, levels=levels)
            codings.append(coding)
        step = max(1, table.n_rows // max(2_000, min(50_000, _SAMPLE_CELLS // max(1, len(numeric)))))
        sample = encoded.values[::step][:, table.backend.asarray(numeric, np.int64)].astype(np.float64)
        centre, scale = _locate(sample, weights[::step])
        spread = (bounds.high - bounds.low)[numeric]
        scale = np.where(scale > 0, scale, np.where(spread > 0, spread, 1))
        return cls(
            replace(schema, columns=tuple(known.get(column.name, column) for column in schema.columns)),
            centre.tolist(),
            scale.tolist(),
            np.flatnonzero(bounds.has_missing[numeric]).tolist(),
            codings,
            "float64" if encoded.values.size <= 2**14 and table.backend.name == "cpu" else "float32",
        )

    def encode(self, table: Table) -> Array:
        """The rows as `matrix` takes them. Infinite values are refused."""
        encoded = self.schema.encode(table)
        _ = encoded.bounds
        return encoded.values

    def width(self, compact: bool) -> int:
        return len(self.centre) + len(self.gappy) + sum(coding.lookup(compact).shape[1] for coding in self.codings)

    def matrix(self, values: Array, compact: bool) -> Array:
        """The features of encoded rows, on their device."""
        backend = backend_of(values)
        xp, (numeric, nominal) = backend.xp, _positions(self.schema)
        columns, gappy = backend.asarray(numeric, np.int64), backend.asarray(self.gappy, np.int64)
        centre, scale = backend.asarray(self.centre, np.float64), backend.asarray(self.scale, np.float64)
        lookups = [backend.asarray(coding.lookup(compact), self.dtype) for coding in self.codings]
        out = xp.empty((len(values), self.width(compact)), dtype=self.dtype)
        step = max(64, _BATCH_CELLS // max(1, out.shape[1])) * (1 if backend.name == "cpu" else 256)
        for start in range(0, len(values), step):
            rows = values[start : start + step]
            scores = (rows[:, columns] - centre) / scale
            gaps = xp.isnan(scores)
            blocks = [draw_in(xp.where(gaps, 0, scores), _FAR), gaps[:, gappy]]
            for j, lookup in zip(nominal, lookups, strict=True):
                blocks.append(lookup.take(xp.fmin(rows[:, j], len(lookup) - 1).astype(np.int64), axis=0))
            out[start : start + step] = xp.concatenate([b.astype(self.dtype, copy=False) for b in blocks], axis=1)
        return out

    def nominal(self) -> list[tuple[Column, LevelCoding]]:
        return list(zip((self.schema.measured[j] for j in _positions(self.schema)[1]), self.codings, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The features in the types of JSON."""
        return vars(self) | {"schema": self.schema.to_dict(), "codings": list(map(asdict, self.codings))}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Features":
        schema, codings = Schema.from_dict(saved["schema"]), [LevelCoding(**coding) for coding in saved["codings"]]
        return cls(schema, saved["centre"], saved["scale"], saved["gappy"], codings, saved["dtype"])


def draw_in(values: Array, limit: float) -> Array:
    """Leave values within the limit as they are, and bring those beyond it onto a log scale, in the same order."""
    xp = backend_of(values).xp
    inner = xp.clip(values, -limit, limit)
    excess = values - inner
    return inner + xp.copysign(xp.log1p(xp.minimum(abs(excess), 1e300)), excess)


def _as_number(table: Table, j: int, column: Column) -> Column:
    """Numbers called ordinal stay numbers, so that a value the training rows lack still has its place."""
    return Column.fit(table, j) if column.kind == "ordinal" and column.storage in ("number", "time") else column


def _positions(schema: Schema) -> tuple[list[int], list[int]]:
    """Those of the numeric and of the nominal columns in an encoded matrix."""
    nominal = np.array([column.kind in ("nominal", "asymmetric") for column in schema.measured])
    return np.flatnonzero(~nominal).tolist(), np.flatnonzero(nominal).tolist()


def _locate(sample: Array, weights: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation with its tails clipped, so that one outlier does not flatten the rest."""
    xp = backend_of(sample).xp
    if not sample.shape[1]:
        return np.empty(0), np.empty(0)
    order, columns = xp.argsort(sample, axis=0), xp.arange(sample.shape[1])
    sample = sample[order, columns]
    weights = xp.where(xp.isnan(sample), 0, weights[order])
    sample, share = xp.nan_to_num(sample), weights / xp.maximum(weights.sum(axis=0), 1e-300)
    below = xp.cumsum(share, axis=0)
    low, high = (sample[(below >= tail).argmax(axis=0), columns] for tail in (_TAIL, 1 - _TAIL))
    above = xp.minimum(xp.maximum(sample, low), high) - low
    mean = (share * above).sum(axis=0)
    return to_host(low + mean), to_host(xp.sqrt((share * (above - mean) ** 2).sum(axis=0)))


def _code_levels(levels: Levels, codes: Array, rare: Array, weights: Array, slots: int) -> tuple[Levels, LevelCoding]:
    """Choose the levels worth knowing. The rest, such as names and account numbers, are forgotten."""
    xp, n = backend_of(codes).xp, len(levels)
    codes = xp.fmin(codes, n + 1).astype(np.int64)
    rows, hits = (to_host(xp.bincount(codes, w, minlength=n + 2)) for w in (weights, weights * rare))
    # Evidence is counted in rows, whatever the unit of the weights.
    rows, hits = np.array([rows, hits]) * (len(codes) / rows.sum())
    rate = hits.sum() / rows.sum()
    known = np.flatnonzero(rows[:n])
    complete = len(known) <= FEW_LEVELS
    if not complete:
        evidence = np.maximum(hits, rows * rate)[:n]
        known = np.argsort(-evidence, kind="stable")[:MAX_LEVELS]
        known = known[evidence[known] >= _EVIDENCE]
    # An order that depends on these rows alone, and not on how the table stores its levels.
    known = np.array(sorted(known, key=lambda code: (-rows[code], str(levels.keys[code]))), dtype=np.int64)
    kept = Levels.of([levels.values[code] for code in known])
    rest = np.ones(n, dtype=bool)
    rest[known] = False
    rows, hits = (np.r_[counts[known], counts[:n][rest].sum(), counts[-1]] for counts in (rows, hits))
    expected = rows * rate
    surprise = np.where(rows > 0, (hits - expected) ** 2 / (expected + 1), -1)
    marked = np.sort(np.argsort(-surprise, kind="stable")[: min(slots, np.count_nonzero(rows))])
    slot = np.full(len(rows), -1)
    slot[marked] = np.arange(len(marked))
    return kept, LevelCoding(np.log((hits + 2) / (expected + 2)).tolist(), slot.tolist(), complete)
