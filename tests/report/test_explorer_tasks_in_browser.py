"""What people come to the explorer to do, from start to end."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuimb as gi
from gpuimb.cli import main
from tests.report.made_up import HOSTILE, findings, scored_rows
from tests.report.test_explorer_in_browser import counts, expected, number, threshold

pytestmark = pytest.mark.browser


def enter(page, selector, text):
    page.fill(selector, text)
    page.press(selector, "Enter")


def test_a_typed_cutoff_or_limit_gives_its_own_counts_or_a_reason(browse):
    truth, scores = scored_rows(200_000, prevalence=0.02)
    sweep, page = gi.sweep(truth, scores), browse(gi.explore(truth, scores, terminology="medical").to_html())
    for text, cutoff in [("0,137", 0.137), ("0.00000456", 4.56e-6), ("13,9%", 0.139)]:
        enter(page, "#threshold", text)
        assert (threshold(page), counts(page)) == (cutoff, expected(sweep.at(cutoff)))
        assert page.is_hidden("#stand-in")
    enter(page, "#threshold", "0.001372")
    assert f"no counts for 0.001372, so it shows those for {threshold(page)}" in page.inner_text("#stand-in")
    assert counts(page) == expected(sweep.at(threshold(page)))
    enter(page, "#threshold", "high")
    assert "is not a number" in page.inner_text("#stand-in")

    page.fill("[name=min_recall]", "0.8")
    assert "Type 80% or 0.8%" in page.inner_text("#within")
    page.fill("[name=min_recall]", "90")
    assert counts(page) == expected(sweep.at_recall(0.9))
    page.fill("[name=max_flagged]", "100")
    assert "no cutoff is within these limits" in page.inner_text("#within")
    page.fill("[name=min_recall]", "")
    best = sweep.best("recall", max_flagged=100)
    assert number(page.inner_text(".controls [data-value=flagged]")) == best.flagged

    page.fill("[name=max_flagged]", "")
    page.fill("[name=prevalence]", "0,5")
    assert counts(page) == expected(best)
    for name in ("precision", "npv"):
        shown = [number(text) for text in page.locator(f".measures [data-value={name}]").all_inner_texts()]
        assert shown == pytest.approx([best.measure(name), best.at_prevalence(0.005).measure(name)], abs=5.1e-4)
    assert "at 0.5%" in page.inner_text(".controls .in-use")


def test_a_reload_and_back_keep_the_state_and_the_python_call_gives_it_again(browse):
    y_true, y_score = scored_rows(900, prevalence=0.2)
    split = np.tile([HOSTILE, "val_set", "test_set"], 300)
    page = browse(gi.explore(y_true, y_score, split=split).to_html())
    assert set(page.locator("[data-rows]").all_text_contents()) == {"test_set rows"}
    assert page.locator("#explorer .card:not(.groups):not(:has([data-rows]))").count() == 0
    page.select_option("#chooser", label=HOSTILE)
    page.fill("[name=fn]", "7,5")
    page.fill("[name=min_precision]", "60")
    page.check("#rates")
    page.wait_for_url(lambda url: "rates=true" in url)
    before = (counts(page), threshold(page), page.inner_text("#cost"), page.input_value("#call"))
    for come_back in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        come_back()
        page.wait_for_selector("body[data-ready]")
        assert (counts(page), threshold(page), page.inner_text("#cost"), page.input_value("#call")) == before
        assert page.is_visible("[data-chart=error_rates]")
    again = eval(page.input_value("#call"), {"gi": gi, "y_true": y_true, "y_score": y_score, "split": split})
    wanted = again.sweeps[HOSTILE].best(gi.Costs(fp=1, fn=7.5), min_precision=0.6)
    assert again.threshold == wanted.threshold
    assert counts(page) == expected(again.sweeps["test_set"].at(again.threshold))


def test_a_marker_is_reversed_and_the_copied_command_gives_the_same_page(browse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, scores = scored_rows(400, prevalence=0.1)
    values = (10 + 190 * (1 - scores) ** 40).round()
    name = "it's $(low); `x`"
    pd.DataFrame({"ill": truth, name: values}).to_csv("my rows.csv", index=False, sep=";")
    command = ["explore", "my rows.csv", "--truth", "ill", "--score", name, "--out", "a.html", "--separator", ";"]
    with pytest.warns(UserWarning, match="If low scores mean positive, use reverse=True"):
        assert "reverse=True</code>" in gi.explore(truth, values).to_html()
    assert main([*command, "--reverse", "--strict", "--prevalence", "0,5%"]) == 0
    page = browse(Path("a.html").read_text(encoding="utf-8"))
    assert "flagged below the threshold" in page.inner_text("header")
    assert page.locator("#reversed").count() == 0
    enter(page, "#threshold", "60")
    assert counts(page)[::2] == [(values[truth] < 60).sum(), (values[~truth] < 60).sum()]
    page.fill("[name=min_recall]", "85")
    program, *arguments = shlex.split(page.input_value("#call"))
    assert (program, main([*arguments, "--classified", "marked.csv"])) == ("gpuimb", 0)
    flagged = pd.read_csv("marked.csv", sep=";")["flagged"].astype(bool)
    np.testing.assert_array_equal(flagged, values < threshold(page))
    assert flagged[truth].mean() >= 0.85


def test_the_reports_explorer_keeps_its_fit_in_the_link_and_reads_recalls(browse):
    comparison = gi.Comparison(findings(models=("a", HOSTILE), techniques=("none",)))
    page = browse(comparison.to_html())
    page.locator(".key input").first.fill("0.8")
    assert "Type 80% or 0.8%" in page.inner_text("#recall-refusal")
    page.select_option("#fit", "1")
    page.wait_for_url(lambda url: "fit=1" in url)
    page.fill("[name=min_recall]", "75")
    page.wait_for_url(lambda url: "min_recall=75" in url)
    page.reload()
    page.wait_for_selector("body[data-ready]")
    again = eval(page.input_value("#call"), {"comparison": comparison})
    assert again.threshold == again.sweeps["validation"].at_recall(0.75).threshold
    assert counts(page) == expected(again.sweeps["test"].at(again.threshold))


def test_axes_have_plain_numbers_and_labels_do_not_overlap(browse):
    truth, scores = scored_rows(20_000, prevalence=0.002)
    page = browse(gi.explore(truth, 10 + 190 * scores / scores.max(), terminology="medical").to_html())
    assert "e+" not in " ".join(page.locator(".chart text").all_text_contents())
    upper, lower = (
        page.locator("[data-chart=scores] text", has_text="condition").nth(i).bounding_box() for i in (1, 0)
    )
    assert upper["y"] + upper["height"] < lower["y"]
    overflowing = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert page.eval_on_selector_all(".measures td", overflowing) == 0
