"""A pytest plugin for ci/rapids.sh: XGBoost does not import, in any of pytest's processes, so its tests are skipped."""

import sys

sys.modules["xgboost"] = None
