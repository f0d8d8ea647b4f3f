"""`gpuimb info --self-test`."""

import re
import sys

import pytest

from gpuimb import self_test
from gpuimb.backends.cuda import opening, verification
from gpuimb.backends.cuda.backend import CudaBackend
from gpuimb.backends.cuda.index import CudaIndex


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(verification, "cache_folder", lambda: tmp_path)


@pytest.fixture
def one_job(monkeypatch):
    monkeypatch.setattr(self_test, "_JOBS", {"Gower matrix": self_test._JOBS["Gower matrix"]})


def verdicts(out, device):
    return dict(re.findall(rf"^(.*?) +{device} +(agrees|differs|failed|skipped)", out, re.MULTILINE))


def test_every_job_agrees_on_both_devices(run, cudf, cuml, gpu_xgboost):
    out = run("info", "--self-test").out
    assert verdicts(out, "gpu") == dict.fromkeys(self_test.JOB_NAMES, "agrees")
    assert verdicts(out, "cpu") == dict.fromkeys(self_test._JOBS, "agrees")
    assert verification.any_was_tested()


def test_with_no_gpu_the_cpu_is_tested_alone(run, monkeypatch, one_job):
    monkeypatch.setattr(opening, "_tried", {})
    monkeypatch.setitem(sys.modules, "cupy", None)
    out = run("info", "--self-test").out
    assert (verdicts(out, "cpu"), verdicts(out, "gpu")) == ({"Gower matrix": "agrees"}, {})


def test_a_job_whose_library_is_missing_is_skipped(run, card, monkeypatch):
    monkeypatch.setattr(self_test, "_JOBS", {"Logistic regression": self_test._JOBS["Logistic regression"]})
    assert re.search(r"Logistic regression +gpu +skipped +needs cuML", run("info", "--self-test").out)


def test_a_wrong_answer_fails(run, card, monkeypatch, one_job):
    distances = CudaBackend.distances
    monkeypatch.setattr(CudaBackend, "distances", lambda *arguments: distances(*arguments) * (1 + 2.0**-52))
    outcome = run("info", "--self-test", status=1)
    assert verdicts(outcome.out, "gpu")["Gower matrix"] == "differs"
    assert "Gower matrix on the GPU" in outcome.err


@pytest.mark.parametrize("job", ["Gower neighbours", "Euclidean neighbours"])
def test_the_right_neighbours_at_wrong_distances_fail(run, card, monkeypatch, job):
    search = CudaIndex.search

    def one_bit_off(*arguments):
        found = search(*arguments)
        return found._replace(distances=found.distances * (1 + 2.0**-52))

    monkeypatch.setattr(self_test, "_JOBS", {job: self_test._JOBS[job]})
    monkeypatch.setattr(CudaIndex, "search", one_bit_off)
    assert verdicts(run("info", "--self-test", status=1).out, "gpu")[job] == "differs"


def test_an_error_fails_with_its_reason(run, card, monkeypatch, one_job):
    def fail(*_):
        raise OSError("an illegal address")

    monkeypatch.setattr(CudaBackend, "distances", fail)
    assert re.search(r"gpu +failed +OSError: an illegal address", run("info", "--self-test", status=1).out)


def test_a_gpu_that_does_not_start_fails(run, card, monkeypatch, one_job):
    monkeypatch.setattr(sys.modules["cupy"], "__version__", "14.0.1")
    assert re.search(r"gpu +failed +CuPy is 14\.0\.1", run("info", "--self-test", status=1).out)


def test_it_clears_a_fault_that_was_remembered(run, card, monkeypatch, one_job):
    monkeypatch.setattr(verification, "_outcomes", {0: verification._MISMATCH})
    assert "GPU fault" in run("info").out
    run("info", "--self-test")
    assert "GPU fault" not in run("info").out
