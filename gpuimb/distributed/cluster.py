"""Dask itself: a cluster, its files and its tasks. This is the one place where it is imported."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gpuimb.backends.threads import slices, thread_count, thread_limit
from gpuimb.distributed.executors import Partitions, combined, unless_empty
from gpuimb.tables.opening import is_dask

try:
    import dask
    import dask.dataframe as dd
    import distributed
    from dask.dataframe.dispatch import concat
    from dask.delayed import Delayed
except ImportError as error:
    raise ImportError("Work on a cluster needs Dask. Install gpuimb with its 'dask' extra.") from error

_FAN_IN = 8
_TURNS = 8


@contextmanager
def connect(address: str | None = None) -> Iterator[Any]:
    """A client for the scheduler at `address`, or for a `LocalCluster` on loopback that lasts as long as the block."""
    if address is not None:
        with distributed.Client(address, timeout=10) as client:
            yield client
        return
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=thread_count(None), **options) as local, local.get_client() as client:
        yield client


def read_parquet(folder: str | os.PathLike[str]) -> Any:
    """A folder of Parquet files as a Dask frame, in Arrow's types, which do not depend on where values are missing."""
    if not any(Path(folder).rglob("*.parquet")):
        raise FileNotFoundError(f"There are no .parquet files in {os.fspath(folder)!r}.")
    return dd.read_parquet(os.fspath(folder), arrow_to_pandas={"types_mapper": _pandas_type})


def _pandas_type(dtype: pa.DataType) -> Any:
    # pandas cannot read back a file written from its Arrow dictionary dtype, so those become categoricals.
    return None if pa.types.is_dictionary(dtype) else pd.ArrowDtype(dtype)


def write_parquet(frame: Any, folder: str | os.PathLike[str]) -> None:
    """Write a Dask frame, less its index, whole or not at all. Only a folder that this wrote may be replaced."""
    target = Path(folder).absolute()
    if target.exists() and not (target.is_dir() and all(path.match("part.*.parquet") for path in target.iterdir())):
        raise FileExistsError(f"{os.fspath(folder)!r} holds other files than an earlier result. Name a new folder.")
    # Dask cannot tell the type of categories that it has not seen. Parquet gives back only text ones.
    unseen = {
        name: pa.dictionary(pa.int32(), pa.large_string(), dtype.ordered)
        for name, dtype in frame.dtypes.items()
        if isinstance(dtype, pd.CategoricalDtype) and not len(dtype.categories)
    }
    repetitive = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind != "f"]
    options = {"schema": unseen or "infer", "use_dictionary": repetitive}
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        # Padded numbers keep the rows in order for readers that sort file names as text.
        frame.to_parquet(scratch / "new", write_index=False, name_function="part.{:06}.parquet".format, **options)
        if target.exists():
            target.rename(scratch / "old")
        (scratch / "new").rename(target)
    finally:
        if (scratch / "old").exists() and not target.exists():
            (scratch / "old").rename(target)
        shutil.rmtree(scratch, ignore_errors=True)


def _apply(call: "_Call", *results: Any) -> Any:
    supplied = iter(results)
    with thread_limit(1):  # A worker's cores are shared out as tasks already.
        return call.function(*(next(supplied) if argument is _Call else argument for argument in call.arguments))


class _Call:
    """A function and its plain arguments, which Dask would otherwise search, hash and rebuild."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.function = function
        self.arguments = arguments


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """A call to run on a worker. Any argument may be another task."""
    plain = [_Call if isinstance(argument, Delayed) else argument for argument in arguments]
    tasks = [argument for argument in arguments if isinstance(argument, Delayed)]
    name = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
    return dask.delayed(_apply, pure=False)(_Call(function, plain), *tasks, dask_key_name=name)


def partitions(frame: Any, may_merge: bool = False) -> list[Any]:
    """A task for each partition of a Dask frame or series."""
    # Tuning merges files by how many columns are read, so that X and y would no longer be cut alike.
    settings: dict[str, Any] = {"optimization.tune.active": may_merge}
    if current_client() is None:  # The default there, a shuffle on disk, gives rows in another order each time it runs.
        settings["dataframe.shuffle.method"] = "tasks"
    with dask.config.set(settings):
        frame = _with_fixed_cuts(frame).optimize()
        if any(type(step).__name__ == "DiskShuffle" for step in frame.expr.walk()):
            raise ValueError(
                "A shuffle on disk gives rows in no fixed order. Use shuffle_method='tasks', or persist()."
            )
        return list(frame.to_delayed(optimize_graph=False))


def partitions_of(name: str, vector: Any, beside: Any) -> list[Any]:
    """The partitions of a vector that goes with another collection."""
    if not is_dask(vector) or vector.ndim != 1 or vector.npartitions != beside.npartitions:
        raise TypeError(
            f"With Dask input, {name} must be a Dask series with the same partitions, such as frame[column]."
        )
    return partitions(vector)


def side_by_side(make: Callable[..., Any], **vectors: Any) -> Partitions:
    """`make(*vectors)` for each partition of some Dask series, of which the last may be None."""
    given = {name: vector for name, vector in vectors.items() if vector is not None}
    beside = next(filter(is_dask, given.values()))
    sources = [_sources(vector.expr) if is_dask(vector) and vector.ndim == 1 else None for vector in given.values()]
    if len(sources[0] or ()) != 1 or any(own != sources[0] for own in sources):
        columns = [partitions_of(name, vector, beside) for name, vector in given.items()]
        return DaskPartitions([task(make, *parts) for parts in zip(*columns, strict=True)])
    # As columns of one frame they are read once, and Dask may merge small partitions.
    frame = beside.to_frame(next(iter(given))).assign(**dict(list(given.items())[1:]))
    return DaskPartitions(partitions(frame, may_merge=True)).map(_of_columns, make)


def _sources(step: Any) -> set[str]:
    """The frames that an expression is worked out from, row for row."""
    if not isinstance(step, dd.dask_expr._expr.Elemwise):
        return {step._name}
    return set().union(*map(_sources, step.dependencies()))


def _of_columns(frame: Any, make: Callable[..., Any]) -> Any:
    return make(*(frame[name] for name in frame.columns))


def _with_fixed_cuts(frame: Any) -> Any:
    """Make each `repartition(partition_size=...)` cut by the size of the rows that it was given.

    Dask would drop the unwanted columns first, and so cut X and y at different rows.
    """
    for step in frame.expr.walk():
        if type(step).__name__.startswith("Repartition") and getattr(step, "partition_size", None) is not None:
            sized = dd.dask_expr.new_collection(step)
            fixed = collection(sized.to_delayed(), sized._meta, sized.divisions)
            return _with_fixed_cuts(dd.dask_expr.new_collection(frame.expr.substitute(step, fixed.expr)))
    return frame


def current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        return None


def _same(value: Any) -> Any:
    return value


def shared(value: Any) -> Any:
    """A value that many tasks take, sent once."""
    return task(_same, value)


def fold(combine: Callable[..., Any], tasks: Sequence[Any]) -> Any:
    """Combine the tasks' results on the workers, a few at a time and in order."""
    while len(tasks) > 1:
        tasks = [task(combine, *tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def run(tasks: Sequence[Any]) -> list[Any]:
    """Compute on the current client, or on this process's threads if there is none."""
    return list(dask.compute(*tasks))


def keep(tasks: Sequence[Any]) -> list[Any]:
    """Compute, and leave the results with the workers."""
    return list(dask.persist(*tasks))


def slots() -> int:
    """How many tasks can run at once."""
    return thread_count(None) if (client := current_client()) is None else max(1, sum(client.nthreads().values()))


class DaskPartitions:
    """`Partitions` as tasks."""

    def __init__(self, tasks: Sequence[Any]) -> None:
        self._tasks = tasks

    def map(self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None) -> Partitions:
        sent = shared(partial(_with_arguments, function, arguments))
        own: Sequence[tuple[Any, ...]] = [()] * len(self._tasks) if each is None else [(entry,) for entry in each]
        return DaskPartitions(
            [task(unless_empty, sent, part, *rest) for part, rest in zip(self._tasks, own, strict=True)]
        )

    def keep(self) -> Partitions:
        # A model may be large. Sent in the graph, and not scattered, it outlives the death of any worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            return DaskPartitions(keep(self._tasks))

    def collect(self) -> list[Any]:
        return run(self._tasks)

    def stream(self) -> Iterator[Any]:
        # Few turns, as each one repeats any work that its partitions share, such as a shuffle.
        for batch in slices(len(self._tasks), max(_FAN_IN * slots(), -(-len(self._tasks) // _TURNS))):
            yield from run(self._tasks[batch])

    def reduce(self, combine: Callable[[Any, Any], Any]) -> Any:
        def add(*values: Any) -> Any:
            return combined(combine, *values)

        return run([fold(add, self._tasks)])[0]


def _with_arguments(function: Callable[..., Any], arguments: Sequence[Any], value: Any, *own: Any) -> Any:
    return function(value, *arguments, *own)


def join_frames(*frames: Any) -> Any:
    """Stack pandas or cuDF frames, uniting their categories."""
    return concat(list(frames))


def collection(tasks: Sequence[Any], like: Any, divisions: tuple[Any, ...] | None = None) -> Any:
    """A Dask frame or series of these partitions, with the columns and dtypes of `like`."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(tasks), meta=like, divisions=divisions, verify_meta=False)
