"""From the outcomes of the fits to the tables of a comparison."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gpuimb.backends.libraries import summarise
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.comparison.fitting import Key, Outcome, representative
from gpuimb.comparison.scoring import COUNTS, RATES, FoldScorer
from gpuimb.evaluation import Bootstrap, Replicates
from gpuimb.evaluation.findings import SPLITS, fit_name
from gpuimb.evaluation.measures import LOWER
from gpuimb.models.concurrency import single_threaded
from gpuimb.models.splits import OuterFold

ALPHA = 0.05


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Results:
    """Each fit's outcome in each fold."""

    def __init__(
        self,
        folds: Sequence[OuterFold],
        scorer: FoldScorer,
        outcomes: dict[Key, list[Outcome]],
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.folds = folds
        self.scorer = scorer
        """The first fold's."""
        self.ranking = scorer.ranking
        self.outcomes = outcomes
        self.errors = {key: next((summarise(o.error) for o in runs if o.error), "") for key, runs in outcomes.items()}
        self.fitted = [key for key, runs in outcomes.items() if not any(outcome.error for outcome in runs)]
        self.is_single = len(folds) == 1
        self._replicates = self._resample(seed, n_jobs) if self.is_single and self.fitted else {}

    def figure(self, key: Key, name: str) -> np.ndarray:
        """Its value in each fold."""
        return np.array([outcome.figures[name] for outcome in self.outcomes[key]])

    def _resample(self, seed: int, n_jobs: int | None) -> dict[Key, Replicates]:
        """Each fit's measure in the same resamples of the test rows, or of their groups."""
        scorer, test, name = self.scorer, self.scorer.test, self.ranking.measure
        weights, groups, costs = scorer.weights_of(test), scorer.groups_of(test), scorer.goal.costs_of(test)
        bootstrap = Bootstrap(
            scorer.truth[test], True, weights, groups=groups, random_state=seed, device="cpu", warn=False
        )
        # Fits that share their probabilities share their resamples.
        distinct = {id(self.outcomes[key][0].probabilities): self.outcomes[key][0] for key in self.fitted}
        found = {}

        def measure(identity: int) -> None:
            scores = np.asarray(distinct[identity].probabilities)[test]
            flagged = scores >= distinct[identity].figures["threshold"]
            if name == "average_precision":
                found[identity] = bootstrap.average_precision(scores)
            elif name == "cost" and costs is not None:
                found[identity] = bootstrap.cost(flagged, costs)
            else:
                found[identity] = bootstrap.measure(flagged, name, scorer.goal.prevalence)

        with single_threaded():
            run_tasks(measure, list(distinct), thread_count(n_jobs))
        return {key: found[id(self.outcomes[key][0].probabilities)] for key in self.fitted}

    def over_folds(self, values: np.ndarray) -> Estimate:
        """The mean of a figure's values in the folds where it has one, with Nadeau and Bengio's corrected t."""
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return Estimate(_mean(values), np.nan, np.nan)
        # Folds share training rows, so their spread alone would promise too much.
        overlap = len(self.scorer.test) / np.mean([len(split.train) for split in self.folds[0].splits])
        margin = stdtrit(len(values) - 1, 1 - ALPHA / 2) * values.std(ddof=1) * np.sqrt(1 / len(values) + overlap)
        return Estimate(values.mean(), values.mean() - margin, values.mean() + margin)

    def gain(self, key: Key, over: Key) -> Estimate:
        """How much better one fit is than another on test rows. Above 0 is better, for costs too."""
        first, second = (over, key) if self.ranking.direction == LOWER else (key, over)
        if not self.is_single:
            return self.over_folds(self.figure(first, self.ranking.measure) - self.figure(second, self.ranking.measure))
        difference = self._replicates[first].minus(self._replicates[second], ALPHA)
        return Estimate(difference.estimate, difference.low, difference.high)

    def validation_error(self, key: Key) -> float:
        """The standard error of the figure that a fit is ranked by, from its spread on test rows."""
        if not self.is_single:
            values = self.figure(key, f"validation_{self.ranking.measure}")
            return float(values.std(ddof=1) / np.sqrt(len(values)))
        size = np.sqrt(len(self.scorer.held) / len(self.scorer.test))
        is_total = self.ranking.measure in ("cost", "errors")
        return float(self._replicates[key].draws.std()) * (size if is_total else 1 / size)

    def _pooled(self, key: Key, points: list[dict[str, Any]]) -> dict[str, Any]:
        """Means over the folds. Each fold's model has a cutoff on its own scale: that of the one kept is given."""
        means = {name: _mean(np.array([point[name] for point in points])) for name in points[0] if name != "device"}
        return _names(key) | means | {"threshold": points[representative(self.outcomes[key])]["threshold"]}

    def _row(self, key: Key) -> dict[str, Any]:
        if key not in self.fitted:
            return _names(key) | {"device": "", "error": self.errors[key]}
        runs = self.outcomes[key]
        row = self._pooled(key, [outcome.figures for outcome in runs])
        if key[1] != "none" and (key[0], "none") in self.fitted:
            row |= dict(zip(("gain", "gain_low", "gain_high"), self.gain(key, (key[0], "none")), strict=True))
        row |= {f"{name}_std": self.figure(key, name).std(ddof=1) for name in self._spread}
        return row | {"device": runs[0].figures["device"], "error": ""}

    @property
    def _spread(self) -> list[str]:
        return [] if self.is_single else ["average_precision", "roc_auc", *self.scorer.ranked_figures[1:]]

    def summary(self) -> pd.DataFrame:
        ranked = self.scorer.ranked_figures
        columns = [
            "fit",
            "model",
            "technique",
            "average_precision",
            "roc_auc",
            *(name for name in ranked if name not in RATES),
        ]
        columns += ["threshold", *RATES, *COUNTS, "brier", *(f"validation_{name}" for name in ranked)]
        columns += ["gain", "gain_low", "gain_high", *(f"{name}_std" for name in self._spread)]
        columns += ["train_rows", "device", "error"]
        table = pd.DataFrame(map(self._row, self.outcomes), columns=list(dict.fromkeys(columns)))
        # Test rows play no part. A tie goes to the fit that resamples nothing, and then to the one listed first.
        merit = self.ranking.direction * table[f"validation_{self.ranking.measure}"]
        failed = [key not in self.fitted for key in self.outcomes]
        order = np.lexsort([table["technique"] != "none", -table["validation_average_precision"], -merit, failed])
        table = self._with_whole_counts(table.iloc[order].reset_index(drop=True))
        table.insert(0, "rank", pd.Series(range(1, len(self.fitted) + 1), dtype="Int64"))
        return table

    def _with_whole_counts(self, table: pd.DataFrame) -> pd.DataFrame:
        if not self.is_single or len(self.fitted) < len(self.outcomes):
            return table
        counts = ("train_rows", *COUNTS) if self.scorer.weights is None else ("train_rows",)
        return table.astype({name: np.int64 for name in counts if name in table})

    def thresholds(self, order: Sequence[Key]) -> pd.DataFrame:
        rows = [
            _names(key) | {"criterion": name} | self._pooled(key, [run.cutoffs[name] for run in self.outcomes[key]])
            for key in order
            if key in self.fitted
            for name in self.outcomes[key][0].cutoffs
        ]
        return self._with_whole_counts(pd.DataFrame(rows))

    def predictions(self) -> pd.DataFrame:
        shown = [np.arange(len(fold.roles)) if self.is_single else fold.test for fold in self.folds]
        rows = np.concatenate(shown)
        roles = np.concatenate([fold.roles[own] for fold, own in zip(self.folds, shown, strict=True)])
        columns = {
            "fold": np.repeat(np.arange(len(shown)), [len(own) for own in shown]),
            "row": rows,
            "split": pd.Categorical.from_codes(roles, SPLITS),
            "truth": self.scorer.truth[rows],
        }
        if self.scorer.weights is not None:
            columns["weight"] = self.scorer.weights[rows]
        if self.scorer.groups is not None:
            columns["group"] = self.scorer.groups[rows]
        for key, runs in self.outcomes.items():
            found = (
                np.concatenate([o.probabilities for o in runs]) if key in self.fitted else np.full(len(rows), np.nan)
            )
            columns[fit_name(*key)] = found
        return pd.DataFrame(columns, copy=False)

    def class_counts(self) -> pd.DataFrame:
        truth = self.scorer.truth
        rows = [
            (i, name, int((truth & (fold.roles == role)).sum()), int((~truth & (fold.roles == role)).sum()))
            for i, fold in enumerate(self.folds)
            for role, name in enumerate(SPLITS)
        ]
        return pd.DataFrame(rows, columns=["fold", "split", "positives", "negatives"])


def _mean(values: np.ndarray) -> float:
    """Of the folds in which a figure is defined: one that flags nobody has no precision."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _names(key: Key) -> dict[str, Any]:
    return {"fit": fit_name(*key), "model": key[0], "technique": key[1]}
