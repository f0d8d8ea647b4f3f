"""From scores to a decision: measures, curves, cutoffs and costs."""

from gpuimb.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
