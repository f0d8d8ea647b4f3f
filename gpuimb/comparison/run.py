"""`compare`: every model under every technique, on one table."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from gpuimb import __version__
from gpuimb.backends import Device, backend_of, to_host
from gpuimb.backends.threads import thread_count
from gpuimb.classifier import ImbalancedClassifier
from gpuimb.classifier.inputs import encode_whole, read_goal, read_seed
from gpuimb.classifier.models import runs_on_gpu
from gpuimb.classifier.training import Target
from gpuimb.comparison.contenders import read_contenders
from gpuimb.comparison.fitting import Grid, Key, Outcome
from gpuimb.comparison.judging import Judge
from gpuimb.comparison.result import Comparison
from gpuimb.comparison.screening import find_leaks, is_identifier
from gpuimb.comparison.splits import PROPORTIONS, Fold, Splitting
from gpuimb.comparison.summary import Results
from gpuimb.comparison.verdict import verdict
from gpuimb.evaluation import Costs
from gpuimb.evaluation.findings import Findings, fit_name
from gpuimb.progress import progress
from gpuimb.tables import Table, open_table, read_labels
from gpuimb.tables.schema import per_column

_PLUMBING = ("Sending large graph", "`sklearn.utils.parallel")
"""The starts of warnings about how fits are spread over workers, which say nothing of the data."""


def compare(
    table: Any,
    target: Hashable,
    *,
    positive: Any = None,
    drop: Any = (),
    models: Any = None,
    techniques: Any = None,
    sampler_options: Mapping[str, Any] | None = None,
    costs: Costs | None = None,
    objective: str | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    split: Any = PROPORTIONS,
    group: Hashable | None = None,
    time: Hashable | None = None,
    folds: int | None = None,
    repeats: int = 1,
    out_of_fold: bool | None = None,
    column_kinds: Any = None,
    device: Device = "auto",
    n_jobs: int | None = None,
    client: Any = None,
    random_state: Any = 0,
) -> Comparison:
    """Fit each model under each technique for class imbalance, and say which is best.

    Only training rows are resampled. Calibration, cutoffs and the winner are chosen on validation rows, and reported on
    test rows. A fit that fails is a row of the summary with its reason.

    Parameters
    ----------
    table : table
        pandas, Polars, Arrow, cuDF, NumPy or CuPy, with any column types and with gaps. Identifiers are set aside.
    target : column name
    positive : label or list of labels, optional
        By default the rarer of two. With more classes, those named are set against the rest.
    drop : list of column names
    models : list or dict, optional
        Names or estimators; a dict gives them names of your own. The default is "logistic", "naive_bayes",
        "neural_net", "random_forest", "boosted_trees" and "svm". There is also "tree".
    techniques : list or dict, optional
        Names or samplers, imbalanced-learn's too. The default is "none", "weighting", "undersample", "oversample",
        "smote", "tomek" and "smote_tomek". `gpuimb.sampling.SAMPLERS` has every name.
    sampler_options : dict, optional
        Parameters such as `k_neighbors`, for each technique given by name that has them.
    costs : Costs, optional
        Rank by total cost, and not by average precision. A cost may be a column's name, or a value for each row.
    objective : str, optional
        What each cutoff serves: "f1", "mcc", "youden" and so on. By default the least cost, or with no costs "f1".
    min_recall, min_precision : float, optional
        Floors for each cutoff, met on validation rows.
    split : three shares, or a column name
        The shares of train, validation and test, or a column that holds those words.
    group : column name, optional
        Keep the rows of each group in one split.
    time : column name, optional
        Train on the earliest rows, and test on the latest.
    folds : int, optional
        Test on each of this many folds in turn.
    repeats : int
        Split this many times. With folds or repeats, figures are means and have a spread.
    out_of_fold : bool, optional
        Pool the train and validation rows, and choose from three-fold scores on them. By default this is done when
        there are fewer than 100 validation positives, unless those rows were set by a column or by time.
    column_kinds : dict, optional
        As for `gower_distances`. A column named here is never set aside as an identifier.
    device : {"auto", "cpu", "gpu"}
    n_jobs : int, optional
        Fits to run at once. The default is one per core. It does not change the result.
    client : distributed.Client, optional
        Run the fits on a Dask cluster's workers.
    random_state : int, default 0

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(3000, random_state=0)
    >>> c = gi.compare(table, "fraud", models=["logistic", "tree"], techniques=["none", "undersample"])
    >>> len(c.summary), c.notes[0]
    (4, "Set aside as an identifier: 'transaction_id'. To use one, set its column kind.")
    """
    thread_count(n_jobs)
    if not isinstance(costs, Costs | None):
        raise TypeError(f"costs must be Costs(fp=..., fn=...), not {type(costs).__name__}.")
    if isinstance(objective, Costs):
        raise TypeError("Give costs as costs=. The objective is the name of a measure, such as 'f1'.")
    if objective == "cost" and costs is None:
        raise ValueError("The objective 'cost' needs costs=Costs(fp=..., fn=...).")
    for parameter, name in {"target": target, "group": group, "time": time}.items():
        if np.iterable(name) and not isinstance(name, str | tuple):
            raise TypeError(
                f"{parameter} must be the name of one column of the table, not {type(name).__name__}. "
                "Add the values to the table as a column, and give its name."
            )
    if not isinstance(sampler_options, Mapping | None):
        raise TypeError(f"sampler_options must be a dict, such as {{'k_neighbors': 3}}, not {sampler_options!r}.")
    if client is not None and not hasattr(client, "submit"):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}.")
    models, samplers = read_contenders(models, techniques, sampler_options or {}, device=device, n_jobs=n_jobs)
    splitting = Splitting(split, group, time, folds, repeats, out_of_fold)
    seed = read_seed(random_state)

    whole = open_table(table, "table")
    goal = _read_target(whole, target, positive)
    truth, classes = to_host(goal.codes) == 1, goal.classes.tolist()
    limits = {"min_recall": min_recall, "min_precision": min_precision}
    floors = {name: floor for name, floor in limits.items() if floor is not None}
    criterion = objective or ("f1" if costs is None else "cost")
    read_goal(costs if criterion == "cost" and costs is not None else criterion, floors, whole)
    priced = None if costs is None else _on_host(read_goal(costs, {}, whole))
    dropped = list(drop) if np.iterable(drop) and not isinstance(drop, str) else [] if drop is None else [drop]
    X, names, kinds, notes = _predictors(whole, [target, *dropped, *splitting.columns], column_kinds)
    division = splitting.divide(whole, truth, classes, seed)
    notes = find_leaks(encode_whole(X, kinds), names, truth, seed) + notes

    grid = Grid(models, samplers, kinds, runs_on_gpu(device, X), n_jobs, client, every_row=len(division) == 1)
    judges = [Judge(truth, fold.held, fold.test, criterion, floors, priced) for fold in division]
    outcomes, warned = _fit_all(grid, X, goal, division, judges, seed)
    results = Results(division, judges, outcomes, seed, n_jobs)
    if not results.fitted:
        key, error = next(iter(results.errors.items()))
        raise ValueError(f"Every fit failed. The first, {fit_name(*key)}, with {error}")

    summary = results.summary()
    settings = {
        "rows": whole.n_rows,
        "predictors": [str(name) for name in names],
        "split": str(splitting),
        "out of fold": len(division[0].parts) > 1,
        "cutoff": ", ".join([criterion, *(f"{name}={floor:g}" for name, floor in floors.items())]),
        **({} if costs is None else {"costs": repr(costs)}),
        **{name: str(value) for name, value in (sampler_options or {}).items()},
        "seed": seed,
        "device": " and ".join(sorted(set(summary["device"]) - {""})),
        "versions": f"gpuimb {__version__}, scikit-learn {sklearn.__version__}",
    }
    findings = Findings(
        target=str(target),
        positive=str(classes[1]),
        negative=str(classes[0]),
        summary=summary,
        thresholds=results.thresholds(list(zip(summary["model"], summary["technique"], strict=True))),
        predictions=results.predictions(),
        class_counts=results.class_counts(),
        ranked_by=results.ranked_by,
        verdict=verdict(results, summary),
        notes=(*notes, *warned),
        costs=None if priced is None else _typical(priced, truth),
        settings=settings,
    )
    shared: dict[str, Any] = {"pos_label": classes[1], "column_kinds": kinds, "device": device, "random_state": seed}
    shared |= {"objective": costs if criterion == "cost" else criterion, **floors}
    classifiers = {
        fit_name(*key): ImbalancedClassifier(models[key[0]], sampler=samplers[key[1]], **shared)._adopt(
            first.committee, goal.classes, float(first.figures["threshold"])
        )
        for key in results.fitted
        if (first := outcomes[key][0]).committee
    }
    return Comparison(findings, classifiers)


def _read_target(table: Table, target: Hashable, positive: Any) -> Target:
    """Two classes, under the user's labels; where several are merged, under names made of them."""
    name = f"The target {target!r}"
    labels = read_labels(table.column(target), name)
    chosen = list(labels.with_positive(positive, name).positives)
    sides = [[code for code in range(len(labels.classes)) if code not in chosen], chosen]
    classes = labels.classes[[sides[0][0], chosen[0]]]
    if len(labels.classes) > 2:
        no, yes = (" or ".join(str(labels.name_of(code)) for code in side) for side in sides)
        classes = np.array([no if len(sides[0]) == 1 else f"not {yes}", yes], dtype=object)
    is_positive = table.backend.asarray(np.isin(np.arange(len(labels.classes)), chosen), np.int32)
    return Target(is_positive[labels.codes], classes)


def _predictors(
    table: Table, excluded: list[Hashable], column_kinds: Any
) -> tuple[Table, list[Hashable], Any, list[str]]:
    """The columns to learn from, what the user calls them, the kinds given, and a note on those set aside."""
    kinds = dict(zip(table.names, per_column(column_kinds, table.names, "column_kinds"), strict=True))
    for name in excluded:
        table.position(name)
    names = [name for name in table.names if name not in excluded and kinds[name] != "ignore"]
    identifiers = [name for name in names if kinds[name] is None and is_identifier(table, name)]
    names = [name for name in names if name not in identifiers]
    listed = ", ".join(map(repr, identifiers))
    notes = [
        f"Set aside as {'identifiers' if identifiers[1:] else 'an identifier'}: {listed}. "
        "To use one, set its column kind."
    ] * bool(identifiers)
    if not names:
        raise ValueError(" ".join(["No column is left to predict from.", *notes]))
    given = {name if table.named else j: kinds[name] for j, name in enumerate(names) if kinds[name] is not None}
    return open_table(table.select(names)), names, given or None, notes


def _on_host(costs: Costs) -> Costs:
    return replace(costs, **costs.on(backend_of(None)))


def _typical(costs: Costs, truth: np.ndarray) -> dict[str, float | None]:
    """Each cost, or its mean over the class that it applies to."""
    rows = {"tp": truth, "fn": truth, "fp": ~truth, "tn": ~truth}
    means = {name: c if isinstance(c, float) else float(c[rows[name]].mean()) for name, c in costs.cells.items()}
    return {**means, "prevalence": costs.prevalence, "per_row": costs.per_row}


def _fit_all(
    grid: Grid, X: Table, target: Target, folds: list[Fold], judges: list[Judge], seed: int
) -> tuple[dict[Key, list[Outcome]], list[str]]:
    """Each fit's outcome in each fold, and a note for each distinct warning."""
    outcomes: dict[Key, list[Outcome]] = {}
    total = len(folds) * len(grid.models) * len(grid.samplers)
    with progress("Comparing", total, "fits") as advance, warnings.catch_warnings(record=True) as caught:
        # scikit-learn swaps the filters while it works, so none would hold across threads. Sift afterwards instead.
        warnings.resetwarnings()
        warnings.simplefilter("always")
        for i, (fold, judge) in enumerate(zip(folds, judges, strict=True)):
            for key, outcome in grid.run(X, target, fold, judge, (seed + 1_000 * i) % 2**30, advance).items():
                if len(folds) > 1 and outcome.probabilities is not None:
                    kept = None if i else outcome.committee
                    outcome = replace(outcome, committee=kept, probabilities=outcome.probabilities[fold.test])
                outcomes.setdefault(key, []).append(outcome)
    own = any(not isinstance(model, str) for model in grid.models.values())
    said = {
        " ".join(str(warning.message).partition("\n\n")[0].split())
        for warning in caught
        # The built-in models are meant to stop after a set number of steps.
        if issubclass(warning.category, UserWarning) and (own or not issubclass(warning.category, ConvergenceWarning))
    }
    return outcomes, [f"A fit warned: {text}" for text in sorted(said) if not text.startswith(_PLUMBING)][:10]
