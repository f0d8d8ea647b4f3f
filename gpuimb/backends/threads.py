"""Spread work that releases the GIL over the cores.

Each call has threads of its own. Numba's threading layers and long-lived pools are not safe across a fork or when
several threads call at once, and they cannot be interrupted.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from threading import Event
from typing import TypeVar

from gpuimb.backends.libraries import pandas_is_proxied
from gpuimb.errors import InputError, Parameter, PythonOnly

Task = TypeVar("Task")
Result = TypeVar("Result")

_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does, except that None means every core that `thread_limit` leaves."""
    if n_jobs is None and (limit := _LIMIT.get()):
        return limit
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            Parameter("n_jobs"), " must be ", PythonOnly("None or "), f"a whole number other than 0, not {n_jobs!r}."
        )
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    # joblib sets this variable in its workers, to each one's share of the cores.
    cores = int(os.environ.get("NUMBA_NUM_THREADS") or _cores())
    return max(1, cores + 1 + (n_jobs or -1))


@contextmanager
def thread_limit(n_jobs: int | None) -> Iterator[None]:
    """Hold all work within the block, however deep, to `n_jobs` threads."""
    token = _LIMIT.set(thread_count(n_jobs))
    try:
        yield
    finally:
        _LIMIT.reset(token)


def run_tasks(
    work: Callable[[Task], Iterable[None] | None],
    tasks: Sequence[Task],
    threads: int,
    done: Callable[[Task], object] | None = None,
) -> None:
    """Call `work` on each task, and `done` after it on the caller's thread. An error or Ctrl-C drops the rest.

    A long task can be a generator, which is dropped at its next `yield`.
    """
    workers = min(threads, len(tasks))
    if workers <= 1:
        for task in tasks:
            for _ in work(task) or ():
                pass
            if done:
                done(task)
        return
    pending = iter(tasks)
    finished = list[Task]()
    stop = Event()

    def report() -> None:
        while done and finished:
            done(finished.pop())

    def drain(after_each: Callable[[], None] = lambda: None) -> None:
        try:
            with thread_limit(threads // workers):
                for task in pending:
                    if stop.is_set() or any(stop.is_set() for _ in work(task) or ()):
                        return
                    finished.append(task)
                    after_each()
        except BaseException:
            stop.set()
            raise

    # While the main thread is inside a call of cudf.pandas, other threads see pandas unproxied, and mistake its frames.
    joins_in = not pandas_is_proxied()
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(drain) for _ in range(workers - joins_in)]
            if joins_in:
                drain(report)
            while wait(futures, timeout=0.1).not_done:
                report()
            for future in futures:
                future.result()
        finally:
            stop.set()
    report()


@contextmanager
def read_ahead(items: Iterator[Task]) -> Iterator[Iterator[Task]]:
    """The same items, none of which is None. Each is made on another thread while the one before it is in use."""
    context = copy_context()

    def make_next() -> Task | None:
        return context.run(lambda: next(items, None))

    def following() -> Iterator[Task]:
        coming = pool.submit(make_next)
        while (item := coming.result()) is not None:
            coming = pool.submit(make_next)
            yield item

    with ThreadPoolExecutor(1) as pool:
        yield following()


def map_ahead(work: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Iterator[Result]:
    """As `map`, with the next few results made meanwhile on other threads."""
    if threads <= 1:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        coming = deque[Future[Result]]()
        for task in tasks:
            coming.append(pool.submit(work, task))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def slices(n: int, size: int) -> list[slice]:
    """Cut `n` items into runs of `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]
