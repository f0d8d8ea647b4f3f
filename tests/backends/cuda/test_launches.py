"""What a first job launches and compiles, as the real CuPy would."""

import json
import subprocess
import sys
from pathlib import Path


def test_small_jobs_take_few_launches_and_few_kernels(card):
    command = [sys.executable, "-m", "ci.count_launches"]
    counts = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3]))
    assert counts["its links"] > 20
    assert counts["SMOTE + Tomek, CuPy table"] <= 150
    assert counts["SMOTE + Tomek, NumPy table"] <= 150
    assert counts["one query"] <= 10
    assert counts["its kernels to compile"] <= 55
    assert counts["of those, slow reductions by CUB"] == 0
