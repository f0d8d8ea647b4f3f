"""The same samplers and sweeps over Dask partitions. Nothing here defines a method: it only finds and builds rows."""

from gpuimb.distributed.cluster import connect, read_parquet, write_parquet

__all__ = ["connect", "read_parquet", "write_parquet"]
