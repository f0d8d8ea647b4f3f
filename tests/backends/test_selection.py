import multiprocessing
import sys
import warnings

import numpy as np
import pytest

import gpuimb as gi
from gpuimb.backends import describe_devices, libraries, optional, select_backend
from gpuimb.backends.cuda import opening, verification
from gpuimb.backends.estimates import Job

HUGE = 1e6
HOST = np.zeros((10, 2))


@pytest.fixture(autouse=True)
def _fresh_process(monkeypatch, tmp_path):
    monkeypatch.setattr(verification, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(opening, "_tried", {})
    monkeypatch.setattr(libraries, "_said", set())
    monkeypatch.setattr(libraries, "_broken", set())
    warnings.simplefilter("error")


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Put a package with this code ahead of any real one."""

    def write(name, code):
        (tmp_path / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return write


def chosen(core_seconds, data=HOST, threads=4, bytes_moved=0):
    return select_backend("auto", data, Job(lambda seconds: core_seconds > seconds, threads, bytes_moved)).name


def failing(status, message):
    def fail():
        raise type("CUDARuntimeError", (RuntimeError,), {"status": status})(message)

    return fail


def test_cuda_is_started_only_for_a_job_that_could_repay_it(card, monkeypatch):
    monkeypatch.setattr(verification, "any_was_tested", lambda: True)
    assert [chosen(0.01), chosen(4)] == ["cpu", "cpu"]
    assert not opening.was_tried()
    assert [chosen(12), chosen(4), chosen(0.01)] == ["gpu", "gpu", "cpu"]


def test_compiling_counts_until_the_card_has_done_it(card, monkeypatch):
    monkeypatch.setattr(verification, "_outcomes", {})
    assert chosen(20) == "cpu"
    assert not opening.was_tried()
    opening.find_obstacle()
    assert [chosen(20), chosen(HUGE), chosen(20)] == ["cpu", "gpu", "gpu"]


def test_the_transfer_the_cores_and_the_card_all_count(emulated_gpu, card):
    assert [chosen(4), chosen(4, bytes_moved=10**10)] == ["gpu", "cpu"]
    assert [chosen(HUGE, threads=32), chosen(HUGE, threads=256)] == ["gpu", "cpu"]
    card.clock_khz //= 8  # As a T4 is to an H100.
    assert [chosen(HUGE, threads=2), chosen(HUGE, threads=32)] == ["gpu", "cpu"]


def test_nothing_is_timed_where_there_is_no_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert select_backend("auto", HOST, Job(pytest.fail)).name == "cpu"


def test_a_small_job_does_not_even_look_for_a_gpu(monkeypatch):
    monkeypatch.setattr(opening, "find_spec", pytest.fail)
    monkeypatch.setattr(verification, "any_was_tested", pytest.fail)
    X = np.random.default_rng(0).normal(size=(300, 4))
    assert gi.SMOTETomek().resample(X, X[:, 0] > 1).device == "cpu"
    assert gi.gower_distances(X).shape == (300, 300)


def test_device_data_stays_unless_told_to_move(gpu):
    assert chosen(0, gpu.asarray(HOST)) == "gpu"
    assert select_backend("cpu", gpu.asarray(HOST)).name == "cpu"
    assert select_backend("gpu", HOST).name == "gpu"


def test_an_unknown_device_is_refused():
    with pytest.raises(ValueError, match="not 'cuda'"):
        select_backend("cuda", HOST)


def check_falls_back(reason):
    assert chosen(HUGE) == "cpu"
    with pytest.raises(ValueError, match=f"no usable GPU, because .*{reason}"):
        select_backend("gpu", HOST)
    described = describe_devices()
    assert described["backend"] == "cpu"
    assert reason in described["reason"]


def test_no_cupy_is_no_cause_for_a_warning(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    check_falls_back("CuPy is not installed")


def test_no_driver_is_no_cause_for_a_warning(card, monkeypatch):
    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "driverGetVersion", lambda: 0)
    check_falls_back("no NVIDIA driver")


def test_no_device_is_no_cause_for_a_warning(card, monkeypatch):
    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "getDeviceCount", failing(100, "cudaErrorNoDevice"))
    check_falls_back("sees no device")


def test_an_old_driver_warns_once_with_the_reason(card, monkeypatch):
    monkeypatch.setattr(sys.modules["cupy"].cuda.runtime, "getDeviceCount", failing(35, "driver is\ninsufficient"))
    with pytest.warns(RuntimeWarning, match="Running on the CPU.*driver is insufficient"):
        assert chosen(HUGE) == "cpu"
    check_falls_back("driver is insufficient")


def test_an_old_cupy_warns_once_with_the_reason(card, monkeypatch):
    monkeypatch.setattr(sys.modules["cupy"], "__version__", "14.1.1")
    with pytest.warns(RuntimeWarning, match=r"CuPy is 14\.1\.1, and 14\.2 or later"):
        assert chosen(HUGE) == "cpu"
    check_falls_back("14.2 or later")


def test_a_cupy_that_fails_to_import_warns_once_with_the_reason(install):
    install("cupy", "import its_missing_part")
    with pytest.warns(RuntimeWarning, match="its_missing_part"):
        assert chosen(HUGE) == "cpu"
    check_falls_back("its_missing_part")


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_tries_cuda_for_itself(emulated_gpu):
    warnings.simplefilter("ignore", DeprecationWarning)
    assert opening.was_tried()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert not pool.apply(opening.was_tried)


def test_the_description_names_the_device_and_versions(gpu):
    described = describe_devices()
    assert (described["backend"], described["reason"]) == ("gpu", None)
    assert described["device"]
    assert described["memory"] > 0
    assert described["versions"]["numpy"] == np.__version__
    assert float(described["versions"]["CUDA driver"]) >= 12


def test_an_optional_library_is_there_absent_or_broken(install):
    assert optional("json.decoder").__name__ == "json.decoder"
    assert optional("no_such_library.part") is None
    install("damaged", "raise OSError('libcuml.so is missing')")
    with pytest.warns(RuntimeWarning, match=r"without damaged.*libcuml\.so is missing"):
        assert optional("damaged.svm") is None
    assert optional("damaged.ensemble") is None
