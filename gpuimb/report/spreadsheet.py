"""Text that a spreadsheet would run as a formula is made to stay text."""

from typing import Any

import pandas as pd


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of a table with an apostrophe before each name or text cell that starts as a formula does.

    Examples
    --------
    >>> import pandas as pd
    >>> spreadsheet_safe(pd.DataFrame({"model": ["=1+1", "svm"], "gain": [-0.5, 0.25]})).to_dict("list")
    {'model': ["'=1+1", 'svm'], 'gain': [-0.5, 0.25]}
    """
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].map(_as_text))
    return safe.rename(columns=_as_text)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
