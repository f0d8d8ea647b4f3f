from tests.persistence.conftest import one_openmp_thread  # noqa: F401
