"""The threshold explorer, for the scores of any model."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuimb.backends import Array, to_host
from gpuimb.errors import InputError, InputTypeError, Parameter, PythonOnly
from gpuimb.evaluation import Costs, Interval, Point, Sweep, sweep, sweep_groups
from gpuimb.evaluation.binary_rule import FLAG
from gpuimb.evaluation.costs import check_costs
from gpuimb.evaluation.cutoff_range import range_in_words
from gpuimb.evaluation.findings import SPLITS, split_named
from gpuimb.evaluation.intervals import check_alpha
from gpuimb.evaluation.outcomes import ActionOutcome, read_actions
from gpuimb.evaluation.reversal import warn_if_reversed
from gpuimb.report.axis import ScoreAxis
from gpuimb.report.page import notebook_frame, prepare_page, render, write_page
from gpuimb.report.panel import EVEN_COSTS, panel
from gpuimb.report.stops import ALPHAS, MAX_PER_GROUP, Stops
from gpuimb.report.words import TERMINOLOGIES, read_terminology
from gpuimb.tables import open_table, read_labels, read_numbers

MAX_GROUPS = 20
_STOPS_IN_ALL = 10_000


def explore(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    split: Any = None,
    alpha: float = 0.05,
    costs: Costs | None = None,
    threshold: float | str | None = None,
    strict: bool = False,
    actions: Any = None,
    terminology: str = "general",
    title: str | None = None,
) -> "Explorer":
    """Open a model's scores in a page where one threshold drives every curve and measure.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `sweep`.
    split : vector, optional
        Each row's group; up to 20 groups. Cutoffs are chosen on the group named "validation", or else "train", and
        the page opens on "test". If neither is there with both classes, they are chosen on all rows but those of
        "test", added as a group.
    alpha : float
        Intervals have the confidence level 1 - alpha. The page can switch to 90, 95 or 99%.
    costs : Costs, optional
        Fills the cost panel.
    threshold : float or str, optional
        Where to start: a number, or a criterion of `Sweep.best`. By default the least cost, or else "youden".
    strict : bool
        Flag a row when `score > threshold`, and not when `score >= threshold`.
    actions : vector, optional
        Each row's "pass", "review" or "flag", as from `ImbalancedClassifier.decide`. The page opens on their outcome,
        to set cutoffs against.
    terminology : {"general", "medical", "machine_learning", "manufacturing"}
        Changes only labels.
    title : str, optional

    Returns
    -------
    Explorer

    Examples
    --------
    >>> import gpuimb as gi, pandas as pd
    >>> table = pd.DataFrame({"state": ["ok", "ok", "fraud", "ok", "fraud"], "score": [0.1, 0.2, 0.3, 0.6, 0.8]})
    >>> explorer = gi.explore(table["state"], table["score"], costs=gi.Costs(fp=1, fn=5))
    >>> explorer.threshold
    0.3
    >>> explorer.classify(table)["flagged"].tolist()
    [False, False, True, True, True]
    """
    check_alpha(alpha)
    terminology = read_terminology(terminology)
    scores = read_numbers(y_score, "y_score")
    if costs is not None:
        check_costs(costs)
        costs.check_rows(len(scores))
    codes = None if actions is None else read_actions(actions, len(scores))
    sweeps: dict[str, Sweep] = {}
    prices: dict[str, Costs] = {}
    outcomes: dict[str, ActionOutcome] = {}

    def add(groups: Any, names: Mapping[Any, str]) -> None:
        found = sweep_groups(y_true, scores, groups, pos_label, sample_weight, warn=False)
        acted = None if codes is None else sweep_groups(y_true, codes, groups, pos_label, sample_weight, warn=False)
        for key, name in names.items():
            sweeps[name] = found[key]
            if costs is not None:
                prices[name] = found.costs_of(key, costs)
            if acted is not None:
                outcomes[name] = ActionOutcome.of(acted[key], prices.get(name))

    groups = None if split is None else _read_split(split, len(scores))
    if groups is not None:
        in_order = sorted(groups.categories, key=lambda name: [*SPLITS, None].index(split_named(name)))
        add(groups, {name: name for name in in_order})
    roles = {split_named(name): name for name in sweeps}
    test = roles.get("test")
    others = [name for name in sweeps if name != test]
    usable = [roles[role] for role in ("validation", "train") if role in roles and sweeps[roles[role]].has_both_classes]
    if usable:
        chooser = usable[0]
    elif test is not None and len(others) == 1:
        chooser = others[0]
    else:
        if test is not None and others:
            chooser = "all but test (pooled)" if "all but test" in sweeps else "all but test"
            add(np.asarray(groups == test), {False: chooser})
        else:
            chooser = "all (pooled)" if "all" in sweeps else "all"
            sweeps[chooser] = sweep(y_true, scores, pos_label, sample_weight, warn=False)
            if costs is not None:
                prices[chooser] = costs
            if codes is not None:
                outcomes[chooser] = ActionOutcome.of(sweep(y_true, codes, pos_label, sample_weight, warn=False), costs)
        sweeps = {chooser: sweeps[chooser]} | sweeps
    if not sweeps[chooser].has_both_classes:
        lacking = f" leaves only one class in the {chooser!r} rows, on which cutoffs are chosen. They need both."
        raise InputError(Parameter("split"), lacking)
    warn_if_reversed({f"the scores on {name} rows": own.ranked for name, own in sweeps.items()})
    return Explorer(
        scores, sweeps, chooser, test or chooser, prices, threshold, alpha, terminology, title, strict, codes, outcomes
    )


def _read_split(split: Any, n_rows: int) -> pd.Categorical:
    """Each row's group by name. Spellings of one split, such as "Train" and "train", are one group."""
    labels = read_labels(split, "split")
    if len(labels.codes) != n_rows:
        raise InputError(f"y_score has {n_rows:,} rows, but ", Parameter("split"), f" has {len(labels.codes):,}.")
    if len(labels.classes) > MAX_GROUPS:
        raise InputError(
            Parameter("split"), f" has {len(labels.classes):,} groups, and the explorer shows up to {MAX_GROUPS}."
        )
    spelled = [str(labels.name_of(code)) for code in range(len(labels.classes))]
    first = {split_named(name) or name: name for name in reversed(spelled)}
    codes, names = pd.factorize(np.array([first[split_named(name) or name] for name in spelled], dtype=object))
    return pd.Categorical.from_codes(codes[to_host(labels.codes)], names)


def _cell(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, form)


class Explorer:
    """A threshold explorer. It shows in a notebook; make one with `explore`.

    Attributes
    ----------
    threshold : float
        Where the page opens, and what `chart` and `classify` use.
    sweeps : dict
        The `Sweep` of each group.
    chart_names : tuple of str

    Examples
    --------
    >>> import gpuimb as gi
    >>> gi.explore([0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.6, 0.8], threshold=0.5)
    Threshold 0.5; the positive class is 1.
    group  rows     AUC      AP  Caught  Missed  False alarms  Rightly passed  Recall  Precision
      all     5  0.8333  0.8333       1       1             1               2   50.0%      50.0%
    """

    chart_names = ("scores", "pr", "roc", "errors", "error_rates", "gains", "lift", "cost")

    def __init__(
        self,
        scores: Array,
        sweeps: dict[str, Sweep],
        chooser: str,
        shown: str,
        costs: dict[str, Costs],
        threshold: float | str | None,
        alpha: float,
        terminology: str,
        title: str | None,
        strict: bool,
        actions: Array | None,
        outcomes: dict[str, ActionOutcome],
    ) -> None:
        self.sweeps = sweeps
        self._scores = scores
        self._chooser = chooser
        self._shown = shown
        self._costs = costs
        self._alpha = alpha
        self._terminology = terminology
        self._title = title
        self._strict = bool(strict)
        self._actions = actions
        self._outcomes = outcomes
        self._criterion = threshold if threshold is not None else "cost" if costs else "youden"
        self.threshold: float = self._cutoff(self._criterion).threshold

    def _cutoff(self, threshold: float | str) -> Point:
        chooser = self.sweeps[self._chooser]
        if isinstance(threshold, str):
            return chooser.best(threshold, costs=self._costs.get(self._chooser), strict=self._strict)
        if isinstance(threshold, Costs) or np.ndim(threshold):
            raise InputTypeError(
                Parameter("threshold"),
                " must be one number, or a criterion such as 'f1'.",
                PythonOnly(" Give costs as costs=."),
            )
        return chooser.at(float(threshold), strict=self._strict)

    @cached_property
    def threshold_range(self) -> Interval | None:
        """The thresholds that are as good, at the page's confidence. None unless a criterion chose the threshold."""
        if not isinstance(self._criterion, str) or self._outcomes:
            return None
        chooser = self.sweeps[self._chooser]
        ends = chooser.cutoff_range(self._criterion, self._alpha, costs=self._costs.get(self._chooser))
        return Interval(*map(chooser.strict_threshold, ends)) if self._strict else ends

    @property
    def _positive(self) -> str:
        return " or ".join(map(str, self.sweeps[self._chooser].pos_labels))

    def _stops(self, costs: Mapping[str, Costs], most: int = MAX_PER_GROUP) -> Stops:
        axis = ScoreAxis.covering(list(self.sweeps.values()))
        # Every group is measured at every group's stops.
        per_group = min(most, _STOPS_IN_ALL // len(self.sweeps) ** 2)
        alphas = tuple(dict.fromkeys([self._alpha, *ALPHAS]))
        prevalence = self._costs[self._chooser].prevalence if self._costs else None
        return Stops(
            self.sweeps,
            self._chooser,
            self.threshold,
            axis,
            alphas,
            per_group,
            costs,
            prevalence,
            strict=self._strict,
            as_good=self.threshold_range,
            outcomes=self._outcomes,
        )

    @cached_property
    def _page(self) -> str:
        prepare_page()
        costs = self._costs.get(self._chooser)
        stops = self._stops(self._costs if costs and costs.per_row else {})
        return render(
            "explorer.html",
            title=self._title or "Threshold explorer",
            positive=self._positive,
            overview=None,
            panel=panel([stops], self._shown, costs, self._terminology),
        )

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The explorer as one HTML page that works offline, written to `path` if one is given."""
        if path is not None:
            write_page(self._page, path)
        return self._page

    def chart(self, name: str, group: Any = None) -> Any:
        """One of `chart_names` as an Altair chart, whose `save` writes PNG or SVG. `group` defaults to the page's."""
        from gpuimb.report.charts import explorer, style

        group = self._shown if group is None else str(group)
        if name not in self.chart_names:
            raise ValueError(f"There is no chart {name!r}. Choose from {', '.join(self.chart_names)}.")
        if group not in self.sweeps:
            raise ValueError(f"There is no group {group!r}. The groups are {', '.join(map(repr, self.sweeps))}.")
        stops = self._stops(self._costs or dict.fromkeys(self.sweeps, EVEN_COSTS), most=300)
        points = stops.points(group)
        words = TERMINOLOGIES[self._terminology]
        tables = {"points": points, "bins": stops.axis.histogram(self.sweeps[group])}
        if name == "cost":
            tables["costs"] = {column: points[column] for column in ("step", "x", "cost")}
        step = stops.first_step
        where = "Row by row" if self._outcomes else f"{words['threshold']} {stops.thresholds[step]}"
        notes = [stops.facts(group, self._alpha).get(name), where]
        if len(self.sweeps) > 1:
            notes.append(f"{group} rows")
        subtitle = " \N{MIDDLE DOT} ".join(filter(None, notes))
        title, define = explorer.CHARTS[name]
        parameters = {"step": step, "least": stops.step(stops.best["cost"])}
        return style.for_python(define(words, stops.axis), parameters, tables, title, subtitle)

    def classify(self, table: Any, column: str = "flagged", threshold: float | str | None = None) -> Any:
        """The table, whose rows are those of the scores, with a new column that is true where a row is flagged.

        `threshold` is a number or a criterion, and by default the explorer's own, or any actions that it was given.
        """
        opened = open_table(table, "table")
        if opened.n_rows != len(self._scores):
            raise ValueError(f"table has {opened.n_rows:,} rows, but there are {len(self._scores):,} scores.")
        if threshold is None and self._actions is not None:
            flags = self._actions == FLAG
        else:
            flags = self._cutoff(self.threshold if threshold is None else threshold).flag(self._scores)
        return opened.with_columns({column: opened.backend.asarray(flags)})

    def _repr_html_(self) -> str:
        return notebook_frame(self._page)

    def __repr__(self) -> str:
        words = TERMINOLOGIES[self._terminology]
        lines = []
        for group, own in self.sweeps.items():
            outcome = self._outcomes.get(group)
            point = outcome.point if outcome else own.at(self.threshold, self._costs.get(group), strict=self._strict)
            line = {"group": group, "rows": f"{point.total:,.10g}"}
            line |= {"AUC": _cell(own.roc_auc, ".4f"), "AP": _cell(own.average_precision, ".4f")}
            line |= {words[cell]: f"{point.measure(cell):,.10g}" for cell in ("tp", "fn", "fp", "tn")}
            line |= {words[name]: _cell(point.measure(name), ".1%") for name in ("recall", "precision")}
            lines.append(line | ({} if point.cost is None else {"Cost": _cell(point.cost, ",.10g")}))
        widths = {name: max(len(name), *(len(line[name]) for line in lines)) for name in lines[0]}
        rows = ["  ".join(line.get(name, name).rjust(width) for name, width in widths.items()) for line in [{}, *lines]]
        how = f" (best by {self._criterion} on {self._chooser} rows)" if isinstance(self._criterion, str) else ""
        rule = ", flagging above it" if self._strict else ""
        where = "Row by row" if self._outcomes else f"{words['threshold']} {self.threshold!r}{how}{rule}"
        if self.threshold_range is not None:
            rows.append(f"Any cutoff {range_in_words(*self.threshold_range)} may be as good.")
        return "\n".join([f"{where}; the positive class is {self._positive}.", *rows])
