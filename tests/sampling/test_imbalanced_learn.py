"""Our samplers beside imbalanced-learn's, and inside its tools."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import gpuimb as gi
from gpuimb.sampling import SAMPLERS

pytest.importorskip("imblearn")
from imblearn import under_sampling
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling.base import BaseCleaningSampler, BaseUnderSampler
from imblearn.utils.estimator_checks import estimator_checks_generator

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(borderline|shortlisted|selected is larger|spread evenly|every row of)"
)


def problem(weights, seed=0):
    return make_classification(900, 6, n_informative=4, n_classes=len(weights), weights=[*weights], random_state=seed)


@pytest.mark.parametrize("weights", [(0.9, 0.1), (0.55, 0.45), (0.6, 0.3, 0.1)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("TomekLinks", {}),
        ("TomekLinks", {"sampling_strategy": "all"}),
        ("NearMiss", {"version": 1}),
        ("NearMiss", {"version": 2}),
        ("NearMiss", {"version": 3}),
        ("EditedNearestNeighbours", {}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 4, "sampling_strategy": "all"}),
        ("RepeatedEditedNearestNeighbours", {}),
        ("RepeatedEditedNearestNeighbours", {"kind_sel": "mode", "max_iter": 2}),
        ("AllKNN", {"n_neighbors": 5}),
        ("AllKNN", {"n_neighbors": 9, "allow_minority": True}),
        ("NeighbourhoodCleaningRule", {}),
        ("NeighbourhoodCleaningRule", {"n_neighbors": 4, "threshold_cleaning": 4.0}),
    ],
)
def test_euclidean_samplers_keep_the_same_rows(name, options, weights):
    ours, theirs = getattr(gi, name)(metric="euclidean", **options), getattr(under_sampling, name)(**options)
    ours.fit_resample(*problem(weights))
    theirs.fit_resample(*problem(weights))
    assert ours.sample_indices_.tolist() == sorted(theirs.sample_indices_)
    assert ours.sampling_strategy_.keys() == theirs.sampling_strategy_.keys()


def checks():
    bases = {
        "over-sampling": BaseOverSampler,
        "under-sampling": BaseUnderSampler,
        "clean-sampling": BaseCleaningSampler,
    }
    for name, kind in SAMPLERS.items():
        # Some checks assert nothing of a class that is not registered. A combined sampler meets no one base's counts.
        if kind._sampling_type in bases and name not in ("smote_tomek", "smote_enn", "hybrid"):
            bases[kind._sampling_type].register(kind)
        sampler = kind(
            **{key: value for key, value in [("random_state", 0), ("n_subsets", 4)] if key in kind().get_params()}
        )
        if name == "hardness":
            sampler.set_params(estimator="naive_bayes")  # The default forest would take most of these tests' time.
        for _, check in estimator_checks_generator(sampler):
            # Two checks give random labels to three distinct rows, which editing must remove.
            skipped = ("string", "nan") if name == "smote_enn" else ()
            if name == "centroids":  # k-means rounds sparse sums otherwise, and may then start from other rows.
                skipped = ("sparse",)
            if not check.func.__name__.endswith(skipped):
                yield pytest.param(sampler, check, id=f"{name}-{check.func.__name__}")


@pytest.mark.parametrize(("sampler", "check"), list(checks()))
def test_estimator_checks(sampler, check):
    check(sampler)


def test_a_grid_search_tunes_a_sampler_in_a_pipeline():
    X, y = problem((0.93, 0.07))
    grid = {"smotetomek__sampling_strategy": [0.1, 1.0], "smotetomek__k_neighbors": [3]}
    pipeline = make_pipeline(gi.SMOTETomek(random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, grid, scoring="recall", cv=3, error_score="raise").fit(X, y)
    assert search.best_params_["smotetomek__sampling_strategy"] == 1.0


@pytest.mark.parametrize("sampler", [gi.RandomUnderSampler(), gi.SMOTE(), gi.NearMiss()])
def test_balanced_bagging_fits_each_model_on_balanced_rows(sampler):
    X, y = problem((0.9, 0.1))
    bagging = BalancedBaggingClassifier(sampler=sampler, n_estimators=3, random_state=0).fit(X, y)
    for pipeline in bagging.estimators_:
        np.testing.assert_allclose(pipeline[-1].tree_.value[0, 0], 0.5)


def test_a_column_of_labels_comes_back_flat(backend):
    X, y = map(backend.asarray, problem((0.9, 0.1)))
    assert gi.SMOTE().fit_resample(X, y[:, None])[1].ndim == 1
