import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import gpuimb as gi

RNG = np.random.default_rng(0)
COMMON = RNG.random(600) < 0.7
GOOD, POOR = RNG.normal(size=(2, 600)) + np.outer([2, 1], COMMON)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [(False, True), (0, 1), (-1, 1), (0.0, 1.0)])
def test_true_or_one_is_positive_even_when_common(names):
    y = np.array(names)[COMMON.astype(int)]
    auc = roc_auc_score(COMMON, GOOD)
    assert gi.sweep(y, GOOD).roc_auc == gi.sweep_groups(y, GOOD, [1] * 600)[1].roc_auc == pytest.approx(auc)
    assert gi.auc_difference(y, GOOD, POOR).estimate == pytest.approx(auc - roc_auc_score(COMMON, POOR))
    assert gi.Bootstrap(y).average_precision(GOOD).estimate == pytest.approx(average_precision_score(COMMON, GOOD))
    assert gi.cost_difference(y, COMMON, ~COMMON, gi.Costs(fp=1, fn=1)).estimate == -600


@pytest.mark.parametrize("names", [("ill", "well"), (1, 2), (0, 2)])
def test_of_other_labels_the_rarer_is_positive(names):
    assert gi.sweep(np.array(names)[COMMON.astype(int)], -GOOD).pos_labels == names[:1]


@pytest.mark.parametrize(
    "call",
    [
        lambda **quiet: gi.sweep(COMMON, -GOOD, **quiet),
        lambda **quiet: gi.sweep(COMMON, GOOD, False, np.linspace(1, 2, 600), **quiet),
        lambda **quiet: gi.sweep_groups(COMMON, -GOOD, np.arange(600) % 3, **quiet),
        lambda **quiet: gi.multiclass_sweep(COMMON, np.c_[GOOD, -GOOD], **quiet),
        lambda **quiet: gi.auc_difference(COMMON, GOOD, -POOR, **quiet),
        lambda **quiet: gi.average_precision_difference(COMMON, -GOOD, POOR, **quiet),
    ],
)
def test_reversed_scores_get_one_warning(call, recwarn):
    call(warn=False)
    assert not recwarn
    call()
    assert ["clearly under 0.5" in str(warning.message) for warning in recwarn] == [True]


def test_noise_is_seldom_called_reversed(recwarn):
    for scores in np.random.default_rng(1).random((300, 200)):
        gi.sweep(np.arange(200) < 15, scores)
    assert len(recwarn) <= 4
