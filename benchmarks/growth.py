"""Time and memory as the rows grow, on float32 with 30 columns and 1% minority."""

import numpy as np

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import header, once, row, seconds, size, wanted


def run(n):
    X, y = inputs.classification.__wrapped__(n, 30)
    X = X.astype(np.float32)
    for sampler in gi.SMOTE(random_state=0), gi.SMOTETomek(random_state=0):
        time, peak, (rows, labels) = once(lambda sampler=sampler: sampler.fit_resample(X, y))
        output = rows.nbytes + labels.nbytes
        del rows, labels
        row(
            type(sampler).__name__, f"{n:,}", seconds(time), size(output), size(peak), f"{(peak - output) / output:.2f}"
        )
    score = X[:, 0].copy()
    time, peak, _ = once(lambda: gi.sweep(y, score).best(gi.Costs(fp=1, fn=50)))
    row("sweep and cost cutoff", f"{n:,}", seconds(time), "", size(peak), "")


def main():
    gi.SMOTE().fit_resample(np.random.default_rng(0).random((3000, 2), np.float32), inputs.rare(3000, 0.3))
    header("Job", "Rows", "Time", "Output", "Peak above the input", "Beyond the output, in outputs")
    for n in 100_000, 1_000_000, 10_000_000:
        if wanted(f"{n} rows"):
            run(n)
