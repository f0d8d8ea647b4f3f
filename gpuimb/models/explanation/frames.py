"""A table as a pandas frame, on the host."""

from typing import TYPE_CHECKING

from gpuimb.backends import to_host
from gpuimb.tables import Table

if TYPE_CHECKING:
    import pandas as pd


def as_pandas(table: Table) -> "pd.DataFrame":
    import pandas as pd

    native = table.native
    if isinstance(native, pd.DataFrame):
        return native
    return native.to_pandas() if hasattr(native, "to_pandas") else pd.DataFrame(to_host(native))
