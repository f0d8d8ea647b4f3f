"""The contract of every backend's search: the plain float64 brute force, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gpuimb.backends import ASYMMETRIC, NOMINAL, NUMERIC, Neighbours, to_host
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.draws import shuffled_keys
from gpuimb.backends.screen import Screen
from gpuimb.backends.threads import thread_limit
from tests import reference_distances as reference

NUMBERS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few values": lambda rng, n: rng.integers(0, 4, n),
    "flag": lambda rng, n: rng.random(n) < 0.3,
    "tenths": lambda rng, n: rng.integers(0, 12, n) / 10,
    "far from zero": lambda rng, n: 1e9 + rng.random(n),
    "heavy tail": lambda rng, n: np.exp(rng.normal(size=n) * 8),
    "outlier": lambda rng, n: np.where(np.arange(n) == rng.integers(n), 1e30, rng.normal(size=n)),
    "close to tied": lambda rng, n: rng.integers(0, 3, n) + rng.random(n) * 1e-9,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-30,
    "sorted": lambda rng, n: np.arange(n),
    "constant": lambda rng, n: np.full(n, 7),
}
LEVELS = {
    "nominal": (NOMINAL, lambda rng, n: rng.integers(0, 3, n)),
    "identifier": (NOMINAL, lambda rng, n: rng.integers(0, n, n)),
    "asymmetric": (ASYMMETRIC, lambda rng, n: rng.random(n) < 0.3),
}


@st.composite
def searches(draw, most_rows):
    """Reference rows, queries (some of them reference rows, some beyond their range) and a metric."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    name = draw(st.sampled_from(["gower", "gower", "gower", "manhattan", "euclidean"]))
    makers = {key: (NUMERIC, make) for key, make in NUMBERS.items()} | (LEVELS if name == "gower" else {})
    palette = draw(st.lists(st.sampled_from(sorted(makers)), min_size=1, max_size=3))
    columns = [makers[key] for key in rng.choice(palette, draw(st.sampled_from([1, 2, 3, 5, 8, 19])))]
    n, m = draw(st.sampled_from([1, 2, 7, 65, most_rows // 2, most_rows])), draw(st.sampled_from([1, 3, 37]))
    table = np.column_stack([make(rng, n + m) for _, make in columns]).astype(draw(st.sampled_from(["f4", "f8"])))
    if name == "gower":
        share = draw(st.sampled_from([0, 0, 0.05, 0.6])) * rng.integers(0, 2, len(columns))
        table[rng.random(table.shape) < share] = np.nan
    values, queries = table[:n], np.concatenate([table[n:], table[:m]])
    exclude = np.concatenate([np.full(m, -1), np.arange(len(queries) - m)])
    weights = rng.choice([0, 1e-9, 0.3, 1, 7], len(columns)) if draw(st.booleans()) else np.ones(len(columns))
    weights[0] = weights[0] or 1
    metric = reference.metric_for(values, name, [kind for kind, _ in columns], weights, draw(st.booleans()))
    among = np.flatnonzero((rng.random(n) < draw(st.sampled_from([1, 0.5]))) | (np.arange(n) == 0))
    return values, queries, exclude, among, metric


def check_search(backend, case, k, farthest):
    values, queries, exclude, among, metric = case
    put, done = backend.asarray, []
    found = backend.index(put(values), put(among), metric).search(put(queries), k, put(exclude), farthest, done.append)
    distances, rows = reference.neighbours(reference.distances(queries, values, metric), k, among, exclude, farthest)
    assert_array_equal(to_host(found.rows), rows)
    assert_array_equal(to_host(found.distances), distances)
    assert sum(done) == len(queries)


@given(case=searches(300), k=st.sampled_from([1, 2, 5, 40]), farthest=st.booleans())
def test_search_equals_brute_force(backend, case, k, farthest):
    check_search(backend, case, k, farthest)


@settings(max_examples=400)
@given(case=searches(3000), k=st.sampled_from([1, 2, 5, 300]), farthest=st.booleans(), threads=st.integers(1, 3))
def test_skipping_tiles_loses_no_neighbour(case, k, farthest, threads):
    with thread_limit(threads):
        check_search(CpuBackend(), case, k, farthest)


@given(case=searches(1500), k=st.sampled_from([1, 5, 40]), farthest=st.booleans())
def test_ties_go_to_the_lower_key(backend, case, k, farthest):
    values, queries, exclude, among, metric = case
    put, keys = backend.asarray, shuffled_keys(np.arange(len(values)))
    index = backend.index(put(values), put(keys[among]), metric)
    found = index.search(put(queries), k, put(exclude), farthest, lambda _: None)
    # The plain search of the same rows, moved into the order of their keys.
    order = np.argsort(keys)
    place = np.r_[np.argsort(order), np.full(len(queries), -1)]
    matrix = reference.distances(queries, values[order], metric)
    _, rows = reference.neighbours(matrix, k, place[among], place[exclude], farthest)
    assert_array_equal(to_host(found.rows), np.append(keys[order], -1)[rows])
    if not farthest and k < len(among):
        last = Neighbours(found.distances[:, -1], found.rows[:, -1])
        assert (to_host(index.count_closer(put(queries), 99, put(exclude), last, lambda _: None)) == k - 1).all()


def check_count(backend, case, k, seed):
    values, queries, exclude, among, metric = case
    matrix, rng = reference.distances(queries, values, metric), np.random.default_rng(seed)
    rivals, expected = [], []
    for i, row in enumerate(matrix):
        ranking = reference.ranked(row, np.arange(len(values)))
        place = rng.integers(min(len(values), 2 * k + 2))
        rivals.append(ranking[place])
        expected.append(min(k, np.isin(ranking[:place], among[among != exclude[i]]).sum()))
    put = backend.asarray
    rival = Neighbours(put(matrix[np.arange(len(matrix)), rivals]), put(np.array(rivals)))
    index = backend.index(put(values), put(among), metric)
    assert_array_equal(to_host(index.count_closer(put(queries), k, put(exclude), rival, lambda _: None)), expected)


@given(case=searches(700), k=st.sampled_from([1, 3, 50]), seed=st.integers(0, 99))
def test_count_closer_equals_the_rank_of_the_rival(backend, case, k, seed):
    check_count(backend, case, k, seed)


@given(case=searches(700).filter(lambda case: case[-1].name == "gower"))
def test_gower_matrix_equals_the_definition(backend, case):
    values, queries, _, _, metric = case
    found = backend.distances(backend.asarray(queries), backend.asarray(values), metric)
    assert_array_equal(to_host(found), reference.distances(queries, values, metric))


@pytest.mark.parametrize("step", [1, 0.1, 1e-9])
@pytest.mark.parametrize("skip_missing", [False, True])
@pytest.mark.parametrize("farthest", [False, True])
def test_rows_that_differ_only_in_an_identifier_tie_exactly(step, skip_missing, farthest):
    """With the smallest step, values that float32 cannot tell apart must not be taken for ties."""
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(0, 900, 2000), rng.integers(0, [4, 2], (2000, 2))]).astype(float)
    values[:, 1] += rng.integers(0, 3, 2000) * step
    values[rng.random(2000) < 0.02, 0] = np.nan
    queries = np.concatenate([values[:100], values[:20] + np.array([0, 0, 1e30])])
    metric = reference.metric_for(values, "gower", [NOMINAL, NUMERIC, NUMERIC], np.ones(3), skip_missing)
    check_search(CpuBackend(), (values, queries, np.arange(120), np.arange(2000), metric), 5, farthest)


@pytest.mark.parametrize("name", ["gower", "manhattan", "euclidean"])
@pytest.mark.parametrize("farthest", [False, True])
def test_a_query_too_far_for_float32_is_still_exact(backend, name, farthest):
    values = np.random.default_rng(0).random((200, 3))
    queries = np.array([[1e140, 0.5, 0.5], [0.5, -1e45, 0.5], [0.5, 0.5, 0.5]])
    check_search(
        backend, (values, queries, np.full(3, -1), np.arange(200), reference.metric_for(values, name)), 3, farthest
    )


@pytest.mark.parametrize("name", ["manhattan", "euclidean"])
@pytest.mark.parametrize(("scale", "weight"), [(1e-160, 1), (2e-162, 1), (1e-163, 1e9), (1e-299, 0.3), (1, 1e-322)])
def test_differences_that_underflow_are_still_exact(backend, name, scale, weight):
    values = np.random.default_rng(0).normal(size=(400, 8)) * scale
    queries = np.vstack([values[:20], np.full(8, 1e140)])
    metric = reference.metric_for(values, name, [NUMERIC] * 8, np.full(8, float(weight)))
    for farthest in False, True:
        check_search(backend, (values, queries, np.arange(21), np.arange(400), metric), 3, farthest)


@pytest.mark.parametrize(
    ("name", "scale"), [("euclidean", 1e-140), ("euclidean", 1e-160), ("manhattan", 1e-160), ("manhattan", 1e-299)]
)
def test_the_screen_tells_tiny_rows_apart(name, scale):
    """If it did not, every pair would be measured in float64."""
    values = np.random.default_rng(0).normal(size=(400, 30)) * scale
    screen = Screen.fit(reference.metric_for(values, name), values[:31])
    projection = screen.project(values, farthest=False)
    apart = np.linalg.norm(projection.coordinates[1:] - projection.coordinates[0], 2 if name == "euclidean" else 1, 1)
    assert np.mean(apart <= apart.min() * (1 + screen.slack) + projection.margin[0]) < 0.02
