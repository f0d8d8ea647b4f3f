from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuimb.backends import to_host
from gpuimb.tables import open_vector, read_labels, read_numbers, read_weights


def read_positives(y, pos_label=None):
    return read_labels(y).with_positive(pos_label, "y")


def polars_series(values):
    return pytest.importorskip("polars").Series("y", values)


VECTORS = [list, np.array, pd.Series, pd.Categorical, pd.array, pa.array, lambda v: pa.chunked_array([v[:1], v[1:]])]


@pytest.mark.parametrize("make", [*VECTORS, polars_series])
@pytest.mark.parametrize(("low", "high"), [(-1, 1), (False, True), ("no", "yes"), (0.5, 2.5), (2**62, 2**62 + 1)])
def test_any_vector_of_any_label_type_is_read_and_returned(make, low, high):
    y = make([high, low, high, high])
    labels, positives = read_labels(y), read_positives(y)
    assert (labels.codes.tolist(), labels.classes.tolist(), labels.counts.tolist()) == (
        [1, 0, 1, 1],
        [low, high],
        [1, 3],
    )
    assert (positives.is_positive.tolist(), positives.positive_labels) == ([False, True, False, False], (low,))
    taken = open_vector(y, "y").take(np.array([1, 0, 0]))
    assert type(taken) is type(y)
    assert np.asarray(taken).tolist() == [low, high, high]


@given(st.lists(st.integers(-3, 9), min_size=1, max_size=12), st.integers(1, 3000))
def test_labels_equal_numpys_however_rare_a_class_is(backend, few, n_common):
    y = np.random.default_rng(0).permutation(few + [few[0]] * n_common)
    labels, (classes, codes, counts) = read_labels(backend.asarray(y)), np.unique(y, False, True, True)
    assert (labels.classes.tolist(), labels.counts.tolist()) == (classes.tolist(), counts.tolist())
    assert to_host(labels.codes).tolist() == codes.tolist()


def test_unused_categories_are_not_classes_and_mixed_labels_stay_as_they_are():
    assert read_labels(pd.Categorical(["z", "a"], ["z", "m", "a"])).classes.tolist() == ["a", "z"]
    assert read_labels(["1", 1, 1]).counts.tolist() == [2, 1]


def test_several_labels_can_be_positive():
    assert read_positives([*"abca"], ["c", "b"]).is_positive.tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("read", "error", "message"),
    [
        (
            lambda: read_positives([*"abc"]),
            ValueError,
            "3 classes, so the positive one must be named with pos_label: 'a'",
        ),
        (lambda: read_positives([0, 1], "1"), ValueError, "positive label '1' does not occur"),
        (lambda: read_positives([0, 1], [0, 1]), ValueError, "some not"),
        (lambda: read_labels(["a", None]), ValueError, "1 missing label"),
        (lambda: read_labels(np.r_[np.zeros(999), np.nan]), ValueError, "position 999"),
        (lambda: read_labels([0, np.inf]), ValueError, "infinite"),
        (lambda: read_labels(np.zeros((3, 2))), ValueError, "one column"),
        (lambda: read_numbers(["a"], "y_score"), TypeError, "y_score must hold numbers"),
        (lambda: read_numbers(np.ma.array([1.0]), "y_score"), TypeError, "masked"),
        (lambda: read_weights([1, -2], 2), ValueError, "negative"),
        (lambda: read_weights([1, None], 2), ValueError, "missing or infinite"),
        (lambda: read_weights([1], 2), ValueError, "1 values, but there are 2 rows"),
        (lambda: read_weights([0, 0], 2), ValueError, "zero for every row"),
    ],
)
def test_bad_vectors_are_named(read, error, message):
    with pytest.raises(error, match=message):
        read()


@pytest.mark.parametrize("make", [list, pa.array, pd.Series, polars_series, lambda v: np.array(v, "M8[us]")])
def test_labels_that_are_times_stay_times(make):
    early, late = datetime(2020, 1, 1), datetime(2021, 1, 1)
    assert read_positives(make([late, early, late]), early).positive_labels == (early,)
