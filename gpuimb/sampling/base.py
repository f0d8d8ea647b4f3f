"""What every sampler shares. A method is one hook, `_plan`, from a Dataset to a Plan."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, clone
from sklearn.utils import InputTags, Tags

from gpuimb.arguments import one_of, whole_number
from gpuimb.backends import Device, select_backend, to_host
from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import thread_limit
from gpuimb.sampling.dataset import Dataset, Distance, Inputs
from gpuimb.sampling.inputs import open_inputs
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.result import Resampled
from gpuimb.sampling.strategy import CLEAN, NONE, resolve
from gpuimb.tables.table import record_feature_names

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: Class) -> Class:
    """Make a class's annotated attributes its keyword parameters, stored untouched, as scikit-learn asks."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


@dataclass
class _SamplerFacts:
    sample_indices: bool


@dataclass
class _InputTags(InputTags):
    dataframe: bool = True


@dataclass
class _SamplerTags(Tags):
    """scikit-learn's tags, with the fields that imbalanced-learn adds."""

    sampler_tags: _SamplerFacts | None = None


def _is_default(name: str, value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == Distance._field_defaults[name])


def _emptied_classes(data: Dataset, plan: Plan) -> np.ndarray:
    """Cleaning can take every row of a class, above all where rows of different classes are identical."""
    counts, removed = data.labels.counts, data.labels.codes[plan.counts == 0]
    if len(removed) < counts.min():
        return np.arange(0)
    return np.flatnonzero(to_host(data.xp.bincount(removed, minlength=len(counts))) == counts)


class Sampler(OneToOneFeatureMixin, BaseEstimator, ABC):
    """The base of all samplers, with the methods that they share.

    Attributes
    ----------
    sampling_strategy_ : dict
        By class: the rows to add, the rows to keep, or for a cleaning method the rows that it had.
    sample_indices_ : array
        Each output row's position in the input. Samplers that make new rows have `Resampled.origin` instead.
    device_ : str
        Where the work ran.

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.RandomOverSampler().fit([[1], [2], [3], [4]], [0, 0, 0, 1]).sampling_strategy_
    {1: 2}
    """

    _sampling_type: ClassVar[str] = NONE  # imbalanced-learn's ensembles read this name.
    _makes_rows: ClassVar[bool] = False
    _distributed: ClassVar[bool] = True

    @abstractmethod
    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        """Decide. `targets` is `sampling_strategy` as `strategy.resolve` reads it."""

    def resample(self, X: Any, y: Any, sample_weight: Any = None) -> Resampled:
        """Resample a table.

        Parameters
        ----------
        X : table
            NumPy, CuPy, pandas, Polars, Arrow, cuDF or Dask, with any column types and with missing values.
        y : vector
            Labels of any type, matched to the rows by position.
        sample_weight : vector, optional

        Returns
        -------
        Resampled
            With `X` and `y` in their own types, `sample_weight`, and each row's `origin`.
        """
        with thread_limit(getattr(self, "n_jobs", None)):
            inputs = self._open(X, y, sample_weight)
            plan = self.plan(inputs.data, y)
            result = Resampled(inputs, plan)
        self.device_, self.sample_weight_ = result.device, result.sample_weight
        if not self._makes_rows:
            self.sample_indices_ = plan.real
        return result

    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        """Resample a table, and return `X` and `y`. The new rows' weights, if any, are left in `sample_weight_`."""
        result = self.resample(X, y, sample_weight)
        return result.X, result.y

    def fit(self, X: Any, y: Any) -> Self:
        """Set the fitted attributes, as `resample` does."""
        self.resample(X, y)
        return self

    def plan(self, data: Dataset, y: Any = None, draws: Draws | None = None) -> Plan:
        # For the package's own use, on rows that are open already. `draws` stands in for a `random_state` of None.
        distance = self.distance_settings()
        select_backend(distance.device, None, 0)
        with thread_limit(getattr(self, "n_jobs", None)):
            return self._decide(data.measured_by(distance), y, draws)

    def _open(self, X: Any, y: Any, sample_weight: Any) -> Inputs:
        distance = self.distance_settings()
        refusal = None if self._distributed else type(self).__name__
        inputs = open_inputs(X, y, sample_weight, self.shared_column_kinds(), distance, refusal)
        record_feature_names(self, inputs.names)
        return inputs

    def distance_settings(self) -> Distance:
        return Distance(**{name: getattr(self, name) for name in Distance._fields if hasattr(self, name)})

    def shared_column_kinds(self) -> Any:
        # A table is encoded once, so a sampler and its steps share these.
        owners = [self, *(v for name, v in vars(self).items() if isinstance(v, Sampler) and not name.endswith("_"))]
        given = [kinds for owner in owners if (kinds := getattr(owner, "column_kinds", None)) is not None]
        if any(kinds != given[0] for kinds in given[1:]):
            raise ValueError(f"{type(self).__name__} and its steps were given different column_kinds. Give them once.")
        return given[0] if given else None

    def _targets(self, data: Dataset, y: Any) -> dict[int, int]:
        strategy = getattr(self, "sampling_strategy", None)
        return {} if self._sampling_type == NONE else resolve(strategy, data.labels, self._sampling_type, y)

    def _decide(self, data: Dataset, y: Any, draws: Draws | None, as_step: bool = False) -> Plan:
        if y is None and callable(getattr(self, "sampling_strategy", None)):
            y = data.labels.classes[to_host(data.labels.codes)]
        seed = getattr(self, "random_state", 0)
        targets = self._targets(data, y)
        self.sampling_strategy_ = {data.labels.name_of(code): count for code, count in targets.items()}
        plan = self._plan(data, targets, draws if draws and seed is None else Draws.seeded(seed))
        for code in _emptied_classes(data, plan) if self._sampling_type == CLEAN else ():
            message = (
                f"{type(self).__name__} removes every row of class {data.labels.name_of(code)!r}: the columns do not "
                "set it apart. Leave it out of the cleaning's sampling_strategy, or use a method that does not clean."
            )
            if code == data.rarest and as_step:  # As a step, it undoes what the sampler was asked for.
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
        for name, value in plan.fitted.items():
            setattr(self, name, value)
        return plan

    def _decide_as_stage(self, data: Dataset, draws: Draws) -> Plan:
        """Plan as a step of another sampler, whose settings hold wherever this one has the default."""
        own = {
            name: value for name, value in self.distance_settings()._asdict().items() if not _is_default(name, value)
        }
        data = data.measured_by(data.distance._replace(**own)) if own else data
        return self._decide(data, None, draws, as_step=True)

    def _choice(self, parameter: str, *allowed: Any) -> Any:
        return one_of(getattr(self, parameter), parameter, *allowed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "sampler", True
        any_table = self.distance_settings().metric == "gower"
        tags.input_tags = _InputTags(allow_nan=any_table, string=any_table)
        inherited = {field.name: getattr(tags, field.name) for field in fields(tags)}
        return _SamplerTags(**inherited, sampler_tags=_SamplerFacts(not self._makes_rows))


@parameters
class SearchingSampler(Sampler):
    """A sampler that looks for neighbours."""

    sampling_strategy: Any = "auto"
    metric: str = "gower"
    column_kinds: Any = None
    column_weights: Any = None
    missing: str = "distinct"
    device: Device = "auto"
    n_jobs: int | None = None

    def _neighbour_count(self, parameter: str, data: Dataset, code: int | None = None, itself: bool = True) -> int:
        """Read a parameter that counts neighbours, and check that a class, or the table, has rows enough."""
        k, have = whole_number(getattr(self, parameter), parameter), data.n_rows
        if code is not None:
            have = int(data.labels.counts[code])
        if k + itself > have:
            owner = "The table" if code is None else f"Class {data.labels.name_of(code)!r}"
            ways = [f"{parameter}={have - itself}"] * (have > itself) + ["RandomOverSampler"] * self._makes_rows
            raise ValueError(
                f"{owner} has {have} row{'s' * (have > 1)}, but {parameter}={k} needs {k + itself}. "
                f"Use {' or '.join(ways)}."
            )
        return k

    def _stage(self, parameter: str, default: Sampler) -> Sampler:
        """A fresh copy of a step that the user gave, or else the default. It is kept under the name `parameter_`."""
        given = getattr(self, parameter)
        if given is not None and not (isinstance(given, Sampler) and given._sampling_type == default._sampling_type):
            raise TypeError(f"{parameter} must be a gpuimb sampler such as {type(default).__name__}, not {given!r}.")
        stage = default if given is None else clone(given)
        setattr(self, f"{parameter}_", stage)
        return stage
