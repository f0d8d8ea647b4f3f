"""`gpuimb predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import say
from gpuimb.cli.options import Capacity, Per, Reading, Scheduler

if TYPE_CHECKING:
    from gpuimb.cli.scorer import Scorer
    from gpuimb.cli.scoring import Outcome


def predict(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    capacity: Capacity = None,
    per: Per = None,
    reasons: int = 0,
    prefix: str = "",
    scheduler: Scheduler = None,
    reading: Reading = Reading(),
) -> None:
    """Score new rows with a saved model.

    Writes the table as it was, with two more columns: probability, of the positive class, and prediction, the label
    that the model decides on. With a capacity, or a cost of review, each row also gets an action. For example:

    `gpuimb predict results/model.gpuimb today.csv --capacity 200 --per day --out scored.csv`

    Parameters
    ----------
    model
        A model.gpuimb that `compare` wrote.
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files. Columns are matched by
        name, and those that the model does not use are carried along.
    out
        The file to write: .csv, .tsv, either with .gz, or .parquet. For a folder that is read, a folder.
    reasons
        Add this many columns, reason_1 and so on, with what does most to raise or lower each row's probability.
    prefix
        How the names of the new columns start.
    """
    from gpuimb.arguments import whole_number
    from gpuimb.cli.inputs import describe
    from gpuimb.cli.outputs import check_table_output, note_escaped
    from gpuimb.cli.scorer import Scorer
    from gpuimb.cli.scoring import score_file
    from gpuimb.evaluation.capacity import read_capacity
    from gpuimb.io.reading import open_file
    from gpuimb.persistence.archive import Archive
    from gpuimb.persistence.model import unpack_model

    trained, _ = unpack_model(Archive.read(model, "model"), model)
    capacity = read_capacity(capacity, per)
    scorer = Scorer(trained, reading, prefix, whole_number(reasons, "n_reasons", least=0), capacity, per)
    expected = list(map(str, scorer.trained.names))
    if is_partitioned(file, out, scheduler):
        if capacity is not None:
            raise ValueError(
                "--capacity ranks all the rows together, so --out must be one file, such as scored.parquet."
            )
        from gpuimb.distributed import write_parquet

        with open_folder(file, out, scheduler, model) as frame:
            score = partial(scorer.score_partition, folder=file)
            write_parquet(frame.map_partitions(score, meta=score(frame._meta)), out)
        say(f"Wrote {frame.npartitions:,} files to {out}")
        return
    check_table_output(out, model, file)
    outcome = score_file(scorer, open_file(file, expected, reading), out)
    describe(outcome.last_chunk, outcome.parsed)
    note_escaped(outcome.escaped)
    for line in _summary(scorer, outcome):
        say(line)
    say(f"Wrote {out}, with the columns {', '.join(scorer.new_names)}")


def _summary(scorer: "Scorer", outcome: "Outcome") -> list[str]:
    model = scorer.model
    n_rows = outcome.predicted.sum()
    if not scorer.has_actions:
        if model.positive is None:
            return []
        count = f"{outcome.predicted[model.positive]:,} of {n_rows:,} rows"
        by_row = scorer.reads_costs(outcome.last_chunk)
        how = "each by its own expected cost" if by_row else f"at the cutoff {model.threshold:.6g}"
        return [f"{count} are predicted {model.classes.tolist()[model.positive]!r}, {how}."]
    counts = zip(scorer.decider.action_names, outcome.actions, strict=True)
    lines = [f"Rows by action: {'; '.join(f'{name} {count:,}' for name, count in counts if count)}."]
    if scorer.capacity is not None and scorer.decider.has_costs:
        saving = f"{outcome.saving:,.0f}" if outcome.saving >= 100 else f"{outcome.saving:.3g}"
        rest = f"{outcome.n_left_out:,} more would be" if outcome.n_left_out else "No other row is"
        lines.append(f"The rows within the capacity are expected to save {saving}. {rest} worth a place.")
    return lines
