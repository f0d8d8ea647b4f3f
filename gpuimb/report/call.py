"""The command or Python call that a page offers to copy. Users' text is quoted here; the page adds only numbers."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpuimb.evaluation import Costs


@dataclass(frozen=True)
class Call:
    """The parts that the reader cannot change, as they are to be typed."""

    heads: Sequence[str]
    """How it starts, for each fit."""
    shell: bool = False
    """Whether it is a command, and not Python."""
    costs: Mapping[str, str] = field(default_factory=dict)
    """Those that differ by row, and that of a review."""
    is_priced: bool = False
    """Whether its start brings costs that the page cannot change, which any argument would replace."""
    by_row: str = ""
    """The argument that opens the page on each row's own action."""
    by_cutoff: str = ""
    """The argument that opens it on a cutoff instead."""

    def quote(self, text: str) -> str:
        return shlex.quote(text) if self.shell else repr(text)


def _fixed_costs(costs: Costs | None) -> dict[str, str]:
    """In Python, the costs that the page has no box for. One that differs by row is a variable."""
    prices = {} if costs is None else costs.prices
    fixed = {name: f"{name}_costs" for name, cost in prices.items() if not isinstance(cost, float)}
    if isinstance(prices.get("review"), float):
        fixed["review"] = repr(prices["review"])
    return fixed


def python_call(vectors: Mapping[str, Any], settings: Mapping[str, Any], costs: Costs | None) -> Call:
    """A call of `explore`, with the settings that are not None. Each vector is a variable of its parameter's name."""
    arguments = [f"{name}={name}" for name, vector in vectors.items() if vector is not None and name != "actions"]
    arguments += [f"{name}={value!r}" for name, value in settings.items() if value is not None]
    head = ", ".join(["gi.explore(y_true, y_score", *arguments])
    return Call([head], costs=_fixed_costs(costs), by_row="" if vectors["actions"] is None else "actions=actions")


def comparison_call(fits: Sequence[Sequence[str]], costs: Costs | None, is_by_row: bool) -> Call:
    """A call of `Comparison.explore` for each model and technique. It has any costs per row already."""
    heads = [f"comparison.explore({model!r}, {technique!r}" for model, technique in fits]
    is_priced = costs is not None and costs.per_row
    return Call(heads, costs=_fixed_costs(costs), is_priced=is_priced, by_cutoff="actions=None" if is_by_row else "")
