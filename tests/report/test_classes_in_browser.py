"""The report on more than two classes."""

import pandas as pd
import pytest

import gpuimb as gi
from tests.comparison.made_up import COSTS, parts
from tests.report.made_up import HOSTILE


@pytest.fixture(scope="module")
def comparison():
    table = parts().replace({"state": {"dented": HOSTILE}})
    costs = COSTS.rename(index={"dented": HOSTILE}, columns={"dented": HOSTILE})
    return gi.compare(table, "state", models=["logistic", "tree"], techniques=["none", "smote"], costs=costs)


def test_each_class_has_its_curves_and_its_figures(browse, comparison):
    page = browse(comparison.to_html())
    assert page.inner_text("#class [aria-pressed=true]") == HOSTILE
    for number, label in enumerate(comparison.findings.classes):
        page.click(f"#class [value='{number}']")
        precision = comparison.sweep(positive=label).precision_at_recall(0.8)
        page.wait_for_selector(f"#key tr:first-child td:last-child:text-is('{precision:.1%}')")
    page.click("#by-class [value=recall]")
    shown = page.locator("#by-class tbody:visible tr:first-child td").all_inner_texts()
    assert shown == [f"{recall:.1%}" for recall in comparison.by_class()["recall"]]
    page.click("[data-filter=model] [value=tree]")
    assert page.locator("#by-class tbody tr:visible").count() == 2


def test_choosing_a_fit_shows_its_confusion_matrix(browse, comparison):
    page = browse(comparison.to_html(), width=390)
    page.click("#leaderboard [data-fit='2'] button")
    test = comparison.predictions[comparison.predictions["split"] == "test"]
    expected = pd.crosstab(test["truth"], test[comparison.summary["fit"][2]], dropna=False).to_numpy()
    shown = page.locator("#confusion tbody:visible td[class]").all_inner_texts()
    assert list(map(int, shown)) == expected.ravel().tolist()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
