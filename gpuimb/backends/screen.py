"""The float32 screen that spares a search nearly all of its float64 work, and the proof that it loses no neighbour.

A value x becomes the coordinate s = float32((x - centre) * factor), and a pair of rows gets the sum of a term for each
column, with d the difference of their coordinates. Each column takes the cheapest of three forms that fits it:

    plain      abs(d), or d * d for the Euclidean metric
    capped     min(abs(d), cap): levels, whose codes lie at least a cap apart, and NaNs that count as distinct
    optional   a capped term that counts, and adds `weight` to the pair's divisor, only if the two coordinates sum to
               more than `floor`: this fails for a NaN that is skipped and for two absences of an asymmetric column

With u = 2**-24, rounding moves a coordinate by at most u * abs(s), and a row's coordinate is within abs(d) of the
query's. So a difference is off by at most 2u * abs(s of the query) + 2u * abs(d), and adding p terms in any order,
fused or not, costs a further factor of 1 + p * u. Hence, with `exact` the float64 total of `metric.py` (its square
root, and the sum's too, for the Euclidean metric):

    abs(sum - unit * exact) <= slack * unit * exact + margin

`slack` is the same for all pairs and also covers a float32 divisor. `margin` depends on the query alone, so an outlier
costs no other query anything. A row is decided in float64 whenever this bound lets it reach the k-th best so far.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuimb.backends.metric import ASYMMETRIC, NUMERIC, Metric
from gpuimb.backends.protocol import Array

ROUNDOFF = 2.0**-24
MARGIN_RATE = 4 * ROUNDOFF
"""A query's margin, as a share of the norm of its numeric coordinates."""
DISTINCT_MISSING = 2.0**60
"""The coordinate of a missing value that counts as distinct: farther than any cap from every value."""
_FARTHEST_COORDINATE = 2.0**50
_WIDEST_RANGE_EXPONENT = 30
_FACTOR_EXPONENTS = {"manhattan": 1000, "euclidean": 560}
"""Bounds on `unit` and `factor`. Past the first they may overflow. Past the second, float64 loses every square."""
_UNDERFLOW = 2.0**-55  # Its square is still a normal float32, so it covers flushed products as well as sums.
_CENTRE_SAMPLE = 31


class Forms(NamedTuple):
    """The form that each column takes for a batch of queries, and what follows from that."""

    columns: np.ndarray
    """The columns that count: plain ones up to `n_plain`, capped ones up to `n_fixed`, then optional ones."""
    n_plain: int
    n_fixed: int
    cap: np.ndarray
    """Float32, in the table's column order; infinite where there is none."""
    range_checked: np.ndarray
    """The columns in which a query must lie within the reference range, to be screened."""
    largest_size: float
    """A query is screened only if the norm of its numeric coordinates is below this."""
    lattice: bool
    """Whether a screened query is on the lattice if its numbers are whole and within the reference range."""


class Projection(NamedTuple):
    """A batch of queries as the screen sees them."""

    margin: np.ndarray
    """Float64 per query; infinite where the screen can say nothing."""
    on_lattice: np.ndarray
    """Per query: every sum is a whole number, free of rounding, so equal sums mean equal distances."""
    forms: Forms
    coordinates: np.ndarray
    """Float32, in the table's column order."""


@dataclass(frozen=True)
class Screen:
    """How values become coordinates. The arrays are on the host, with an entry per column."""

    metric: Metric
    centre: np.ndarray
    factor: np.ndarray
    weight: np.ndarray
    """The weights as shares of the largest, which for Gower is the weights times `unit`."""
    floor: np.ndarray
    missing_coordinate: float
    """The coordinate of a NaN."""
    unit: float
    slack: float

    @classmethod
    def fit(cls, metric: Metric, sample: np.ndarray) -> "Screen":
        """Centre on the middle of `sample`, a few reference rows: float32 is finest where most rows are."""
        numeric = metric.kinds == NUMERIC
        middle = np.sort(sample, axis=0)[(len(sample) - np.isnan(sample).sum(axis=0)) // 2, np.arange(len(numeric))]
        centre = np.where(numeric & ~np.isnan(middle), middle, 0.0).astype(np.float64)
        if metric.name == "gower":
            unit = 1 / metric.weights.max()
            factor = np.where(numeric, metric.weights / metric.weights.max() / metric.span, 1.0)
        else:
            stretch = np.sqrt(metric.weights) if metric.name == "euclidean" else metric.weights
            widest = ((metric.high - metric.low) * stretch).max()
            small_and_whole = metric.whole.all() and 1 <= widest < 2**_WIDEST_RANGE_EXPONENT
            most = _FACTOR_EXPONENTS[metric.name] - max(int(np.frexp(stretch.max())[1]), 0)
            unit = 1.0 if small_and_whole else 2.0 ** min(_WIDEST_RANGE_EXPONENT - int(np.frexp(widest)[1]), most)
            factor = stretch * unit
        return cls(
            metric=metric,
            centre=centre,
            factor=factor,
            weight=np.where(metric.weights > 0, np.maximum(metric.weights / metric.weights.max(), _UNDERFLOW**2), 0.0),
            floor=np.where(metric.kinds == ASYMMETRIC, 0.0, -np.inf).astype(np.float32),
            missing_coordinate=np.nan if metric.skip_missing else DISTINCT_MISSING,
            unit=float(unit),
            slack=2 * (len(numeric) + 8) * ROUNDOFF,
        )

    @staticmethod
    def sample_of(keys: Array) -> Array:
        """The keys of the rows whose values `fit` should be given."""
        return keys[:: -(-len(keys) // _CENTRE_SAMPLE)]

    @property
    def numeric(self) -> np.ndarray:
        return self.metric.kinds == NUMERIC

    @property
    def least_margin(self) -> float:
        """For underflow: float32's, and for the Euclidean metric that of the squares and products in float64."""
        margin = len(self.centre) * _UNDERFLOW
        if self.metric.name == "euclidean":
            # Each loses up to 2**-1075.
            margin += self.unit * 2.0**-537 * float(np.sqrt((self.metric.weights + 1).sum() / 2))
        return margin

    def forms(self, has_missing: np.ndarray, farthest: bool) -> Forms:
        """Choose each column's form, given the columns in which a reference row or a query has a missing value."""
        metric = self.metric
        numeric = self.numeric
        optional = (metric.kinds == ASYMMETRIC) | (has_missing & metric.skip_missing)
        bounded = ~numeric | (has_missing & (not metric.skip_missing))
        exact_codes = bool((metric.high[~numeric] < 2**24).all())
        counts = metric.weights > 0
        groups = [np.flatnonzero(counts & form) for form in (~bounded & ~optional, bounded & ~optional, optional)]
        return Forms(
            columns=np.concatenate(groups),
            n_plain=len(groups[0]),
            n_fixed=len(groups[0]) + len(groups[1]),
            cap=np.where(bounded, self.weight, np.inf).astype(np.float32),
            # From the farthest rows, a cap may hide distance beyond the range, and float32 may merge huge codes.
            range_checked=bounded & numeric & farthest,
            largest_size=0.0 if farthest and not exact_codes else _FARTHEST_COORDINATE,
            lattice=exact_codes and not optional.any() and self.steps_are_whole(),
        )

    @np.errstate(over="ignore")  # A query that lies too far away is not screened.
    def project(self, queries: np.ndarray, farthest: bool) -> Projection:
        """Turn queries into coordinates. On a GPU, the kernel `place_queries` does this."""
        metric = self.metric
        wide = queries - self.centre
        wide *= self.factor
        missing = np.isnan(wide)
        has_missing = metric.has_missing
        any_missing = missing.any()
        if any_missing:
            has_missing = has_missing | missing.any(axis=0)
            wide[missing] = 0
        forms = self.forms(has_missing, farthest)

        rounded = self.numeric.astype(np.float64)
        size = np.sqrt((wide * wide) @ rounded) if metric.name == "euclidean" else np.abs(wide) @ rounded
        margin = MARGIN_RATE * size + self.least_margin
        unscreened = ~(size < forms.largest_size)
        if forms.range_checked.any():
            beyond = (queries < metric.low) | (queries > metric.high)
            unscreened |= (beyond & forms.range_checked).any(axis=1)
        margin[unscreened] = np.inf
        wide[unscreened] = 0

        on_lattice = np.zeros(len(queries), dtype=bool)
        if forms.lattice:
            inside = (queries >= metric.low) & (queries <= metric.high)
            fits = (inside & (queries == np.floor(queries))) | missing | ~self.numeric
            on_lattice = fits.all(axis=1) & ~unscreened

        coordinates = wide.astype(np.float32)
        if any_missing:
            coordinates[missing] = self.missing_coordinate
        return Projection(margin, on_lattice, forms, coordinates)

    def may_merge(self) -> np.ndarray:
        """A mask of the columns that count, and in which two reference values may have the same coordinate."""
        metric = self.metric
        farthest_value = np.maximum(metric.high - self.centre, self.centre - metric.low)
        kept_apart = metric.whole & (farthest_value < 2**22) & (self.factor > _UNDERFLOW)
        return (metric.weights > 0) & (metric.high > metric.low) & ~kept_apart

    def steps_are_whole(self) -> bool:
        """Whether whole queries within the reference range give exact, whole sums in both precisions."""
        metric = self.metric
        counts = metric.weights > 0
        if not (metric.whole.all() and self.unit == 1 and (metric.weights[counts] == 1).all()):
            return False
        ranges = (metric.high - metric.low)[counts & (metric.kinds == NUMERIC)]
        if metric.name == "gower":
            return bool((ranges <= 1).all())
        return bool((ranges ** (2 if metric.name == "euclidean" else 1)).sum() < 2**22)
