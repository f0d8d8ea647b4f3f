"""Spread work that releases the GIL over the cores.

Each call has threads of its own. Numba's threading layers and long-lived pools are not safe across a fork or when
several threads call at once, and they cannot be interrupted.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from threading import Event
from typing import TypeVar

import joblib

Task = TypeVar("Task")

_cores = cache(joblib.cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, except that None means every core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    # joblib sets this variable in its workers, to each one's share of the cores.
    cores = int(os.environ.get("NUMBA_NUM_THREADS") or _cores())
    return max(1, cores + 1 + (n_jobs or -1))


def run_tasks(
    work: Callable[[Task], Iterable[None] | None],
    tasks: Sequence[Task],
    threads: int,
    done: Callable[[Task], object] | None = None,
) -> None:
    """Call `work` on each task, and `done` after it on the caller's thread. An error or Ctrl-C drops the rest.

    A long task can be a generator, which is dropped at its next `yield`.
    """
    pending, finished, stop = iter(tasks), list[Task](), Event()

    def report() -> None:
        while done and finished:
            done(finished.pop())

    def drain(after_each: Callable[[], None] = lambda: None) -> None:
        try:
            for task in pending:
                for _ in work(task) or ():
                    if stop.is_set():
                        break
                if stop.is_set():
                    return
                finished.append(task)
                after_each()
        except BaseException:
            stop.set()
            raise

    helpers = min(threads, len(tasks)) - 1
    if helpers < 1:
        return drain(report)
    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(drain) for _ in range(helpers)]
        try:
            drain(report)
            for future in futures:
                future.result()
        finally:
            stop.set()
    report()


def slices(n: int, size: int) -> list[slice]:
    """Cut `n` items into runs of `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
