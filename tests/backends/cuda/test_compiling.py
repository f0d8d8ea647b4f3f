"""NVRTC compiles every variant for Turing to Hopper, with nothing in local memory. This needs no GPU."""

import pytest

from gpuimb.backends.cuda import kernels, tracing
from gpuimb.backends.metric import FUSED_METRICS
from tests.backends.test_fusion import CASES
from tests.conftest import missing

pytestmark = pytest.mark.emulated
VARIANTS = [(metric, False) for metric in FUSED_METRICS] + [("gower", True)]
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
SCANS = [("gower", optional, False, architecture) for optional in (False, True) for architecture in ARCHITECTURES]
SCANS += [(metric, False, False, architecture) for metric in FUSED_METRICS[1:] for architecture in ("sm_75", "sm_90")]
SCANS += [(*variant, True, "sm_80") for variant in VARIANTS]
"""Each variant, and each architecture. ci/kernel_report.py compiles every pair of the two."""


@pytest.fixture
def compile_program():
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        from ci.kernel_report import compile_program

        load_nvidia_dynamic_lib("nvrtc")
    except (ImportError, RuntimeError):
        missing("cuda-core and NVRTC")
    return compile_program


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_layout_and_the_matrix_do_not_spill(compile_program, architecture):
    for program in (kernels.layout_program(), kernels.matrix_program("gower")):
        _, usage = compile_program(program, architecture)
        assert {used.local_bytes for used in usage.values()} == {0}


@pytest.mark.parametrize(("metric", "optional", "farthest", "architecture"), SCANS)
def test_the_scan_does_not_spill_and_two_blocks_fit_a_t4(compile_program, metric, optional, farthest, architecture):
    _, usage = compile_program(kernels.scan_program(metric, optional, farthest), architecture)
    assert {name: used.local_bytes for name, used in usage.items()} == {"merge_heaps": 0, "scan": 0}
    assert 2 * usage["scan"].shared_bytes <= 64 * 1024
    assert 2 * usage["scan"].registers * kernels.THREADS <= 64 * 1024


@pytest.mark.parametrize("case", ["integers", "floats", "gathers"])
def test_fused_code_compiles(compile_program, emulated_gpu, monkeypatch, case):
    programs = []
    monkeypatch.setattr(tracing, "launch", lambda gpu, program, *_: programs.append(program))
    function, *arrays = CASES[case]
    tracing.run_traced(emulated_gpu, function, *map(emulated_gpu.asarray, arrays))
    assert compile_program(programs[0], "sm_75")[1]["fused"].local_bytes == 0


def test_a_spill_is_caught(compile_program):
    program = kernels.scan_program("manhattan")
    crowded = program._replace(code=program.code.replace("SUMS_GROW ? 3 : 2", "6"))
    assert compile_program(crowded, "sm_90")[1]["scan"].local_bytes > 0
