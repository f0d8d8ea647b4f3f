"""`gpuimb compare`, and the two commands that make the same report: `demo` and `report`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import gpuimb as gi
from gpuimb.cli.cluster import cluster
from gpuimb.cli.console import in_flags, note, say
from gpuimb.cli.options import (
    COLUMNS,
    DECISION,
    RUNNING,
    SPLIT,
    Costing,
    Device,
    Kinds,
    Positive,
    Reading,
    Repeated,
    Sampling,
    Scheduler,
    Seed,
    number_or_text,
)

if TYPE_CHECKING:
    from gpuimb.cli.habits import Habits
    from gpuimb.comparison import Comparison

Models = Annotated[
    str | None,
    Parameter(
        help="Any of logistic, naive_bayes, neural_net, random_forest, boosted_trees, svm (the default six) "
        "and tree, with commas between."
    ),
]
Techniques = Annotated[
    str | None,
    Parameter(
        help="Any of none, weighting, undersample, oversample, smote, tomek, smote_tomek (the default seven) "
        "and the other methods of `resample`, with commas between."
    ),
]
_OUTPUTS = ("report.html", "summary.csv", "results.gpuimb", "model.gpuimb")


def compare(
    file: Path,
    /,
    *,
    target: str,
    out: Path,
    positive: Positive = (),
    models: Models = None,
    techniques: Techniques = None,
    drop: Annotated[Repeated, Parameter(group=COLUMNS)] = (),
    kind: Kinds = (),
    sampling: Sampling = Sampling(),
    split: Annotated[str, Parameter(group=SPLIT)] = "60/20/20",
    group: Annotated[str | None, Parameter(group=SPLIT)] = None,
    time: Annotated[str | None, Parameter(group=SPLIT)] = None,
    folds: Annotated[int | None, Parameter(group=SPLIT)] = None,
    repeats: Annotated[int, Parameter(group=SPLIT)] = 1,
    costing: Costing = Costing(),
    objective: Annotated[str | None, Parameter(group=DECISION)] = None,
    min_recall: Annotated[float | None, Parameter(group=DECISION)] = None,
    min_precision: Annotated[float | None, Parameter(group=DECISION)] = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Annotated[int | None, Parameter(group=RUNNING)] = None,
    scheduler: Scheduler = None,
    reading: Reading = Reading(),
) -> None:
    """Fit each model under each resampling technique, and say which is best.

    Writes report.html, summary.csv, results.gpuimb, and the winner as model.gpuimb. For example:

    `gpuimb compare payments.csv --target fraud --cost-fp 5 --cost-fn amount --out results`

    Parameters
    ----------
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files.
    target
        The column to predict.
    out
        The folder to write to.
    drop
        A column that models must not see. Repeat it for several.
    split
        The shares of train, validation and test rows, or a column that holds those three words.
    group
        A column, such as the customer, whose rows must stay on one side of the split.
    time
        A column to order the rows by: train on the earliest, and test on the latest.
    folds
        Test on each of this many folds in turn.
    repeats
        Split this many times over.
    objective
        What the cutoff is chosen for, without costs: f1 (the default), mcc, youden, top_left or errors.
    min_recall
        Consider only cutoffs that catch at least this share of positives.
    min_precision
        Consider only cutoffs at which at least this share of flagged rows is positive.
    jobs
        How many cores to use. By default, all.
    """
    from gpuimb.cli import dataset
    from gpuimb.cli.columns import LENIENT
    from gpuimb.cli.habits import Habits
    from gpuimb.cli.sheet import read_sheet

    _prepare(out, file)
    sheet = read_sheet(file, [target], reading)
    target, kinds, costs = sheet.find(target), dataset.read_kinds(kind, sheet.find), costing.costs(sheet.find)
    dropped = {*map(sheet.find, drop), *(name for name in kinds if kinds[name] == "ignore")}
    if target in dropped:
        raise ValueError(f"Column {target!r} is the target, so it cannot be dropped or ignored.")
    group, time, shares = group and sheet.find(group), time and sheet.find(time), _read_split(split, sheet.find)
    wishes = {name: wish for name, wish in dataset.wishes_for(sheet, kinds).items() if name not in dropped}
    wishes |= {name: LENIENT for name in (group, shares) if isinstance(name, str)}
    wishes |= {time: dataset.wish_for_kind(sheet, "numeric")} if time else {}
    wishes |= dict.fromkeys(costs.columns if costs else (), "number")
    typed = dataset.read_typed(sheet, wishes, reading, target)
    table, habits = dataset.as_table(typed), Habits.of(sheet, typed, target, reading)
    del sheet
    with cluster(scheduler) as client:
        comparison = gi.compare(
            table,
            target,
            positive=dataset.find_labels(positive, table[target], target),
            drop=[name for name in table.column_names if name in dropped],
            models=_names(models),
            techniques=_names(techniques),
            sampler_options=sampling.options(),
            costs=costs,
            objective=objective,
            min_recall=min_recall,
            min_precision=min_precision,
            split=shares,
            group=group,
            time=time,
            folds=folds,
            repeats=repeats,
            column_kinds={name: kinds[name] for name in kinds if name not in dropped},
            device=device,
            n_jobs=jobs,
            client=client,
            random_state=seed,
        )
    _publish(comparison, habits, out)


def demo(
    *,
    out: Path = Path("gpuimb-demo"),
    rows: int = 20_000,
    models: Models = None,
    techniques: Techniques = None,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Run the whole comparison on made-up card transactions. It needs no file and no download.

    Parameters
    ----------
    out
        The folder to write to. The transactions are saved there too, to try other commands on.
    rows
        How many transactions to make.
    """
    from gpuimb.cli.habits import Habits
    from gpuimb.cli.writer import check_output
    from gpuimb.files import replacing

    _prepare(out)
    check_output(file := out / "demo-transactions.csv")
    table = gi.make_transactions(rows, random_state=seed)
    note(f"Made {len(table):,} transactions, of which {table['fraud'].sum():,} are fraud.")
    comparison = gi.compare(
        table, "fraud", models=_names(models), techniques=_names(techniques), device=device, random_state=seed
    )
    with replacing(file) as scratch:
        table.to_csv(scratch, index=False)
    _publish(comparison, Habits(), out)
    scoring = ["gpuimb", "predict", out / "model.gpuimb", file, "--out", out / "scored.csv"]
    say(f"The data is in {file}. To score it:\n  {shlex.join(map(str, scoring))}")


def report(results: Path, /, *, out: Path) -> None:
    """Rebuild the report from saved results, with no data and no refit.

    Parameters
    ----------
    results
        A results.gpuimb that `compare` wrote.
    out
        The HTML file to write.
    """
    from gpuimb.cli.writer import check_page_output
    from gpuimb.comparison import Comparison
    from gpuimb.report import prepare_page

    check_page_output(out, results)
    prepare_page()
    comparison = Comparison.load(results)
    comparison.to_html(out)
    say(f"{in_flags(repr(comparison))}\n\nWrote {out}")


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else listed.lower().replace("-", "_").replace(",", " ").split()


def _read_split(text: str, find: Callable[[str], str]) -> Any:
    parts = [number_or_text(part) for part in text.replace(",", "/").replace(":", "/").split("/")]
    shares = [part for part in parts if isinstance(part, float)]
    if len(shares) < len(parts):
        return find(text)
    scale = 100 if sum(shares) > 2 else 1
    if len(shares) != 3 or not abs(sum(shares) / scale - 1) < 1e-6:
        raise ValueError(f"--split takes three shares that add up, such as 60/20/20, or a column; not {text!r}.")
    return tuple(share / scale for share in shares)


def _prepare(out: Path, *inputs: Path) -> None:
    from gpuimb.cli.writer import check_output
    from gpuimb.report import prepare_page

    check_output(out, *inputs, folder=True)
    for name in _OUTPUTS:
        check_output(out / name, *inputs)
    prepare_page()


def _publish(comparison: "Comparison", habits: "Habits", out: Path) -> None:
    from gpuimb.cli.habits import save_model

    say(f"\n{in_flags(repr(comparison))}")
    page, summary, results, model = (out / name for name in _OUTPUTS)
    comparison.save(results)
    save_model(comparison.classifier(), habits, model)
    comparison.to_csv(summary)
    comparison.to_html(page)
    say(f"\nWrote {', '.join(_OUTPUTS)} to {out}. Open {page} in a browser.")
