"""Scores and findings of any size, with no model fitted."""

import numpy as np
import pandas as pd

import gpuimb as gi
from gpuimb.evaluation.findings import SPLITS, Findings, fit_name


def scored_rows(n_rows, prevalence=0.05, separation=2.0, seed=0, truth=None):
    """Labels, and calibrated probabilities for them."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n_rows) < prevalence if truth is None else truth
    evidence = separation * (rng.normal(size=n_rows) + separation * (truth - 0.5))
    return truth, 1 / (1 + np.exp(-evidence) * (1 - prevalence) / prevalence)


def findings(models=("a", "b", "c"), techniques=("none", "smote", "tomek", "under"), n_rows=1500, failed=(), **changes):
    truth, _ = scored_rows(n_rows)
    split = np.array(SPLITS)[np.maximum(np.arange(n_rows) % 5 - 2, 0)]
    columns, rows = {"fold": 0, "row": np.arange(n_rows), "split": split, "truth": truth}, []
    for seed, pair in enumerate([(model, technique) for model in models for technique in techniques], 1):
        fit = fit_name(*pair)
        rows.append({"fit": fit, "model": pair[0], "technique": pair[1], "error": "It broke." * (pair in failed)})
        if pair in failed:
            columns[fit] = np.nan
            continue
        columns[fit] = scored_rows(n_rows, separation=1.5 + seed % 7 / 5, seed=seed, truth=truth)[1]
        validation, test = (gi.sweep(truth[split == name], columns[fit][split == name]) for name in SPLITS[1:])
        rows[-1] |= test.at(validation.best("f1").threshold).to_dict()
        rows[-1] |= {"average_precision": test.average_precision, "roc_auc": test.roc_auc}
        rows[-1] |= {"validation_average_precision": validation.average_precision}
    measures = "threshold recall precision mcc tp fp fn tn average_precision roc_auc validation_average_precision"
    summary = pd.DataFrame(rows, columns=["fit", "model", "technique", "error", *measures.split()])
    summary = summary.sort_values("validation_average_precision", ascending=False, ignore_index=True)
    baselines = summary[summary["technique"] == "none"].set_index("model")["average_precision"]
    gain = summary["average_precision"] - summary["model"].map(baselines)
    rank = (summary.index.to_series() + 1).astype("Int64").where(summary["error"] == "")
    summary = summary.assign(rank=rank, gain=gain, gain_low=gain - 0.1, gain_high=gain + 0.1)
    counts = [(0, name, truth[split == name].sum(), (~truth[split == name]).sum()) for name in SPLITS]
    fields = {
        "target": "state",
        "positive": "fraud",
        "negative": "ok",
        "summary": summary,
        "thresholds": pd.DataFrame(),
        "predictions": pd.DataFrame(columns),
        "class_counts": pd.DataFrame(counts, columns=["fold", "split", "positives", "negatives"]),
        "ranked_by": "average_precision",
        "verdict": ("No clear winner.", "The fits are close."),
        "notes": ("Column 'id' was set aside.",),
        "costs": None,
        "settings": {"seed": 7, "device": "cpu", "split": [0.6, 0.2, 0.2]},
    }
    return Findings(**fields | changes)


HOSTILE = """</script><script>alert("1")</script><img src=x onerror='alert(2)'>{{ 7 * 7 }}<<recall>>"""
