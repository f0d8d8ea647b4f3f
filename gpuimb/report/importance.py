"""The report's table of column importance."""

from typing import Any

import pandas as pd

_SHOWN = 12


def context(table: pd.DataFrame | None) -> dict[str, Any] | None:
    """Each row also has its places on a bar, as percentages of its width."""
    if table is None:
        return None
    start = min(table["low"].min(), 0)
    span = max(table["high"].max(), 0) - start or 1
    places = {f"{name}_at": 100 * (table[name] - start) / span for name in ("importance", "low", "high")}
    rows = table.assign(**places).to_dict("records")
    return {"shown": rows[:_SHOWN], "others": rows[_SHOWN:], "zero_at": -100 * start / span}
