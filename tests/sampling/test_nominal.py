"""SMOTENC and SMOTEN are SMOTE with kinds set."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpuimb as gi
from tests.mixed_tables import rare_labels

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"amount": RNG.normal(size=90), "zip": RNG.choice([10, 50, 90], 90), "age": RNG.integers(0, 9, 90)}
)
Y = rare_labels(90)


@pytest.mark.parametrize("features", [["zip"], [1], [-2], np.array([False, True, False]), pd.Index(["zip"])])
def test_smotenc_takes_names_positions_and_masks(features):
    sampler = clone(gi.SMOTENC(features, random_state=0))
    X, _ = sampler.fit_resample(TABLE, Y)
    assert X.equals(gi.SMOTE(column_kinds={"zip": "nominal"}, random_state=0).fit_resample(TABLE, Y)[0])
    assert set(X["zip"]) == {10, 50, 90}
    assert (sampler.categorical_features_.tolist(), sampler.continuous_features_.tolist()) == ([1], [0, 2])
    assert sampler.categorical_encoder_.categories_[0].tolist() == [10, 50, 90]
    assert sampler.median_std_ == {1: pytest.approx(TABLE[Y == 1].drop(columns="zip").std(ddof=0).median())}


def test_smoten_votes_on_every_column_that_is_not_ignored():
    X, _ = gi.SMOTEN(column_kinds={"amount": "ignore"}, random_state=0).fit_resample(TABLE, Y)
    plain = gi.SMOTE(column_kinds=["ignore", "nominal", "nominal"], categorical="vote", random_state=0)
    assert X.equals(plain.fit_resample(TABLE, Y)[0])


def test_smotenc_is_a_step_of_another_sampler():
    X, _ = gi.SMOTETomek(smote=gi.SMOTENC(["zip"]), random_state=0).fit_resample(TABLE, Y)
    assert set(X["zip"]) == {10, 50, 90}


@pytest.mark.parametrize(
    ("features", "message"),
    [(["town"], "has 'town'"), ([3], "has 3"), ([True], "mask of 1 columns"), ("zip", "must be 'auto', or a list")],
)
def test_bad_categorical_features_are_named(features, message):
    with pytest.raises(gi.InputError, match=f"categorical_features .*{message}"):
        gi.SMOTENC(features).fit(TABLE, Y)
