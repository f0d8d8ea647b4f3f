"""How the package behaves in a process: on import, in threads and workers, after a fork, and under Ctrl-C."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from pathlib import Path

import joblib
import numpy as np
import pytest

import gpuimb as gi
from gpuimb import files, progress
from gpuimb.backends.cpu import index
from gpuimb.backends.threads import run_tasks

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | variables, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def links(_=None):
    X = np.random.default_rng(0).random((6000, 8))
    return (
        gi.SMOTETomek(random_state=0, n_jobs=2)
        .resample(X, np.arange(6000) < 500)
        .details()["links"]
        .to_numpy()
        .tolist()
    )


def test_importing_loads_no_compiler_gpu_or_frame_library():
    loaded = python("-c", "import sys, gpuimb; print(*sys.modules)").stdout.split()
    assert not {"numba", "cupy", "cudf", "pandas", "sklearn", "dask", "altair", "duckdb"} & set(loaded)


def test_subpackages_are_attributes_after_a_bare_import():
    script = "import gpuimb; print(gpuimb.sampling.SAMPLERS['smote'].__name__, gpuimb.distributed.connect.__name__)"
    assert python("-c", script).stdout.split() == ["SMOTE", "connect"]
    assert not hasattr(gi, "__main__")
    assert not hasattr(gi, "nothing")


def test_no_modules_import_each_other_in_a_circle():
    graph = pytest.importorskip("grimp").build_graph("gpuimb", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
@pytest.mark.parametrize("given", [False, True])
def test_kernels_are_cached_in_the_users_folder_and_other_functions_where_numba_puts_them(tmp_path, given):
    (tmp_path / "own.py").write_text("import numba\n@numba.njit(cache=True)\ndef own(): pass")
    script = (
        "from gpuimb.backends.cpu.scan import scan; from own import own;"
        "print(scan.stats.cache_path, own.stats.cache_path, sep='\\n')"
    )
    variables = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": str(tmp_path / "given") if given else ""}
    ours, theirs = map(Path, python("-c", script, cwd=tmp_path, PYTHONPATH=str(ROOT), **variables).stdout.splitlines())
    assert ours.is_relative_to(tmp_path / ("given" if given else "cache/gpuimb"))
    assert theirs.is_relative_to(tmp_path / ("given" if given else "__pycache__"))


def test_every_public_name_loads():
    assert all(getattr(gi, name).__doc__ for name in gi.__all__)


def test_calls_from_threads_and_from_joblib_workers_agree():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(links, range(8))) == [links()] * 8
    assert joblib.Parallel(2)(joblib.delayed(links)() for _ in range(2)) == [links()] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_search_after_its_parent_has():
    expected = links()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(links, range(2)).get(timeout=120) == [expected] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot signal one thread")
@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="signals go to the main thread")
def test_ctrl_c_stops_a_search_at_its_next_pause(monkeypatch):
    calls, scan = [], index.scan

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)  # As a terminal's would arrive.
        return scan(*arguments)

    monkeypatch.setattr(index, "scan", interrupted)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        gi.NearestNeighbors(n_jobs=2).fit(np.random.default_rng(0).random((200_000, 30))).kneighbors()
    assert len(calls) <= 6
    assert threading.active_count() == threads


def test_one_job_starts_no_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    X = np.random.default_rng(0).random((100_000, 8))
    assert len(gi.SMOTETomek(n_jobs=1).fit_resample(X, np.arange(100_000) < 500)[0]) > 190_000
    assert gi.NearestNeighbors(n_jobs=1).fit(X).kneighbors(X[:5000])[1].shape == (5000, 5)


def test_an_error_on_any_thread_reaches_the_caller():
    for failing in range(4):
        with pytest.raises(ZeroDivisionError):
            run_tasks(lambda task, failing=failing: 1 / (task - failing) and None, range(4), 3)


def test_it_works_where_nothing_can_be_written_and_without_wide_vectors(tmp_path):
    """A file in place of each cache folder stops even root from writing there."""
    (blocked := tmp_path / "home").touch()
    script = (
        "import tests.conftest; from tests.backends.test_search import test_skipping_tiles_loses_no_neighbour as t;"
        "from tests.backends.test_grid import test_a_search_by_codes_loses_no_neighbour as by_codes; by_codes();"
        "from gpuimb.backends.cpu import simd, scan; t(); print(simd.WIDE, scan.scan.stats.cache_path)"
    )
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    done = python("-c", script, NUMBA_CPU_NAME="generic", **variables)
    assert done.stdout.split() == ["16", "None"]
    assert done.stderr.count("gpuimb is compiling") == 1


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_and_not_in_a_log(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    links()
    assert ("Finding neighbours" in stream.getvalue()) == terminal


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize(
    "mishap",
    ["os.kill(os.getpid(), 9)", "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); path.write_text(99 * 'x')"],
)
def test_a_kill_or_a_full_disk_leaves_the_earlier_file_whole(tmp_path, mishap):
    with files.replacing(target := tmp_path / "result.csv") as path:
        path.write_text("earlier")
    script = (
        "import os, resource, sys; from gpuimb.files import replacing\n"
        f"with replacing(sys.argv[1]) as path: path.write_text('half'); {mishap}"
    )
    done = subprocess.run([sys.executable, "-B", "-c", script, target], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == -9 or "File too large" in done.stderr
    assert target.read_text() == "earlier"
