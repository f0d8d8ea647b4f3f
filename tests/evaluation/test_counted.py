"""A sweep that counts its negatives gives what one that sorts them does."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.backends.cpu import steps as kernels
from gpuimb.backends.threads import thread_limit
from gpuimb.evaluation import counted

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random(5_003) < 0.05
SCORES = RANDOM.normal(TRUTH)


def counting_sweep(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counted, "_FEWEST_ROWS", 1)
        patch.setattr(kernels, "_CALL_ROWS", 1_000)
        return gi.sweep(*arguments, **options)


def is_unsorted(swept):
    return isinstance(swept.ranked[1], counted.CountedScores) and "_sorted" not in vars(swept.ranked[1])


@given(st.integers(0, 2**32 - 1), st.integers(1, 300), st.integers(0, 70), st.sampled_from([np.float32, np.float64]))
def test_each_score_is_counted_at_its_step_or_before_it(seed, n_scores, n_steps, dtype):
    random = np.random.default_rng(seed)
    scores = random.normal(size=n_scores).round(1).astype(dtype)
    steps = np.append(np.unique(random.normal(size=n_steps).round(1)), np.inf).astype(dtype)
    before = np.append(-np.inf, steps[:-1])
    expected = [
        [((low < scores) & (scores < s)).sum(), (scores == s).sum()] for low, s in zip(before, steps, strict=True)
    ]
    assert_array_equal(kernels.count_between(scores, steps), expected)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("scores", [SCORES, SCORES.astype(np.float32), SCORES.round(), 0 * SCORES, SCORES * 1e300])
def test_areas_and_cutoffs_need_no_sort_and_all_else_has_one(scores, threads):
    with thread_limit(threads):
        found = counting_sweep(TRUTH, scores)
    expected = gi.sweep(TRUTH, scores)

    def from_counts(swept):
        best = [swept.best(criterion) for criterion in ("f1", gi.Costs(fp=1, fn=20))]
        return (
            swept.roc_auc,
            swept.average_precision,
            swept.roc_auc_interval(),
            [(b.threshold, b.tp, b.fp) for b in best],
        )

    def from_order(swept):
        by_row = swept.best(gi.Costs(fp=np.arange(len(TRUTH)) % 7, fn=20))
        by_group = swept.roc_auc_interval(groups=np.arange(len(TRUTH)) // 3)
        return swept.at(0.123).fp, swept.at().fp.tolist(), by_row.cost, by_group, swept.cutoff_range("f1")

    assert from_counts(found) == from_counts(expected)
    assert is_unsorted(found)
    assert from_order(pickle.loads(pickle.dumps(found))) == from_order(expected)


def test_scores_that_the_user_changes_later_change_nothing():
    scores = SCORES.copy()
    found = counting_sweep(TRUTH, scores)
    scores[:] = 0
    assert found.at(0.5).fp == (SCORES[~TRUTH] >= 0.5).sum()


def test_weights_or_many_distinct_positives_are_sorted_at_once(monkeypatch):
    assert not is_unsorted(counting_sweep(TRUTH, SCORES, sample_weight=1 + TRUTH))
    monkeypatch.setattr(counted, "_MOST_STEPS", 100)
    assert not is_unsorted(counting_sweep(TRUTH, SCORES))
    assert is_unsorted(counting_sweep(TRUTH, SCORES.round()))
