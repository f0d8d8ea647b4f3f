"""Scripts that were written for imbalanced-learn, with only their imports changed."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import gpuimb as gi

SCRIPT = """
import sys
sys.modules["imblearn"] = None  # As if it were not installed.

import numpy as np, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import OneHotEncoder

import gpuimb
assert gpuimb.over_sampling.SMOTE is gpuimb.SMOTE
from gpuimb import FunctionSampler
from gpuimb.combine import SMOTETomek
from gpuimb.over_sampling import SMOTE
from gpuimb.pipeline import make_pipeline
from gpuimb.under_sampling import RandomUnderSampler

y = np.arange(120) % 6 == 0
texts = [f"{'refund urgent' if rare else 'hello thanks'} word{i % 17}" for i, rare in enumerate(y)]
levels = pd.DataFrame({"kind": np.where(y, "a", "b"), "shop": np.arange(120) % 7})
for X, steps in [
    (texts, [TfidfVectorizer(), SMOTE(sampling_strategy=0.5), RandomUnderSampler()]),
    (levels, [OneHotEncoder(), FunctionSampler(func=lambda X, y: (X[1:], y[1:])), SMOTETomek()]),
]:
    scores = cross_val_score(make_pipeline(*steps, LogisticRegression()), X, y, cv=2, error_score="raise")
    assert scores.min() == 1
"""


def test_a_script_runs_without_imbalanced_learn():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


@pytest.mark.parametrize("module", ["over_sampling", "under_sampling", "combine"])
def test_a_module_has_the_same_names_and_our_own_classes(module):
    ours = getattr(gi, module)
    assert set(ours.__all__) == set(pytest.importorskip(f"imblearn.{module}").__all__)
    assert all(getattr(ours, name) is getattr(gi, name) for name in ours.__all__)


def halve_and_drop_first(X, y):
    assert type(X) is type(y) is np.ndarray
    X[:, 0] = X[:, 0] / 2
    return X[1:], y[1:]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_function_gets_arrays_and_its_result_is_a_frame_again(library):
    X = library.DataFrame({"a": [1, 3, 5], "b": [4, 5, 6], "c": np.float32([0.5, 1, 2])})
    rows, labels = gi.FunctionSampler(func=halve_and_drop_first).fit_resample(X, library.Series(["x", "y", "x"]))
    assert rows.equals(library.DataFrame({"a": [1.5, 2.5], "b": [5, 6], "c": np.float32([1, 2])}))
    assert (type(labels), labels.to_list()) == (library.Series, ["y", "x"])
    assert X["a"].to_list() == [1, 3, 5]


def test_a_function_gets_a_mixed_frame_as_it_is():
    X = pd.DataFrame({"city": ["Oslo", "Lima", "Oslo"]}, index=[7, 8, 9])
    sampler = gi.FunctionSampler(func=lambda X, y: (X[X["city"] == "Oslo"], y[X["city"] == "Oslo"]))
    rows, labels = sampler.fit_resample(X, pd.Series([0, 0, 1], X.index))
    assert rows.index.tolist() == labels.index.tolist() == [7, 9]


def test_a_function_can_refuse_sparse_rows():
    with pytest.raises(TypeError, match="accept_sparse=False"):
        gi.FunctionSampler(accept_sparse=False).fit(sparse.eye_array(2), [0, 1])


@pytest.mark.parametrize(
    "sampler", [gi.RandomOverSampler(), gi.FunctionSampler(func=lambda X, y: (X[[0, 1, 2, 2]], y[[0, 1, 2, 2]]))]
)
def test_one_hot_labels_in_a_frame_come_back_in_one(sampler):
    y = pd.get_dummies(["no", "no", "yes"])
    labels = sampler.fit_resample(np.eye(3), y)[1]
    assert labels.dtypes.equals(y.dtypes)
    assert_array_equal(labels["yes"], [False, False, True, True])
