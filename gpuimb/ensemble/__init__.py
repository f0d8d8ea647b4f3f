"""Ensembles whose members are each fitted on a balanced sample, under imbalanced-learn's names."""

from gpuimb.ensemble.bagging import BalancedBaggingClassifier, EasyEnsembleClassifier
from gpuimb.ensemble.forest import BalancedRandomForestClassifier
from gpuimb.ensemble.rusboost import RUSBoostClassifier
from gpuimb.ensemble.self_paced import SelfPacedEnsembleClassifier

__all__ = [
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
    "SelfPacedEnsembleClassifier",
]
