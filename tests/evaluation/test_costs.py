import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

import gpuimb as gi
from gpuimb.backends import to_host
from tests.evaluation import reference
from tests.evaluation.reference import on, samples

CELL = st.integers(-3, 9) | st.sampled_from(["positive rows", "signed rows"])


@given(samples(), st.fixed_dictionaries(dict.fromkeys(["tp", "fp", "tn", "fn"], CELL)), st.sampled_from([None, 0.03]))
def test_costs_match_a_sum_over_rows_at_every_cutoff(backend, sample, cells, prevalence):
    y, score, weights = sample
    rng = np.random.default_rng(len(y))
    lowest = {"positive rows": 0, "signed rows": -5}
    cells = {name: rng.integers(lowest[c], 20, len(y)) if c in lowest else c for name, c in cells.items()}
    s, thresholds = gi.sweep(*on(backend, y, score), True, *on(backend, weights)), reference.candidates(score, weights)
    costs = gi.Costs(**cells, prevalence=prevalence)
    expected = [reference.total_cost(y, score >= t, weights, **cells, prevalence=prevalence) for t in thresholds]
    np.testing.assert_allclose(s.curve("cost", costs=costs)["cost"], expected, atol=1e-10)
    best = s.best(costs)
    assert best.threshold == thresholds[reference.first_best(-np.array(expected))]
    assert (best.cost_nobody, best.cost_everybody) == pytest.approx((expected[0], expected[-1]))
    assert best.saving == pytest.approx(min(expected[0], expected[-1]) - min(expected), abs=1e-10)


def test_the_closed_form():
    assert gi.Costs(fp=1, fn=3).threshold() == gi.Costs(fp=1, fn=3, prevalence=0.5).threshold(0.5) == 0.25
    assert gi.Costs(fp=1, fn=3, prevalence=0.5).threshold() == gi.Costs(fp=3, tn=2, fn=2, tp=-1).threshold() == 0.25
    assert gi.Costs(fp=1, fn=3, prevalence=0.1).threshold(calibrated_to=0.5) == pytest.approx(0.75)
    assert gi.Costs(fp=5, tp=5, fn=4).threshold() == gi.Costs(fp=0, fn=0).threshold() == np.inf
    assert gi.Costs(fp=0, fn=1).threshold() == gi.Costs(fp=0, tn=1, fn=1).threshold() == 0


def test_the_exact_optimum_approaches_the_closed_form_on_calibrated_scores():
    rng = np.random.default_rng(0)
    p = rng.random(400_000)
    s, costs = gi.sweep(rng.random(len(p)) < p, p, pos_label=True), gi.Costs(fp=1, fn=6, prevalence=0.2)
    assert s.best(costs).threshold == pytest.approx(costs.threshold(calibrated_to=0.5), abs=0.02)


def test_the_optimum_beats_a_grid_at_extreme_costs():
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(7.8 - 2 * rng.normal(size=50_000)))
    s, costs = gi.sweep(rng.random(len(p)) < p, p), gi.Costs(fp=1, fn=1000)
    assert s.best(costs).cost == s.at(costs=costs).cost.min() < 0.9 * s.at(np.linspace(0, 1, 101), costs).cost.min()


def test_the_per_row_rule_flags_where_that_lowers_the_expected_cost(backend):
    rng = np.random.default_rng(0)
    p, amount = rng.random(500) ** 3, rng.lognormal(3, 2, 500)
    for given_amount in (amount, backend.asarray(amount)):
        flags = gi.Costs(fp=8, tp=8, fn=given_amount).flag(backend.asarray(p))
        assert to_host(flags).tolist() == (p * amount > 8).tolist()
    assert to_host(gi.Costs(fp=1, fn=3).flag(backend.asarray(p))).tolist() == (p >= 0.25).tolist()


def test_costs_can_come_from_a_column_and_follow_rows():
    costs = gi.Costs(fp=1, fn="amount").read_from(pd.DataFrame({"amount": [10, 20, 30]}, index=[7, 8, 9]))
    assert costs.take(np.array([2, 0])) == gi.Costs(fp=1, fn=[30, 10]) != gi.Costs(fp=1, fn=30)
    assert repr(costs) == "Costs(fp=1, fn=<3 rows>)"
    assert clone(costs, safe=False) == costs


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: gi.Costs(fp=np.nan, fn=1), "fp cost must be finite"),
        (lambda s: gi.Costs(fp=1, fn=[1e308]), "fn cost must be at most"),
        (lambda s: gi.Costs(fp=None, fn=1), "fp cost must be a number"),
        (lambda s: gi.Costs(fp=1, fn=[1, None]), "fn cost is missing"),
        (lambda s: gi.Costs(fp=1, fn=1, prevalence=5), "share between 0 and 1"),
        (lambda s: gi.Costs(fp=-1, fn=-5).threshold(), "favour both errors"),
        (lambda s: gi.Costs(fp=1, fn=5).flag([2.0]), "between 0 and 1"),
        (lambda s: gi.Costs(fp=1, fn="sum").read_from(pd.DataFrame({"a": [1]})), "no column 'sum'"),
        (lambda s: s.best(gi.Costs(fp=1, fn=[1, 2])), "2 entries, but there are 3 rows"),
        (lambda s: s.best(gi.Costs(fp=1, fn="amount")), "read_from"),
        (lambda s: s.at(1, {"fp": 1}), "given as Costs"),
    ],
)
def test_bad_costs_are_named(ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(gi.sweep([0, 1, 0], [1, 2, 3]))
