"""An explorer's groups of rows, and their roles: which one chooses the cutoff, and which one is reported on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.backends import Array, to_host
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation import Costs, Sweep, sweep, sweep_groups
from gpuimb.evaluation.findings import SPLITS, split_named
from gpuimb.evaluation.outcomes import ActionOutcome
from gpuimb.tables import read_labels

MAX_GROUPS = 20


@dataclass
class Groups:
    """The sweep of each group by name, with any costs and any outcome of its actions."""

    sweeps: dict[str, Sweep] = field(default_factory=dict)
    costs: dict[str, Costs] = field(default_factory=dict)
    outcomes: dict[str, ActionOutcome] = field(default_factory=dict)
    chooser: str = "all"
    """The group that cutoffs are chosen on."""
    shown: str = "all"
    """The group that the page opens on."""
    named: tuple[str, ...] = ()
    """The user's own groups, which leaves out one that was pooled from them."""


def read_groups(
    y_true: Any,
    scores: Array,
    pos_label: Any,
    weights: Any,
    costs: Costs | None,
    actions: Array | None,
    *,
    split: Any,
    choose_on: Any,
    report_on: Any,
) -> Groups:
    """The arguments are those of `explore`, with the scores and the actions read."""
    groups = Groups()

    def add(keys: Any, names: Mapping[Any, str]) -> None:
        found = sweep_groups(y_true, scores, keys, pos_label, weights, warn=False)
        acted = None if actions is None else sweep_groups(y_true, actions, keys, pos_label, weights, warn=False)
        for key, name in names.items():
            groups.sweeps[name] = found[key]
            if costs is not None:
                groups.costs[name] = found.costs_of(key, costs)
            if acted is not None:
                groups.outcomes[name] = ActionOutcome.of(acted[key], groups.costs.get(name))

    def add_all(name: str) -> None:
        groups.sweeps[name] = sweep(y_true, scores, pos_label, weights, warn=False)
        if costs is not None:
            groups.costs[name] = costs
        if actions is not None:
            groups.outcomes[name] = ActionOutcome.of(sweep(y_true, actions, pos_label, weights, warn=False), costs)

    keys = None if split is None else _read_split(split, len(scores))
    if keys is not None:
        groups.named = tuple(sorted(keys.categories, key=lambda name: [*SPLITS, None].index(split_named(name))))
        add(keys, {name: name for name in groups.named})
    roles = {split_named(name): name for name in groups.named}
    test = roles.get("test") if report_on is None else _find(report_on, "report_on", groups.named)
    others = [name for name in groups.named if name != test]
    preferred = [roles[role] for role in ("validation", "train") if roles.get(role) in others]
    usable = [name for name in preferred if groups.sweeps[name].has_both_classes]
    if choose_on is not None:
        chooser = _find(choose_on, "choose_on", groups.named)
    elif usable:
        chooser = usable[0]
    elif test is not None and len(others) == 1:
        chooser = others[0]
    else:
        leaves_test_out = test is not None and bool(others)
        chooser = f"all but {test}" if leaves_test_out else "all"
        if chooser in groups.named:
            chooser += " (pooled)"
        if leaves_test_out:
            add(np.asarray(keys == test), {False: chooser})
        else:
            add_all(chooser)
        groups.sweeps = {chooser: groups.sweeps[chooser]} | groups.sweeps
    if not groups.sweeps[chooser].has_both_classes:
        lacking = f" leaves only one class in the {chooser!r} rows, on which cutoffs are chosen. They need both."
        raise InputError(Parameter("split" if choose_on is None else "choose_on"), lacking)
    groups.chooser = chooser
    groups.shown = test or chooser
    return groups


def _find(wanted: Any, parameter: str, names: Iterable[str]) -> str:
    """The group of a name, or of another spelling of the same split."""
    if not names:
        raise InputError(Parameter(parameter), " names a group of rows, so it needs ", Parameter("split"), ".")
    for name in names:
        if (split_named(name) or name) == (split_named(wanted) or str(wanted)):
            return name
    raise InputError(Parameter(parameter, wanted), f" is not a group. The groups are {', '.join(map(repr, names))}.")


def _read_split(split: Any, n_rows: int) -> pd.Categorical:
    """Each row's group by name. Spellings of one split, such as "Train" and "train", are one group."""
    labels = read_labels(split, "split")
    if len(labels.codes) != n_rows:
        raise InputError(f"y_score has {n_rows:,} rows, but ", Parameter("split"), f" has {len(labels.codes):,}.")
    if len(labels.classes) > MAX_GROUPS:
        raise InputError(
            Parameter("split"), f" has {len(labels.classes):,} groups, and the explorer shows up to {MAX_GROUPS}."
        )
    spelled = [str(labels.name_of(code)) for code in range(len(labels.classes))]
    first = {split_named(name) or name: name for name in reversed(spelled)}
    codes, names = pd.factorize(np.array([first[split_named(name) or name] for name in spelled], dtype=object))
    return pd.Categorical.from_codes(codes[to_host(labels.codes)], names)
