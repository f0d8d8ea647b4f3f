import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import binomtest

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.evaluation import MEASURES
from tests.evaluation.reference import on, samples

POINT = gi.Point(tp=8, fp=41, positives=9, negatives=137, threshold=0.07)


def test_measures_go_by_their_usual_names():
    assert POINT.sensitivity == POINT.recall == POINT.measure("TPR") == 8 / 9
    assert POINT.measure("LR+") == POINT.lr_plus
    assert POINT.measure("G-mean") == POINT.g_mean
    assert POINT.measure("f0.5") == POINT.f_beta(0.5) == pytest.approx(1.25 * 8 / (0.25 * 9 + 49))
    assert "ppv" in dir(POINT)
    with pytest.raises(AttributeError, match="no measure 'recal'"):
        _ = POINT.recal


def test_a_point_survives_copying():
    assert pickle.loads(pickle.dumps(POINT)).to_dict() == copy.deepcopy(POINT).to_dict() == POINT.to_dict()


def test_the_confusion_matrix_has_truth_in_rows():
    assert POINT.confusion_matrix().tolist() == [[96, 41], [1, 8]]
    np.testing.assert_allclose(POINT.confusion_matrix("true"), [[96 / 137, 41 / 137], [1 / 9, 8 / 9]])
    np.testing.assert_allclose(POINT.confusion_matrix("pred"), [[96 / 97, 41 / 49], [1 / 97, 8 / 49]])
    many = gi.sweep([0, 1, 0], [1, 2, 3]).at([2, 9]).confusion_matrix("all")
    np.testing.assert_allclose(many * 3, [[[1, 1], [0, 1]], [[2, 0], [1, 0]]])


@pytest.mark.parametrize("alpha", [0.01, 0.2])
def test_wilson_intervals_match_scipy(alpha):
    assert POINT.interval("accuracy", alpha) == pytest.approx(binomtest(104, 146).proportion_ci(1 - alpha, "wilson"))


def test_likelihood_ratios_use_the_log_method():
    for name, (a, b) in {"lr_plus": (8, 41), "lr_minus": (1, 96)}.items():
        half = 1.959963984540054 * np.sqrt(1 / a - 1 / 9 + 1 / b - 1 / 137)
        assert POINT.interval(name) == pytest.approx((a / 9) / (b / 137) * np.exp([-half, half]))


def test_the_logit_interval_stays_inside_where_walds_is_cut_off():
    s = gi.sweep([0, 0, 0, 0, 1, 0, 1, 1], range(8))
    odds = np.log(14) + np.array([-1, 1]) * 1.959963984540054 * np.sqrt(s.roc_auc_variance) / (14 / 225)
    assert s.roc_auc_interval(method="delong").high == 1
    assert s.roc_auc_interval(method="logit") == pytest.approx(1 / (1 + np.exp(-odds)))


def test_one_positive_gives_no_auc_interval():
    s = gi.sweep([0, 1, 0], [1, 2, 3])
    assert np.isnan([*s.roc_auc_interval(), *s.roc_auc_interval(method="logit")]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prevalence", [None, 0.01])
@given(sample=samples())
def test_intervals_hold_their_measure_and_stay_in_range(backend, prevalence, sample):
    y, score, weights = sample
    weights = None if weights is None else weights * 0.1
    points = gi.sweep(*on(backend, y, score), True, *on(backend, weights), warn=False).at()
    points = points if prevalence is None else points.at_prevalence(prevalence)
    for name, measure in MEASURES.items():
        if measure.has_interval:
            value, low, high = map(to_host, (points.measure(name), *points.interval(name)))
            assert not ((low < 0) | (low > value) | (high < value)).any(), name
            if measure.cells:
                assert not (high > 1).any(), name
                assert np.isnan(low).tolist() == np.isnan(value).tolist(), name


def test_weighted_intervals_use_the_effective_size_of_the_rows_counted(backend):
    y, score, weights = np.array([1, 0, 1, 0, 1, 0, 0]), np.arange(7.0, 0, -1), np.array([2.0, 1, 1, 1, 5, 9, 3])
    plain = gi.sweep(y, score).table(alpha=0.05).filter(regex="_low|_high")
    scaled = gi.sweep(*on(backend, y, score), sample_weight=[1e-3] * 7).table(alpha=0.05)[list(plain)]
    np.testing.assert_allclose(scaled, plain, atol=1e-7)
    size, p, z = 8**2 / 30, 3 / 8, 1.959963984540054
    roots = np.roots([1 + z * z / size, -(2 * p + z * z / size), p * p])
    assert gi.sweep(*on(backend, y, score), 1, weights).at(4).interval("recall") == pytest.approx(sorted(roots))


def test_class_weights_move_the_odds_of_precision_and_of_its_interval_alike():
    y, score = np.arange(30) < 12, np.arange(30) % 3
    plain = np.array(gi.sweep(y, score).at(1).interval("precision"))
    weighted = np.array(gi.sweep(y, score, sample_weight=np.where(y, 1, 50)).at(1).interval("precision"))
    assert weighted / (1 - weighted) == pytest.approx(plain / (1 - plain) / 50)


def test_another_prevalence_moves_precision_by_bayes_rule():
    rare = POINT.at_prevalence(0.001)
    assert rare.precision == pytest.approx(0.001 * 8 / 9 / (0.001 * 8 / 9 + 0.999 * 41 / 137))
    assert rare.interval("recall") == pytest.approx(POINT.interval("recall"))
