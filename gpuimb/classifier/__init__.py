"""A deployable classifier: features, resampling, calibration and cutoff in one scikit-learn estimator."""

from gpuimb.classifier.imbalanced import ImbalancedClassifier
from gpuimb.models.built_in import MODELS

__all__ = ["MODELS", "ImbalancedClassifier"]
