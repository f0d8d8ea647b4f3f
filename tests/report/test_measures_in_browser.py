"""templates/measures.js and typed.js against Python."""

from pathlib import Path

import numpy as np
import pytest

import gpuimb as gi
from gpuimb.cli.numbers import parse_number
from gpuimb.evaluation import MEASURES
from gpuimb.evaluation.intervals import critical_value
from gpuimb.report import page
from gpuimb.report.stops import CRITERIA, MEASURE_FORMATS, as_shown
from tests.report.made_up import scored_rows

pytestmark = pytest.mark.browser
TRUTH, SCORES = scored_rows(300, prevalence=0.15, separation=1.2)
WEIGHTS = [None, np.random.default_rng(0).exponential(size=300)]


@pytest.fixture(scope="module")
def evaluate(chromium):
    tab = chromium.new_page()
    for name in ("measures.js", "typed.js"):
        tab.add_script_tag(path=Path(page.__file__).with_name("templates") / name)
    return tab.evaluate


def as_counts(counts):
    sizes = {"positives": float(counts.positives), "negatives": float(counts.negatives)}
    return [[tp, fp, sizes] for tp, fp in zip(counts.tp.tolist(), counts.fp.tolist(), strict=True)]


@pytest.mark.parametrize("weights", WEIGHTS, ids=["counts", "weights"])
@pytest.mark.parametrize("rows", [slice(None), TRUTH, ~TRUTH], ids=["both classes", "positives", "negatives"])
def test_every_measure_and_interval_at_every_cutoff(evaluate, weights, rows):
    inside = np.zeros(300, bool)
    inside[rows] = True
    points = gi.sweep_groups(TRUTH, SCORES, inside, sample_weight=weights, warn=False)[True].at(np.append(SCORES, 2))
    given = {"counts": as_counts(points), "squares": as_counts(points.squares or points), "z": critical_value(0.1)}
    script = """({counts, squares, z, names, intervals}) => counts.map((own, i) => [
        ...names.map((name) => MEASURES[name](countsOf(...own))),
        ...intervals.flatMap((name) => intervalOf(name, countsOf(...own), countsOf(...squares[i]), z))].join())"""
    names = [*MEASURE_FORMATS, "flagged", "errors", "top_left"]
    intervals = [name for name in MEASURE_FORMATS if MEASURES[name].has_interval]
    lines = evaluate(script, given | {"names": names, "intervals": intervals})
    found = np.array([line.split(",") for line in lines], dtype=float).T
    wanted = [*map(points.measure, names), *(end for name in intervals for end in points.interval(name, 0.1))]
    for name, ours, theirs in zip([*names, *np.repeat(intervals, 2)], found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("weights", WEIGHTS, ids=["counts", "weights"])
@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_the_best_cutoff_within_any_limits(evaluate, weights, prevalence):
    sweep = gi.sweep(TRUTH, SCORES.round(2), sample_weight=weights)
    points = sweep.at()[::-1]
    price = {"fp": 2, "fn": 17, "tp": -1, "tn": 0, "prevalence": prevalence}
    limits = [(None, None, None), (0.9, None, None), (None, 0.3, None), (None, None, 25), (0.3, 0.1, 90), (1, 0.9, 5)]
    limits = [dict(zip(["min_recall", "min_precision", "max_flagged"], each, strict=True)) for each in limits]
    cases = [(name, each) for name in [*CRITERIA, "cost", "recall", "specificity"] for each in limits]
    script = """([counts, price, cases]) =>
        cases.map(([name, limits]) => bestOf(counts.map((own) => countsOf(...own)), name, price, limits))"""
    for (name, each), found in zip(cases, evaluate(script, [as_counts(points), price, cases]), strict=True):
        if found < 0:
            with pytest.raises(gi.InputError, match="No cutoff meets"):
                sweep.best(name, costs=gi.Costs(**price), **each)
        else:
            assert points[found].threshold == sweep.best(name, costs=gi.Costs(**price), **each).threshold, (name, each)


@pytest.mark.parametrize("name", ["recall", "lift", "mcc"])
def test_rounding(evaluate, name):
    values = np.array([0, 1, *np.geomspace(1.234e-9, 0.98765, 40), *(1 - np.geomspace(1.234e-8, 0.4321, 20))])
    found = evaluate("([values, form]) => values.map((v) => rounded(v, form))", [list(values), MEASURE_FORMATS[name]])
    assert found == as_shown(name, values).tolist()


@pytest.mark.parametrize(
    "text", ["0,137", "-,5", "12,5", "0.5 %", "1,5%", "1e-3", "1.000", "1,000", "1,2,3", "ten", "%"]
)
def test_a_box_reads_a_number_as_a_flag_does(evaluate, text):
    found = evaluate("(value) => readBox(Object.assign(document.createElement('input'), {value}))", text)
    if text == "1,000":
        with pytest.raises(ValueError, match="two ways"):
            parse_number(text, "--cost-fn")
        assert found is None
    else:
        assert (text if found is None else found) == parse_number(text, "--cost-fn")
