"""A pytest plugin for ci/gpu.sh, which installs nothing: what needs a library that the host lacks is skipped."""

import pytest

_REQUIRED = ("gpuimb", "tests", "benchmarks", "cupy")


def _missing_library(error):
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name and error.name.split(".")[0] not in _REQUIRED:
            return error.name
        error = error.__cause__
    return None


class _Module(pytest.Module):
    def collect(self):
        try:
            return list(super().collect())
        except self.CollectError as error:
            if library := _missing_library(error):
                pytest.skip(f"needs {library}", allow_module_level=True)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return _Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and (library := _missing_library(call.excinfo.value)):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] or 0, f"needs {library}")
    return report
