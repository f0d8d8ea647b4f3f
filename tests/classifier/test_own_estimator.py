"""Whatever is set on a user's estimator means what it means in scikit-learn."""

import pickle
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, TimeSeriesSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import has_fit_parameter

import gpuimb as gi
from gpuimb.models.model import Model
from gpuimb.models.rows import encode_table
from gpuimb.tables import open_table
from tests.classifier.made_up import claims, split_off

X, y = split_off(claims())
NUMBERS = X[["amount", "age"]].fillna(40)
NATIVE = X.drop(columns="day").astype({"channel": "category"})
FRAUD = (y == "fraud").to_numpy()


class Watcher(GaussianNB):
    seen: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.seen.append((X, y))
        return super().fit(X, y, sample_weight)


def fit(estimator, rows=X, labels=y, groups=None, **options):
    return gi.ImbalancedClassifier(estimator, random_state=0, **options).fit(rows, labels, groups=groups)


def booster(library, **settings):
    if library == "lightgbm":
        return pytest.importorskip(library).LGBMClassifier(verbose=-1, n_jobs=1, random_state=0, **settings)
    if library == "xgboost":
        return pytest.importorskip(library).XGBClassifier(enable_categorical=True, n_jobs=1, random_state=0, **settings)
    return HistGradientBoostingClassifier(max_iter=settings.pop("n_estimators"), random_state=0, **settings)


def columns_then(final):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["channel"]), (StandardScaler(), ["amount"])), final)


@pytest.mark.parametrize(
    ("estimator", "form"),
    [
        (type("ForestOfTrees", (LogisticRegression,), {})(), "one_hot"),
        (type("LogisticModel", (RandomForestClassifier,), {})(), "columns"),
        (GridSearchCV(SVC(), {}), "one_hot"),
        (BaggingClassifier(KNeighborsClassifier()), "one_hot"),
        (GridSearchCV(RandomForestClassifier(), {}), "columns"),
        (CalibratedClassifierCV(GridSearchCV(make_pipeline(SVC()), {})), "untouched"),
        (CalibratedClassifierCV(FrozenEstimator(GaussianNB().fit(NUMBERS, y))), "untouched"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_the_form_of_the_input_goes_by_type(estimator, form):
    assert Model.read(estimator).form == form


@pytest.mark.parametrize(
    "make", [lambda table: table, partial(pa.Table.from_pandas, preserve_index=False)], ids=["pandas", "arrow"]
)
def test_columns_keep_their_order_names_and_units_and_only_the_rest_is_converted(make):
    Watcher.seen.clear()
    fit(Watcher(), make(X.assign(visits=np.arange(len(X)) % 7, new=X["amount"] > 20)), calibrate=False)
    rows, labels = Watcher.seen[0]
    assert list(rows) == ["amount", "age", "channel", "day", "visits", "new"]
    assert rows.dtypes[["amount", "visits", "new"]].tolist() == [np.float64, np.int64, bool]
    assert_array_equal(rows["amount"], X["amount"])
    assert_allclose(rows["age"], X["age"].fillna(X["age"].median()), atol=0.02)
    assert_array_equal(rows["day"], (X["day"] - X["day"].min()).dt.days)
    assert rows["channel"][X["channel"] == "web"].min() > rows["channel"][X["channel"] == "shop"].max()
    assert_array_equal(labels, y)


@pytest.mark.parametrize(
    ("estimator", "rows", "labels"),
    [
        (GaussianNB(priors=[0.3, 0.7]), NUMBERS, y),
        (RandomForestClassifier(9, class_weight={"fraud": 9, "ok": 1}, random_state=0), X[["amount", "age"]], y),
        (RandomForestClassifier(9, monotonic_cst=[1, -1], random_state=0), NUMBERS.to_numpy(), FRAUD),
        (MultinomialNB(), NUMBERS.to_numpy().astype(int), y.where(X["channel"] == "shop", "a web claim")),
        (columns_then(LogisticRegression(class_weight={"fraud": 5})), X, y),
        ("lightgbm", NATIVE, y),
        ("xgboost", NATIVE, FRAUD),
        ("sklearn", NATIVE, y),
    ],
    ids=["priors", "class weights", "array", "counts", "pipeline", "lightgbm", "xgboost", "boosting"],
)
def test_uncalibrated_it_gives_what_the_estimator_alone_does(estimator, rows, labels, tmp_path):
    estimator = booster(estimator, n_estimators=10) if isinstance(estimator, str) else estimator
    model = fit(estimator, rows, labels, calibrate=False)
    model.save(tmp_path / "model")
    expected = estimator.fit(rows, labels).predict_proba(rows)
    assert_allclose(model.predict_proba(rows), expected, atol=1e-6)
    assert_array_equal(gi.load(tmp_path / "model").predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("sampler", [None, "smote"])
@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"monotonic_cst": {"age": 1}}),
        ("lightgbm", {"monotone_constraints": [0, 0, 1, 0]}),
        ("xgboost", {"monotone_constraints": {"age": 1}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_constraint_stays_on_its_column(library, setting, sampler):
    rows = X[["channel", "day", "age", "amount"]]  # Fraud in truth falls with age.
    model = fit(booster(library, n_estimators=20, **setting), rows, FRAUD, sampler=sampler)
    risk = [model.positive_probability(rows[:50].assign(age=float(age))) for age in range(20, 70, 10)]
    assert (np.diff(risk, axis=0) >= -1e-12).all()


@pytest.mark.parametrize("wrap", ["alone", "pipeline", "search"])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_early_stopping_watches_real_rows_that_were_not_trained_on(library, wrap, monkeypatch):
    stopping = {"early_stopping": True} if library == "sklearn" else {"early_stopping_rounds": 3}
    estimator, calls = booster(library, n_estimators=300, **stopping), []
    if library == "sklearn" and not has_fit_parameter(estimator, "X_val"):
        pytest.skip("scikit-learn 1.6 takes no rows to watch")
    original = type(estimator).fit

    def recording(self, X, y, **options):
        watched = options.get("X_val", options.get("eval_X", options.get("eval_set")))
        while isinstance(watched, list | tuple):
            watched = watched[0]
        calls.append((X, watched))
        return original(self, X, y, **options)

    recording.__wrapped__ = original
    monkeypatch.setattr(type(estimator), "fit", recording)
    if wrap == "pipeline":
        estimator = make_pipeline(make_column_transformer(("passthrough", ["amount", "age"])), estimator)
    elif wrap == "search":
        estimator = GridSearchCV(estimator, {"learning_rate": [0.3]}, cv=2, error_score="raise")
    fit(estimator, NUMBERS, sampler="oversample", cv=0.25)
    trained, watched = (np.asarray(rows)[:, 0] for rows in calls[-1])
    assert len(watched) == len(set(watched)) == pytest.approx(len(X) / 4, abs=1)
    assert set(watched) <= set(X["amount"]) - set(trained)


def test_xgboost_takes_text_labels_with_the_positive_as_1():
    model = fit(booster("xgboost", n_estimators=5, scale_pos_weight=50), calibrate=False)
    assert (model.predict(X) == "fraud").mean() > 0.15


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_names_that_a_booster_refuses_do_not_stop_it(library):
    rows = X.rename(columns={"age": "age [years, <100]"})
    assert gi.sweep(y, fit(booster(library, n_estimators=5), rows).positive_probability(rows)).roc_auc > 0.8


@pytest.mark.parametrize("labels", [y, FRAUD, ~FRAUD * 1], ids=["text", "bool", "rare 0"])
def test_a_frozen_model_keeps_its_ranking_and_is_calibrated_on_every_row(labels):
    live = RandomForestClassifier(20, class_weight="balanced", min_samples_leaf=20).fit(NUMBERS[:700], labels[:700])
    model = fit(FrozenEstimator(live), X.assign(age=NUMBERS["age"])[700:], labels[700:], objective="f1")
    found = model.positive_probability(NUMBERS[["age", "amount"]])
    own = live.predict_proba(NUMBERS)[:, live.classes_.tolist().index(model.pos_label_)]
    assert gi.sweep(FRAUD, found).roc_auc == pytest.approx(gi.sweep(FRAUD, own).roc_auc, abs=1e-9)
    assert found[700:].mean() == pytest.approx(FRAUD[700:].mean(), rel=0.03)
    assert len(model.estimators_) == 1


def test_a_frozen_model_of_several_classes_is_compared_once_and_may_read_an_identifier():
    table = NUMBERS.assign(row_id=np.arange(len(X)), outcome=y + np.where(X.index % 2, "1", "2"))
    live = FrozenEstimator(GaussianNB().fit(table.drop(columns="outcome"), table["outcome"]))
    c = gi.compare(table, "outcome", positive=["fraud1", "fraud2"], models={"live": live, "new": "logistic"})
    assert c.summary["model"].value_counts().to_dict() == {"new": 7, "live": 1}
    own = live.predict_proba(table.drop(columns="outcome"))[:, :2].sum(axis=1)
    assert gi.sweep(FRAUD, c.predictions["live + none"]).roc_auc == pytest.approx(gi.sweep(FRAUD, own).roc_auc)
    assert "row_id" not in [column.name for column in c.classifier("new").schema_.measured]
    assert "live + none" in c.to_html()


TEXTS = [f"word{i % 17} word{i % 23} {'prize' if fraud else 'hello'}" for i, fraud in enumerate(FRAUD)]


@pytest.mark.parametrize("sampler", ["oversample", "weighting"])
@pytest.mark.parametrize("kind", ["list", "series", "sparse"])
def test_a_pipeline_gets_rows_of_any_type(kind, sampler, tmp_path):
    rows = {"list": TEXTS, "series": pd.Series(TEXTS), "sparse": sparse.coo_matrix(FRAUD[:, None] * [1.0, 0])}[kind]
    steps = make_pipeline(*([] if kind == "sparse" else [TfidfVectorizer()]), make_pipeline(LogisticRegression()))
    fit(steps, rows, sampler=sampler).save(tmp_path / "model")
    assert_array_equal(gi.load(tmp_path / "model").predict(rows), y)
    if kind != "sparse":
        with pytest.raises(TypeError, match="not a table"):
            fit(steps, rows, sampler="smote")


def test_compare_gives_a_pipeline_the_free_text_that_it_names():
    steps = make_pipeline(make_column_transformer((TfidfVectorizer(), "memo")), LogisticRegression())
    table = claims().assign(memo=[f"{text} n{i}" for i, text in enumerate(TEXTS)])
    c = gi.compare(table, "outcome", models={"text": steps, "plain": "logistic"}, techniques=["none", "smote"])
    auc = c.summary.groupby("model")["roc_auc"].min()
    assert auc["text"] == 1 > auc["plain"]


def test_a_search_over_a_pipeline_gets_the_frame_its_weights_and_its_groups():
    search = GridSearchCV(columns_then(LogisticRegression()), {}, cv=GroupKFold(2), error_score="raise")
    model = fit(search, sampler="weighting", groups=np.arange(len(X)) // 5, calibrate=False)
    assert model.positive_probability(pa.Table.from_pandas(X)).mean() > 0.2


def test_categories_are_numbered_for_an_estimator_of_counts():
    model = fit(CategoricalNB(), X[["channel"]])
    assert np.diff(model.positive_probability(pd.DataFrame({"channel": ["shop", "web"]}))) > 0.05


def test_imbalanced_learns_smote_and_the_estimator_both_get_the_users_units():
    Watcher.seen.clear()
    fit(Watcher(), sampler=pytest.importorskip("imblearn.over_sampling").SMOTE(), calibrate=False)
    rows, labels = Watcher.seen[0]
    assert (labels == "fraud").mean() == 0.5
    assert_array_equal(rows["amount"][: len(X)], X["amount"])


def test_a_splitter_may_have_folds_that_lack_a_class():
    order = np.argsort(np.where(FRAUD, np.random.default_rng(0).uniform(0.3, 0.8, len(X)), X.index / len(X)))
    with pytest.warns(UserWarning, match="1 of the 5 splits in cv are skipped"):
        assert len(fit("logistic", X.iloc[order], y.iloc[order], cv=TimeSeriesSplit()).estimators_) == 4
    groups = np.where(FRAUD, X.index % 3, X.index % 5)
    assert len(fit("logistic", cv=LeaveOneGroupOut(), groups=groups).estimators_) == 5


@pytest.mark.parametrize("rare", [FRAUD, ~FRAUD], ids=["rare 1", "rare 0"])
def test_one_vs_rest_decides_by_the_cutoff(rare):
    model = gi.ImbalancedClassifier(objective=gi.Costs(fp=1, fn=20), random_state=0)
    labels = np.column_stack([rare, X["channel"] == "web"]) * 1
    together = OneVsRestClassifier(model).fit(NUMBERS, labels).predict(NUMBERS)
    assert_array_equal(together[:, 0], model.fit(NUMBERS, labels[:, 0]).predict(NUMBERS))


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (KNeighborsClassifier(metric="haversine"), {}, "its metric would then not mean what you set"),
        (HistGradientBoostingClassifier(monotonic_cst={"channel": 1}), {}, "its categories have no order"),
        (HistGradientBoostingClassifier(categorical_features=[2]), {"column_kinds": {"age": "ignore"}}, "by position"),
        ("logistic", {"preprocessing": "none"}, "is for an estimator of your own"),
    ],
)
def test_a_setting_that_cannot_keep_its_meaning_is_an_error_that_points_to_preprocessing(estimator, options, message):
    with pytest.raises(gi.InputError, match=message) as caught:
        fit(estimator, **options)
    assert "preprocessing=" in str(caught.value)


def test_compare_refuses_to_move_positions_by_setting_an_identifier_aside():
    table = claims().reset_index(names="claim_id")
    with pytest.raises(gi.InputError, match=r"goes by position, and setting 'claim_id' aside"):
        gi.compare(table, "outcome", models=[HistGradientBoostingClassifier(monotonic_cst=[0, 1, 0, 0, 0])])


def test_preprocessing_overrides_the_rule():
    plain = make_pipeline(LogisticRegression())
    assert_array_equal(fit(plain, preprocessing="scale").predict_proba(X), fit(plain[0]).predict_proba(X))
    unscaled = fit(LogisticRegression(), NUMBERS, preprocessing="none", calibrate=False)
    assert_allclose(unscaled.estimators_[0].coef_, LogisticRegression().fit(NUMBERS, y).coef_)
    c = gi.compare(claims(), "outcome", models={"p": plain}, techniques="none", preprocessing={"p": "scale"})
    assert c.summary["roc_auc"][0] > 0.8


def test_a_frozen_model_must_know_the_labels():
    with pytest.raises(ValueError, match=r"knows the classes \[0, 1\], but the labels are 'fraud'"):
        fit(FrozenEstimator(GaussianNB().fit(NUMBERS, FRAUD * 1)), NUMBERS)


def test_labels_are_not_renumbered_for_a_booster_that_can_do_without():
    bayes = GaussianNB(priors=[0.1, 0.9])
    voting = VotingClassifier([("bayes", bayes), ("trees", booster("xgboost", n_estimators=5))], voting="soft")
    assert_allclose(
        fit(voting, NUMBERS, calibrate=False).predict_proba(NUMBERS),
        voting.fit(NUMBERS, y).predict_proba(NUMBERS),
        atol=1e-6,
    )
    stopping = fit(booster("lightgbm", n_estimators=20, early_stopping_rounds=3), NUMBERS, FRAUD + 1)
    assert stopping.estimators_[0].classes_.tolist() == [1, 2]


def test_settings_by_class_follow_labels_that_xgboost_needs_renumbered():
    under_sampling, pipeline = map(pytest.importorskip, ("imblearn.under_sampling", "imblearn.pipeline"))
    steps = pipeline.make_pipeline(under_sampling.RandomUnderSampler(), booster("xgboost", n_estimators=3))
    search = GridSearchCV(steps, {"randomundersampler__sampling_strategy": [{"ok": 100}]}, cv=2, error_score="raise")
    assert (
        len(fit(search, NUMBERS, calibrate=False).estimators_[0].best_estimator_[0].sample_indices_)
        == 100 + FRAUD.sum()
    )


@pytest.mark.filterwarnings("ignore")
def test_a_search_that_can_score_nothing_is_an_error():
    with pytest.raises(ValueError, match="could score none of its candidates"):
        fit(GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring="f1", cv=2))
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring=gi.scorer("f1"), cv=2)
    assert fit(search).estimators_[0].best_params_ == {"C": 1}


def test_settings_in_a_searchs_grid_count():
    with pytest.raises(gi.InputError, match="its metric would then not mean"):
        fit(GridSearchCV(KNeighborsClassifier(), {"metric": ["euclidean", "haversine"]}))
    with pytest.raises(gi.InputError, match="its categories have no order"):
        fit(GridSearchCV(booster("lightgbm"), {"monotone_constraints": [[1, 0, 0, 0], [0, 0, 1, 0]]}))
    filled = GridSearchCV(Pipeline([("last", "passthrough")]), {"last": [GaussianNB()]}, cv=2, scoring="roc_auc")
    assert Model.read(filled).form == "untouched"


def test_a_stack_with_its_default_final_estimator_is_taken():
    stack = StackingClassifier([("bayes", GaussianNB()), ("trees", RandomForestClassifier(3))], cv=2)
    assert gi.sweep(y, fit(stack).positive_probability(X)).roc_auc > 0.8


@pytest.mark.parametrize("names", [["an amount", "my age"], [10, 20]])
def test_a_frozen_lightgbm_gets_the_columns_whose_names_it_respelled(names):
    rows = NUMBERS.set_axis(names, axis=1)
    live = booster("lightgbm", n_estimators=5).fit(rows, FRAUD)
    found = fit(FrozenEstimator(live), rows, FRAUD).positive_probability(rows)
    assert gi.sweep(FRAUD, found).roc_auc == pytest.approx(gi.sweep(FRAUD, live.predict_proba(rows)[:, 1]).roc_auc)


def test_a_declared_category_is_never_missing_for_an_estimator_that_is_not_known_to_take_that():
    class Strict(DummyClassifier):
        def __init__(self, cat_features=None):
            super().__init__()
            self.cat_features = cat_features

        def predict_proba(self, X):
            Watcher.seen.append(X["channel"].tolist())
            return super().predict_proba(X)

        def __sklearn_tags__(self):
            return GaussianNB().__sklearn_tags__()

    with pytest.warns(UserWarning, match="'channel' has values"):
        fit(Strict(["channel"]), calibrate=False).predict(X[:3].assign(channel=["web", "post", None]))
    assert Watcher.seen[-1] == ["web", "(any other)", "(any other)"]


def test_sparse_rows_go_to_an_estimator_as_they_are():
    rows = sparse.csr_array(FRAUD[:, None] * [1.0, 0])
    assert_array_equal(fit(LogisticRegression(), rows).predict(rows), y)


def test_a_pipelines_rows_survive_being_sent_from_worker_to_worker():
    rows = encode_table(open_table(X), None).take(np.arange(9))
    assert rows.table.n_rows == 9
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(rows)))).table.native, X[:9])
