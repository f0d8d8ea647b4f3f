"""The samplers: each turns labelled rows into a Plan."""

from typing import Any

from gpuimb.sampling.adasyn import ADASYN
from gpuimb.sampling.base import Sampler
from gpuimb.sampling.borderline import BorderlineSMOTE
from gpuimb.sampling.centroids import ClusterCentroids
from gpuimb.sampling.combined import SMOTEENN, SMOTETomek
from gpuimb.sampling.condensing import CondensedNearestNeighbour, OneSidedSelection
from gpuimb.sampling.editing import (
    AllKNN,
    EditedNearestNeighbours,
    NeighbourhoodCleaningRule,
    RepeatedEditedNearestNeighbours,
)
from gpuimb.sampling.greedy import GreedySelection, HybridSMOTE
from gpuimb.sampling.hardness import InstanceHardnessThreshold
from gpuimb.sampling.kmeans_smote import KMeansSMOTE
from gpuimb.sampling.nearmiss import NearMiss
from gpuimb.sampling.nominal import SMOTEN, SMOTENC
from gpuimb.sampling.random import RandomOverSampler, RandomUnderSampler, SmoothedBootstrap
from gpuimb.sampling.result import Resampled
from gpuimb.sampling.smote import SMOTE
from gpuimb.sampling.svm_smote import SVMSMOTE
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
    "kmeans_smote": KMeansSMOTE,
    "svm_smote": SVMSMOTE,
    "smotenc": SMOTENC,
    "smoten": SMOTEN,
    "centroids": ClusterCentroids,
    "condensed": CondensedNearestNeighbour,
    "one_sided": OneSidedSelection,
    "hardness": InstanceHardnessThreshold,
    "shrinkage": SmoothedBootstrap,
}
"""Each sampler by its name as a technique."""


def make_sampler(technique: Any, **options: Any) -> Any:
    """The sampler for a technique's name, with those of the options that it has; None for "none". Objects pass."""
    if technique is None or (isinstance(technique, str) and technique == "none"):
        return None
    if isinstance(technique, type):
        raise TypeError(f"A sampler must be an instance, not a class. Use {technique.__name__}().")
    if not isinstance(technique, str):
        if not hasattr(technique, "fit_resample"):
            raise TypeError(f"A sampler needs fit_resample, which {technique!r} lacks.")
        return technique
    if technique not in SAMPLERS:
        raise ValueError(f"There is no technique {technique!r}. The techniques are {', '.join(SAMPLERS)}.")
    sampler = SAMPLERS[technique]()
    return sampler.set_params(**{name: value for name, value in options.items() if name in sampler.get_params()})


__all__ = [
    "ADASYN",
    "SAMPLERS",
    "SMOTE",
    "SMOTEENN",
    "SMOTEN",
    "SMOTENC",
    "SVMSMOTE",
    "AllKNN",
    "BorderlineSMOTE",
    "ClusterCentroids",
    "CondensedNearestNeighbour",
    "EditedNearestNeighbours",
    "GreedySelection",
    "HybridSMOTE",
    "InstanceHardnessThreshold",
    "KMeansSMOTE",
    "NearMiss",
    "NeighbourhoodCleaningRule",
    "NoResampling",
    "OneSidedSelection",
    "RandomOverSampler",
    "RandomUnderSampler",
    "RepeatedEditedNearestNeighbours",
    "Resampled",
    "SMOTETomek",
    "Sampler",
    "TomekLinks",
    "Weighting",
]
