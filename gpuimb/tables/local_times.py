"""Midnights and whole hours on a time zone's own clock. Instants are int64 seconds since 1970, on the host."""

import numpy as np

DAY, HOUR = 86_400, 3_600
_CALENDAR = np.array(["0002", "9999"], dtype="M8[s]").view(np.int64)
"""Zones have no rules beyond these years, so placeholders such as 9999-12-31 are left as they are."""


def round_locally(seconds: np.ndarray, zone: str, unit: int) -> np.ndarray:
    """The nearest start of a DAY or an HOUR in the zone. A day whose midnight is skipped starts when the clock does."""
    import pandas as pd

    inside = (_CALENDAR[0] <= seconds) & (seconds < _CALENDAR[1])
    distinct, which = np.unique(seconds[inside], return_inverse=True)
    instants = pd.DatetimeIndex(distinct.view("M8[s]")).tz_localize("UTC").tz_convert(zone)
    clock = instants.tz_localize(None).asi8
    wanted = (clock + unit // 2) // unit * unit
    if unit == HOUR:
        found = distinct + (wanted - clock)
    else:
        midnights = pd.DatetimeIndex(wanted.view("M8[s]"))
        found = midnights.tz_localize(zone, ambiguous=np.ones(len(wanted), bool), nonexistent="shift_forward").asi8
    rounded = seconds.copy()
    rounded[inside] = found[which]
    return rounded


def local_unit(seconds: np.ndarray, zone: str) -> int:
    """DAY if all these instants start a day in the zone, or else HOUR if all start an hour, or else 0."""
    for unit in DAY, HOUR:
        if all((round_locally(part, zone, unit) == part).all() for part in (seconds[:64], seconds)):
            return unit
    return 0
