"""The rows that a split must keep together, so that nothing leaks: a group's, a customer's, and a row's copies."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from gpuimb.backends import to_host
from gpuimb.comparison.columns import Predictors
from gpuimb.comparison.screening import labels_cluster
from gpuimb.errors import Parameter, message
from gpuimb.models.groups import find_copies, join_groups, read_groups, renumber
from gpuimb.models.splits import TEST, SplitScheme, TooFewRowsError
from gpuimb.tables import Labels, Table

_LARGEST_GROUP = 0.3
"""Identifiers that cross, as customers and shops do, can join most of a class into one group."""
_FLATTERED = "The split could not keep them together, so the figures are flattered."


@dataclass(eq=False)
class Grouping:
    groups: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    followed: list[Hashable] = field(default_factory=list)
    """The identifiers that the groups follow."""


def find_groups(
    scheme: SplitScheme,
    table: Table,
    labels: Labels,
    truth: np.ndarray,
    predictors: Predictors,
    seed: int,
    is_tested: bool,
) -> Grouping:
    """The user's groups, joined with each identifier within which the labels cluster, and with copies."""
    found = Grouping()
    if scheme.group is not None:
        found.groups = read_groups(table.column(scheme.group), f"Column {scheme.group!r}", table.n_rows)

    def follow(more: np.ndarray) -> bool:
        """Keep these groups together too, if that still leaves a split. Say whether they are."""
        joined = join_groups(found.groups, more)
        assert joined is not None
        if any(np.bincount(joined[side]).max() > _LARGEST_GROUP * side.sum() for side in (truth, ~truth)):
            return False
        try:
            folds = scheme.divide(table, labels, joined, seed) if is_tested else []
        except TooFewRowsError:
            return False
        found.groups = joined
        # A split column is the user's own, and is not overruled.
        return not any(
            np.isin(more[fold.test], more[(fold.roles != TEST) & (fold.roles >= 0)]).any() for fold in folds[:1]
        )

    for name in predictors.identifiers:
        own = _identifier_groups(table, name)
        if _lie_within(own, found.groups) or not labels_cluster(own, truth, seed):
            continue
        seen = f"Rows with the same {name!r} tend to have the same label."
        if follow(own):
            found.followed.append(name)
            done = f"{seen} The split keeps each one's rows together. To turn that off, use "
            found.notes.append(message(done, Parameter("column_kinds", {name: "ignore"}), "."))
        else:
            found.notes.append(f"{seen} {_FLATTERED}")
    copies = find_copies(predictors.rows.encoded.values, to_host(labels.codes))
    if copies is not None and not _lie_within(copies, found.groups):
        done = "Each stays in one split with its original." if follow(copies) else _FLATTERED
        found.notes.append(f"{len(copies) - copies.max() - 1:,} rows are copies of others. {done}")
    return found


def _lie_within(groups: np.ndarray, others: np.ndarray | None) -> bool:
    """Whether each group is part of one of the others, so that it is kept together already."""
    if others is None:
        return groups.max() + 1 == len(groups)
    return len(np.unique(groups * (others.max() + 1) + others)) == groups.max() + 1


def _identifier_groups(table: Table, name: Hashable) -> np.ndarray:
    """A row whose identifier is missing is a group of its own."""
    codes = to_host(table.factors(table.position(name)).codes).astype(np.int64)
    return renumber(np.where(codes < 0, -1 - np.arange(len(codes)), codes))
