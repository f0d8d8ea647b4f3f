"""Samplers on rows that are encoded already, as the classifier hands them over."""

import numpy as np
import pytest

import gpuimb as gi
from gpuimb.sampling.dataset import Distance, LocalDataset
from gpuimb.tables import Encoded, Schema, open_table, read_labels

SAMPLERS = [
    gi.NoResampling(),
    gi.Weighting(),
    gi.RandomOverSampler(random_state=0),
    gi.RandomUnderSampler(sampling_strategy=lambda y: {0: int((y == 1).sum())}, random_state=0),
    gi.SMOTE(column_weights={"amount": 9}, random_state=0),
    gi.SMOTEENN(random_state=0),
    gi.TomekLinks(missing="skip"),
]


@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: type(sampler).__name__)
def test_a_plan_for_some_encoded_rows_is_the_resampling_of_those_rows(sampler):
    table = gi.make_transactions(3000, random_state=0)
    X, y = table.drop(columns="fraud"), table["fraud"]
    X["shop"] = np.where(np.arange(3000) < 500, "closed", np.where(np.arange(3000) % 3, "web", "till"))
    weights = np.linspace(1, 2, 2500)
    schema = Schema.fit(open_table(X))
    some = Encoded(schema.encode(open_table(X)).values[500:], schema)
    data = LocalDataset(None, read_labels(y[500:]), None, Distance(), some)
    data.weights = weights

    plan = sampler.plan(data)

    expected = sampler.resample(X[500:], y[500:], weights)
    np.testing.assert_array_equal(data.matrix(plan), schema.encode(open_table(expected.X)).values)
    np.testing.assert_array_equal(data.weights_after(plan), expected.sample_weight)
    assert plan.is_identity == isinstance(sampler, gi.NoResampling)


def test_searches_under_weights_that_differ_only_in_the_middle_of_a_long_array_are_kept_apart():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 1200)), np.arange(30) < 10
    data = LocalDataset(open_table(X), read_labels(y), None, Distance())
    weights = np.ones(1200)
    skewed = np.where(np.arange(1200) == 600, 1e6, weights)
    data.measured_by(Distance(column_weights=weights)).class_neighbours(1, 3)
    found = data.measured_by(Distance(column_weights=skewed)).class_neighbours(1, 3)
    expected = gi.gower_distances(X, column_weights=skewed)[:10, :10].argsort(axis=1)[:, 1:4]
    np.testing.assert_array_equal(found.rows, expected)
