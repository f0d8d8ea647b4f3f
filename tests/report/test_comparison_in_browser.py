import io
from dataclasses import replace

import pandas as pd
import pytest

import gpuimb as gi
from gpuimb.report import comparison_chart, comparison_page
from tests.report.made_up import HOSTILE, findings
from tests.report.test_comparison import slots
from tests.report.test_explorer_in_browser import counts, number

pytestmark = pytest.mark.browser

FOUND = findings(failed=[("c", "smote")])
RANKED = FOUND.summary[FOUND.summary["error"] == ""]


@pytest.fixture(scope="module")
def html():
    return comparison_page(FOUND)


def listed(page):
    script = "rows => rows.map(row => `${row.cells[1].innerText} + ${row.cells[2].innerText}`)"
    return page.eval_on_selector_all("#leaderboard tbody tr:not([hidden])", script)


def keyed(page):
    return page.locator("#key tr:not([hidden]) span").all_inner_texts()


def test_the_leaderboard_sorts_with_failed_fits_last(browse, html):
    page = browse(html)
    assert listed(page) == RANKED["fit"][:8].tolist()
    page.click("#more")
    for ascending in (False, True):
        page.get_by_role("button", name="ROC AUC").click()
        assert listed(page) == [*RANKED.sort_values("roc_auc", ascending=ascending)["fit"], "c + smote"]
    page.locator("#leaderboard thead").get_by_text("Model").click()
    assert [fit[0] for fit in listed(page)] == sorted("abc" * 4)


def test_one_filter_drives_the_tables_and_every_chart(browse, html):
    page = browse(html)
    assert keyed(page) == [fit for fit, slot in slots(comparison_chart(FOUND, "pr")).items() if slot >= 0]
    for value in ("a", "b", "smote"):
        page.click(f"[data-filter] [value={value}]")
    chosen = [fit for fit in RANKED["fit"] if fit in ("a + smote", "b + smote")]
    assert listed(page) == keyed(page) == chosen
    assert page.locator(".grid td[data-fit]:visible").count() == 4  # With those of no resampling.
    strips = page.locator("#overview [data-chart=scores] .mark-text.role-mark text")
    assert sorted(strips.all_text_contents()) == sorted(chosen)
    for chart in ("pr", "roc", "gains"):
        assert page.locator(f"#overview [data-chart={chart}] .mark-line path").count() == 3  # One is guessing.
    page.locator(".key input").first.fill("29")
    test = FOUND.predictions.query("split == 'test'")
    expected = gi.sweep(test["truth"], test[chosen[0]]).precision_at_recall([0.29, 0.8])
    assert list(map(number, page.locator("#key tr:first-child td").all_inner_texts())) == pytest.approx(
        expected, abs=5.1e-4
    )
    assert page.locator("#overview [data-chart=pr] .mark-symbol path").count() == 4


def test_choosing_a_fit_opens_it_in_the_explorer_as_reported(browse, html):
    page = browse(html)

    def opens(row):
        figures = [RANKED[cell].iloc[row] for cell in ("tp", "fn", "fp", "tn")]
        page.locator("[data-fact=pr]").get_by_text(f"{RANKED['average_precision'].iloc[row]:.3f}").wait_for()
        return page.input_value("#fit") == str(row) and counts(page) == figures

    assert opens(0)
    page.select_option("#group", label="validation")
    page.click("#leaderboard [data-fit='5'] button")
    assert opens(5)
    assert page.locator("#slider").bounding_box()["y"] < 200
    page.click(".grid [data-fit='9']")
    assert opens(9)
    page.locator("#overview [data-chart=roc] .mark-symbol path").first.dispatch_event("click")
    assert opens(0)


def test_it_fits_a_phone(browse, html):
    page = browse(html, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    cell = page.locator("#leaderboard .main").first.bounding_box()
    assert cell["x"] + cell["width"] < 360


def test_the_verdict_and_tables_need_no_script(browse, html):
    page = browse(html, wait=False, java_script_enabled=False)
    assert page.inner_text("h1") == "No clear winner."
    assert page.locator("#leaderboard tbody tr:visible").count() == 12
    assert page.inner_text("#missing") == "c + smote: 1,500 missing. It broke."
    assert page.inner_text("#settings").split() == ["Seed", "7", "Device", "cpu", "Split", "0.6,", "0.2,", "0.2"]
    assert page.locator("#splits tbody td:nth-child(4)").all_inner_texts() == list(
        map(str, FOUND.class_counts["positives"])
    )


def test_the_users_text_stays_text(browse):
    texts = {"target": HOSTILE, "positive": HOSTILE, "verdict": (HOSTILE,), "notes": (HOSTILE,)}
    page = browse(comparison_page(findings([HOSTILE, "=b"], ["none", HOSTILE], settings={HOSTILE: HOSTILE}, **texts)))
    for where in ("h1", ".notes li", "#settings dd"):
        assert page.inner_text(where) == HOSTILE
    for kind in ("model", "technique"):
        page.locator(f"[data-filter={kind}]").get_by_text(HOSTILE).click()
    assert listed(page) == keyed(page) == [f"{HOSTILE} + {HOSTILE}"]
    page.locator("#overview [data-chart=pr] .mark-symbol path").first.hover()
    assert HOSTILE in page.inner_text("#vg-tooltip-element")
    assert page.locator("img").count() == 0


def test_a_phone_shows_the_recommendation_first_and_the_column_that_ranks(browse, html):
    page = browse(html, width=360)
    assert page.locator(".verdict aside").bounding_box()["y"] < page.locator("h1 + p").bounding_box()["y"]
    cell = page.locator("#leaderboard tbody .ranked").first.bounding_box()
    assert 0 < cell["x"] + cell["width"] < 360


def test_the_fits_in_the_verdict_are_on_the_card_in_the_table_and_in_the_curves(browse):
    recommended, rival = RANKED["fit"].iloc[-2:]
    found = replace(FOUND, recommended=recommended, rivals=(rival,))
    page = browse(comparison_page(found))
    assert page.inner_text(".verdict aside h3") == page.inner_text("#fit :checked") == recommended
    assert listed(page) == [*RANKED["fit"][:8], recommended, rival]
    assert keyed(page) == [fit for fit, slot in slots(comparison_chart(found, "pr")).items() if slot >= 0]
    assert {recommended, rival} < set(keyed(page))


def test_the_filter_keeps_the_baseline_and_outlasts_a_reload(browse, html):
    page = browse(html)
    for value in ("smote", "tomek"):
        page.click(f"[data-filter] [value={value}]")
    page.get_by_role("button", name="ROC AUC").click()
    assert page.locator(".grid thead th:visible").all_inner_texts() == ["none", "smote", "tomek"]
    before = listed(page), keyed(page)
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert (listed(page), keyed(page)) == before
    assert len(before[0]) == 6


def test_focus_never_hides_under_the_filter(browse, html):
    page = browse(html)
    page.locator("#key button:visible").last.focus()
    page.evaluate("document.activeElement.scrollIntoView()")
    for _ in range(24):
        page.keyboard.press("Shift+Tab")
        bar = page.locator(".filter").bounding_box()
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_charts_turn_dark_but_are_saved_light_and_with_their_key(browse, html):
    page = browse(html, color_scheme="dark")

    def saved(selector):
        with page.expect_download() as download:
            page.click(selector)
        return download.value.path().read_bytes()

    label = page.locator("#curves .role-axis-label text").first
    assert label.evaluate("label => getComputedStyle(label).fill") == "rgb(159, 171, 185)"
    image = saved("#curves .pr .save :text('SVG')").decode()
    assert all(f">{fit}  ·" in image for fit in keyed(page))
    assert 'fill="white"' in image
    assert saved("#calibration .save :text('PNG')").startswith(b"\x89PNG")
    table = pd.read_csv(io.BytesIO(saved("#csv")))
    assert table["fit"].tolist() == FOUND.summary["fit"].tolist()
    assert table["roc_auc"].tolist() == pytest.approx(FOUND.summary["roc_auc"].tolist(), nan_ok=True)


def test_with_folds_the_explorer_opens_on_the_sum_of_the_leaderboards_figures(browse):
    table = gi.make_transactions(2_000, fraud_rate=0.05, random_state=0)
    c = gi.compare(table, "fraud", models=["logistic"], techniques=["none"], costs=gi.Costs(fp=5, fn=120), folds=3)
    page = browse(c.to_html())
    best = c.summary.iloc[0]
    assert counts(page) == pytest.approx([3 * best[cell] for cell in ("tp", "fn", "fp", "tn")])
    assert number(page.inner_text("#cost")) == pytest.approx(3 * best["cost"])
