"""The comparison report, and its charts one at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.evaluation import Sweep
from gpuimb.evaluation.cutoff_range import range_in_words
from gpuimb.evaluation.findings import Findings
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.outcomes import ActionOutcome
from gpuimb.report import classes, importance, review, sections
from gpuimb.report.axis import ScoreAxis
from gpuimb.report.call import comparison_call
from gpuimb.report.packing import Columns, pack, stack
from gpuimb.report.page import prepare_page, render
from gpuimb.report.panel import panel
from gpuimb.report.stops import MAX_PER_GROUP, ROOM, Stops, as_shown

COMPARISON_CHARTS = ("pr", "roc", "gains", "scores")
RECALLS = (0.5, 0.8)
MAX_EMPHASISED = 8
_CURVE_POINTS = 150
_STOPS_IN_ALL = 20_000
"""Shared among the fits and their groups, which keeps the page's size level as fits are added."""
_CLASS_AXIS = ScoreAxis(0, 100, -2, root=True)
"""From 0 to 1, for every class alike."""
_DRAWN = ("recall", "precision", "fpr", "share_flagged", "prevalence")


class _Scored:
    """The fits that gave predictions, best first, with a sweep on the rows that chose cutoffs and on test rows."""

    def __init__(self, findings: Findings) -> None:
        predictions = findings.predictions
        pooled = findings.out_of_fold
        splits = {"out-of-fold": ["train", "validation"]} if pooled else {"validation": ["validation"]}
        # A row that several folds tested counts once, or the intervals would be too narrow.
        first = ~predictions["row"].duplicated().to_numpy()
        rows = {
            group: np.flatnonzero(first & predictions["split"].isin(names).to_numpy())
            for group, names in (splits | {"test": ["test"]}).items()
        }
        masks = ClassMasks.read(predictions["truth"], True, predictions.get("weight"), "cpu")
        groups = {split: (positions, masks.take(positions)) for split, positions in rows.items() if len(positions)}
        grouped = groups if "group" in predictions else {}
        self.clusters = {split: predictions["group"].to_numpy()[rows[split]] for split in grouped}
        self.groups = groups
        self._has_cutoffs = "threshold" in findings.summary and not findings.is_by_row
        self.description = _description(findings)
        self.featured = sections.featured(findings)
        self.missing = {fit: int(predictions[fit].isna().sum()) for fit in findings.summary["fit"]}
        self.fits = findings.summary[[not self.missing[fit] for fit in findings.summary["fit"]]]
        self.sweeps = [
            {split: Sweep(*part.rank(scores[positions]), (True,)) for split, (positions, part) in groups.items()}
            for scores in (predictions[fit].to_numpy() for fit in self.fits["fit"])
        ]

    @property
    def axis(self) -> ScoreAxis:
        return ScoreAxis.covering([sweeps["test"] for sweeps in self.sweeps])

    @property
    def emphasised(self) -> list[str]:
        """All the fits if the key has room. Or else those that the verdict names, and then the best of each model."""
        fits = list(self.fits["fit"])
        if len(fits) <= MAX_EMPHASISED:
            return fits
        wanted = [*(fit for fit in fits if fit in self.featured), *self.fits.drop_duplicates("model")["fit"]]
        return sorted(list(dict.fromkeys(wanted))[:MAX_EMPHASISED], key=fits.index)

    def tables(self, axis: ScoreAxis, recalls: np.ndarray) -> dict[str, Columns]:
        """What charts/comparison.py draws."""
        tests = [sweeps["test"] for sweeps in self.sweeps]
        thresholds = (
            self.fits["threshold"].replace(np.inf, np.nan) if self._has_cutoffs else np.full(len(tests), np.nan)
        )
        return {
            "curves": stack([_curve(sweep) for sweep in tests], "fit"),
            "readings": stack([{"level": recalls} | _drawn(sweep.at_recall(recalls)) for sweep in tests], "fit"),
            "bins": stack([axis.histogram(sweep) for sweep in tests], "fit"),
            "cutoffs": {"fit": np.arange(len(tests)), "x": np.asarray(thresholds, float).clip(*axis.domain)},
        }


def _description(findings: Findings) -> str:
    """Which rows the curves are of, for an image that leaves the page."""
    parts = ["Test rows"]
    if findings.class_counts["fold"].nunique() > 1:
        parts.append(f"pooled over the {findings.fold_name}s")
    if "weight" in findings.predictions:
        parts.append("by weight")
    if findings.prevalence is not None:
        parts.append("at the sample's prevalence")
    return ", ".join(parts)


def _drawn(points: Any) -> Columns:
    return {name: as_shown(name, points.measure(name)) for name in _DRAWN}


def _curve(sweep: Sweep) -> Columns:
    curve = _drawn(sweep.at(sweep.thresholds(_CURVE_POINTS)))
    curve["precision"][0] = curve["precision"][1]  # Flagging nobody has no precision: the first step starts at 0.
    return curve | {"step": np.arange(len(curve["recall"]))}


def comparison_page(findings: Findings) -> str:
    """The report on a comparison, as one HTML page that works offline."""
    prepare_page()
    findings = findings.with_totals_scaled()
    parts: dict[str, Any] = {"overview": None, "panel": None, "classes": None, "review": None, "specs": {}}
    parts["importance"] = importance.context(findings.importance)
    if findings.summary["rank"].notna().any():
        parts |= review.context(findings)
    if findings.classes:
        return render("report.html", **parts | _many_classes(findings))
    scored = _Scored(findings)
    context = parts | sections.context(findings, list(scored.fits["fit"]), scored.missing)
    if scored.sweeps:
        axis = scored.axis
        context |= {"overview": _overview({findings.positive: scored}, axis), "panel": _panel(findings, scored, axis)}
    return render("report.html", **context)


def _many_classes(findings: Findings) -> dict[str, Any]:
    test = findings.rows_of("test")
    tested = replace(findings, predictions=test)
    by_class = {label: _Scored(tested.against_rest(label)) for label in _with_test_rows(findings, test)}
    scored = by_class[findings.rarest]
    fits = list(scored.fits["fit"])
    context = sections.context(findings, fits, scored.missing)
    return context | {"overview": _overview(by_class, _CLASS_AXIS), "classes": classes.context(findings, fits)}


def _with_test_rows(findings: Findings, test: pd.DataFrame) -> list[str]:
    totals = np.bincount(test["truth"].cat.codes, test.get("weight"), len(findings.classes))
    return [label for label, total in zip(findings.classes, totals, strict=True) if total]


def _overview(by_class: dict[str, _Scored], axis: ScoreAxis) -> dict[str, Any]:
    """The curves of the positive class, or of each class against the rest."""
    from gpuimb.report.charts import comparison, style

    scored = next(iter(by_class.values()))
    parameters: dict[str, list[Any]] = {"slots": [], "names": [], "recalls": [], "labels": []}
    key = comparison.legend()
    charts = {name: style.for_page(define(axis), parameters) for name, (_, define) in comparison.CHARTS.items()}
    fits = scored.fits[["fit", "model", "technique"]].assign(featured=scored.fits["fit"].isin(scored.featured))
    return {
        "titles": {name: title for name, (title, _) in comparison.CHARTS.items()},
        "recalls": RECALLS,
        "looks": list(zip(style.COLOURS, style.DASHES, style.SYMBOLS, strict=True)),
        "test": scored.sweeps[0]["test"],
        "classes": list(by_class),
        "data": {
            "charts": charts,
            "rows": scored.description,
            "key": {name: part for name, part in style.for_page(key, {}).items() if name in ("layer", "datasets")},
            "packed": [pack(own.tables(axis, np.arange(1, 101) / 100)) for own in by_class.values()],
            "fits": fits.to_dict("records"),
        },
    }


def _panel(findings: Findings, scored: _Scored, axis: ScoreAxis) -> dict[str, Any]:
    groups = list(scored.sweeps[0])
    room = _STOPS_IN_ALL // (len(scored.sweeps) * len(groups)) - len(scored.sweeps[0]["test"].hull())
    per_group = int(np.clip(room, 30, MAX_PER_GROUP))
    prevalence = findings.prevalence
    stops = Stops({}, groups[0], 0, axis, (0.05,), per_group, ROOM // len(scored.sweeps), prevalence=prevalence)
    costs: dict[str, Any] = {group: findings.costs_of(positions) for group, (positions, _) in scored.groups.items()}
    typical = costs["test"]
    if typical is not None and typical.per_row:
        stops = replace(stops, costs=costs)

    cutoffs_differ = any(len(set(cutoffs)) > 1 for cutoffs in (findings.fold_thresholds or {}).values())
    by_fold = cutoffs_differ and not findings.is_by_row

    def outcomes(fit: str) -> dict[str, ActionOutcome]:
        if not (findings.is_by_row or by_fold):
            return {}
        actions = findings.actions_of(fit).astype(np.float64)
        return {
            group: ActionOutcome.of(Sweep(*masks.rank(actions[positions]), (True,)), costs[group])
            for group, (positions, masks) in scored.groups.items()
        }

    fits = []
    for sweeps, row in zip(scored.sweeps, scored.fits.to_dict("records"), strict=True):
        has_range = "threshold_low" in row and not (findings.is_by_row or by_fold)
        as_good = range_in_words(row["threshold_low"], row["threshold_high"]) if has_range else None
        own = {"start": row["threshold"], "as_good": as_good, "outcomes": outcomes(row["fit"])}
        fits.append(replace(stops, sweeps=sweeps, clusters=scored.clusters, **own))
    call = comparison_call(scored.fits[["model", "technique"]].to_numpy().tolist(), typical, findings.is_by_row)
    has_only_means = findings.decisions is None and bool((findings.costs or {}).get("per_row"))
    folds = findings.class_counts["fold"].nunique()
    opening = list(scored.fits["fit"]).index(findings.recommended_fit)
    in_report = {"means": has_only_means, "folds": folds, "by_fold": by_fold, "opening_fit": opening}
    return panel(fits, "test", typical, "general", call) | in_report


def comparison_chart(
    findings: Findings,
    name: str,
    models: Iterable[str] | str | None = None,
    techniques: Iterable[str] | str | None = None,
    recalls: Sequence[float] = RECALLS,
    positive: Any = None,
) -> Any:
    """One of the report's charts as an Altair chart, whose `save` writes PNG or SVG.

    Parameters
    ----------
    findings : Findings
    name : {"pr", "roc", "gains", "scores"}
    models, techniques : name or list of names, optional
        The fits to draw. Of more than eight, those in the verdict and the best of each model are emphasised.
    recalls : list of float
        Where the reference lines go.
    positive : label, optional
        Among more than two classes, the one to set against the rest. By default the rarest with 30 test rows.
    """
    from gpuimb.report.charts import comparison, style

    if name not in COMPARISON_CHARTS:
        raise ValueError(f"There is no chart {name!r}. Choose from {', '.join(COMPARISON_CHARTS)}.")
    rows = _description(findings)
    if findings.classes or positive is not None:
        findings = findings.against_rest(findings.rarest if positive is None else positive)
        rows += f", class {findings.positive} against the rest"
    summary = findings.summary
    for column, names in (("model", models), ("technique", techniques)):
        known = list(findings.summary[column].unique())
        wanted = known if names is None else [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in wanted if name not in known]:
            raise ValueError(f"There is no {column} {unknown[0]!r} in this comparison. Choose from {', '.join(known)}.")
        summary = summary[summary[column].isin(wanted)]
    scored = _Scored(replace(findings, summary=summary))
    if not scored.sweeps:
        raise ValueError("There is nothing to draw: no fit with these models and techniques gave predictions.")
    fits = list(scored.fits["fit"])
    slots = {fit: slot for slot, fit in enumerate(scored.emphasised)}
    if not scored.sweeps[0]["test"].positives:
        raise ValueError(f"There is nothing to draw: class {findings.positive!r} has no test rows.")
    axis = scored.axis
    levels = np.atleast_1d(np.asarray(recalls, dtype=float))
    tables = scored.tables(axis, levels)
    title, define = comparison.CHARTS[name]
    chart = define(axis)
    tick = "; a tick marks the threshold" if "threshold" in summary and not findings.is_by_row else ""
    subtitle = f"{rows}. Positives upward, negatives downward{tick}."
    parameters = {"slots": [slots.get(fit, -1) for fit in fits], "names": fits, "recalls": levels.tolist()}
    if name != "scores":
        precisions = dict(zip(fits, tables["readings"]["precision"].reshape(len(fits), -1), strict=True))
        labels = [fit + "".join(f"  \N{MIDDLE DOT}  {p:.0%}" for p in precisions[fit]) for fit in slots]
        heading = "Precision at recall " + ", ".join(f"{level:.0%}" for level in levels) if len(levels) else "Fit"
        chart += comparison.legend()
        parameters["labels"] = [heading, *labels]
        subtitle = f"{rows}. Grey: the other fits." if len(slots) < len(fits) else rows
    return style.for_python(chart, parameters, tables, title, subtitle)
