"""imbalanced-learn's measures of predicted labels, under its names."""

from gpuimb.metrics import pairwise
from gpuimb.metrics.report import classification_report_imbalanced
from gpuimb.metrics.scores import (
    geometric_mean_score,
    macro_averaged_mean_absolute_error,
    make_index_balanced_accuracy,
    sensitivity_score,
    sensitivity_specificity_support,
    specificity_score,
)

__all__ = [
    "classification_report_imbalanced",
    "geometric_mean_score",
    "macro_averaged_mean_absolute_error",
    "make_index_balanced_accuracy",
    "pairwise",
    "sensitivity_score",
    "sensitivity_specificity_support",
    "specificity_score",
]
