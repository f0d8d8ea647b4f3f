"""What the commands say. Results go to standard output; notes, warnings and errors go to standard error."""

import os
import re
import sys
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str) -> None:
    _print(text, sys.stdout)


def note(text: str) -> None:
    _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    try:
        # Names and cells come from files, and must not drive the terminal.
        print(_CONTROLS.sub(lambda found: repr(found[0])[1:-1], text), file=stream, flush=True)
    except BrokenPipeError:
        # A reader such as `head` has had enough. The files are still to be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
