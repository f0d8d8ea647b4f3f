"""What templates/panel.html needs: the explorer as it stands in its own page and in the report."""

from collections.abc import Sequence
from typing import Any

from gpuimb.evaluation import MEASURES, Costs
from gpuimb.report.stops import CRITERIA, MEASURE_FORMATS, Stops, confidence
from gpuimb.report.words import PLACEHOLDERS, TERMINOLOGIES

EVEN_COSTS = Costs(fp=1, fn=1)


def panel(fits: Sequence[Stops], shown: str, costs: Costs | None, terminology: str) -> dict[str, Any]:
    """The explorer for one or more fits that share their groups and their axis."""
    from gpuimb.report.charts import explorer, style

    first = fits[0]
    costs = costs or EVEN_COSTS
    charts = {
        name: style.for_page(define(PLACEHOLDERS, first.axis), {"step": 0, "least": 0})
        for name, (_, define) in explorer.CHARTS.items()
    }
    return {
        "groups": first.sweeps,
        "shown": shown,
        "chooser": first.chooser,
        "levels": [(first.alphas.index(alpha), confidence(alpha)) for alpha in sorted(first.alphas, reverse=True)],
        "criteria": CRITERIA,
        "measures": [(name, form, MEASURES[name].has_interval) for name, form in MEASURE_FORMATS.items()],
        "titles": {name: title for name, (title, _) in explorer.CHARTS.items()},
        "costs": {cell: cost if isinstance(cost, float) else None for cell, cost in costs.cells.items()},
        "per_row": costs.per_row,
        "means": False,
        "folds": 1,
        "strict": first.strict,
        "by_row": bool(first.outcomes),
        "has_review": costs.review is not None,
        "prevalence": costs.prevalence,
        "terminology": terminology,
        "words": TERMINOLOGIES[terminology],
        "data": {
            "charts": charts,
            "words": TERMINOLOGIES,
            "strict": first.strict,
            "fits": [stops.packed() for stops in fits],
        },
    }
