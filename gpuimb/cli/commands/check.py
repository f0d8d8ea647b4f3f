"""`gpuimb check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimb.cli.console import say
from gpuimb.cli.options import Names, Reading

if TYPE_CHECKING:
    from gpuimb.io.options import ReadOptions
    from gpuimb.io.raw import RawTable
    from gpuimb.models.trained import TrainedModel

ACT = 3
"""The exit status of a check that calls for action. An error gives 1, and wrong usage 2."""


def check(
    model: Path,
    file: Path,
    /,
    *,
    out: Path | None = None,
    truth: str | None = None,
    by: Names = (),
    time: str | None = None,
    ignore: Names = (),
    table: Path | None = None,
    reading: Reading = Reading(),
) -> int:
    """Check whether a saved model still suits new rows.

    Compares each column and the scores with those of training, and with labels the results too. The exit status is 0 if
    no action is needed, 3 if some is, and 1 if the check could not be made. For example:

    `gpuimb check model.gpuimb last_month.csv --truth fraud --time time --by channel --out check.html`

    Parameters
    ----------
    model
        A model file that `fit` or `compare` wrote.
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files.
    out
        An HTML file to write.
    truth
        The column that holds the true classes. It may be blank where they are not known yet.
    by
        A column to show results by, such as the channel. Repeat it for more.
    time
        A column of dates, or of numbers, to show results over.
    ignore
        A column that is expected to change, such as the month, and is to raise no alarm. Repeat it for more.
    table
        A .csv file to write every figure to.
    """
    from gpuimb.cli.outputs import check_output, check_page_output
    from gpuimb.files import replacing_all
    from gpuimb.io.formulas import spreadsheet_safe
    from gpuimb.io.reading import read_raw
    from gpuimb.io.trained import TrainedColumns
    from gpuimb.monitoring.checking import check as check_rows
    from gpuimb.persistence.archive import Archive
    from gpuimb.persistence.model import unpack_model

    if out is not None:
        check_page_output(out, model, file)
    if table is not None:
        check_output(table, model, file)
        if table.suffix.lower() != ".csv":
            raise ValueError(f"{table.name} must end in .csv.")
    trained, _ = unpack_model(Archive.read(model, "model"), model)
    columns = TrainedColumns.of(trained, trained.table.source_format)
    raw = read_raw(file, list(map(str, columns.names)), reading)
    found = check_rows(trained, **_read(trained, raw, reading, truth, by, time, ignore))
    with replacing_all([path for path in (out, table) if path is not None]) as scratch:
        if out is not None:
            found.to_html(scratch[0], title=f"{model.name} on {file.name}")
        if table is not None:
            spreadsheet_safe(found.table).to_csv(scratch[-1], index=False)
    say(f"\n{found!r}")
    if written := [str(path) for path in (out, table) if path is not None]:
        say(f"\nWrote {' and '.join(written)}")
    return ACT if found.needs_action else 0


def _read(
    model: "TrainedModel",
    raw: "RawTable",
    options: "ReadOptions",
    truth: str | None,
    by: Names,
    time: str | None,
    ignore: Names,
) -> dict[str, Any]:
    """The arguments of a check, from a file and the flags that name its columns."""
    from gpuimb.cli.inputs import as_table, describe
    from gpuimb.io.columns import refuse_problems
    from gpuimb.io.inference import INFER
    from gpuimb.io.names import match_levels
    from gpuimb.io.schema import LENIENT, dtype_of_levels
    from gpuimb.io.trained import TrainedColumns
    from gpuimb.tables import open_table

    columns = TrainedColumns.of(model, model.table.source_format)
    parsed = columns.parse(raw, options)
    trained_name = dict(zip(parsed, columns.names, strict=True))
    truth, time = (name and raw.find(name) for name in (truth, time))
    segments = list(map(raw.find, by))
    costs = {name: raw.find(name) for name in getattr(model.rule, "columns", {}).values() if name not in columns.names}
    labels = list(model.class_of_label)
    dtypes = dict.fromkeys(segments, LENIENT) | dict.fromkeys(costs.values(), "number")
    dtypes |= ({time: INFER} if time else {}) | ({truth: dtype_of_levels(labels)} if truth else {})
    others = {name: dtype for name, dtype in dtypes.items() if name not in parsed}
    every = parsed | columns.parse_others(raw, others, options)
    refuse_problems(every)
    describe(raw, every)
    X, cells = columns.table(parsed), as_table(every)
    y = cells[truth] if truth else None
    if truth and every[truth].storage == "text":
        y = match_levels(y, list(map(str, labels)))
    own_name = {own: name for name, own in costs.items()} | trained_name
    return {
        "X": open_table(X).with_columns({name: cells[own] for name, own in costs.items()}) if costs else X,
        "y": y,
        "by": [cells.select([name]) for name in segments],
        "time": trained_name.get(time, cells[time]) if time else None,
        "ignore": [own_name.get(name, name) for name in map(raw.find, ignore)],
    }
