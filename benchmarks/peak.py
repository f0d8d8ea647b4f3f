"""The scan beside this CPU's arithmetic peak: the same instructions on registers alone, on every core."""

import numba
import numpy as np

import gpuimb as gi
from benchmarks.harness import header, measure, row
from gpuimb.backends.cpu.simd import WIDE, load_wide, multiply_add, total, wide
from gpuimb.backends.threads import run_tasks, thread_count

ROUNDS = 20_000_000


@numba.njit(nogil=True)
def spin(start, step, one, squared):
    # Each lane starts apart, or the compiler would work out one and copy it.
    x, y, z, a = load_wide(start, 0), load_wide(start, WIDE), load_wide(start, 2 * WIDE), wide(0)
    b = c = a
    if squared:
        for _ in range(ROUNDS):
            x, y, z = wide(step) - x, wide(step) - y, wide(step) - z
            a, b, c = multiply_add(x, x, a), multiply_add(y, y, b), multiply_add(z, z, c)
    else:
        for _ in range(ROUNDS):
            x, y, z = wide(step) - x, wide(step) - y, wide(step) - z
            a, b, c = (
                multiply_add(abs(x), wide(one), a),
                multiply_add(abs(y), wide(one), b),
                multiply_add(abs(z), wide(one), c),
            )
    return total(a + b + c)


def run(metric):
    rng, threads = np.random.default_rng(0), thread_count(None)
    X, queries = rng.random((200_000, 30), np.float32), rng.random((10_000, 30), np.float32)
    search = gi.NearestNeighbors(metric=metric).fit(X)
    ours = X.size * len(queries) / measure(lambda: search.kneighbors(queries)).seconds
    spinning = measure(
        lambda: run_tasks(lambda _: spin(X, 0.5, 1.0, metric == "euclidean") and None, range(threads), threads)
    )
    peak = threads * ROUNDS * 3 * WIDE / spinning.seconds
    row(metric.title(), f"{ours / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{ours / peak:.0%}")


def main():
    header("Metric", "Scan, billion terms a second", "Peak", "Share")
    run("manhattan")
    run("euclidean")
