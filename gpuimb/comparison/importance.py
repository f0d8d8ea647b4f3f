"""Which columns the recommended fit depends on, from its test rows."""

from dataclasses import replace

import numpy as np

from gpuimb.backends import to_host
from gpuimb.backends.threads import thread_limit
from gpuimb.comparison.fitting import representative
from gpuimb.comparison.summary import Results
from gpuimb.evaluation.findings import Findings, fit_name
from gpuimb.models.concurrency import recorded_warnings, single_threaded
from gpuimb.models.explanation.importance import HeldOut, permutation_importance
from gpuimb.models.own_estimator import score_columns
from gpuimb.models.rows import LabelledRows

MAX_PREDICTORS = 250
"""The work grows as their square."""
_ROWS = (2_000, 20_000)
"""The fewest and the most rows that may be scored for each predictor."""


def with_importance(
    findings: Findings, data: LabelledRows, results: Results, seed: int, n_jobs: int | None
) -> Findings:
    """Of several folds, it is that of the one whose model was kept."""
    outcomes = next(own for key, own in results.outcomes.items() if fit_name(*key) == findings.recommended)
    fold = representative(outcomes)
    ensemble = outcomes[fold].ensemble
    if ensemble is None or ensemble.schema is None or len(ensemble.schema.measured) > MAX_PREDICTORS:
        return findings
    test = data.take(results.folds[fold].test)
    codes = score_columns(test.labels)[to_host(test.labels.codes)]
    weights = None if test.weights is None else to_host(test.weights)
    if np.count_nonzero(np.bincount(codes, weights)) < 2:
        return findings
    # In all, about as many rows are scored as the fits have scored already.
    max_rows = int(np.clip(len(results.fitted) * len(data) // len(ensemble.schema.measured), *_ROWS))
    held = HeldOut(test.rows, codes, weights, test.groups)
    try:
        with thread_limit(n_jobs), single_threaded(), recorded_warnings():
            table = permutation_importance(ensemble, held, max_rows=max_rows, seed=seed)
    except Exception as error:  # A user's pipeline may refuse shuffled rows. The comparison still stands.
        note = f"Column importance could not be measured, as {findings.recommended} failed on shuffled rows: {error}"
        return replace(findings, notes=(*findings.notes, note))
    return replace(findings, importance=table.astype({"column": str}))
