"""The entry point. Each command imports what it needs when it runs, so that help prints at once."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from cyclopts import App, CycloptsError, Parameter

from gpuimb import __version__
from gpuimb.cli.commands import check, compare, explore, fit, info, predict, resample
from gpuimb.cli.console import note
from gpuimb.cli.options import MAIN
from gpuimb.cli.wording import in_flags
from gpuimb.errors import worded_by

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = App(
    name="gpuimb",
    help="Find, and defend, the best way to detect a rare event. Start with `gpuimb demo`.",
    version=__version__,
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    group_parameters=MAIN,
)
_COMMANDS: list[Callable[..., int | None]] = [
    compare.demo,
    compare.compare,
    fit.fit,
    predict.predict,
    check.check,
    explore.explore,
    resample.resample,
    compare.report,
    info.info,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0 or its own, 1 for an error, 2 for wrong usage, 130 if interrupted."""
    if arguments is None:
        # The process is ours, and holds few cycles but many modules, which each collection would go through again.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False, print_error=False, verbose=False)
    except CycloptsError as error:
        note(f"Error: {error}\nFor the commands and their flags, add --help.")
        return 2
    try:
        with _interruptible(), worded_by(in_flags), warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            status = command(*given.args, **given.kwargs)
    except KeyboardInterrupt:
        note("Interrupted.")
        return 128 + signal.SIGINT
    except Exception as error:
        if os.environ.get("GPUIMB_TRACEBACK"):
            raise
        note(f"Error: {_cause(error)}")
        return 1
    return status or 0


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C and a plain kill both unwind, so that scratch files are removed, and end as KeyboardInterrupt."""
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    except Exception as error:
        # Compiled libraries, DuckDB among them, turn an interrupt into an error of their own.
        if received:
            raise KeyboardInterrupt from error
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _show_warning(shown: set[str], message: Warning | str, *_: object, **__: object) -> None:
    # It may come from a thread, which does not inherit the wording.
    with worded_by(in_flags):
        text = f"Warning: {message}"
    # A library may say the same of every chunk of a file.
    if text not in shown:
        shown.add(text)
        note(text)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.strerror}: {error.filename}" if error.filename and error.strerror else str(error)
    if isinstance(error, ValueError | TypeError | MemoryError | RuntimeError | ImportError):
        with worded_by(in_flags):
            return str(error) or "There is not enough memory."
    return f"{type(error).__name__}: {error}\nThis was not expected. Set GPUIMB_TRACEBACK=1 to see where it arose."
