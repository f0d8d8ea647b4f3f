"""Where commands write. A place that would cost the user an input, or cannot be used, is refused before any work."""

from collections.abc import Sequence
from pathlib import Path

from gpuimb.cli.console import note
from gpuimb.io.names import fold
from gpuimb.io.writing import TableWriter, is_table_name


def check_output(out: Path, *inputs: Path, folder: bool = False) -> None:
    real = out.resolve()
    for source in filter(Path.exists, inputs):
        for place in filter(Path.exists, (real, *real.parents)):
            if place.samefile(source):
                clash = "is" if place == real else "lies inside"
                raise ValueError(f"{out} {clash} the input {source}. Write to another place.")
    if real.exists() and real.is_dir() != folder:
        found, needed = ("file", "folder") if folder else ("folder", "file")
        raise ValueError(f"{out} is a {found}, and --out needs a {needed}.")
    if not (parent := next(place for place in real.parents if place.exists())).is_dir():
        raise ValueError(f"{out} cannot be written, as {parent} is a file.")


def check_table_output(out: Path, *inputs: Path) -> None:
    check_output(out, *inputs)
    if not is_table_name(out):
        raise ValueError(f"{out.name} must end in .csv or .tsv, either with .gz, or .parquet, to say what to write.")


def check_page_output(out: Path, *inputs: Path) -> None:
    check_output(out, *inputs)
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{out.name} must end in .html, as it will be a page.")


def check_new_names(names: Sequence[str], added: Sequence[str], where: object, flag: str) -> None:
    taken = {fold(name): name for name in names}
    for name in added:
        if fold(name) in taken:
            raise ValueError(f"{where} already has a column {taken[fold(name)]!r}. Choose another name with {flag}.")


def write_table(writer: TableWriter) -> None:
    note_escaped(writer.write())


def note_escaped(names: Sequence[str]) -> None:
    for name in names:
        note(f"  Column {name!r} has text that a spreadsheet would run, so it gets an apostrophe. Parquet would not.")
