"""The flags that several commands share. This imports nothing heavy, so that help prints at once."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from gpuimb.cli.numbers import as_share, read_number
from gpuimb.io.options import ReadOptions

if TYPE_CHECKING:
    from gpuimb.evaluation import Costs

MAIN, COLUMNS, SAMPLING, SPLIT, DECISION, RUNNING, READING = (
    Group(title, sort_key=place)
    for place, title in enumerate(("Main", "Columns", "Resampling", "Split", "Cutoff", "Running", "Reading the file"))
)

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Share = Annotated[float | None, Parameter(converter=as_share)]
Positive = Annotated[
    Repeated, Parameter(help="The label to detect; repeat it for several. By default, the rarer of two.")
]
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
CostMatrixFile = Annotated[
    Path | None,
    Parameter(
        group=DECISION,
        help="A table of costs for any number of classes: the true classes down its first column, and a column for "
        "each class that may be decided, or other action.",
    ),
]
Capacity = Annotated[
    int | None,
    Parameter(group=DECISION, help="The most rows of the file to flag or, with a cost of review, to review."),
]
Names = Annotated[tuple[str, ...], Parameter(show_default=False)]
Per = Annotated[
    str | None,
    Parameter(group=DECISION, help="A column whose values each have that capacity. A time counts as its day."),
]
Jobs = Annotated[int | None, Parameter(group=RUNNING, help="How many cores to use. By default, all.")]
Scheduler = Annotated[
    str | None, Parameter(group=RUNNING, help="The address of a Dask scheduler, or local to start a cluster here.")
]


def pair(text: str, flag: str, form: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign and value):
        raise ValueError(f"{flag} takes {form}, not {text!r}.")
    return name.strip(), value.strip()


@Parameter(name="*", group=READING)
@dataclass(frozen=True)
class Reading(ReadOptions):
    """Overrides for what is otherwise found from the file.

    Parameters
    ----------
    separator
        What parts the cells: one character, tab or space.
    encoding
        Such as utf-8, cp1250 or shift_jis.
    decimal
        The decimal mark.
    date_order
        The order of day, month and year in a date such as 01/02/2024.
    missing
        Another word that marks a missing value, besides blanks, ?, NA, N/A, NaN, NULL and the errors of formulas.
        Repeat it for several.
    not_missing
        One of those words that is a real value here, such as NA for Namibia.
    header_row
        The row that holds the column names, counted from 1.
    sheet
        The name of the Excel sheet. By default, the first visible one that holds the columns named.
    """

    missing: Annotated[Repeated, Parameter(allow_leading_hyphen=True)] = ()
    not_missing: Repeated = ()


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True)
class Columns:
    """The columns that are not plain predictors.

    Parameters
    ----------
    drop
        A column that models must not see. Repeat it for several.
    weight
        A column that holds each row's weight.
    """

    drop: Repeated = ()
    kind: Kinds = ()
    weight: str | None = None


@Parameter(name="*", group=DECISION)
@dataclass(frozen=True)
class Cutoff:
    """What the cutoff serves.

    Parameters
    ----------
    objective
        What the cutoff is chosen for, without costs: f1 (the default), mcc, youden, top_left or errors. Among
        more than two classes: macro_f1 (the default), balanced_accuracy, cba or accuracy.
    min_recall
        Consider only cutoffs that catch at least this share of positives: 0.9 or 90%.
    min_precision
        Consider only cutoffs at which at least this share of flagged rows is positive.
    confidence
        Meet those floors with a margin, so that they hold on new rows this often: 0.9, say.
    """

    objective: str | None = None
    min_recall: Share = None
    min_precision: Share = None
    confidence: Share = None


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
    cost_review
        The cost of a review, which always comes out right. Each row is then passed, reviewed or flagged.
    prevalence
        The share of positives where the model will be used, if it is not the file's: 0.005 or 0.5%.
    """

    cost_fp: str | None = None
    cost_fn: str | None = None
    cost_tp: str | None = None
    cost_tn: str | None = None
    cost_review: str | None = None
    prevalence: Share = None

    def costs(self, find: Callable[[str], str]) -> "Costs | None":
        """The costs, if any were given. `find` gives the true name of a column."""
        texts = {cell: getattr(self, f"cost_{cell}") for cell in ("fp", "fn", "tp", "tn", "review")}
        given = {cell: text for cell, text in texts.items() if text is not None}
        if not given and self.prevalence is None:
            return None
        if not {"fp", "fn"} <= set(given):
            raise ValueError("Costs need both --cost-fp (a false alarm) and --cost-fn (a miss).")
        from gpuimb.evaluation import Costs

        cells = {cell: read_number(text, f"--cost-{cell}") for cell, text in given.items()}
        cells |= {cell: find(cost) for cell, cost in cells.items() if isinstance(cost, str)}
        return Costs(**cells, prevalence=self.prevalence)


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
        How many neighbours to use, in every technique that counts them. For SMOTE the default is 5.
    set
        NAME=VALUE for any other parameter of a sampler, such as interpolation=box. Repeat it for several.
    """

    amount: str | None = None
    k: int | None = None
    set: Repeated = ()

    def options(self, techniques: Iterable[str]) -> dict[str, Any]:
        """The settings under the names that these samplers have for them."""
        from gpuimb.sampling import SAMPLERS

        options: dict[str, Any] = {}
        if self.amount is not None:
            # A percentage is the rare share, and not a ratio, so it goes on as text.
            is_text = "%" in self.amount or ":" in self.amount
            amount = self.amount.replace(",", ".") if is_text else read_number(self.amount, "--amount")
            options["sampling_strategy"] = amount
        if self.k is not None:
            samplers = [SAMPLERS[technique]() for technique in techniques if technique in SAMPLERS]
            known = {name for sampler in samplers for name in sampler.get_params()}
            # If no technique counts neighbours, the option is passed on to be refused.
            names = [name for name in ("k_neighbors", "n_neighbors") if name in known] or ["k_neighbors"]
            options |= dict.fromkeys(names, self.k)
        for name, text in (pair(setting, "--set", "NAME=VALUE") for setting in self.set):
            try:
                options[name] = json.loads(text.lower() if text.lower() in ("true", "false") else text)
            except json.JSONDecodeError:
                options[name] = text
        return options
