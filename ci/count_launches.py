"""Count what a first job launches and compiles on a GPU, with no GPU: python -m ci.count_launches

The job runs on the emulated card, and each of its calls is repeated on the real CuPy over a runtime that does nothing.
A sort, scan or reduction that CuPy hands to Thrust or CUB counts as one launch. Copies and memsets do not count.
With `--compile`, NVRTC then compiles each kernel that CuPy asked for, and its CPU time is added up.
"""

from tests.emulation import null_runtime, replay  # noqa: I001  They must come before CuPy.

import json
import os
import sys

import cupy
import numpy as np

import gpuimb as gi
from benchmarks import inputs


def neighbours(rows):
    """Each row's nearest."""
    distances = np.abs((rows[:, None] - rows) / np.ptp(rows, axis=0)).sum(axis=2)
    return distances.argsort(axis=1)[:, 1]


def table():
    """6,000 x 30 with a 5% minority. Some majority rows lie beside or between its rows, to give Tomek links."""
    X, y = inputs.classification(6_000, 30, minority=0.05)
    X = X.astype(np.float32)
    X[np.flatnonzero(y == 0)[:20]] = X[y == 1][:20] + np.float32(1e-4)
    X[np.flatnonzero(y == 0)[20:320]] = (X[y == 1] + X[y == 1][neighbours(X[y == 1])]) / 2
    return X, y


def launches_of(job):
    null_runtime.RECORD.launches.clear()
    job()
    return null_runtime.RECORD.launches.total()


def main():
    X, y = table()
    on_card = cupy.asarray(X), cupy.asarray(y)
    sampler = gi.SMOTETomek(random_state=0, device="gpu")
    counts = {"SMOTE + Tomek, CuPy table": launches_of(lambda: sampler.fit_resample(*on_card))}
    first_job = list(null_runtime.RECORD.sources.values())
    counts["its links"] = len(sampler.tomek_.links_)
    counts["its kernels to compile"] = len(first_job)
    counts["of those, slow reductions by CUB"] = sum("cupy_cub_" in code for code, _ in null_runtime.RECORD.sources)
    counts["SMOTE + Tomek, NumPy table"] = launches_of(lambda: sampler.fit_resample(X, y))
    search = gi.NearestNeighbors().fit(on_card[0])
    search.kneighbors(on_card[0][:1])
    counts["one query"] = launches_of(lambda: search.kneighbors(on_card[0][1:2]))
    if "--compile" in sys.argv:
        with replay.real_cupy():
            counts["CPU seconds to compile"] = round(null_runtime.seconds_to_compile(first_job), 1)
    print(json.dumps(counts, indent=2), flush=True)


if __name__ == "__main__":
    main()
    os._exit(0)  # CuPy's finalisers would call the null runtime after Python has gone.
