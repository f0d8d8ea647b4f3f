"""The samplers that add rows, under imbalanced-learn's module name."""

from gpuimb.sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler

__all__ = ["ADASYN", "SMOTE", "BorderlineSMOTE", "RandomOverSampler"]
