"""`compare`: every model under every technique, on one table."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning

from gpuimb import __version__
from gpuimb.backends import Device, to_host
from gpuimb.backends.draws import read_seed
from gpuimb.backends.threads import thread_count
from gpuimb.classifier import ImbalancedClassifier
from gpuimb.comparison.columns import read_target
from gpuimb.comparison.contenders import Contenders
from gpuimb.comparison.fitting import Grid, Key, Outcome, representative
from gpuimb.comparison.problem import Problem
from gpuimb.comparison.result import Comparison
from gpuimb.comparison.scoring import FoldScorer, Ranking
from gpuimb.comparison.summary import Results
from gpuimb.comparison.verdict import verdict
from gpuimb.errors import InputTypeError, Parameter
from gpuimb.evaluation import Costs
from gpuimb.evaluation.findings import Findings, fit_name
from gpuimb.models.rows import LabelledRows
from gpuimb.models.splits import PROPORTIONS, UNUSED, OuterFold, SplitScheme
from gpuimb.models.trained import TrainedModel
from gpuimb.progress import progress
from gpuimb.tables import open_table

_MAX_WARNINGS = 10


def compare(
    table: Any,
    target: Hashable,
    *,
    positive: Any = None,
    drop: Any = (),
    sample_weight: Any = None,
    models: Any = None,
    techniques: Any = None,
    sampler_options: Mapping[str, Any] | None = None,
    costs: Costs | None = None,
    objective: str | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    confidence: float | None = None,
    split: Any = PROPORTIONS,
    group: Hashable | None = None,
    time: Hashable | None = None,
    folds: int | None = None,
    repeats: int = 1,
    out_of_fold: bool | None = None,
    preprocessing: Any = "auto",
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
        pandas, Polars, Arrow, cuDF, NumPy or CuPy, with any column types and missing values. Identifiers are set aside.
    target : column name
    positive : label or list of labels, optional
        By default the rarer of two. With more classes, those named are set against the rest.
    drop : list of column names
    sample_weight : vector or column name, optional
        Each row's weight, in training and in every figure. Such a column is not a predictor.
    models : list or dict, optional
        Names or estimators; a dict gives them names of your own. The default is "logistic", "naive_bayes",
        "neural_net", "random_forest", "boosted_trees" and "svm", and then "auto" with no resampling. There is also
        "tree". A model in scikit-learn's `FrozenEstimator` is not fitted again, and has just the technique "none".
    techniques : list or dict, optional
        Names or samplers, imbalanced-learn's too. The default is "none", "weighting", "undersample", "oversample",
        "smote", "tomek" and "smote_tomek". `gpuimb.sampling.SAMPLERS` has every name.
    sampler_options : dict, optional
        Parameters such as `k_neighbors`, for each technique given by name that has them.
    costs : Costs, optional
        Rank by total cost, and not by average precision. A cost may be a column's name, or a value for each row.
    objective : str, optional
        What each cutoff serves: "f1", "mcc", "youden" and so on. Fits then rank by it. By default the
        cutoff has the least cost, or with no costs the best "f1".
    min_recall, min_precision : float, optional
        Floors for each cutoff, met on validation rows. Fits then rank by the objective that they reach above them.
    confidence : float, optional
        Meet the floors with a one-sided bound at this level, such as 0.9, so that they hold on new rows that often.
    split : three shares, or a column name
        The shares of train, validation and test, or a column that holds those words.
    group : column name, optional
        Keep the rows of each group in one split.
    time : column name, optional
        Train on the earliest rows, and test on the latest. With `group`, each group keeps the rows of one period.
    folds : int, optional
        Test on each of this many folds in turn.
    repeats : int
        Split this many times. With folds or repeats, figures are means and have a spread.
    out_of_fold : bool, optional
        Pool the train and validation rows, and choose from three-fold scores on them. By default this is done when
        there are fewer than 100 validation positives, unless those rows were set by a column or by time.
    preprocessing : {"auto", "none", "scale"} or dict
        What your own estimators get, as in `ImbalancedClassifier`. A dict gives it by the model's name.
    column_kinds : dict, optional
        As for `gower_distances`. A column named here is never taken for an identifier.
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
    _check_types(costs, objective, client, target=target, group=group, time=time)
    contenders = Contenders.read(models, techniques, preprocessing, sampler_options, device=device, n_jobs=n_jobs)
    scheme = SplitScheme(split, group, time, folds, repeats, out_of_fold)
    seed = read_seed(random_state)
    problem = Problem(
        target,
        scheme,
        positive=positive,
        drop=_listed(drop),
        sample_weight=sample_weight,
        column_kinds=column_kinds,
        costs=costs,
        objective=objective,
        limits={"min_recall": min_recall, "min_precision": min_precision},
        confidence=confidence,
        device=device,
        seed=seed,
    )
    study = problem.read(table, contenders.models, is_tested=True)
    data, labels, goal = study.data, study.data.labels, study.goal
    assert goal is not None
    outer = scheme.divide(study.table, labels, data.groups, seed)

    truth = to_host(labels.is_positive)
    weights = None if data.weights is None else to_host(data.weights)
    ranking = Ranking.of(goal, has_objective=objective is not None)
    scorers = [FoldScorer(truth, weights, data.groups, fold.held, fold.test, goal, ranking) for fold in outer]
    grid = Grid(
        study.models, contenders.samplers, contenders.keys, study.predictors.kinds, n_jobs, client, len(outer) == 1
    )
    outcomes = _fit_all(grid, data, outer, scorers, seed)
    results = Results(outer, scorers[0], outcomes, seed, n_jobs)
    if not results.fitted:
        key, error = next(iter(results.errors.items()))
        raise ValueError(f"Every fit failed. The first, {fit_name(*key)}, with {error}")

    summary = results.summary()
    found = verdict(results, summary, contenders)
    is_pooled = len(outer[0].splits) > 1
    settings = {
        "rows": len(data),
        "predictors": [str(name) for name in study.predictors.names],
        "split": ", ".join([str(scheme), *(f"keeping each {name!r} together" for name in study.grouping.followed)]),
        "out of fold": is_pooled,
        "cutoff": str(goal),
        **({} if costs is None else {"costs": repr(costs)}),
        **{name: str(value) for name, value in (sampler_options or {}).items()},
        "seed": seed,
        "device": " and ".join(sorted({outcomes[key][0].figures["device"] for key in results.fitted})),
        "versions": f"gpuimb {__version__}, scikit-learn {sklearn.__version__}",
    }
    findings = Findings(
        target=str(target),
        positive=str(labels.positive_labels[0]),
        negative=str(labels.name_of(1 - labels.positives[0])),
        summary=summary,
        thresholds=results.thresholds(list(zip(summary["model"], summary["technique"], strict=True))),
        predictions=results.predictions(),
        class_counts=results.class_counts(),
        ranked_by=ranking.measure,
        verdict=found.sentences,
        notes=(*study.notes, *_notes_on_split(outer), *_notes_on_fits(grid, outcomes)),
        costs=None if goal.costs is None else _typical(goal.costs, truth),
        settings=settings,
        out_of_fold=is_pooled,
        recommended=fit_name(*found.recommended),
    )
    classifiers = {}
    for key in results.fitted:
        kept = outcomes[key][representative(outcomes[key])]
        assert kept.ensemble is not None
        trained = TrainedModel.of(kept.ensemble, labels, kept.figures["threshold"], study.facts)
        classifiers[fit_name(*key)] = problem.classifier(trained, study, *contenders.settings(key))
    return Comparison(
        findings,
        classifiers,
        partial(_refit, problem, truth, {key: contenders.settings(key) for key in results.fitted}),
    )


def _refit(
    problem: Problem, truth: np.ndarray, settings: dict[Key, tuple[Any, Any, Any]], table: Any, key: Key
) -> ImbalancedClassifier:
    costs = () if problem.costs is None else problem.costs.cells.values()
    if not all(given is None or np.isscalar(given) for given in (problem.sample_weight, *costs)):
        labels, _ = read_target(open_table(table, "table"), problem.target, problem.positive, needs_two=True)
        if not np.array_equal(to_host(labels.is_positive), truth):
            raise ValueError(
                "The weights or costs were given as a value for each row, so refit needs the same rows in the same "
                "order. For other rows, give compare the name of a column instead."
            )
    return problem.fit(table, *settings[key]).classifier


def _notes_on_split(folds: list[OuterFold]) -> list[str]:
    unused = int((folds[0].roles == UNUSED).sum())
    return [f"{unused:,} rows are left out, as their group has rows in an earlier or later split."] if unused else []


def _check_types(costs: Any, objective: Any, client: Any, **column_names: Any) -> None:
    if not isinstance(costs, Costs | None):
        raise InputTypeError(Parameter("costs"), f" must be Costs(fp=..., fn=...), not {type(costs).__name__}.")
    if isinstance(objective, Costs):
        raise TypeError("Give costs as costs=. The objective is the name of a measure, such as 'f1'.")
    if client is not None and not hasattr(client, "submit"):
        raise InputTypeError(Parameter("client"), f" must be a distributed.Client, not {type(client).__name__}.")
    for parameter, name in column_names.items():
        if np.iterable(name) and not isinstance(name, str | tuple):
            raise InputTypeError(
                Parameter(parameter),
                f" must be the name of one column of the table, not {type(name).__name__}. "
                "Add the values to the table as a column, and give its name.",
            )


def _listed(names: Any) -> list[Hashable]:
    if names is None:
        return []
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]


def _typical(costs: Costs, truth: np.ndarray) -> dict[str, float | None]:
    """Each cost, or its mean over the class that it applies to."""
    rows = {"tp": truth, "fn": truth, "fp": ~truth, "tn": ~truth}
    means = {name: c if isinstance(c, float) else float(c[rows[name]].mean()) for name, c in costs.cells.items()}
    return {**means, "prevalence": costs.prevalence, "per_row": costs.per_row}


def _fit_all(
    grid: Grid, data: LabelledRows, folds: list[OuterFold], scorers: list[FoldScorer], seed: int
) -> dict[Key, list[Outcome]]:
    """Each fit's outcome in each fold. Of several folds, the model of just one is kept."""
    outcomes: dict[Key, list[Outcome]] = {key: [] for key in grid.keys}
    with progress("Comparing", len(folds) * len(outcomes), "fits") as advance:
        for i, (fold, scorer) in enumerate(zip(folds, scorers, strict=True)):
            for key, outcome in grid.run(data, fold, scorer, (seed + 1_000 * i) % 2**30, advance).items():
                if len(folds) > 1 and outcome.probabilities is not None:
                    kept = outcome.ensemble if representative([*outcomes[key], outcome]) == i else None
                    outcome = replace(outcome, ensemble=kept, probabilities=outcome.probabilities[fold.test])
                outcomes[key].append(outcome)
    return outcomes


def _notes_on_fits(grid: Grid, outcomes: dict[Key, list[Outcome]]) -> list[str]:
    """A caution for each frozen model, and each distinct warning."""
    notes = [
        f"{name} was fitted beforehand. If it learned from any of these rows, its figures are flattered."
        for name, model in grid.models.items()
        if model.is_frozen
    ]
    warned = {
        " ".join(str(warning).partition("\n\n")[0].split())
        for (model, _), runs in outcomes.items()
        for outcome in runs
        for warning in outcome.warnings
        if isinstance(warning, UserWarning)
        # The built-in models are meant to stop after a set number of steps.
        and not (grid.models[model].is_built_in and isinstance(warning, ConvergenceWarning))
    }
    return notes + [f"A fit warned: {text}" for text in sorted(warned)[:_MAX_WARNINGS]]
