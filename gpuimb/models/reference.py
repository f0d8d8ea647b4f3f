"""What a model expects of later rows: the histograms of its training columns, and its results on held-out rows."""

from dataclasses import dataclass

from gpuimb.models.estimates import Estimates
from gpuimb.models.histograms import Histogram


@dataclass(frozen=True)
class Reference:
    """One population that later rows may come from."""

    histograms: list[Histogram]
    estimates: list[Estimates]
    """For the positive class, or for each of more than two."""
    score_shares: list[list[float]]
    """Likewise. Empty if no rows were held out."""
    threshold: float | None
    """The cutoff that the estimates are at."""
