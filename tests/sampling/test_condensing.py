"""Condensed nearest neighbours and one-sided selection, against a row-by-row reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

import gpuimb as gi
from gpuimb.backends.draws import Draws
from gpuimb.sampling import condensing
from tests import reference_samplers as reference
from tests.mixed_tables import mixed_table, rare_labels


def seeds_of(y, count, random_state):
    members = {label: np.flatnonzero(y == label) for label in set(y) - {reference.rarest(y)}}
    return {label: Draws.seeded(random_state).for_class(rows).choose(rows, count) for label, rows in members.items()}


@settings(max_examples=20)
@given(
    st.integers(0, 1000),
    st.lists(st.sampled_from(list(mixed_table(1).columns)), min_size=1, unique=True),
    st.sampled_from([(0.1,), (0.3, 0.15)]),
    st.integers(1, 4),
    st.integers(1, 3),
    st.sampled_from(["distinct", "skip"]),
)
def test_the_rows_kept_are_those_of_the_definition(seed, columns, shares, k, n_seeds, missing):
    table, y = mixed_table(110, seed)[columns], rare_labels(110, shares, seed)
    matrix = reference.gower(table, missing)
    seeds = seeds_of(y, n_seeds, seed)
    options = {"n_neighbors": k, "n_seeds_S": n_seeds, "missing": missing, "random_state": seed}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(condensing, "_BLOCK_ROWS", 16)
        condensed = gi.CondensedNearestNeighbour(**options).fit(table, y)
    assert condensed.sample_indices_.tolist() == reference.condensed(matrix, y, seeds, k)
    if missing == "distinct":
        one_sided = gi.OneSidedSelection(**options).fit(table, y)
        assert one_sided.sample_indices_.tolist() == reference.one_sided(matrix, y, seeds, k)


@pytest.mark.parametrize("n_neighbors", [None, KNeighborsClassifier(1, metric="chebyshev")])
def test_the_store_classifies_every_dropped_row_rightly(n_neighbors):
    X, y = np.random.default_rng(0).normal(size=(1500, 3)), rare_labels(1500, (0.05,))
    sampler = gi.CondensedNearestNeighbour(n_neighbors=n_neighbors, metric="euclidean", random_state=0)
    rule = (n_neighbors or KNeighborsClassifier(1)).fit(*sampler.fit_resample(X, y))
    assert rule.score(X, y) == 1
    assert rule.n_samples_fit_ < 500
    (store,) = sampler.estimators_
    assert store.classes_.tolist() == [0, 1]
    assert store.sample_indices_.tolist() == sampler.sample_indices_.tolist()
