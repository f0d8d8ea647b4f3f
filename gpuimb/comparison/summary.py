"""From the outcomes of the fits to the tables of a comparison."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gpuimb.backends.libraries import summarise
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.comparison.fitting import Key, Outcome
from gpuimb.comparison.scoring import AT_CUTOFF, FoldScorer
from gpuimb.evaluation import Bootstrap, Replicates
from gpuimb.evaluation.findings import SPLITS, fit_name
from gpuimb.models.concurrency import single_threaded
from gpuimb.models.splits import OuterFold

ALPHA = 0.05
_COUNTS = ("tp", "fp", "fn", "tn", "train_rows")


class Gain(NamedTuple):
    """How much better one fit is than another on test rows. Above 0 is better, for costs too."""

    gain: float
    gain_low: float
    gain_high: float


class Results:
    """Each fit's outcome in each fold."""

    def __init__(
        self,
        folds: Sequence[OuterFold],
        scorers: Sequence[FoldScorer],
        outcomes: dict[Key, list[Outcome]],
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.folds, self.scorer, self.outcomes = folds, scorers[0], outcomes
        self.errors = {key: next((summarise(o.error) for o in runs if o.error), "") for key, runs in outcomes.items()}
        self.fitted = [key for key, error in self.errors.items() if not error]
        self.ranked_by = "average_precision" if self.scorer.goal.costs is None else "cost"
        self._single = len(folds) == 1
        # Fits that share an outcome share its resamples.
        distinct = {id(outcomes[key][0]): outcomes[key][0] for key in self.fitted if self._single}
        self._resampled = self._resample(list(distinct.values()), seed, n_jobs) if distinct else {}

    def _figure(self, key: Key, name: str) -> np.ndarray:
        return np.array([outcome.figures[name] for outcome in self.outcomes[key]])

    def _resample(self, outcomes: list[Outcome], seed: int, n_jobs: int | None) -> dict[int, Replicates]:
        """Each outcome's measure in the same resamples of the test rows."""
        test, found = self.scorer.test, {}
        costs = self.scorer.goal.costs and self.scorer.goal.costs.take(test)
        bootstrap = Bootstrap(self.scorer.truth[test], True, random_state=seed, device="cpu", warn=False)

        def measure(outcome: Outcome) -> None:
            scores = np.asarray(outcome.probabilities)[test]
            flagged = scores >= outcome.figures["threshold"]
            found[id(outcome)] = bootstrap.cost(flagged, costs) if costs else bootstrap.average_precision(scores)

        with single_threaded():
            run_tasks(measure, outcomes, thread_count(n_jobs))
        return found

    def gain(self, key: Key, over: Key) -> Gain:
        """By a paired bootstrap of the test rows, or over several folds by Nadeau and Bengio's corrected t."""
        first, second = (over, key) if self.ranked_by == "cost" else (key, over)
        if self._single:
            ours, theirs = (self._resampled[id(self.outcomes[side][0])] for side in (first, second))
            difference = ours.minus(theirs, ALPHA)
            return Gain(difference.estimate, difference.low, difference.high)
        gains = self._figure(first, self.ranked_by) - self._figure(second, self.ranked_by)
        # Folds share training rows, so their spread alone would promise too much.
        overlap = len(self.scorer.test) / np.mean([len(split.train) for split in self.folds[0].splits])
        margin = stdtrit(len(gains) - 1, 1 - ALPHA / 2) * gains.std(ddof=1) * np.sqrt(1 / len(gains) + overlap)
        return Gain(gains.mean(), gains.mean() - margin, gains.mean() + margin)

    def _row(self, key: Key) -> dict[str, Any]:
        row: dict[str, Any] = _names(key) | {"device": "", "error": self.errors[key]}
        if self.errors[key]:
            return row
        figures = self.outcomes[key][0].figures
        row |= {name: self._figure(key, name).mean() for name in figures if name != "device"}
        if key[1] != "none" and (key[0], "none") in self.fitted:
            row |= self.gain(key, (key[0], "none"))._asdict()
        if not self._single:
            spread = [name for name in ("average_precision", "roc_auc", "cost") if name in figures]
            row |= {f"{name}_std": self._figure(key, name).std(ddof=1) for name in spread}
        return row | {"device": figures["device"]}

    def summary(self) -> pd.DataFrame:
        priced = ["cost"] * (self.ranked_by == "cost")
        columns = ["fit", "model", "technique", "average_precision", "roc_auc", *priced, "threshold", *AT_CUTOFF]
        columns += ["brier", *(f"validation_{name}" for name in ("average_precision", *priced)), *Gain._fields]
        columns += [] if self._single else [f"{name}_std" for name in ("average_precision", "roc_auc", *priced)]
        table = pd.DataFrame(map(self._row, self.outcomes), columns=[*columns, "train_rows", "device", "error"])
        # Test rows play no part. A tie goes to the fit that resamples nothing, and then to the one listed first.
        keys = [table["technique"] != "none", -table["validation_average_precision"]]
        table = table.iloc[np.lexsort([*keys, *(table[f"validation_{name}"] for name in priced)])]
        table = self._with_counts(table.reset_index(drop=True))
        table.insert(0, "rank", pd.Series(range(1, len(self.fitted) + 1), dtype="Int64"))
        return table

    def _with_counts(self, table: pd.DataFrame) -> pd.DataFrame:
        whole = self._single and len(self.fitted) == len(self.outcomes)
        return table.astype({name: np.int64 for name in _COUNTS if whole and name in table})

    def thresholds(self, order: Sequence[Key]) -> pd.DataFrame:
        rows = [
            _names(key)
            | {"criterion": criterion}
            | {name: np.mean([outcome.cutoffs[criterion][name] for outcome in self.outcomes[key]]) for name in point}
            for key in order
            if not self.errors[key]
            for criterion, point in self.outcomes[key][0].cutoffs.items()
        ]
        return self._with_counts(pd.DataFrame(rows))

    def predictions(self) -> pd.DataFrame:
        shown = [np.arange(len(fold.roles)) if self._single else fold.test for fold in self.folds]
        rows = np.concatenate(shown)
        split = np.concatenate([fold.roles[own] for fold, own in zip(self.folds, shown, strict=True)])
        columns = {
            "fold": np.repeat(np.arange(len(shown)), [len(own) for own in shown]),
            "row": rows,
            "split": pd.Categorical.from_codes(split, SPLITS),
            "truth": self.scorer.truth[rows],
        }
        for key, runs in self.outcomes.items():
            found = np.full(len(rows), np.nan) if self.errors[key] else np.concatenate([o.probabilities for o in runs])
            columns[fit_name(*key)] = found
        return pd.DataFrame(columns, copy=False)

    def class_counts(self) -> pd.DataFrame:
        truth = self.scorer.truth
        rows = [
            (i, name, int((truth & (fold.roles == code)).sum()), int((~truth & (fold.roles == code)).sum()))
            for i, fold in enumerate(self.folds)
            for code, name in enumerate(SPLITS)
        ]
        return pd.DataFrame(rows, columns=["fold", "split", "positives", "negatives"])


def _names(key: Key) -> dict[str, Any]:
    return {"fit": fit_name(*key), "model": key[0], "technique": key[1]}
