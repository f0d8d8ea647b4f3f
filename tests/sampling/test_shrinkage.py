"""The smoothed bootstrap, and what holds for all new rows that need not lie between two parents."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpuimb as gi
from gpuimb.sampling.dataset import Distance, LocalDataset
from gpuimb.tables import open_table, read_labels
from tests.mixed_tables import awkward_columns, mixed_table, rare_labels

OUTWARD = [
    gi.RandomOverSampler(shrinkage=3, random_state=0),
    gi.SVMSMOTE(out_step=4, random_state=0),
    gi.ClusterCentroids(random_state=0),
]


def test_the_noise_is_normal_and_independent_at_silvermans_bandwidth():
    y = rare_labels(6000, (0.05, 0.1))
    # The majority is wide, so that no new value meets the end of a range.
    X = np.random.default_rng(0).normal(size=(6000, 5)) * [1, 10, 100, 1, 1] * np.where(y, 1, 10)[:, None]
    sampler = gi.RandomOverSampler(shrinkage={1: 2.0, 2: 0}, random_state=0)
    result = sampler.resample(X, y)
    assert sampler.shrinkage_ == {1: 2.0, 2: 0}
    assert sorted(sampler.sample_indices_) == sorted(gi.RandomOverSampler(random_state=0).fit(X, y).sample_indices_)
    noise = result.X - X[sampler.sample_indices_]
    new = result.origin["synthetic"].to_numpy()
    assert not noise[~new].any()
    assert_array_equal(result.y[new], np.ones(4800))
    scores = noise[new] / (2 * (4 / (7 * 6000)) ** (1 / 9) * X[y == 1].std(axis=0))
    assert stats.kstest(scores.ravel(), "norm").pvalue > 0.01
    assert_allclose(np.cov(scores.T), np.eye(5), atol=0.06)


def test_levels_flags_and_missing_values_are_the_sources():
    table = mixed_table(200)
    table = table.join(pd.get_dummies(table["plan"], dtype=float)).assign(code=np.arange(200) % 5 * 10)
    sampler = gi.RandomOverSampler(shrinkage=1, column_kinds={"code": "nominal"}, random_state=0)
    X, _ = sampler.fit_resample(table, rare_labels(200))
    sources = table.take(sampler.sample_indices_).set_axis(X.index)
    assert X.isna().equals(sources.isna())
    moved = [name for name in table if not X[name].equals(sources[name])]
    assert moved == ["amount", "narrow", "visits", "grade", "day"]


@pytest.mark.parametrize(
    ("shrinkage", "message"), [(-1, "0 or more"), ("1", "must be a number"), ({0: 1}, r"lacks \[1\]"), ({7: 1}, "7")]
)
def test_bad_shrinkage_is_named(shrinkage, message):
    with pytest.raises(ValueError, match=message):
        gi.RandomOverSampler(shrinkage=shrinkage).fit(mixed_table(50), rare_labels(50))


@pytest.mark.parametrize("sampler", OUTWARD, ids=repr)
def test_new_values_of_any_type_stay_in_range_and_are_those_that_a_model_sees(sampler):
    table = pa.table(awkward_columns(150))
    y = (np.argsort(np.argsort(table["zoned"].to_numpy())) < 40).astype(int)
    result = sampler.resample(table, y)
    assert result.X.schema == table.schema
    for name in set(table.column_names) - {"nothing", "no numbers", "duration"}:
        before, after = (pc.min_max(rows[name]).as_py() for rows in (table, result.X))
        assert before["min"] <= after["min"] <= after["max"] <= before["max"], name
    data = LocalDataset(open_table(table), read_labels(y), None, Distance())
    assert_allclose(data.matrix(sampler.plan(data)), data.schema.encode(open_table(result.X)).values, rtol=1e-12)
