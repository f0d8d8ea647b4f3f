"""Errors and warnings about a user's input, which carry the parameter, column and row that they concern.

A message is a run of parts: plain text, and references to what Python and the command line call by different names.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True)
class Parameter:
    """A parameter, alone (`k_neighbors`) or with a value (`k_neighbors=3`)."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class Row:
    """A row, by its position from 0. It reads "at position 7"."""

    position: int

    def __str__(self) -> str:
        return f"at position {self.position}"


@dataclass(frozen=True)
class Technique:
    """A sampler, by the name of its class."""

    class_name: str

    def __str__(self) -> str:
        return self.class_name


@dataclass(frozen=True)
class PythonOnly:
    """Advice that only a program can follow."""

    text: str

    def __str__(self) -> str:
        return self.text


Part: TypeAlias = str | Parameter | Row | Technique | PythonOnly
_WORDING: ContextVar[Callable[[Part], str]] = ContextVar("wording", default=str)


@contextmanager
def worded_by(wording: Callable[[Part], str]) -> Iterator[None]:
    """Within the block, messages are put into words by this function of each part."""
    token = _WORDING.set(wording)
    try:
        yield
    finally:
        _WORDING.reset(token)


def subject(name: str) -> Part:
    """What a message is about, where the caller may name a parameter (`y_true`) or give words ("The target")."""
    return Parameter(name) if name.isidentifier() else name


def message(*parts: Part) -> str:
    """Put the parts of a message into words."""
    return "".join(map(_WORDING.get(), parts))


class _AboutInput(Exception):
    """`parameter` and `row` are the first that the message mentions, or None."""

    def __init__(self, *parts: Part, column: Hashable | None = None) -> None:
        super().__init__(*parts)
        self.column = column
        self.parameter = next((part.name for part in parts if isinstance(part, Parameter)), None)
        self.row = next((part.position for part in parts if isinstance(part, Row)), None)

    def __str__(self) -> str:
        return message(*self.args)


class InputError(_AboutInput, ValueError):
    """A value or a setting that cannot be used.

    Attributes
    ----------
    parameter : str or None
        The parameter at fault, or the one to change.
    column : column name or None
    row : int or None
        The position, from 0, of the first row at fault.

    Examples
    --------
    >>> import gpuimb as gi, pandas as pd
    >>> try:
    ...     gi.gower_distances(pd.DataFrame({"amount": [1.0, float("inf")]}))
    ... except gi.InputError as error:
    ...     error.column, error.row
    ('amount', 1)
    """


class InputTypeError(InputError, TypeError):
    """An `InputError` about the type of a column or a setting."""


class InputRuntimeError(InputError, RuntimeError):
    """An `InputError` that shows only once an estimator has been fitted."""


class InputWarning(_AboutInput, UserWarning):
    """Input that can be used, but is likely a mistake. It has the fields of `InputError`."""
