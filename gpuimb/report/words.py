"""What each field calls the same things. A terminology changes labels and nothing else."""

from gpuimb.errors import InputError, Parameter

_GENERAL = {
    "score": "Score",
    "threshold": "Threshold",
    "positives": "Positives",
    "negatives": "Negatives",
    "flagged": "Flagged",
    "passed": "Not flagged",
    "tp": "Caught",
    "fn": "Missed",
    "fp": "False alarms",
    "tn": "Rightly passed",
    "recall": "Recall",
    "precision": "Precision",
    "specificity": "Specificity",
    "npv": "Negative predictive value",
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "lr_plus": "Likelihood ratio +",
    "lr_minus": "Likelihood ratio \N{MINUS SIGN}",
    "accuracy": "Accuracy",
    "error_rate": "Misclassification rate",
    "share_flagged": "Share flagged",
    "prevalence": "Prevalence",
    "mcc": "MCC",
    "f1": "F1",
    "youden": "Youden's J",
    "balanced_accuracy": "Balanced accuracy",
    "cba": "Class balance accuracy",
    "g_mean": "G-mean",
    "lift": "Lift",
}
_CELLS = {"tp": "True positives", "fn": "False negatives", "fp": "False positives", "tn": "True negatives"}
_MEDICAL = {
    "score": "Test value",
    "threshold": "Cutoff",
    "positives": "With condition",
    "negatives": "Without condition",
    "flagged": "Test positive",
    "passed": "Test negative",
    "recall": "Sensitivity",
    "precision": "Positive predictive value",
    "share_flagged": "Positivity rate",
}
_MACHINE_LEARNING = {
    "positives": "Actual positive",
    "negatives": "Actual negative",
    "flagged": "Predicted positive",
    "passed": "Predicted negative",
    "recall": "Recall (TPR)",
    "specificity": "True negative rate",
    "error_rate": "Error rate",
    "share_flagged": "Predicted positive rate",
    "prevalence": "Base rate",
}
_MANUFACTURING = {
    "score": "Reading",
    "threshold": "Limit",
    "positives": "Defective",
    "negatives": "Good",
    "flagged": "Rejected",
    "passed": "Accepted",
    "tp": "Defects caught",
    "fn": "Escapes",
    "fp": "False rejects",
    "tn": "Good accepted",
    "recall": "Detection rate",
    "precision": "Defective among rejected",
    "specificity": "Good acceptance rate",
    "npv": "Good among accepted",
    "fpr": "False reject rate",
    "fnr": "Escape rate",
    "share_flagged": "Reject rate",
    "prevalence": "Defect rate",
}

TERMINOLOGIES = {
    "general": _GENERAL,
    "medical": _GENERAL | _CELLS | _MEDICAL,
    "machine_learning": _GENERAL | _CELLS | _MACHINE_LEARNING,
    "manufacturing": _GENERAL | _MANUFACTURING,
}
PLACEHOLDERS = {key: f"<<{key}>>" for key in _GENERAL}
"""The words of a page's charts, which its script fills in from the chosen terminology."""


def read_terminology(name: str) -> str:
    """The key of a terminology, in whichever case and with whichever separator it was typed."""
    key = str(name).strip().lower().replace(" ", "_").replace("-", "_")
    if key not in TERMINOLOGIES:
        raise InputError(
            "There is no ", Parameter("terminology"), f" {name!r}. Choose from {', '.join(TERMINOLOGIES)}."
        )
    return key


def flagging_rule(strict: bool, reverse: bool) -> str:
    """Where a flagged row's score lies, to be followed by "the threshold"."""
    side = "below" if reverse else "above"
    return side if strict else f"at or {side}"
