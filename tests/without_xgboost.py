"""A pytest plugin for ci/rapids.sh: XGBoost does not import, in any of pytest's processes, so its tests are skipped."""

import sys


def pytest_configure():
    # Not on import, as every run imports this file to look for doctests.
    sys.modules["xgboost"] = None
