"""A quicker import of scikit-learn, for a process that is ours and has one thread."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_STATS = "scipy.stats"


class _Placeholder(ModuleType):
    """It satisfies `import scipy.stats`. Any use of it imports the real module."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(_STATS), name)

    def withdraw(self) -> None:
        if sys.modules.get(_STATS) is self:
            del sys.modules[_STATS]


def import_sklearn_base() -> None:
    """It would import `scipy.stats`, a quarter of a small command's time, which SciPy can load on first use."""
    placeholder = _Placeholder(_STATS)
    sys.modules.setdefault(_STATS, placeholder)
    try:
        import_module("sklearn.base")
    finally:
        placeholder.withdraw()
