"""Overrides for what is otherwise found from a file. This imports nothing heavy, so that help prints at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gpuimb.errors import InputError, Parameter

# As Excel and Google Sheets write them, in English, German, French and Spanish.
_FORMULA_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!", "#NUL!"),
    *("#N/D", "#¡DIV/0!", "#¡VALOR!", "#¡REF!", "#¿NOMBRE?", "#¡NUM!", "#¡NULO!"),
)
MISSING_MARKERS = frozenset(
    ("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", *_FORMULA_ERRORS)
)
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class ReadOptions:
    """The parameters of `read_table` of the same names."""

    separator: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    header_row: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS)):
            if (given := getattr(self, name)) not in (None, *choices):
                raise InputError(Parameter(name), f" takes {' or '.join(map(repr, choices))}, not {given!r}.")

    @cached_property
    def delimiter(self) -> str | None:
        delimiter = self.separator and _SEPARATORS.get(self.separator.lower(), self.separator)
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise InputError(Parameter("separator"), f" takes one character, tab or space, not {self.separator!r}.")
        return delimiter

    @cached_property
    def missing_markers(self) -> frozenset[str]:
        return MISSING_MARKERS.union(word.strip() for word in self.missing).difference(filter(None, self.not_missing))

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The codes, such as -999, among the markers."""
        words = (word for word in self.missing if word.strip() in self.missing_markers)
        return [number for number in map(number_or_text, words) if isinstance(number, float)]

    def allows(self, convention: str | None) -> bool:
        """Whether cells may be read with this decimal mark or date order."""
        chosen = self.decimal if convention in DECIMAL_MARKS else self.date_order
        return convention is None or chosen in (None, convention)
