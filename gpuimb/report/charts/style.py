"""The look that all charts share, and the two ways out: into a page, or to the user as an Altair chart."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import altair as alt

from gpuimb.report.axis import ScoreAxis
from gpuimb.report.colours import PALETTE
from gpuimb.report.packing import Columns, records

Chart: TypeAlias = Any
Words: TypeAlias = Mapping[str, str]

INK = PALETTE["ink"].light
MUTED = PALETTE["muted"].light
FAINT = PALETTE["faint"].light
GRID = PALETTE["grid"].light
BLUE = PALETTE["blue"].light
PALE_BLUE = PALETTE["pale"].light
RUST = PALETTE["rust"].light

# Colour is never the only cue: each emphasised curve also has a dash and a symbol of its own.
COLOURS = [PALETTE[name].light for name in ("blue", "orange", "green", "purple", "ink", "gold", "sky", "brown")]
DASHES = [[1, 0], [8, 3], [2, 2], [9, 3, 2, 3], [4, 4], [14, 4], [1, 4], [6, 2, 1, 2, 1, 2]]
SYMBOLS = [
    "M-1,0A1,1 0 1 0 1,0A1,1 0 1 0-1,0Z",
    "M-.9,-.9H.9V.9H-.9Z",
    "M0,-1.2L1.15,.85H-1.15Z",
    "M0,-1.25L1.25,0L0,1.25L-1.25,0Z",
    "M0,1.2L1.15,-.85H-1.15Z",
    "M-.4,-1.15H.4V-.4H1.15V.4H.4V1.15H-.4V.4H-1.15V-.4H-.4Z",
    "M1.2,0L-.85,1.15V-1.15Z",
    "M-1.2,0L.85,1.15V-1.15Z",
]

SHORT_NUMBER = "format(datum.value, abs(datum.value) < 1000 ? '~g' : '~s')"
ROOT_SCALE = " (square-root scale)"
_CONFIG = {
    "font": "-apple-system, BlinkMacSystemFont, Segoe UI, Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
    "mark": {"color": INK},
    "axis": {
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "labelFlush": False,
        "labelColor": MUTED,
        "labelFontSize": 11,
        "titleColor": MUTED,
        "titleFontSize": 11.5,
        "titleFontWeight": "normal",
        "titlePadding": 7,
        "tickCount": 5,
    },
    "legend": {"labelColor": INK, "labelFontSize": 12, "labelLimit": 400, "titleColor": MUTED, "titleLimit": 400},
    "title": {"anchor": "start", "color": INK, "fontSize": 15, "subtitleColor": MUTED, "offset": 12},
    "text": {"color": INK, "fontSize": 11.5},
    "line": {"strokeJoin": "round"},
}


def table(name: str) -> Chart:
    """A layer over one of the named tables."""
    return alt.Chart(alt.NamedData(name))


def once() -> Chart:
    """A layer that draws its mark once."""
    return alt.Chart(alt.InlineData([{}]))


def ticks(values: list[float], **options: Any) -> Any:
    """An axis with these ticks, less any whose labels collide."""
    return alt.Axis(values=values, tickCount=len(values), labelOverlap="greedy", labelSeparation=3, **options)


def share(channel: Any, field: str, title: str, root: bool = False) -> Any:
    """An axis from 0 to 100%. A square-root scale opens out the small shares."""
    axis = ticks([0, 0.05, 0.2, 0.5, 1] if root else [0, 0.25, 0.5, 0.75, 1], format=".0%")
    scale = alt.Scale(type="sqrt" if root else "linear", domain=[0, 1])
    return channel(f"{field}:Q", title=title + ROOT_SCALE if root else title, scale=scale, axis=axis)


def score(field: str, title: str, axis: ScoreAxis) -> Any:
    """The horizontal axis of scores."""
    scale = alt.Scale(type="sqrt" if axis.root else "linear", domain=list(axis.domain), nice=False, zero=False)
    text = f"format({'0 - ' if axis.negated else ''}datum.value, ',.12~g')"
    labels = ticks(axis.ticks, labelExpr=text) if axis.root else alt.Axis(labelExpr=text, labelSeparation=4)
    if axis.negated:
        title += ", from high to low"
    return alt.X(f"{field}:Q", title=title + ROOT_SCALE if axis.root else title, scale=scale, axis=labels)


def chance(x: Any, y: Any, height: str = "datum.along") -> Chart:
    """The dashed line that guessing would give, across two axes. By default it is the diagonal."""
    x_field, y_field = (channel["shorthand"].removesuffix(":Q") for channel in (x, y))
    along = alt.Chart(alt.sequence(0, 2, as_="along"))
    line = along.transform_calculate(**{x_field: "datum.along", y_field: height})
    return line.mark_line(color=FAINT, strokeDash=[3, 3], strokeWidth=1).encode(x, y)


def _with(chart: Chart, parameters: Mapping[str, Any]) -> Chart:
    chart.params = [alt.VariableParameter(name=name, value=value) for name, value in parameters.items()]
    return chart


def for_page(chart: Chart, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The Vega-Lite specification, with no data. It is not validated: that is slow, and the tests do it."""
    spec = _with(chart, parameters).to_dict(validate=False)
    del spec["$schema"]
    return spec | {"config": _CONFIG, "background": "transparent"}


def for_python(
    chart: Chart, parameters: Mapping[str, Any], tables: Mapping[str, Columns], title: str, subtitle: str
) -> Chart:
    """The chart with its data, ready to show or save."""
    whole = _with(chart, parameters).properties(width=480, height=340, title=alt.Title(title, subtitle=subtitle))
    whole = whole.configure(**_CONFIG, background="white", padding=16)
    # Set last, because each step above checks and copies the whole chart.
    whole.datasets = {name: records(columns) for name, columns in tables.items()}
    return whole
