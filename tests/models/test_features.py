import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpuimb.backends import to_host
from gpuimb.models.features import Features
from gpuimb.models.rows import LabelledRows, Rows, encode_table
from gpuimb.persistence.preprocessing import pack_preprocessor, unpack_preprocessor
from gpuimb.tables import open_table, read_labels


def learn(X, rare, column_kinds=None):
    table = open_table(X)
    labels = read_labels(table.backend.asarray(np.asarray(rare))).with_positive(True, "y")
    return Features.fit(LabelledRows(encode_table(table, column_kinds), labels))


def matrix(features, X, one_hot=True):
    table = open_table(X)
    return to_host(replace(features, one_hot=one_hot).transform(Rows.of(table, features.schema.encode(table))))


def test_numbers_are_standardised_and_missing_values_are_marked(backend):
    X = np.random.default_rng(0).uniform(5, 9, (100, 2))
    X[:7, 1] = np.nan
    found = matrix(learn(backend.asarray(X), np.arange(100) < 10), backend.asarray(X))
    expected = np.nan_to_num((X - np.nanmean(X, 0)) / np.nanstd(X, 0))
    np.testing.assert_allclose(found, np.c_[expected, np.isnan(X[:, 1])], atol=1e-6)


def test_levels_become_indicators_or_one_column_ordered_by_risk(backend):
    codes = np.repeat([0.0, 1, 2], [50, 30, 20])[:, None]
    features = learn(backend.asarray(codes), np.arange(100) % 50 < [*[5] * 50, *[20] * 50], column_kinds=["nominal"])
    new = backend.asarray(np.array([[0.0], [1], [2], [7], [np.nan]]))
    assert matrix(features, new).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    risk = matrix(features, new, one_hot=False)[:, 0]
    assert risk[2] < risk[0] < risk[3] == risk[4] == 0 < risk[1]


@pytest.mark.parametrize("trouble", [lambda x: np.r_[1e30, x[1:]], lambda x: x + 1e12], ids=["outlier", "far from 0"])
def test_float32_features_keep_the_ordinary_values_apart(trouble):
    x = trouble(np.random.default_rng(0).normal(size=20_000))
    found = matrix(learn(x[:, None], np.arange(len(x)) < 99), x[:, None])[1:, 0]
    assert found.dtype == np.float32
    assert found.std() == pytest.approx(1, abs=0.05)
    assert np.corrcoef(found, x[1:] - x[1:].mean())[0, 1] > 0.999


def test_a_hundred_thousand_levels_give_a_few_columns_and_keep_the_telling_ones():
    shop = np.r_[np.arange(100_000), np.arange(100_000), np.full(20, 77)].astype(str)
    rare = (np.arange(len(shop)) % 211 == 0) | (shop == "77")
    features = learn(pd.DataFrame({"shop": shop}), rare, {"shop": "nominal"})
    assert features.schema.columns[0].levels.keys == ["77"]
    assert features.width <= 3
    risky, ordinary, unseen = matrix(features, pd.DataFrame({"shop": ["77", "211", "new"]}), one_hot=False)[:, 0]
    assert risky > 2
    assert ordinary == unseen


def test_features_do_not_depend_on_how_levels_are_stored_and_survive_json():
    words = np.random.default_rng(0).choice(["a", "b", "c", "d"], 200)
    rare, plain = np.arange(200) % 7 == 0, pd.DataFrame({"w": words})
    reordered = pd.DataFrame({"w": pd.Categorical(words, ["d", "unused", "b", "a", "c"])})
    loaded = unpack_preprocessor(json.loads(json.dumps(pack_preprocessor(learn(reordered, rare)))))
    np.testing.assert_array_equal(matrix(loaded, plain), matrix(learn(plain, rare), plain))


def test_constant_and_empty_columns_give_finite_features():
    X = pd.DataFrame({"same": 3.0, "empty": np.nan, "none": None, "x": np.arange(20)})
    assert np.isfinite(matrix(learn(X, X.x < 4), X.assign(same=1e140, empty=2.0))).all()
