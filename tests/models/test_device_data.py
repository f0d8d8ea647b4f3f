"""Classifiers on device data: `score` takes what `fit` takes, and the model is the host's."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gpuimb as gi

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 3))
Y = X[:, 0] + RANDOM.normal(size=200) > 1
WEIGHTS = RANDOM.random(200)
MODELS = [
    gi.BalancedRandomForestClassifier(5, random_state=0),
    gi.ImbalancedClassifier(random_state=0),
    gi.make_pipeline(gi.RandomUnderSampler(random_state=0), gi.ImbalancedClassifier(random_state=0)),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@each_model
def test_arrays_on_either_device(model, backend):
    model = clone(model).fit(X, Y)
    found = model.score(backend.asarray(X), backend.asarray(Y), sample_weight=backend.asarray(WEIGHTS))
    assert found == pytest.approx(np.average(model.predict(X) == Y, weights=WEIGHTS))


@each_model
def test_a_cudf_frame_with_text_labels(model, cudf):
    table = pd.DataFrame(X).rename(columns=str)
    labels = pd.Series(np.where(Y, "fraud", "ok"))
    model = clone(model).fit(table, labels)
    assert model.score(cudf.from_pandas(table), cudf.from_pandas(labels)) == (model.predict(table) == labels).mean()


def test_a_small_table_gives_one_model_on_either_device(emulated_gpu):
    """With no cuML, scikit-learn fits both, and must be given the same features."""
    found = clone(MODELS[1]).fit(emulated_gpu.asarray(X), emulated_gpu.asarray(Y)).predict_proba(X)
    assert found == pytest.approx(clone(MODELS[1]).fit(X, Y).predict_proba(X), rel=1e-9)
