import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn import over_sampling, under_sampling
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline as plain_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.pipeline import Pipeline, make_pipeline

X, Y = make_classification(400, 5, weights=[0.85], random_state=0)
NUMBERED = np.column_stack([np.arange(400.0), X])
WEIGHTS = 1 + np.arange(400.0)


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None, groups=None, X_val=None):
        self.X_, self.y_, self.weights_, self.groups_, self.X_val_ = X, y, sample_weight, groups, X_val
        return self

    def predict(self, X):
        return X


def test_it_fits_as_the_steps_do_by_hand_and_resamples_no_new_rows():
    model = make_pipeline(StandardScaler(), gi.SMOTE(random_state=0), PCA(3), LogisticRegression()).fit(X, Y)
    scaled = StandardScaler().fit_transform(X)
    by_hand = plain_pipeline(PCA(3), LogisticRegression()).fit(*gi.SMOTE(random_state=0).fit_resample(scaled, Y))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), by_hand.predict_proba(scaled))
    assert_allclose(model[:2].transform(X), scaled)
    assert len(model[:2].fit_resample(X, Y)[1]) == len(model[:3].fit_transform(X, Y)) == 2 * (Y == 0).sum()
    assert len(make_pipeline(gi.RandomUnderSampler(), KMeans(2)).fit_predict(X, Y)) == 2 * Y.sum()


@pytest.mark.parametrize("routing", [False, True])
def test_weighting_reaches_the_model_inside_a_search_or_another_pipeline(routing):
    expected = LogisticRegression(class_weight="balanced").fit(X, Y).predict_proba(X)
    with config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        for last in (model, plain_pipeline(FunctionTransformer(), model), GridSearchCV(model, {"C": [1]}, cv=2)):
            assert_allclose(make_pipeline(gi.Weighting(), last).fit(X, Y).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("argument", ["sample_weight", "recorder__sample_weight", "routed"])
@pytest.mark.parametrize("second", [gi.RandomOverSampler(), over_sampling.RandomOverSampler()])
def test_weights_and_groups_follow_their_rows(argument, second):
    steps = gi.RandomUnderSampler(sampling_strategy=0.5), second
    with config_context(enable_metadata_routing=argument == "routed"):
        if argument == "routed":
            model = make_pipeline(*steps, Recorder().set_fit_request(sample_weight="importance", groups=True))
            model.fit(NUMBERED, Y, importance=WEIGHTS, groups=-WEIGHTS)
        else:
            model = make_pipeline(*steps, Recorder()).fit(NUMBERED, Y, recorder__groups=-WEIGHTS, **{argument: WEIGHTS})
    seen = model[-1]
    assert len(seen.y_) == 4 * Y.sum()
    assert_array_equal(seen.weights_, seen.X_[:, 0] + 1)
    assert_array_equal(seen.groups_, -seen.weights_)


def test_weights_on_a_device_are_balanced_with_the_users_own(backend):
    model = make_pipeline(gi.SMOTE(sampling_strategy=0.5), gi.Weighting(), Recorder())
    seen = model.fit(backend.asarray(X), backend.asarray(Y), sample_weight=backend.asarray(WEIGHTS))[-1]
    totals = np.bincount(to_host(seen.y_), to_host(seen.weights_))
    assert totals[0] == pytest.approx(totals[1])
    majority = to_host(seen.weights_)[to_host(seen.y_) == 0]
    assert_allclose(majority / majority[0], WEIGHTS[Y == 0] / WEIGHTS[Y == 0][0])


def test_weights_that_would_be_lost_are_an_error():
    with pytest.raises(TypeError, match="KNeighborsClassifier takes no sample_weight"):
        make_pipeline(gi.Weighting(), KNeighborsClassifier()).fit(X, Y)
    with pytest.raises(TypeError, match="SMOTE does not tell which row"):
        make_pipeline(over_sampling.SMOTE(), Recorder()).fit(X, Y, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="given twice"):
        make_pipeline(gi.SMOTE(), Recorder()).fit(X, Y, sample_weight=WEIGHTS, recorder__sample_weight=WEIGHTS)
    with pytest.raises(TypeError, match="pipeline with a sampler"):
        make_pipeline(make_pipeline(gi.SMOTE(), PCA()), Recorder()).fit(X, Y)


def test_validation_rows_are_transformed_and_not_resampled():
    with config_context(enable_metadata_routing=True):
        last = Recorder().set_fit_request(X_val=True)
        model = make_pipeline(StandardScaler(), gi.SMOTE(), last, transform_input=["X_val"]).fit(X, Y, X_val=X)
    assert_allclose(model[-1].X_val_, StandardScaler().fit_transform(X))


def test_memory_keeps_the_rows_and_their_weights(tmp_path, capsys):
    sampler = gi.RandomUnderSampler()
    model = make_pipeline(sampler, Recorder(), memory=str(tmp_path), verbose=True)
    first, second = (clone(model).fit(NUMBERED, Y, sample_weight=WEIGHTS)[-1] for _ in range(2))
    assert_array_equal(first.X_, second.X_)
    assert_array_equal(second.weights_, second.X_[:, 0] + 1)
    assert not hasattr(model.fit(X, Y) and sampler, "sample_indices_")
    assert "(step 1 of 2) Processing randomundersampler" in capsys.readouterr().out


@pytest.mark.parametrize(("output", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_keeps_frames_through_a_sampler(output, frame):
    table = pd.DataFrame(X, columns=list("abcde"))
    model = make_pipeline(StandardScaler(), gi.SMOTE(), Recorder()).set_output(transform=output).fit(table, Y)
    assert isinstance(model[-1].X_, frame)
    assert isinstance(model.predict(table), frame)
    assert list(model[:-1].get_feature_names_out()) == list(model.feature_names_in_) == list("abcde")


def test_a_search_chooses_among_samplers():
    grid = {"sampler": ["passthrough", gi.Weighting(), under_sampling.RandomUnderSampler(random_state=0)]}
    model = Pipeline([("sampler", None), ("model", LogisticRegression())])
    recalls = GridSearchCV(model, grid, scoring="recall", cv=3).fit(X, Y).cv_results_["mean_test_score"]
    assert recalls[0] < recalls[1:].min()


@pytest.mark.parametrize("last", [LogisticRegression(), LGBMClassifier(early_stopping_round=3, verbose=-1, n_jobs=1)])
def test_it_is_fitted_with_weights_and_saved_by_the_classifier(last, tmp_path):
    def fitted(sampler):
        model = gi.ImbalancedClassifier(make_pipeline(StandardScaler(), sampler, last), random_state=0)
        return model.fit(X, Y, sample_weight=WEIGHTS)

    weighted = fitted(gi.Weighting(sampling_strategy=20))
    own = [model.estimators_[0].predict_proba(X)[:, 1].mean() for model in (fitted(gi.NoResampling()), weighted)]
    assert own[1] > own[0] + 0.03
    weighted.save(tmp_path / "model")
    assert_allclose(gi.ImbalancedClassifier.load(tmp_path / "model").predict_proba(X), weighted.predict_proba(X))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_as_the_classifiers_sampler_it_hands_on_its_weights(weights):
    samplers = gi.Weighting(), make_pipeline(gi.NoResampling(), gi.Weighting())
    models = [gi.ImbalancedClassifier(sampler=sampler, calibrate=False).fit(X, Y, weights) for sampler in samplers]
    assert_allclose(*(model.predict_proba(X) for model in models))


def test_compare_fits_it_with_any_technique():
    table = pd.DataFrame(X, columns=list("abcde")).assign(y=Y)
    models = {"mine": make_pipeline(gi.SMOTE(), LogisticRegression())}
    summary = gi.compare(table, "y", models=models, techniques=["none", "weighting"], random_state=0).summary
    assert len(summary) == 2
    assert summary["validation_average_precision"].min() > 0.5


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


@pytest.mark.parametrize("first", [gi.RandomUnderSampler(), "passthrough"])
def test_a_step_that_learns_nothing_counts_as_fitted_once_the_pipeline_was(first):
    steps = [("first", first), ("double", Doubler())]
    assert (gi.Pipeline(steps).fit(X, Y).transform(X) == 2 * X).all()
    whole = pickle.loads(pickle.dumps(gi.Pipeline([*steps, ("model", LogisticRegression())]).fit(X, Y)))
    assert (whole[:-1].transform(X) == 2 * X).all()
    for unfitted in clone(whole), whole.set_params(model=LogisticRegression()):
        with pytest.raises(NotFittedError):
            check_is_fitted(unfitted)
