import numpy as np
import pytest

import gpuimb as gi
from tests.comparison.test_actions import BY_AMOUNT, WITH_REVIEW, compare
from tests.report.test_explorer_in_browser import CELLS, counts, expected, number, threshold

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    "settings",
    [{"costs": WITH_REVIEW, "capacity": 6, "per": "day"}, {"costs": gi.Costs(fp=3, fn=9, review=1, prevalence=0.1)}],
    ids=["per row", "constant"],
)
def test_the_explorer_opens_on_the_figures_of_the_headline(browse, settings):
    c = compare(**settings)
    best = c.summary.set_index("fit").loc[c.findings.recommended_fit]
    page = browse(c.to_html())
    for _ in range(2):
        assert counts(page) == [best[cell] for cell in CELLS]
        assert number(page.inner_text("#cost")) == pytest.approx(best["cost"], abs=0.01)
        assert number(page.inner_text("#by-row b")) == best["reviewed"]
        page.click("[data-criterion=cost]")
        single = c.thresholds.query("criterion == 'cost'").set_index("fit").at[best.name, "cost"]
        assert number(page.inner_text("#cost")) == pytest.approx(single, abs=0.01)
        assert page.is_hidden("#by-row")
        page.click("[data-criterion=start]")


def test_a_cutoff_is_priced_by_the_cost_of_each_row(browse):
    c = compare(costs=BY_AMOUNT, min_recall=0.95)
    cost = c.summary.set_index("fit").at[c.findings.recommended_fit, "cost"]
    assert number(browse(c.to_html()).inner_text("#cost")) == pytest.approx(cost, abs=0.01)


def test_the_strict_rule_holds_at_every_stop(browse):
    truth = np.array([0, 1, 0, 0, 1, 0, 1, 1])
    scores = np.array([0, 0, 0.2, 0.3, 0.3, 0.5, 0.5, 1])
    swept = gi.sweep(truth, scores)
    explorer = gi.explore(truth, scores, threshold="f1", strict=True)
    page = browse(explorer.to_html())
    assert "flagged above the threshold" in page.inner_text("header")
    assert "may be as good" in page.inner_text("#as-good")
    assert counts(page) == expected(swept.best("f1"))
    for typed in (0.3, 0.2999, 0.3001, 0, 1, -5):
        page.fill("#threshold", str(typed))
        assert counts(page) == expected(swept.at(typed, strict=True))
    page.fill("[name=fn]", "100")
    assert counts(page) == [4, 0, 4, 0]
    assert threshold(page) < 0
