"""The report's charts, over the tables `curves`, `readings`, `bins` and `cutoffs`, whose rows name a `fit` by number.

Parameters: `slots[fit]` is None for a fit that is filtered out, -1 for one drawn faintly, and else its place in the
legend; `names[fit]` is its name; `recalls` are the reference lines.
"""

from typing import Any

from gpuimb.report.axis import ScoreAxis
from gpuimb.report.charts.style import (
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    INK,
    MUTED,
    SYMBOLS,
    Chart,
    alt,
    chance,
    once,
    score,
    share,
    table,
)

_TITLES = {"recall": "Recall", "precision": "Precision", "fpr": "False positive rate", "share_flagged": "Share flagged"}


def _fits(name: str, faint: bool = False) -> Chart:
    return (
        table(name)
        .transform_filter("slots[datum.fit] == -1" if faint else "isValid(slots[datum.fit]) && slots[datum.fit] >= 0")
        .transform_calculate(slot="slots[datum.fit]", name="names[datum.fit]")
    )


def _by_slot(channel: Any, looks: list[Any]) -> Any:
    return channel("slot:N", scale=alt.Scale(domain=list(range(len(looks))), range=looks), legend=None)


def _curves(x: str, y: str, guess: str = "datum.along", interpolate: str = "linear") -> Chart:
    axes = share(alt.X, x, _TITLES[x]), share(alt.Y, y, _TITLES[y])
    name = alt.Tooltip("name:N", title="Fit")
    lines = {"detail": "fit:N", "order": "step:Q", "tooltip": [name]}
    colour = _by_slot(alt.Color, COLOURS)
    chosen = "indexof(recalls, datum.level) >= 0"
    reference = table("readings").transform_filter(f"datum.fit == 0 && {chosen}")
    return alt.layer(
        chance(*axes, guess),
        _fits("curves", faint=True)
        .mark_line(color=FAINT, opacity=0.4, strokeWidth=1, interpolate=interpolate)
        .encode(*axes, **lines),
        reference.mark_rule(color=MUTED).encode(share(alt.X if x == "recall" else alt.Y, "level", _TITLES["recall"])),
        _fits("curves")
        .mark_line(strokeWidth=1.8, interpolate=interpolate)
        .encode(*axes, colour, _by_slot(alt.StrokeDash, DASHES), **lines),
        _fits("readings")
        .transform_filter(chosen)
        .mark_point(filled=True, size=100, opacity=1, stroke="white", strokeWidth=1)
        .encode(
            *axes,
            colour,
            _by_slot(alt.Shape, SYMBOLS),
            tooltip=[name, *(alt.Tooltip(f"{field}:Q", title=_TITLES[field], format=".1%") for field in (x, y))],
        ),
    )


def pr(axis: ScoreAxis) -> Chart:
    return _curves("recall", "precision", guess="data('curves')[0].prevalence", interpolate="step-before")


def roc(axis: ScoreAxis) -> Chart:
    return _curves("fpr", "recall")


def gains(axis: ScoreAxis) -> Chart:
    return _curves("share_flagged", "recall")


def scores(axis: ScoreAxis) -> Chart:
    """A strip per fit, with positives upward, negatives downward and a tick at its threshold."""

    def x(field: str) -> Any:
        return score(field, "Predicted probability", axis)

    def y(field: str) -> Any:
        return alt.Y(f"{field}:Q", axis=None, scale=alt.Scale(domain={"expr": "[extent(slots)[1] + 0.45, -0.5]"}))

    bars = (
        _fits("bins")
        .transform_joinaggregate(most_up="max(positives)", most_down="max(negatives)", groupby=["fit"])
        .transform_calculate(
            up="datum.slot - 0.46 * sqrt(datum.positives / datum.most_up)",
            down="datum.slot + 0.4 * sqrt(datum.negatives / datum.most_down)",
        )
    )
    strips = _fits("cutoffs").transform_calculate(top="datum.slot - 0.5", bottom="datum.slot + 0.06")
    return alt.layer(
        bars.mark_rect(color=FAINT).encode(x("low"), y("down"), x2="high", y2="slot"),
        bars.mark_rect(color=BLUE, opacity=0.7).encode(x("low"), y("up"), x2="high", y2="slot"),
        strips.mark_rule(color=FAINT, strokeWidth=0.5).encode(y("slot")),
        strips.mark_rule(color=INK, strokeWidth=2).encode(x("x"), y("top"), y2="bottom"),
        strips.mark_text(align="right", baseline="top", dy=4, limit={"expr": "0.6 * width"}).encode(
            y("slot"), x=alt.XValue("width"), text="name:N"
        ),
        usermeta={"padding": {"left": 6}},
    )


def legend() -> Chart:
    """A key for an image, in the margin. The parameter `labels` is its heading, and then a label for each slot."""
    keys = (
        alt.Chart(alt.sequence(0, len(COLOURS), as_="slot"))
        .transform_filter("datum.slot + 1 < length(labels)")
        .transform_calculate(label="labels[datum.slot + 1]", y="30 + 22 * datum.slot")
        .encode(alt.Y("y:Q", scale=None))
    )
    colour = _by_slot(alt.Color, COLOURS)

    def at(offset: int) -> Any:
        return {"value": {"expr": f"width + {offset}"}}

    return alt.layer(
        once().mark_text(text=alt.ExprRef("labels[0]"), align="left", color=MUTED).encode(x=at(24), y=alt.YValue(6)),
        keys.mark_rule(strokeWidth=1.8).encode(colour, _by_slot(alt.StrokeDash, DASHES), x=at(24), x2=at(74)),
        keys.mark_point(filled=True, size=100, opacity=1).encode(colour, _by_slot(alt.Shape, SYMBOLS), x=at(49)),
        keys.mark_text(align="left").encode(x=at(82), text="label:N"),
    )


CHARTS = {
    "pr": ("Precision and recall", pr),
    "roc": ("ROC", roc),
    "gains": ("Cumulative gains", gains),
    "scores": ("Predicted probabilities by class", scores),
}
"""Each chart's title, and the function that defines it."""
