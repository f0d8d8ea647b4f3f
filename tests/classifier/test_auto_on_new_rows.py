"""What "auto" learns of codes and identifiers must not mislead it on rows that it has not met."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gpuimb as gi
from gpuimb.persistence.archive import Archive

N = 2_500


def auto():
    return gi.ImbalancedClassifier("auto", random_state=0)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("seed", [12, 5])
def test_codes_that_are_new_get_an_ordinary_probability(seed, grouped):
    random = np.random.default_rng(seed)
    shop, x = np.r_[random.integers(250, size=N), random.integers(250, 900, N)], random.normal(size=2 * N)
    y = random.random(2 * N) < expit(x + 1.5 * random.normal(size=900)[shop] - 3.5)
    X = pd.DataFrame({"x": x, "shop": [f"S{code}" for code in shop]})
    model = auto().fit(X[:N], y[:N], groups=shop[:N] if grouped else None)
    assert model.positive_probability(X[N:]).mean() == pytest.approx(y[:N].mean(), rel=0.35)


@pytest.mark.filterwarnings("ignore:.*training range")
@pytest.mark.parametrize(
    ("name", "numbers"),
    [("n", np.r_[np.nan, 1 : 2 * N]), ("n", np.r_[1, 1 : 2 * N]), ("id", np.arange(2 * N) * 37)],
    ids=["one missing", "one repeated", "sparse"],
)
def test_an_imperfect_row_number_in_a_file_sorted_by_label_does_no_harm(name, numbers):
    random = np.random.default_rng(0)
    y = np.tile(np.arange(N) >= 0.93 * N, 2)
    X = pd.DataFrame({name: numbers, "x": random.normal(size=2 * N) + y})
    assert auto().fit(X[:N], y[:N]).positive_probability(X[N:]).mean() == pytest.approx(0.07, rel=0.15)


def test_a_few_notes_stay_out_of_the_file(tmp_path):
    X = pd.DataFrame({"x": np.arange(400) % 7, "note": [f"call Quux{i}" if i < 20 else None for i in range(400)]})
    auto().fit(X, np.arange(400) % 9 == 0).save(tmp_path / "model")
    assert "Quux" not in str(Archive.read(tmp_path / "model").content)
