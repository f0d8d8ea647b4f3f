"""`explain`, for every kind of model and table."""

import pickle
import warnings
import zipfile
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.classifier import MODELS
from gpuimb.ensemble import BalancedRandomForestClassifier, EasyEnsembleClassifier, RUSBoostClassifier
from gpuimb.models.explanation import contributions, sampling
from gpuimb.models.explanation.fold_explainer import FoldExplainer
from gpuimb.models.explanation.inner_features import InnerFeature, Players
from gpuimb.models.explanation.predictors import method_for, scores_from
from gpuimb.models.predictors import Network, RbfSvm
from gpuimb.persistence.archive import Archive
from tests.classifier.made_up import claims, split_off
from tests.mixed_tables import FRAME_TYPES, as_frame, cells, mixed_table, rare_labels

DATA = Path(__file__).parents[2] / "persistence" / "data"
X, y = split_off(claims(600, rate=0.15))
NEW = split_off(claims(30, rate=0.3, seed=1))[0].set_axis(range(130, 100, -1))
THREE = y.where((X["amount"] > 15) | (y == "fraud"), "small")


def fitted(estimator, rows=X, labels=y, **settings):
    return gi.ImbalancedClassifier(estimator, random_state=0, **settings).fit(rows, labels)


def log_odds(probabilities):
    return logit(np.clip(probabilities, 1e-15, 1 - 1e-15))


def assert_adds_up(model, rows):
    found = model.explain(rows)
    np.testing.assert_allclose(found.sum(axis=1), log_odds(model.positive_probability(rows)), atol=1e-9)
    return found


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.delattr(FoldExplainer, "_by_sampling")


@pytest.mark.parametrize("name", MODELS)
def test_every_built_in_model_adds_up_and_finds_the_signal_also_after_loading(name, tmp_path, no_sampling):
    model = fitted(name)
    found = assert_adds_up(model, NEW)
    assert list(found.columns) == ["base", *X.columns]
    assert found.index.equals(NEW.index)
    assert np.ptp(found["base"]) < 1e-6
    assert found["amount"].corr(NEW["amount"], method="spearman") > 0.5
    assert found["amount"].abs().mean() > found["day"].abs().mean()
    np.testing.assert_allclose(model.explain(NEW[3:4]), found[3:4], atol=1e-7)
    model.save(tmp_path / "model")
    for copy in (gi.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.explain(NEW), found, atol=1e-9)


@pytest.mark.parametrize("name", ["logistic", "naive_bayes", "neural_net", "random_forest", "boosted_trees", "auto"])
@pytest.mark.parametrize("labels", [y, THREE], ids=["two", "three"])
def test_each_method_adds_up_on_the_predictors_own_scale(name, labels, backend):
    """Before any rounding error is shared out."""
    trained = fitted(name, X[:200], labels[:200], cv=0.25).model_
    fold = trained.ensemble.models[0]
    features = fold.preprocessor.transform(trained.read(NEW, warn=False))
    found = FoldExplainer(fold, True)._method(backend.asarray(features))
    margins = to_host(scores_from(fold.predictor, found.outputs, as_margins=True))
    np.testing.assert_allclose(margins, fold.predictor.margins(features), atol=1e-6)


@pytest.mark.parametrize("kind", ["network", "svm"])
def test_one_hidden_layer_or_one_kernel_gives_integrated_gradients(kind, backend):
    random = np.random.default_rng(0)
    means, row = random.normal(size=(2, 3))
    if kind == "network":
        weights = random.normal(size=(3, 8)), random.normal(size=(8, 1))
        predictor = Network(3, 2, weights, (random.normal(size=8), np.ones(1)), "tanh")
        output = predictor.log_odds
    else:  # With the row and the means on one line through the centre, the squared distances all grow alike.
        predictor = RbfSvm(3, 2, means[None], 0.3, np.array([[2.0]]), np.ones(1), False)
        output = predictor.margins
    path = means + (np.arange(500)[:, None] + 0.5) / 500 * (row - means)
    gradients = [(output(path + step) - output(path - step)).mean() / 2e-5 for step in 1e-5 * np.eye(3)]
    players = Players([InnerFeature("", (j,)) for j in range(3)], 3)
    found = method_for(predictor, players, means)(backend.asarray(row[None]))
    np.testing.assert_allclose(to_host(found.contributions)[0, 0], gradients * (row - means), atol=1e-4)


@pytest.mark.parametrize("estimator", ["logistic", LogisticRegression()], ids=["built in", "own"])
def test_a_linear_model_gives_each_coefficient_times_the_distance_from_the_mean(estimator, no_sampling):
    model = fitted(estimator, calibrate=False)
    transform = model.model_.ensemble.models[0].preprocessor.transform
    deviations = transform(model.model_.read(NEW)) - transform(model.model_.read(X)).mean(axis=0)
    sign = 1 if estimator == "logistic" else -1  # Its own second class is "ok".
    terms = pd.DataFrame((sign * model.estimators_[0].coef_ * deviations).T)
    expected = terms.groupby([own for (own,) in model.inner_features()["columns"]]).sum().T[X.columns]
    np.testing.assert_allclose(model.explain(NEW)[X.columns], expected, atol=1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(5),
        DecisionTreeClassifier(),
        HistGradientBoostingClassifier(max_iter=5),
        GradientBoostingClassifier(n_estimators=5),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2, 3]}, cv=2),
        BalancedRandomForestClassifier(n_estimators=5),
        EasyEnsembleClassifier(n_estimators=2),
        RUSBoostClassifier(n_estimators=5),
        LinearSVC(),
        SVC(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_own_trees_and_linear_models_need_no_sampling(estimator, no_sampling):
    found = assert_adds_up(fitted(estimator, cv=0.25), NEW)
    assert found["amount"].corr(NEW["amount"], method="spearman") > 0.5


def test_probabilities_of_0_and_1_give_finite_contributions():
    model = fitted(DecisionTreeClassifier(), calibrate=False)
    assert set(model.positive_probability(NEW)) == {0, 1}
    assert_adds_up(model, NEW)


class Contrary(DecisionTreeClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


def test_an_estimator_that_scores_otherwise_than_its_arrays_is_sampled():
    found = assert_adds_up(fitted(Contrary(max_depth=2), calibrate=False), NEW)
    assert found["amount"].corr(NEW["amount"], method="spearman") < -0.5


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(15), GaussianNB()], ids=["scaled", "columns"])
def test_any_other_estimator_is_sampled_alike_in_any_batch(estimator, monkeypatch, tmp_path):
    model = fitted(estimator, cv=0.25)
    found = assert_adds_up(model, NEW[:6])
    model.save(tmp_path / "model")
    monkeypatch.setattr(contributions, "_BATCH_CELLS", 100)
    monkeypatch.setattr(sampling, "_BATCH_CELLS", 300)
    pd.testing.assert_frame_equal(gi.load(tmp_path / "model").explain(NEW[:6]), found, atol=1e-9)


def test_sampling_is_exact_for_a_sum_of_terms_and_near_for_interactions():
    random = np.random.default_rng(0)
    rows = random.normal(1, 1, size=(2000, 3))
    labels = rows[:, 0] * rows[:, 1] + rows[:, 2] + random.logistic(size=2000) > 4
    linear = fitted(make_pipeline(StandardScaler(), LogisticRegression()), rows, labels, calibrate=False)
    scaler, logistic = linear.estimators_[0]
    np.testing.assert_allclose(
        linear.explain(rows[:5]).iloc[:, 1:], scaler.transform(rows[:5]) * logistic.coef_, atol=1e-8
    )

    model = fitted(make_pipeline(PolynomialFeatures(), LogisticRegression()), rows, labels, calibrate=False)
    ordinary = random.permuted(rows, axis=0)
    expected = np.zeros(3)
    for order in permutations(range(3)):
        mixed = ordinary.copy()
        for j in order:
            before = model.estimators_[0].decision_function(mixed).mean()
            mixed[:, j] = [2.5, -1, 0][j]
            expected[j] += (model.estimators_[0].decision_function(mixed).mean() - before) / 6
    np.testing.assert_allclose(model.explain(np.array([[2.5, -1, 0]])).iloc[0, 1:], expected, atol=0.3)


def every_type_as_numbers(frame):
    numbers = frame[["amount", "narrow", "visits", "flag"]].astype(float)
    return numbers.assign(month=frame["day"].dt.month, top=frame["grade"] == "top", oslo=frame["city"].isin(["Oslo"]))


@pytest.mark.parametrize("frame_type", FRAME_TYPES)
@pytest.mark.parametrize("kind", ["logistic", "pipeline"])
def test_the_result_has_the_type_of_the_table(kind, frame_type):
    table, labels = mixed_table(200), rare_labels(200)
    pipeline = make_pipeline(FunctionTransformer(every_type_as_numbers), SimpleImputer(), LogisticRegression())
    model = fitted(pipeline if kind == "pipeline" else kind, table, labels, cv=0.25)
    expected = assert_adds_up(model, table[:12])
    frame = as_frame(table[:12], frame_type)
    found = model.explain(frame)
    assert type(found) is type(frame)
    np.testing.assert_allclose(pd.DataFrame(cells(found)), expected, atol=1e-7)
    assert cells(model.reasons(frame)) == cells(model.reasons(table[:12]))
    assert cells(model.explain(frame[:0])) == {name: [] for name in expected}
    if kind == "pipeline":
        assert not expected["plan"].any()
        assert expected.drop(columns="plan").any().all()


@pytest.mark.parametrize("estimator", ["boosted_trees", KNeighborsClassifier(), RandomForestClassifier(3)], ids=str)
def test_rows_on_a_gpu_give_the_same(estimator, cudf, gpu):
    model = fitted(estimator, cv=0.25)
    found = model.explain(cudf.from_pandas(NEW))
    assert isinstance(found, cudf.DataFrame)
    pd.testing.assert_frame_equal(found.to_pandas(), model.explain(NEW), atol=1e-6)
    assert cells(model.reasons(cudf.from_pandas(NEW)).to_pandas()) == cells(model.reasons(NEW))
    matrix = X[["amount", "age"]].to_numpy()
    model = fitted(estimator, gpu.asarray(matrix), gpu.asarray((y == "fraud").to_numpy()), cv=0.25)
    pd.testing.assert_frame_equal(model.explain(gpu.asarray(matrix[:9])), model.explain(matrix[:9]), atol=1e-6)
    assert cells(model.reasons(gpu.asarray(matrix[:9]))) == cells(model.reasons(matrix[:9]))


def test_a_dask_frame_is_explained_by_partition():
    dd = pytest.importorskip("dask.dataframe")
    model = fitted("logistic")
    frame = dd.from_pandas(NEW.sort_index(), npartitions=2)
    pd.testing.assert_frame_equal(model.explain(frame).compute(scheduler="sync"), model.explain(NEW.sort_index()))
    assert cells(model.reasons(frame).compute(scheduler="sync")) == cells(model.reasons(NEW.sort_index()))


def test_a_predictor_named_base_keeps_its_name_and_one_that_is_ignored_has_no_column():
    table = X.rename(columns={"amount": "base", "age": "base_"})
    model = fitted("logistic", table, column_kinds={"day": "ignore"})
    assert list(assert_adds_up(model, table[table.columns[::-1]]).columns) == ["base__", "base", "base_", "channel"]


@pytest.mark.parametrize("estimator", ["logistic", "random_forest", "svm", KNeighborsClassifier()], ids=str)
def test_one_of_several_classes_is_explained_against_the_rest(estimator):
    model = fitted(estimator, X, THREE, cv=0.25)
    probabilities = model.predict_proba(NEW)
    np.testing.assert_allclose(model.explain(NEW).sum(axis=1), log_odds(probabilities.max(axis=1)), atol=1e-9)
    for code, sign in ((0, 1), (2, -1)):
        found = model.explain(NEW, label=model.classes_[code])
        np.testing.assert_allclose(found.sum(axis=1), log_odds(probabilities[:, code]), atol=1e-9)
        assert sign * found["amount"].corr(NEW["amount"], method="spearman") > 0.5
    with pytest.raises(gi.InputError, match="none of the classes"):
        model.explain(NEW, label="large")


def test_by_default_it_is_the_class_that_is_predicted():
    model = fitted("logistic", X, THREE, objective=[[0, 9, 9], [1, 0, 1], [1, 1, 0]])
    probabilities, predicted = model.predict_proba(NEW), np.searchsorted(model.classes_, model.predict(NEW))
    assert (predicted != probabilities.argmax(axis=1)).any()
    expected = log_odds(probabilities[np.arange(len(NEW)), predicted])
    np.testing.assert_allclose(model.explain(NEW).sum(axis=1), expected, atol=1e-9)


@pytest.mark.parametrize("field", ["feature_means", "column_values"])
def test_a_damaged_background_is_refused_on_loading(field, tmp_path):
    fitted(KNeighborsClassifier(), cv=0.25).save(tmp_path / "model")
    archive = Archive.read(tmp_path / "model")
    archive.content["folds"][0]["background"][field].pop()
    del archive.parts["gpuimb.json"]
    archive.write(tmp_path / "model")
    with pytest.raises(ValueError, match="for each"):
        gi.load(tmp_path / "model")


def test_folds_that_cancel_out_give_no_huge_contributions():
    model = fitted("boosted_trees", cv=3)
    found = assert_adds_up(model, X)
    assert found.iloc[:, 1:].sum(axis=1).abs().min() < 0.02
    assert found.iloc[:, 1:].abs().max(axis=None) < 6


def test_auto_credits_words_codes_and_the_time_between_dates_to_their_columns():
    random = np.random.default_rng(0)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 2000, 1500), "D")
    wait, word, shop = random.integers(0, 60, 1500), random.integers(0, 8, 1500), random.integers(0, 60, 1500)
    table = pd.DataFrame({"noise": random.normal(size=1500), "opened": opened, "shop": [f"s{i}" for i in shop]})
    table["closed"] = opened + pd.to_timedelta(wait, "D")
    table["note"] = [f"ref {i} was {'stolen' if own == 0 else 'fine'} today" for i, own in enumerate(word)]
    causes = {"opened": wait < 10, "closed": wait < 10, "note": word == 0, "shop": shop % 6 == 0}
    labels = 4.0 * causes["opened"] + 4 * causes["note"] + 4 * causes["shop"] + random.logistic(size=1500) > 4
    model = fitted("auto", table, labels)
    features = model.inner_features().set_index("feature")["columns"]
    assert len(features) == features.index.nunique() == model.model_.ensemble.models[0].preprocessor.width
    assert features["note: highest target encoding of its words"] == ("note",)
    assert [sorted(own) for name, own in features.items() if "time since" in name] == [["closed", "opened"]]
    found = assert_adds_up(model, table)
    for name, cause in causes.items():
        assert found.loc[cause, name].mean() - found.loc[~cause, name].mean() > 0.7 > found["noise"].abs().mean()


def test_inner_features_are_named_in_the_order_of_the_matrix():
    table = X.assign(amount=X["amount"].mask(X.index % 20 == 0, 999_999))
    model = fitted("logistic", table, cv=0.25)
    matrix = model.model_.ensemble.models[0].preprocessor.transform(model.model_.read(table))
    features = pd.DataFrame(matrix, columns=model.inner_features()["feature"])
    assert features["channel = web"].tolist() == (table["channel"] == "web").tolist()
    assert features["age is missing"].tolist() == table["age"].isna().tolist()
    assert features["amount = 999999"].tolist() == (table["amount"] == 999_999).tolist()


def test_a_pipeline_of_text_is_explained_and_keeps_no_value_of_one_row(tmp_path):
    names = [f"person{i}" for i in range(len(X))]
    table = X.assign(name=names, note=np.where(y == "fraud", "lost ", "new ") + X.index.astype(str).str.zfill(4).values)
    steps = (TfidfVectorizer(min_df=5), "note"), (OneHotEncoder(), ["channel"]), (StandardScaler(), ["amount"])
    model = fitted(make_pipeline(make_column_transformer(*steps), LogisticRegression()), table, cv=0.25)
    model.save(tmp_path / "model")
    found = assert_adds_up(gi.load(tmp_path / "model"), table[:40])
    assert ((found["note"] > 0) == (y[:40] == "fraud")).all()
    manifest = zipfile.ZipFile(tmp_path / "model").read("gpuimb.json").decode()
    assert "person" not in manifest
    assert not [amount for amount in table["amount"] if repr(amount) in manifest]

    strict = make_pipeline(make_column_transformer((OneHotEncoder(), ["name"])), LogisticRegression())
    with pytest.raises(gi.InputError, match="no frequent value"):
        fitted(FrozenEstimator(strict.fit(table, y)), table).explain(table[:2])


def test_too_many_predictors_for_sampling_are_refused(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_PREDICTORS", 3)
    with pytest.raises(gi.InputError, match="limit is 3 predictors, and it has 4"):
        fitted(GaussianNB(), cv=0.25).explain(NEW)


@pytest.mark.parametrize("has_counts", [True, False])
def test_trees_with_no_weights_as_cuml_gives_them_are_explained(has_counts, monkeypatch):
    expected = fitted("tree", cv=0.25).explain(NEW)
    fit = DecisionTreeClassifier.fit

    def fit_and_forget(tree, *arguments, **options):
        nodes = fit(tree, *arguments, **options).tree_
        nodes.weighted_n_node_samples[:] = np.nan
        if not has_counts:
            nodes.n_node_samples[:] = -1

    monkeypatch.setattr(DecisionTreeClassifier, "fit", fit_and_forget)
    found = assert_adds_up(fitted("tree", cv=0.25), NEW)
    assert found.equals(expected) == has_counts
    assert found["amount"].corr(expected["amount"]) > 0.9


def test_rows_that_are_not_a_table_are_refused():
    texts = np.where(y == "fraud", "lost card", "new card").tolist()
    with pytest.raises(gi.InputError, match="not a table"):
        fitted(make_pipeline(TfidfVectorizer(), LogisticRegression()), texts).explain(texts)


@pytest.mark.parametrize("file", sorted(DATA.glob("v*/*-sklearn-*.gpuimb")), ids=lambda f: str(f.relative_to(DATA)))
def test_an_earlier_file_is_explained_or_refused_with_the_cause(file):
    rows = pd.read_parquet(DATA / "v1" / "rows.parquet")
    kind = file.name.partition("-")[0]
    with warnings.catch_warnings(action="ignore"):
        model = gi.load(file)
        if kind == "naive_bayes" or (file.parent.name == "v1" and kind in ("boosted_trees", "random_forest", "tree")):
            assert_adds_up(model, rows)
            return
        with pytest.raises(gi.InputError, match="earlier release"):
            model.explain(rows)
