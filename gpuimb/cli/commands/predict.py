"""`gpuimb predict`."""

from functools import partial
from pathlib import Path

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import say
from gpuimb.cli.options import Reading, Scheduler


def predict(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
    reasons: int = 0,
    prefix: str = "",
    scheduler: Scheduler = None,
    reading: Reading = Reading(),
) -> None:
    """Score new rows with a saved model.

    Writes the table as it was, with two more columns: probability, of the positive class, and prediction, the label at
    the model's cutoff. For example:

    `gpuimb predict results/model.gpuimb today.csv --out scored.csv`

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
    from gpuimb.cli.scoring import Scorer, score_file
    from gpuimb.io.reading import open_file
    from gpuimb.persistence.archive import Archive
    from gpuimb.persistence.model import unpack_model

    trained, _ = unpack_model(Archive.read(model, "model"), model)
    scorer = Scorer(trained, reading, prefix, whole_number(reasons, "n_reasons", least=0))
    expected = list(map(str, scorer.trained.names))
    if is_partitioned(file, out, scheduler):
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
    if trained.positive is not None:
        label = trained.classes.tolist()[trained.positive]
        count = f"{outcome.predicted[trained.positive]:,} of {outcome.predicted.sum():,} rows"
        say(f"{count} are predicted {label!r}, at the cutoff {trained.threshold:.6g}.")
    say(f"Wrote {out}, with the columns {', '.join(scorer.new_names)}")
