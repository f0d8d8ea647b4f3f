"""Dask: a cluster, the partitions of a frame, and Parquet folders."""

from gpuimb.distributed.cluster import connect, read_parquet, write_parquet

__all__ = ["connect", "read_parquet", "write_parquet"]
