"""An estimator as a record for the manifest, and the parts that it names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpuimb.models.predictors import Predictor
from gpuimb.persistence.estimators.arrays import dump_predictor, load_predictor


def dump_estimator(estimator: Any, prefix: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A record in the types of JSON, and parts in the folder `prefix`. What would not load again is a TypeError."""
    folder = prefix.removesuffix("/")
    if isinstance(estimator, Predictor):
        return dump_predictor(estimator, folder)
    from gpuimb.persistence.estimators.objects import dump_object

    return dump_object(estimator, folder)


def load_estimator(
    record: Mapping[str, Any], parts: Mapping[str, bytes], n_features: int | None, *, warn: bool = True
) -> Any:
    """The predictor or estimator, which will be given rows of `n_features` features, if that is known.

    A damaged record or part is a ValueError. A library that is missing, or whose version cannot load it, is an
    ImportError. Other differences in version give one warning, unless `warn` is off, as for a model's later folds.
    """
    with malformed_as_value_error():
        if record["form"] != "skops":
            return check_width(load_predictor(record, parts), n_features)
        from gpuimb.persistence.estimators.objects import load_object

        return check_width(load_object(parts[record["part"]], parts, record["libraries"], warn), n_features)


def check_width(estimator: Any, n_features: int | None) -> Any:
    """The estimator, unless it states another number of features."""
    stated = estimator.n_features if isinstance(estimator, Predictor) else getattr(estimator, "n_features_in_", None)
    if None not in (stated, n_features) and stated != n_features:
        raise ValueError(f"an estimator takes {stated} features, but would be given {n_features}")
    return estimator


@contextmanager
def malformed_as_value_error() -> Iterator[None]:
    """Zip, JSON and the libraries' readers fail in many ways."""
    try:
        yield
    except (ImportError, MemoryError, ValueError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"an estimator cannot be read: {type(error).__name__}: {error}") from error
