import numpy as np
import pytest
from hypothesis import given
from scipy.stats import norm

import gpuimb as gi
from tests.evaluation import reference
from tests.evaluation.reference import on, samples


def two_models(n, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    common = rng.normal(size=n)
    return y, common + rng.normal(size=n) + 2 * y, common + rng.normal(size=n) + 1.5 * y, rng.lognormal(0, 0.5, n)


def row_bootstrap(y, statistic, times=600):
    rng, classes = np.random.default_rng(1), (np.flatnonzero(y), np.flatnonzero(~y))
    return np.array([statistic(np.concatenate([rng.choice(c, len(c)) for c in classes])) for _ in range(times)])


def assert_same_interval(found, draws):
    assert found == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.5 * draws.std())


@given(samples())
def test_delongs_difference_matches_the_matrix_of_pairs(backend, sample):
    y, a, weights = sample
    b = (a + np.random.default_rng(0).normal(size=len(y))).round()
    found = gi.auc_difference(*on(backend, y, a, b), True, weights, alpha=0.5, method="delong", warn=False)
    estimate = gi.sweep(y, a, True, weights).roc_auc - gi.sweep(y, b, True, weights).roc_auc
    error = np.sqrt(reference.delong_variance(y, weights, a, b))
    assert found.estimate == pytest.approx(estimate, abs=1e-12)
    ends = np.clip(estimate + error * norm.ppf([0.25, 0.75]), -1, 1)
    assert (found.low, found.high) == pytest.approx(ends, abs=1e-12)
    if error > 1e-9:
        assert found.p_value == pytest.approx(2 * norm.sf(abs(estimate) / error))


def test_a_model_does_not_differ_from_itself(backend):
    y, a, _, weights = on(backend, *two_models(3000))
    for found in (
        gi.auc_difference(y, a, 2 * a, sample_weight=weights),
        gi.average_precision_difference(y, a, 2 * a, n_resamples=100),
        gi.cost_difference(y, a > 1, a > 1, gi.Costs(fp=1, fn=5), n_resamples=100),
    ):
        assert (found.estimate, found.low, found.high, found.p_value, found.significant) == (0, 0, 0, 1, False)


@pytest.mark.parametrize(("n", "weighted"), [(300, False), (8000, False), (8000, True)])
def test_average_precision_intervals_match_a_bootstrap_of_rows(n, weighted):
    y, a, b, weights = two_models(n)
    order = np.argsort(a)  # Sorted rows would defeat groups that were dealt in turn.
    y, a, b, weights = y[order], a[order], b[order], weights[order] if weighted else None

    def areas(rows):
        return [gi.sweep(y[rows], s[rows], True, weights[rows] if weighted else None).average_precision for s in (a, b)]

    bootstrap, draws = gi.Bootstrap(y, sample_weight=weights), row_bootstrap(y, areas)
    first, second = bootstrap.average_precision(a), bootstrap.average_precision(b)
    assert [first.estimate, second.estimate] == areas(np.arange(n))
    assert_same_interval(first.interval(), draws[:, 0])
    difference = first.minus(second)
    assert_same_interval((difference.low, difference.high), draws[:, 0] - draws[:, 1])
    assert difference.significant == (difference.p_value <= 0.05)


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_cost_intervals_match_a_bootstrap_of_rows(prevalence):
    y, a, b, weights = two_models(6000)
    amount = np.random.default_rng(2).lognormal(2, 0.5, len(y))

    def gap(rows):
        cells = {"tp": 1, "fp": 2, "tn": 0, "fn": amount[rows], "prevalence": prevalence}
        first, second = (reference.total_cost(y[rows], s[rows] > 1, weights[rows], **cells) for s in (a, b))
        return first - second

    found = gi.cost_difference(y, a > 1, b > 1, gi.Costs(tp=1, fp=2, fn=amount, prevalence=prevalence), True, weights)
    assert found.estimate == pytest.approx(gap(np.arange(len(y))))
    assert_same_interval((found.low, found.high), row_bootstrap(y, gap))


def test_a_seed_gives_the_same_resamples_on_each_device(gpu):
    y, a, _, weights = two_models(5000)
    here, there = (gi.Bootstrap(y, True, weights, n_resamples=100, device=device) for device in ("cpu", "gpu"))
    np.testing.assert_allclose(here.average_precision(a).draws, there.average_precision(a).draws)
    costs = gi.Costs(fp=1, fn=weights, prevalence=0.1)
    np.testing.assert_allclose(here.cost(a > 1, costs).draws, there.cost(a > 1, costs).draws)
    other = gi.Bootstrap(y, True, weights, n_resamples=100, random_state=1)
    assert other.average_precision(a).interval() != here.average_precision(a).interval()


def test_equal_models_seldom_differ_significantly_with_few_positives():
    rng, y = np.random.default_rng(0), np.arange(400) < 10
    bootstrap, found = gi.Bootstrap(y, n_resamples=200), []
    for _ in range(400):
        a, b = rng.normal(size=400) + 2.5 * y + rng.normal(0, 0.5, (2, 400))
        found.append(bootstrap.average_precision(a).minus(bootstrap.average_precision(b)).significant)
    assert 0.01 < np.mean(found) < 0.06


def test_one_positive_is_never_significant():
    y, a, b = [1] + [0] * 50, [99, *range(50)], [-1, *range(50)]
    for found in (gi.auc_difference(y, a, b), gi.average_precision_difference(y, a, b)):
        assert found.estimate > 0.9
        assert np.isnan(found.p_value)
        assert not found.significant


def test_bad_comparisons_are_named():
    y, a, b, _ = two_models(50)
    with pytest.raises(ValueError, match="50 rows, but score_b has 49"):
        gi.auc_difference(y, a, b[1:])
    with pytest.raises(ValueError, match="flagged_b must hold decisions"):
        gi.cost_difference(y, a > 0, b, gi.Costs(fp=1, fn=1))
    with pytest.raises(ValueError, match="same Bootstrap"):
        gi.Bootstrap(y).average_precision(a).minus(gi.Bootstrap(y).average_precision(b))
    with pytest.raises(ValueError, match="n_resamples"):
        gi.Bootstrap(y, n_resamples=10**9)


def test_swapping_two_models_mirrors_a_cost_difference():
    y, a, b, amount = two_models(200)
    bootstrap = gi.Bootstrap(y, groups=np.arange(200) // 3)
    first, second = (bootstrap.cost(scores > 1, gi.Costs(fp=1, fn=9 * amount)) for scores in (a, b))
    there, back = first.minus(second), second.minus(first)
    assert (there.low, there.high, there.p_value) == pytest.approx((-back.high, -back.low, back.p_value))
    assert first.interval().low < first.estimate < first.interval().high


def test_copies_of_rows_in_one_group_add_no_certainty(backend):
    y, a, b, amount = two_models(400)
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(400), 6))

    def widths(rows, groups):
        truth, first, second = on(backend, y[rows], a[rows], b[rows])
        swept, costs = gi.sweep(truth, first), gi.Costs(fp=400 / len(rows), fn=amount[rows] * 2000 / len(rows))
        found = [
            swept.roc_auc_interval(groups=groups),
            *(swept.interval(name, 1, groups=groups) for name in ("recall", "specificity", "precision", "lr_plus")),
            swept.interval("precision", 1, prevalence=0.01, groups=groups),
            gi.Bootstrap(truth, groups=groups).average_precision(first).interval(),
            gi.auc_difference(truth, first, second, groups=groups),
            gi.average_precision_difference(truth, first, second, groups=groups),
            gi.cost_difference(truth, first > 1, second > 1, costs, groups=groups),
        ]
        return np.array([ends.high - ends.low for ends in found])

    alone = widths(np.arange(400), None)
    np.testing.assert_allclose(widths(copies, [f"c{row}" for row in copies]), alone, rtol=0.1)
    assert (widths(copies, None) < 0.55 * alone).all()


def test_groups_that_hold_both_classes_match_a_bootstrap_of_groups():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(150), 20)
    y = rng.random(3000) < 0.15
    a, b = (rng.normal(size=3000) + y * rng.normal(1.5, 1.5, 150)[group] for _ in range(2))

    def differences(rows):
        first, second = (gi.sweep(y[rows], scores[rows]) for scores in (a, b))
        return first.roc_auc, first.roc_auc - second.roc_auc, first.average_precision - second.average_precision

    draws = np.array([differences((20 * rng.choice(150, (150, 1)) + np.arange(20)).ravel()) for _ in range(600)])
    assert_same_interval(gi.sweep(y, a).roc_auc_interval(groups=group), draws[:, 0])
    for column, difference in (1, gi.auc_difference), (2, gi.average_precision_difference):
        found = difference(y, a, b, groups=group)
        assert_same_interval((found.low, found.high), draws[:, column])


def test_bad_groups_are_named():
    y, a, b, _ = two_models(50)
    with pytest.raises(gi.InputError, match="50 rows, but groups has 2"):
        gi.Bootstrap(y, groups=[1, 2])
    with pytest.raises(gi.InputError, match="groups has a missing value at position 49"):
        gi.auc_difference(y, a, b, groups=[*range(49), None])
    assert np.isnan(gi.average_precision_difference(y, a, b, groups=[7] * 50).p_value)
