"""`gpuimb compare`, and the two commands that make the same report: `demo` and `report`."""

import shlex
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import gpuimb as gi
from gpuimb.cli.cluster import cluster
from gpuimb.cli.console import note, say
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
)
from gpuimb.files import replacing_all
from gpuimb.io.options import number_or_text

if TYPE_CHECKING:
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
    from gpuimb.cli.inputs import as_table, describe, find_labels, read_kinds
    from gpuimb.comparison.contenders import DEFAULT_TECHNIQUES
    from gpuimb.io.reading import read_raw
    from gpuimb.io.schema import LENIENT, dtypes_for, parse_file
    from gpuimb.io.source_format import SourceFormat

    _prepare(out, file)
    raw = read_raw(file, [target], reading)
    target = raw.find(target)
    group = group and raw.find(group)
    time = time and raw.find(time)
    shares = _read_split(split, raw.find)
    costs = costing.costs(raw.find)
    kinds = read_kinds(kind, raw.find) | dict.fromkeys(map(raw.find, drop), "ignore")
    dropped = {name for name in kinds if kinds[name] == "ignore"}
    if target in dropped:
        raise ValueError(f"Column {target!r} is the target, so it cannot be dropped or ignored.")
    dtypes = dtypes_for(raw, (kinds | {time: "numeric"}) if time else kinds)
    for name in (group, shares):
        if isinstance(name, str) and name != time and kinds.get(name) != "nominal":
            dtypes[name] = LENIENT
    dtypes |= dict.fromkeys(costs.columns if costs else (), "number")
    parsed = parse_file(raw, dtypes, reading, target, kinds)
    describe(raw, parsed)
    table = as_table(parsed)
    source_format = asdict(SourceFormat.of(raw, parsed, target, reading))
    del raw
    with cluster(scheduler) as client:
        comparison = gi.compare(
            table,
            target,
            positive=find_labels(positive, table[target], target),
            drop=[name for name in table.column_names if name in dropped],
            models=_names(models),
            techniques=_names(techniques),
            sampler_options=sampling.options(_names(techniques) or DEFAULT_TECHNIQUES),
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
    _publish(comparison, source_format, out)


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
    from gpuimb.cli.outputs import check_output

    _prepare(out)
    check_output(file := out / "demo-transactions.csv")
    table = gi.make_transactions(rows, random_state=seed)
    note(f"Made {len(table):,} transactions, of which {table['fraud'].sum():,} are fraud.")
    comparison = gi.compare(
        table, "fraud", models=_names(models), techniques=_names(techniques), device=device, random_state=seed
    )
    _publish(comparison, None, out, {file: partial(table.to_csv, index=False)})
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
    from gpuimb.cli.outputs import check_page_output
    from gpuimb.comparison import Comparison
    from gpuimb.report import prepare_page

    check_page_output(out, results)
    prepare_page()
    comparison = Comparison.load(results)
    comparison.to_html(out)
    say(f"{comparison!r}\n\nWrote {out}")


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
    from gpuimb.cli.outputs import check_output
    from gpuimb.report import prepare_page

    check_output(out, *inputs, folder=True)
    for name in _OUTPUTS:
        check_output(out / name, *inputs)
    prepare_page()


def _publish(
    comparison: "Comparison",
    source_format: dict[str, Any] | None,
    out: Path,
    more: dict[Path, Callable[[Path], Any]] | None = None,
) -> None:
    """Replace the outputs as a set, so that no old report is left beside a new model."""
    say(f"\n{comparison!r}")
    model = comparison.classifier()
    model.source_format_ = source_format
    savers = (comparison.to_html, comparison.to_csv, comparison.save, model.save)
    outputs = {out / name: save for name, save in zip(_OUTPUTS, savers, strict=True)} | (more or {})
    with replacing_all(list(outputs)) as scratches:
        for save, scratch in zip(outputs.values(), scratches, strict=True):
            save(scratch)
    say(f"\nWrote {', '.join(_OUTPUTS)} to {out}. Open {out / _OUTPUTS[0]} in a browser.")
