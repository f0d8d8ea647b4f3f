"""DuckDB, which sniffs dialects, parses cells and writes CSV."""

import duckdb
import pyarrow as pa

Error = duckdb.Error
# In memory. It downloads nothing, spills nothing, and ignores the machine's time zone.
_DATABASE = duckdb.connect(
    config={"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
).execute("SET GLOBAL TimeZone = 'UTC'")


def connect() -> duckdb.DuckDBPyConnection:
    """A connection for one thread, with temporary tables of its own."""
    return _DATABASE.cursor().execute("SET enable_progress_bar = false")


def numbered(columns: list[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """The columns as c0, c1, ..., so that no name of the user's enters a query."""
    table = pa.table(columns, names=[f"c{j}" for j in range(len(columns))])
    # DuckDB gives each batch to one thread.
    return pa.Table.from_batches(table.to_batches(100_000), table.schema)


def evaluate(template: str, columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Apply a SQL expression to each column, for which `{c}` stands in it."""
    if not columns:
        return []
    table = numbered(columns)
    expressions = ", ".join(f"{template.replace('{c}', name)} AS {name}" for name in table.column_names)
    with connect() as connection:
        return connection.from_arrow(table).project(expressions).to_arrow_table().columns
