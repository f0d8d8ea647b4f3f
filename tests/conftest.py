import os

import pytest
from hypothesis import HealthCheck, settings

from gpuimb.backends.cpu import CpuBackend

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def missing(what):
    """Skip for want of a tool, or fail where CI should have installed it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(params=["cpu"])
def backend(request):
    """Each backend in turn: put inputs on it with `backend.asarray`, and read results with `to_host`."""
    return CpuBackend()
