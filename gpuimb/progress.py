"""The one progress bar: shown in a terminal or a notebook once a job has run for a while, never in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

DELAY_SECONDS = 2.0


def is_watched() -> bool:
    """Whether standard error goes to a person."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress(description: str, total: int, unit: str = "rows") -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each count of units done."""
    start, done, bar = monotonic(), 0, None

    def advance(count: int) -> None:
        nonlocal done, bar
        done += count
        if bar is not None:
            bar.update(count)
        elif monotonic() - start >= DELAY_SECONDS and is_watched():
            from tqdm.auto import tqdm

            bar = tqdm(desc=description, total=total, initial=done, unit=f" {unit}", leave=False)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
