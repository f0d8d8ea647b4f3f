import numpy as np
import pytest

import gpuimb as gi
from gpuimb.evaluation import CURVES
from tests.evaluation.reference import on


def test_each_group_is_the_sweep_of_its_rows(backend):
    rng = np.random.default_rng(0)
    split = rng.choice(["train", "validation", "test"], 600)
    y = rng.random(600) < np.where(split == "test", 0.7, 0.1)  # In one group the positives are not the rarer class.
    score, weights, amount = rng.random(600) + y / 2, rng.random(600), rng.lognormal(size=600)
    groups = gi.sweep_groups(*on(backend, y, score), split, sample_weight=weights)
    table = groups.table(0.6, ["recall", "cost"], costs=gi.Costs(fp=1, fn=amount))
    assert list(groups) == list(table.index) == ["test", "train", "validation"]
    for name, row in table.iterrows():
        own = split == name
        alone = gi.sweep(y[own], score[own], True, weights[own])
        point = alone.at(0.6, gi.Costs(fp=1, fn=amount[own]))
        expected = [alone.roc_auc, alone.roc_auc_interval().low, point.recall, point.cost]
        assert row[["roc_auc", "roc_auc_low", "recall", "cost"]].tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weighted", [False, True])
def test_a_group_that_lacks_a_class_gets_nan_and_stops_no_other(backend, weighted):
    y, score = np.array([0, 1, 0, 1, 0, 0, 0, 1, 1, 0, 1]), np.linspace(0.1, 0.9, 11)
    names = ["both"] * 4 + ["negatives"] * 3 + ["positives"] * 2 + ["weightless"] * 2
    weights = np.r_[np.full(9, 2.0), 0, 0] if weighted else None
    groups = gi.sweep_groups(*on(backend, y, score), names, sample_weight=weights)
    table = groups.table(0.3, costs=gi.Costs(fp=1, fn=np.arange(11.0)))
    assert table.loc["both", ["roc_auc", "recall"]].tolist() == [0.75, 0.5]
    assert table.loc["negatives", ["roc_auc", "average_precision", "recall", "mcc", "f1"]].isna().all()
    assert table.loc["negatives", ["fpr", "cost"]].tolist() == [1, 6 if weighted else 3]
    assert table.loc["positives", "recall"] == 1
    assert "roc_auc=nan" in repr(groups)
    for name in ["negatives", "positives", "weightless"] if weighted else ["negatives", "positives"]:
        own, in_use = groups[name], gi.Costs(fp=1, fn=5, prevalence=0.1)
        undefined = [own.roc_auc, own.roc_auc_variance, own.ks, *own.roc_auc_interval(), own.at(0.5, in_use).cost]
        undefined += [own.best("f1").threshold, own.best(in_use).cost, own.best("recall", min_precision=0.5).recall]
        undefined += own.interval("precision", 0.5, prevalence=0.1, groups=np.arange(names.count(name)))
        assert np.isnan(undefined).all()
        assert np.isnan(own.precision_at_recall(0.5)) == (name != "positives")
        assert np.isnan(own.brier_score) == own.calibration().empty == (name == "weightless")
        assert own.hull()[0] == own.thresholds(2)[0] == own.table(alpha=0.05)["threshold"][0] == np.inf
        assert all(len(own.curve(curve, costs=in_use)) for curve in CURVES)
        with pytest.raises(ValueError, match="lack a class"):
            own.best("f1").flag([0.5])


def test_bad_groups_are_named():
    y, score = [0, 1, 0, 0, 0, 1], range(6)
    with pytest.raises(ValueError, match="6 rows, but groups has 2"):
        gi.sweep_groups(y, score, ["a", "b"])
    groups = gi.sweep_groups(y, score, list("aaabbb"))
    with pytest.raises(KeyError, match="The groups are"):
        groups["c"]
    with pytest.raises(ValueError, match="7 entries, but there are 6 rows"):
        groups.table(2, costs=gi.Costs(fp=1, fn=range(7)))
