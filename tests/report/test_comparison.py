from dataclasses import replace

import pandas as pd
import pytest

import gpuimb as gi
from gpuimb.report import COMPARISON_CHARTS, comparison_chart, comparison_page
from tests.report.made_up import findings

FOUND = findings(n_rows=600, failed=[("c", "smote")])


def slots(chart):
    values = {parameter.name: parameter.value for parameter in chart.params}
    return dict(zip(values["names"], values["slots"], strict=True))


@pytest.mark.parametrize("name", COMPARISON_CHARTS)
def test_every_chart_is_valid_and_names_the_chosen_fits(name, tmp_path):
    chart = comparison_chart(FOUND, name, models="a", techniques=["none", "smote"])
    chart.to_dict(validate=True)
    chart.save(tmp_path / "chart.svg")
    drawing = (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert [fit for fit in sorted(FOUND.summary["fit"]) if f">{fit}" in drawing] == ["a + none", "a + smote"]


def test_of_many_fits_the_best_of_each_model_is_emphasised():
    emphasised = [fit for fit, slot in slots(comparison_chart(FOUND, "pr")).items() if slot >= 0]
    assert emphasised == FOUND.summary.groupby("model", sort=False)["fit"].first().tolist()


def test_reference_lines_read_off_the_precision():
    test = FOUND.predictions.query("split == 'test'")
    readings = comparison_chart(FOUND, "pr", "b", "tomek", recalls=[0.3, 0.95]).datasets["readings"]
    expected = gi.sweep(test["truth"], test["b + tomek"]).precision_at_recall([0.3, 0.95])
    assert [row["precision"] for row in readings] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pie"], "no chart 'pie'"),
        (["pr", ["a", "z"]], "no model 'z' in this comparison"),
        (["pr", None, "z"], "no technique 'z'"),
        (["pr", "c", "smote"], "nothing to draw"),
        (["pr", None, None, [80]], "A recall must lie between 0 and 1"),
    ],
)
def test_bad_requests_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        comparison_chart(FOUND, *arguments)


def test_a_row_that_several_folds_tested_counts_once():
    test = FOUND.predictions.query("split == 'test'")
    counts = pd.concat([FOUND.class_counts, FOUND.class_counts.assign(fold=1)])
    page = comparison_page(
        replace(FOUND, predictions=pd.concat([test, test.assign(fold=1)], ignore_index=True), class_counts=counts)
    )
    assert f"On 120 test rows with {test['truth'].sum()} positives, pooled over the folds" in page


def test_when_every_fit_failed_the_page_says_why():
    page = comparison_page(findings(["a"], ["none"], failed=[("a", "none")]))
    assert "Failed: It broke." in page
    assert "1,500 missing" in page
    assert "<script" not in page


def test_the_page_for_42_fits_is_under_5_mb():
    page = comparison_page(findings(list("abcdef"), ["none", *"uvwxyz"], n_rows=200_000))
    assert len(page.encode()) < 4_000_000
