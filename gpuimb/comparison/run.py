"""`compare`: every model under every technique, on one table."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gpuimb.backends import Device, to_host
from gpuimb.backends.draws import read_seed
from gpuimb.backends.libraries import pandas_is_proxied
from gpuimb.backends.memory import release_host_memory
from gpuimb.backends.threads import thread_count
from gpuimb.classifier import ImbalancedClassifier
from gpuimb.comparison.actions import ActionScorer, Capacity
from gpuimb.comparison.binary import BinaryScorer
from gpuimb.comparison.columns import read_target
from gpuimb.comparison.contenders import Contenders
from gpuimb.comparison.findings import findings_of
from gpuimb.comparison.fitting import Grid, Key, Outcome, TrainingRows, representative
from gpuimb.comparison.importance import with_importance
from gpuimb.comparison.kept_models import kept_models
from gpuimb.comparison.multiclass import MulticlassScorer
from gpuimb.comparison.predictions import TrainingScores
from gpuimb.comparison.problem import Problem, Study, needs_two_classes
from gpuimb.comparison.result import Comparison
from gpuimb.comparison.review import with_review
from gpuimb.comparison.scoring import FoldScorer, Ranking
from gpuimb.comparison.segments import read_segment_columns
from gpuimb.comparison.summary import Results
from gpuimb.errors import InputError, InputTypeError, Parameter
from gpuimb.evaluation import Costs, find_measure
from gpuimb.evaluation.capacity import read_capacity
from gpuimb.evaluation.class_rule import ClassGoal
from gpuimb.evaluation.cost_matrix import is_cost_matrix
from gpuimb.evaluation.findings import fit_name, measure_title
from gpuimb.evaluation.measures import HIGHER, LOWER
from gpuimb.evaluation.periods import read_periods
from gpuimb.models.rows import LabelledRows
from gpuimb.models.splits import PROPORTIONS, OuterFold, SplitScheme
from gpuimb.progress import progress
from gpuimb.tables import open_table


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
    costs: Any = None,
    objective: str | None = None,
    capacity: int | None = None,
    per: Hashable | None = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    confidence: float | None = None,
    precision_at_recall: float | None = None,
    split: Any = PROPORTIONS,
    group: Hashable | None = None,
    time: Hashable | None = None,
    by: Any = (),
    folds: int | None = None,
    repeats: int = 1,
    out_of_fold: bool | None = None,
    calibrate: bool | None = None,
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
        By default the rarer of two. With more classes, those named are set against the rest. If none is named, fits
        predict every class, and rank by their macro average precision.
    drop : list of column names
    sample_weight : vector or column name, optional
        Each row's weight, in training and in every figure. Such a column is not a predictor.
    models : list or dict, optional
        Names or estimators; a dict gives them names of your own. The default is "logistic", "naive_bayes",
        "neural_net", "random_forest", "boosted_trees" and "svm", and then "auto" with no resampling. There are also
        "tree", "balanced_random_forest", "balanced_bagging", "easy_ensemble", "rusboost" and "self_paced".
        A model in scikit-learn's `FrozenEstimator` is not fitted again, and has just the technique "none".
    techniques : list or dict, optional
        Names or samplers, imbalanced-learn's too. The default is "none", "weighting", "undersample", "oversample",
        "smote", "tomek" and "smote_tomek". `gpuimb.sampling.SAMPLERS` has every name.
    sampler_options : dict, optional
        Parameters such as `k_neighbors`, for each technique given by name that has them.
    costs : Costs or matrix, optional
        Rank by total cost, and not by average precision. A cost may be a column's name, or a value for each row;
        each row is then decided by its own expected cost, as it is with a cost of review.
        A matrix has a row for each true class and a column for each action: a pandas table or nested dicts by label,
        or nested lists in the labels' sorted order.
    objective : str, optional
        What each cutoff serves: "f1", "mcc", "youden" and so on. Fits then rank by it. By default the
        cutoff has the least cost, or with no costs the best "f1". Among more than two classes it is "macro_f1" (the
        default), "balanced_accuracy", "cba" or "accuracy".
    capacity : int, optional
        The most rows of the whole table to flag, or to review, as in `ImbalancedClassifier.decide`. Validation and test
        rows each get their share of it. Fits rank by the cost, or with no costs the recall, within it.
    per : column name, optional
        Each of its values has that capacity. A date with a time counts as its day.
    min_recall, min_precision : float, optional
        Floors for each cutoff, met on validation rows. Fits then rank by the objective that they reach above them.
    confidence : float, optional
        Meet the floors with a one-sided bound at this level, such as 0.9, so that they hold on new rows that often.
    precision_at_recall : float, optional
        Rank by the precision that each fit's curve has at this recall, such as 0.8. Unless costs, an objective or a
        floor say otherwise, each cutoff then has the best precision at that recall or above.
    split : two or three shares, or a column name
        The shares of train, validation and test, or a column that holds those words. Two shares give a plain train and
        test split: each fit is one uncalibrated model that predicts the likelier class, and is ranked on test rows.
    group : column name, optional
        Keep the rows of each group in one split.
    time : column name, optional
        Train on the earliest rows, and test on the latest. With `group`, each group keeps the rows of one period.
    by : column name or list of them
        Give the recommended fit's results for each value of these columns, or range of their numbers, or period of
        their dates. They stay predictors. The results are also given over `time`.
    folds : int, optional
        Test on each of this many folds in turn.
    repeats : int
        Split this many times. With folds or repeats, figures are means and have a spread.
    out_of_fold : bool, optional
        Pool the train and validation rows, and choose from three-fold scores on them. By default this is done when
        there are fewer than 100 validation positives, unless those rows were set by a column or by time.
    calibrate : bool, optional
        If False, each fit is one model with its own probabilities, and a split with no validation rows is a plain one.
        The default is True, unless `split` has two shares.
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
    _check_types(costs, objective, client, target=target, group=group, time=time, per=per)
    capacity = read_capacity(capacity, per)
    scheme = SplitScheme(split, group, time, folds, repeats, out_of_fold, calibrate)
    contenders = Contenders.read(
        models, techniques, preprocessing, sampler_options, scheme.is_calibrated, device=device, n_jobs=n_jobs
    )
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
    _check_recall(precision_at_recall)
    study = problem.read(table, contenders.models, is_tested=True)
    segment_columns = read_segment_columns(study.table, _listed(by), time)
    outer = scheme.divide(study.table, study.data.labels, study.data.groups, seed)
    problem = replace(problem, is_plain=not len(outer[0].held))
    bound = _capacity(problem, study, capacity, per, precision_at_recall)
    ranking = _ranking(problem, study, precision_at_recall, bound is not None)
    if problem.is_plain:
        _refuse_floors(problem)
    elif precision_at_recall is not None and not problem.has_goal:
        problem = replace(problem, objective="precision", limits={"min_recall": precision_at_recall})
        study = replace(study, goal=problem.goal(study.table, study.data.labels))
    scorers = [_scorer(problem, study, fold, ranking, bound) for fold in outer]
    has_own_model = not all(model.is_built_in for model in study.models.values())
    grid = Grid(
        study.models,
        contenders.samplers,
        contenders.keys,
        study.predictors.kinds,
        n_jobs,
        client,
        scheme.is_calibrated,
        every_row=len(outer) == 1 and (has_own_model or not scorers[0].is_large),
    )
    outcomes = _fit_all(grid, study.data, outer, scorers, seed)
    if scorers[0].is_large:
        release_host_memory()
    results = Results(outer, scorers[0], outcomes, seed, n_jobs, scheme.fold_name if len(outer) > 1 else "fold")
    if not results.fitted:
        key, error = next(iter(results.errors.items()))
        raise ValueError(f"Every fit failed. The first, {fit_name(*key)}, with {error}")

    classifiers = {
        fit_name(*key): problem.classifier(trained, study, *contenders.settings(key))
        for key, trained in kept_models(problem, study, results)
    }
    settings = {key: contenders.settings(key) for key in results.fitted}
    findings = findings_of(problem, study, contenders, results, sampler_options or {})
    findings = with_review(findings, study, classifiers[findings.recommended_fit].model_, segment_columns)
    return Comparison(
        with_importance(findings, study.data, results, seed, n_jobs),
        classifiers,
        partial(_refit, problem, to_host(study.data.labels.codes), settings),
        _training_scores(study, results, n_jobs),
    )


def _training_scores(study: Study, results: Results, n_jobs: int | None) -> TrainingScores | None:
    training = TrainingRows.of(study.data, results.scorer) if results.is_single and results.scorer.is_large else None
    if training is None:
        return None
    release_host_memory()  # The rows are about to be copied.
    return TrainingScores(results.rows, training, n_jobs)


def _ranking(problem: Problem, study: Study, recall: float | None, has_capacity: bool) -> Ranking:
    is_many = isinstance(study.goal, ClassGoal)
    if recall is not None and is_many:
        raise needs_two_classes("precision_at_recall", study.data.labels)
    if recall is not None:
        measure, direction = "precision_at_recall", HIGHER
    elif problem.criterion == "cost":
        measure, direction = "cost", LOWER
    elif problem.has_goal and is_many:
        measure, direction = study.goal.criterion, HIGHER
    elif problem.has_goal:
        found = find_measure(study.goal.criterion)
        measure, direction = found.name, found.direction
    else:
        measure, direction = "recall" if has_capacity else "average_precision", HIGHER
    return Ranking(measure, direction, measure_title(measure, is_many, recall), recall)


def _capacity(problem: Problem, study: Study, n_rows: int | None, per: Any, recall: float | None) -> Capacity | None:
    if n_rows is None:
        return None
    data = study.data
    if isinstance(study.goal, ClassGoal):
        raise needs_two_classes("capacity", data.labels)
    for name, floor in {**problem.limits, "precision_at_recall": recall}.items():
        if floor is not None:
            raise InputError(
                Parameter("capacity"), " and ", Parameter(name), " each set how many rows to flag. Give one."
            )
    weights = None if data.weights is None else to_host(data.weights)
    periods = read_periods(study.table, per)
    return Capacity.of(n_rows, per, periods, to_host(data.labels.is_positive), weights, study.goal.prevalence)


def _scorer(problem: Problem, study: Study, fold: OuterFold, ranking: Ranking, capacity: Capacity | None) -> FoldScorer:
    data = study.data
    weights = None if data.weights is None else to_host(data.weights)
    if isinstance(study.goal, ClassGoal):
        codes = to_host(data.labels.codes)
        return MulticlassScorer(codes, weights, data.groups, fold.held, fold.test, ranking, study.goal)
    truth = to_host(data.labels.is_positive)
    by_row = study.goal.is_by_row(truth, problem.trusts_probabilities)
    if capacity is None and not by_row:
        return BinaryScorer(truth, weights, data.groups, fold.held, fold.test, ranking, study.goal)
    if capacity is not None:
        for rows in filter(len, (fold.held, fold.test)):
            capacity.require_places(rows)
    return ActionScorer(truth, weights, data.groups, fold.held, fold.test, ranking, study.goal, by_row, capacity)


def _check_recall(recall: Any) -> None:
    if recall is not None and not (isinstance(recall, Real) and 0 < float(recall) <= 1):
        needed = f" must be a recall above 0 and at most 1, such as 0.8, not {recall!r}."
        raise InputError(Parameter("precision_at_recall"), needed)


def _refuse_floors(problem: Problem) -> None:
    for name, floor in problem.limits.items():
        if floor is not None:
            raise InputError(
                Parameter(name), " needs validation rows to choose a cutoff on, and a plain train and test split has "
                "none. Use ", Parameter("split", PROPORTIONS), ", or rank by ", Parameter("precision_at_recall"), "."
            )  # fmt: skip


def _refit(
    problem: Problem, codes: np.ndarray, settings: dict[Key, tuple[Any, Any, Any]], table: Any, key: Key
) -> ImbalancedClassifier:
    costs = problem.costs.prices.values() if isinstance(problem.costs, Costs) else ()
    if not all(given is None or np.isscalar(given) for given in (problem.sample_weight, *costs)):
        labels = read_target(open_table(table, "table"), problem.target, problem.positive).labels
        if not np.array_equal(to_host(labels.codes), codes):
            raise ValueError(
                "The weights or costs were given as a value for each row, so refit needs the same rows in the same "
                "order. For other rows, give compare the name of a column instead."
            )
    return problem.fit(table, *settings[key]).classifier


def _check_types(costs: Any, objective: Any, client: Any, **column_names: Any) -> None:
    is_pair = isinstance(costs, list | tuple) and all(map(np.isscalar, costs))
    if is_pair or not (isinstance(costs, Costs | None) or is_cost_matrix(costs)):
        raise InputTypeError(
            Parameter("costs"), f" must be Costs(fp=..., fn=...) or a matrix, not {type(costs).__name__}."
        )
    if isinstance(objective, Costs) or is_cost_matrix(objective):
        raise TypeError("Give costs as costs=. The objective is the name of a measure, such as 'f1'.")
    if client is not None and not hasattr(client, "submit"):
        raise InputTypeError(Parameter("client"), f" must be a distributed.Client, not {type(client).__name__}.")
    if client is not None and pandas_is_proxied():  # The fits would fail, or never come back.
        raise InputError(Parameter("client"), " cannot be used under cudf.pandas, whose frames Dask cannot send.")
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


def _fit_all(
    grid: Grid, data: LabelledRows, folds: list[OuterFold], scorers: list[FoldScorer], seed: int
) -> dict[Key, list[Outcome]]:
    """Each fit's outcome in each fold. Of several folds, the model of just one is kept."""
    outcomes: dict[Key, list[Outcome]] = {key: [] for key in grid.keys}
    with progress("Comparing", len(folds) * len(outcomes), "fits") as advance:
        for i, (fold, scorer) in enumerate(zip(folds, scorers, strict=True)):
            for key, outcome in grid.run(data, fold, scorer, (seed + 1_000 * i) % 2**30, advance).items():
                if len(folds) > 1 and outcome.predictions is not None:
                    kept = outcome.ensemble if representative([*outcomes[key], outcome]) == i else None
                    on_test = outcome.predictions.take(np.searchsorted(scorer.measured, fold.test))
                    outcome = replace(outcome, ensemble=kept, predictions=on_test)
                outcomes[key].append(outcome)
    return outcomes
