"""`gpuimb predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import note, say
from gpuimb.cli.options import Reading, Scheduler

if TYPE_CHECKING:
    from gpuimb.classifier import ImbalancedClassifier
    from gpuimb.cli.columns import Typed
    from gpuimb.cli.habits import Habits
    from gpuimb.cli.sheet import Sheet


def predict(
    model: Path,
    file: Path,
    /,
    *,
    out: Path,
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
    prefix
        How the names of the two columns start.
    """
    from gpuimb.cli.columns import describe
    from gpuimb.cli.habits import load_model
    from gpuimb.cli.sheet import read_sheet
    from gpuimb.cli.writer import Output, check_table_output

    classifier, habits = load_model(model)
    if is_partitioned(file, out, scheduler):
        from gpuimb.distributed import write_parquet

        with open_folder(file, out, scheduler, model) as frame:
            score = partial(
                _score_partition, folder=file, classifier=classifier, habits=habits, reading=reading, prefix=prefix
            )
            write_parquet(frame.map_partitions(score, meta=score(frame._meta)), out)
        say(f"Wrote {frame.npartitions:,} files to {out}")
        return
    check_table_output(out, model, file)
    sheet = read_sheet(file, [str(column.name) for column in classifier.schema_.measured], reading)
    typed, added = _score(sheet, classifier, habits, reading, prefix)
    note(describe(sheet, typed))
    output = Output(sheet, typed, out, reading)
    column = f"{prefix}prediction"
    output.add(added | {column: habits.spell(added[column])} if output.as_text and habits.labels else added)
    output.write()
    if classifier.threshold_ is not None:
        flagged, n_rows = (added[column] == classifier.pos_label_).sum(), sheet.cells.num_rows
        label, cutoff = classifier.pos_label_, classifier.threshold_
        say(f"{flagged:,} of {n_rows:,} rows are predicted {label!r}, at the cutoff {cutoff:.6g}.")
    say(f"Wrote {out}, with the columns {', '.join(added)}")


def _score_partition(
    part: Any, folder: Path, classifier: "ImbalancedClassifier", habits: "Habits", reading: Reading, prefix: str
) -> Any:
    import pandas as pd
    import pyarrow as pa

    from gpuimb.cli.sheet import Sheet

    sheet = Sheet(folder, pa.Table.from_pandas(part, preserve_index=False), is_text=False)
    # An empty partition must give labels the type that the others do.
    label_type = pa.array(classifier.classes_).type
    for name, values in _score(sheet, classifier, habits, reading, prefix)[1].items():
        array = pa.array(values, label_type if name == f"{prefix}prediction" else pa.float64())
        part = part.assign(**{name: pd.arrays.ArrowExtensionArray(array)})
    return part


def _score(
    sheet: "Sheet", classifier: "ImbalancedClassifier", habits: "Habits", reading: Reading, prefix: str
) -> "tuple[dict[str, Typed], dict[str, Any]]":
    """The columns that the model read, and those to add."""
    from gpuimb.cli.dataset import read_like
    from gpuimb.cli.writer import check_new_names

    table, typed = read_like(sheet, classifier.schema_, habits, reading)
    classes = classifier.classes_
    if classifier.threshold_ is None:
        probabilities = classifier.predict_proba(table)
        added = {f"probability_{label}": probabilities[:, j] for j, label in enumerate(classes)}
        added["prediction"] = classes[probabilities.argmax(axis=1)]
    else:
        probability, positive = classifier.positive_probability(table), classes.tolist().index(classifier.pos_label_)
        flagged = probability >= classifier.threshold_
        added = {"probability": probability, "prediction": classes[(flagged == bool(positive)).astype(int)]}
    added = {prefix + name: values for name, values in added.items()}
    check_new_names(sheet.names, list(added), sheet.path, "--prefix")
    return typed, added
