"""Tables to charts to one offline page: the comparison report and the threshold explorer."""

from gpuimb.lazy import names_from_stub

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
