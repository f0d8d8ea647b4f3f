"""Fitted models as plain arrays, and the array code that scores them on either device."""

from gpuimb.models.predictors.base import Predictor, margins_from_probabilities
from gpuimb.models.predictors.blend import Blend
from gpuimb.models.predictors.dense import Linear, NaiveBayes, Network, RbfSvm
from gpuimb.models.predictors.exporting import export
from gpuimb.models.predictors.trees import BoostedTrees, Forest

__all__ = [
    "Blend",
    "BoostedTrees",
    "Forest",
    "Linear",
    "NaiveBayes",
    "Network",
    "Predictor",
    "RbfSvm",
    "export",
    "margins_from_probabilities",
]
