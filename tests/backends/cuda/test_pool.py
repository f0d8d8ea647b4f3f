"""Our jobs' memory beside RMM's, which importing cuDF or cuML puts in charge. test_rapids.py checks the real names."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpuimb as gi
from gpuimb.backends.cuda import pool

X = np.random.default_rng(0).normal(size=(100, 3))
Y = np.arange(100) % 5 == 0


class Unpooled:
    pass


class Pool:
    def pool_size(self):
        return 5_000


@pytest.fixture
def rmm(emulated_gpu, monkeypatch):
    """Stands for RMM, in charge of CuPy's allocations. `resource` is its current one."""

    def allocate(size):
        pass

    module = SimpleNamespace(CudaMemoryResource=Unpooled, PoolMemoryResource=Pool, resource=Unpooled())
    module.get_current_device_resource = lambda: module.resource
    monkeypatch.setitem(sys.modules, "rmm.mr", module)
    monkeypatch.setitem(sys.modules, "rmm.allocators.cupy", SimpleNamespace(rmm_cupy_allocator=allocate))
    with emulated_gpu.xp.cuda.using_allocator(allocate):
        yield module


@pytest.fixture
def idle(emulated_gpu, monkeypatch):
    """The unused blocks in CuPy's pool."""
    blocks = []
    ours = emulated_gpu.xp.get_default_memory_pool()
    monkeypatch.setattr(ours, "free_bytes", lambda: sum(blocks))
    monkeypatch.setattr(ours, "free_all_blocks", blocks.clear)
    return blocks


def is_pooled(gpu):
    return gpu.xp.cuda.get_allocator() is gpu.xp.get_default_memory_pool().malloc


def test_nearly_all_of_a_resampling_comes_from_the_pool(emulated_gpu, rmm, card, monkeypatch):
    pooled = []
    allocate = card.allocate
    monkeypatch.setattr(card, "allocate", lambda array: (pooled.append(is_pooled(emulated_gpu)), allocate(array)))
    gi.SMOTETomek(device="gpu").resample(X, Y)
    assert np.mean(pooled) > 0.95
    assert not is_pooled(emulated_gpu)


def test_a_pool_that_the_user_set_up_is_used_and_counted(emulated_gpu, rmm, idle):
    idle.append(300)
    unpooled = emulated_gpu.free_memory()
    rmm.resource = Pool()
    with emulated_gpu.pooled():
        assert not is_pooled(emulated_gpu)
    assert emulated_gpu.free_memory() == unpooled - 300 + 5_000


def test_a_job_gives_a_large_pool_back_when_it_ends(emulated_gpu, rmm, idle):
    with emulated_gpu.pooled():
        idle.append(1_000)
    with emulated_gpu.pooled():
        with emulated_gpu.pooled():
            idle.append(pool.IDLE_BYTES_KEPT)
        assert len(idle) == 2
    assert not idle


def test_the_pool_is_released_before_a_model_is_fitted(emulated_gpu, emulated_cuml, idle, monkeypatch):
    logistic = emulated_cuml["cuml.linear_model"].LogisticRegression
    held = []
    twin = logistic._twin
    monkeypatch.setattr(logistic, "_twin", lambda self: (held.append(sum(idle)), twin(self))[1])
    idle.append(1_000)
    gi.ImbalancedClassifier("logistic").fit(emulated_gpu.asarray(X), Y)
    assert set(held) == {0}
