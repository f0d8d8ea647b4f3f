import csv
from typing import NamedTuple

import pytest

for _library in ("chardet", "cyclopts", "duckdb"):
    pytest.importorskip(_library)

from gpuimb.cli import main  # noqa: E402
from gpuimb.cli.columns import INFER, read_columns  # noqa: E402
from gpuimb.cli.options import Reading  # noqa: E402
from gpuimb.cli.sheet import read_sheet  # noqa: E402


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUIMB_TRACEBACK", raising=False)

    def run(*arguments, status=0):
        outcome = Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        assert "not expected" not in outcome.err
        return outcome

    return run


def read_values(path, wishes=None, **overrides):
    reading = Reading(**overrides)
    sheet = read_sheet(path, ["y"], reading)
    typed = read_columns(sheet, wishes or dict.fromkeys(sheet.names, INFER), reading)
    return {name: column.values.to_pylist() for name, column in typed.items()}


@pytest.fixture
def read(tmp_path):
    """The typed columns of a file with this content, whose target is y."""

    def read(content, name="table.csv", **overrides):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_values(path, **overrides)

    return read


def rows_of(path, delimiter=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))
