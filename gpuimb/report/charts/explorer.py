"""The explorer's charts, over the tables `points`, `bins` and `costs`. The parameter `step` is the current stop."""

from typing import Any

from gpuimb.report.axis import ScoreAxis
from gpuimb.report.charts.style import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    PALE_BLUE,
    RUST,
    Chart,
    Words,
    alt,
    chance,
    score,
    share,
    table,
)

_NOW = "datum.step == step"
_X_NOW = "data('points')[step] ? data('points')[step].x : 0"


def _marker(layer: Chart, colour: str = INK) -> Chart:
    return layer.transform_filter(_NOW).mark_point(filled=True, size=110, color=colour, stroke="white", opacity=1)


def _threshold_line(x: Any) -> list[Chart]:
    now = table("points").transform_filter(_NOW).encode(x=x)
    grip = now.mark_point(shape="triangle-down", filled=True, size=120, color=INK, opacity=1).encode(y=alt.value(-3))
    return [now.mark_rule(color=INK, strokeWidth=1.5), grip]


def _curve(points: Chart, guess: Chart, drag: list[str], interpolate: str = "linear") -> Chart:
    line = points.mark_line(color=BLUE, strokeWidth=2, interpolate=interpolate).encode(order="step:Q")
    return alt.layer(guess, line, _marker(points)).properties(usermeta={"drag": drag})


def _level(y: Any) -> Chart:
    return table("points").transform_filter("datum.step == 0").mark_rule(color=FAINT, strokeDash=[3, 3]).encode(y=y)


def pr(words: Words, axis: ScoreAxis) -> Chart:
    # Where nobody is flagged there is no precision, so the last one is carried on to a recall of 0.
    points = (
        table("points")
        .transform_calculate(known="isValid(datum.precision) ? datum.step : -1")
        .transform_joinaggregate(last="argmax(known)")
        .transform_calculate(held="isValid(datum.precision) ? datum.precision : datum.last.precision")
        .encode(share(alt.X, "recall", words["recall"]), share(alt.Y, "held", words["precision"]))
    )
    return _curve(points, _level(share(alt.Y, "prevalence", words["precision"])), ["recall", "precision"], "step-after")


def roc(words: Words, axis: ScoreAxis) -> Chart:
    points = table("points").encode(share(alt.X, "fpr", words["fpr"]), share(alt.Y, "recall", words["recall"]))
    return _curve(points, chance((0, 1), (0, 1)), ["fpr", "recall"])


def gains(words: Words, axis: ScoreAxis) -> Chart:
    x = share(alt.X, "share_flagged", words["share_flagged"])
    points = table("points").encode(x, share(alt.Y, "recall", words["recall"]))
    return _curve(points, chance((0, 1), (0, 1)), ["share_flagged", "recall"])


def lift(words: Words, axis: ScoreAxis) -> Chart:
    x = alt.X(
        "share_flagged:Q",
        title=words["share_flagged"] + " (square-root scale)",
        scale=alt.Scale(type="sqrt", domain=[0, 1]),
        axis=alt.Axis(format="%", values=[0, 0.01, 0.05, 0.2, 0.5, 1], labelOverlap="greedy"),
    )
    points = table("points").encode(x, alt.Y("lift:Q", title=words["lift"]))
    return _curve(points, chance((0, 1), (1, 1)), ["share_flagged", "lift"])


def _caption(text: str, right: bool, top: bool, colour: str) -> Chart:
    """An expression of the current stop, written in a corner."""
    return (
        table("points")
        .transform_filter(_NOW)
        .transform_calculate(text=text)
        .mark_text(align="right" if right else "left", dx=-4 if right else 4, dy=8 if top else -7, color=colour)
        .encode(x=alt.value("width" if right else 0), y=alt.value(0 if top else "height"), text="text:N")
    )


def scores(words: Words, axis: ScoreAxis) -> Chart:
    """Positives upward and negatives downward, with the dark parts on the wrong side of the threshold."""
    heights = [1, 0.5, 0.2, 0.05]
    y = alt.Y(
        "height:Q",
        title=f"\N{LEFTWARDS ARROW} {words['negatives']}      {words['positives']} \N{RIGHTWARDS ARROW}",
        scale=alt.Scale(type="sqrt", domain={"expr": "[-tallest, tallest]"}),
        axis=alt.Axis(
            values=[0, *heights, *(-height for height in heights)], labelExpr="format(abs(datum.value), '.0%')"
        ),
    )
    bars = (
        table("bins")
        .transform_fold(["positives", "negatives"], ["side", "part"])
        .transform_calculate(height="datum.side == 'positives' ? datum.part : -datum.part")
        .encode(y, y2=alt.datum(0))
    )
    errors = bars.transform_calculate(
        start="datum.height > 0 ? datum.low : clamp(cut, datum.low, datum.high)",
        end="datum.height > 0 ? clamp(cut, datum.low, datum.high) : datum.high",
    )
    peaks = [f"extent(pluck(data('bins'), '{side}'))[1]" for side in ("positives", "negatives")]
    corners = {"fn": (False, True), "tp": (True, True), "tn": (False, False), "fp": (True, False)}
    return (
        alt.layer(
            bars.mark_rect(color=PALE_BLUE).encode(score("low", words["score"], axis), x2="high"),
            errors.mark_rect(color=RUST).encode(score("start", words["score"], axis), x2="end"),
            alt.Chart(alt.InlineData([{}])).mark_rule(color=MUTED).encode(y=alt.datum(0)),
            *_threshold_line(score("x", words["score"], axis)),
            *(
                _caption(f"'{words[cell]}: ' + format(datum.{cell}, ',.1~f')", *at, RUST if "f" in cell else MUTED)
                for cell, at in corners.items()
            ),
        )
        .add_params(
            alt.param(name="cut", expr=_X_NOW),
            alt.param(name="tallest", expr=f"1.5 * max({', '.join(peaks)})"),
        )
        .properties(usermeta={"drag": ["x"]})
    )


def _trade_off(words: Words, axis: ScoreAxis, alarms: str, misses: str, y: Any, top: int) -> Chart:
    x = score("x", words["threshold"], axis)
    layers = _threshold_line(x)
    for field, colour, dash, right in ((alarms, BLUE, [1, 0], False), (misses, RUST, [5, 3], True)):
        points = table("points").encode(x, y(field))
        line = points.mark_line(color=colour, strokeDash=dash, strokeWidth=2, interpolate="step-before")
        key = "\N{EN DASH} \N{EN DASH}" if right else "\N{EM DASH}\N{EM DASH}"
        caption = _caption(f"'{words[field]}  {key}'", True, True, colour)
        layers += [line.encode(order="step:Q"), _marker(points, colour), caption.encode(y=alt.value(top + 15 * right))]
    return alt.layer(*layers).properties(usermeta={"drag": ["x"]})


def _rooted(field: str, title: str) -> Any:
    """Flagging everybody dwarfs the region of interest, so these axes are on a square-root scale."""
    scale = alt.Scale(type="sqrt", zero=False)
    ticks = alt.Axis(labelExpr="format(datum.value, abs(datum.value) < 1000 ? '~g' : '~s')", labelOverlap="greedy")
    return alt.Y(f"{field}:Q", title=f"{title} (square-root scale)", scale=scale, axis=ticks)


def errors(words: Words, axis: ScoreAxis) -> Chart:
    return _trade_off(words, axis, "fp", "fn", lambda field: _rooted(field, "Rows"), top=0)


def error_rates(words: Words, axis: ScoreAxis) -> Chart:
    return _trade_off(words, axis, "fpr", "fnr", lambda field: share(alt.Y, field, "Share of the class"), top=85)


def cost(words: Words, axis: ScoreAxis) -> Chart:
    """The parameter `least` is the least-cost stop."""
    x = score("x", words["threshold"], axis)
    points = table("costs").encode(x, _rooted("cost", "Total cost"))
    least = points.transform_filter("datum.step == least")
    return alt.layer(
        points.mark_line(color=BLUE, strokeWidth=2, interpolate="step-before").encode(order="step:Q"),
        *_threshold_line(x),
        least.mark_point(shape="diamond", size=300, color=RUST, strokeWidth=2, opacity=1),
        _marker(points),
    ).properties(usermeta={"drag": ["x"]})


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
