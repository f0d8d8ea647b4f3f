import numpy as np
import pytest

import gpuimb as gi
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


def test_bad_groups_are_named():
    y, score = [0, 1, 0, 0, 0, 1], range(6)
    with pytest.raises(ValueError, match="Group 'b' has no positive row"):
        gi.sweep_groups(y, score, list("aabbaa"))
    with pytest.raises(ValueError, match="6 rows, but groups has 2"):
        gi.sweep_groups(y, score, ["a", "b"])
    groups = gi.sweep_groups(y, score, list("aaabbb"))
    with pytest.raises(KeyError, match="The groups are"):
        groups["c"]
    with pytest.raises(ValueError, match="7 entries, but there are 6 rows"):
        groups.table(2, costs=gi.Costs(fp=1, fn=range(7)))
