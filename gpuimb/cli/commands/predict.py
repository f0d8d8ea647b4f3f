"""`gpuimb predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import say
from gpuimb.cli.options import Reading, Scheduler

if TYPE_CHECKING:
    from gpuimb.classifier import ImbalancedClassifier
    from gpuimb.io.inference import ParsedColumn
    from gpuimb.io.raw import RawTable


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
    from gpuimb.classifier import ImbalancedClassifier
    from gpuimb.cli.inputs import describe
    from gpuimb.cli.outputs import check_table_output, write_table
    from gpuimb.io.reading import read_raw
    from gpuimb.io.source_format import SourceFormat
    from gpuimb.io.writing import TableWriter

    classifier = ImbalancedClassifier.load(model)
    if is_partitioned(file, out, scheduler):
        from gpuimb.distributed import write_parquet

        with open_folder(file, out, scheduler, model) as frame:
            score = partial(_score_partition, folder=file, classifier=classifier, reading=reading, prefix=prefix)
            write_parquet(frame.map_partitions(score, meta=score(frame._meta)), out)
        say(f"Wrote {frame.npartitions:,} files to {out}")
        return
    check_table_output(out, model, file)
    raw = read_raw(file, [str(column.name) for column in classifier.schema_.measured], reading)
    parsed, added = _score(raw, classifier, reading, prefix)
    describe(raw, parsed)
    predicted = added[f"{prefix}prediction"]
    writer = TableWriter(raw, parsed, out, reading)
    source_format = SourceFormat.from_dict(classifier.source_format_)
    if writer.as_text and source_format.labels:
        added[f"{prefix}prediction"] = source_format.write_labels(predicted)
    writer.add(added)
    write_table(writer)
    if classifier.threshold_ is not None:
        label = classifier.pos_label_
        count = f"{(predicted == label).sum():,} of {len(predicted):,} rows"
        say(f"{count} are predicted {label!r}, at the cutoff {classifier.threshold_:.6g}.")
    say(f"Wrote {out}, with the columns {', '.join(added)}")


def _score_partition(part: Any, folder: Path, classifier: "ImbalancedClassifier", reading: Reading, prefix: str) -> Any:
    import pandas as pd
    import pyarrow as pa

    from gpuimb.io.raw import RawTable

    raw = RawTable(folder, pa.Table.from_pandas(part, preserve_index=False), is_text=False)
    # An empty partition must give labels the type that the others do.
    label_type = pa.array(classifier.classes_).type
    for name, values in _score(raw, classifier, reading, prefix)[1].items():
        array = pa.array(values, label_type if name == f"{prefix}prediction" else pa.float64())
        part = part.assign(**{name: pd.arrays.ArrowExtensionArray(array)})
    return part


def _score(
    raw: "RawTable", classifier: "ImbalancedClassifier", reading: Reading, prefix: str
) -> "tuple[dict[str, ParsedColumn], dict[str, Any]]":
    """The columns that the model read, and those to add."""
    from gpuimb.cli.outputs import check_new_names
    from gpuimb.io.schema import parse_like

    table, parsed = parse_like(raw, classifier, reading)
    classes = classifier.classes_
    if classifier.threshold_ is None:
        probabilities = classifier.predict_proba(table)
        added = {f"probability_{label}": probabilities[:, j] for j, label in enumerate(classes)}
        added["prediction"] = classes[probabilities.argmax(axis=1)]
    else:
        probability = classifier.positive_probability(table)
        positive = classes.tolist().index(classifier.pos_label_)
        flagged = probability >= classifier.threshold_
        added = {"probability": probability, "prediction": classes[(flagged == bool(positive)).astype(int)]}
    added = {prefix + name: values for name, values in added.items()}
    check_new_names(raw.names, list(added), raw.path, "--prefix")
    return parsed, added
