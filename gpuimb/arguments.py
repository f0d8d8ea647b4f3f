"""Checks of arguments that several layers share."""

from numbers import Integral
from typing import Any

from gpuimb.errors import InputError, Parameter


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """Check a parameter that counts something."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(Parameter(name), f" must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def one_of(value: Any, name: str, *allowed: Any) -> Any:
    """Check a parameter that names one of a few choices."""
    if value not in allowed:
        raise InputError(Parameter(name), f" must be {' or '.join(map(repr, allowed))}, not {value!r}.")
    return value
