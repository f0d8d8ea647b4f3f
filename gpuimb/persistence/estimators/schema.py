"""skops' zip as data: schema.json, which is a tree of nodes, and the .npy parts that those name."""

import io
import json
import zipfile
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from gpuimb.persistence.estimators.arrays import read_array

_SCHEMA = "schema.json"


class SkopsFile:
    """Nothing here imports skops, or builds an object of a class that the file names."""

    def __init__(self, data: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._root = json.loads(self._zip.read(_SCHEMA))

    @property
    def type_name(self) -> str:
        return f"{self._root['__module__']}.{self._root['__class__']}"

    @property
    def skops_version(self) -> str:
        return self._root["_skops_version"]

    def _nodes(self) -> Iterator[dict[str, Any]]:
        pending = [self._root]
        while pending:
            value = pending.pop()
            if isinstance(value, dict) and isinstance(value.get("__loader__"), str):
                yield value
            inside = value.values() if isinstance(value, dict) else value
            pending.extend(item for item in inside if isinstance(item, dict | list))

    def modules(self) -> set[str]:
        """Those of the classes and functions that it names."""
        return {node["__module__"] for node in self._nodes()}

    def _version_stamps(self) -> list[dict[str, Any]]:
        states = (node["content"] for node in self._nodes() if node["__loader__"] == "DictNode")
        return [state["_sklearn_version"] for state in states if "_sklearn_version" in state]

    def sklearn_version(self) -> str | None:
        """The version that scikit-learn noted in its estimators."""
        return next((json.loads(stamp["content"]) for stamp in self._version_stamps()), None)

    def adapted_to(self, sklearn_version: str) -> bytes:
        """The zip, with this version noted in each estimator: scikit-learn would warn of each that has another."""
        for stamp in self._version_stamps():
            stamp["content"] = json.dumps(sklearn_version)
        for node in self._nodes():
            if node["__module__"] == "_loss":  # As scikit-learn 1.6 and 1.7 misname it.
                node["__module__"] = "sklearn._loss._loss"
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as copy:
            for name in self._zip.namelist():
                copy.writestr(name, json.dumps(self._root) if name == _SCHEMA else self._zip.read(name))
        return stream.getvalue()

    def attributes(self) -> Any:
        """The saved object, with a namespace of its attributes in the place of each object."""
        return self._read(self._root)

    def _read(self, node: dict[str, Any]) -> Any:
        match node["__loader__"]:
            case "JsonNode":
                return json.loads(node["content"])
            case "NdArrayNode" if node["type"] == "numpy":
                return read_array(self._zip.read(node["file"]))
            case "ListNode" | "TupleNode" | "NdArrayNode":
                return [self._read(item) for item in node["content"]]
            case "DictNode":
                return {key: self._read(item) for key, item in node["content"].items()}
            case "ObjectNode" | "TreeNode" if node.get("content", {}).get("__loader__") == "DictNode":
                return SimpleNamespace(**self._read(node["content"]))
        return SimpleNamespace()
