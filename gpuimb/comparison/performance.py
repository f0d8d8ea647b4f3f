"""The verdict's sentences on how the first-ranked fit does, and on what the figures rest."""

from typing import Any

import numpy as np
import pandas as pd

from gpuimb.comparison.binary import BinaryScorer
from gpuimb.comparison.fitting import Key
from gpuimb.comparison.scoring import ALPHA
from gpuimb.comparison.summary import Estimate, Results

LEVEL = f"{1 - ALPHA:.0%} interval"
_FEW_POSITIVES = 30


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"


def performance(results: Results, key: Key, best: pd.Series) -> list[str]:
    """`best` is the fit's row of the summary."""
    scorer = results.scorer
    assert isinstance(scorer, BinaryScorer)
    return [_two_classes(results, best), *_floors(results, scorer, key)]


def _areas(results: Results, best: pd.Series, macro: str, guess: float) -> str:
    return (
        f"{'On test rows' if results.is_single else 'On average over the folds'}, {best['fit']} has {macro} average "
        f"precision of {best['average_precision']:.3f} (guessing gives {guess:.3f}) and a ROC AUC of "
        f"{best['roc_auc']:.3f}."
    )


def _two_classes(results: Results, best: pd.Series) -> str:
    positives = best["tp"] + best["fn"]
    parts = [_areas(results, best, "an", positives / best[["tp", "fp", "fn", "tn"]].sum())]
    if results.ranking.recall is not None:
        parts.append(f"Its {results.ranking.title} is {best['precision_at_recall']:.1%}.")
    cost = f", at a total cost of {amount(best['cost'])}" if "cost" in best else ""
    if not best["tp"] + best["fp"]:
        return " ".join([*parts, f"At its cutoff it flags no row{cost}."])
    has_one_cutoff = results.is_single or results.scorer.is_plain
    cutoff = f"its cutoff of {best['threshold']:.3g}" if has_one_cutoff else "each fold's own cutoff"
    alarms = "1 false alarm" if best["fp"] == 1 else f"{amount(best['fp'])} false alarms"
    parts.append(f"At {cutoff} it catches {amount(best['tp'])} of {amount(positives)} positives with {alarms}{cost}.")
    if results.scorer.weights is not None:
        parts.append("Each row counts by its weight.")
    if (prevalence := results.scorer.prevalence) is not None:
        parts.append(
            "Those counts and areas are the sample's. Costs and rates are at the prevalence in use, "
            f"{100 * prevalence:.3g}%, where its precision is {best['precision']:.1%}."
        )
    return " ".join(parts)


def _floors(results: Results, scorer: BinaryScorer, key: Key) -> list[str]:
    """How each floor, which was met on validation rows, fared on test rows."""
    figures = results.outcomes[key][0].figures
    sentences = []
    for limit, floor in scorer.goal.limits.items():
        measure = limit.removeprefix("min_")
        if results.is_single:
            test = scorer.sweep(scorer.test, results.on_test(key).probabilities)
            where: dict[str, Any] = {"prevalence": scorer.prevalence, "groups": scorer.groups_of(scorer.test)}
            found = Estimate(figures[measure], *test.interval(measure, figures["threshold"], ALPHA, **where))
        else:
            found = results.over_folds(results.figure(key, measure))
        asked = f"The floor of {100 * floor:.3g}% on {measure}"
        if np.isnan(found.value):
            sentences.append(f"{asked} was missed on test rows, as none was flagged.")
            continue
        fared = "was met" if found.value >= floor - 1e-12 else "was missed"
        interval = "" if np.isnan(found.low) else f" ({LEVEL} {max(found.low, 0):.1%} to {min(found.high, 1):.1%})"
        sentences.append(f"{asked} {fared} on test rows, where it is {found.value:.1%}{interval}.")
    return sentences


def basis(results: Results) -> str:
    scorer = results.scorer
    noun = "positives"
    chosen = int(scorer.truth[scorer.held].sum())
    tested = int(scorer.truth[scorer.test].sum())
    if scorer.is_plain:
        parts = [
            "Each fit is one uncalibrated model, and no rows were held out to choose on. Ranks come from the test "
            "rows, which flatters the first fit."
        ]
    else:
        is_pooled = len(results.folds[0].splits) > 1
        where = "out of fold, on the train and validation rows" if is_pooled else "on validation rows"
        parts = [f"Ranks, calibration and cutoffs were chosen {where} ({chosen:,} {noun})."]
        if chosen < _FEW_POSITIVES:
            parts.append("So few validation positives leave the ranks and cutoffs partly to chance.")
    if results.is_single:
        parts.append(f"The figures rest on {tested:,} {noun} in {len(scorer.test):,} test rows.")
    else:
        parts.append(f"The figures are means over {len(results.folds)} folds, each with about {tested:,} test {noun}.")
    if tested * len(results.folds) < _FEW_POSITIVES:
        parts.append("That is few, so expect other figures on new data.")
    return " ".join(parts)
