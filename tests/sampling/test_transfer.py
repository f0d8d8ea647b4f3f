"""A host table whose searches belong on the GPU is resampled there, from start to end."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import gpuimb as gi
from gpuimb.neighbors.search import Searcher
from gpuimb.sampling import SAMPLERS, make_sampler, synthesis
from tests.mixed_tables import mixed_table, rare_labels

pytestmark = pytest.mark.filterwarnings("ignore:.*(borderline|shortlisted)")

WIDE = np.random.default_rng(0).normal(size=(500, 100))
Y = rare_labels(len(WIDE), (0.1,))
BOOKKEEPING = 100
"""Bytes for each row, at most, of labels, row numbers and steps. A row of WIDE has 800."""


@pytest.mark.parametrize("name", [name for name, kind in SAMPLERS.items() if "device" in kind().get_params()])
def test_every_sampler_gives_a_host_frame_what_the_cpu_gives(gpu, name):
    table, y = mixed_table(120), rare_labels(120, (0.3,))
    samplers = [make_sampler(name, device=device, random_state=0, n_subsets=3) for device in ("gpu", "cpu")]
    found, expected = (sampler.resample(table, y, np.arange(1.0, 121)) for sampler in samplers)
    assert_frame_equal(found.X, expected.X, check_exact=True)
    assert_frame_equal(found.origin, expected.origin)
    assert_frame_equal(found.annotated(), expected.annotated())
    assert_array_equal(found.y, expected.y)
    assert_array_equal(found.sample_weight, expected.sample_weight)


def check_sent_once_and_returned_once(sampler, transfers, monkeypatch):
    made_on = []
    original = synthesis.backend_of

    def noting(array):
        backend = original(array)
        made_on.append(backend.name)
        return backend

    monkeypatch.setattr(synthesis, "backend_of", noting)
    result = sampler.resample(WIDE, Y)
    new_bytes = result.origin["synthetic"].sum() * WIDE[0].nbytes
    assert (result.device, "gpu" in made_on) == ("gpu", True)
    assert WIDE.nbytes <= transfers.to_device < WIDE.nbytes + BOOKKEEPING * len(result.X)
    assert new_bytes <= transfers.to_host
    assert type(sampler.tomek_.links_) is np.ndarray
    assert_array_equal(result.X, gi.SMOTETomek(random_state=0, device="cpu").resample(WIDE, Y).X)


def test_the_table_is_sent_once(transfers, monkeypatch):
    check_sent_once_and_returned_once(gi.SMOTETomek(random_state=0, device="gpu"), transfers, monkeypatch)


def test_auto_moves_the_whole_job_when_a_later_search_gains(emulated_gpu, transfers, monkeypatch):
    choose = Searcher._choose_backend

    def large_searches_gain(self, *arguments):
        return emulated_gpu if self._device == "auto" and len(self.keys) > 100 else choose(self, *arguments)

    monkeypatch.setattr(Searcher, "_choose_backend", large_searches_gain)
    check_sent_once_and_returned_once(gi.SMOTETomek(random_state=0), transfers, monkeypatch)


def test_only_the_new_rows_come_back(transfers):
    """Each index also reads a sample of its rows, whose size does not depend on how many rows are made."""

    def returned(n_new):
        transfers.reset()
        gi.SMOTE(sampling_strategy={1: 50 + n_new}, device="gpu").resample(WIDE, Y)
        return transfers.to_host

    assert 1000 * WIDE[0].nbytes <= returned(1100) - returned(100) < 1000 * (WIDE[0].nbytes + BOOKKEEPING)


def test_a_result_holds_no_memory_on_the_card(emulated_gpu, card):
    before = card.used
    sampler = gi.SMOTETomek(device="gpu")
    result = sampler.resample(WIDE, Y)
    assert result.device == "gpu"
    assert card.used <= before


def test_new_rows_that_the_card_cannot_hold_are_made_on_the_host(emulated_gpu, card):
    card.memory = card.used + 5 * WIDE.nbytes
    found, expected = (
        gi.SMOTE(sampling_strategy={1: 4000}, random_state=0, device=device).resample(WIDE, Y)
        for device in ("gpu", "cpu")
    )
    assert_array_equal(found.X, expected.X)


def test_a_search_among_the_fitted_rows_sends_them_once(transfers):
    gi.NearestNeighbors(device="gpu").fit(WIDE).kneighbors()
    assert WIDE.nbytes <= transfers.to_device < WIDE.nbytes + BOOKKEEPING * len(WIDE)
