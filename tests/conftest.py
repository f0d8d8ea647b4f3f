import importlib.util
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from gpuimb.backends import libraries
from gpuimb.backends.cpu import CpuBackend
from gpuimb.backends.cuda import open_gpu, opening, verification

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

REAL_GPU = os.environ.get("GPUIMB_TEST_GPU") == "1"
"""Set by ci/gpu.sh. With no usable GPU the tests then fail: they never fall back to emulation."""
GPU = pytest.param("gpu", marks=pytest.mark.gpu if REAL_GPU else pytest.mark.emulated)


def missing(what):
    """Skip for want of a tool, or fail where CI should have installed it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def _emulate(monkeypatch):
    if "tests.emulation.cupy_standin" not in sys.modules and importlib.util.find_spec("cupy") is None:
        missing("CuPy, whose signatures the stand-in checks")
    from tests.emulation.card import CARD
    from tests.emulation.cupy_standin import cupy

    if sys.modules.get("cupy") is not cupy:
        monkeypatch.setitem(sys.modules, "cupy", cupy)
        monkeypatch.setattr(opening, "_tried", {})
        monkeypatch.setattr(verification, "_outcomes", {0: verification.PASSED})  # test_verification.py runs the test.
        CARD.reset()
        monkeypatch.setattr(libraries, "_broken", {"cuml", "xgboost"})  # The real ones cannot use this card.
    return CARD


def _emulate_cudf(monkeypatch):
    _emulate(monkeypatch)
    from tests.emulation.cudf_standin import cudf

    monkeypatch.setitem(sys.modules, "cudf", cudf)
    return cudf


def _open(name, monkeypatch):
    if name == "cpu":
        return CpuBackend()
    if not REAL_GPU:
        _emulate(monkeypatch)
    return open_gpu()


@pytest.fixture(params=["cpu", GPU])
def backend(request, monkeypatch):
    """Each backend in turn: put inputs on it with `backend.asarray`, and read results with `to_host`."""
    return _open(request.param, monkeypatch)


@pytest.fixture(params=[GPU])
def gpu(request, monkeypatch):
    """The GPU backend alone, real or emulated."""
    return _open(request.param, monkeypatch)


@pytest.fixture(params=[pytest.param("emulated", marks=pytest.mark.emulated)])
def card(monkeypatch):
    """The emulated card, even where there is a real one. For this test, `import cupy` gives the stand-in."""
    return _emulate(monkeypatch)


@pytest.fixture
def emulated_gpu(card):
    """The GPU backend on the emulated card."""
    return open_gpu()


@pytest.fixture
def transfers(card, emulated_gpu):
    """The bytes that `emulated_gpu` has copied `to_host` and `to_device` since the last `reset()`."""
    card.transfers.reset()
    return card.transfers


@pytest.fixture(params=[GPU])
def cudf(monkeypatch):
    """The cuDF module: the real one on a real GPU, and otherwise a stand-in on the emulated card."""
    return pytest.importorskip("cudf") if REAL_GPU else _emulate_cudf(monkeypatch)


@pytest.fixture
def emulated_cudf(card, monkeypatch):
    """The stand-in for cuDF, even where there is a real one."""
    return _emulate_cudf(monkeypatch)


def _emulate_cuml(monkeypatch):
    _emulate(monkeypatch)
    from tests.emulation.model_standins import CUML

    for name, module in CUML.items():
        monkeypatch.setitem(sys.modules, name, module)
    libraries._broken.discard("cuml")
    return CUML


def _emulate_xgboost(monkeypatch):
    _emulate(monkeypatch)
    from tests.emulation.model_standins import xgboost_on_cuda

    monkeypatch.setitem(sys.modules, "xgboost", xgboost_on_cuda(pytest.importorskip("xgboost")))
    libraries._broken.discard("xgboost")


@pytest.fixture
def emulated_cuml(card, monkeypatch):
    """For this test, `import cuml` gives a stand-in on the emulated card."""
    return _emulate_cuml(monkeypatch)


@pytest.fixture
def emulated_xgboost(card, monkeypatch):
    """For this test, XGBoost claims CUDA and takes the emulated card's arrays."""
    _emulate_xgboost(monkeypatch)


@pytest.fixture
def cuml(gpu, monkeypatch):
    """For this test, `import cuml` gives the real one on a real GPU, and otherwise a stand-in."""
    if REAL_GPU:
        pytest.importorskip("cuml")
    else:
        _emulate_cuml(monkeypatch)


@pytest.fixture
def gpu_xgboost(gpu, monkeypatch):
    """For this test, XGBoost runs on the real GPU, or else takes the emulated card's arrays."""
    if not REAL_GPU:
        _emulate_xgboost(monkeypatch)
    elif not pytest.importorskip("xgboost").build_info()["USE_CUDA"]:
        pytest.skip("needs a build of XGBoost with CUDA")
