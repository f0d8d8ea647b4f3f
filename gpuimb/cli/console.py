"""What the commands say. Results go to standard output; notes, warnings and errors go to standard error."""

import re
import sys

_FLAGS = {
    "k_neighbors": "--k",
    "n_neighbors": "--k",
    "sampling_strategy": "--amount",
    "pos_label": "--positive",
    "random_state": "--seed",
    "column_kinds": "--kind",
    "n_jobs": "--jobs",
    "min_recall": "--min-recall",
    "min_precision": "--min-precision",
    "RandomOverSampler": "oversample",
    "RandomUnderSampler": "undersample",
}
_PLAIN_FLAGS = "positive|drop|split|group|time|folds|repeats|models|techniques|objective|device|alpha|threshold"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: object) -> None:
    print(_printable(text))


def note(text: object) -> None:
    print(_printable(text), file=sys.stderr)


def _printable(text: object) -> str:
    """Names and cells come from files, and must not drive the terminal."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], str(text))


def in_flags(message: str) -> str:
    """Put the library's advice in terms of flags. What is quoted is the user's own, and stays."""
    message = re.sub(
        r"column_kinds=\{'(.*?)': (?:'(\w+)'|\[.*?\])\}", lambda m: f"--kind '{m[1]}={m[2] or 'low,high'}'", message
    )
    message = re.sub(r"(?:a list of classes|a dict of counts by class), a function of y, (?:or )?", "", message)
    pattern = rf"""(?<!\w)'[^']*'|"[^"]*"|\b({"|".join(_FLAGS)})\b(=?)|(?<![\w-])({_PLAIN_FLAGS})="""

    def flag(found: re.Match[str]) -> str:
        if found[1]:
            return _FLAGS[found[1]] + " " * len(found[2])
        return f"--{found[3]} " if found[3] else found[0]

    return re.sub(pattern, flag, message)
