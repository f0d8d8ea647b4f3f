import pytest

for _library in ("chardet", "duckdb"):
    pytest.importorskip(_library)

from gpuimb.io.options import ReadOptions  # noqa: E402
from gpuimb.io.reading import read_raw  # noqa: E402
from gpuimb.io.schema import dtypes_for, parse_file  # noqa: E402


def read_values(path, **overrides):
    options = ReadOptions(**overrides)
    raw = read_raw(path, ["y"], options)
    return {name: column.values.to_pylist() for name, column in parse_file(raw, dtypes_for(raw, {}), options).items()}


@pytest.fixture
def read(tmp_path):
    """The parsed columns of a file with this content, whose target is y."""

    def read(content, name="table.csv", **overrides):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_values(path, **overrides)

    return read
