"""What a comparison shows, in plain words, and which fit to use."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuimb.comparison.contenders import Contenders
from gpuimb.comparison.fitting import Key
from gpuimb.comparison.summary import ALPHA, Estimate, Results
from gpuimb.evaluation.findings import fit_name, measure_title

_FEW_POSITIVES = 30
_LEVEL = f"{1 - ALPHA:.0%} interval"


class Verdict(NamedTuple):
    sentences: tuple[str, ...]
    """A headline, then what it rests on."""
    recommended: Key


def verdict(results: Results, summary: pd.DataFrame, contenders: Contenders) -> Verdict:
    ranked = summary[summary["rank"].notna()]
    keys = list(zip(ranked["model"], ranked["technique"], strict=True))
    first, best = keys[0], ranked.iloc[0]
    gains = {key: results.gain(first, key) for key in keys[1:]}
    rivals = _rivals(keys)
    leads = [f"Against {fit_name(*key)} ({role}), it {_describe(gains[key], results)}." for key, role in rivals.items()]
    unbeaten = sorted((key for key in rivals if not gains[key].low > 0), key=lambda key: gains[key].high >= 0)

    recommended, settled = first, []
    if not rivals:
        headline = f"{best['fit']} is the only fit."
    elif not unbeaten:
        headline = f"{best['fit']} is the winner."
    else:
        rival = fit_name(*unbeaten[0])
        doubt = f"the test rows favour {rival}" if gains[unbeaten[0]].high < 0 else f"{rival} may be as good"
        headline = f"There is no clear winner: {best['fit']} ranks first, but {doubt}."
        recommended = min(
            [first, *_tied(results, ranked, gains, contenders.models[first[0]].is_blend)], key=contenders.complexity
        )
        settled = [_settled(first, gains, recommended)]
    if _like_chance(results, first):
        headline = f"There is no clear winner: even {best['fit']}, which ranks first, may be no better than chance."
    details = [_performance(results, best), *_floors(results, first), *leads, *settled, *_techniques(ranked)]
    return Verdict((headline, *details, _basis(results)), recommended)


def _rivals(keys: list[Key]) -> dict[Key, str]:
    """The fits that a winner must beat: the runner-up, and the best that makes the other choice about resampling."""
    rivals = dict.fromkeys(keys[1:2], "the runner-up")
    resamples = keys[0][1] != "none"
    for key in keys[1:]:
        if (key[1] != "none") != resamples:
            rivals[key] = (
                "the best fit with no resampling" if resamples else "the best fit with resampling or weighting"
            )
            break
    return rivals


def _tied(results: Results, ranked: pd.DataFrame, gains: dict[Key, Estimate], is_blend: bool) -> list[Key]:
    """The fits that the first does not clearly beat.

    With few positives that is nearly all of them, so another model must also be within one standard error of it, on
    validation rows and on test rows. That keeps a poor one from being chosen. A blend holds the simpler models
    already, and is seldom first by luck, so it gives way only to one that does no worse on test rows.
    """
    first = ranked["model"].iloc[0], ranked["technique"].iloc[0]
    figures = ranked[f"validation_{results.ranking.measure}"].to_numpy()
    is_close = abs(figures[1:] - figures[0]) <= results.validation_error(first)
    standard_errors = 0 if is_blend else 1
    return [
        key
        for (key, gain), close in zip(gains.items(), is_close, strict=True)
        if not gain.low > 0
        and (key[0] == first[0] or (close and gain.value <= standard_errors * (gain.value - gain.low) / 2))
    ]


def _settled(first: Key, gains: dict[Key, Estimate], recommended: Key) -> str:
    beaten = [key for key, gain in gains.items() if gain.low > 0]
    standing = {model for model, _ in (first, *(key for key in gains if key not in beaten))}
    out = list(dict.fromkeys(model for model, _ in beaten if model not in standing))
    text = (
        f"It clearly beats {len(beaten)} of the {len(gains)} other fits" if beaten else "It clearly beats no other fit"
    )
    if out:
        text += f", among them every fit of {', '.join(out)}"
    if recommended == first:
        return f"{text}. No simpler fit comes close enough to take its place, so {fit_name(*first)} is recommended."
    return f"{text}. Of those that are level with it, the simplest is {fit_name(*recommended)}, which is recommended."


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"


def _describe(gain: Estimate, results: Results) -> str:
    measure = results.ranking.measure
    show = _amount if measure in ("cost", "errors") else "{:.3f}".format
    better, worse = ("saves", "costs an extra") if measure == "cost" else ("gains", "loses")
    size, low, high = gain if gain.value >= 0 else (-gain.value, -gain.high, -gain.low)
    unit = "" if measure == "cost" else f" in {measure_title(measure)}"
    interval = "" if np.isnan(low) else f" ({_LEVEL} {show(low)} to {show(high)})"
    return f"{better if gain.value >= 0 else worse} {show(size)}{unit}{interval}"


def _like_chance(results: Results, key: Key) -> bool:
    scorer = results.scorer
    if not results.is_single:
        return bool(results.over_folds(results.figure(key, "roc_auc")).low <= 0.5)
    test = scorer.sweep(scorer.test, np.asarray(results.outcomes[key][0].probabilities))
    return bool(test.roc_auc_interval(ALPHA, groups=scorer.groups_of(scorer.test)).low <= 0.5)


def _performance(results: Results, best: pd.Series) -> str:
    positives, rows = best["tp"] + best["fn"], best[["tp", "fp", "fn", "tn"]].sum()
    text = (
        f"{'On test rows' if results.is_single else 'On average over the folds'}, {best['fit']} has an average "
        f"precision of {best['average_precision']:.3f} (guessing gives {positives / rows:.3f}) and a ROC AUC of "
        f"{best['roc_auc']:.3f}. "
    )
    cost = f", at a total cost of {_amount(best['cost'])}" if "cost" in best else ""
    if not best["tp"] + best["fp"]:
        return f"{text}At its cutoff it flags no row{cost}."
    cutoff = f"its cutoff of {best['threshold']:.3g}" if results.is_single else "each fold's own cutoff"
    alarms = "1 false alarm" if best["fp"] == 1 else f"{_amount(best['fp'])} false alarms"
    text += f"At {cutoff} it catches {_amount(best['tp'])} of {_amount(positives)} positives with {alarms}{cost}."
    if results.scorer.weights is not None:
        text += " Each row counts by its weight."
    if (prevalence := results.scorer.goal.prevalence) is not None:
        text += (
            " Those counts and areas are the sample's. Costs and rates are at the prevalence in use, "
            f"{100 * prevalence:.3g}%, where its precision is {best['precision']:.1%}."
        )
    return text


def _floors(results: Results, key: Key) -> list[str]:
    """How each floor, which was met on validation rows, fared on test rows."""
    scorer, outcome, sentences = results.scorer, results.outcomes[key][0], []
    for limit, floor in scorer.goal.limits.items():
        measure = limit.removeprefix("min_")
        if results.is_single:
            test = scorer.sweep(scorer.test, np.asarray(outcome.probabilities))
            where: dict[str, Any] = {"prevalence": scorer.goal.prevalence, "groups": scorer.groups_of(scorer.test)}
            found = Estimate(
                outcome.figures[measure], *test.interval(measure, outcome.figures["threshold"], ALPHA, **where)
            )
        else:
            found = results.over_folds(results.figure(key, measure))
        asked = f"The floor of {100 * floor:.3g}% on {measure}"
        if np.isnan(found.value):
            sentences.append(f"{asked} was missed on test rows, as none was flagged.")
            continue
        fared = "was met" if found.value >= floor - 1e-12 else "was missed"
        interval = "" if np.isnan(found.low) else f" ({_LEVEL} {max(found.low, 0):.1%} to {min(found.high, 1):.1%})"
        sentences.append(f"{asked} {fared} on test rows, where it is {found.value:.1%}{interval}.")
    return sentences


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
    scorer = results.scorer
    chosen, tested = int(scorer.truth[scorer.held].sum()), int(scorer.truth[scorer.test].sum())
    pooled = len(results.folds[0].splits) > 1
    where = "out of fold, on the train and validation rows" if pooled else "on validation rows"
    parts = [f"Ranks, calibration and cutoffs were chosen {where} ({chosen:,} positives)."]
    if chosen < _FEW_POSITIVES:
        parts.append("So few validation positives leave the ranks and cutoffs partly to chance.")
    if not results.is_single:
        parts.append(
            f"The figures are means over {len(results.folds)} folds, each with about {tested:,} test positives."
        )
    else:
        parts.append(f"The figures rest on {tested:,} positives in {len(scorer.test):,} test rows.")
    if tested * len(results.folds) < _FEW_POSITIVES:
        parts.append("That is few, so expect other figures on new data.")
    return " ".join(parts)
