"""Splitting a table so that nothing leaks: a group's rows, and a row's copies, stay on one side."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gpuimb.backends import to_host
from gpuimb.comparison.columns import Predictors
from gpuimb.comparison.screening import labels_cluster
from gpuimb.errors import Parameter, message
from gpuimb.models.groups import find_copies, join_groups, read_groups, renumber
from gpuimb.models.splits import TEST, UNUSED, OuterFold, SplitScheme, TooFewRowsError
from gpuimb.tables import Labels, Table

_LARGEST_GROUP = 0.3
"""Identifiers that cross, as customers and shops do, can join most of a class into one group."""


@dataclass(frozen=True, eq=False)
class Division:
    folds: list[OuterFold]
    groups: np.ndarray | None
    notes: list[str]
    description: str


def divide(scheme: SplitScheme, table: Table, labels: Labels, predictors: Predictors, seed: int) -> Division:
    """Split by the user's groups, joined with copies and with each identifier within which the labels cluster."""
    truth = to_host(labels.is_positive)
    groups = None
    if scheme.group is not None:
        groups = read_groups(table.column(scheme.group), f"Column {scheme.group!r}", table.n_rows)
    notes, followed = [], []

    def follow(more: np.ndarray) -> bool:
        """Keep these groups together too, if that still leaves a split."""
        nonlocal groups
        joined = join_groups(groups, more)
        assert joined is not None
        if any(np.bincount(joined[side]).max() > _LARGEST_GROUP * side.sum() for side in (truth, ~truth)):
            return False
        try:
            if scheme.column is not None:
                test = scheme.divide(table, labels, joined, seed)[0].roles == TEST
                groups = joined
                return not np.isin(more[test], more[~test]).any()
            scheme.divide(table, labels, joined, seed)
        except TooFewRowsError:
            return False
        groups = joined
        return True

    flattered = "The split could not keep them apart from the test rows, so the figures are flattered."
    for name in predictors.identifiers:
        own = _identifier_groups(table, name)
        if _lie_within(own, groups) or not labels_cluster(own, truth, seed):
            continue
        found = f"Rows with the same {name!r} tend to have the same label."
        if follow(own):
            followed.append(name)
            turn_off = Parameter("column_kinds", {name: "ignore"})
            notes.append(
                message(f"{found} The split keeps each one's rows together. To turn that off, use ", turn_off, ".")
            )
        else:
            notes.append(f"{found} {flattered}")
    copies = find_copies(predictors.rows.encoded.values, to_host(labels.codes))
    if copies is not None and not _lie_within(copies, groups):
        found = f"{len(copies) - copies.max() - 1:,} rows are copies of others."
        notes.append(
            f"{found} Each stays in one split with its original." if follow(copies) else f"{found} {flattered}"
        )

    folds = scheme.divide(table, labels, groups, seed)
    if unused := int((folds[0].roles == UNUSED).sum()):
        notes.append(f"{unused:,} rows are left out, as their group has rows in an earlier or later split.")
    description = ", ".join([str(scheme), *(f"keeping each {name!r} together" for name in followed)])
    return Division(folds, groups, notes, description)


def _lie_within(groups: np.ndarray, others: np.ndarray | None) -> bool:
    """Whether each group is part of one of the others, so that it is kept together already."""
    if others is None:
        return groups.max() + 1 == len(groups)
    return len(np.unique(groups * (others.max() + 1) + others)) == groups.max() + 1


def _identifier_groups(table: Table, name: Hashable) -> np.ndarray:
    """A row whose identifier is missing is a group of its own."""
    codes = to_host(table.factors(table.position(name)).codes).astype(np.int64)
    return renumber(np.where(codes < 0, -1 - np.arange(len(codes)), codes))
