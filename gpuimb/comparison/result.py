"""The result of a comparison: to read, draw, save and load."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from gpuimb import report
from gpuimb.evaluation import MulticlassSweep, Sweep, multiclass_sweep, sweep
from gpuimb.evaluation.findings import CLASS_FIGURES, TOTALS, Findings, class_column, fit_name
from gpuimb.files import replacing
from gpuimb.io.formulas import spreadsheet_safe
from gpuimb.persistence.archive import Archive, FilePath
from gpuimb.persistence.results import unpack_results, write_results

if TYPE_CHECKING:
    from gpuimb.classifier import ImbalancedClassifier

_LEADERS = 10
_LEADING_COLUMNS = 5


class Comparison:
    """What `compare` found.

    Methods that take a `model` and a `technique` default to the winner. Given one of the two, they take its best fit.
    Among more than two classes, `positive` names the one to set against the rest.

    Attributes
    ----------
    summary : DataFrame
        A row per fit, best first by validation rows, with its figures on test rows.
    thresholds : DataFrame
        For each fit and criterion, the cutoff chosen on validation rows and what it does on test rows.
    predictions : DataFrame
        Each row's position, split and truth, and its probability from each fit. Past 100,000 rows, the training rows
        are scored when this is first read, and are not saved.
    importance : DataFrame or None
        For the recommended fit, the average precision that is lost on test rows when each column is shuffled.
    decisions : DataFrame or None
        For the same rows: their costs, if those differ by row, and each fit's action, where no cutoff decides.
    segments : DataFrame or None
        The recommended fit's test results, with intervals: in all, and by each column that `by` or `time` named.
    savings : DataFrame or None
        What it saves on test rows against the number of reviews; with no costs, the positives that it catches.
    notes : tuple of str
        Likely leaks, columns set aside, and warnings.
    findings : Findings
        All of these as plain data, with each column described.

    Examples
    --------
    >>> import gpuimb as gi
    >>> c = gi.compare(gi.make_transactions(3000, random_state=0), "fraud", models=["logistic"], techniques=["none"])
    >>> c.winner, c.classifier().classes_
    (('logistic', 'none'), array([0, 1]))
    """

    def __init__(
        self,
        findings: Findings,
        classifiers: "Mapping[str, ImbalancedClassifier] | None" = None,
        refit: "Callable[[Any, tuple[str, str]], ImbalancedClassifier] | None" = None,
        add_training_rows: Callable[[Findings], Findings] | None = None,
    ) -> None:
        self.findings = findings
        self.summary = findings.summary
        self.thresholds = findings.thresholds
        self.importance = findings.importance
        self.segments = findings.segments
        self.savings = findings.savings
        self.notes = findings.notes
        self._classifiers = classifiers
        self._refit = refit
        self._add_training_rows = add_training_rows

    @cached_property
    def _every_row(self) -> Findings:
        return self.findings if self._add_training_rows is None else self._add_training_rows(self.findings)

    def _every_row_of(self, fit: str) -> Findings:
        """No other fit's training rows are scored for it."""
        if self._add_training_rows is None or "_every_row" in vars(self):
            return self._every_row
        summary = self.findings.summary
        return self._add_training_rows(replace(self.findings, summary=summary[summary["fit"] == fit]))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self._every_row.predictions

    @cached_property
    def decisions(self) -> Any:
        return self._every_row.decisions

    def _with_one_model(self) -> "Comparison":
        """With the recommended fit's alone, and no training rows, so that a refit has their memory."""
        kept = {fit_name(*self.recommended): self.classifier(*self.recommended)}
        return Comparison(self.findings, kept, self._refit)

    @property
    def verdict(self) -> str:
        """The conclusion in plain words."""
        return " ".join(self.findings.verdict)

    @property
    def winner(self) -> tuple[str, str]:
        """The model and technique that rank first on validation rows. The verdict says if the lead is clear."""
        best = self._fit(None, None)
        return best["model"], best["technique"]

    @property
    def recommended(self) -> tuple[str, str]:
        """The model and technique to use: a clear winner, or else the simplest of the fits that are level with it."""
        rows = self.summary[self.summary["fit"] == self.findings.recommended]
        return self.winner if rows.empty else (rows["model"].iloc[0], rows["technique"].iloc[0])

    def _fit(self, model: str | None, technique: str | None) -> pd.Series:
        rows = self.summary
        for column, name in (("model", model), ("technique", technique)):
            if name is not None:
                if name not in (known := sorted(set(self.summary[column]))):
                    raise ValueError(f"The {column} {name!r} was not compared. These were: {', '.join(known)}.")
                rows = rows[rows[column] == name]
        best = rows.sort_values("rank").iloc[0]
        if pd.isna(best["rank"]):
            raise ValueError(f"The fit {best['fit']} failed: {best['error']}")
        return best

    def by_class(self, model: str | None = None, technique: str | None = None) -> pd.DataFrame:
        """A fit's figures on test rows for each of more than two classes, against the rest."""
        if not self.findings.classes:
            raise ValueError("by_class needs a comparison of more than two classes. For two, read the summary.")
        best = self._fit(model, technique)
        counts = self.findings.class_counts
        sizes = counts[counts["split"] == "test"].groupby("class", sort=False)["positives"]
        table = (sizes.mean() if counts["fold"].any() else sizes.sum()).to_frame("test_rows")
        return table.assign(**{name: [best[class_column(name, c)] for c in table.index] for name in CLASS_FIGURES})

    def classifier(self, model: str | None = None, technique: str | None = None) -> "ImbalancedClassifier":
        """The very model that was measured, with its calibration and cutoff. Of several folds, it is one fold's."""
        if self._classifiers is None:
            raise ValueError("A results file holds no models. Save one after comparing, with classifier().save(path).")
        return self._classifiers[fit_name(*self._fit(model, technique)[["model", "technique"]])]

    def refit(self, table: Any, model: str | None = None, technique: str | None = None) -> "ImbalancedClassifier":
        """Train the recommended fit, or another, again on every row of a table like the one compared.

        It is the mean of five folds' models, with a calibration and a cutoff from their out-of-fold scores.
        """
        if self._refit is None:
            raise ValueError("A results file holds no models to fit again. Call refit on the result of compare.")
        best = self._fit(*self.recommended) if model is None and technique is None else self._fit(model, technique)
        return self._refit(table, (best["model"], best["technique"]))

    def sweep(
        self, model: str | None = None, technique: str | None = None, split: str = "test", positive: Any = None
    ) -> Sweep | MulticlassSweep:
        """A fit's scores on one split, for any curve, measure or cutoff. Folds are pooled, with each row once."""
        fit = self._fit(model, technique)["fit"]
        findings = self._every_row_of(fit) if split == "train" else self.findings
        if findings.classes and positive is None:
            rows = findings.rows_of(split)
            present = [label for label in self.findings.classes if (rows["truth"] == label).any()]
            probabilities = rows[[class_column(fit, label) for label in present]]
            return multiclass_sweep(rows["truth"], probabilities, present, rows.get("weight"), warn=False)
        rows = _two_classes(findings, positive).rows_of(split)
        return sweep(rows["truth"], rows[fit], True, rows.get("weight"), warn=False)

    def explore(
        self, model: str | None = None, technique: str | None = None, positive: Any = None, **options: Any
    ) -> "report.Explorer":
        """Open a fit in the threshold explorer. `options` are those of `gpuimb.explore`, and replace the run's."""
        best = self._fit(model, technique)
        findings = _two_classes(self._every_row_of(best["fit"]), positive)
        rows = findings.pooled()
        decisions: Any = findings.decisions
        settings = {
            "pos_label": findings.positive,
            "split": rows["split"],
            "sample_weight": rows.get("weight"),
            "costs": findings.costs_of(rows.index.to_numpy()),
            "actions": decisions[best["fit"]][rows.index] if findings.is_by_row else None,
            "title": best["fit"],
        }
        if not options.keys() & {"min_recall", "min_precision", "max_flagged"}:
            settings["threshold"] = float(best["threshold"]) if "threshold" in best else "f1"
        truth = rows["truth"].map({True: findings.positive, False: findings.negative})
        return report.explore(truth, rows[best["fit"]], **settings | options)

    def chart(self, name: str = "pr", models: Any = None, techniques: Any = None, **options: Any) -> Any:
        """One of the report's charts ("pr", "roc", "gains", "scores"). Its `save` writes PNG or SVG.

        `recalls=` sets the reference lines of the precision-recall chart. Among more than two classes, `positive=`
        names the one to draw, by default the rarest that has 30 test rows.
        """
        return report.comparison_chart(self.findings, name, models, techniques, **options)

    def to_html(self, path: FilePath | None = None) -> str:
        """The report, as one page that works offline. It is also written to `path`, if given."""
        page = report.comparison_page(self.findings)
        if path is not None:
            report.write_page(page, path)
        return page

    def to_csv(self, path: FilePath) -> None:
        """Write the summary. Text that a spreadsheet would run as a formula stays text."""
        with replacing(path) as scratch:
            spreadsheet_safe(self.summary).to_csv(scratch, index=False)

    def save(self, path: FilePath) -> None:
        """Write the tables and the verdict to one file. Of predictors it has only costs and the names of segments."""
        write_results(self.findings, path)

    @classmethod
    def load(cls, path: FilePath) -> "Comparison":
        """Read a file that `save` wrote. It needs no data, refit or GPU, and no code in it is run."""
        return cls(unpack_results(Archive.read(path, "results"), path))

    def _repr_html_(self) -> str:
        return report.notebook_frame(self.to_html())

    def _leaderboard(self) -> str:
        measure = self.findings.ranked_by
        short = "AP" if measure == "average_precision" else self.findings.title(measure)
        titles = {f"validation_{measure}": f"val. {short}", measure: short}
        titles |= {"average_precision": "AP", "average_precision_std": "AP s.d.", "roc_auc": "ROC AUC"}
        if self.findings.classes:
            titles |= {"macro_f1": "macro F1", "balanced_accuracy": "bal. accuracy"}
        if self.findings.is_plain:
            titles |= {"cba": "CBA", "accuracy": "accuracy"}
        decisions = ["precision", "recall"] if self.findings.is_plain else ["threshold", "precision", "recall"]
        if self.findings.is_by_row:
            decisions = ["reviewed", "precision", "recall"]
        shown = dict.fromkeys(["rank", "model", "technique", *titles, *decisions])
        summary = self.findings.with_totals_scaled().summary
        board = summary.dropna(subset="rank").filter(list(shown)).head(_LEADERS).rename(columns=titles)
        money = ("{:,.0f}" if "cost" in board and abs(board["cost"]).max() >= 100 else "{:.3g}").format
        formats = {"threshold": "{:.3g}".format, "cost": money, "val. cost": money}
        return board.to_string(index=False, formatters=formats, float_format="{:.3f}".format, na_rep="-")

    def _class_table(self) -> str:
        titles = {"test_rows": "test rows", "average_precision": "AP", "roc_auc": "ROC AUC", "f1": "F1"}
        table = self.by_class(*self.recommended).rename(columns=titles).reset_index()
        formats = {"test rows": "{:,.0f}".format}
        text = table.to_string(index=False, formatters=formats, float_format="{:.3f}".format, na_rep="-")
        return f"Each class against the rest, for {fit_name(*self.recommended)}:\n{text}"

    def _importance_table(self, importance: pd.DataFrame) -> str:
        shown = importance.head(_LEADING_COLUMNS).rename(columns={"importance": "AP lost"})
        text = shown.to_string(index=False, float_format="{:z.3f}".format)
        which = "Columns" if len(shown) == len(importance) else f"The top {len(shown)} of {len(importance)} columns"
        return f"{which} for {fit_name(*self.recommended)}, when shuffled, with 95% intervals:\n{text}"

    def __repr__(self) -> str:
        wrap = textwrap.TextWrapper(width=100, break_on_hyphens=False).fill
        headline, *detail = self.findings.verdict
        failed = self.summary[self.summary["rank"].isna()]
        more = len(self.summary) - len(failed) - _LEADERS
        rows = "the pooled train and validation rows" if self.findings.out_of_fold else "validation rows"
        legend = f"Ranked on {rows} (val.); all else is on test rows."
        if self.findings.is_plain:
            legend = "Ranked and scored on test rows."
        elif self.findings.ranked_by in TOTALS:
            legend += " Validation totals are scaled to the size of the test rows."
        legend += f" AP is {self.findings.title('average_precision')}."
        if more > 0:
            legend += f" The summary has {more} more."
        remarks = [f"Failed: {', '.join(fits)}. {error}" for error, fits in failed.groupby("error", sort=False)["fit"]]
        remarks += [f"Note: {note}" for note in self.notes]
        blocks = [
            wrap(headline),
            wrap(" ".join([*detail, self.findings.prices])),
            f"{self._leaderboard()}\n{wrap(legend)}",
        ]
        if self.findings.classes:
            blocks.append(self._class_table())
        if self.segments is not None and self.segments["by"].nunique() > 1:
            blocks.append(wrap(_weak_segments(self.segments, self.findings.recommended_fit)))
        if self.importance is not None:
            blocks.append(self._importance_table(self.importance))
        return "\n\n".join([*blocks, *map(wrap, remarks)])


def _two_classes(findings: Findings, positive: Any) -> Findings:
    return findings.against_rest(positive) if findings.classes or positive is not None else findings


def _weak_segments(segments: pd.DataFrame, fit: str) -> str:
    weak = segments[segments["differs"] != ""]
    if weak.empty:
        return f"{fit} does not do clearly worse in any period or segment than on all test rows."
    places = weak["by"] + " " + weak["segment"] + (" for class " + weak["class"] if "class" in weak else "")
    listed = "; ".join((places + " (" + weak["differs"] + ")").head(_LEADING_COLUMNS))
    more = f"; and {len(weak) - _LEADING_COLUMNS} more" if len(weak) > _LEADING_COLUMNS else ""
    return f"{fit} does clearly worse than on all test rows in: {listed}{more}."


def load(path: FilePath) -> "Comparison | ImbalancedClassifier":
    """Read a results file or a model file, whichever it is. No code in it is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not gpuimb's, or is from a newer version.

    Examples
    --------
    >>> import gpuimb as gi, pathlib, tempfile
    >>> c = gi.compare(gi.make_transactions(3000, random_state=0), "fraud", models=["logistic"], techniques=["none"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     c.save(pathlib.Path(folder, "results.gpuimb"))
    ...     gi.load(pathlib.Path(folder, "results.gpuimb")).summary.equals(c.summary)
    True
    """
    archive = Archive.read(path)
    if archive.kind == "results":
        return Comparison(unpack_results(archive, path))
    from gpuimb.classifier import ImbalancedClassifier
    from gpuimb.persistence.model import unpack_model

    model, settings = unpack_model(archive, path)
    return ImbalancedClassifier.from_trained(model, **settings)
