"""Exact, fast tools for rare-event classification, on CPUs and GPUs.

Public names load on first use, so that importing the package touches no GPU and compiles nothing.
"""

from gpuimb.lazy import names_from_stub

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = names_from_stub(__name__, __file__)
