import itertools
import shutil
from importlib.util import find_spec

import pytest

from tests.conftest import missing

if not all(map(find_spec, ["altair", "jinja2", "vl_convert"])):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium")
    if path is None:
        missing("Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def browse(chromium, tmp_path):
    """Open HTML from a file, with the network off. Any request, dialog, warning or error then fails the test."""
    contexts, complaints, numbers = [], [], itertools.count()

    def open_page(html, width=1366, wait=True, expected=(), **options):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        contexts.append(chromium.new_context(viewport={"width": width, "height": 900}, offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        page.on("console", lambda message: message.text.startswith(expected) or complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        if wait:
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
