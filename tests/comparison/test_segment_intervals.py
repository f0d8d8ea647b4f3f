"""A segment's intervals, by simulation."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gpuimb.comparison.segments import SegmentColumn, segment_table
from gpuimb.models.estimates import Sample, ScoredRows, weights_at_prevalence
from gpuimb.report import tested
from gpuimb.tables import open_table


def one_segment(rng, n_rows, share=0.1, prevalence=None, weigh=None, grouped=False):
    """The record of a quarter of the rows. Those of a group are alike in their labels and scores."""
    groups = np.arange(n_rows) // 10
    draws = rng.random(n_rows)
    noise = rng.normal(size=n_rows)
    if grouped:
        draws = np.where(rng.random(n_rows) < 0.8, rng.random(n_rows)[groups], draws)
        noise = (noise + rng.normal(size=n_rows)[groups]) / np.sqrt(2)
    truth = draws < share
    scores = (noise + 1.5 * truth)[:, None]
    own_weights = weights = weigh and weigh(rng, truth)
    if prevalence:
        weights = weights_at_prevalence(own_weights, truth, prevalence)
    scored = ScoredRows(1 / (1 + np.exp(3 - scores)), scores > 1.8, truth[:, None])
    sample = Sample(n_rows, weights, groups if grouped else None)
    rows = tested.TestedRows(scored, sample, np.arange(n_rows), scored.flagged, own_weights)
    column = SegmentColumn("part", open_table(pd.DataFrame({"part": np.minimum(groups % 4, 1)})), in_time=False)
    return segment_table(SimpleNamespace(classes=(), prevalence=prevalence), rows, [column]).iloc[1]


CASES = {
    "groups": {"grouped": True},
    "weights": {"weigh": lambda rng, truth: rng.lognormal(size=len(truth))},
    "heavy positives": {"weigh": lambda rng, truth: np.where(truth, 10.0, 1.0)},
    "a lower prevalence": {"share": 0.3, "prevalence": 0.02},
    "a higher prevalence": {"share": 0.03, "prevalence": 0.3},
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_true_figures(case):
    rng = np.random.default_rng(0)
    true = one_segment(rng, 200_000, **CASES[case])
    found = pd.DataFrame([one_segment(rng, 2_000 if case == "groups" else 600, **CASES[case]) for _ in range(120)])
    for name in ("prevalence", "recall", "precision"):
        known = found.dropna(subset=name)
        assert ((known[f"{name}_low"] <= true[name]) & (true[name] <= known[f"{name}_high"])).mean() > 0.89, name
    assert (found["differs"] != "").mean() < 0.02


def test_no_false_alarm_among_a_few_negatives_says_little_of_precision_at_a_low_prevalence():
    truth = np.arange(20) < 10
    scored = ScoredRows(np.full((20, 1), 0.5), (np.arange(20) < 5)[:, None], truth[:, None])
    rows = tested.TestedRows(scored, Sample(20, weights_at_prevalence(None, truth, 0.01)), np.arange(20), truth)
    overall = segment_table(SimpleNamespace(classes=(), prevalence=0.01), rows, []).iloc[0]
    assert overall["precision"] == overall["precision_high"] == 1
    assert overall["precision_low"] == pytest.approx(0.013, abs=0.001)  # The odds of 57%, over 99.
