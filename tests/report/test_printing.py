"""Each kind of page is printed from a dark desktop, and the PDF is read back."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

import gpuimb as gi
from gpuimb.report import comparison_page
from tests.comparison.made_up import parts
from tests.report.made_up import findings, scored_rows

pdfium = pytest.importorskip("pypdfium2")
pytestmark = pytest.mark.browser

QUICK = {"models": ["logistic"], "techniques": ["none"]}
TECHNIQUES = ("none", "weighting", "undersample", "oversample", "smote", "tomek", "smote_tomek")
MARGIN = 25
"""In points, a little less than the page's."""


@cache
def reviewed():
    table = gi.make_transactions(2_000, fraud_rate=0.05, random_state=0)
    return table, gi.compare(table, "fraud", costs=gi.Costs(fp=5, fn="amount"), by=["channel", "time"], **QUICK)


def many_fits(folder):
    return comparison_page(findings([f"boosted_trees_{letter}" for letter in "abcdef"], TECHNIQUES, n_rows=600))


def review(folder):
    return reviewed()[1].to_html()


def many_classes(folder):
    table = parts({f"a_long_named_class{i}": 40 for i in range(14)})
    return gi.compare(table, "state", by="line", **QUICK).to_html()


def check(folder):
    table, comparison = reviewed()
    comparison.classifier().check(table, "fraud", by="channel", time="time").to_html(folder / "check.html")
    return (folder / "check.html").read_text(encoding="utf-8")


def explorer(folder):
    return gi.explore(*scored_rows(600), split=np.resize(["train", "test"], 600)).to_html()


def squeezed(text):
    return "".join(text.split()).lower()


@pytest.mark.parametrize("make", [many_fits, review, many_classes, check, explorer])
def test_nothing_is_cut_off_and_paper_is_light(browse, tmp_path, make):
    page = browse(make(tmp_path), color_scheme="dark")
    printed = {paper: pdfium.PdfDocument(page.pdf(format=paper)) for paper in ("A4", "Letter")}
    page.emulate_media(media="print")
    shown = "main :is(td, th, h1, h2, figcaption, dd):visible"
    words = Counter(word.lower() for text in page.locator(shown).all_inner_texts() for word in text.split())
    words += Counter(map(squeezed, page.locator(".chart:visible .role-axis-title text").all_text_contents()))
    headings = list(map(squeezed, page.locator("h2").all_inner_texts()))
    assert page.locator("#leaderboard tbody tr:visible").count() == page.locator("#leaderboard tbody tr").count()

    for paper, document in printed.items():
        whole = ""
        for sheet in document:
            text = sheet.get_textpage()
            width, height = sheet.get_size()
            inside = squeezed(text.get_text_bounded(MARGIN, MARGIN, width - MARGIN, height - MARGIN))
            assert len(inside) == len(squeezed(text.get_text_bounded())), paper
            whole += squeezed(text.get_text_range())
            assert not squeezed(text.get_text_range()).endswith(tuple(headings)), paper
            if make is many_fits and "VALIDATION" in text.get_text_range():
                assert "MCC" in text.get_text_range()  # The leaderboard's headings repeat.
            assert sheet.render(scale=0.2).to_numpy().mean() > 220
        assert {word: count for word, count in words.items() if whole.count(word) < count} == {}, paper
