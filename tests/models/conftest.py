import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="package")
def one_openmp_thread():
    """On small tables, boosting's threads spend their time waiting for each other."""
    import sklearn.ensemble  # noqa: F401

    with threadpool_limits(1, "openmp"):
        yield
