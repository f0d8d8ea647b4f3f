"""Fitted estimators as parts of a zip file and back, without pickle, and readable on a machine with no GPU.

A predictor is stored as plain arrays, which need no library. A user's own estimator is stored by skops.
"""

from gpuimb.persistence.estimators.records import dump_estimator, load_estimator
from gpuimb.persistence.estimators.version_1 import load_version_1

__all__ = ["dump_estimator", "load_estimator", "load_version_1"]
