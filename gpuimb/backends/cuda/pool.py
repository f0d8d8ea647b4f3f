"""Where a job's device memory comes from.

Importing cuDF or cuML hands CuPy's allocations to RMM, which by default has no pool: each temporary array then costs a
`cudaMalloc`, and a `cudaFree` that waits for the card. Our jobs use CuPy's own pool instead. Any other allocator or RMM
resource is one that the user set up, and is left in place.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

IDLE_BYTES_KEPT = 1 << 28
"""RMM cannot reclaim what CuPy's pool holds, so a job that leaves more than this there gives it back."""


def _rmm_resource(cupy: Any, kind: str) -> Any:
    """The RMM resource that CuPy allocates from, if it is of this class."""
    allocators = sys.modules.get("rmm.allocators.cupy")
    if allocators is None or cupy.cuda.get_allocator() is not allocators.rmm_cupy_allocator:
        return None
    resources = sys.modules["rmm.mr"]
    resource = resources.get_current_device_resource()
    return resource if isinstance(resource, getattr(resources, kind)) else None


@contextmanager
def pooled(cupy: Any) -> Iterator[None]:
    """Within the block, this thread's arrays come from a pool."""
    if _rmm_resource(cupy, "CudaMemoryResource") is None:
        yield
        return
    pool = cupy.get_default_memory_pool()
    try:
        with cupy.cuda.using_allocator(pool.malloc):
            yield
    finally:
        if pool.free_bytes() > IDLE_BYTES_KEPT:
            pool.free_all_blocks()


def free_memory(cupy: Any) -> int:
    """The bytes that a job could allocate: those that the driver has, and those that its pool holds unused."""
    free = cupy.cuda.Device().mem_info[0]
    if (rmm_pool := _rmm_resource(cupy, "PoolMemoryResource")) is not None:
        return free + rmm_pool.pool_size()  # At most: RMM does not say how much of its pool is in use.
    pool = cupy.get_default_memory_pool()
    free += pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free
