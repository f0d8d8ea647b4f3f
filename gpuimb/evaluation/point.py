"""What a cutoff does: its confusion matrix, every measure of it, and its cost."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import isnan
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpuimb.backends import Array, backend_of, to_host
from gpuimb.errors import InputError, Parameter, PythonOnly, Row, subject
from gpuimb.evaluation.intervals import Interval, critical_value
from gpuimb.evaluation.measures import MEASURES, Counts, Measure, Values, f_beta, find_measure, ratio
from gpuimb.evaluation.proportions import measure_interval
from gpuimb.tables import read_numbers

if TYPE_CHECKING:
    import pandas as pd

CELLS = ("tp", "fp", "tn", "fn")
_MONEY = ("cost", "saving")


@dataclass(frozen=True, eq=False, repr=False)
class Point(Counts):
    """The outcome of flagging the rows whose score reaches a threshold.

    Every measure is an attribute, by name or alias: `recall`, `ppv`, `mcc`, `f2` and so on. They are plain numbers for
    one threshold, and arrays on the scores' device for an array of thresholds.

    Attributes
    ----------
    threshold : float
        Infinite where nobody is flagged.
    tp, fp, tn, fn : int, or float with weights
    cost, cost_nobody, cost_everybody : float or None
        If costs were given: the total cost here, of flagging nobody, and of flagging everybody.

    Examples
    --------
    >>> import gpuimb as gi
    >>> point = gi.sweep([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.6, 0.8]).at(0.5)
    >>> point
    Point(threshold=0.5, tp=1, fp=1, tn=2, fn=1, recall=0.5, precision=0.5)
    >>> point.accuracy, round(point.interval("accuracy").low, 3)
    (0.6, 0.231)
    """

    threshold: Values
    strict: bool = False
    squares: Counts | None = None
    cost: Values = None
    cost_nobody: float | None = None
    cost_everybody: float | None = None
    known_prevalence: bool = False

    @property
    def _single(self) -> bool:
        return getattr(self.tp, "ndim", 0) == 0

    def _plain(self, values: Values) -> Values:
        return np.asarray(values).item() if self._single else values

    def measure(self, name: str | Measure) -> Values:
        """A measure, a cell, "cost" or "saving", by name."""
        if name in CELLS:
            return getattr(self, name)
        if name in _MONEY:
            if self.cost is None:
                raise InputError(f"There is no {name} without costs.", PythonOnly(" Pass costs=Costs(fp=..., fn=...)."))
            return getattr(self, name)
        return self._plain(find_measure(name)(self))

    def __getattr__(self, name: str) -> Values:
        try:
            measure = find_measure(name)
        except ValueError as error:
            raise AttributeError(str(error)) from None
        return self.measure(measure)

    def __dir__(self) -> list[str]:
        aliases = [alias for measure in MEASURES.values() for alias in measure.aliases if alias.isidentifier()]
        return [*super().__dir__(), *MEASURES, *aliases]

    def f_beta(self, beta: float) -> Values:
        """The F-measure that counts recall `beta` times as much as precision."""
        return self.measure(f_beta(beta))

    def interval(self, name: str | Measure, alpha: float = 0.05) -> Interval:
        """A confidence interval: Wilson's for a proportion, the log method for a likelihood ratio."""
        return self.interval_at(find_measure(name), critical_value(alpha))

    def interval_at(self, measure: Measure, z: float) -> Interval:
        """`interval`, for a critical value in place of a level."""
        return Interval(*map(self._plain, measure_interval(measure, self, self.squares, z, self.known_prevalence)))

    @property
    def saving(self) -> Values:
        """What this cutoff saves over the cheaper of flagging nobody and flagging everybody; None without costs."""
        if self.cost_nobody is None or self.cost_everybody is None:
            return None
        return min(self.cost_nobody, self.cost_everybody) - self.cost

    def confusion_matrix(self, normalize: Literal["true", "pred", "all"] | None = None) -> np.ndarray:
        """[[tn, fp], [fn, tp]] on the host, as counts or as shares of each row, each column or the whole."""
        matrix = np.array([[to_host(self.tn), to_host(self.fp)], [to_host(self.fn), to_host(self.tp)]])
        return as_rates(np.moveaxis(matrix, (0, 1), (-2, -1)), normalize)

    def at_prevalence(self, prevalence: float) -> "Point":
        """The same cutoff in a population of the same size with another share of positives, without its costs."""
        up, down = class_factors(self, prevalence)
        counts = vars(_scaled(self, up, down))
        squares = _scaled(self.squares or self, up**2, down**2)
        return Point(**counts, threshold=self.threshold, strict=self.strict, squares=squares, known_prevalence=True)

    def flag(self, y_score: Any) -> Array:
        """Apply this cutoff to scores, giving a boolean array on their device."""
        if not self._single:
            raise ValueError("flag needs one threshold. Pick one with point[i].")
        if isnan(self.threshold):
            raise ValueError("This point has no threshold, because the rows that it was chosen on lack a class.")
        scores = read_numbers(y_score, "y_score").astype(np.float64, copy=False)
        require_finite(scores, "y_score")
        return scores > self.threshold if self.strict else scores >= self.threshold

    def __getitem__(self, index: Any) -> "Point":
        """One of an array of points, or some of them."""

        def pick(values: Values) -> Values:
            picked = None if values is None else values[index]
            return picked if picked is None or picked.ndim else picked.item()

        squares = self.squares and replace(self.squares, tp=pick(self.squares.tp), fp=pick(self.squares.fp))
        picked = {name: pick(getattr(self, name)) for name in ("threshold", "tp", "fp", "cost")}
        return replace(self, squares=squares, **picked)

    def to_dict(self, measures: Iterable[str] | str | None = None, alpha: float | None = None) -> dict[str, Values]:
        """The threshold and the named measures (default: the cells and all), as numbers or host arrays.

        With `alpha`, a measure that has an interval is followed by `<name>_low` and `<name>_high`.
        """
        if measures is None:
            measures = (*CELLS, *MEASURES, *(() if self.cost is None else _MONEY))
        columns = {"threshold": self.threshold}
        for name in [measures] if isinstance(measures, str) else measures:
            columns[name] = self.measure(name)
            if alpha is not None and name not in CELLS + _MONEY and find_measure(name).has_interval:
                columns[f"{name}_low"], columns[f"{name}_high"] = self.interval(name, alpha)
        return columns if self._single else {name: to_host(values) for name, values in columns.items()}

    def to_frame(self, measures: Iterable[str] | str | None = None, alpha: float | None = None) -> "pd.DataFrame":
        """`to_dict` as a pandas table with a row per threshold."""
        import pandas as pd

        return pd.DataFrame(self.to_dict(measures, alpha), index=[0] if self._single else None, copy=False)

    def __repr__(self) -> str:
        if not self._single:
            return f"<Point at each of {len(self.threshold):,} thresholds>"
        shown = {name: f"{self.measure(name):.10g}" for name in CELLS}
        shown |= {name: f"{self.measure(name):.4g}" for name in ("recall", "precision")}
        shown |= {} if self.cost is None else {"cost": f"{self.cost:.10g}"}
        return f"Point(threshold={self.threshold!r}, {', '.join(f'{name}={text}' for name, text in shown.items())})"


def _scaled(counts: Counts, up: float, down: float) -> Counts:
    return Counts(counts.tp * up, counts.fp * down, counts.positives * up, counts.negatives * down)


def counts_in_use(counts: Counts, prevalence: float | None) -> Counts:
    """The counts at the prevalence in use, if one is given."""
    return counts if prevalence is None else _scaled(counts, *class_factors(counts, prevalence))


def class_factors(counts: Counts, prevalence: float) -> tuple[float, float]:
    """The weights for positives and negatives that turn the sample's prevalence into another."""
    check_prevalence(prevalence)
    return ratio(prevalence * counts.total, counts.positives), ratio((1 - prevalence) * counts.total, counts.negatives)


def check_prevalence(prevalence: float) -> None:
    if not 0 < prevalence < 1:
        raise InputError(Parameter("prevalence"), f" is a share between 0 and 1, such as 0.02, not {prevalence!r}.")


def as_rates(matrix: np.ndarray, normalize: str | None) -> np.ndarray:
    """A confusion matrix as it is, or as shares of each true class, each predicted class, or all rows."""
    axes: dict[str, Any] = {"true": -1, "pred": -2, "all": (-2, -1)}
    if normalize is None:
        return matrix
    if normalize not in axes:
        raise ValueError(f"normalize must be None, 'true', 'pred' or 'all', not {normalize!r}.")
    return ratio(matrix, np.sum(matrix, axis=axes[normalize], keepdims=True))


def require_finite(values: Array, name: str) -> None:
    """Raise if any value is missing or infinite."""
    xp = backend_of(values).xp
    if not bool(xp.isfinite(values).all()):
        missing = xp.isnan(values)
        bad, what = (missing, "missing (NaN)") if bool(missing.any()) else (xp.isinf(values), "infinite")
        raise InputError(
            subject(name),
            f" is {what} in {int(bad.sum()):,} of {len(values):,} rows, first ",
            Row(int(bad.argmax())),
            ". Drop those rows or give them a finite value.",
        )
