"""Each page as the output of a cell, in a real JupyterLab on localhost."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

import pytest

import gpuimb as gi
from tests.conftest import missing
from tests.report.made_up import scored_rows
from tests.report.test_explorer_in_browser import counts, expected

pytestmark = pytest.mark.browser

_PATIENCE = 120
_CELLS = [
    "import gpuimb as gi\nfrom tests.report.made_up import scored_rows\ngi.explore(*scored_rows(20_000))",
    "table = gi.make_transactions(1500, fraud_rate=0.1, random_state=0)\n"
    "comparison = gi.compare(table, 'fraud', models=['logistic'], techniques=['none', 'undersample'], n_jobs=1)\n"
    "comparison",
    "later = gi.make_transactions(1500, fraud_rate=0.1, random_state=1)\ncomparison.refit(table).check(later, 'fraud')",
]


def announced_url(runtime):
    """None until the server has written the whole of its file, which it does after it logs that it is running."""
    with suppress(StopIteration, json.JSONDecodeError):
        return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["url"]
    return None


@pytest.fixture(scope="module")
def notebook_url(tmp_path_factory, pytestconfig):
    """A server of its own, which reads none of the user's settings and asks nothing of the internet."""
    if not find_spec("jupyterlab"):
        missing("JupyterLab")
    import nbformat

    folder = tmp_path_factory.mktemp("jupyterlab")
    cells = list(map(nbformat.v4.new_code_cell, _CELLS))
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "pages.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    token = secrets.token_hex()
    environment = os.environ | {name: str(folder / name) for name in folders}
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(pytestconfig.rootpath)}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser", "--LabApp.news_url="]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.extension_manager=readonly"]
    log = folder / "log.txt"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterlab", *flags]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _PATIENCE
        while not (url := announced_url(folder / "JUPYTER_RUNTIME_DIR")):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()  # noqa: PT018
            time.sleep(0.1)
        yield f"{url}lab/tree/pages.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(_PATIENCE)


@pytest.fixture(scope="module")
def outputs(chromium, notebook_url):
    """The frame of each cell, once all have run. The window is tall, as JupyterLab leaves out what is not in view."""
    page = chromium.new_page(viewport={"width": 1500, "height": 3300})
    page.set_default_timeout(_PATIENCE * 1000)
    errors = []
    page.on("pageerror", lambda error: "srcdoc" in (error.stack or "") and errors.append(error))
    page.goto(notebook_url)
    context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
    page.wait_for_function(f"() => {context}?.session?.kernel?.status === 'idle'")
    page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells')")
    assert page.locator("iframe[title=gpuimb]").count() == len(_CELLS), page.inner_text(".jp-Notebook")
    yield [page.frame_locator(f"iframe[title=gpuimb] >> nth={number}") for number in range(len(_CELLS))]
    page.close()
    assert errors == []


def is_drawn(frame):
    return frame.locator(".chart svg").count() == frame.locator(".chart").count() > 0


def test_the_explorer_takes_keys_that_are_shortcuts_of_the_notebook_and_copies_its_call(outputs):
    frame = outputs[0]
    frame.locator("body[data-ready]").wait_for()
    assert is_drawn(frame)
    sweep = gi.sweep(*scored_rows(20_000))
    frame.locator("#threshold").clear()
    frame.locator("#threshold").press_sequentially("0.00137\n")  # In the notebook, 0 0 restarts the kernel.
    assert counts(frame) == expected(sweep.at(0.00137))
    frame.locator("[name=max_flagged]").press_sequentially("100")
    assert counts(frame) == expected(sweep.best("recall", max_flagged=100))
    frame.locator("#copy").click()
    assert frame.locator("#copied").inner_text() == "Copied."
    assert frame.locator("#call").input_value() == "gi.explore(y_true, y_score, threshold='recall', max_flagged=100)"


def test_the_report_draws_and_opens_a_fit(outputs):
    frame = outputs[1]
    frame.locator("body[data-ready]").wait_for()
    assert is_drawn(frame)
    frame.locator("#leaderboard tbody button").nth(1).click()
    assert frame.locator("#fit").input_value() == "1"


def test_the_page_of_a_check_draws(outputs):
    frame = outputs[2]
    frame.locator(".chart svg").last.wait_for()
    assert frame.locator("h1").inner_text()
    assert is_drawn(frame)
