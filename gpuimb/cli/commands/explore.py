"""`gpuimb explore`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import gpuimb as gi
from gpuimb.cli.console import in_flags, say
from gpuimb.cli.options import DECISION, Costing, Positive, Reading, number_or_text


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
    classified
        Also write the table to this file, with a column that says whether each row is flagged.
    column
        The name of that column.
    """
    from gpuimb.cli import dataset
    from gpuimb.cli.sheet import read_sheet
    from gpuimb.cli.writer import Output, check_new_names, check_page_output, check_table_output
    from gpuimb.report import prepare_page

    check_page_output(out, file)
    if classified is not None:
        check_table_output(classified, file)
    prepare_page()
    sheet = read_sheet(file, [truth], reading)
    check_new_names(sheet.names, [column] if classified else [], file, "--column")
    truth, score, costs = sheet.find(truth), sheet.find(score), costing.costs(sheet.find)
    split, weight = split and sheet.find(split), weight and sheet.find(weight)
    numbers = [score, *filter(None, [weight]), *(costs.columns if costs else ())]
    typed = dataset.read_typed(
        sheet, dict.fromkeys(numbers, "number") | ({split: "text"} if split else {}), reading, truth
    )
    for name in numbers:
        dataset.refuse_gaps(sheet, name, typed[name], "number")
    table = dataset.as_table(typed)
    explorer = gi.explore(
        table[truth],
        table[score],
        pos_label=dataset.find_labels(positive, table[truth], truth),
        sample_weight=table[weight] if weight else None,
        split=table[split] if split else None,
        alpha=alpha,
        costs=costs and costs.read_from(table),
        threshold=None if threshold is None else number_or_text(threshold.lower()),
        terminology=terminology,
        title=f"{score} against {truth}",
    )
    explorer.to_html(out)
    say(f"\n{in_flags(repr(explorer))}\n\nWrote {out}")
    if classified is not None:
        output = Output(sheet, typed, classified, reading)
        output.add({column: explorer.classify(table.select([score]), f"{score} flagged")[1]})
        output.write()
        say(f"Wrote {classified}, with the column {column}")
