"""The charts of a check: each sets what was found against what was expected."""

from typing import Any

from gpuimb.report.charts.style import BLUE, FAINT, INK, PALE_BLUE, RUST, Chart, alt, chance, share

Rows = list[dict[str, Any]]


def _over(rows: Rows) -> Chart:
    return alt.Chart(alt.InlineData(rows))


def scores(rows: Rows) -> Chart:
    """The share of the rows in each range of probabilities."""
    axis = alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=3)
    x = alt.X("bin:O", sort=None, title="Probability, in %", axis=axis)
    tips = [alt.Tooltip(f"{field}:Q", format=".2%") for field in ("share", "expected")]
    return alt.layer(
        _over(rows).mark_bar(color=PALE_BLUE).encode(x, share(alt.Y, "share", "Rows", root=True), tooltip=tips),
        _over(rows).mark_tick(color=INK, thickness=2).encode(x, share(alt.Y, "expected", "Rows", root=True)),
    )


def calibration(rows: Rows) -> Chart:
    """How many rows were positive, against how many the probabilities said."""
    x = share(alt.X, "predicted", "Predicted", root=True)
    y, low = (share(alt.Y, field, "Actual", root=True) for field in ("value", "low"))
    tips = [alt.Tooltip("predicted:Q", format=".2%"), alt.Tooltip("value:Q", format=".2%", title="actual"), "rows:Q"]
    return alt.layer(
        chance(x, y),
        _over(rows).mark_rule(color=PALE_BLUE, strokeWidth=3).encode(x, low, alt.Y2("high:Q")),
        _over(rows).mark_point(color=BLUE, filled=True, size=55, opacity=1).encode(x, y, tooltip=tips),
    )


def over_time(rows: Rows, is_share: bool) -> Chart:
    """One measure in each period, with its interval."""
    form = ".3~p" if is_share else ",.3~r"
    labels = alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=8, labelBound=True)
    x = alt.X("period:O", sort=None, title=None, axis=labels)

    def y(field: str) -> Any:
        return alt.Y(f"{field}:Q", title=None, axis=alt.Axis(format=form, tickCount=4))

    tips = ["period:O", *(alt.Tooltip(f"{field}:Q", format=form) for field in ("value", "low", "high", "expected"))]
    colour = alt.Color("differs:N", scale=alt.Scale(domain=[False, True], range=[BLUE, RUST]), legend=None)
    shape = alt.Shape("differs:N", scale=alt.Scale(domain=[False, True], range=["circle", "diamond"]), legend=None)
    return alt.layer(
        _over(rows).mark_rule(color=PALE_BLUE, strokeWidth=3).encode(x, y("low"), alt.Y2("high:Q")),
        _over(rows[:1]).mark_rule(color=FAINT, strokeDash=[4, 3], strokeWidth=1.5).encode(y("expected")),
        _over(rows).mark_point(filled=True, size=55, opacity=1).encode(x, y("value"), colour, shape, tooltip=tips),
    )
