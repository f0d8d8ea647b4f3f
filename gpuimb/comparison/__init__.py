"""Models against techniques on one table, and the result saved and loaded."""

from gpuimb.lazy import names_from_stub

# On first use, so that reading a results file does not wait for scikit-learn.
__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
