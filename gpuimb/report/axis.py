"""The axis that scores are drawn on, with its round numbers and its histogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import median

import numpy as np

from gpuimb.evaluation import Sweep
from gpuimb.report.packing import Columns

BINS = 40


@dataclass(frozen=True)
class ScoreAxis:
    """From `first` to `last` steps of 10 ** `exponent`."""

    first: int
    last: int
    exponent: int
    root: bool = False
    """Drawn on a square-root scale, because most scores crowd near 0, as probabilities of a rare event do."""
    negated: bool = False
    """The scores are the user's with the sign turned, so they are labelled with it turned back."""

    @classmethod
    def covering(cls, sweeps: Sequence[Sweep]) -> "ScoreAxis":
        sweeps = [sweep for sweep in sweeps if sweep.positives + sweep.negatives]
        lows, highs = zip(*(sweep.score_range for sweep in sweeps), strict=True)
        low, high = min(lows), max(highs)
        if 0 <= low <= high / 4 or low == high > 0:
            low = 0
        if low == 0 and (0.4 < high <= 1 or high == 0):
            high = 1
        exponent = max(floor(log10((high / 2 - low / 2) or abs(low) or 1) - 1.25), -300)
        step = 10.0**exponent
        first, last = floor(low / step / 5) * 5, ceil(high / step / 5 - 1e-9) * 5
        crowded = first == 0 and median(sweep.at(high / 10).share_flagged for sweep in sweeps) < 0.3
        return cls(first, max(last, first + 5), exponent, crowded)

    def _number(self, steps: int, finer: int = 0) -> float:
        return float(f"{steps}e{self.exponent - finer}")  # Parsed, since 3 * 0.1 is not 0.3.

    @property
    def domain(self) -> tuple[float, float]:
        return self._number(self.first), self._number(self.last)

    @property
    def below(self) -> float:
        """A round number under every score."""
        return self._number(self.first - 1)

    @property
    def grid(self) -> list[float]:
        """About a hundred round numbers."""
        stride = 1 if self.last - self.first <= 150 else 2
        coarse = [self._number(steps) for steps in range(self.first + self.first % stride, self.last + 1, stride)]
        return coarse + [self._number(steps, finer=1) for steps in range(1, 10) if self.root]

    @property
    def ticks(self) -> list[float]:
        """Round numbers that fall about evenly on the square-root scale."""
        return [self._number(steps) for steps in (0, 1, 5, 20, 50, 100, 200, 300) if steps <= self.last]

    def histogram(self, sweep: Sweep) -> Columns:
        """For bins that are drawn equally wide: the rows of each class from `low` up to `high`."""
        low, high = self.domain
        along = np.linspace(0, 1, BINS + 1) ** (2 if self.root else 1)
        edges = (low * (1 - along) + high * along).round(5 - self.exponent)
        above = sweep.at(np.concatenate([[-np.inf], edges[1:-1], [np.inf]])).to_dict(["tp", "fp"])
        positives, negatives = (-np.diff(above[name]) for name in ("tp", "fp"))
        return {"low": edges[:-1], "high": edges[1:], "positives": positives, "negatives": negatives}
