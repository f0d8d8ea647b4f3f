"""The stand-in must refuse what CuPy refuses, or passing over it would mean nothing."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

REFUSALS = TypeError, ValueError, AttributeError, NotImplementedError
MISTAKES = {
    "host operand": lambda xp, a: a + np.ones(4),
    "host operand on the left": lambda xp, a: np.ones(4) + a,
    "host operand in place": lambda xp, a: np.ones(4).__iadd__(a),
    "host operand of a ufunc": lambda xp, a: xp.maximum(a, np.ones(4)),
    "list operand": lambda xp, a: a * [1, 2, 3, 4],
    "host array to a function": lambda xp, a: xp.flatnonzero(np.ones(4)),
    "host array among several": lambda xp, a: xp.concatenate([a, np.ones(4)]),
    "host keys": lambda xp, a: xp.searchsorted(a, np.ones(4)),
    "host assignment": lambda xp, a: a.__setitem__(slice(None), np.ones(4)),
    "implicit copy to the host": lambda xp, a: np.asarray(a),
    "device index on the host": lambda xp, a: np.ones(4)[xp.arange(2)],
    "device scalar as a count": lambda xp, a: range(xp.arange(4).max()),
    "text": lambda xp, a: xp.asarray(np.array(["a"])),
    "dates": lambda xp, a: a.astype("datetime64[s]"),
    "missing function": lambda xp, a: xp.errstate,
    "missing option": lambda xp, a: a.max(initial=0),
    "missing ufunc option": lambda xp, a: xp.add(a, a, where=a > 0),
    "missing ufunc method": lambda xp, a: xp.maximum.accumulate(a),
    "unstable sort": lambda xp, a: xp.sort(a, kind="quicksort"),
    "keys in a tuple": lambda xp, a: xp.lexsort((a, a)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_what_cupy_refuses_is_refused(gpu, mistake):
    """On a real GPU, this holds the stand-in's rules against CuPy itself."""
    with pytest.raises(REFUSALS):
        MISTAKES[mistake](gpu.xp, gpu.xp.arange(4.0))


ON_THE_REAL_CUPY = """
import os
from tests.emulation.null_runtime import cupy
from tests.emulation.test_cupy_standin import MISTAKES, REFUSALS
for name, mistake in MISTAKES.items():
    try:
        mistake(cupy, cupy.arange(4.0))
    except REFUSALS:
        print(name, flush=True)
os._exit(0)
"""


def test_the_installed_cupy_refuses_each_of_them(card, request):
    """Over a CUDA runtime that does nothing, so that a rule which only some releases have is caught with no GPU."""
    command = [sys.executable, "-c", ON_THE_REAL_CUPY]
    refused = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, check=True).stdout
    assert refused.splitlines() == list(MISTAKES)


def test_what_a_gpu_gets_silently_wrong_is_flagged(emulated_gpu):
    xp = emulated_gpu.xp
    with pytest.raises(IndexError, match="out of bounds"):
        xp.arange(4)[xp.asarray([4])]
    with pytest.raises(IndexError, match="repeated"):
        xp.arange(4)[xp.asarray([1, 1])] = xp.asarray([5, 6])
    assert xp.isnan(xp.empty(3)).all()


def test_results_stay_on_the_device(gpu):
    xp = gpu.xp
    a = xp.asarray([3.0, 1.0, 2.0])
    results = [a.sum(), a[0], np.float64(2) * a, np.float64(2) < a, np.sqrt(a), np.sort(a), xp.count_nonzero(a)]
    assert all(isinstance(result, xp.ndarray) for result in [*results, pickle.loads(pickle.dumps(a))])
    assert xp.argsort(a, kind="stable").tolist() == [1, 2, 0]


def test_transfers_are_counted(emulated_gpu, transfers):
    a = emulated_gpu.asarray(np.ones(100))
    assert (transfers.to_device, transfers.to_host) == (800, 0)
    assert float((a + a).sum()) == 200
    emulated_gpu.to_host(a[:10])
    assert (transfers.to_device, transfers.to_host) == (800, 88)


def test_memory_runs_out_and_comes_back(emulated_gpu, card):
    card.memory = card.used + 1000
    view = emulated_gpu.xp.zeros(100)[:2]
    assert emulated_gpu.free_memory() == 200
    with pytest.raises(MemoryError):
        emulated_gpu.xp.zeros(100)
    del view
    assert emulated_gpu.free_memory() == 1000
