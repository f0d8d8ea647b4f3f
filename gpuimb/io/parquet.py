"""Read a Parquet file, or a folder of them."""

import re
from pathlib import Path

import pyarrow as pa

from gpuimb.errors import InputError
from gpuimb.io.raw import RawTable, check_size

SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path) -> RawTable:
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    path.stat()
    try:
        dataset = pq.ParquetDataset(path)
        if not dataset.fragments:
            raise InputError(f"{path} is a folder with no Parquet files in it.")
        check_size(path, sum(group.total_byte_size for part in dataset.fragments for group in part.row_groups))
        # One file may hold whole numbers or only missing values where another holds fractions.
        schemas = [dataset.schema, *(part.physical_schema for part in dataset.fragments)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        # Numbers in names count as numbers, as they do for Dask: part.2 comes before part.10.
        parts = sorted(dataset.fragments, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.path))
        table = ds.FileSystemDataset(parts, schema, ds.ParquetFileFormat(), dataset.filesystem).to_table()
        # Arrow cannot gather rows of string views.
        plain = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in schema]
        return RawTable(path, table.cast(pa.schema(plain, schema.metadata)), is_text=False, assumed=["Parquet"])
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
