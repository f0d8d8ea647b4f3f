"""A user's own estimators, and predictors, to parts and back."""

import io
import json
import pickle
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi
from gpuimb.backends import optional
from gpuimb.models.predictors import export
from gpuimb.persistence.estimators import dump_estimator, load_estimator
from tests.models.test_predictors import MODELS, made_up

skops = pytest.importorskip("skops.io")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = made_up(2, n_rows=240)
FRAME = pd.DataFrame(
    {
        "net amount": np.where(X[:, 4] > 1, np.nan, X[:, 0]),
        "age": X[:, 1],
        "city": pd.Categorical(np.array(["Ürümqi", "Oslo", "Lima"])[y + (X[:, 2] > 0)], ["Oslo", "Ürümqi", "Lima"]),
        "note": np.array(["late refund", "paid in full", "full refund"], dtype=object)[y + (X[:, 3] > 0)],
    }
).astype({"note": object})
TYPED = FRAME.drop(columns="note")


def round_trip(estimator, n_features=None):
    before = pickle.dumps(estimator) if not hasattr(estimator, "scoring") else None
    record, parts = dump_estimator(estimator, "fold0")
    assert before is None or pickle.dumps(estimator) == before
    assert all(name.startswith("fold0/") for name in parts)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return load_estimator(json.loads(json.dumps(record, allow_nan=False)), parts, n_features)


def check_comes_back(estimator, rows):
    loaded = round_trip(estimator)
    for method in ("predict", "predict_proba", "decision_function"):
        assert hasattr(loaded, method) == hasattr(estimator, method)
        if hasattr(estimator, method):
            assert_array_equal(getattr(loaded, method)(rows), getattr(estimator, method)(rows), strict=True)
    return loaded


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_predictor_comes_back_from_plain_arrays(name, n_classes):
    predictor = export(clone(MODELS[name]).fit(*made_up(n_classes, n_rows=200)))
    assert type(check_comes_back(predictor, X)) is type(predictor)
    assert all(name.endswith(".npy") for name in dump_estimator(predictor, "fold0")[1])


def npy(array, **options):
    stream = io.BytesIO()
    np.save(stream, array, **options)
    return stream.getvalue()


TWO_TREES = {
    "split_counts": np.int32([2, 0]),
    "split_features": np.int32([0, 0]),
    "split_thresholds": [1.0, 2.0],
    "split_children": np.int32([[-3, 1], [-1, -2]]),
}


@pytest.mark.parametrize(
    ("settings", "arrays", "margin"),
    [
        ({"form": "linear"}, {"coefficients": [[3.0]], "intercepts": [1.0]}, 7),
        (
            {"form": "naive_bayes"},
            {"means": [[0.0], [2.0]], "variances": [[1.0], [4.0]], "priors": [0.2, 0.8]},
            2 + np.log(2),
        ),
        (
            {"form": "network", "activation": "relu"},
            {"layer_weights": ([[1.0, -1.0]], [[1.0], [5.0]]), "layer_biases": ([0.0, 0.0], [np.log(3) - 2])},
            np.log(0.751 / 0.251),
        ),
        (
            {"form": "rbf_svm", "gamma": 0.5, "one_vs_one": False},
            {"centres": [[0.0]], "coefficients": [[3.0]], "intercepts": [1.0]},
            3 * np.exp(-2) + 1,
        ),
        (
            {"form": "forest"},
            TWO_TREES | {"leaf_values": [[0.5, 0.5], [1, 0], [1, 0], [0, 1]]},
            np.log(0.751 / 0.251),
        ),
        (
            {"form": "boosted_trees", "floored": False},
            TWO_TREES | {"leaf_values": [[1.0], [2.0], [4.0], [8.0]], "intercepts": [0.5]},
            9.5,
        ),
    ],
)
def test_each_form_is_read_as_the_file_format_defines_it(settings, arrays, margin):
    parts = {}

    def store(array):
        if isinstance(array, tuple):
            return list(map(store, array))
        name = f"{len(parts)}.npy"
        parts[name] = npy(array)
        return name

    record = settings | {"feature_count": 1, "class_count": 2, "arrays": {k: store(v) for k, v in arrays.items()}}
    assert load_estimator(record, parts, 1).margins([[2.0]]).item() == pytest.approx(margin)


@pytest.mark.parametrize("name", ["logistic", "naive_bayes", "network", "svc", "forest", "boosting"])
def test_any_array_of_another_shape_or_type_is_refused(name):
    record, parts = dump_estimator(export(clone(MODELS[name]).fit(*made_up(3, n_rows=200))), "m")
    for part, data in parts.items():
        array = np.load(io.BytesIO(data))
        spoiled = [array[1:], array[..., 1:], array[None], array.astype(np.float16), array.astype(object)]
        for wrong in (*map(npy, spoiled), data[:-1], b""):
            with pytest.raises(ValueError):  # noqa: PT011
                load_estimator(record, parts | {part: wrong}, 5)
    for wrong in ({"form": "other"}, {"class_count": 4}, {"feature_count": 1}, {"arrays": {}}):
        with pytest.raises(ValueError):  # noqa: PT011
            load_estimator(record | wrong, parts, None)
    with pytest.raises(ValueError, match="takes 5 features, but would be given 4"):
        load_estimator(record, parts, 4)


def test_a_predictor_loads_without_scikit_learn_or_skops():
    saved = dump_estimator(export(clone(MODELS["boosting"]).fit(X, y)), "m")
    program = (
        "import pickle, sys; sys.modules.update(sklearn=None, skops=None, numba=None);"
        "from gpuimb.persistence.estimators import load_estimator;"
        "assert load_estimator(*pickle.load(sys.stdin.buffer), 5).margins([[0] * 5]).shape == (1, 1)"
    )
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(saved), check=True)


def forest():
    return ensemble.RandomForestClassifier(3, random_state=0)


def search(estimator=None, **options):
    return GridSearchCV(estimator or LogisticRegression(), {"C": [0.1, 1]}, **{"cv": 2} | options)


ON_NUMBERS = {
    "forest": forest(),
    "extra_trees": ensemble.ExtraTreesClassifier(3, class_weight={0: 1, 1: 5}),
    "gradient_boosting": ensemble.GradientBoostingClassifier(n_estimators=3, n_iter_no_change=2),
    "ada_boost": ensemble.AdaBoostClassifier(n_estimators=3),
    "bagging": ensemble.BaggingClassifier(n_estimators=3, max_features=2),
    "network": MLPClassifier((4,), max_iter=3, early_stopping=True),
    "sgd": SGDClassifier("log_loss"),
    "svc": SVC(),
    "kd_tree": KNeighborsClassifier(),
    "ball_tree": KNeighborsClassifier(algorithm="ball_tree", p=3, weights="distance"),
    "selection": make_pipeline(FunctionTransformer(np.arcsinh), SelectKBest(k=2), forest()),
    "search": search(),
    "search_scorers": search(scoring={"f2": make_scorer(fbeta_score, beta=2), "auc": "roc_auc"}, refit="auc"),
    "search_own_scorer": search(scoring=lambda model, X, y: model.score(X, y), refit=lambda results: 0),
    "search_splitter": search(cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1)),
    "search_steps": GridSearchCV(make_pipeline(SVC()), [{"svc": [forest()]}, {"svc__C": [1]}], cv=2),
    "sigmoid": CalibratedClassifierCV(SVC(), cv=2),
    "isotonic": CalibratedClassifierCV(forest(), method="isotonic", cv=StratifiedKFold(2)),
    "frozen": CalibratedClassifierCV(FrozenEstimator(forest().fit(X, y))),
    "tuned_threshold": TunedThresholdClassifierCV(LogisticRegression(), cv=2),
    "wide_stack": ensemble.StackingClassifier([("a", SVC()), ("b", forest())], forest(), cv=2, passthrough=True),
}


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_scikit_learns_estimators_come_back(name):
    estimator = clone(ON_NUMBERS[name]).fit(X, y)
    assert type(check_comes_back(estimator, X + 0.1)) is type(estimator)


def test_a_randomized_search_keeps_its_distributions_scorer_and_splitter():
    space = {"C": stats.loguniform(0.01, b=10), "max_iter": stats.randint(50, 99)}
    fitted = RandomizedSearchCV(LogisticRegression(), space, n_iter=2, scoring="f1", cv=StratifiedKFold(2))
    loaded = check_comes_back(fitted.set_params(random_state=0).fit(X, y), X)
    assert loaded.score(X, y) == fitted.score(X, y)
    assert clone(loaded).fit(X, y).cv_results_["params"] == fitted.cv_results_["params"]


def test_boosting_of_three_classes_comes_back():
    for model in (MODELS["boosting"], ON_NUMBERS["gradient_boosting"]):
        check_comes_back(clone(model).fit(*made_up(3)), X)


def test_requests_for_metadata_do_not_stop_saving():
    with sklearn.config_context(enable_metadata_routing=True):
        fitted = LogisticRegression().set_fit_request(sample_weight=True).fit(X, y)
    check_comes_back(fitted, X)


@pytest.mark.skipif(not hasattr(LogisticRegression, "set_callbacks"), reason="needs scikit-learn 1.9")
def test_callbacks_do_not_stop_saving():
    from sklearn.callback import ProgressBar

    pytest.importorskip("rich")
    fitted = LogisticRegression(solver="lbfgs").fit(X, y).set_callbacks(ProgressBar())
    check_comes_back(make_pipeline(fitted), X)


def test_class_weights_keep_their_keys():
    fitted = LogisticRegression(class_weight={False: 1, True: 5}).fit(X, y == 1)
    assert check_comes_back(fitted, X).class_weight == {False: 1, True: 5}


@pytest.mark.parametrize("final", [LogisticRegression(), SVC(), forest(), KNeighborsClassifier()], ids=repr)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_a_pipeline_on_a_frame_comes_back(final, sparse_threshold):
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_column_selector(dtype_include=np.number),
        ),
        (OneHotEncoder(handle_unknown="ignore", min_frequency=2), make_column_selector(dtype_exclude=[np.number])),
        (TargetEncoder(), pd.Index(["city"], dtype=object)),
        (TfidfVectorizer(ngram_range=(1, 2), stop_words="english"), "note"),
        sparse_threshold=sparse_threshold,
    )
    check_comes_back(make_pipeline(columns, clone(final)).fit(FRAME, y), FRAME)


def test_a_pipeline_with_a_remainder_and_nullable_text_comes_back():
    frame = FRAME[["note", "age"]].astype({"note": "string"})
    frame.loc[::7, "note"] = pd.NA
    text = make_pipeline(SimpleImputer(missing_values=pd.NA, strategy="constant"), OneHotEncoder())
    columns = make_column_transformer((text, ["note"]), remainder="passthrough")
    check_comes_back(make_pipeline(columns, LogisticRegression()).fit(frame, y), frame)


def test_columns_chosen_by_a_mask_or_a_pandas_type_come_back():
    columns = make_column_transformer(
        (IterativeImputer(), TYPED.dtypes == np.float64),
        (OneHotEncoder(), make_column_selector(dtype_include=pd.CategoricalDtype)),
    )
    check_comes_back(make_pipeline(columns, LogisticRegression()).fit(TYPED, y), TYPED)


def categorical_boosting(**options):
    options |= {"categorical_features": "from_dtype", "monotonic_cst": {"age": 1}}
    return ensemble.HistGradientBoostingClassifier(max_iter=3, **options).fit(TYPED, y)


def test_boosting_with_native_categories_and_constraints_comes_back():
    fitted = categorical_boosting(early_stopping=True, scoring="roc_auc")
    assert check_comes_back(fitted, TYPED).monotonic_cst == {"age": 1}


@pytest.mark.parametrize("library", ["imblearn", "gpuimb"])
def test_samplers_and_their_rows_stay_out_of_the_file(library):
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE() if library == "imblearn" else gi.SMOTE()
    steps = pipeline.make_pipeline(sampler, StandardScaler(), LogisticRegression())
    fitted = GridSearchCV(steps, {"smote__k_neighbors": [2, 3]}, cv=2, scoring=gi.scorer("f1")).fit(X, y)
    check_comes_back(fitted, X)
    record, parts = dump_estimator(fitted, "m")
    assert set(record["libraries"]) == {"scikit-learn", "skops"}
    assert not any(value.tobytes() in data for value in X[:, 0] for data in parts.values())


@pytest.mark.parametrize(
    "name",
    ["BalancedRandomForestClassifier", "BalancedBaggingClassifier", "EasyEnsembleClassifier", "RUSBoostClassifier"],
)
def test_imbalanced_learns_ensembles_come_back(name):
    fitted = getattr(pytest.importorskip("imblearn.ensemble"), name)(n_estimators=2, random_state=0).fit(X, y)
    check_comes_back(fitted, X)
    assert "imbalanced-learn" in dump_estimator(fitted, "m")[0]["libraries"]


def booster(library, **options):
    module = pytest.importorskip(library)
    options = {"n_estimators": 4, "n_jobs": 1} | options
    if library == "lightgbm":
        return module.LGBMClassifier(verbose=-1, min_data_per_group=5, **options)
    return module.XGBClassifier(enable_categorical=True, **options)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_keeps_its_parameters_classes_categories_and_best_iteration(library, n_classes):
    labels = y + (X[:, 1] > 1) * (n_classes - 2)
    labels = np.array(["ok", "fraud", "error"])[labels] if library == "lightgbm" else labels
    fitted = booster(library, n_estimators=50, learning_rate=0.9, early_stopping_rounds=3)
    fitted.fit(TYPED[:160], labels[:160], eval_set=[(TYPED[160:], labels[160:])])
    loaded = check_comes_back(fitted, TYPED)
    assert type(loaded) is type(fitted)
    np.testing.assert_equal(loaded.get_params(), fitted.get_params())
    for name in ("classes_", "feature_names_in_", "n_features_in_", "feature_importances_"):
        assert_array_equal(getattr(loaded, name), getattr(fitted, name))
    best = "best_iteration_" if library == "lightgbm" else "best_iteration"
    assert getattr(loaded, best) == getattr(fitted, best) < 40
    reordered = TYPED.assign(city=TYPED["city"].cat.reorder_categories(["Lima", "Oslo", "Ürümqi"]))
    assert_array_equal(loaded.predict_proba(reordered), fitted.predict_proba(reordered))
    assert set(dump_estimator(fitted, "m")[0]["libraries"]) == {library, "skops"}


WRAPPERS = {
    "pipeline": lambda model: make_pipeline(StandardScaler(), model),
    "search": lambda model: GridSearchCV(make_pipeline(model), {make_pipeline(model).steps[0][0]: [model]}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "frozen": lambda model: FrozenEstimator(model.fit(X, y)),
    "voting": lambda model: ensemble.VotingClassifier([("a", model), ("b", forest())], voting="soft"),
    "stacking": lambda model: ensemble.StackingClassifier([("a", model)], model, cv=2),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_nested_booster_is_stored_in_its_own_format(library, wrapper):
    fitted = WRAPPERS[wrapper](booster(library)).fit(X, y)
    check_comes_back(fitted, X)
    models = [data for name, data in dump_estimator(fitted, "m")[1].items() if library in name]
    assert len(models) == (2 if wrapper in ("calibrated", "stacking") else 1)
    assert all(data.startswith(b"tree\n" if library == "lightgbm" else b'{"learner"') for data in models)


@pytest.mark.parametrize(("module", "name"), [("naive_bayes", "GaussianNB"), ("ensemble", "RandomForestClassifier")])
def test_a_cuml_estimator_comes_back_as_its_twin(emulated_gpu, emulated_cuml, module, name):
    on_device = emulated_gpu.asarray(X)
    fitted = getattr(optional(f"cuml.{module}"), name)().fit(on_device, emulated_gpu.asarray(y))
    loaded = load_estimator(*dump_estimator(FrozenEstimator(fitted), "m"), 5)
    assert type(loaded.estimator).__module__.startswith("sklearn.")
    assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(on_device).get())


class Mine(LogisticRegression):
    pass


@pytest.mark.parametrize(
    ("estimator", "culprit"),
    [
        (Mine(), "Mine"),
        (make_pipeline(FunctionTransformer(lambda X: X), SVC()), "<lambda>"),
        (KNeighborsClassifier(metric=np.dot), "numpy.dot"),
    ],
)
def test_what_needs_pickle_is_refused_by_name(estimator, culprit):
    with pytest.raises(TypeError, match=f"cannot be saved without pickle, as it holds .*{culprit}"):
        dump_estimator(estimator.fit(X, y), "m")


def load_instead(value, **libraries):
    record = {"form": "skops", "part": "m", "libraries": {"scikit-learn": sklearn.__version__} | libraries}
    return load_estimator(record, {"m": skops.dumps(value)}, None)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (FunctionTransformer(json.dumps), r"holds json\.dumps, which gpuimb does not trust"),
        ({"__gpuimb__": "distribution", "name": "describe"}, "no distribution 'describe'"),
        ({"__gpuimb__": "booster", "part": None, "library": "lightgbm", "class": "Dataset"}, "no estimator 'Dataset'"),
    ],
)
def test_a_file_that_names_other_code_is_refused(value, message):
    with pytest.raises(ValueError, match=message):
        load_instead(value)


def first_categorical_split(model):
    nodes = model._predictors[0][0].nodes
    return nodes[nodes["is_categorical"].argmax() :]


@pytest.mark.parametrize(
    ("estimator", "spoil", "message"),
    [
        (DecisionTreeClassifier(), lambda e: e.tree_.children_left.put(0, 10**6), "point outside"),
        (forest(), lambda e: e.estimators_[2].tree_.children_right.put(0, 0), "point outside"),
        (forest(), lambda e: e.estimators_[2].tree_.feature.put(0, 5), "feature that does not exist"),
        (forest(), lambda e: setattr(e, "n_features_in_", 1), "feature that does not exist"),
        (MODELS["boosting"], lambda e: e._predictors[1][0].nodes["left"].put(0, 10**6), "point outside"),
        (MODELS["boosting"], lambda e: e._predictors[1][0].nodes["is_categorical"].put(0, 1), "sets of categories"),
        (None, lambda e: first_categorical_split(e)["bitset_idx"].put(0, 99), "sets of categories"),
        (None, lambda e: first_categorical_split(e)["feature_idx"].put(0, 2), "categorical feature that does not"),
        (SVC(), lambda e: setattr(e, "_dual_coef_", e._dual_coef_[:, :1]), "disagree in size"),
        (KNeighborsClassifier(algorithm="brute"), lambda e: e._y.put(0, 2), "disagree in size"),
        (
            CalibratedClassifierCV(forest(), cv=2),
            lambda e: e.calibrated_classifiers_[1].estimator[0].tree_.feature.put(0, -1),
            "feature that does not exist",
        ),
    ],
)
def test_indices_that_would_be_read_out_of_bounds_are_refused(estimator, spoil, message):
    fitted = categorical_boosting() if estimator is None else clone(estimator).fit(X, y)
    spoil(fitted)
    with pytest.raises(TypeError, match=f"loading would refuse it: .*{message}"):
        dump_estimator(fitted, "m")
    with pytest.raises(ValueError, match=message):
        load_instead(fitted, **{"scikit-learn": "1.0"})


def edited(data, old, new):
    """skops' zip, with some text of its schema replaced."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(stream, "w") as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, content.replace(old.encode(), new.encode()) if name == "schema.json" else content)
    return stream.getvalue()


def test_another_scikit_learn_warns_once_and_is_blamed_for_a_failure():
    fitted = make_pipeline(StandardScaler(), forest()).fit(X, y)
    record, parts = dump_estimator(fitted, "m")
    record["libraries"]["scikit-learn"] = "1.5.9"
    data = edited(parts[record["part"]], sklearn.__version__, "1.5.9")
    both = f"saved with scikit-learn 1.5.9, and .* with scikit-learn {sklearn.__version__}.*scikit-learn==1.5.9"
    with pytest.warns(UserWarning, match=both) as caught:
        loaded = load_estimator(record, {record["part"]: data}, 5)
    assert len(caught) == 1
    assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    with pytest.raises(ImportError, match=both):
        load_estimator(record, {record["part"]: edited(data, "StandardScaler", "FormerScaler")}, 5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_stable_format_warns_only_under_an_earlier_library_and_needs_it(monkeypatch, recwarn, library):
    record, parts = dump_estimator(booster(library).fit(X, y), "m")
    recwarn.clear()
    load_estimator(record | {"libraries": {library: "1.0"}}, parts, 5)
    load_estimator(record | {"libraries": {library: "99.0"}}, parts, 5, warn=False)
    assert not recwarn
    with pytest.warns(UserWarning, match=f"saved with {library} 99.0"):
        load_estimator(record | {"libraries": {library: "99.0"}}, parts, 5)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=f"needs {library}, which is not installed. Run: pip install {library}=="):
        load_estimator(record, parts, 5)
