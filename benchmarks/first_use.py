"""A new process that imports the library and resamples 1,000 rows: with nothing compiled, and after that."""

import os
import subprocess
import sys
import tempfile

from benchmarks.harness import header, measure, once, row, seconds

SCRIPT = """
import numpy as np
from {} import SMOTE
SMOTE().fit_resample(np.random.default_rng(0).random((1000, 30)), np.arange(1000) < 300)
"""


def main():
    with tempfile.TemporaryDirectory() as cache:

        def launch(module):
            command, environment = (
                [sys.executable, "-c", SCRIPT.format(module)],
                os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            subprocess.run(command, env=environment, check=True, capture_output=True)

        first = once(lambda: launch("gpuimb")).seconds
        ours, theirs = (
            measure(lambda m=module: launch(m), 5).seconds for module in ("gpuimb", "imblearn.over_sampling")
        )
    header("First ever (goal: 10 s)", "Later", "imbalanced-learn", "Later, in its times (goal: 1.3)")
    row(seconds(first), seconds(ours), seconds(theirs), f"{ours / theirs:.2f}")
