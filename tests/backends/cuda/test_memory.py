"""Jobs through the public API on a card that is too small for them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuimb as gi
from gpuimb.backends.cuda.backend import CudaBackend
from tests.mixed_tables import rare_labels

TABLE = np.random.default_rng(0).integers(0, 12, (12_000, 8)).astype(np.float64)
SMALL = TABLE.nbytes // 2


def neighbours(device, table=TABLE, queries=TABLE[:150] + 0.5):
    return gi.NearestNeighbors(n_neighbors=4, device=device).fit(table).kneighbors(queries)


def leave(card, room):
    card.memory, card.peak = card.used + room, card.used


def test_a_host_table_larger_than_the_card_streams_through_it(emulated_gpu, card):
    leave(card, SMALL)
    assert_array_equal(neighbours("gpu"), neighbours("cpu"))
    assert card.transfers.to_device > TABLE.nbytes


def test_a_sampler_streams_too(emulated_gpu, card):
    leave(card, SMALL)
    y = rare_labels(len(TABLE), (0.01,))
    found, expected = (gi.TomekLinks(device=device).resample(TABLE, y) for device in ("gpu", "cpu"))
    assert (found.device, len(found.X) < len(TABLE)) == ("gpu", True)
    assert_array_equal(found.X, expected.X)


def test_a_matrix_larger_than_the_card_is_made_in_blocks(emulated_gpu, card):
    leave(card, SMALL)
    found, expected = (gi.gower_distances(TABLE[:20], TABLE, device=device) for device in ("gpu", "cpu"))
    assert_array_equal(found, expected)


def test_running_out_of_memory_shrinks_the_job(emulated_gpu, card, monkeypatch):
    """As when another process takes the memory that was free a moment ago."""
    leave(card, SMALL)
    monkeypatch.setattr(CudaBackend, "free_memory", lambda self: 1 << 30)
    assert_array_equal(neighbours("gpu"), neighbours("cpu"))


def test_a_device_table_is_indexed_in_parts_when_its_index_does_not_fit(emulated_gpu, card):
    table, queries = emulated_gpu.asarray(TABLE), emulated_gpu.asarray(TABLE[:150] + 0.5)
    leave(card, TABLE.nbytes)
    assert_array_equal([part.get() for part in neighbours("auto", table, queries)], neighbours("cpu"))


def test_when_nothing_fits_the_error_says_what_to_do(emulated_gpu, card):
    leave(card, 2_000)
    with pytest.raises(MemoryError, match=r"out of GPU memory.*Free some memory"):
        neighbours("gpu")


def test_a_search_gives_its_memory_back(emulated_gpu, card):
    before = card.used
    neighbours("gpu")
    assert card.peak > before + TABLE.nbytes
    assert card.used <= before
