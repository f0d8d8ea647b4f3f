import numpy as np
import pytest

import gpuimb as gi
from gpuimb.evaluation.batches import gather, sorted_copy


@pytest.mark.parametrize("threads", ["1", "2", "5"])
def test_sorting_and_gathering_are_right_on_any_number_of_threads(monkeypatch, threads):
    monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
    values = np.random.default_rng(0).normal(size=700_001).round(3)
    np.testing.assert_array_equal(sorted_copy(values), np.sort(values))
    mask = values > 1
    mask[100_000:400_000] = False
    np.testing.assert_array_equal(gather(mask, lambda rows: [values[rows]], [float])[0], values[mask])


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    rng = np.random.default_rng(0)
    y, score = rng.random(900_000) < 0.45, rng.random(900_000)

    def results(threads):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        s = gi.sweep(y, score)
        return s.roc_auc, s.average_precision, s.best("mcc").to_dict(["tp", "fp"])

    assert results("1") == results("3")
