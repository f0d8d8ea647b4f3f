"""Results with a row for each of a table's rows, in that table's own type."""

import sys
from collections.abc import Mapping
from typing import Any

from gpuimb.backends import to_host
from gpuimb.tables.opening import is_instance
from gpuimb.tables.table import Table


def frame_like(table: Table, columns: Mapping[str, Any]) -> Any:
    """A frame of just these arrays or vectors, with the table's index. Rows that are not a frame give a pandas one."""
    native = table.native
    if is_instance(native, "cudf", "DataFrame"):
        cudf = sys.modules["cudf"]
        frame = cudf.DataFrame({name: cudf.Series(vector).reset_index(drop=True) for name, vector in columns.items()})
        frame.index = native.index
        return frame
    import pyarrow as pa

    arrow = pa.table(
        {name: cells if isinstance(cells, pa.Array) else to_host(cells) for name, cells in columns.items()}
    )
    if is_instance(native, "pyarrow", "Table"):
        return arrow
    if is_instance(native, "polars", "DataFrame", "Series"):
        return sys.modules["polars"].from_arrow(arrow)
    frame = arrow.to_pandas()
    return frame.set_axis(native.index) if is_instance(native, "pandas", "DataFrame", "Series") else frame
