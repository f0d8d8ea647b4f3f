"""`gpuimb fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from gpuimb.cli.console import say
from gpuimb.cli.options import (
    SPLIT,
    Columns,
    Costing,
    CostMatrixFile,
    Cutoff,
    Device,
    Jobs,
    Positive,
    Reading,
    Sampling,
    Seed,
)

if TYPE_CHECKING:
    from gpuimb.comparison.problem import Fitted
    from gpuimb.models.trained import TrainedModel


def fit(
    file: Path,
    /,
    *,
    target: str,
    out: Path,
    positive: Positive = (),
    model: str = "auto",
    technique: str = "none",
    columns: Columns = Columns(),
    sampling: Sampling = Sampling(),
    group: Annotated[str | None, Parameter(group=SPLIT)] = None,
    time: Annotated[str | None, Parameter(group=SPLIT)] = None,
    costing: Costing = Costing(),
    cost_matrix: CostMatrixFile = None,
    cutoff: Cutoff = Cutoff(),
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    reading: Reading = Reading(),
) -> None:
    """Train one model on every row, calibrate it, choose its cutoff, and save it for `predict`.

    For example:

    `gpuimb fit payments.csv --target fraud --cost-fp 5 --cost-fn amount --out model.gpuimb`

    Parameters
    ----------
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files.
    target
        The column to predict. With more than two labels and no --positive, the model predicts each of them.
    out
        The model file to write.
    model
        auto, a blend that needs no tuning, or any one of the models of `compare`.
    technique
        none, or any one of the techniques of `compare`.
    group
        A column, such as the customer, whose rows must stay in one fold.
    time
        A column to order the rows by. Each fold is then one period.
    """
    from gpuimb.backends.draws import read_seed
    from gpuimb.backends.threads import thread_limit
    from gpuimb.cli.inputs import read_names, read_training_file
    from gpuimb.cli.outputs import check_output
    from gpuimb.comparison.contenders import Contenders
    from gpuimb.comparison.problem import Problem
    from gpuimb.models.splits import SplitScheme

    check_output(out, *filter(None, [file, cost_matrix]))
    model = "_".join(read_names(model))
    technique = "_".join(read_names(technique))
    chosen = Contenders.read(model, technique, "auto", sampling.options([technique]), device=device, n_jobs=jobs)
    given = read_training_file(file, target, positive, columns, costing, reading, group, time, cost_matrix=cost_matrix)
    problem = Problem(
        given.target,
        SplitScheme(group=given.group, time=given.time),
        **given.arguments,
        objective=cutoff.objective,
        limits={"min_recall": cutoff.min_recall, "min_precision": cutoff.min_precision},
        confidence=cutoff.confidence,
        device=device,
        seed=read_seed(seed),
    )
    with thread_limit(jobs):
        fitted = problem.fit(given.table, model, chosen.samplers[technique])
    fitted.classifier.source_format_ = given.source_format
    fitted.classifier.save(out)
    say("\n".join(["", *_describe(fitted, model), *(f"Note: {note}" for note in fitted.study.notes), f"\nWrote {out}"]))


def _describe(fitted: "Fitted", name: str) -> list[str]:
    from gpuimb.evaluation.class_rule import ClassGoal
    from gpuimb.evaluation.cutoff_range import range_in_words
    from gpuimb.models.description import how_it_decides

    classifier = fitted.classifier
    scores = fitted.held_out
    data = fitted.study.data
    lines = [f"Trained {name} on {len(data):,} rows and {len(fitted.study.predictors.names):,} columns."]
    if scores is None or isinstance(fitted.study.goal, ClassGoal):
        aim = "least cost" if fitted.study.goal.criterion == "cost" else f"best {fitted.study.goal}"
        return [*lines, f"It decides among {data.labels.describe()}, for the {aim}."]
    guess = scores.positives / (scores.positives + scores.negatives)
    lines.append(
        f"Out of fold, for the label {classifier.pos_label_!r}: an average precision of {scores.average_precision:.3f} "
        f"(guessing gives {guess:.3f}) and a ROC AUC of {scores.roc_auc:.3f}."
    )
    caution = "These rows also made its choices. For figures on rows that played no part, use `gpuimb compare`."
    if getattr(classifier.model_.rule, "by_row", False):
        return [
            *lines,
            f"It uses no cutoff, {how_it_decides(classifier.model_)}. {_outcome(classifier.model_)}",
            caution,
        ]
    point = scores.at(classifier.threshold_)
    prevalence = fitted.study.goal.prevalence
    if not point.flagged:
        return [*lines, f"The best cutoff ({fitted.study.goal}) flags no row."]
    point = point if prevalence is None else point.at_prevalence(prevalence)
    lines.append(
        f"The cutoff is {classifier.threshold_:.6g} ({fitted.study.goal}), with a recall of {point.recall:.1%} and a "
        f"precision of {point.precision:.1%}."
    )
    if classifier.threshold_range_ is not None:
        lines.append(f"Any cutoff {range_in_words(*classifier.threshold_range_)} may be as good (95% interval).")
    return [*lines, caution]


def _outcome(model: "TrainedModel") -> str:
    """That of deciding the held-out rows one by one, which the model keeps for later checks."""
    measures = model.references[0].estimates[0]
    if not measures["recall"].value > 0:
        return "That catches no row."
    reviews = ", counting a review as a flag" if getattr(model.rule, "has_review", False) else ""
    return (
        f"That gives a recall of {measures['recall'].value:.1%} and a precision of {measures['precision'].value:.1%}"
        f"{reviews}."
    )
