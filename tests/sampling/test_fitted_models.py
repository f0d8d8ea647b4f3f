"""The samplers that fit k-means, an SVM or a classifier, against their definitions."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_classification
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import gpuimb as gi
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.models.splits import stratified_folds
from gpuimb.sampling import svm_smote
from gpuimb.sampling.coordinates import coordinates
from gpuimb.sampling.dataset import Distance, LocalDataset
from gpuimb.sampling.two_level_kmeans import TwoLevelKMeans
from gpuimb.tables import open_table, read_labels
from tests import reference_samplers as reference
from tests.mixed_tables import mixed_table, rare_labels

TABLE, Y = mixed_table(200), rare_labels(200, (0.3,))
POINTS, MATRIX = reference.coordinates(TABLE), reference.gower(TABLE)
NUMBERS, LABELS = make_classification(300, 4, weights=[0.8], class_sep=0.8, flip_y=0.05, random_state=0)


def test_coordinates_are_standard_scores_and_indicators_with_their_weights():
    data = LocalDataset(open_table(TABLE), read_labels(Y), None, Distance())
    assert_allclose(pdist(coordinates(data)), pdist(POINTS), atol=1e-5)
    weighted = data.measured_by(Distance(column_weights=dict.fromkeys(TABLE, 0) | {"amount": 4, "city": 4}))
    assert_allclose(
        pdist(coordinates(weighted)), 2 * pdist(reference.coordinates(TABLE[["amount", "city"]])), atol=1e-5
    )


@pytest.mark.parametrize(("threshold", "exponent"), [("auto", "auto"), (0.2, 1), (0.0, 20)])
def test_kmeans_smote_shares_rows_by_sparsity_and_stays_within_clusters(threshold, exponent):
    options = {"cluster_balance_threshold": threshold, "density_exponent": exponent, "random_state": 0}
    result = gi.KMeansSMOTE(sampling_strategy={1: 6060}, kmeans_estimator=5, **options).resample(TABLE, Y)
    cluster = result.details()["clusters"]["cluster"].to_numpy()
    threshold = Y.mean() if threshold == "auto" else threshold
    shares = reference.cluster_shares(POINTS, Y, cluster, 2, threshold, 8 if exponent == "auto" else exponent)
    new = result.origin.query("synthetic")
    assert len(shares) > 1
    for row, count in enumerate(np.bincount(new["source"], minlength=len(Y))):
        siblings = np.flatnonzero((cluster == cluster[row]) & (Y == 1))
        assert abs(count - Y[row] * 6000 * shares.get(cluster[row], 0) / len(siblings)) < 1.1
        assert set(new["neighbor"][new["source"] == row]) <= set(reference.nearest(MATRIX, row, 2, siblings))


def test_kmeans_smote_with_no_suitable_cluster_is_smote_by_default_and_else_an_error():
    options = {"kmeans_estimator": DBSCAN(eps=1e-9), "random_state": 0}
    with pytest.warns(UserWarning, match="No cluster has 3 or more rows of class 1 that make up 30% of it"):
        X, _ = gi.KMeansSMOTE(**options).fit_resample(TABLE, Y)
    assert X.equals(gi.SMOTE(k_neighbors=2, random_state=0).fit_resample(TABLE, Y)[0])
    with pytest.raises(RuntimeError, match="Lower cluster_balance_threshold"):
        gi.KMeansSMOTE(cluster_balance_threshold=0.99).fit(TABLE, Y)


def test_svm_smote_steps_inward_from_crowded_support_vectors_and_outward_from_the_rest():
    table = pd.DataFrame(NUMBERS)
    matrix = reference.gower(table)
    result = gi.SVMSMOTE(out_step=0.3, random_state=0).resample(table, LABELS)
    support = SVC().fit(reference.coordinates(table)[:, ::2], LABELS).support_
    others = {row: reference.other_class_count(matrix, LABELS, row, 10) for row in support if LABELS[row]}
    new = result.origin.query("synthetic")
    uses = Counter(new["source"])
    assert set(uses) == {row for row, count in others.items() if count < 10} != set(others)
    assert np.ptp(list(uses.values())) <= 1
    assert new["step"].min() < -0.25
    for row, source, neighbor, step, _ in new.itertuples():
        assert neighbor in reference.nearest(matrix, source, 5, np.flatnonzero(LABELS))
        assert 0 <= step < 1 if others[source] >= 5 else -0.3 < step <= 0
        on_line = NUMBERS[source] + step * (NUMBERS[neighbor] - NUMBERS[source])
        assert_allclose(result.X.loc[row], on_line.clip(NUMBERS.min(axis=0), NUMBERS.max(axis=0)))


def test_the_default_svm_finds_nearly_the_support_vectors_that_all_rows_give():
    X, y = make_classification(8000, 8, n_informative=4, weights=[0.96], flip_y=0, random_state=0)
    samplers = gi.SVMSMOTE(random_state=0), gi.SVMSMOTE(svm_estimator=SVC(), random_state=0)
    found, exact = (sampler.resample(X, y).details()["sources"]["support_vector"] for sampler in samplers)
    assert samplers[0].svm_estimator_.shape_fit_[0] < 4000
    assert (found == exact).mean() > 0.95


def test_several_svms_find_the_support_vectors_of_one_and_few_more(monkeypatch):
    X, y = make_classification(6000, 8, n_informative=4, weights=[0.9], random_state=0)

    def supports(**settings):
        return gi.SVMSMOTE(random_state=0, **settings).resample(X, y).details()["sources"]["support_vector"]

    one = supports()
    monkeypatch.setattr(svm_smote, "_MOST_ROWS", 1_500)
    several = supports()
    assert several[one].mean() > 0.97
    assert 0.85 < (several == one).mean() < 1
    assert_array_equal(supports(n_jobs=1), several)


@pytest.mark.parametrize("n_rows", [600, 6_000])
def test_two_levels_of_kmeans_give_every_cluster_and_are_nearly_as_tight_as_one(n_rows):
    X = make_classification(n_rows, 8, n_informative=4, random_state=0)[0]
    X[0] = 1e4
    fitted = TwoLevelKMeans(600, random_state=0).fit(X)
    assert len(np.unique(fitted.labels_)) == 600
    inertia = ((X - fitted.cluster_centers_[fitted.labels_]) ** 2).sum()
    assert inertia <= 1.06 * KMeans(600, init="random", n_init=1, random_state=0).fit(X).inertia_ + 1e-6 * n_rows


def test_centroids_are_means_with_the_levels_of_the_row_nearest_to_each():
    sampler = gi.ClusterCentroids(random_state=0)
    result = sampler.resample(TABLE, Y)
    clusters = result.details()["clusters"].groupby("source")["row"]
    assert result.X[result.y == 1].equals(TABLE[Y == 1])
    assert len(clusters) == (result.y == 0).sum() == Y.sum()
    for place, source in result.origin.query("synthetic")["source"].items():
        rows = clusters.get_group(source).to_numpy()
        distances = cdist(POINTS, POINTS[rows].mean(axis=0, keepdims=True))
        assert distances[source] <= distances[rows].min() + 1e-3
        for name, column in TABLE.items():
            found, expected = result.X[name].iloc[place], reference.centroid_cell(column, rows, source)
            expected = pytest.approx(expected) if column.dtype.kind == "f" and pd.notna(expected) else expected
            assert pd.isna(found) if pd.isna(expected) else found == expected
    hard = gi.ClusterCentroids(voting="hard", random_state=0).resample(TABLE, Y)
    assert hard.X.equals(TABLE.take(sorted(result.origin["source"])))


def test_under_euclidean_distance_the_centroids_are_the_clusterers_own():
    sampler = gi.ClusterCentroids(estimator=KMeans(n_init=1, tol=0), metric="euclidean", random_state=0)
    X, y = sampler.fit_resample(NUMBERS, LABELS)
    assert_allclose(X[y == 0], sampler.estimator_.cluster_centers_)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_centroids_are_as_many_as_asked_for_among_few_distinct_rows(voting):
    result = gi.ClusterCentroids(voting=voting, random_state=0).resample(TABLE[["flag"]], Y)
    assert np.bincount(result.y).tolist() == [60, 60]
    assert result.origin["source"].is_unique


@pytest.mark.parametrize("y", [LABELS, 1 - LABELS, np.where(NUMBERS[:, 0] > 1.5, 2, LABELS)])
def test_hardness_keeps_the_rows_that_are_likeliest_out_of_fold(y):
    result = gi.InstanceHardnessThreshold(estimator=GaussianNB(), cv=3, random_state=0).resample(NUMBERS, y)
    folds = stratified_folds(y, np.ones(3), host_generator(Draws.seeded(0).seed))
    probabilities = cross_val_predict(GaussianNB(), NUMBERS, y, cv=PredefinedSplit(folds), method="predict_proba")
    own = probabilities[np.arange(len(y)), y]
    assert_allclose(result.details()["hardness"]["hardness"], 1 - own, atol=1e-12)
    assert_array_equal(result.origin["source"], reference.easiest(own, y))


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (gi.SVMSMOTE(out_step=-1), "out_step must be a number, 0 or more"),
        (gi.SVMSMOTE(svm_estimator=GaussianNB()), "svm_estimator must set support_"),
        (gi.KMeansSMOTE(kmeans_estimator="many"), "kmeans_estimator must be a number of clusters"),
        (gi.ClusterCentroids(estimator=GaussianNB()), "estimator must be a clusterer with n_clusters"),
        (gi.InstanceHardnessThreshold(estimator=SVC()), "estimator needs predict_proba"),
    ],
)
def test_a_bad_setting_is_named(sampler, message):
    with pytest.raises(gi.InputError, match=message):
        sampler.fit(NUMBERS, LABELS)


@pytest.mark.parametrize(
    "sampler",
    [
        gi.KMeansSMOTE(),
        gi.SVMSMOTE(),
        gi.SMOTETomek(smote=gi.SVMSMOTE()),
        gi.ClusterCentroids(),
        gi.InstanceHardnessThreshold(),
        gi.CondensedNearestNeighbour(),
        gi.RandomOverSampler(shrinkage=1),
    ],
    ids=repr,
)
def test_dask_frames_are_refused(sampler):
    dask = pytest.importorskip("dask")
    frame = pytest.importorskip("dask.dataframe").from_pandas(TABLE.assign(y=Y), npartitions=2)
    with dask.config.set(scheduler="synchronous"), pytest.raises(TypeError, match="does not run on Dask frames"):
        sampler.fit(frame.drop(columns="y"), frame["y"])
