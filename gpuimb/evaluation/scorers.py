"""Measures as scikit-learn scorers."""

from typing import Any

import numpy as np

from gpuimb.backends import backend_of
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.inputs import is_indicator, with_scored_positive
from gpuimb.evaluation.measures import HIGHER, LOWER, NEITHER, find_measure
from gpuimb.evaluation.multiclass import Confusion, multiclass_sweep
from gpuimb.evaluation.sweeping import sweep
from gpuimb.tables import Labels, read_labels, read_weights

_OF_SCORES = {"roc_auc": HIGHER, "average_precision": HIGHER, "ks": HIGHER, "brier_score": LOWER}
_OF_CLASSES = {"weighted_roc_auc": HIGHER, "hand_till_auc": HIGHER}
_CLEARLY_RARER = 0.4


def scorer(measure: str | Costs, pos_label: Any = None) -> Any:
    """A measure as a `scoring=` argument for scikit-learn. One that is better low is negated, as is its custom.

    Parameters
    ----------
    measure : str or Costs
        "roc_auc", "average_precision", "ks", "brier_score", "weighted_roc_auc" and "hand_till_auc" judge the model's
        scores. Any other measure judges `predict`, and so do Costs, which give the cost per row.
    pos_label : label or list of labels, optional
        By default True or 1, or for other labels the rarer of two. That must be named if it is over 40% of the rows,
        because folds could then differ in which class is rarer.

    Examples
    --------
    >>> import gpuimb as gi
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> X, y = [[0], [1], [2], [9]] * 5, ["ok", "ok", "ok", "fraud"] * 5
    >>> cross_val_score(LogisticRegression(), X, y, scoring=gi.scorer("g_mean"), cv=2)
    array([1., 1.])
    """
    from sklearn.metrics import make_scorer

    # The keyword is not `pos_label`, which scikit-learn would read, and which it cannot take as a list.
    of_scores = _OF_SCORES | _OF_CLASSES
    if isinstance(measure, str) and measure in of_scores:
        needs_probabilities = measure == "brier_score" or measure in _OF_CLASSES
        response = "predict_proba" if needs_probabilities else ("predict_proba", "decision_function")
        higher = of_scores[measure] == HIGHER
        return make_scorer(_scores, response_method=response, greater_is_better=higher, of=measure, positive=pos_label)
    if isinstance(measure, Costs):
        if measure.per_row:
            raise ValueError("A scorer cannot match costs per row to a fold's rows. Give each cost as one number.")
        return make_scorer(_decisions, greater_is_better=False, of=measure, positive=pos_label)
    found = find_measure(measure)
    if found.direction == NEITHER:
        raise ValueError(f"{found.name} is neither better high nor better low, so it cannot be a scorer.")
    return make_scorer(_decisions, greater_is_better=found.direction == HIGHER, of=found.name, positive=pos_label)


def _positive_codes(labels: Labels, positive: Any) -> list[int]:
    codes = list(with_scored_positive(labels, positive, "y").positives)
    if positive is None and not is_indicator(labels) and labels.counts.min() > _CLEARLY_RARER * labels.counts.sum():
        raise ValueError(f"Neither class is clearly rarer: {labels.describe()}. Use scorer(..., pos_label=...).")
    return codes


def _scores(y_true: Any, y_score: Any, *, of: str, positive: Any, sample_weight: Any = None) -> float:
    """scikit-learn passes a column per sorted class or, for two classes, the second one's scores."""
    labels = read_labels(y_true, "y")
    if y_score.ndim == 2 and positive is None and of not in ("ks", "brier_score"):
        return getattr(multiclass_sweep(y_true, y_score, labels.classes.tolist(), sample_weight, warn=False), of)
    if y_score.ndim == 2:
        if y_score.shape[1] != len(labels.classes):
            raise ValueError(f"The model scores {y_score.shape[1]} classes, but these rows hold {labels.describe()}.")
        codes = list(labels.with_positive(positive, "y").positives)
        scores = y_score[:, codes].sum(axis=1)
        scores = scores.clip(0, 1) if of == "brier_score" else scores  # A sum of probabilities may round past 1.
    else:
        symmetric = positive is None and of != "average_precision"
        codes = [1] if symmetric and len(labels.classes) == 2 else _positive_codes(labels, positive)
        scores = y_score if codes == [1] else 1 - y_score if of == "brier_score" else -y_score
    swept = sweep(labels.codes, scores, codes, sample_weight, warn=False)
    return getattr(swept, "roc_auc" if of in _OF_CLASSES else of)


def _decisions(y_true: Any, y_pred: Any, *, of: str | Costs, positive: Any, sample_weight: Any = None) -> float:
    labels, predicted = read_labels(y_true, "y"), read_labels(y_pred, "The predictions")
    backend = backend_of(labels.codes)
    classes = labels.classes.tolist()
    classes += [label for label in predicted.classes.tolist() if label not in classes]
    recode = np.array([classes.index(label) for label in predicted.classes.tolist()])
    decisions = backend.asarray(recode)[backend.asarray(predicted.codes)]
    if positive is None and of in ("accuracy", "cba"):
        weights = read_weights(sample_weight, len(decisions))
        weights = None if weights is None else backend.asarray(weights)
        return getattr(Confusion.count(labels.codes, decisions, len(classes), weights), str(of))
    codes = _positive_codes(labels, positive)
    flagged = backend.asarray(np.isin(np.arange(len(classes)), codes))[decisions]
    swept = sweep(labels.codes, flagged, codes, sample_weight, warn=False)
    if isinstance(of, Costs):
        point = swept.at(1, of)
        return point.cost / point.total
    return swept.at(1).measure(of)
