"""Models against techniques on one table, and the result saved and loaded."""

import lazy_loader

# On first use, so that reading a results file does not wait for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
