"""One-hot columns stay one-hot in new rows, whatever their types, their order and the options."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.backends import to_host
from tests.mixed_tables import rare_labels

pytestmark = pytest.mark.filterwarnings("ignore:.*borderline")
OPTIONS = [{"categorical": "vote"}, {"interpolation": "box"}, {"categorical": "vote", "interpolation": "box"}]
Y = rare_labels(300, (0.2, 0.1))


def dummies(**options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "flag": rng.random(300) < 0.5, "other": rng.random(300) < 0.5})
    table["site"] = rng.choice(list("pqrstu"), 300, p=[0.3, 0.3, 0.2, 0.1, 0.05, 0.05])
    table["shift"] = rng.choice(list("xyz"), 300, p=[0.6, 0.35, 0.05])
    return table, pd.get_dummies(table, **options)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("form", ["bool", "int", "float", "text", "mixed", "shuffled", "drop first", "asymmetric"])
@pytest.mark.parametrize("sampler", [gi.SMOTE(), gi.BorderlineSMOTE(kind="borderline-2")], ids=repr)
def test_every_new_row_has_a_real_pattern(sampler, form, options):
    X = dummies(drop_first=form == "drop first", dtype={"int": int, "float": float}.get(form, bool))[1]
    indicators = list(X.filter(like="_"))
    if form == "text":
        X = X.astype(dict.fromkeys(indicators, int)).astype(dict.fromkeys(indicators, str))
    elif form == "mixed":
        X = X.astype(dict.fromkeys(indicators[::2], int))
    elif form == "shuffled":
        X = X.sample(frac=1, axis=1, random_state=0).rename(columns=str)
    kinds = dict.fromkeys(indicators, "asymmetric") if form == "asymmetric" else None
    sampler = type(sampler)(**sampler.get_params() | options | {"column_kinds": kinds, "random_state": 0})
    new = sampler.fit_resample(X, Y)[0][300:]
    assert len(new)
    for prefix in "site_", "shift_":
        totals = new.filter(like=prefix).astype(int).sum(axis=1)
        assert set(totals) == ({0, 1} if form == "drop first" else {1})


def test_a_group_votes_as_the_column_that_it_encodes():
    table, X = dummies()
    result = gi.SMOTE(categorical="vote", random_state=0).resample(X, Y == 1)
    around = result.details()["neighbors"].groupby("row")["neighbor"].agg(list)
    made = pd.from_dummies(result.X.filter(like="_"), sep="_").join(result.X[["flag"]])
    for name in "site", "shift", "flag":
        winners = around.map(lambda rows, name=name: Counter(table[name][rows]).most_common()[0][0])
        assert made[name][300:].tolist() == winners[result.origin["source"][300:]].tolist()


def test_unrelated_flags_and_groups_keep_steps_of_their_own():
    steps = gi.SMOTE(interpolation="box", random_state=0).resample(dummies()[1], Y == 1).details()["steps"]
    assert len(steps.filter(like="step").T.drop_duplicates()) == 5


def test_every_backend_makes_the_same_rows(backend):
    X = dummies()[1].to_numpy(dtype=float)
    sampler = gi.SMOTE(column_kinds=dict.fromkeys(range(1, 10), "nominal"), random_state=0, **OPTIONS[-1])
    found = sampler.fit_resample(backend.asarray(X), backend.asarray(Y))[0]
    assert_array_equal(to_host(found), sampler.fit_resample(X, Y)[0])
