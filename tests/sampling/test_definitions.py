"""Each method against its plain reference, on mixed tables with ties and gaps."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gpuimb as gi
from tests import reference_samplers as reference
from tests.mixed_tables import mixed_table, rare_labels

pytestmark = pytest.mark.filterwarnings("ignore:.*(borderline|shortlisted|spread evenly|every row of class)")
few = settings(max_examples=15)


@st.composite
def problems(draw):
    seed, n = draw(st.integers(0, 10_000)), draw(st.sampled_from([70, 150]))
    table = mixed_table(n, seed, gaps=draw(st.sampled_from([0, 0.15])))
    table = table[draw(st.lists(st.sampled_from(list(table.columns)), min_size=1, unique=True))]
    return table, rare_labels(n, draw(st.sampled_from([(0.12,), (0.35,), (0.25, 0.1)])), seed), reference.gower(table)


def kept(sampler, table, y):
    sampler.fit_resample(table, y)
    return sampler.sample_indices_.tolist()


@few
@given(problems())
def test_tomek_links(problem):
    table, y, matrix = problem
    links, both = reference.tomek_links(matrix, y), gi.TomekLinks(sampling_strategy="all")
    linked = {row for link in links for row in link}
    assert kept(both, table, y) == [row for row in range(len(y)) if row not in linked]
    assert both.links_.tolist() == links
    spared = [row for row in range(len(y)) if row not in linked or y[row] == reference.rarest(y)]
    assert kept(gi.TomekLinks(), table, y) == spared


@few
@given(problems(), st.sampled_from([1, 2, 3]))
def test_near_miss(problem, version):
    table, y, matrix = problem
    assert kept(gi.NearMiss(version=version), table, y) == reference.near_miss(matrix, y, version)


@few
@given(problems(), st.integers(1, 4), st.sampled_from(["all", "mode"]))
def test_editing(problem, k, rule):
    table, y, matrix = problem
    options = {"n_neighbors": k, "kind_sel": rule}
    once = gi.EditedNearestNeighbours(sampling_strategy="all", **options)
    assert kept(once, table, y) == reference.edit(matrix, y, range(len(y)), k, rule, set(y))
    repeated = gi.RepeatedEditedNearestNeighbours(**options)
    assert kept(repeated, table, y) == reference.edit_in_rounds(matrix, y, [k] * 100, rule, True)
    assert kept(gi.AllKNN(**options), table, y) == reference.edit_in_rounds(matrix, y, range(1, k + 1), rule, False)
    assert kept(gi.NeighbourhoodCleaningRule(n_neighbors=k), table, y) == reference.cleaning_rule(matrix, y, k)


def same(a, b):
    return (pd.isna(a) and pd.isna(b)) or (not pd.isna(a) and not pd.isna(b) and a == b)


@few
@given(problems(), st.sampled_from(["line", "box"]))
def test_smote_rows_follow_from_their_parents_and_steps(problem, interpolation):
    table, y, matrix = problem
    result = gi.SMOTE(k_neighbors=3, interpolation=interpolation, random_state=0).resample(table, y)
    assert set(np.bincount(result.y)) == {np.bincount(y).max()}
    steps = result.details()["steps"]
    for label, made in steps.groupby(y[steps["source"]]):
        uses = made["source"].value_counts().reindex(np.flatnonzero(y == label), fill_value=0)
        assert uses.max() - uses.min() <= 1
    for new in steps.iloc[::3].to_dict("records"):
        source, neighbor = new["source"], new["neighbor"]
        assert neighbor in reference.nearest(matrix, source, 3, np.flatnonzero(y == y[source]))
        assert result.y[new["row"]] == y[source]
        for name, column in table.items():
            step = new.get(f"step_{name}", new.get("step"))
            assert 0 <= step < 1
            assert same(result.X[name].iloc[new["row"]], reference.smote_cell(column, source, neighbor, step))


@few
@given(problems().filter(lambda problem: "city" in problem[0]))
def test_a_vote_gives_the_commonest_value_among_the_neighbours(problem):
    table, y, matrix = problem
    result = gi.SMOTE(categorical="vote", random_state=0).resample(table, y)
    for row, source in result.origin.query("synthetic")["source"].items():
        around = reference.nearest(matrix, source, 5, np.flatnonzero(y == y[source]))
        assert (
            result.X["city"].fillna("gap").iloc[row] == Counter(table["city"].fillna("gap")[around]).most_common()[0][0]
        )


@few
@given(problems(), st.sampled_from(["borderline-1", "borderline-2"]))
def test_borderline_sources(problem, kind):
    table, y, matrix = problem
    sampler = gi.BorderlineSMOTE(kind=kind, m_neighbors=6, k_neighbors=3, random_state=0)
    new = sampler.resample(table, y).origin.query("synthetic")
    others = {row: reference.other_class_count(matrix, y, row, 6) for row in np.flatnonzero(y)}
    status = {row: "safe" if count < 3 else "borderline" if count < 6 else "lost" for row, count in others.items()}
    assert sampler.status_.to_dict() == status
    for source, neighbor, step, _ in new.itertuples(index=False):
        among = np.flatnonzero(y == y[source]) if kind == "borderline-1" else None
        assert status[source] == "borderline"
        assert neighbor in reference.nearest(matrix, source, 3, among)
        assert step < (1 if y[neighbor] == y[source] else 0.5)
    for label in {y[row] for row in status if status[row] == "borderline"}:
        assert (y[new["source"]] == label).sum() + (y == label).sum() == (y == 0).sum()


@few
@given(problems())
def test_adasyn_shares_are_in_proportion_and_exact(problem):
    table, y, matrix = problem
    result = gi.ADASYN(random_state=0).resample(table, y)
    assert set(np.bincount(result.y)) == {np.bincount(y).max()}
    uses, members = np.bincount(result.origin.query("synthetic")["source"], minlength=len(y)), np.flatnonzero(y == 1)
    claims = np.array([reference.other_class_count(matrix, y, row, 5) for row in members])
    assert (abs(uses[members] - claims / claims.sum() * uses[members].sum()) < 1).all()


@few
@given(problems(), st.sampled_from([(gi.SMOTETomek, gi.TomekLinks), (gi.SMOTEENN, gi.EditedNearestNeighbours)]))
def test_a_combined_sampler_cleans_the_rows_as_smote_returns_them(problem, kinds):
    table, y, _ = problem
    first = gi.SMOTE(random_state=3).resample(table, y)
    second = kinds[1](sampling_strategy="all").resample(first.X, first.y)
    assume(reference.rarest(y) in second.y)
    combined = kinds[0](random_state=3).resample(table, y)
    pd.testing.assert_frame_equal(combined.X.reset_index(drop=True), second.X.reset_index(drop=True))
    pd.testing.assert_frame_equal(combined.origin, first.origin.take(second.origin["source"]).reset_index(drop=True))
