"""The one place where cuML, XGBoost and LightGBM are imported."""

import sys
import warnings
from importlib import import_module
from typing import Any

_said: set[str] = set()
_broken: set[str] = set()


def warn_once(message: str) -> None:
    """Python's own memory of a warning is wiped whenever any library enters `catch_warnings`."""
    if message not in _said:
        _said.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def is_absence(error: Exception, package: str) -> bool:
    """Whether an import failed because the package itself is not installed, rather than broken."""
    return isinstance(error, ModuleNotFoundError) and error.name == package


def summarise(error: Exception) -> str:
    """An error on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def pandas_is_proxied() -> bool:
    """Whether `cudf.pandas` stands in for pandas."""
    return getattr(sys.modules.get("cudf.pandas"), "LOADED", False)


def optional(name: str) -> Any:
    """Import a module of a library that may be missing, or give None. One that is there but broken warns, once."""
    package = name.partition(".")[0]
    if package not in _broken:
        try:
            import_module(package)
            return import_module(name)
        except Exception as error:  # A library that cannot find CUDA raises what it likes.
            if not is_absence(error, package):
                _broken.add(package)
                warn_once(f"Going on without {package}, which is installed but fails to import ({summarise(error)}).")
    return None
