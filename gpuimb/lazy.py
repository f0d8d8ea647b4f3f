"""A package's public names and its modules, each imported on first use."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any


def names_from_stub(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for the names in `__init__.pyi`, where editors find them too."""
    stub = Path(file).with_suffix(".pyi").read_text(encoding="utf-8")
    module_of = {name: module for module, name in re.findall(r"^from (\.\S+) import \(?\s*(\w+)", stub, re.MULTILINE)}

    def find(name: str) -> Any:
        if name in module_of:
            return getattr(import_module(module_of[name], package), name)
        if not name.startswith("_") and name in (module.name for module in iter_modules([str(Path(file).parent)])):
            return import_module(f".{name}", package)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted(module_of), sorted(module_of)
