"""The 42 fits of a comparison, as one would write them with imbalanced-learn and scikit-learn."""

import warnings

import pandas as pd
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

EXACT_SVM_ROWS = 20_000
"""Past this an exact SVM takes minutes a fit, which nobody would sit through."""


def _models(n_rows, seed):
    approximate = make_pipeline(Nystroem(n_components=200, random_state=seed), LinearSVC(random_state=seed))
    return {
        "logistic": LogisticRegression(max_iter=1000),
        "naive_bayes": GaussianNB(),
        "neural_net": MLPClassifier(early_stopping=True, random_state=seed),
        "random_forest": RandomForestClassifier(n_jobs=-1, random_state=seed),
        "boosted_trees": HistGradientBoostingClassifier(random_state=seed),
        "svm": SVC() if n_rows <= EXACT_SVM_ROWS else approximate,
    }


def plain_loop(frame, target, seed=0, split=None):
    """Fit six models under seven techniques on 60% of a pandas frame, and score them on another 20%.

    It neither calibrates nor picks a cutoff. `split` gives each row's "train", "validation" or "test", so that average
    precision can be set against another run's on the same rows.
    """
    X, y = frame.drop(columns=target), (frame[target] == frame[target].value_counts().idxmin()).to_numpy()
    if split is None:
        train, rest = train_test_split(range(len(y)), train_size=0.6, stratify=y, random_state=seed)
        test = train_test_split(rest, train_size=0.5, stratify=y[rest], random_state=seed)[1]
    else:
        train, test = ([row for row, name in enumerate(split) if name == part] for part in ("train", "test"))
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    X_train, X_test = prepare.fit_transform(X.iloc[train]), prepare.transform(X.iloc[test])
    samplers = {
        "none": None,
        "weighting": None,
        "undersample": RandomUnderSampler(random_state=seed),
        "oversample": RandomOverSampler(random_state=seed),
        "smote": SMOTE(random_state=seed),
        "tomek": TomekLinks(n_jobs=-1),
        "smote_tomek": SMOTETomek(random_state=seed, n_jobs=-1),
    }
    rows = []
    for technique, sampler in samplers.items():
        X_fit, y_fit = (X_train, y[train]) if sampler is None else sampler.fit_resample(X_train, y[train])
        for name, model in _models(len(train), seed).items():
            key = "linearsvc__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
            weights = {key: compute_sample_weight("balanced", y_fit)} if technique == "weighting" else {}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fitted = clone(model).fit(X_fit, y_fit, **weights)
            score = fitted.decision_function(X_test) if name == "svm" else fitted.predict_proba(X_test)[:, 1]
            rows.append((name, technique, average_precision_score(y[test], score), roc_auc_score(y[test], score)))
    return pd.DataFrame(rows, columns=["model", "technique", "average_precision", "roc_auc"])
