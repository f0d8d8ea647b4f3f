"""A user's own estimator, stored by skops, which builds only the types that it is told to trust."""

from collections.abc import Mapping
from typing import Any

import sklearn
from skops import io

from gpuimb.persistence.estimators.checks import check_indices
from gpuimb.persistence.estimators.schema import SkopsFile
from gpuimb.persistence.estimators.substitutes import restore, substitute
from gpuimb.persistence.estimators.trust import TRUSTED, untrusted_in
from gpuimb.persistence.estimators.versions import LIBRARIES, Refusal, installed_versions, loading_from


def dump_object(estimator: Any, folder: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The record and the parts, once they have been seen to load."""
    name = type(estimator).__name__
    try:
        plain, parts, booster_libraries = substitute(estimator, folder)
        data = SkopsFile(io.dumps(plain)).adapted_to(sklearn.__version__)
    except MemoryError:
        raise
    except Exception as error:  # Each library, and each object's own __reduce__, has its way to refuse.
        raise TypeError(f"{name} cannot be saved without pickle ({type(error).__name__}: {error}).") from error
    if untrusted := untrusted_in(data):
        raise TypeError(f"{name} cannot be saved without pickle, as it holds {', '.join(untrusted)}.")
    libraries = installed_versions({"skops", *booster_libraries, *SkopsFile(data).modules()})
    try:
        load_object(data, parts, libraries, warn=False)
    except MemoryError:
        raise
    except Exception as error:
        raise TypeError(f"{name} cannot be saved, as loading would refuse it: {error}.") from error
    part = f"{folder}/estimator.skops"
    return {"form": "skops", "part": part, "libraries": libraries}, parts | {part: data}


def load_object(data: bytes, parts: Mapping[str, bytes], libraries: Mapping[str, str], warn: bool) -> Any:
    """The estimator in skops' `data`, with its boosters from `parts`. `libraries` are the versions that saved it."""
    data = SkopsFile(data).adapted_to(sklearn.__version__)
    with loading_from(libraries, warn):
        if untrusted := untrusted_in(data):
            # Another version of a library may have had other classes.
            of_libraries = all(name.partition(".")[0] in LIBRARIES.values() for name in untrusted)
            error = ValueError if of_libraries else Refusal
            raise error(f"it holds {', '.join(untrusted)}, which gpuimb does not trust")
        estimator = restore(io.loads(data, trusted=list(TRUSTED)), parts)
        check_indices(estimator)
    return estimator
