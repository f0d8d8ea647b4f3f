import numpy as np
import pytest
from scipy.stats import norm

import gpuimb as gi
from gpuimb.evaluation.measures import Counts, find_measure

TRUTH = np.arange(1_100) < 100


@pytest.mark.parametrize("criterion", ["f1", "mcc", "cost"])
def test_the_range_holds_the_true_best_cutoff_and_little_else(criterion):
    grid = np.linspace(-2, 5, 2000)
    counts = Counts(norm.sf(grid - 2), 10 * norm.sf(grid), 1.0, 10.0)
    true_best = grid[(5 * counts.tp - counts.fp if criterion == "cost" else find_measure(criterion)(counts)).argmax()]
    random = np.random.default_rng(0)
    ends = []
    for _ in range(100):
        costs = gi.Costs(fp=1, fn=random.exponential(5, len(TRUTH)))
        ends.append(gi.sweep(TRUTH, random.normal(2 * TRUTH)).cutoff_range(criterion, costs=costs))
    low, high = np.array(ends).T
    assert ((low <= true_best) & (true_best <= high)).mean() >= 0.93
    assert np.median(high - low) < 1.5


def test_the_range_is_that_of_a_plain_score_test(backend):
    scores = np.random.default_rng(1).normal(2 * TRUTH).round(2)
    costs = gi.Costs(fp=2, fn=9)
    swept = gi.sweep(backend.asarray(TRUTH), backend.asarray(scores))
    best = scores >= swept.best(costs).threshold
    saving = np.where(TRUTH, 9, -2)

    def is_as_good(flags):
        return saving[best].sum() - saving[flags].sum() <= norm.ppf(0.975) * np.sqrt((flags != best).sum() * 2 * 9)

    within = [cutoff for cutoff in np.unique(scores) if is_as_good(scores >= cutoff)]
    assert swept.cutoff_range(costs) == (min(within), max(within))
    assert swept.cutoff_range("f1").low < swept.best("f1").threshold < swept.cutoff_range("f1").high


@pytest.mark.parametrize("criterion", ["f1", "mcc", gi.Costs(fp=2, fn=9)])
def test_the_size_of_batches_changes_nothing(criterion, monkeypatch):
    swept = gi.sweep(TRUTH, np.random.default_rng(2).normal(2 * TRUTH))
    expected = swept.cutoff_range(criterion)
    monkeypatch.setattr("gpuimb.backends.cpu.backend.BATCH_BYTES", 1_000)
    assert swept.cutoff_range(criterion) == expected


def test_copies_in_groups_tell_no_more_than_their_originals():
    scores = np.random.default_rng(2).normal(2 * TRUTH)
    rows = np.repeat(np.arange(len(TRUTH)), 9)
    once, copied = gi.sweep(TRUTH, scores), gi.sweep(TRUTH[rows], scores[rows])
    assert copied.cutoff_range("f1", groups=rows) == pytest.approx(once.cutoff_range("f1"), abs=0.05)
