"""Where CuPy differs from NumPy: flush-to-zero, histograms of many bins, and reductions down long columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.backends.counting import MAX_HISTOGRAM_BINS, bincount
from gpuimb.backends.subnormals import convert
from gpuimb.sampling.interpolations import repeat_positions
from gpuimb.tables import bounds
from tests.emulation.card import CARD

RNG = np.random.default_rng(0)
Y = np.arange(200) % 5 == 0
TINY = ((RNG.random(200) + Y / 2) * 1e-39).astype(np.float32)


@pytest.fixture
def flushing(gpu):
    """A GPU that flushes to zero, as a real one always does."""
    CARD.flush_to_zero = True
    yield gpu
    CARD.flush_to_zero = False


def test_a_gpu_takes_tiny_numbers_for_zero(flushing):
    assert not bool((flushing.asarray(TINY) * np.float32(2) > 0).any())


def test_conversions_keep_tiny_numbers(flushing):
    narrow = np.concatenate([TINY, -TINY, np.array([0, -0.0, 1, np.nan, np.inf, 1e-45, 1.2e-38], np.float32)])
    wide = narrow.astype(np.float64) * 0.9
    assert to_host(convert(flushing.asarray(narrow), np.float64)).tobytes() == narrow.astype(np.float64).tobytes()
    assert to_host(convert(flushing.asarray(wide), np.float32)).tobytes() == wide.astype(np.float32).tobytes()


@pytest.mark.parametrize("on_host", [False, True])
def test_tiny_scores_are_not_tied(flushing, on_host):
    scores = TINY if on_host else flushing.asarray(TINY)
    found, expected = gi.sweep(Y, scores, device="gpu"), gi.sweep(Y, TINY, device="cpu")
    assert found.roc_auc == pytest.approx(expected.roc_auc, rel=1e-12)
    assert found.best("f1").threshold == expected.best("f1").threshold
    assert_array_equal(to_host(found.best("f1").flag(scores)), expected.best("f1").flag(TINY))
    both = np.column_stack([-TINY, TINY])
    areas = [gi.multiclass_sweep(Y, both, device=device)[True].roc_auc for device in ("gpu", "cpu")]
    assert areas[0] == pytest.approx(areas[1], rel=1e-12)


def test_new_rows_keep_tiny_numbers(flushing):
    X = np.column_stack([RNG.random(200), np.where(np.arange(200) % 3, TINY, 1)]).astype(np.float32)
    found, expected = (gi.SMOTE(random_state=0).fit_resample(table, Y)[0] for table in (flushing.asarray(X), X))
    assert to_host(found).tobytes() == expected.tobytes()


def test_new_rows_of_a_frame_keep_tiny_numbers(flushing, cudf):
    X = pd.DataFrame({"wide": RNG.random(200), "narrow": np.where(np.arange(200) % 3, TINY, np.float32(1))})
    found, expected = (gi.SMOTE(random_state=0).fit_resample(table, Y)[0] for table in (cudf.from_pandas(X), X))
    assert_array_equal(found.to_pandas()["narrow"], expected["narrow"])


def test_any_number_of_bins_is_counted(backend):
    for n_bins in (3, 3 * MAX_HISTOGRAM_BINS):
        codes = RNG.integers(0, n_bins, 500)
        counts = to_host(bincount(backend.asarray(codes), minlength=n_bins + 1))
        assert counts.dtype == np.int64
        assert_array_equal(counts, np.bincount(codes, minlength=n_bins + 1))


def test_long_jobs_use_no_bin_for_each_row(emulated_gpu):
    """The stand-in refuses a histogram of so many bins."""
    n = 3 * MAX_HISTOGRAM_BINS
    y = emulated_gpu.asarray(np.arange(n) % 5 < 2)
    scores = emulated_gpu.asarray(RNG.random(n)) + y
    assert len(gi.RandomOverSampler().fit_resample(scores[:, None], y)[1]) > n
    assert gi.sweep(y, scores).roc_auc_interval(groups=np.arange(n) // 2).high > 0.99


def test_any_run_of_repeated_positions(backend):
    counts = RNG.integers(0, 4, 50).astype(np.uint8)
    whole = np.repeat(np.arange(50), counts)
    for start, stop in (0, None), (7, 30), (11, 11):
        assert_array_equal(to_host(repeat_positions(backend.asarray(counts), start, stop)), whole[start:stop])


@pytest.mark.parametrize("n_rows", [1, 31, 32, 101])
def test_bounds_hold_for_any_count_of_rows(backend, monkeypatch, n_rows):
    monkeypatch.setattr(bounds, "_GPU_FOLDED_CELLS", 100)
    values = np.column_stack([RNG.normal(size=n_rows), np.arange(n_rows), np.arange(n_rows)])
    values[-1, 1] += 0.5
    values[1::7, 2] = np.nan
    found = bounds.find_bounds(backend.asarray(values))
    assert_array_equal(found, [np.nanmin(values, 0), np.nanmax(values, 0), np.isnan(values).any(0), [0, 0, 1]])
