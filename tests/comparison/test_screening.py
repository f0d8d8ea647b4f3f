import numpy as np
import pytest

import gpuimb as gi
from tests.classifier.made_up import claims

TABLE = claims()
N, FRAUD = len(TABLE), (TABLE["outcome"] == "fraud").to_numpy()
RANDOM = np.random.default_rng(5)


def compare(options=None, **columns):
    return gi.compare(TABLE.assign(**columns), "outcome", models=["logistic"], techniques=["none"], **options or {})


@pytest.mark.parametrize(
    ("name", "values", "is_identifier"),
    [
        ("ref", [f"r{i}" for i in range(N)], True),
        ("number", RANDOM.permutation(N) + 1000, True),
        ("number", np.arange(N, dtype=float), True),
        ("CustomerID", RANDOM.integers(10**9, size=N // 3).repeat(3), True),
        ("customer", RANDOM.integers(50, size=N), True),
        ("device_id", RANDOM.integers(120, size=N), True),
        ("paid", RANDOM.integers(10**9, size=N), False),
        ("weight", RANDOM.normal(size=N), False),
        ("shop_id", RANDOM.integers(50, size=N), False),
        ("town", RANDOM.integers(400, size=N).astype(str), False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_identifiers_are_set_aside_and_named(name, values, is_identifier):
    c = compare(**{name: values})
    assert (name not in c.classifier().feature_names_in_) == is_identifier
    assert any(f"identifier: {name!r}" in note for note in c.notes) == is_identifier


def test_a_column_given_a_kind_is_kept():
    assert "n" in compare({"column_kinds": {"n": "numeric"}}, n=np.arange(N)).classifier().feature_names_in_


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.normal(-5 * FRAUD),
        np.where(FRAUD, "refunded", RANDOM.choice(["a", "z"], N)),
        np.where(FRAUD, np.nan, RANDOM.normal(size=N)),
        np.where(FRAUD, 5, RANDOM.choice([1, 2, 8, 9], N)),
        np.where(FRAUD & (np.arange(N) % 2 == 0), None, "x"),
        FRAUD & (np.arange(N) % 4 == 0),
        np.where(FRAUD & (np.arange(N) % 4 == 0), RANDOM.random(N), 0),
        np.where(FRAUD & (np.arange(N) % 4 == 0), "chargeback", RANDOM.choice(["paid", "open"], N)),
        np.where(FRAUD & (np.arange(N) % 4 == 0), RANDOM.random(N), RANDOM.choice([0, np.nan], N)),
        np.where(FRAUD & (np.arange(N) % 4 == 0), "chargeback", RANDOM.choice([f"s{i}" for i in range(40)], N)),
        (FRAUD & (np.arange(N) % 3 == 0)) | (np.arange(N) == np.flatnonzero(~FRAUD)[0]),
    ],
    ids=[
        "number",
        "level",
        "missing",
        "middle value",
        "missing in half",
        "flag",
        "refund",
        "status",
        "refund or blank",
        "one of many",
        "one exception",
    ],
)
def test_a_column_that_gives_the_answer_away_is_named(values):
    assert [note.partition(":")[0] for note in compare(after=values).notes] == ["Column 'after' is a likely leak"]
