"""Files are written whole or not at all."""

import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well.

    The scratch name ends as `path` does, so writers that go by the extension work on it. A symbolic link is written
    through, and an earlier file hands on its permissions.
    """
    with replacing_all([path]) as (scratch,):
        yield scratch


@contextmanager
def replacing_all(paths: Sequence[str | os.PathLike[str]]) -> Iterator[list[Path]]:
    """As `replacing`, for files that belong together: none is replaced until all are on the disk."""
    targets: dict[Path, Path] = {}
    try:
        for path in map(Path, paths):
            target = Path(os.path.realpath(path))
            scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
            targets[scratch] = target
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_file():
                # The earlier file may be private.
                scratch.touch(0o600)
            elif target.exists():
                raise OSError(f"{path} cannot be replaced, as it is not an ordinary file.")
        yield list(targets)
        for scratch, target in targets.items():
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _copy_permissions(target, scratch)
        try:
            _move(targets)
        except KeyboardInterrupt:
            _move(targets)
            raise
    finally:
        for scratch in targets:
            scratch.unlink(missing_ok=True)


def _copy_permissions(earlier: Path, scratch: Path) -> None:
    if not earlier.exists():
        return
    status = earlier.stat()
    if hasattr(os, "chown"):
        # A member may set the group, and only the superuser the owner.
        with suppress(OSError):
            os.chown(scratch, -1, status.st_gid)
            os.chown(scratch, status.st_uid, -1)
    scratch.chmod(stat.S_IMODE(status.st_mode))


def _move(targets: dict[Path, Path]) -> None:
    for scratch, target in targets.items():
        if scratch.exists():
            scratch.replace(target)
