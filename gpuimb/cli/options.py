"""The flags that several commands share. This imports nothing heavy, so that help prints at once."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from gpuimb.evaluation import Costs

MAIN, COLUMNS, SAMPLING, SPLIT, DECISION, RUNNING, READING = (
    Group(title, sort_key=place)
    for place, title in enumerate(("Main", "Columns", "Resampling", "Split", "Cutoff", "Running", "Reading the file"))
)
GAPS = frozenset(("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"))
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Positive = Annotated[Repeated, Parameter(help="The label to detect; repeat it for several. By default, the rarer.")]
Kinds = Annotated[
    Repeated,
    Parameter(
        group=COLUMNS,
        help="COLUMN=KIND, where KIND is numeric, nominal, ordinal, rank, asymmetric, ignore, or the levels from "
        "low to high (size=S,M,L). Repeat it for several columns.",
    ),
]
Seed = Annotated[int, Parameter(group=RUNNING, help="The same seed gives the same result.")]
Device = Annotated[
    Literal["auto", "cpu", "gpu"], Parameter(group=RUNNING, help="auto takes a GPU where there is one, and it pays.")
]
Scheduler = Annotated[
    str | None, Parameter(group=RUNNING, help="The address of a Dask scheduler, or local to start a cluster here.")
]


def pair(text: str, flag: str, form: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign and value):
        raise ValueError(f"{flag} takes {form}, not {text!r}.")
    return name.strip(), value.strip()


def number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@Parameter(name="*", group=READING)
@dataclass(frozen=True)
class Reading:
    """Overrides for what is otherwise found from the file.

    Parameters
    ----------
    separator
        What parts the cells: one character, tab or space.
    encoding
        Such as utf-8, cp1252 or shift_jis.
    decimal
        The decimal mark.
    date_order
        The order of day, month and year in a date such as 01/02/2024.
    missing
        Another word that marks a missing value, besides blanks, ?, NA, N/A, NaN and NULL. Repeat it for several.
    not_missing
        One of those words that is a real value here, such as NA for Namibia.
    header_row
        The row that holds the column names, counted from 1.
    sheet
        The name of the Excel sheet. By default, the first that holds the columns named.
    """

    separator: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: Annotated[Repeated, Parameter(allow_leading_hyphen=True)] = ()
    not_missing: Repeated = ()
    header_row: int | None = None
    sheet: str | None = None

    @cached_property
    def delimiter(self) -> str | None:
        delimiter = self.separator and _SEPARATORS.get(self.separator.lower(), self.separator)
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"--separator takes one character, tab or space, not {self.separator!r}.")
        return delimiter

    @cached_property
    def gaps(self) -> frozenset[str]:
        return GAPS.union(word.strip() for word in self.missing).difference(filter(None, self.not_missing))

    @cached_property
    def gap_numbers(self) -> list[float]:
        """The codes, such as -999, among the words for a missing value."""
        words = (word for word in self.missing if word.strip() in self.gaps)
        return [number for number in map(number_or_text, words) if isinstance(number, float)]

    def allows(self, convention: str | None) -> bool:
        chosen = self.decimal if convention in (".", ",") else self.date_order
        return convention is None or chosen in (None, convention)


@Parameter(name="*", group=DECISION)
@dataclass(frozen=True)
class Costing:
    """What each outcome costs.

    Parameters
    ----------
    cost_fp
        The cost of a false alarm: a number, or a column that holds one for each row.
    cost_fn
        The cost of a miss: a number or a column.
    cost_tp
        The cost of a catch, if any. A gain is a negative cost.
    cost_tn
        The cost of a correct pass, if any.
    prevalence
        The share of positives where the model will be used, if it is not the file's.
    """

    cost_fp: str | None = None
    cost_fn: str | None = None
    cost_tp: str | None = None
    cost_tn: str | None = None
    prevalence: float | None = None

    def costs(self, find: Callable[[str], str]) -> "Costs | None":
        """The costs, if any were given. `find` gives the true name of a column."""
        given = {cell: text for cell in ("fp", "fn", "tp", "tn") if (text := getattr(self, f"cost_{cell}")) is not None}
        if not given and self.prevalence is None:
            return None
        if not {"fp", "fn"} <= set(given):
            raise ValueError("Costs need both --cost-fp (a false alarm) and --cost-fn (a miss).")
        from gpuimb.evaluation import Costs

        cells = {cell: number_or_text(text) for cell, text in given.items()}
        return Costs(**{c: find(v) if isinstance(v, str) else v for c, v in cells.items()}, prevalence=self.prevalence)


@Parameter(name="*", group=SAMPLING)
@dataclass(frozen=True)
class Sampling:
    """How samplers are set.

    Parameters
    ----------
    amount
        The balance to reach: rare rows per common row (0.25), the rare share (20%), or common to rare (80:20).
        By default the classes end level.
    k
        How many neighbours to use. For SMOTE the default is 5.
    set
        NAME=VALUE for any other parameter of a sampler, such as interpolation=box. Repeat it for several.
    """

    amount: str | None = None
    k: int | None = None
    set: Repeated = ()

    def options(self) -> dict[str, Any]:
        """The settings under the samplers' own names."""
        amount = None if self.amount is None else number_or_text(self.amount)
        options: dict[str, Any] = {"sampling_strategy": amount, "k_neighbors": self.k}
        options = {name: value for name, value in options.items() if value is not None}
        for name, text in (pair(setting, "--set", "NAME=VALUE") for setting in self.set):
            try:
                options[name] = json.loads(text.lower() if text.lower() in ("true", "false") else text)
            except json.JSONDecodeError:
                options[name] = text
        return options
