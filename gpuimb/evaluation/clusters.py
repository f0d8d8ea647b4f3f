"""Rows that come in groups, such as one customer's, and so tell less than as many independent rows would."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Backend, backend_of
from gpuimb.backends.counting import bincount
from gpuimb.errors import InputError, Parameter, Row
from gpuimb.evaluation.intervals import critical_value, student_value
from gpuimb.tables import open_vector


def read_groups(groups: Any, backend: Backend, n_rows: int) -> Array:
    """A code from 0 up for each row's group."""
    table = open_vector(groups, "groups").table
    if table.n_rows != n_rows:
        raise InputError(f"y_true has {n_rows:,} rows, but ", Parameter("groups"), f" has {table.n_rows:,}.")
    codes = backend.asarray(table.factors(0)[0]).astype(np.int64)
    if int(codes.min()) < 0:
        first = Row(int(codes.argmin()))
        raise InputError(Parameter("groups"), " has a missing value ", first, ". Each row needs a group.")
    return codes


def kish_size(weights: Array) -> float:
    """Kish's effective number of terms: all of them if they are equal, and 0 if they are all 0."""
    largest = float(weights.max()) if len(weights) else 0.0
    if not largest:
        return 0.0
    scaled = weights / largest
    return float(scaled.sum()) ** 2 / float((scaled**2).sum())


class ClassSize(NamedTuple):
    """The effective numbers of rows and of groups in one class."""

    rows: float
    groups: float

    @classmethod
    def of(cls, groups: Array, weights: Array | None) -> "ClassSize":
        if not len(groups):
            return cls(0.0, 0.0)
        rows = len(groups) if weights is None else kish_size(weights)
        return cls(rows, kish_size(bincount(groups, weights)))


class Design(NamedTuple):
    """How far an estimate is from resting on independent rows."""

    effect: float
    """The design effect: its variance, over what that would be with independent rows."""
    groups: float
    """The effective number of groups in the class that has fewer."""

    def critical_value(self, alpha: float) -> float:
        """What stands for z in a formula for independent rows. One group gives NaN."""
        return float(student_value(critical_value(alpha), self.groups)) * sqrt(self.effect)


def estimate_design(influence: Array, groups: Array, size: ClassSize) -> Design:
    """The design of an estimate, from each row's influence on it: its term in the linearised estimate.

    The sandwich estimate of the design effect is poor when a few groups carry the variance, and undefined when none
    does. So it is shrunk, with the weight of one group, towards the effect of groups whose rows are all alike.
    """
    if size.groups < 1 + 1e-9:
        return Design(1.0, size.groups)
    xp = backend_of(groups).xp
    alike = max(size.rows / size.groups, 1.0)
    squares = xp.bincount(groups, influence**2)
    carriers = kish_size(squares)
    if not carriers > 0:
        return Design(alike, size.groups)
    sandwich = float((xp.bincount(groups, influence) ** 2).sum()) / float(squares.sum())
    sandwich *= (1 - 1 / size.rows) / (1 - 1 / size.groups)
    trust = carriers / (carriers + 1)
    return Design(max(sandwich, 1.0) ** trust * alike ** (1 - trust), size.groups)
