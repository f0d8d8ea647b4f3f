"""Each page in a stock Firefox, which Playwright cannot drive."""

import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import gpuimb as gi
from tests.conftest import missing
from tests.report.made_up import HOSTILE, findings, scored_rows
from tests.report.test_explorer_in_browser import CELLS, expected, number

pytestmark = pytest.mark.browser

_NOTE_ERRORS = """<script>
window.complaints = [];
console.error = console.warn = (...words) => complaints.push(words.join(" "));
addEventListener("error", (event) => complaints.push(event.message));
addEventListener("unhandledrejection", (event) => complaints.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => complaints.push(event.blockedURI));
</script>"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 60, poll_frequency=0.05).until(lambda _: condition())

    def wait_until_drawn(self):
        self.wait(lambda: self.all("body[data-ready]") or not self.all("script[type=module]"))

    def type(self, selector, text):
        self.driver.execute_script("arguments[0].focus(); arguments[0].select()", self.one(selector))
        self.driver.switch_to.active_element.send_keys(text)

    def counts(self):
        return [number(cell.text) for cell in self.all(".matrix [data-form=count]")]

    def is_drawn_within_the_window(self):
        script = "const root = document.documentElement; return root.scrollWidth <= root.clientWidth"
        return len(self.all(".chart svg")) == len(self.all(".chart")) > 0 and self.driver.execute_script(script)


@pytest.fixture(scope="module")
def firefox():
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    driver_path = shutil.which("geckodriver")
    if not (browser and driver_path and find_spec("selenium")):
        missing("Firefox, geckodriver and Selenium")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver_path)) as driver:
        driver.set_window_size(1366, 900)
        yield driver


@pytest.fixture
def open_page(firefox, tmp_path):
    """Open HTML from a file. Any error, warning or refused request then fails the test."""

    def open_html(html):
        path = tmp_path / "page.html"
        path.write_text(html.replace("<title>", f"{_NOTE_ERRORS}<title>", 1), encoding="utf-8")
        firefox.get(path.as_uri())
        page = Page(firefox)
        page.wait_until_drawn()
        return page

    yield open_html
    assert firefox.execute_script("return complaints") == []


def test_the_explorer_takes_typing_and_a_drag_and_keeps_its_state(open_page, firefox):
    from selenium.webdriver import ActionChains

    truth, scores = scored_rows(20_000)
    sweep = gi.sweep(truth, scores)
    page = open_page(gi.explore(truth, scores, title=HOSTILE).to_html())
    assert page.one("h1").text == HOSTILE
    assert page.is_drawn_within_the_window()
    page.type("#threshold", "0,137\n")
    assert page.counts() == expected(sweep.at(0.137))
    ActionChains(firefox).drag_and_drop_by_offset(page.one("[data-chart=scores]"), 90, 0).perform()
    dragged = float(page.one("#threshold").get_property("value"))
    assert dragged > 0.3
    assert page.counts() == expected(sweep.at(dragged))

    page.type("[name=fn]", "12,5")
    page.type("[name=min_recall]", "90")
    page.one("#rates").click()
    page.wait(lambda: "rates" in firefox.current_url)
    # Firefox fills in forms by itself after a reload and after Back.
    for come_back in (firefox.refresh, lambda: (firefox.get("about:blank"), firefox.back())):
        come_back()
        page.wait_until_drawn()
        assert page.counts() == expected(sweep.best(gi.Costs(fp=1, fn=12.5), min_recall=0.9))
        assert page.one("#rates").is_selected()
        assert page.one("[data-chart=error_rates]").is_displayed()
    page.one("#copy").click()
    assert page.one("#copied").text == "Copied."


def test_the_report_draws_and_opens_a_fit(open_page):
    made = findings(models=("a", "b"), techniques=("none", "smote"))
    page = open_page(gi.Comparison(made).to_html())
    assert page.one("h1").text == made.verdict[0]
    assert page.is_drawn_within_the_window()
    page.all("#leaderboard tbody button")[2].click()
    page.wait(lambda: page.counts() == [made.summary[cell][2] for cell in CELLS])


def test_the_page_of_a_check_draws(open_page, tmp_path):
    old, new = (gi.make_transactions(1_500, fraud_rate=0.1, random_state=seed) for seed in (0, 1))
    columns = old.select_dtypes(np.number).columns.difference(["fraud", "transaction_id"])
    model = gi.ImbalancedClassifier("logistic", random_state=0).fit(old[columns], old["fraud"])
    check = model.check(new, "fraud", by="abroad")
    check.to_html(tmp_path / "check.html")
    page = open_page((tmp_path / "check.html").read_text(encoding="utf-8"))
    assert page.one("h1").text == check.verdict
    assert page.is_drawn_within_the_window()
