"""What a comparison shows, in plain words."""

import numpy as np
import pandas as pd

from gpuimb.comparison.summary import ALPHA, Gain, Results
from gpuimb.evaluation import sweep

_FEW_TEST_POSITIVES = 30


def verdict(results: Results, summary: pd.DataFrame) -> tuple[str, ...]:
    """A headline, then what it rests on."""
    ranked = summary[summary["error"] == ""]
    best, rest = ranked.iloc[0], ranked.iloc[1:]
    plain = best["technique"] == "none"
    # The question is whether a technique is worth having, so the rival is the best from the other camp.
    camp = rest[(rest["technique"] == "none") != plain]
    rivals = camp if len(camp) else rest
    if not len(rivals):
        headline, lead = f"{best['fit']} is the only fit.", []
    else:
        rival = rivals.iloc[0]
        gain = results.gain((best["model"], best["technique"]), (rival["model"], rival["technique"]))
        role = "the runner-up"
        if len(camp):
            role = "the best fit with resampling or weighting" if plain else "the best fit with no resampling"
        lead = [f"Against {rival['fit']} ({role}), it {_describe(gain, results.ranked_by)}."]
        if gain.gain_low > 0:
            headline = f"{best['fit']} is the winner."
        elif gain.gain_high < 0:
            headline = f"There is no clear winner: {best['fit']} ranks first, but the test rows favour {rival['fit']}."
        else:
            headline = f"There is no clear winner: {best['fit']} ranks first, but {rival['fit']} may be as good."
    if _like_chance(results, best):
        headline = f"There is no clear winner: even {best['fit']}, which ranks first, may be no better than chance."
    return (headline, _performance(results, best), *lead, *_techniques(ranked), _basis(results))


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"


def _describe(gain: Gain, measure: str) -> str:
    show = _amount if measure == "cost" else "{:.3f}".format
    words = ("saves", "costs an extra") if measure == "cost" else ("gains", "loses")
    size, low, high = gain if gain.gain >= 0 else (-gain.gain, -gain.gain_high, -gain.gain_low)
    unit = "" if measure == "cost" else " in average precision"
    return f"{words[int(gain.gain < 0)]} {show(size)}{unit} ({1 - ALPHA:.0%} interval {show(low)} to {show(high)})"


def _like_chance(results: Results, best: pd.Series) -> bool:
    runs, truth = results.outcomes[best["model"], best["technique"]], results.scorer.truth
    if len(runs) > 1:
        return bool(best["roc_auc"] - best["roc_auc_std"] <= 0.5)
    test = results.scorer.test
    return bool(
        sweep(truth[test], np.asarray(runs[0].probabilities)[test], True, warn=False).roc_auc_interval(ALPHA).low <= 0.5
    )


def _performance(results: Results, best: pd.Series) -> str:
    positives, rows = best["tp"] + best["fn"], best[["tp", "fp", "fn", "tn"]].sum()
    text = (
        f"{'On average over the folds' if len(results.folds) > 1 else 'On test rows'}, {best['fit']} has an average "
        f"precision of {best['average_precision']:.3f} (guessing gives {positives / rows:.3f}) and a ROC AUC of "
        f"{best['roc_auc']:.3f}. "
    )
    cost = f", at a total cost of {_amount(best['cost'])}" if results.ranked_by == "cost" else ""
    if not best["tp"] + best["fp"]:
        return f"{text}At its cutoff it flags no row{cost}."
    cutoff = f"its cutoff of {best['threshold']:.3g}" if np.isfinite(best["threshold"]) else "its cutoffs"
    return (
        f"{text}At {cutoff} it catches {_amount(best['tp'])} of {_amount(positives)} positives with "
        f"{_amount(best['fp'])} false alarm{'s' * int(best['fp'] != 1)}{cost}."
    )


def _techniques(ranked: pd.DataFrame) -> list[str]:
    paired = ranked[ranked["gain"].notna()]
    if paired.empty:
        return []
    helped, hurt = int((paired["gain_low"] > 0).sum()), int((paired["gain_high"] < 0).sum())
    return [
        f"Set beside the same model with no resampling, a technique clearly helped in {helped} of {len(paired)} fits, "
        f"clearly hurt in {hurt}, and made no clear difference in {len(paired) - helped - hurt}."
    ]


def _basis(results: Results) -> str:
    scorer, count = results.scorer, len(results.folds)
    chosen, tested = int(scorer.truth[scorer.held].sum()), int(scorer.truth[scorer.test].sum())
    where = (
        "out of fold, on the train and validation rows" if len(results.folds[0].splits) > 1 else "on validation rows"
    )
    text = f"Ranks, calibration and cutoffs were chosen {where} ({chosen:,} positives). "
    if count > 1:
        return f"{text}The figures are means over {count} folds, each with about {tested:,} positives in its test rows."
    caution = " That is few, so expect other figures on new data." * (tested < _FEW_TEST_POSITIVES)
    return f"{text}The figures rest on {tested:,} positives in {len(scorer.test):,} test rows.{caution}"
