"""`gpuimb explore`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import gpuimb as gi
from gpuimb.cli.console import say
from gpuimb.cli.options import DECISION, Costing, Positive, Reading
from gpuimb.io.options import number_or_text


def explore(
    file: Path,
    /,
    *,
    truth: str,
    score: str,
    out: Path,
    positive: Positive = (),
    split: str | None = None,
    weight: str | None = None,
    alpha: float = 0.05,
    terminology: Literal["general", "medical", "machine_learning", "manufacturing"] = "general",
    threshold: Annotated[str | None, Parameter(group=DECISION)] = None,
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
        The column that holds the scores. Higher means more likely positive.
    out
        The HTML file to write.
    split
        A column of groups, such as train, validation and test, to show results for.
    weight
        A column of row weights.
    alpha
        One minus the confidence of the intervals.
    terminology
        Whose words to use for the measures.
    threshold
        A number, or what to choose it for: youden, top_left, errors, mcc or f1. By default least cost, or else youden.
    strict
        Flag a row only if its score is above the threshold, and not if it equals it.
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
    costs = costing.costs(raw.find)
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
        alpha=alpha,
        costs=costs and costs.read_from(table),
        threshold=None if threshold is None else number_or_text(threshold.lower()),
        strict=strict,
        actions=table[action] if action else None,
        terminology=terminology,
        title=f"{score} against {truth}",
    )
    explorer.to_html(out)
    say(f"\n{explorer!r}\n\nWrote {out}")
    if classified is not None:
        writer = TableWriter(raw, parsed, classified, reading)
        writer.add({column: explorer.classify(table.select([score]), f"{score} flagged")[1]})
        write_table(writer)
        say(f"Wrote {classified}, with the column {column}")
