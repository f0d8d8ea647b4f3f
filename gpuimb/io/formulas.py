"""Text that a spreadsheet would run as a formula is made to stay text."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = r"^[\s\pZ]*[=+@-]"
_SIGNED_NUMBER = r"(?i)^\s*[+-][\d.,\s]*(e[+-]?\d+|%|inf)?\s*$"


def escape_formulas(cells: Any) -> Any:
    """Arrow text with an apostrophe before each cell that starts as a formula does; the same object if none does."""
    if pa.types.is_dictionary(cells.type):
        distinct = cells.unique().cast(pa.string())
        if escape_formulas(distinct) is distinct:
            return cells
    text = cells.cast(pa.string())
    extremes = pc.min_max(text).as_py().values()
    if all(cell is None or "0" <= cell[:1] <= "9" for cell in extremes):  # Then every cell starts with a digit.
        return cells
    live = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text) if pc.any(live).as_py() else cells


def spreadsheet_safe(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A copy of a table to write as CSV, with the formulas in its names and cells escaped.

    Examples
    --------
    >>> import pandas as pd
    >>> spreadsheet_safe(pd.DataFrame({"model": ["=1+1", "svm"], "gain": [-0.5, 0.25]})).to_dict("list")
    {'model': ["'=1+1", 'svm'], 'gain': [-0.5, 0.25]}
    """

    def escaped(values: Any) -> list[str | None]:
        return escape_formulas(pa.array(values.astype("string").array)).to_pylist()

    safe = frame.set_axis(escaped(frame.columns), axis=1).copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, escaped(frame.iloc[:, position]))
    return safe
