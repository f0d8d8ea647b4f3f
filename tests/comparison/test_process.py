"""A comparison does its work once, and leaves the process as it found it."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info

import gpuimb as gi
from gpuimb.tables import Schema
from tests.classifier.made_up import claims

TABLE = claims()


def test_a_table_is_encoded_once_for_every_technique_and_fold(monkeypatch):
    calls, encode = [], Schema.encode
    monkeypatch.setattr(Schema, "encode", lambda *arguments: calls.append(1) or encode(*arguments))
    assert len(gi.compare(TABLE, "outcome", models=["logistic"]).summary) == 7
    assert len(calls) == 1


def test_comparisons_at_once_leave_the_warning_filters_and_thread_limits_as_they_were():
    def state():
        return list(warnings.filters), warnings.showwarning, [pool["num_threads"] for pool in threadpool_info()]

    def compare(n_rows):
        return gi.compare(TABLE[:n_rows], "outcome", models=["random_forest"], techniques=["none", "undersample"])

    compare(500)
    before = state()
    with ThreadPoolExecutor(3) as pool:
        assert all(c.notes == () for c in pool.map(compare, (500, 1_500, 900)))
    assert state() == before


@pytest.mark.filterwarnings("always")
def test_a_users_estimator_that_warns_gets_a_note(recwarn):
    c = gi.compare(TABLE, "outcome", models=[LogisticRegression(max_iter=1), "neural_net"], techniques=["none"])
    assert [note[:25] for note in c.notes] == ["A fit warned: lbfgs faile"]
    assert not recwarn
