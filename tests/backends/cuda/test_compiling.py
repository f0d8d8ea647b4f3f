"""NVRTC compiles every variant for Ampere and Hopper, with nothing in local memory. This needs no GPU."""

import pytest

from gpuimb.backends.cuda import kernels
from gpuimb.backends.metric import FUSED_METRICS
from tests.conftest import missing

pytestmark = pytest.mark.emulated
VARIANTS = [(metric, False) for metric in FUSED_METRICS] + [("gower", True)]


@pytest.fixture
def compile_variant():
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        from ci.kernel_report import compile_variant

        load_nvidia_dynamic_lib("nvrtc")
    except (ImportError, RuntimeError):
        missing("cuda-core and NVRTC")
    return compile_variant


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize(("metric", "optional"), VARIANTS)
def test_no_kernel_spills(compile_variant, metric, optional, farthest, architecture):
    _, usage = compile_variant(kernels.options(metric, optional, farthest), architecture)
    assert {name: used.local_bytes for name, used in usage.items()} == {
        "distance_matrix": 0,
        "merge_heaps": 0,
        "scan": 0,
    }
    assert 3 * usage["scan"].shared_bytes <= 160 * 1024  # Three blocks share an A100's multiprocessor.


def test_a_spill_is_caught(compile_variant):
    crowded = kernels.source().replace("OPTIONAL ? 2 : 3", "6")
    assert compile_variant(kernels.options("manhattan"), "sm_90", crowded)[1]["scan"].local_bytes > 0
