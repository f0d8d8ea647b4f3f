"""Keeping one tiny class, among several, from spoiling a model's training rows."""

import warnings
from dataclasses import replace
from numbers import Integral

from gpuimb.errors import InputWarning
from gpuimb.sampling.base import Sampler
from gpuimb.sampling.strategy import CLEAN, OVER, UNDER, read_ratio, resolve
from gpuimb.tables import Labels

_MIN_ROWS = 10
"""No class is cut down to fewer rows than this, nor is a smaller one cleaned."""


def spare_small_classes(sampler: Sampler, labels: Labels) -> None:
    """Set a sampler's strategy so that it applies among the other classes alone, unless the user named the classes."""
    strategy = getattr(sampler, "sampling_strategy", None)
    is_general = (isinstance(strategy, str) and strategy == "auto") or read_ratio(strategy) is not None
    large = labels.counts >= _rows_needed(sampler)
    if not is_general or large.all() or large.sum() < 2:
        return
    kind = sampler._sampling_type
    others = replace(labels, classes=labels.classes[large], counts=labels.counts[large])
    totals = {
        others.name_of(code): count + int(others.counts[code]) if kind == OVER else count
        for code, count in resolve(strategy, others, kind, None).items()
    }
    sampler.set_params(sampling_strategy=list(totals) if kind == CLEAN else totals)
    for label in labels.classes[~large].tolist():
        warnings.warn(
            InputWarning(f"Class {label!r} has too few rows to resample, and is left as it is."), stacklevel=2
        )


def _rows_needed(sampler: Sampler) -> int:
    """A class needs neighbours of its own to get new rows, and nothing to get copies."""
    if sampler._sampling_type in (UNDER, CLEAN):
        return _MIN_ROWS
    k = getattr(sampler, "k_neighbors", getattr(sampler, "n_neighbors", None))
    return int(k) + 1 if sampler._sampling_type == OVER and isinstance(k, Integral) else 0
