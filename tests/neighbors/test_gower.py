from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpuimb as gi
from gpuimb.backends import backend_of, to_host
from tests import reference_samplers as reference
from tests.mixed_tables import FRAME_TYPES, as_frame, mixed_table

ORACLES = Path(__file__).parents[1] / "oracles"
KINDS = {"smoker": "nominal", "rare": "asymmetric"}


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
@pytest.mark.parametrize(
    ("case", "kinds", "weights"),
    [
        ("mixed", KINDS, None),
        ("mixed_weighted", KINDS, [2, 0.5, 1, 3, 1, 1.5, 0.25]),
        ("mixed_zero_weights", KINDS, [2, 0.5, 0, 3, 1, 1.5, 0]),
        ("mixed_no_asym", KINDS | {"rare": "nominal"}, None),
        ("mixed_ranks", KINDS | {"grade": "rank"}, None),
    ],
)
def test_it_matches_r(case, kinds, weights, frame_type):
    grades = pd.CategoricalDtype(["none", "low", "mid", "high", "top", "extreme"], ordered=True)
    table = as_frame(pd.read_csv(ORACLES / "mixed.csv", dtype={"grade": grades}), frame_type)
    expected = np.loadtxt(ORACLES / f"gower_{case}.csv", delimiter=",")
    assert_allclose(gi.gower_distances(table, None, kinds, weights), expected, rtol=0, atol=1e-15)


def ordered(values):
    return pd.Categorical(list(values), list("abcd"), ordered=True)


@pytest.mark.parametrize(
    ("columns", "kinds", "expected"),
    [
        ({"a": [0, 1, 2], "b": 5}, None, [0.25, 0.5, 0.25]),
        ({"a": [0, 1, 2], "b": np.nan}, None, [0.5, 1, 0.5]),
        ({"a": [0, 1, 2], "b": None}, None, [0.5, 1, 0.5]),
        ({"o": ordered("abd")}, None, [1 / 3, 1, 2 / 3]),
        ({"o": ordered("bcd")}, None, [0.5, 1, 0.5]),
        ({"o": list("abd")}, {"o": list("abcd")}, [1 / 3, 1, 2 / 3]),
        ({"a": [0, 1, 2], "l": [False, False, True]}, None, [0.25, 1, 0.75]),
        ({"a": [0, 1, 2], "l": [False, False, True]}, {"l": "asymmetric"}, [0.5, 1, 0.75]),
        ({"a": [0, 1, 2], "s": 1}, {"s": "asymmetric"}, [0.25, 0.5, 0.25]),
        ({"a": [5, 5, np.nan]}, None, [0, np.nan, np.nan]),
        ({"a": [1, 2, 100], "b": [3, 4, 5]}, ["ordinal", "ordinal"], [0.5, 1, 0.5]),
        ({"id": 2**62 + np.array([0, 1, 4])}, None, [0.25, 1, 0.75]),
        ({"t": pd.to_datetime(1_700_000_000 * 10**9 + np.array([0, 1, 4]))}, None, [0.25, 1, 0.75]),
    ],
)
def test_corner_cases(columns, kinds, expected):
    distances = gi.gower_distances(pd.DataFrame(columns), column_kinds=kinds)
    assert_allclose(distances[np.triu_indices(3, 1)], expected)
    assert_array_equal(distances.diagonal(), 0)


@given(
    st.integers(0, 999),
    st.sampled_from(FRAME_TYPES),
    st.sampled_from(FRAME_TYPES),
    st.sampled_from(["skip", "distinct"]),
)
def test_two_tables_share_their_ranges_and_levels(seed, first, second, missing):
    table = mixed_table(40, seed)
    X, Y = as_frame(table[:20], first), as_frame(table[20:][table.columns[::-1]], second)
    assert_allclose(gi.gower_distances(X, Y, missing=missing), reference.gower(table, missing)[:20, 20:], atol=1e-15)


def test_times_compare_across_units_and_types():
    days = pa.table({"t": pa.array([0, 2], pa.date32())})
    hours = pd.DataFrame({"t": pd.to_datetime(["1970-01-01 12:00", "1969-12-30 00:00"]).as_unit("ns")})
    assert_array_equal(gi.gower_distances(days, hours), [[0.125, 0.5], [0.375, 1]])
    assert_array_equal(gi.NearestNeighbors(2).fit(days).kneighbors(hours)[0], [[0.25, 0.75], [1, 2]])
    assert_array_equal(gi.NearestNeighbors(2).fit(hours).kneighbors(days)[0], [[0.2, 0.8], [0.6, 1.6]])


def test_the_result_is_on_the_device_of_the_input(backend):
    X = np.random.default_rng(0).random((30, 3))
    expected = gi.gower_distances(X, device="cpu")
    for data in X, backend.asarray(X):
        distances = gi.gower_distances(data, device=backend.name)
        assert backend_of(distances).name == backend_of(data).name
        assert_array_equal(to_host(distances), expected)


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"1,000,000 x 1,000,000 distances would need 8\.0 TB.*NearestNeighbors"):
        gi.gower_distances(np.zeros((10**6, 1)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"column_kinds": {"town": "nominal"}}, ValueError, "'town', which is not a column"),
        ({"column_kinds": {"city": "numeric"}}, TypeError, "'city' holds text"),
        ({"column_kinds": {"city": "asymmetric"}}, TypeError, "'city' cannot be asymmetric"),
        ({"column_kinds": {"city": "label"}}, ValueError, "The kinds are"),
        ({"column_kinds": {"city": ["Oslo", "Lima"]}}, ValueError, "'city' holds .* no place in the order"),
        ({"column_kinds": ["ignore"] * 8}, ValueError, "nothing to measure"),
        ({"column_weights": [1, 2]}, ValueError, "a list of 8"),
        ({"column_weights": {"day": -1}}, ValueError, "weight of column 'day'"),
        ({"column_weights": [0] * 8}, ValueError, "all zero"),
        ({"missing": "drop"}, ValueError, "'skip' or 'distinct'"),
        (
            {"Y": mixed_table(9).rename(columns={"day": "Day"})},
            ValueError,
            r"lacks the columns \['day'\]. It has \['Day'\]",
        ),
        ({"Y": mixed_table(9).assign(amount="much")}, TypeError, "'amount' held number values before"),
        ({"Y": mixed_table(9).assign(city=3)}, TypeError, "'city' held text values before"),
        ({"Y": mixed_table(9).assign(amount=-np.inf)}, ValueError, "'amount' holds an infinite value at position 0"),
        ({"Y": mixed_table(9).assign(amount=1e300)}, ValueError, "past the limit"),
        ({"Y": np.zeros((2, 3))}, ValueError, "3 columns, but 8 are expected"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        gi.gower_distances(mixed_table(30), **options)


@pytest.mark.parametrize(
    ("first", "second", "kinds", "expected"),
    [
        ([1, 2, 3], [1], [np.array([3, 1, 2])], [0, 0.5, 0.5]),
        (["a", "b", "d"], ordered("a"), None, [0, 1 / 3, 1]),
        (["a", "b", "d"], [np.nan], None, [np.nan] * 3),
    ],
)
def test_it_does_not_matter_which_table_comes_first(first, second, kinds, expected):
    X, Y = pd.DataFrame({"g": first}), pd.DataFrame({"g": second})
    assert_allclose(gi.gower_distances(X, Y, kinds).ravel(), expected)
    assert_allclose(gi.gower_distances(Y, X, kinds).ravel(), expected)


def test_arrow_intervals_are_levels_and_a_vanishing_range_is_refused():
    table = pd.DataFrame({"band": pd.cut([1, 5, 9], 3)})
    assert_array_equal(gi.gower_distances(pa.Table.from_pandas(table)), gi.gower_distances(table))
    with pytest.raises(ValueError, match="column 0 differ by less than the limit"):
        gi.gower_distances([[0.0], [1e-310]])
