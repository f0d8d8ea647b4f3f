"""The conda environment asks for what pyproject.toml does, and both leave room for RAPIDS."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CONDA_NAMES = {"duckdb": "python-duckdb", "cupy-cuda12x": "cupy", "cupy-cuda13x": "cupy"}
RAPIDS = "26.10"
RAPIDS_ALLOWS = {"numba": "0.64.0", "numpy": "2.4.0", "pandas": "3.0.0", "dask": "2026.7.1"}
"""The newest series that it admits, of each package that it caps."""


def wanted(*extras):
    lines = PROJECT["dependencies"] + [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    return {CONDA_NAMES.get(found.name, found.name): found.specifier for found in map(Requirement, lines)}


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_the_conda_environment_has_the_same_pins(extra):
    *lines, from_pip = pytest.importorskip("yaml").safe_load((ROOT / "environment-gpu.yml").read_text())["dependencies"]
    assert [Requirement(line).name for line in from_pip["pip"]] == ["xgboost"]
    apart = {"pip", f"python{PROJECT['requires-python']}", "cuda-version=13", f"cudf={RAPIDS}", f"cuml={RAPIDS}"}
    assert apart <= set(lines)
    pins = {found.name: found.specifier for found in map(Requirement, set(lines) - apart)}
    assert pins == wanted(extra)


def test_the_lower_bounds_admit_what_rapids_pins():
    pins = wanted("dask")
    assert [name for name, version in RAPIDS_ALLOWS.items() if version not in pins[name]] == []
