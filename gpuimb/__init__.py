"""Exact, fast tools for rare-event classification, on CPUs and GPUs.

Public names load on first use, so that importing the package touches no GPU and compiles nothing.
"""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi, where editors and type checkers find them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
