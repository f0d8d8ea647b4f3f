import re

import numpy as np
import pytest

import gpuimb as gi
from tests.evaluation import reference
from tests.report.made_up import HOSTILE, scored_rows

pytestmark = pytest.mark.browser

PENGUINS = reference.read("penguins.csv")
CELLS = ("tp", "fn", "fp", "tn")


def number(text):
    return float(text.replace(",", "").replace("%", "e-2"))


def counts(page, where=".matrix"):
    cells = page.locator(f"{where} [data-form=count]:not([data-value=flagged])")
    return [number(text) for text in cells.all_inner_texts()]


def expected(point):
    return [point.measure(cell) for cell in CELLS]


def threshold(page):
    return float(page.input_value("#threshold") or "inf")


def markers(page):
    """Where each chart draws the current threshold."""
    script = (
        "charts => charts.map(c => [...c.querySelectorAll('.mark-symbol path')].map(p => p.getAttribute('transform')))"
    )
    return page.eval_on_selector_all("#explorer .chart:not([hidden])", script)


def test_the_penguins_figures_come_out(browse):
    page = browse(gi.explore(PENGUINS["response"], PENGUINS["score"]).to_html())
    assert page.inner_text("[data-fact=roc]") == "AUC 0.761 (95% CI 0.514 to 0.905)"
    assert threshold(page) == pytest.approx(0.069887, abs=1e-6)
    assert page.inner_text(".measures [data-value=specificity]") == "70.1%"
    page.click("[data-criterion=top_left]")
    assert threshold(page) == pytest.approx(0.083054, abs=1e-6)
    page.fill("#threshold", "0.5")
    assert counts(page) == [0, 9, 0, 137]
    page.fill("[name=fp]", "100")
    page.fill("[name=fn]", "500")
    assert page.inner_text("#cost") == page.inner_text("#least") == "4,000"
    for criterion in ("f1", "mcc", "errors"):
        page.click(f"[data-criterion={criterion}]")
        assert counts(page) == expected(gi.sweep(PENGUINS["response"], PENGUINS["score"]).best(criterion))


def test_the_level_of_the_intervals_can_be_switched_in_each_group(browse):
    truth, scores = scored_rows(2_000)
    split = np.tile(["validation", "test"], 1_000)
    explorer = gi.explore(truth, scores, split=split, alpha=0.2)
    page = browse(explorer.to_html())
    assert page.locator("#level option").all_text_contents() == ["80%", "90%", "95%", "99%"]
    for group, level, alpha in [("test", "99%", 0.01), ("validation", "90%", 0.1), ("test", "80%", 0.2)]:
        page.select_option("#group", label=group)
        page.select_option("#level", label=level)
        sweep = explorer.sweeps[group]
        low, high = sweep.roc_auc_interval(alpha)
        assert f"({level} CI {low:.3f} to {high:.3f})" in page.inner_text("[data-fact=roc]")
        assert f"With {level} intervals" in page.inner_text(".measures")
        ends = [float(end) / 100 for end in re.findall(r"[\d.]+", page.inner_text("[data-interval=recall]"))]
        assert ends == pytest.approx(sweep.at(explorer.threshold).interval("recall", alpha), abs=5.1e-4)


def test_every_figure_is_pythons_at_the_threshold_shown(browse):
    truth, scores = scored_rows(60_000)
    weights = np.random.default_rng(1).integers(1, 5, len(truth)) / 2
    sweep = gi.sweep(truth, scores, sample_weight=weights)
    page = browse(gi.explore(truth, scores, sample_weight=weights, alpha=0.1).to_html())
    assert "With 90% intervals" in page.inner_text(".measures")
    last = int(page.get_attribute("#slider", "max"))
    for step in (0, last // 3, last // 2, last - 30, last):
        before = markers(page)
        page.fill("#slider", str(step))
        point = sweep.at(threshold(page))
        assert counts(page) == expected(point)
        assert all(old != new for old, new in zip(before, markers(page), strict=True))
        script = "rows => rows.map(r => [r.cells[1].firstChild.dataset.value, ...[...r.cells].map(c => c.innerText)])"
        for name, _, value, interval in page.eval_on_selector_all(".measures tr:not(.in-use)", script):
            shown = np.nan if value == "\N{EN DASH}" else number(value)
            assert shown == pytest.approx(point.measure(name), abs=5.1e-4, rel=5e-3, nan_ok=True)
            if interval:
                ends = [number(end + "%" * ("%" in interval)) for end in re.findall(r"[\d.,]+", interval)]
                assert ends == pytest.approx(point.interval(name, 0.1), abs=5.1e-4, rel=5e-3)


def test_the_cost_optimum_is_pythons(browse):
    truth, scores = scored_rows(60_000, prevalence=0.01)
    split = np.tile(["validation", "test"], 30_000)
    explorer = gi.explore(truth, scores, split=split)
    page, rng = browse(explorer.to_html()), np.random.default_rng(0)
    cases = [(1, 1000, 0, 0, None), (1, 1, 0, 0, None), (0, 1, 0, 0, None), (1, 0, 0, 0, None), (-1, 5, 0, 0, 30)]
    cases += [(*rng.integers(5, 400, 2), *rng.integers(-4, 5, 2), rng.integers(1, 60) / 2) for _ in range(4)]
    for fp, fn, tp, tn, percent in cases:
        for name, value in {"fp": fp, "fn": fn, "tp": tp, "tn": tn, "prevalence": percent}.items():
            page.fill(f"[name={name}]", "" if value is None else str(value))
        costs = gi.Costs(fp=fp, fn=fn, tp=tp, tn=tn, prevalence=percent and percent / 100)
        best = explorer.sweeps["validation"].best(costs)
        assert explorer.sweeps["validation"].at(threshold(page), costs).cost == pytest.approx(best.cost, rel=1e-12)
        if fp > tn:
            assert counts(page, "[data-group='0']") == expected(best)
        test = explorer.sweeps["test"].at(threshold(page), costs)
        shown = [number(page.inner_text(cell)) for cell in ("#cost", "#nobody", "#everybody")]
        assert shown == pytest.approx([test.cost, test.cost_nobody, test.cost_everybody], abs=0.0051)
    page.fill("[name=prevalence]", "100")
    assert "between 0 and 100%" in page.inner_text("#refusal")
    assert page.is_hidden("#cost")


def test_costs_per_row_come_from_python(browse):
    truth, scores = scored_rows(500, prevalence=0.2)
    costs = gi.Costs(fp=5, fn=np.arange(500) % 97)
    page = browse(gi.explore(truth, scores, costs=costs, threshold=0.9).to_html())
    assert page.is_disabled("[name=fp]")
    assert number(page.inner_text("#cost")) == gi.sweep(truth, scores).at(0.9, costs).cost
    page.click("[data-criterion=cost]")
    assert number(page.inner_text("#cost")) == gi.sweep(truth, scores).best(costs).cost


def test_the_threshold_follows_a_drag_typing_and_the_arrow_keys(browse):
    truth, scores = scored_rows(300, prevalence=0.4, separation=1)
    sweep, page = gi.sweep(truth, scores), browse(gi.explore(truth, scores).to_html())
    plot = page.locator("[data-chart=scores] .background").first.bounding_box()
    page.mouse.move(plot["x"] + 0.2 * plot["width"], plot["y"] + 60)
    page.mouse.down()
    page.mouse.move(plot["x"] + 0.7 * plot["width"], plot["y"] + 400, steps=3)
    page.mouse.up()
    page.mouse.move(plot["x"], plot["y"] + 60)
    assert threshold(page) == pytest.approx(0.7, abs=0.01)
    assert counts(page) == expected(sweep.at(threshold(page)))
    roc = page.locator("[data-chart=roc] .background").first.bounding_box()
    page.mouse.click(roc["x"] + roc["width"], roc["y"])
    assert counts(page)[1] == 0
    page.fill("#threshold", "")
    page.type("#threshold", "0.4321\n")
    assert threshold(page) == 0.4321
    assert counts(page) == expected(sweep.at(0.4321)) == expected(sweep.at(threshold(page)))
    step = int(page.input_value("#slider"))
    page.press("#threshold", "ArrowDown")
    assert int(page.input_value("#slider")) == step - 1
    assert threshold(page) < 0.4321


def test_groups_terms_and_rates_change_only_what_they_should(browse):
    truth, scores = scored_rows(900, prevalence=0.2)
    explorer = gi.explore(truth, scores, split=np.tile(["train", "validation", "test"], 300), threshold=0.25)
    page = browse(explorer.to_html())
    assert counts(page) == expected(explorer.sweeps["test"].at(0.25))
    assert counts(page, ".groups") == [
        count for sweep in explorer.sweeps.values() for count in expected(sweep.at(0.25))
    ]
    page.select_option("#group", label="train")
    assert counts(page) == expected(explorer.sweeps["train"].at(0.25))
    assert f"{explorer.sweeps['train'].roc_auc:.3f}" in page.inner_text("[data-fact=roc]")
    figures, drawn = page.locator("[data-value]").all_inner_texts(), markers(page)
    page.select_option("#terminology", "manufacturing")
    page.locator("[data-chart=scores]").get_by_text(f"Escapes: {counts(page)[1]:.0f}").wait_for()
    page.locator("[data-chart=cost]").get_by_text("Limit").wait_for()
    assert "Detection rate" in page.inner_text(".measures")
    assert (page.locator("[data-value]").all_inner_texts(), markers(page)) == (figures, drawn)
    page.check("#rates")
    assert page.is_visible("[data-chart=error_rates] svg")
    assert page.is_hidden("[data-chart=errors]")


@pytest.mark.parametrize("scores", [[0.0] * 4, [-2e9, -5, 3, 4e12], [1e-9, 2e-9, 3e-9, 5e-8]])
def test_odd_scores_draw_cleanly(browse, scores):
    page = browse(gi.explore([0, 0, 1, 0], scores).to_html())
    for step in (page.get_attribute("#slider", "max"), "0"):
        page.fill("#slider", step)
        assert "NaN" not in page.inner_html(".board")
    assert counts(page) == [1, 0, 3, 0]


def test_it_works_in_a_notebook_and_the_users_text_stays_text(browse):
    labels, split = ["b", "b", HOSTILE] * 2, [HOSTILE] * 3 + ["=x"] * 3
    explorer = gi.explore(labels, [1, 2, 3, 1, 4, 3], split=split, title=HOSTILE)
    frame = browse(explorer._repr_html_(), wait=False).frame_locator("iframe")
    frame.locator("body[data-ready]").wait_for()
    for where in ("h1", "header b >> nth=0", "[data-group='1'] th"):
        assert frame.locator(where).inner_text() == HOSTILE
    assert counts(frame) == [2, 0, 1, 3]


def test_a_segment_with_one_class_shows_dashes_and_precision_follows_the_prevalence(browse):
    y = np.r_[np.arange(300) < 60, np.zeros(20, bool), np.ones(5, bool)]
    score = np.random.default_rng(0).normal(size=325) + 2 * y
    segment = ["big"] * 300 + ["clean"] * 20 + ["dirty"] * 5
    explorer = gi.explore(y, score, split=segment, costs=gi.Costs(fp=1, fn=30, prevalence=0.02), threshold="f1")
    page = browse(explorer.to_html(), expected="WARN Infinite extent")  # Vega's word for a chart with no values.
    in_use = explorer.sweeps["all"].at(explorer.threshold).at_prevalence(0.02).precision
    assert float(page.inner_text(".measures .in-use [data-value=precision]").rstrip("%")) == pytest.approx(
        100 * in_use, abs=0.051
    )
    assert page.get_attribute("[data-criterion=f1]", "aria-pressed") == "true"
    for name in ("clean", "dirty"):
        page.select_option("#group", label=name)
        assert page.inner_text("[data-fact=roc]") == "AUC \N{EN DASH}"
        assert "nan" not in page.inner_text("#explorer").lower()
