"""Folders of Parquet files, worked on partition by partition by the Dask cluster that --scheduler names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpuimb.cli.console import note


def cluster(scheduler: str | None) -> AbstractContextManager[Any]:
    """A client for an address or for "local"; None where no scheduler is named."""
    if scheduler is None:
        return nullcontext()
    from gpuimb.distributed import connect

    return connect(None if scheduler == "local" else scheduler)


def is_partitioned(file: Path, out: Path, scheduler: str | None) -> bool:
    """Whether the job goes from folder to folder. From a folder to a file, it runs in memory."""
    from gpuimb.io.writing import is_table_name

    partitioned = file.is_dir() and not is_table_name(out)
    if scheduler is not None and not partitioned:
        file.stat()
        raise ValueError("With --scheduler, the input is a folder of Parquet files, and --out names a folder.")
    return partitioned


@contextmanager
def open_folder(folder: Path, out: Path, scheduler: str | None, *inputs: Path) -> Iterator[Any]:
    """The folder as a Dask frame, with a cluster to compute on while the block lasts."""
    from gpuimb.cli.outputs import check_output
    from gpuimb.distributed import read_parquet

    check_output(out, folder, *inputs, folder=True)
    # Workers have working folders of their own.
    frame = read_parquet(folder.absolute())
    with cluster(scheduler or "local") as client:
        threads = sum(client.nthreads().values())
        note(f"Read {folder}: {frame.npartitions:,} partitions, {len(frame.columns):,} columns ({threads:,} threads)")
        yield frame
