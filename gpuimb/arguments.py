"""Checks of arguments that several layers share."""

import math
from numbers import Integral, Real
from typing import Any

from gpuimb.errors import InputError, Parameter


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """Check a parameter that counts something."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(Parameter(name), f" must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def finite_number(value: Any, name: str, least: float = -math.inf) -> float:
    """Check a parameter that is a number."""
    if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value) or float(value) < least:
        limit = f", {least:g} or more" if math.isfinite(least) else ""
        raise InputError(Parameter(name), f" must be a number{limit}, not {value!r}.")
    return float(value)


def one_of(value: Any, name: str, *allowed: Any) -> Any:
    """Check a parameter that names one of a few choices."""
    if value not in allowed:
        raise InputError(Parameter(name), f" must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return value
