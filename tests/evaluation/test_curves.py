import numpy as np
import pytest
from hypothesis import given
from scipy.spatial import ConvexHull
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

import gpuimb as gi
from gpuimb.evaluation import CURVES
from tests.evaluation import reference
from tests.evaluation.reference import on, samples


def probabilities(n, seed=0):
    rng = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(4 - 2 * rng.normal(size=n)))
    return rng.random(n) < p, p, rng.lognormal(size=n)


@given(samples())
def test_the_hull_holds_every_cost_optimum(backend, sample):
    y, score, weights = sample
    s = gi.sweep(*on(backend, y, score), True, *on(backend, weights))
    hull, thinned = s.hull(), s.thresholds(2)
    assert set(hull) <= set(thinned) <= set(reference.candidates(score, weights))
    for miss in (0, 0.1, 0.5, 1, 3, 1000):
        assert s.best(gi.Costs(fp=1, fn=miss)).threshold in hull


def test_the_hull_has_only_corners(backend):
    y, p, _ = probabilities(20_000)
    s = gi.sweep(*on(backend, y, p))
    table = s.table(measures=["fp", "tp"])
    corners = ConvexHull([*table[["fp", "tp"]].to_numpy(), (s.negatives, 0)]).vertices
    assert set(s.hull()) == set(table["threshold"][corners[corners < len(table)]])


def test_a_long_arc_under_the_hull_is_dropped():
    size = 100_000
    weights = np.column_stack([np.ones(size), np.linspace(2, 1, size)]).ravel()
    weights[-1] = size**2
    s = gi.sweep(np.arange(2 * size) % 2, -np.arange(2 * size), 1, weights)
    assert s.hull().tolist() == [np.inf, 1 - 2 * size]


def test_an_arc_on_the_hull_is_kept_up_to_where_a_jump_hides_it(backend):
    gains = np.arange(300.0, 0, -1)
    gains[200] = 5000
    weights = np.column_stack([np.ones(300), gains]).ravel()
    s = gi.sweep(np.arange(600) % 2, backend.asarray(-np.arange(600.0)), 1, weights)
    table = s.table(measures=["fp", "tp"])
    corners = ConvexHull([*table[["fp", "tp"]].to_numpy(), (s.negatives, 0)]).vertices
    assert set(s.hull()) == set(table["threshold"][corners[corners < len(table)]])
    assert 100 < len(s.hull()) < 250


@pytest.mark.parametrize("weighted", [False, True])
def test_a_thinned_curve_is_small_and_close_to_the_whole(backend, weighted):
    y, p, weights = probabilities(100_000)
    s = gi.sweep(*on(backend, y, p), sample_weight=weights if weighted else None)
    thinned, whole = (s.table(t, ["fpr", "recall", "precision"])[1:] for t in (s.thresholds(), None))
    assert 400 < len(thinned) < 700
    assert thinned["threshold"].is_monotonic_decreasing
    assert set(thinned["threshold"]) <= set(p)
    for name, error in (("fpr", 0.01), ("recall", 0.01), ("precision", 0.02)):
        drawn = np.interp(-whole["threshold"], -thinned["threshold"], thinned[name])
        assert np.abs(drawn - whole[name]).max() < error


def test_few_distinct_scores_are_all_kept_however_rare():
    y, p, _ = probabilities(100_000)
    score = p.round(1)
    score[np.flatnonzero(~y)[0]] = 0.01234
    assert gi.sweep(y, score).thresholds().tolist() == reference.candidates(score)


def test_each_curve_has_its_columns_and_the_per_row_optimum():
    y, p, amount = probabilities(20_000)
    s, costs = gi.sweep(y, p), gi.Costs(fp=1, fn=10 * amount)
    for name, columns in CURVES.items():
        assert list(s.curve(name, costs=costs)) == ["threshold", *columns]
    assert s.curve("cost", 10, costs)["cost"].min() == s.best(costs).cost


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_matches_scikit_learn(backend, strategy):
    y, p, _ = probabilities(3000)
    table = gi.sweep(*on(backend, y, p)).calibration(10, strategy)
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy=strategy)
    np.testing.assert_allclose(table[["observed", "predicted"]], np.column_stack([observed, predicted]), atol=1e-12)
    assert table["rows"].sum() == 3000
    assert table["observed"].between(table["observed_low"], table["observed_high"]).all()


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_whole_weights_calibrate_like_repeated_rows(backend, strategy):
    y, p, weights = probabilities(2000)
    p, times = p.round(2).astype(np.float32), weights.round().astype(int)
    weighted, repeated = gi.sweep(*on(backend, y, p), sample_weight=times), gi.sweep(y.repeat(times), p.repeat(times))
    np.testing.assert_allclose(*(s.calibration(7, strategy).iloc[:, :6] for s in (weighted, repeated)), atol=1e-12)
    assert weighted.brier_score == pytest.approx(brier_score_loss(y, p.astype(float), sample_weight=times), abs=1e-12)


def test_no_copy_between_devices_grows_with_the_rows(emulated_gpu, transfers):
    def copied(n):
        y, p, w = on(emulated_gpu, *probabilities(n))
        both = emulated_gpu.xp.stack([1 - p, p], axis=1)
        transfers.reset()
        s, costs = gi.sweep(y, p, sample_weight=w), gi.Costs(fp=1, fn=w)
        repr(s), s.roc_auc_interval(), s.brier_score, s.ks, s.calibration(), s.curve("cost", 50, costs)
        s.best("mcc", min_recall=0.5).to_dict(alpha=0.05), s.at().interval("precision"), s.precision_at_recall(0.5)
        gi.auc_difference(y, p, w), gi.average_precision_difference(y, p, w, n_resamples=100)
        gi.cost_difference(y, p > 0.1, p > 0.2, costs, n_resamples=100)
        gi.sweep_groups(y, p, w > 1).table(0.1, costs=costs)
        m = gi.multiclass_sweep(y, both)
        repr(m), m.hand_till_auc, m.cost([[0, 1], [5, 0]])
        return transfers.to_host + transfers.to_device

    assert copied(200_000) - copied(50_000) < 30_000  # One boolean per further row would be 150,000.
