"""The samplers: each turns labelled rows into a Plan."""

from gpuimb.sampling.adasyn import ADASYN
from gpuimb.sampling.base import Sampler
from gpuimb.sampling.borderline import BorderlineSMOTE
from gpuimb.sampling.combined import SMOTEENN, SMOTETomek
from gpuimb.sampling.editing import (
    AllKNN,
    EditedNearestNeighbours,
    NeighbourhoodCleaningRule,
    RepeatedEditedNearestNeighbours,
)
from gpuimb.sampling.greedy import GreedySelection, HybridSMOTE
from gpuimb.sampling.nearmiss import NearMiss
from gpuimb.sampling.random import RandomOverSampler, RandomUnderSampler
from gpuimb.sampling.result import Resampled
from gpuimb.sampling.smote import SMOTE
from gpuimb.sampling.tomek import TomekLinks
from gpuimb.sampling.weighting import NoResampling, Weighting

SAMPLERS: dict[str, type[Sampler]] = {
    "none": NoResampling,
    "weighting": Weighting,
    "undersample": RandomUnderSampler,
    "oversample": RandomOverSampler,
    "smote": SMOTE,
    "tomek": TomekLinks,
    "smote_tomek": SMOTETomek,
    "borderline": BorderlineSMOTE,
    "adasyn": ADASYN,
    "nearmiss": NearMiss,
    "enn": EditedNearestNeighbours,
    "repeated_enn": RepeatedEditedNearestNeighbours,
    "all_knn": AllKNN,
    "cleaning_rule": NeighbourhoodCleaningRule,
    "smote_enn": SMOTEENN,
    "greedy": GreedySelection,
    "hybrid": HybridSMOTE,
}
"""Each sampler by its name as a technique."""

__all__ = [
    "ADASYN",
    "SAMPLERS",
    "SMOTE",
    "SMOTEENN",
    "AllKNN",
    "BorderlineSMOTE",
    "EditedNearestNeighbours",
    "GreedySelection",
    "HybridSMOTE",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "NoResampling",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "Resampled",
    "SMOTETomek",
    "Sampler",
    "TomekLinks",
    "Weighting",
]
