"""What the recommended fit saves on test rows, against the number of rows that are reviewed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuimb.evaluation.binary_rule import FLAG, REVIEW, BinaryRule
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.evaluation.goal import Goal
from gpuimb.report.tested import TestedRows

_POINTS = 200


class Reviews(NamedTuple):
    """A review is whatever takes a place in a capacity."""

    gains: np.ndarray
    """What a review of each row did save, given its true class. With no costs, 1 for a positive."""
    priorities: dict[str, np.ndarray]
    """Each way to rank the rows, by what is known when they are decided."""
    taken: np.ndarray
    """The rows that the summary's figures review."""


def of_two_classes(tested: TestedRows, goal: Goal, truth: np.ndarray) -> Reviews:
    """`truth` is for every row of the table."""
    probability = tested.scored.probabilities[:, 0]
    positive = truth[tested.rows].astype(np.float64)
    costs = goal.costs_of(tested.rows)
    known = goal.known_costs(truth)
    if costs is None or known is None:
        return Reviews(positive, {"probability": probability}, tested.actions == FLAG)
    choices = BinaryRule(by_row=True).choices(probability, 0, known.take(tested.rows), has_capacity=True)
    priorities = {"expected saving": choices.priority}
    incurred = costs.expected(positive)
    if known.per_row or costs.review is not None:
        priorities["probability"] = probability
    if costs.review is None:
        return Reviews(incurred["pass"] - incurred["flag"], priorities, tested.actions == FLAG)
    unreviewed = np.where(choices.without_place == FLAG, incurred["flag"], incurred["pass"])
    return Reviews(unreviewed - incurred["review"], priorities, tested.actions == REVIEW)


def of_many_classes(tested: TestedRows, rule: ClassRule, codes: np.ndarray) -> Reviews:
    """`codes` are the classes of every row of the table. A row that is not worth a review keeps its action."""
    choices = rule.choices(tested.scored.probabilities)
    costs = rule.matrix.values
    own = codes[tested.rows]
    gains = costs[own, choices.without_place] - costs[own, choices.with_place]
    return Reviews(gains, {"expected saving": choices.priority}, choices.with_place != choices.without_place)


def savings_table(reviews: Reviews, weights: np.ndarray | None) -> pd.DataFrame:
    """`Findings.savings`."""
    weights = np.ones(len(reviews.gains)) if weights is None else weights
    gains = reviews.gains * weights
    taken = weights[reviews.taken].sum()
    # Most closely spaced near 0, where the savings are made.
    counts = np.linspace(0, 1, _POINTS) ** 3 * weights.sum()
    counts = np.unique([*(counts.round() if weights.sum() > _POINTS else counts), taken]).clip(max=weights.sum())
    tables = []
    for name, priority in reviews.priorities.items():
        # Rows that tie are taken in equal parts, so that their order in the table plays no part.
        tier = np.unique(-priority, return_inverse=True)[1]
        reviewed, saved = (np.append(0, np.bincount(tier, terms).cumsum()) for terms in (weights, gains))
        tables.append(pd.DataFrame({"order": name, "reviews": counts, "saving": np.interp(counts, reviewed, saved)}))
    reported = pd.DataFrame({"order": ["as reported"], "reviews": taken, "saving": gains[reviews.taken].sum()})
    return pd.concat([*tables, reported], ignore_index=True)
