"""The container of saved models and results: a zip whose manifest gives its kind and format version."""

import json
import os
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeAlias

from gpuimb import __version__
from gpuimb.backends import backend_of
from gpuimb.files import replacing

FilePath: TypeAlias = str | os.PathLike[str]
VERSION = 2
_MANIFEST = "gpuimb.json"
_KINDS = {"model": "a model", "results": "the results of a comparison"}


class Archive(NamedTuple):
    kind: str
    content: dict[str, Any]
    parts: Mapping[str, bytes]
    version: int = VERSION

    def write(self, path: FilePath, writers: Mapping[str, Callable[[IO[bytes]], None]] | None = None) -> None:
        """`writers` each write a further part, which is large and already compressed, straight into the file."""
        manifest = {
            "kind": self.kind,
            "format_version": self.version,
            "written_by": __version__,
            "content": self.content,
        }
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
            file.writestr(_MANIFEST, json.dumps(manifest, indent=1))
            for name, data in self.parts.items():
                file.writestr(name, data)
            for name, write in (writers or {}).items():
                with file.open(zipfile.ZipInfo(name, time.localtime()[:6]), "w", force_zip64=True) as stream:
                    write(stream)

    @classmethod
    def read(cls, path: FilePath, kind: str | None = None) -> "Archive":
        """Read a file whole, which checks every part against its checksum."""
        name = os.fspath(path)
        with open(path, "rb") as stream:
            if stream.read(2) != b"PK":
                raise ValueError(f"{name} is not a gpuimb file: it is {'not a zip' if stream.tell() else 'empty'}.")
            with damage_in(path):
                file = zipfile.ZipFile(stream)
            if _MANIFEST not in file.namelist():
                raise ValueError(f"{name} is not a gpuimb file: it is a zip with no {_MANIFEST}.")
            if (size := sum(part.file_size for part in file.infolist())) > backend_of(None).free_memory() / 2:
                raise MemoryError(f"{name} unpacks to {size / 1e9:,.1f} GB, which is more than can be held here.")
            with damage_in(path):
                manifest = json.loads(file.read(_MANIFEST))
                newer = manifest["format_version"] > VERSION
            if newer:
                raise ValueError(
                    f"{name} has format version {manifest['format_version']}, from a newer gpuimb, and this one "
                    f"({__version__}) reads up to version {VERSION}. Upgrade gpuimb."
                )
            with damage_in(path):
                holds = _KINDS[manifest["kind"]]
                parts = {part: file.read(part) for part in file.namelist()}
                archive = cls(manifest["kind"], manifest["content"], parts, manifest["format_version"])
        if kind not in (None, archive.kind):
            raise ValueError(f"{name} holds {holds}, not {_KINDS[str(kind)]}.")
        return archive


@contextmanager
def damage_in(path: FilePath) -> Iterator[None]:
    """Blame the file for whatever goes wrong while it is taken apart: zip, JSON and Parquet fail in many ways."""
    try:
        yield
    except (MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"{os.fspath(path)} is damaged or cut short ({type(error).__name__}: {error}).") from error
