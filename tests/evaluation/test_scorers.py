import pickle

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate

import gpuimb as gi

X, CODES = make_classification(400, n_informative=4, n_classes=3, weights=[0.15, 0.25], random_state=0)
RARE = CODES == 0
WEIGHTS = np.random.default_rng(0).random(400)


@pytest.mark.parametrize("names", [("ok", "fraud"), ("clear", "fraud"), (0, 1)])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_scorers_judge_the_rarer_class_wherever_it_sorts(names, weights):
    y = np.array(names)[RARE.astype(int)]
    model = LogisticRegression().fit(X, y)
    p, flagged = model.predict_proba(X)[:, list(model.classes_).index(names[1])], model.predict(X) == names[1]
    expected = {
        "roc_auc": metrics.roc_auc_score(RARE, p, sample_weight=weights),
        "average_precision": metrics.average_precision_score(RARE, p, sample_weight=weights),
        "brier_score": -metrics.brier_score_loss(RARE, p, sample_weight=weights),
        "mcc": metrics.matthews_corrcoef(RARE, flagged, sample_weight=weights),
        "f2": metrics.fbeta_score(RARE, flagged, beta=2, sample_weight=weights),
        "accuracy": metrics.accuracy_score(RARE, flagged, sample_weight=weights),
        "fnr": metrics.recall_score(RARE, flagged, sample_weight=weights) - 1,
        gi.Costs(fp=1, fn=9): -np.average((flagged & ~RARE) + 9 * (RARE & ~flagged), weights=weights),
    }
    found = {measure: gi.scorer(measure)(model, X, y, sample_weight=weights) for measure in expected}
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("names", [(0, 1), (-1, 1), (False, True)])
def test_scorers_judge_true_or_one_even_when_it_is_common(names):
    y = np.array(names)[1 - RARE]
    model = LogisticRegression().fit(X, y)
    for name in ("average_precision", "f1", "recall", "roc_auc"):
        assert gi.scorer(name)(model, X, y) == pytest.approx(metrics.get_scorer(name)(model, X, y))


def test_a_decision_function_serves_for_ranking():
    y = np.where(RARE, "fraud", "ok")
    model = RidgeClassifier().fit(X, y)
    expected = metrics.average_precision_score(RARE, -model.decision_function(X))
    assert gi.scorer("average_precision")(model, X, y) == pytest.approx(expected)


def test_scorers_take_more_than_two_classes():
    model = LogisticRegression().fit(X, CODES)
    for ours, theirs in {"roc_auc": "roc_auc_ovr", "hand_till_auc": "roc_auc_ovo", "accuracy": "accuracy"}.items():
        assert gi.scorer(ours)(model, X, CODES) == pytest.approx(metrics.get_scorer(theirs)(model, X, CODES))
    expected = metrics.roc_auc_score(CODES < 2, model.predict_proba(X)[:, :2].sum(axis=1))
    assert gi.scorer("roc_auc", [0, 1])(model, X, CODES) == pytest.approx(expected)
    assert gi.scorer("f1", 1)(model, X, CODES) == pytest.approx(metrics.f1_score(CODES == 1, model.predict(X) == 1))


def test_scorers_work_in_scikit_learns_tools():
    costs, y = gi.Costs(fp=1, fn=9), np.where(RARE, "fraud", "ok")
    search = GridSearchCV(LogisticRegression(), {"class_weight": [None, "balanced"]}, scoring=gi.scorer(costs), cv=3)
    assert pickle.loads(pickle.dumps(search.fit(X, y))).best_params_ == {"class_weight": "balanced"}
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=gi.scorer(costs), cv=2, thresholds=20).fit(X, y)
    assert (tuned.predict(X) == "fraud").mean() > RARE.mean()
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {"ours": gi.scorer("mcc"), "theirs": metrics.make_scorer(metrics.matthews_corrcoef)}
        scoring = {name: scorer.set_score_request(sample_weight=True) for name, scorer in scoring.items()}
        model = LogisticRegression().set_fit_request(sample_weight=False)
        scores = cross_validate(model, X, y, scoring=scoring, params={"sample_weight": WEIGHTS}, cv=2)
    np.testing.assert_allclose(scores["test_ours"], scores["test_theirs"])


def test_unclear_requests_are_refused():
    even = np.array(["a", "b"])[np.arange(400) % 2]
    with pytest.raises(ValueError, match="Neither class is clearly rarer"):
        gi.scorer("recall")(LogisticRegression().fit(X, even), X, even)
    with pytest.raises(ValueError, match="cannot be a scorer"):
        gi.scorer("prevalence")
    with pytest.raises(ValueError, match="costs per row"):
        gi.scorer(gi.Costs(fp=1, fn=WEIGHTS))
