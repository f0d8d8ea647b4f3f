"""Read a Parquet file, or a folder of them."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from gpuimb.errors import InputError
from gpuimb.io.raw import RawFile, RawTable

SUFFIXES = (".parquet", ".pq")
CHUNK_ROWS = 2**16


def open_parquet(path: Path) -> RawFile:
    import pyarrow.parquet as pq

    path.stat()
    with _errors_about(path):
        dataset = pq.ParquetDataset(path)
        if not dataset.fragments:
            raise InputError(f"{path} is a folder with no Parquet files in it.")
        size = sum(group.total_byte_size for part in dataset.fragments for group in part.row_groups)
        # One file may hold whole numbers or only missing values where another holds fractions.
        schemas = [dataset.schema, *(part.physical_schema for part in dataset.fragments)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    # Numbers in names count as numbers, as they do for Dask: part.2 comes before part.10.
    parts = sorted(dataset.fragments, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.path))
    # Arrow cannot gather rows of string views.
    fields = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in schema]
    plain = pa.schema(fields, schema.metadata)

    def read() -> Generator[pa.Table, None, None]:
        batches: list[pa.RecordBatch] = []
        n_rows = 0
        with _errors_about(path):
            # Given more than a row group, Arrow would read ahead without limit.
            for group in (group for part in parts for group in part.split_by_row_group()):
                for batch in group.to_batches(schema, batch_size=CHUNK_ROWS):
                    batches.append(batch)
                    n_rows += len(batch)
                    if n_rows >= CHUNK_ROWS:
                        yield pa.Table.from_batches(batches, schema).cast(plain)
                        batches = []
                        n_rows = 0
            yield pa.Table.from_batches(batches, schema).cast(plain)

    header = RawTable(path, pa.Table.from_batches([], plain), is_text=False, assumed=["Parquet"])
    return RawFile(header, size, read)


@contextmanager
def _errors_about(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from None
