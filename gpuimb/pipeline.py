"""scikit-learn's pipeline, with steps that resample the rows while it is fitted."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from sklearn import get_config, pipeline
from sklearn.base import clone
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_memory

from gpuimb.backends import Array
from gpuimb.errors import InputError, InputTypeError, Parameter, Technique
from gpuimb.models.estimators import last_step, takes_weights
from gpuimb.sampling.base import Sampler
from gpuimb.tables import open_vector

__all__ = ["Pipeline", "make_pipeline"]

_PER_ROW = ("sample_weight", "groups", "init_score", "base_margin")
"""The arguments of `fit` that hold a value for each training row."""
_DEFAULT_TRANSFORM_INPUT = pipeline.Pipeline([]).transform_input
"""None, or from scikit-learn 1.10 ("X_val",)."""


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample") and not isinstance(step, pipeline.Pipeline)


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _is_per_row(argument: str) -> bool:
    return argument.rpartition("__")[2] in _PER_ROW


def _take(values: Any, rows: Array) -> Any:
    return open_vector(values, "A value for each row").take(rows)


@dataclass
class _TrainingRows:
    """The rows on their way through the steps."""

    X: Any
    y: Any
    weights: Any
    """The model's: the user's, times any that a sampler gave."""
    needs_sources: bool
    sources: Array | None = None
    """Each row's position in the input, once a sampler has run, if a later step has other values for each row."""

    def aligned(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A step's arguments, with the values for each input row moved to the rows as they now are."""
        return {
            name: _take(value, self.sources)
            if self.sources is not None and value is not None and _is_per_row(name)
            else value
            for name, value in arguments.items()
        }


def _fit_transform(transformer: Any, X: Any, y: Any, arguments: Mapping[str, Any]) -> tuple[Any, Any]:
    if hasattr(transformer, "fit_transform"):
        return transformer, transformer.fit_transform(X, y, **arguments.get("fit_transform", {}))
    transformer.fit(X, y, **arguments.get("fit", {}))
    return transformer, transformer.transform(X, **arguments.get("transform", {}))


def _resample(sampler: Any, rows: _TrainingRows, arguments: Mapping[str, Any]) -> tuple[Any, _TrainingRows]:
    sources = None
    if isinstance(sampler, Sampler):
        arguments = dict(arguments) if rows.weights is None else {"sample_weight": rows.weights, **arguments}
        if rows.needs_sources:
            result = sampler.resample(rows.X, rows.y, **arguments)
            X, y = result.X, result.y
            sources = result.origin["source"].to_numpy()
        else:
            X, y = sampler.fit_resample(rows.X, rows.y, **arguments)
        weights = getattr(sampler, "sample_weight_", None)
    else:
        X, y = sampler.fit_resample(rows.X, rows.y, **arguments)
        sources = getattr(sampler, "sample_indices_", None)
        weights = None if sources is None or rows.weights is None else _take(rows.weights, sources)
    if (rows.weights is not None and weights is None) or (rows.needs_sources and sources is None):
        raise InputTypeError(
            Technique(type(sampler).__name__), " does not tell which row each of its rows came from, so ",
            Parameter("sample_weight"), " and other values for each row cannot follow them. Use another sampler.",
        )  # fmt: skip
    if rows.needs_sources and rows.sources is not None:
        sources = _take(rows.sources, sources)
    return sampler, _TrainingRows(X, y, weights, rows.needs_sources, sources if rows.needs_sources else None)


class Pipeline(pipeline.Pipeline):
    """A chain of transformers and samplers, and then a model. The samplers act only while it is fitted.

    The model's sample weights follow their rows through each sampler, and the weights of a `Weighting` step reach the
    model. All else is as in scikit-learn's `Pipeline`.

    Parameters
    ----------
    steps : list of (name, step)
        A step is a transformer, a sampler of any library, or "passthrough". The last may be any estimator.
    transform_input : list of str, optional
        With metadata routing: arguments of `fit`, such as "X_val", that go through the transformers before their step.
    memory : str or joblib.Memory, optional
        Where to cache the fitted transformers and samplers, which are then copies of those that were given.
    verbose : bool, default False
        Print the time that each step takes.

    Attributes
    ----------
    sample_weight_ : array or None
        After `fit_resample`, the weights of the rows that it returned.

    Examples
    --------
    >>> import gpuimb as gi
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[1], [2], [3], [4], [5]], [0, 0, 0, 0, 1]
    >>> gi.Pipeline([("weights", gi.Weighting()), ("model", DummyClassifier())]).fit(X, y).predict_proba([[3]])
    array([[0.5, 0.5]])
    """

    _fitted_steps: tuple[Any, ...] = ()
    """Those that the last fit left. A step that learns nothing has no attribute to show it."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step in turn. `params` are as in scikit-learn; beside a sampler, `sample_weight` is the model's."""
        if not self._has_sampler():
            return self._noting_fit(super().fit(X, y, **params))
        self._fit_steps("fit", X, y, params)
        return self

    @available_if(lambda self: hasattr(super(), "fit_transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the training rows, resampled and transformed. `transform` alone resamples nothing."""
        if not self._has_sampler():
            return self._noting_fit(super().fit_transform(X, y, **params))
        return self._fit_steps("fit_transform", X, y, params).X

    @available_if(lambda self: hasattr(super(), "fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's `fit_predict` of the resampled rows."""
        if not self._has_sampler():
            return self._noting_fit(super().fit_predict(X, y, **params))
        return self._fit_steps("fit_predict", X, y, params).y

    def _ends_in_rows(self) -> bool:
        last = self.steps[-1][1]
        return _is_passthrough(last) or _is_sampler(last)

    @available_if(_ends_in_rows)
    def fit_resample(self, X: Any, y: Any = None, **params: Any) -> tuple[Any, Any]:
        """Fit a pipeline that has no model, and return `X` and `y`. Their weights are left in `sample_weight_`."""
        rows = self._fit_steps("fit_resample", X, y, params)
        self.sample_weight_ = rows.weights
        return rows.X, rows.y

    @available_if(lambda self: self._ends_in_rows() or hasattr(self.steps[-1][1], "transform"))
    def transform(self, X: Any, **params: Any) -> Any:
        """Apply the transformers, and none of the samplers."""
        steps = [(name, "passthrough" if _is_sampler(step) else step) for name, step in self.steps]
        transformers = Pipeline(steps)
        transformers._fitted_steps = self._fitted_steps
        return super(Pipeline, transformers).transform(X, **params)

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        if isinstance(index, slice):
            part._fitted_steps = tuple(step for _, step in part.steps if self._has_fitted(step))
        return part

    def __sklearn_is_fitted__(self) -> bool:
        if self._fitted_steps and all(self._has_fitted(step) for _, _, step in self._iter()):
            return True
        return super().__sklearn_is_fitted__()

    def _has_fitted(self, step: Any) -> bool:
        return any(step is fitted for fitted in self._fitted_steps)

    def _noting_fit(self, result: Any) -> Any:
        self._fitted_steps = tuple(step for _, step in self.steps)
        return result

    def get_metadata_routing(self) -> MetadataRouter:
        """A sampler gets what it requests for `fit`, or for `fit_resample` if its library lets it ask."""
        router = super().get_metadata_routing()
        for name, step in self.steps[:-1]:
            if _is_sampler(step):
                asks_apart = hasattr(step, "set_fit_resample_request") and not isinstance(step, Sampler)
                mapping = MethodMapping()
                for caller in ("fit", "fit_transform", "fit_predict"):
                    mapping.add(caller=caller, callee="fit_resample" if asks_apart else "fit")
                router.add(method_mapping=mapping, **{name: step})
        return router

    def _has_sampler(self) -> bool:
        steps = self.steps if isinstance(self.steps, list | tuple) else ()
        return any(_is_sampler(step) for _, step in steps)

    def _iter(self, with_final: bool = True, filter_passthrough: bool = True) -> Iterator[tuple[int, str, Any]]:
        """Every method that scikit-learn applies to new rows takes its steps from here."""
        return (entry for entry in super()._iter(with_final, filter_passthrough) if not _is_sampler(entry[2]))

    def _validate_steps(self) -> None:
        for name, step in self.steps[:-1]:
            if isinstance(step, pipeline.Pipeline) and any(_is_sampler(inner) for _, inner in step.steps):
                raise TypeError(f"Step {name!r} is a pipeline with a sampler. Put its steps in the outer pipeline.")
            if not _is_passthrough(step) and _is_sampler(step) == hasattr(step, "transform"):
                raise TypeError(
                    "Each step but the last must be 'passthrough', or implement fit and transform or fit_resample, "
                    f"and not both. Step {name!r} is {step!r}."
                )
        others = [(name, "passthrough" if _is_sampler(step) else step) for name, step in self.steps]
        pipeline.Pipeline(others)._validate_steps()

    def _fit_steps(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> _TrainingRows:
        """Fit every step, and return the rows as the last one's `method` leaves them."""
        self._validate_params()
        self.steps: list[tuple[str, Any]] = list(self.steps)
        self._validate_steps()
        arguments, weights = self._route(method, params)
        needs_sources = any(_is_per_row(name) for step in arguments for by_name in step.values() for name in by_name)
        rows = _TrainingRows(X, y, weights, needs_sources)
        for position, (_, step) in enumerate(self.steps):
            transformed = self._get_metadata_for_step(
                step_idx=position, step_params=arguments[position], all_params=params
            )
            aligned = {callee: rows.aligned(by_name) for callee, by_name in transformed.items()}
            with self._timed(position):
                if _is_passthrough(step):
                    continue
                if position < len(self.steps) - 1 or _is_sampler(step):
                    rows = self._fit_step(position, rows, aligned)
                else:
                    _fit_model(step, method, rows, aligned)
        return self._noting_fit(rows)

    def _route(self, method: str, params: dict[str, Any]) -> tuple[list[dict[str, dict[str, Any]]], Any]:
        """Each step's arguments by its method, and apart from them the model's sample weights."""
        params = dict(params)
        routes = get_config()["enable_metadata_routing"]
        if self.transform_input and self.transform_input != _DEFAULT_TRANSFORM_INPUT and not routes:
            raise ValueError(
                "The `transform_input` parameter can only be set if metadata routing is enabled. "
                "Use sklearn.set_config(enable_metadata_routing=True)."
            )
        weights = None if routes and not self._ends_in_rows() else params.pop("sample_weight", None)
        routed = self._check_method_params(method="fit" if method == "fit_resample" else method, props=params)
        arguments = [
            {callee: dict(by_name) for callee, by_name in routed.get(name, {}).items()} for name, _ in self.steps
        ]
        weights_name = f"{last_step(self.steps[-1][1])[0]}sample_weight"
        given = [by_name.pop(weights_name) for by_name in arguments[-1].values() if weights_name in by_name]
        if given and weights is not None:
            raise InputError(Parameter("sample_weight"), " was given twice: alone, and with the last step's name.")
        return arguments, given[0] if given else weights

    def _fit_step(self, position: int, rows: _TrainingRows, arguments: dict[str, dict[str, Any]]) -> _TrainingRows:
        name, step = self.steps[position]
        memory = check_memory(self.memory)
        if getattr(memory, "location", True) is not None:
            step = clone(step)
        if _is_sampler(step):
            step, rows = memory.cache(_resample)(step, rows, arguments.get("fit_resample") or arguments.get("fit", {}))
        else:
            step, rows.X = memory.cache(_fit_transform)(step, rows.X, rows.y, arguments)
        self.steps[position] = name, step
        return rows

    @contextmanager
    def _timed(self, position: int) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self.verbose:
            step = f"(step {position + 1} of {len(self.steps)}) Processing {self.steps[position][0]}"
            print(f"[Pipeline] {step}, total={time.perf_counter() - start:6.1f}s")


def _fit_model(model: Any, method: str, rows: _TrainingRows, arguments: dict[str, dict[str, Any]]) -> None:
    """Fit the last step. What `method` returns takes the place of the rows' `X`, or for predictions of their `y`."""
    callee = method if hasattr(model, method) else "fit"
    own = arguments.setdefault(callee, {})
    if rows.weights is not None:
        prefix, inner = last_step(model)
        if not takes_weights(inner):
            raise InputTypeError(
                f"{type(inner).__name__} takes no ", Parameter("sample_weight"), ", so the weights would be lost. ",
                "Use a model that does, or resample with ", Technique("RandomOverSampler"), " and give no weights.",
            )  # fmt: skip
        own[f"{prefix}sample_weight"] = rows.weights
    if method == "fit_transform":
        rows.X = _fit_transform(model, rows.X, rows.y, arguments)[1]
    elif method == "fit_predict":
        rows.y = model.fit_predict(rows.X, rows.y, **own)
    else:
        model.fit(rows.X, rows.y, **own)


def make_pipeline(
    *steps: Any, memory: Any = None, transform_input: list[str] | None = None, verbose: bool = False
) -> Pipeline:
    """A `Pipeline` whose steps are named after their classes, in lower case.

    Examples
    --------
    >>> import gpuimb as gi
    >>> from sklearn.linear_model import LogisticRegression
    >>> list(gi.make_pipeline(gi.SMOTE(), LogisticRegression()).named_steps)
    ['smote', 'logisticregression']
    """
    named = pipeline.make_pipeline(*steps).steps
    transformed = _DEFAULT_TRANSFORM_INPUT if transform_input is None else transform_input
    return Pipeline(named, memory=memory, transform_input=transformed, verbose=verbose)
