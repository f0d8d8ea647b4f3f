"""Fused code gives on a GPU the bits that NumPy gives."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuimb.backends import to_host
from gpuimb.backends.fusion import count_true, fused, take_rows

RNG = np.random.default_rng(0)
WHOLE = np.concatenate([RNG.integers(-(2**63), 2**63, 200), RNG.integers(-9, 9, 100)])
FLOATS = np.concatenate([RNG.normal(size=294), [np.nan, np.inf, -0.0, 1e-40, -3e-45, 1e-38]])


def integers(a, b):
    small = a.astype(np.int8)
    return (
        *(a + b, a - b, a * b, a << 7, a >> 7, a.view(np.uint64) >> np.uint64(7), a & b, a | b, a ^ b),
        *(a // 7, a // -7, np.minimum(a, b), np.maximum(a, 3), small * small + np.int8(100), 5 - small),
        *(a < b, a <= 3, a > b, a >= 3, (a == 3) | ~(b != 3), a.view(np.uint64).astype(np.float64)),
    )


def floats(wide, narrow):
    stepped = np.subtract(narrow, wide, dtype=np.float64)
    stepped *= 0.3
    stepped += narrow
    return (
        *(stepped, wide * wide - narrow, narrow * narrow + narrow, narrow * 0.1, np.floor(narrow), narrow > 0),
        *(wide.astype(np.float32), narrow.view(np.uint32), wide.view(np.int64), np.where(np.isnan(wide), 1, narrow)),
    )


def gathers(table, rows, weights):
    return table[rows] * weights, rows[:, None] + table.take(rows, axis=0), rows[rows], weights + 1


CASES = {
    "integers": (integers, WHOLE, WHOLE[::-1]),
    "floats": (floats, FLOATS, FLOATS[::-1].astype(np.float32)),
    "gathers": (gathers, RNG.normal(size=(3, 200)).T, RNG.integers(-150, 150, 150), np.arange(3.0)),
    "no rows": (gathers, np.ones((0, 3)), np.arange(0), np.arange(3.0)),
    "half precision": (lambda a: (a + a,), np.arange(5, dtype=np.float16)),
}


@pytest.mark.parametrize("case", CASES)
def test_results_are_those_of_numpy(gpu, case):
    function, *arrays = CASES[case]
    with np.errstate(all="ignore"):
        expected = function(*arrays)
    for ours, theirs in zip(fused(function, *map(gpu.asarray, arrays)), expected, strict=True):
        assert_array_equal(to_host(ours), theirs, strict=True)


def test_views_are_read_and_written_in_place(backend):
    table = np.arange(600).reshape(200, 3)
    out = backend.xp.zeros((100, 2), dtype=np.int32)
    fused(lambda column: column * 2, backend.asarray(table)[::-2, 1], out=out[:, 1])
    assert_array_equal(to_host(out), np.column_stack([np.zeros(100), table[::-2, 1] * 2]))


def test_counting_and_taking(backend):
    values = backend.asarray(FLOATS)
    assert count_true(lambda values: values > 0, values) == (FLOATS > 0).sum()
    assert count_true(lambda values: values > 0, values[:0]) == 0
    (taken,) = take_rows(backend.asarray([5, 5, 0]), values)
    assert_array_equal(to_host(taken), FLOATS[[5, 5, 0]])


def test_it_is_one_launch(emulated_gpu, card):
    fused(integers, emulated_gpu.asarray(WHOLE), emulated_gpu.asarray(WHOLE))
    assert card.launches == [("fused", 3)]


@pytest.mark.parametrize("function", [lambda a: a / 2, lambda a: a if a > 0 else a + 1, lambda a: a[1:], np.cumsum])
def test_what_cannot_be_fused_is_refused(gpu, function):
    with pytest.raises(TypeError):
        fused(function, gpu.asarray(FLOATS))
