"""`gpuimb explore`."""

import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import gpuimb as gi
from gpuimb.cli.console import say
from gpuimb.cli.numbers import as_count, as_share, read_number
from gpuimb.cli.options import DECISION, SPLIT, Costing, Positive, Reading, Share


def explore(
    file: Path,
    /,
    *,
    truth: str,
    score: str,
    out: Path,
    positive: Positive = (),
    split: Annotated[str | None, Parameter(group=SPLIT)] = None,
    choose_on: Annotated[str | None, Parameter(group=SPLIT)] = None,
    report_on: Annotated[str | None, Parameter(group=SPLIT)] = None,
    weight: str | None = None,
    alpha: Annotated[float, Parameter(converter=as_share)] = 0.05,
    terminology: Literal["general", "medical", "machine_learning", "manufacturing"] = "general",
    threshold: Annotated[str | None, Parameter(group=DECISION)] = None,
    min_recall: Annotated[Share, Parameter(group=DECISION)] = None,
    min_precision: Annotated[Share, Parameter(group=DECISION)] = None,
    max_flagged: Annotated[float | None, Parameter(group=DECISION, converter=as_count)] = None,
    reverse: Annotated[bool, Parameter(group=DECISION, negative=())] = False,
    strict: Annotated[bool, Parameter(group=DECISION, negative=())] = False,
    action: Annotated[str | None, Parameter(group=DECISION)] = None,
    costing: Costing = Costing(),
    classified: Annotated[Path | None, Parameter(group=DECISION)] = None,
    column: Annotated[str, Parameter(group=DECISION)] = "flagged",
    reading: Reading = Reading(),
) -> None:
    """Make a page for choosing a cutoff, from the scores of any model.

    For example:

    `gpuimb explore scored.csv --truth fraud --score probability --out cutoff.html`

    Parameters
    ----------
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files.
    truth
        The column that holds the true classes.
    score
        The column that holds the scores. Higher means more likely positive, unless --reverse is given.
    out
        The HTML file to write.
    split
        A column of groups, such as train, validation and test, to show results for.
    choose_on
        The group to choose the cutoff on. By default the one named validation, or else train.
    report_on
        The group that the page opens on. By default the one named test.
    weight
        A column of row weights.
    alpha
        One minus the confidence of the intervals.
    terminology
        Whose words to use for the measures.
    threshold
        A number, or what to choose it for: youden, top_left, errors, mcc or f1. By default least cost; without
        costs, the cutoff that just meets the limits; with neither, youden.
    min_recall
        Consider only cutoffs that catch at least this share of positives: 0.9 or 90%.
    min_precision
        Consider only cutoffs at which at least this share of flagged rows is positive.
    max_flagged
        Consider only cutoffs that flag at most this many of the rows that they are chosen on.
    reverse
        Low scores mean positive: flag a row if its score is at or below the threshold.
    strict
        Flag a row only if its score is past the threshold, and not if it equals it.
    action
        A column of pass, review and flag, as `predict` writes. The page opens on their outcome.
    classified
        Also write the table to this file, with a column that says whether each row is flagged.
    column
        The name of that column.
    """
    from gpuimb.cli.inputs import as_table, describe, find_labels
    from gpuimb.cli.outputs import check_new_names, check_page_output, check_table_output, write_table
    from gpuimb.io.reading import read_raw
    from gpuimb.io.schema import parse_file, refuse_missing
    from gpuimb.io.writing import TableWriter
    from gpuimb.report import prepare_page
    from gpuimb.report.call import Call

    check_page_output(out, file)
    if classified is not None:
        check_table_output(classified, file)
    if costing.cost_review is not None and action is None:
        raise ValueError("A cutoff reviews no row, so --cost-review needs --action: the column that says which were.")
    prepare_page()
    raw = read_raw(file, [truth], reading)
    check_new_names(raw.names, [column] if classified else [], file, "--column")
    truth = raw.find(truth)
    score = raw.find(score)
    split = split and raw.find(split)
    weight = weight and raw.find(weight)
    action = action and raw.find(action)
    costs = replace(costing, prevalence=None).costs(raw.find)
    numbers = [score, *filter(None, [weight]), *(costs.columns if costs else ())]
    dtypes = dict.fromkeys(numbers, "number")
    dtypes |= dict.fromkeys(filter(None, [split, action]), "text")
    parsed = parse_file(raw, dtypes, reading, truth)
    describe(raw, parsed)
    for name in numbers:
        refuse_missing(raw, name, parsed[name], "number")
    table = as_table(parsed)
    explorer = gi.explore(
        table[truth],
        table[score],
        pos_label=find_labels(positive, table[truth], truth),
        sample_weight=table[weight] if weight else None,
        split=table[split] if split else None,
        choose_on=choose_on,
        report_on=report_on,
        alpha=alpha,
        costs=costs and costs.read_from(table),
        prevalence=costing.prevalence,
        threshold=None if threshold is None else read_number(threshold.lower(), "--threshold"),
        min_recall=min_recall,
        min_precision=min_precision,
        max_flagged=max_flagged,
        reverse=reverse,
        strict=strict,
        actions=table[action] if action else None,
        terminology=terminology,
        title=f"{score} against {truth}",
    )
    unchanging = {"truth": truth, "score": score, "out": out, "positive": positive, "split": split, "weight": weight}
    unchanging |= {"report_on": report_on, "strict": strict, "reverse": reverse, **asdict(reading)}
    path = f"./{file}" if str(file).startswith("-") else str(file)
    prices = costs.prices if costs else {}
    explorer.call = Call(
        [shlex.join(["gpuimb", "explore", path, *_as_flags(unchanging)])],
        shell=True,
        costs={
            name: shlex.quote(str(cost)) for name, cost in prices.items() if isinstance(cost, str) or name == "review"
        },
        by_row=shlex.join(_as_flags({"action": action})),
    )
    explorer.to_html(out)
    say(f"\n{explorer!r}\n\nWrote {out}")
    if classified is not None:
        writer = TableWriter(raw, parsed, classified, reading)
        writer.add({column: explorer.classify(table.select([score]), f"{score} flagged")[1]})
        write_table(writer)
        say(f"Wrote {classified}, with the column {column}")


def _as_flags(settings: dict[str, Any]) -> list[str]:
    """The arguments that give these settings."""
    arguments = []
    for name, setting in settings.items():
        flag = f"--{name.replace('_', '-')}"
        if setting is True:
            arguments.append(flag)
        elif setting is not None and setting is not False:
            for text in map(str, setting if isinstance(setting, tuple) else [setting]):
                arguments += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return arguments
