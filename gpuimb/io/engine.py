"""DuckDB, which sniffs dialects, parses cells and writes CSV. It is imported on first use."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyarrow as pa


class EngineError(RuntimeError):
    """The first line of what DuckDB said of a query that failed."""


@cache
def _database(process: int) -> Any:
    """One for each process, as its threads do not survive a fork. It downloads nothing and spills nothing."""
    import duckdb

    config: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    return duckdb.connect(config=config).execute("SET GLOBAL TimeZone = 'UTC'")


@contextmanager
def connect() -> Iterator[Any]:
    """A connection for one thread, with temporary tables of its own."""
    import duckdb

    with _database(os.getpid()).cursor() as connection:
        try:
            yield connection.execute("SET enable_progress_bar = false")
        except duckdb.Error as error:
            raise EngineError(str(error).splitlines()[0]) from error


def numbered(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """The columns as c0, c1, ..., so that no name of the user's enters a query."""
    table = pa.table(list(columns), names=[f"c{j}" for j in range(len(columns))])
    # DuckDB gives each batch to one thread.
    return pa.Table.from_batches(table.to_batches(100_000), table.schema)


def evaluate(template: str, columns: Sequence[pa.Array | pa.ChunkedArray]) -> list[pa.Array]:
    """Apply a SQL expression to each column, for which `{c}` stands in it."""
    if not columns:
        return []
    table = numbered(columns)
    expressions = ", ".join(f"{template.replace('{c}', name)} AS {name}" for name in table.column_names)
    with connect() as connection:
        results = connection.from_arrow(table).project(expressions).to_arrow_table()
    return [column.combine_chunks() for column in results.columns]
