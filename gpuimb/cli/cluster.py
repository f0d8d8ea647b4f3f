"""The Dask cluster that --scheduler names."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any


def cluster(scheduler: str | None) -> AbstractContextManager[Any]:
    """A client for an address or for "local"; None where no scheduler is named."""
    if scheduler is None:
        return nullcontext()
    from gpuimb.distributed import connect

    return connect(None if scheduler == "local" else scheduler)
