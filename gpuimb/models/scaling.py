"""Standard scores that no outlier, placeholder or heavy tail can flatten."""

from dataclasses import dataclass, field

import numpy as np

from gpuimb.backends import Array, backend_of

_TAIL = 0.005
"""The share at each end that is winsorised for the mean and the deviation."""
_SOFT_LIMIT = 5.0
_GAP = 3.0
"""Values lie apart from the rest if the gap before them is this many times the span of the rest."""
_PLACEHOLDER_ROWS = 5
_MAX_PLACEHOLDERS = 4
_FLATTENED = 400
"""A deviation this many times the span of an eighth of the distinct values leaves too little to tell them apart."""
_NORMAL_SCORES = np.linspace(-4, 4, 65)


def soft_clip_in_place(values: Array, limit: float) -> None:
    """Bring a vector's values that lie beyond the limit onto a log scale, in the same order."""
    xp = backend_of(values).xp
    far = (abs(values) > limit).nonzero()[0]
    if len(far):
        found = values[far]
        values[far] = xp.copysign(limit + xp.log1p(xp.minimum(abs(found) - limit, 1e300)), found)


@dataclass(frozen=True)
class Scaling:
    """How one numeric column becomes a standard score. The map rises strictly, so a tree loses nothing by it."""

    centre: float
    scale: float
    has_missing: bool = False
    placeholders: list[float] = field(default_factory=list)
    """Values such as 999999999 that repeat far from all others."""
    quantiles: list[float] = field(default_factory=list)
    normal_scores: list[float] = field(default_factory=list)
    """For a column that spans many orders of magnitude, a quantile transform through these points comes first."""
    limits: list[float] = field(default_factory=list)
    """For times, the training range, beyond which they count as its nearest end. Later dates are sure to come."""

    def normalise(self, values: Array) -> Array:
        """Apply the quantile transform, which goes on in a straight line past its ends."""
        backend = backend_of(values)
        xp = backend.xp
        low, high = self.quantiles[0], self.quantiles[-1]
        inner = xp.clip(xp.nan_to_num(values), low, high)
        points = (backend.asarray(side, np.float64) for side in (self.quantiles, self.normal_scores))
        return xp.interp(inner, *points) + (values - inner) / (high - low)


def fit_scalings(sample: np.ndarray, weights: np.ndarray, has_missing: np.ndarray, spans: np.ndarray) -> list[Scaling]:
    """Learn each column of a sample of the training rows. `spans` serve for those that are constant in it."""
    columns = zip(np.ascontiguousarray(sample.T, np.float64), has_missing.tolist(), spans.tolist(), strict=True)
    return [_fit(values, weights, missing, span) for values, missing, span in columns]


def _fit(values: np.ndarray, weights: np.ndarray, has_missing: bool, span: float) -> Scaling:
    from scipy.special import ndtr

    usable = np.flatnonzero(~np.isnan(values) & (weights > 0))
    usable = usable[np.argsort(values[usable])]
    values, weights = values[usable], weights[usable]
    if not len(values):
        return Scaling(0.0, span if span > 0 else 1.0, has_missing)
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    distinct, counts = values[starts], np.diff(starts, append=len(values))
    weights = np.add.reduceat(weights, starts)
    core = core_of(distinct)
    counts[core] = 0
    repeated = np.argsort(-counts, kind="stable")[:_MAX_PLACEHOLDERS] if counts.any() else starts[:0]
    placeholders = distinct[repeated[counts[repeated] >= _PLACEHOLDER_ROWS]].tolist()
    distinct, weights = distinct[core], weights[core]
    centre, scale = _winsorised_moments(distinct, weights)
    if not _is_flattened(distinct, scale):
        return Scaling(centre, scale or float(np.ptp(distinct)) or span or 1.0, has_missing, placeholders)
    ranks, first = np.unique(np.rint(ndtr(_NORMAL_SCORES) * (len(distinct) - 1)).astype(int), return_index=True)
    ranks[[0, -1]] = 0, len(distinct) - 1
    quantiles = distinct[ranks]
    scores = (_NORMAL_SCORES[first] + _NORMAL_SCORES[np.r_[first[1:], len(_NORMAL_SCORES)] - 1]) / 2
    centre, scale = _winsorised_moments(np.interp(distinct, quantiles, scores), weights)
    return Scaling(centre, scale or 1.0, has_missing, placeholders, quantiles.tolist(), scores.tolist())


def core_of(distinct: np.ndarray) -> slice:
    """The run of distinct values that holds the middle ones, and has no wide gap on either side of those."""
    n = len(distinct)
    gaps = np.diff(distinct)
    if n < 3:
        return slice(0, n)
    low = int(gaps.argmin()) if n < 6 else (n + 2) // 4
    high = low + 1 if n < 6 else n - 1 - low
    # A handful of values, such as 0, 1 and 5, says little about what gap to expect.
    factor = _GAP * max(1, 6 / (high - low + 1))
    above = np.flatnonzero(gaps[high:] > factor * (distinct[high:-1] - distinct[low]))
    below = np.flatnonzero(gaps[:low] > factor * (distinct[high] - distinct[1 : low + 1]))
    return slice(below[-1] + 1 if len(below) else 0, high + above[0] + 1 if len(above) else n)


def _winsorised_moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    shares = weights / weights.sum()
    low, high = values[np.searchsorted(np.cumsum(shares), [_TAIL, 1 - _TAIL])]
    above = np.clip(values, low, high) - low
    mean = (shares * above).sum()
    return float(low + mean), float(np.sqrt((shares * (above - mean) ** 2).sum()))


def _is_flattened(distinct: np.ndarray, scale: float) -> bool:
    octiles = distinct[np.unique(np.linspace(0, len(distinct) - 1, 9).astype(int))]
    return len(octiles) > 2 and scale > _FLATTENED * np.diff(octiles).min()


def standardise(values: Array, scalings: list[Scaling]) -> Array:
    """The float64 scores of a matrix, with NaN where a value is missing. Each column of the result is contiguous."""
    backend = backend_of(values)
    columns = values.T.astype(np.float64, order="C")
    for j, scaling in enumerate(scalings):
        if scaling.limits:
            columns[j] = columns[j].clip(*scaling.limits)
        if scaling.quantiles:
            columns[j] = scaling.normalise(columns[j])
    columns -= backend.asarray([scaling.centre for scaling in scalings], np.float64)[:, None]
    columns /= backend.asarray([scaling.scale for scaling in scalings], np.float64)[:, None]
    soft_clip_in_place(columns.ravel(), _SOFT_LIMIT)
    return columns.T
