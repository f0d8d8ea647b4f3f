"""The look that all charts share, and the two ways out: into a page, or to the user as an Altair chart."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import altair as alt

from gpuimb.report.axis import ScoreAxis
from gpuimb.report.packing import Columns, records

Chart: TypeAlias = Any
Words: TypeAlias = Mapping[str, str]

INK, MUTED, FAINT, GRID = "#17212b", "#586472", "#aab3be", "#eceff3"
BLUE, PALE_BLUE, RUST = "#1b5fa6", "#b4cde8", "#b4420e"

# Colour is never the only cue: each emphasised curve also has a dash and a symbol of its own.
COLOURS = [BLUE, "#d55e00", "#00876c", "#b0559b", INK, "#c48a00", "#3d9fd6", "#7a5230"]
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

_CONFIG = {
    "font": "-apple-system, BlinkMacSystemFont, Segoe UI, Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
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


def share(channel: Any, field: str, title: str | None) -> Any:
    """An axis from 0 to 100%."""
    axis = alt.Axis(format="%", values=[0, 0.25, 0.5, 0.75, 1])
    return channel(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=axis)


def score(field: str, title: str, axis: ScoreAxis) -> Any:
    """The horizontal axis of scores."""
    scale = alt.Scale(type="sqrt" if axis.root else "linear", domain=list(axis.domain), nice=False, zero=False)
    ticks = alt.Axis(format=",.12~g", labelOverlap="greedy", values=axis.ticks if axis.root else alt.Undefined)
    return alt.X(f"{field}:Q", title=title + " (square-root scale)" * axis.root, scale=scale, axis=ticks)


def chance(x: tuple[float, float], y: tuple[float, float]) -> Chart:
    """The line that guessing would give."""
    ends = {"x": alt.datum(x[0]), "x2": alt.datum(x[1]), "y": alt.datum(y[0]), "y2": alt.datum(y[1])}
    return alt.Chart(alt.InlineData([{}])).mark_rule(color=FAINT, strokeDash=[3, 3]).encode(**ends)


def _with(chart: Chart, parameters: Mapping[str, Any]) -> Chart:
    return chart.add_params(*(alt.param(name=name, value=value) for name, value in parameters.items()))


def for_page(chart: Chart, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The Vega-Lite specification, with no data. It is not validated: that is slow, and the tests do it."""
    spec = _with(chart, parameters).to_dict(validate=False)
    del spec["$schema"]
    return spec | {"config": _CONFIG}


def for_python(
    chart: Chart, parameters: Mapping[str, Any], tables: Mapping[str, Columns], title: str, subtitle: str
) -> Chart:
    """The chart with its data, ready to show or save."""
    whole = _with(chart, parameters).properties(width=480, height=340, title=alt.Title(title, subtitle=subtitle))
    whole = whole.configure(**_CONFIG, background="white", padding=16)
    # Set last, because each step above checks and copies the whole chart.
    whole.datasets = {name: records(columns) for name, columns in tables.items()}
    return whole
