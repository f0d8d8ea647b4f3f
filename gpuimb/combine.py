"""The samplers that add rows and then remove some, under imbalanced-learn's module name."""

from gpuimb.sampling import SMOTEENN, SMOTETomek

__all__ = ["SMOTEENN", "SMOTETomek"]
