"""Short, seeded runs of benchmarks/coverage.py."""

import numpy as np
import pytest
from scipy.stats import norm, t

import gpuimb as gi
from benchmarks import coverage
from gpuimb.evaluation.intervals import student_p_value, student_value

INTERVALS = [name for name in coverage.COVERAGE if "delong" not in name]


@pytest.mark.parametrize("name", INTERVALS)
@pytest.mark.parametrize("grouped", [False, True])
def test_intervals_cover_with_ten_positives(name, grouped):
    assert coverage.share(coverage.COVERAGE[name], 10, grouped, runs=100) >= 0.88


def test_equal_costs_per_row_seldom_differ_clearly():
    for positives in (30, 100):
        assert coverage.share(coverage.finds(coverage.nested_cost_difference(0.05)), positives, runs=200) <= 0.07


@pytest.mark.parametrize("name", coverage.POWER)
def test_real_differences_are_found(name):
    assert coverage.share(coverage.POWER[name], 100, runs=50) >= 0.75


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("floor", [("recall", 0.7), ("precision", 0.5), ("precision", 0.3, 0.02)])
def test_a_floor_holds_about_as_often_as_its_confidence(floor, grouped):
    assert 0.85 <= coverage.share(coverage.floor_holds(*floor), 100, grouped, runs=150) < 1


def test_the_auc_interval_allows_for_positives_that_score_like_negatives():
    rng, y = np.random.default_rng(0), np.arange(400) < 20
    found = [gi.sweep(y, rng.random(400) + y * (rng.random(400) > 0.1)).roc_auc_interval() for _ in range(300)]
    assert np.mean([low <= 0.95 <= high for low, high in found]) >= 0.93
    perfect = gi.sweep(y, y).roc_auc_interval()
    assert 0.8 < perfect.low < 0.95
    assert perfect.high == 1


@pytest.mark.parametrize("size", [5, 10, 1000])
def test_students_value_matches_scipy(size):
    found = student_value(norm.isf(0.025), size)
    assert found == pytest.approx(t.isf(0.025, size - 1), rel=0.01)
    assert student_p_value(found, size) == pytest.approx(0.05)
