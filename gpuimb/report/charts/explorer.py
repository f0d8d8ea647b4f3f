"""The explorer's charts, over the tables `points` and `bins`, and the one-row tables `now` and `least` (in cost).

A step of -1 is the outcome of actions taken row by row. It has no threshold, and lies on no curve.
"""

from typing import Any

from gpuimb.report.axis import ScoreAxis
from gpuimb.report.charts.style import (
    BLUE,
    INK,
    MUTED,
    PALE_BLUE,
    ROOT_SCALE,
    RUST,
    Chart,
    Words,
    alt,
    chance,
    once,
    score,
    share,
    table,
    ticks,
)

_NOW = "data('now')[0]"


def _marker(layer: Chart) -> Chart:
    return layer.mark_point(filled=True, size=110, color=INK, stroke="white", opacity=1)


def _threshold_marker(layer: Chart, axis: ScoreAxis, colour: str = INK) -> Chart:
    """With no threshold it is hidden, and not left out, as Vega warns of an axis that an empty layer shares."""
    look = {
        "filled": True,
        "size": 110,
        "color": colour,
        "stroke": "white",
        "opacity": {"expr": "datum.step < 0 ? 0 : 1"},
    }
    return layer.transform_calculate(x=f"datum.step < 0 ? {axis.domain[0]} : datum.x").mark_point(**look)


def _threshold_line(x: Any, bottom: str = "height") -> list[Chart]:
    now = table("now").transform_filter("datum.step >= 0").encode(x=x)
    grip = now.mark_point(shape="triangle-down", filled=True, size=120, color=INK, opacity=1).encode(y=alt.YValue(-3))
    return [now.mark_rule(color=INK, strokeWidth=1.5).encode(y=alt.YValue(0), y2=alt.Y2Value({"expr": bottom})), grip]


def _curve(x: Any, y: Any, drag: list[str], guess: str = "datum.along", held: str = "", **look: str) -> Chart:
    """A curve with a marker that can be dragged. `drag` names the fields that place a stop, for the page's script.

    Precision and lift are undefined where nobody is flagged, so the last value of the field `held` is carried on.
    """
    points = table("points").transform_filter("datum.step >= 0")
    now = table("now")
    if held:
        values = f"pluck(data('points'), '{held}')"
        carried = f"isValid(datum.{held}) ? datum.{held} : {values}[indexof({values}, null) - 1]"
        points = points.transform_calculate(held=carried)
        now = now.transform_calculate(held=carried)
    line = points.mark_line(color=BLUE, strokeWidth=2, **look).encode(x, y, order="step:Q")
    return alt.layer(chance(x, y, guess), line, _marker(now.encode(x, y)), usermeta={"drag": drag})


def pr(words: Words, axis: ScoreAxis) -> Chart:
    x, y = share(alt.X, "recall", words["recall"]), share(alt.Y, "held", words["precision"])
    return _curve(x, y, ["recall", "precision"], "data('points')[0].prevalence", "precision", interpolate="step-after")


def roc(words: Words, axis: ScoreAxis) -> Chart:
    return _curve(share(alt.X, "fpr", words["fpr"]), share(alt.Y, "recall", words["recall"]), ["fpr", "recall"])


def gains(words: Words, axis: ScoreAxis) -> Chart:
    # Never on a square-root scale, where the straight run over tied scores would seem to beat guessing.
    x = share(alt.X, "share_flagged", words["share_flagged"])
    return _curve(x, share(alt.Y, "recall", words["recall"]), ["share_flagged", "recall"])


def lift(words: Words, axis: ScoreAxis) -> Chart:
    x = share(alt.X, "share_flagged", words["share_flagged"], axis.root)
    return _curve(x, alt.Y("held:Q", title=words["lift"]), ["share_flagged", "lift"], "1", "lift")


def _caption(text: str, right: bool, top: bool, colour: str) -> Chart:
    """An expression of the current stop, written in a corner."""
    return (
        table("now")
        .transform_calculate(text=text)
        .mark_text(align="right" if right else "left", dx=-4 if right else 4, dy=-17 if top else -6, color=colour)
        .encode(x=alt.XValue("width" if right else 0), y=alt.YValue(0 if top else "height"), text="text:N")
    )


def scores(words: Words, axis: ScoreAxis) -> Chart:
    """Positives upward and negatives downward, with the dark parts on the wrong side of the threshold."""
    side = f"split(datum.value > 0 ? '{words['positives']}' : '{words['negatives']}', ' ')"  # A word to a line.
    labels = ticks([-0.6, 0.55], labelExpr=side, labelAngle=-90, labelAlign="center", labelPadding=24, grid=False)
    y = alt.Y("height:Q", title=None, scale=alt.Scale(domain=[-1.3, 1], nice=False), axis=labels)
    # The threshold cuts one bin in two, and each piece is as tall as the rows that are really in it make it.
    now = f"({_NOW}.step < 0 ? {{x: {axis.domain[0]}, fn: 0, tn: 0}} : {_NOW})"
    bars = (
        table("bins")
        .transform_fold(["positives", "negatives"], ["side", "rows"])
        .transform_joinaggregate(most="max(rows)", groupby=["side"])
        .transform_window(through="sum(rows)", groupby=["side"])
        .transform_calculate(up="datum.side == 'positives'", cut=f"clamp({now}.x, datum.low, datum.high)")
        .transform_calculate(flagged=f"clamp(datum.through - (datum.up ? {now}.fn : {now}.tn), 0, datum.rows)")
        .transform_calculate(passed="datum.rows - datum.flagged")
        .transform_fold(["flagged", "passed"], ["piece", "held"])
        .transform_calculate(
            end="datum.piece == 'flagged' ? datum.high : datum.low",
            wrong=f"{_NOW}.step >= 0 && datum.up == (datum.piece == 'passed')",
        )
        .transform_calculate(part="abs(datum.end - datum.cut) / (datum.high - datum.low) || 1")
        .transform_calculate(height="sqrt(min(datum.held / datum.part / datum.most, 1)) * (datum.up ? 1 : -1)")
        .mark_rect()
        .encode(
            score("cut", words["score"], axis),
            y,
            x2="end",
            y2=alt.Y2Datum(0),
            color=alt.when("datum.wrong").then(alt.value(RUST)).otherwise(alt.value(PALE_BLUE)),
        )
    )
    corners = {"fn": (False, True), "tp": (True, True), "tn": (False, False), "fp": (True, False)}
    captions = [
        _caption(f"'{words[cell]}: ' + format(datum.{cell}, ',.1~f')", *corner, RUST if cell in ("fp", "fn") else MUTED)
        for cell, corner in corners.items()
    ]
    return alt.layer(
        bars,
        once().mark_rule(color=MUTED).encode(y=alt.YDatum(0)),
        *_threshold_line(score("x", words["score"], axis), bottom="height - 15"),
        *captions,
        usermeta={"drag": ["x"], "padding": {"left": 36, "top": 25}},
    )


def _trade_off(words: Words, axis: ScoreAxis, alarms: Any, misses: Any) -> Chart:
    x = score("x", words["threshold"], axis)
    layers = _threshold_line(x)
    for cell, y, colour, dash in (("fp", alarms, BLUE, [1, 0]), ("fn", misses, RUST, [5, 3])):
        points = table("points").encode(x, y)
        look = {"color": colour, "strokeDash": dash, "strokeWidth": 2}
        start = "-44" if cell == "fp" else "width / 2 - 14"
        key = once().encode(x=alt.XValue({"expr": start}), y=alt.YValue(-19))
        layers += [
            points.mark_line(interpolate="step-before", **look).encode(order="step:Q"),
            _threshold_marker(table("now").encode(x, y), axis, colour),
            key.mark_rule(**look).encode(x2=alt.X2Value({"expr": f"{start} + 21"})),
            key.mark_text(text=words[cell], align="left", dx=26, color=MUTED),
        ]
    return alt.layer(*layers, usermeta={"drag": ["x"], "padding": {"top": 27}})


def _rooted(field: str, title: str) -> Any:
    """Flagging everybody dwarfs the region of interest, so these axes are on a square-root scale."""
    scale = alt.Scale(type="sqrt", zero=False, nice=False, padding=9)
    labels = alt.Axis(labelExpr="format(datum.value, abs(datum.value) < 1000 ? '~g' : '~s')", labelOverlap="greedy")
    return alt.Y(f"{field}:Q", title=title + ROOT_SCALE, scale=scale, axis=labels)


def errors(words: Words, axis: ScoreAxis) -> Chart:
    return _trade_off(words, axis, *(_rooted(field, "Rows") for field in ("fp", "fn")))


def error_rates(words: Words, axis: ScoreAxis) -> Chart:
    return _trade_off(words, axis, *(share(alt.Y, field, "Share of the class") for field in ("fpr", "fnr")))


def cost(words: Words, axis: ScoreAxis) -> Chart:
    x = score("x", words["threshold"], axis)
    y = _rooted("cost", "Total cost")
    by_row = (
        table("points")
        .transform_aggregate(first="argmin(step)")
        .transform_calculate(cost="datum.first.cost")
        .encode(y=y, opacity=alt.value({"expr": "datum.first.step < 0 ? 1 : 0"}))
    )
    points, now, least = (table(name).encode(x, y) for name in ("points", "now", "least"))
    return alt.layer(
        points.mark_line(color=BLUE, strokeWidth=2, interpolate="step-before").encode(order="step:Q"),
        *_threshold_line(x),
        by_row.mark_rule(color=INK, strokeDash=[5, 3]),
        by_row.mark_text(text="as decided", align="right", dy=-7, color=INK).encode(x=alt.XValue("width")),
        least.mark_point(shape="diamond", size=300, color=RUST, strokeWidth=2, opacity=1),
        _threshold_marker(now, axis),
        usermeta={"drag": ["x"]},
    )


CHARTS = {
    "scores": ("Scores by class", scores),
    "pr": ("Precision and recall", pr),
    "roc": ("ROC", roc),
    "errors": ("Error trade-off", errors),
    "error_rates": ("Error trade-off", error_rates),
    "gains": ("Cumulative gains", gains),
    "lift": ("Lift", lift),
    "cost": ("Cost", cost),
}
"""Each chart's title, and the function that defines it."""
