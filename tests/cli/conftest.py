import csv
from typing import NamedTuple

import pytest

for _library in ("chardet", "cyclopts", "duckdb"):
    pytest.importorskip(_library)

from gpuimb.cli import main  # noqa: E402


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


def rows_of(path, delimiter=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))
