"""A fit's test rows, in the form in which a check measures later rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuimb.evaluation.binary_rule import ACTIONS, FLAG, PASS, REVIEW
from gpuimb.evaluation.findings import Findings, class_column
from gpuimb.models.estimates import Sample, ScoredRows, weights_at_prevalence


class TestedRows(NamedTuple):
    """Each row once, from the first fold that tested it."""

    scored: ScoredRows
    """A reviewed row counts as rightly decided, as it does in the summary."""
    sample: Sample
    """Its weights make the rows stand for any prevalence in use."""
    rows: np.ndarray
    """Their positions in the table."""
    actions: np.ndarray
    own_weights: np.ndarray | None = None
    """Those that the rows came with."""


def read_tested(findings: Findings, fit: str) -> TestedRows:
    test = findings.rows_of("test")
    own_weights = weights = test["weight"].to_numpy() if "weight" in test else None
    groups = test["group"].to_numpy() if "group" in test else None
    scored, actions = (_many_classes if findings.classes else _two_classes)(findings, fit, test)
    if findings.prevalence is not None:
        weights = weights_at_prevalence(weights, test["truth"].to_numpy(), findings.prevalence)
    return TestedRows(scored, Sample(len(test), weights, groups), test["row"].to_numpy(), actions, own_weights)


def _two_classes(findings: Findings, fit: str, test: pd.DataFrame) -> tuple[ScoredRows, np.ndarray]:
    positions = test.index.to_numpy()
    truth = test["truth"].to_numpy()
    actions = findings.actions_of(fit)[positions]
    flagged = (actions == FLAG) | ((actions == REVIEW) & truth)
    incurred = None
    if (costs := findings.costs_of(positions)) is not None:
        by_action = costs.expected(truth.astype(np.float64))
        incurred = np.choose(actions, [by_action.get(name, by_action[ACTIONS[PASS]]) for name in ACTIONS])
    return ScoredRows(test[[fit]].to_numpy(), flagged[:, None], truth[:, None], costs=incurred), actions


def _many_classes(findings: Findings, fit: str, test: pd.DataFrame) -> tuple[ScoredRows, np.ndarray]:
    probabilities = test[[class_column(fit, label) for label in findings.classes]].to_numpy()
    codes = test["truth"].cat.codes.to_numpy()
    actions = test[fit].cat.codes.to_numpy()
    own_actions = test[fit].cat.categories.get_indexer(pd.Index(findings.classes))
    incurred = None
    if findings.cost_matrix is not None:
        matrix = pd.DataFrame(findings.cost_matrix).T.loc[list(findings.classes), list(test[fit].cat.categories)]
        incurred = matrix.to_numpy(np.float64)[codes, actions]
    truth = codes[:, None] == np.arange(len(findings.classes))
    return ScoredRows(probabilities, actions[:, None] == own_actions, truth, costs=incurred), actions
