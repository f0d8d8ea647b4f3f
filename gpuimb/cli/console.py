"""What the commands say. Results go to standard output; notes, warnings and errors go to standard error."""

import os
import re
import sys
from typing import TextIO

_FLAGS = {
    "k_neighbors": "--k",
    "n_neighbors": "--k",
    "sampling_strategy": "--amount",
    "pos_label": "--positive",
    "random_state": "--seed",
    "column_kinds": "--kind",
    "n_jobs": "--jobs",
    "n_rows": "--rows",
    "min_recall": "--min-recall",
    "min_precision": "--min-precision",
    "RandomOverSampler": "oversample",
    "RandomUnderSampler": "undersample",
}
_PLAIN_FLAGS = "positive|drop|split|group|time|folds|repeats|models|techniques|objective|device|alpha|threshold"
_PHRASES = {
    r"column_kinds=\{'(.*?)': '(\w+)'\}": r"--kind '\1=\2'",
    r"column_kinds=\{'(.*?)': \[.*?\]\}": r"--kind '\1=low,high'",
    r"(?:a list of classes|a dict of counts by class), a function of y, (?:or )?": "",
    r"does not run on Dask frames\. Use X\.compute\(\)": "does not run on a cluster. Give --out a file",
    r"set its column kind": "give its kind with --kind",
}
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


def in_flags(message: str) -> str:
    """Put the library's advice in terms of flags and rows. What is quoted is the user's own, and stays."""
    for phrase, wording in _PHRASES.items():
        message = re.sub(phrase, wording, message)
    names = rf"\b({'|'.join(_FLAGS)})\b|(?<![\w-])({_PLAIN_FLAGS})(?==)|^({_PLAIN_FLAGS})(?= must)"
    pattern = rf"""(?<!\w)'[^']*'|"[^"]*"|at position (\d[\d,]*\b)|(?:{names})(=?)"""

    def reword(found: re.Match[str]) -> str:
        position, own, plain, subject, sign = found.groups()
        if position:
            return f"in data row {int(position.replace(',', '')) + 1:,}"
        if not (own or plain or subject):
            return found[0]
        valued = sign and re.match(r"""[\w'"-]""", message[found.end() :])
        return (_FLAGS[own] if own else f"--{plain or subject}") + " " * bool(valued)

    return re.sub(pattern, reword, message)
