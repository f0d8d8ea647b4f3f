"""The libraries that a saved estimator needs, and what to say when the installed ones are not those that saved it."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from packaging.version import Version

from gpuimb.backends import optional

LIBRARIES = {
    "scikit-learn": "sklearn",
    "imbalanced-learn": "imblearn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
    "skops": "skops",
}
"""The name to install, and the name to import."""
_STABLE_FORMATS = ("lightgbm", "xgboost", "skops")
"""These promise to read what their earlier versions wrote."""


def require(library: str, saved_version: str | None = None) -> Any:
    """Import one of `LIBRARIES`."""
    module = sys.modules.get(LIBRARIES[library]) or optional(LIBRARIES[library])
    if module is None:
        requirement = library if saved_version is None else f"{library}=={saved_version}"
        raise ImportError(f"This model needs {library}, which is not installed. Run: pip install {requirement}")
    return module


def installed_versions(modules: Iterable[str]) -> dict[str, str]:
    """The versions of those `LIBRARIES` that these modules belong to."""
    packages = {module.partition(".")[0] for module in modules}
    return {library: require(library).__version__ for library, package in LIBRARIES.items() if package in packages}


class Refusal(ValueError):
    """A file that no version of any library should load."""


@contextmanager
def loading_from(saved_versions: Mapping[str, str], warn: bool) -> Iterator[None]:
    """Blame a failure within the block on the versions that differ, if any do. After a success, warn of them once."""
    saved = {library: Version(version) for library, version in saved_versions.items()}
    installed = {library: Version(require(library, str(saved[library])).__version__) for library in saved}
    differing = [library for library in saved if installed[library] != saved[library]]
    doubtful = [name for name in differing if name not in _STABLE_FORMATS or installed[name] < saved[name]]

    def describe(libraries: list[str], consequence: str) -> str:
        then, now = (" and ".join(f"{name} {versions[name]}" for name in libraries) for versions in (saved, installed))
        requirements = " ".join(f"{name}=={saved[name]}" for name in libraries)
        return f"This model's estimator was saved with {then}, and {consequence.format(now)} pip install {requirements}"

    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        if not differing:
            raise
        advice = describe(doubtful or differing, "does not load with {}. Fit the model again, or run:")
        raise ImportError(advice) from error
    if doubtful and warn:
        advice = describe(doubtful, "may fail or score differently with {}. Fit the model again, or run:")
        warnings.warn(advice, UserWarning, stacklevel=2)
