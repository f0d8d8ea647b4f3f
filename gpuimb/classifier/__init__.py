"""A deployable classifier: features, resampling, calibration and cutoff in one scikit-learn estimator."""

from gpuimb.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
